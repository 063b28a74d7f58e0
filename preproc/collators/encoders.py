"""`TextPreprocessor` and `MaskedLMPreprocessor`: from segments of text to an encoder's input."""

import math
from typing import Any

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.collators import settings
from preproc.collators.layout import Layout
from preproc.collators.masking import MaskedLMMaskGenerator
from preproc.collators.packers import checked_width
from preproc.collators.preprocessor import Preprocessor
from preproc.collators.rows import as_int64
from preproc.collators.text_inputs import TextInputs
from preproc.collators.truncation import STRATEGIES

_USUAL_SELECTION_LENGTH = 96


class TextPreprocessor(Preprocessor):
    """Turns a text, or a tuple of segments, into the input of an encoder such as BERT.

    A call returns a dict of `token_ids`, `padding_mask` and `segment_ids`, followed by `y` and
    `sample_weight` if those are given. With `keys="transformers"` the dict is what the tokenizers of
    transformers return, and a column `label` becomes `labels`.

    Args:
        tokenizer: Gives the ids, and through its template the start, separator and end tokens.
        sequence_length: The length of each row. `None` pads to the batch's longest row, and cuts none.
        truncate: As in `MultiSegmentPacker`. By default `"round_robin"`, or `"longest_first"` with
            `keys="transformers"`.
        return_segment_ids: Whether to return them. By default always, but with `keys="transformers"` only
            if the tokenizer tells segments apart.
        **options: `keys`, `columns`, `padding_side` and `pad_to_multiple_of`, which all preprocessors share.

    >>> tokenizer = preproc.load_tokenizer("tokenizers/python-docs")
    >>> batch = preproc.TextPreprocessor(tokenizer, 8)((["the list"], ["a class"]))
    >>> tokenizer.detokenize(batch["token_ids"], skip_special_tokens=False)
    ['[CLS] the list [SEP] a class [SEP] [PAD]']
    >>> batch["segment_ids"]
    array([[0, 0, 0, 0, 1, 1, 1, 0]], dtype=int32)
    """

    def __init__(
        self,
        tokenizer: Any,
        sequence_length: int | None = 512,
        truncate: str | None = None,
        *,
        return_segment_ids: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, **options)
        template, for_keras = tokenizer.template, self.keys == "keras"
        self.sequence_length = checked_width(sequence_length, len(template.start) + len(template.end))
        if truncate is None:
            truncate = "round_robin" if for_keras else "longest_first"
        self.truncate = settings.choice("truncate", truncate, STRATEGIES)
        if return_segment_ids is None:
            return_segment_ids = for_keras or bool(template.separator and any(template.segment_ids))
        self.return_segment_ids = settings.flag("return_segment_ids", return_segment_ids)

    def _batch(self, inputs: TextInputs, sequence_length: Any = None) -> Any:
        layout = self._layout(inputs, sequence_length)
        x = self._with_extras(self._encoded(layout, layout.values(self._pad_id), inputs), inputs)
        y = inputs.y if self.keys == "keras" else as_int64(inputs.y)
        if inputs.sample_weight is not None:
            return x, y, inputs.sample_weight
        return x if y is None else (x, y)

    def _layout(self, inputs: TextInputs, sequence_length: Any) -> Layout:
        width = self.sequence_length if sequence_length is None else sequence_length
        return self._pack(inputs.texts, self.tokenizer.template[:3], width, self.truncate)

    def _encoded(self, layout: Layout, ids: Any, inputs: TextInputs) -> dict[str, Any]:
        features = self._features(ids, layout.mask())
        if self.return_segment_ids:
            name, dtype = ("segment_ids", "int32") if self.keys == "keras" else ("token_type_ids", "int64")
            features[name] = layout.marks(_segment_marks(self.tokenizer.template, len(inputs.texts)), dtype)
        return features


def _segment_marks(template: Any, segments: int) -> list[int]:
    """The segment id of each part of a row. A third segment follows the second as that follows the first."""
    if segments == 1:
        return [0, 0, 0]
    start, first, separator, second, end = template.segment_ids
    step = second - first
    middle = [mark + index * step for index in range(segments - 1) for mark in (separator, second)]
    return [start, first, *middle, end + (segments - 2) * step]


class MaskedLMPreprocessor(TextPreprocessor):
    """Turns text into a batch for a masked language model. Special tokens and padding are never masked.

    A call returns `(x, y, sample_weight)`. `x` is `TextPreprocessor`'s dict with `mask_positions`, and `y`
    holds the hidden ids. With `keys="transformers"` it returns one dict, whose `labels` are -100 where
    nothing is hidden. A given `y` is replaced, and a given `sample_weight` scales its example's weights.

    Args:
        tokenizer: As in `TextPreprocessor`. It needs a mask token.
        sequence_length: As in `TextPreprocessor`.
        truncate: As in `TextPreprocessor`.
        mask_selection_rate: As in `MaskedLMMaskGenerator`, as are the other rates and `seed`.
        mask_selection_length: The most tokens to hide in a row, and the width of `y`. By default 96, or
            more if a full row needs more. With no `sequence_length`, as many as the batch needs.
        whole_words: Whether to hide whole words only.
        **options: The other options of `TextPreprocessor`.

    >>> tokenizer = preproc.load_tokenizer("tokenizers/python-docs")
    >>> preprocessor = preproc.MaskedLMPreprocessor(tokenizer, 6, mask_selection_length=2, seed=0)
    >>> x, y, weights = preprocessor("the list")
    >>> tokenizer.detokenize(x["token_ids"], skip_special_tokens=False), weights.tolist()
    ('[CLS] the [MASK] [SEP] [PAD] [PAD]', [1.0, 0.0])
    """

    def __init__(
        self,
        tokenizer: Any,
        sequence_length: int | None = 512,
        truncate: str | None = None,
        mask_selection_rate: float = 0.15,
        mask_selection_length: int | None = None,
        mask_token_rate: float = 0.8,
        random_token_rate: float = 0.1,
        seed: int | None = None,
        *,
        whole_words: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, sequence_length, truncate, **options)
        if tokenizer.mask_token_id is None:
            raise ValueError("`tokenizer` has no mask token. Use one that has, such as BERT's or RoBERTa's.")
        self.whole_words = settings.flag("whole_words", whole_words)
        self.mask_selection_length = settings.optional_length("mask_selection_length", mask_selection_length)
        most = self.mask_selection_length
        if most is None and self.sequence_length and self.keys == "keras":
            rate = settings.rate("mask_selection_rate", mask_selection_rate)
            most = max(_USUAL_SELECTION_LENGTH, math.ceil(self.sequence_length * rate))
        start, separator, end, _ = tokenizer.template
        self._masker = MaskedLMMaskGenerator(
            tokenizer.vocabulary_size(),
            mask_selection_rate,
            tokenizer.mask_token_id,
            most,
            sorted({*tokenizer.special_token_ids, *start, *separator, *end}),
            mask_token_rate,
            random_token_rate,
            seed,
            continuation_token_ids=tokenizer.continuation_ids() if whole_words else None,
        )
        self.mask_selection_rate, self.seed = self._masker.mask_selection_rate, self._masker.seed
        self.mask_token_rate, self.random_token_rate = (
            self._masker.mask_token_rate,
            self._masker.random_token_rate,
        )

    def _batch(
        self, inputs: TextInputs, sequence_length: Any = None, example_ids: Any = None, epoch: Any = 0
    ) -> Any:
        layout = self._layout(inputs, sequence_length)
        ids = layout.values(self._pad_id)
        mask = None if self._pad_id in self._masker.unselectable_token_ids else layout.mask()
        masked = self._masker(ids, padding_mask=mask, example_ids=example_ids, epoch=epoch)
        features = self._encoded(layout, masked.pop("token_ids"), inputs)
        picks = {
            name: array.to_dense() if isinstance(array, Ragged) else array for name, array in masked.items()
        }
        positions, counted = picks["mask_positions"], picks["mask_weights"] > 0
        if self.keys == "keras":
            return self._labelled(
                features | {"mask_positions": positions}, picks["mask_ids"], counted, inputs
            )
        rows, width = ops.size(ids), ops.size(ids, 1)
        places = ops.boolean_mask(ops.cast(positions, "int64") + ops.arange(rows)[:, None] * width, counted)
        is_hidden = ops.put(ops.full([rows * width], False, "bool"), places, places >= 0)
        return self._labelled(features, ids, ops.reshape(is_hidden, [rows, width]), inputs)
