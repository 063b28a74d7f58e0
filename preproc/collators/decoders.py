"""`CausalLMPreprocessor` and `Seq2SeqPreprocessor`: from text to the input of a model that generates text."""

from collections.abc import Callable, Sequence
from typing import Any

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.collators import settings
from preproc.collators.packers import checked_width
from preproc.collators.preprocessor import Preprocessor
from preproc.collators.rows import as_batch, row_sums, same_lengths, same_rows
from preproc.collators.text_inputs import TextInputs, TextReader, from_rows, is_text, without_objects
from preproc.collators.truncation import STRATEGIES
from preproc.decorator.function import text_step, tf_preprocessing_function
from preproc.decorator.tf_internals import skip_autograph


class _Decoder(Preprocessor):
    """What is common to models that predict the next token."""

    _generated: Sequence[tuple[str, str]]
    """The names that generated ids and their mask may have."""
    _prompt_columns: Sequence[Sequence[str]]

    def _generation_input(self, prepare: Callable[..., Any], x: Any, **options: Any) -> dict[str, Any]:
        """`prepare` of the prompts in `x`. Of a dict's columns, the one with the answer is no prompt."""
        read = TextReader(self.columns and (self.columns[:-1] or self.columns), self._prompt_columns)
        x, objects = without_objects(from_rows(x), read)
        return prepare(x, read=read, **options) | objects

    def _end_ids(self) -> tuple[int, ...]:
        """GPT-2's template adds no token, but a model must see one to learn where to stop."""
        end = self.tokenizer.end_token_id
        return self.tokenizer.template.end or (() if end is None else (end,))

    def _shifted(
        self, ids: Any, mask: Any, counted: Any, prefix: str = ""
    ) -> tuple[dict[str, Any], Any, Any]:
        """Rows with a spare column as inputs, each input's next token, and whether that is counted."""
        features = self._features(ids[:, :-1], mask[:, :-1], prefix)
        # The sum is a copy. As a view, the labels would change the inputs when a caller writes to them.
        return features, ids[:, 1:] + 0, counted[:, 1:] & mask[:, :-1]

    @tf_preprocessing_function(written_in="portable")
    def generate_postprocess(self, x: Any) -> Any:
        """The text of generated ids, without padding or special tokens.

        `x` is a dict like that of `generate_preprocess`, or the ids alone.
        """
        ids, mask = x, None
        if isinstance(x, dict):
            found = [(x[ids], x.get(mask)) for ids, mask in self._generated if ids in x]
            if not found:
                raise ValueError(
                    f"`x` has the keys {list(x)}, but the ids are due in {self._generated[0][0]!r}."
                )
            ids, mask = found[0]
        rows, single = as_batch(ids, "x")
        if mask is not None:
            kept = ops.cast(same_lengths(mask, rows, "the mask", "the ids").values, "bool")
            splits = ops.splits_from_lengths(row_sums(kept, rows.row_splits))
            rows = Ragged.unchecked(ops.boolean_mask(rows.values, kept), splits)
        return self.tokenizer.detokenize(rows.values if single else rows)


class CausalLMPreprocessor(_Decoder):
    """Turns text into a batch for a model that predicts each next token.

    A call returns `(x, y, sample_weight)`: `x` is a dict of `token_ids` and `padding_mask`, and `y` is the
    same text one token on. With `keys="transformers"` it returns one dict, whose `labels` are not shifted and
    are -100 where the loss leaves them out. A given `y` is replaced, and a given `sample_weight` scales its
    example's weights.

    A tuple `(prompt, response)`, or columns of those names, are joined, and the loss leaves the prompt out.

    Args:
        tokenizer: Gives the ids and the special tokens.
        sequence_length: The length of each row. `None` pads to the batch's longest row, and cuts none.
        add_start_token: By default, the start token is added if the tokenizer's template has one. `True`
            adds one to any tokenizer that knows one: for GPT-2, its end-of-text token.
        add_end_token: Whether to add the end token, if the tokenizer has one. Truncation keeps it.
        mask_prompt: Whether the loss leaves the prompt out.
        truncate: How a prompt and its response share a row that is too short, as in `MultiSegmentPacker`.
        **options: `keys`, `columns`, `padding_side` and `pad_to_multiple_of`, which all preprocessors share.

    >>> tokenizer = preproc.load_tokenizer("tokenizers/python-docs")
    >>> preprocessor = preproc.CausalLMPreprocessor(tokenizer, 5)
    >>> x, y, weights = preprocessor(("the list", "is"))
    >>> tokenizer.detokenize(y, skip_special_tokens=False), weights.tolist()
    ('the list is [SEP] [PAD]', [0.0, 0.0, 1.0, 1.0, 0.0])
    >>> preprocessor.generate_postprocess(preprocessor.generate_preprocess(["the list"], padding_side="left"))
    ['the list']
    """

    _usual_columns = (("prompt", "response"), ("prompt", "completion"), ("text",))
    _prompt_columns = (("prompt",), ("text",))
    _generated = (("token_ids", "padding_mask"), ("input_ids", "attention_mask"))

    def __init__(
        self,
        tokenizer: Any,
        sequence_length: int | None = 1024,
        add_start_token: bool | None = None,
        add_end_token: bool = True,
        *,
        mask_prompt: bool = True,
        truncate: str = "waterfall",
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, **options)
        self.add_start_token = (
            None if add_start_token is None else settings.flag("add_start_token", add_start_token)
        )
        self.add_end_token = settings.flag("add_end_token", add_end_token)
        self.mask_prompt = settings.flag("mask_prompt", mask_prompt)
        self.truncate = settings.choice("truncate", truncate, STRATEGIES)
        self._start = () if self.add_start_token is False else tokenizer.template.start
        if self.add_start_token and not self._start:
            known = [i for i in (tokenizer.start_token_id, tokenizer.end_token_id) if i is not None]
            if not known:
                raise ValueError("`add_start_token` is True, but the tokenizer has none. Leave it at None.")
            self._start = (known[0],)
        self._end = self._end_ids() if add_end_token else ()
        self.sequence_length = checked_width(sequence_length, len(self._start) + len(self._end))

    def _batch(self, inputs: TextInputs, sequence_length: Any = None) -> Any:
        width = self.sequence_length if sequence_length is None else sequence_length
        specials, shifts = (self._start, (), self._end), self.keys == "keras"
        layout = self._pack(inputs.texts, specials, width, self.truncate, spare=int(shifts))
        ids, mask = layout.values(self._pad_id), layout.mask()
        # A row's parts are the start, each prompt segment and its empty separator, the response and the end.
        prompt_parts = 2 * len(inputs.texts) - 1
        has_prompt = self.mask_prompt and len(inputs.texts) > 1
        counted = layout.marks([0] * prompt_parts + [1, 1], "int8") > 0 if has_prompt else mask
        if shifts:
            return self._labelled(*self._shifted(ids, mask, counted), inputs)
        if self.padding_side == "left":  # Nothing can be learned by predicting the first token from padding.
            counted = counted & ops.concatenate([mask[:, :1], mask[:, :-1]], 1)
        return self._labelled(self._features(ids, mask), ids, counted, inputs)

    @skip_autograph
    def generate_preprocess(
        self, x: Any, sequence_length: Any = None, padding_side: str | None = None
    ) -> dict[str, Any]:
        """The ids and the mask of prompts to go on from: with no end token and no labels.

        A column of responses is left as it is, so that the model does not see it. A tuple is joined.
        `sequence_length` and `padding_side`, if given, replace the preprocessor's own for this call.
        """
        side = settings.choice("padding_side", padding_side or self.padding_side, settings.SIDES)
        return self._generation_input(self._prompts, x, width=sequence_length, side=side)

    @text_step
    def _prompts(self, x: Any, *, read: TextReader, width: Any, side: str) -> dict[str, Any]:
        inputs = read(x)
        width = self.sequence_length if width is None else width
        layout = self._pack(inputs.texts, (self._start, (), ()), width, self.truncate, side)
        return self._with_extras(self._features(layout.values(self._pad_id), layout.mask()), inputs)


class Seq2SeqPreprocessor(_Decoder):
    """Turns a source and a target text into a batch for an encoder-decoder model.

    It takes a dict of `encoder_text` and `decoder_text`, a tuple `(source, target)`, or the target as `y`.
    A call returns `(x, y, sample_weight)`: `x` is a dict of `encoder_token_ids`, `encoder_padding_mask`,
    `decoder_token_ids` and `decoder_padding_mask`, and `y` is the target one token on. With
    `keys="transformers"` it returns one dict of `input_ids`, `attention_mask` and `labels`.

    Args:
        tokenizer: Gives the ids and the special tokens.
        encoder_sequence_length: The length of each source row. By default `sequence_length`.
        decoder_sequence_length: The length of each target row. By default `sequence_length`.
        sequence_length: The length of both. `None` pads to the batch's longest row, and cuts none.
        decoder_start_token_id: An id to put before the template's start token, as BART's end token is.
            Where there is neither, the decoder starts from the pad id, as T5 does.
        **options: `keys`, `columns`, `padding_side` and `pad_to_multiple_of`, which all preprocessors share.

    >>> tokenizer = preproc.load_tokenizer("tokenizers/python-docs")
    >>> x, y, weights = preproc.Seq2SeqPreprocessor(tokenizer, 5, 3)(("the list", "a class"))
    >>> [tokenizer.detokenize(ids, False) for ids in (x["encoder_token_ids"], x["decoder_token_ids"], y)]
    ['[CLS] the list [SEP] [PAD]', '[CLS] a class', 'a class [SEP]']
    """

    _usual_columns = (
        ("encoder_text", "decoder_text"),
        ("source", "target"),
        ("text", "text_target"),
    )
    _prompt_columns = (("encoder_text", "decoder_text"), ("encoder_text",), ("source",), ("text",))
    _generated = (
        ("decoder_token_ids", "decoder_padding_mask"),
        ("decoder_input_ids", "decoder_attention_mask"),
    )

    def __init__(
        self,
        tokenizer: Any,
        encoder_sequence_length: int | None = None,
        decoder_sequence_length: int | None = None,
        *,
        sequence_length: int | None = 1024,
        decoder_start_token_id: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, **options)
        self.sequence_length = settings.optional_length("sequence_length", sequence_length)
        self.encoder_sequence_length = settings.optional_length(
            "encoder_sequence_length", encoder_sequence_length
        )
        self.decoder_sequence_length = settings.optional_length(
            "decoder_sequence_length", decoder_sequence_length
        )
        self.decoder_start_token_id = None
        start, end = tokenizer.template.start, tokenizer.template.end
        self._decoder_start = start or (self._pad_id,)
        if decoder_start_token_id is not None:
            last = tokenizer.vocabulary_size() - 1
            self.decoder_start_token_id = settings.integer(
                "decoder_start_token_id", decoder_start_token_id, 0, last
            )
            self._decoder_start = (self.decoder_start_token_id, *start)
        source, target = self._widths()
        checked_width(source, len(start) + len(end), "encoder_sequence_length")
        before = len(self._decoder_start) - 1 if self.keys == "keras" else len(start)
        checked_width(target, before + len(self._end_ids()), "decoder_sequence_length")

    def _widths(
        self,
        encoder_sequence_length: Any = None,
        decoder_sequence_length: Any = None,
        sequence_length: Any = None,
    ) -> list[Any]:
        """The source's and the target's. In a call, as in KerasHub, `sequence_length` is the target's."""
        choices = (
            (encoder_sequence_length, self.encoder_sequence_length, self.sequence_length),
            (decoder_sequence_length, sequence_length, self.decoder_sequence_length, self.sequence_length),
        )
        return [next((width for width in widths if width is not None), None) for widths in choices]

    def _source(self, named_text: tuple[str, Any], width: Any) -> dict[str, Any]:
        layout = self._pack(dict([named_text]), self.tokenizer.template[:3], width)
        return self._features(layout.values(self._pad_id), layout.mask(), "encoder_")

    def _batch(self, inputs: TextInputs, **lengths: Any) -> Any:
        first, *targets = inputs.texts.items()
        if not targets and is_text(inputs.y) and ops.rank(inputs.y) == ops.rank(first[1]):
            targets = [("y", inputs.y)]
        if len(targets) != 1:
            raise ValueError(
                "Training needs a source and a target: pass a dict of `encoder_text` and `decoder_text`, "
                "or a tuple of the two. For a source alone, use `generate_preprocess`."
            )
        source_width, width = self._widths(**lengths)
        source, shifts = self._source(first, source_width), self.keys == "keras"
        start = self._decoder_start if shifts else self.tokenizer.template.start
        layout = self._pack(
            dict(targets), (start, (), self._end_ids()), width, side="right", spare=int(shifts)
        )
        ids, mask = layout.values(self._pad_id), layout.mask()
        features, labels, counted = self._shifted(ids, mask, mask, "decoder_") if shifts else ({}, ids, mask)
        return self._labelled(source | features, _beside(source, labels), counted, inputs)

    @skip_autograph
    def generate_preprocess(self, x: Any, **lengths: Any) -> dict[str, Any]:
        """The encoder's input and the decoder's start, from a source and, optionally, a target's beginning.

        That beginning is the second of a tuple, or the column `decoder_text`: another column of targets is
        left as it is. It takes the same lengths as a call. With `keys="transformers"`, whose `generate`
        starts the decoder itself, a source alone gives the encoder's input alone.
        """
        return self._generation_input(self._prompts, x, lengths=lengths)

    @text_step
    def _prompts(self, x: Any, *, read: TextReader, lengths: dict[str, Any]) -> dict[str, Any]:
        inputs = read(x)
        first, *others = inputs.texts.items()
        source_width, width = self._widths(**lengths)
        features = self._source(first, source_width)
        if others or self.keys == "keras":
            rows = ops.size(next(iter(features.values())))
            targets = dict(others) or {"decoder_text": ops.full([rows], "", "string")}
            layout = self._pack(targets, (self._decoder_start, (), ()), width, side="right")
            ids = _beside(features, layout.values(self._pad_id))
            features |= self._features(ids, layout.mask(), "decoder_")
        return self._with_extras(features, inputs)


def _beside(source: dict[str, Any], target: Any) -> Any:
    """Returns `target` if it has as many rows as `source`."""
    rows = ops.size(next(iter(source.values())))
    return same_rows(target, ops.size(target), rows, "decoder_text", "encoder_text")
