"""What the preprocessors share: reading a call's text, tokenizing and packing it, and naming the result."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from preproc.arrays import ops
from preproc.arrays.frameworks import is_tf
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import Labelled
from preproc.collators import settings
from preproc.collators.layout import Layout
from preproc.collators.packers import checked_width, pack_segments
from preproc.collators.rows import as_batch, as_int64, unbatched
from preproc.collators.text_inputs import TextInputs, TextReader, from_rows, without_objects
from preproc.decorator.function import text_step
from preproc.decorator.step import Step


class Preprocessor(Step):
    """Takes text in any of the forms that Keras, `tf.data`, a table or a `DataLoader` gives it.

    Args:
        tokenizer: Gives the ids, and through its template the start, separator and end tokens.
        keys: `"keras"`, or `"transformers"` for the names and dtypes that its models take.
        columns: The columns of a dict to tokenize, in order, where their names do not tell.
        padding_side: `"right"` or `"left"`.
        pad_to_multiple_of: Pads each batch only to the multiple that holds its longest row. The sequence
            length is then the most that a row may have.
    """

    takes_columns = True
    _batch: Callable[..., Any]
    _usual_columns: ClassVar[Sequence[Sequence[str]]] = (("text", "text_pair"), ("text",))

    def __init__(
        self,
        tokenizer: Any,
        *,
        keys: str = "keras",
        columns: str | Sequence[str] | None = None,
        padding_side: str = "right",
        pad_to_multiple_of: int | None = None,
    ) -> None:
        if not hasattr(tokenizer, "template"):
            raise TypeError(f"`tokenizer` is {tokenizer!r}. Pass the result of preproc.load_tokenizer.")
        self.tokenizer = tokenizer
        self.keys = settings.choice("keys", keys, settings.KEYS)
        self.columns = [str(name) for name in settings.tokens("columns", columns)] or None
        self.padding_side = settings.choice("padding_side", padding_side, settings.SIDES)
        self.pad_to_multiple_of = settings.optional_length("pad_to_multiple_of", pad_to_multiple_of)
        self._pad_id = tokenizer.pad_id
        self._read = TextReader(self.columns, self._usual_columns)

    def __call__(self, x: Any, *rest: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Any:
        """Turns `x`, `(x, y)` or `(x, y, sample_weight)` into a model's batch.

        `x` is one text or a batch, a tuple of segments, a dict of columns, or a list of rows (dicts or
        tuples). Text that follows `x` by position is a further segment, so pass labels that are text as `y=`.
        """
        x, objects = without_objects(from_rows(x), self._read)
        batch = self._call(x, *rest, y=y, sample_weight=sample_weight, options=options)
        if objects:
            (batch if isinstance(batch, dict) else batch[0]).update(objects)
        return batch

    @text_step
    def _call(self, x: Any, *rest: Any, y: Any, sample_weight: Any, options: dict[str, Any]) -> Any:
        return self._batch(self._read(x, rest, y, sample_weight), **options)

    def _pack(
        self,
        texts: dict[str, Any],
        specials: Any,
        width: Any,
        truncate: str = "waterfall",
        side: str | None = None,
        spare: int = 0,
    ) -> Layout:
        """Tokenizes the segments and lays them out around the `(start, separator, end)` ids of `specials`."""
        width = checked_width(width, 0)
        # Which segment is the longer one decides a token of "longest_first", so those are read to the end.
        whole = width is None or is_tf(width) or (truncate == "longest_first" and len(texts) > 1)
        limit = None if whole else width + spare
        segments = {name: self._tokenized(text, name, limit) for name, text in texts.items()}
        return pack_segments(
            segments, specials, width, truncate, side or self.padding_side, self.pad_to_multiple_of, spare
        )

    def _tokenized(self, text: Any, name: str, limit: int | None) -> Ragged:
        try:
            return as_batch(self.tokenizer.token_ids(text, limit=limit), name)[0]
        except (TypeError, ValueError) as error:  # The tokenizer names its own argument.
            error.args = (str(error).replace("`text`", f"`{name}`", 1),)
            raise

    def _features(self, ids: Any, mask: Any, prefix: str = "") -> dict[str, Any]:
        """The ids and their mask, under the names and dtypes that `keys` asks for."""
        if self.keys == "keras":
            return {f"{prefix}token_ids": ids, f"{prefix}padding_mask": mask}
        prefix = prefix.removeprefix("encoder_")
        return {
            f"{prefix}input_ids": ops.cast(ids, "int64"),
            f"{prefix}attention_mask": ops.cast(mask, "int64"),
        }

    def _with_extras(self, features: dict[str, Any], inputs: TextInputs) -> dict[str, Any]:
        """`features` in the rank of the input, beside the columns that were not tokenized."""
        extras = dict(inputs.extras)
        if self.keys == "transformers":
            name = "labels" if "labels" in extras else "label"
            if name in extras:
                extras["labels"] = as_int64(extras.pop(name))
        return extras | unbatched(features, inputs.single)

    def _labelled(self, features: dict[str, Any], labels: Any, counted: Any, inputs: TextInputs) -> Any:
        """A batch whose loss counts `labels` where `counted` is true, in the form that `keys` asks for."""
        if self.keys == "transformers":
            if inputs.sample_weight is not None:
                raise ValueError(
                    'The models of transformers take no `sample_weight`. Drop it, or use keys="keras".'
                )
            labels = ops.where(counted, ops.cast(labels, "int64"), settings.IGNORED_LABEL)
            return self._with_extras(features | {"labels": labels}, inputs)
        weights = ops.cast(counted, "float32")
        if inputs.sample_weight is not None:
            weights = weights * _by_row(inputs.sample_weight, ops.size(labels))
        return Labelled(self._with_extras(features, inputs), *unbatched((labels, weights), inputs.single))


def _by_row(sample_weight: Any, rows: Any) -> Any:
    """One weight for each example, as a column."""
    if isinstance(sample_weight, Ragged):
        sample_weight = sample_weight.flat_values
    weights = ops.reshape(ops.cast(sample_weight, "float32"), [-1, 1])
    message = "`sample_weight` has {} values, but `x` has {} rows. Give one weight for each example."
    return ops.checked(weights, ops.equal(ops.size(weights), rows), message, ops.size(weights), rows)
