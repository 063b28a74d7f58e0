"""`PaddingCollator`: padding the columns of a batch that is already tokenized."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged, map_values
from preproc.collators import settings
from preproc.collators.columns import as_columns, holds_objects, is_row_list
from preproc.collators.layout import Frame, rounded_up
from preproc.collators.rows import as_int64, beside, checked_rows, has_no_values, unbatched
from preproc.decorator.context import state
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.step import Step

_LABELS = "labels"
_MASKS = {"keras": ("padding_mask", "bool"), "transformers": ("attention_mask", "int64")}
_ID_COLUMNS = ("token_ids", "input_ids")
_NOT_COLUMNS = "`batch` must be a dict of columns or a list of row dicts. For bare rows, use StartEndPacker."


class PaddingCollator(Step):
    """Pads columns of sequences to dense arrays, and leaves the other columns as they are.

    It takes a dict of columns or a list of row dicts, so it serves as a `collate_fn` and in `tf.data.map`.
    Each column is padded on its own: to its longest row, unless an option below says otherwise.

    Args:
        pad_values: The columns to pad, each with its pad value. A column `labels` of sequences gets -100
            unless it is named here, and the value `None` leaves a column alone. By default, every column
            of sequences is padded, with 0 or `""`.
        sequence_length: One width for every batch.
        pad_to_multiple_of: Rounds the width up, so that JAX and XLA compile few shapes.
        padding_side: `"right"` or `"left"`.
        bucket_widths: The only widths to use. A batch gets the smallest that holds it.
        truncate: Whether to cut a row that is longer than `sequence_length` or the last bucket. That loses
            its end token, so by default such a row is an error.
        return_padding_mask: Whether to add a mask that is false at the padding of `token_ids`, `input_ids`,
            or else the first padded column in alphabetical order.
        keys: With `"keras"` the mask is the boolean `padding_mask`. With `"transformers"` it is
            `attention_mask`, a column `label` becomes `labels`, and integers are int64, for torch's losses.

    >>> collator = preproc.PaddingCollator({"ids": 0}, pad_to_multiple_of=4)
    >>> batch = collator([{"ids": [5], "labels": [1]}, {"ids": [6, 7], "labels": [1, 2]}])
    >>> batch["ids"].tolist(), batch["labels"].tolist()
    ([[5, 0, 0, 0], [6, 7, 0, 0]], [[1, -100, -100, -100], [1, 2, -100, -100]])
    """

    takes_columns = True

    def __init__(
        self,
        pad_values: Mapping[str, Any] | None = None,
        sequence_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str = "right",
        *,
        bucket_widths: Sequence[int] | None = None,
        truncate: bool = False,
        return_padding_mask: bool = False,
        keys: str = "keras",
    ) -> None:
        if pad_values is not None and not isinstance(pad_values, Mapping):
            raise ValueError(f"`pad_values` is {pad_values!r}. Use a dict, such as {{'input_ids': 0}}.")
        self.pad_values = pad_values and {
            name: None if value is None else settings.token(f"pad_values[{name!r}]", value)
            for name, value in pad_values.items()
        }
        self.sequence_length = settings.optional_length("sequence_length", sequence_length)
        self.pad_to_multiple_of = settings.optional_length("pad_to_multiple_of", pad_to_multiple_of)
        self.padding_side = settings.choice("padding_side", padding_side, settings.SIDES)
        widths = sorted(
            {settings.length("bucket_widths", n) for n in settings.tokens("bucket_widths", bucket_widths)}
        )
        self.bucket_widths = widths or None
        self.truncate = settings.flag("truncate", truncate)
        self.return_padding_mask = settings.flag("return_padding_mask", return_padding_mask)
        self.keys = settings.choice("keys", keys, settings.KEYS)
        if bucket_widths is not None and (not widths or sequence_length or pad_to_multiple_of):
            raise ValueError(
                "`bucket_widths` needs at least one width, and goes with neither `sequence_length` nor "
                "`pad_to_multiple_of`."
            )

    def __call__(self, batch: Any) -> dict[str, Any]:
        """Pads a dict of columns, a list of row dicts, or one row's dict."""
        is_batch = isinstance(batch, list)
        if is_row_list(batch, Mapping):
            batch = as_columns(batch, "batch")
        elif is_batch and not batch:
            names = [name for name, value in (self.pad_values or {}).items() if value is not None]
            batch = {name: Ragged(np.zeros(0, np.int32), [0]) for name in names}
        elif is_batch:
            raise TypeError(_NOT_COLUMNS)
        if not isinstance(batch, Mapping):  # A table.
            return self._pad(batch)
        kept = {name: column for name, column in batch.items() if self._stays_a_list(name, column)}
        if not kept:
            return self._pad(batch, is_batch=is_batch)
        arrays = {name: None if name in kept else column for name, column in batch.items()}
        return self._pad(arrays, is_batch=is_batch) | kept

    def _stays_a_list(self, name: str, column: Any) -> bool:
        """Whether a column is handed back as it came, with its very objects."""
        if type(column) is not list or not column or (self.pad_values or {}).get(name) is not None:
            return False
        first = next((item for item in column if item is not None), None)
        if isinstance(first, (list, tuple)) or len(getattr(first, "shape", ())):
            # The step around this one, if there is one, expects arrays.
            return not self._is_implied(name) and (state.body is None or holds_objects(name, column))
        return (isinstance(first, (str, bytes)) and state.body is None) or holds_objects(name, column)

    def _is_implied(self, name: str) -> bool:
        """Whether a column of sequences is padded, though `pad_values` gives it no value."""
        if self.pad_values is None:
            return True
        is_mask = self.return_padding_mask and name == _MASKS[self.keys][0]
        return name not in self.pad_values and (name == _LABELS or is_mask)

    @tf_preprocessing_function(written_in="portable")
    def _pad(self, batch: Any, *, is_batch: bool = False) -> dict[str, Any]:
        if not isinstance(batch, dict):
            raise TypeError(_NOT_COLUMNS)
        names, single = self._columns_to_pad(batch, is_batch)
        # Widening comes first, while there is no padding to widen.
        result = {name: as_int64(x) if self.keys == "transformers" else x for name, x in batch.items()}
        frames: dict[str, Frame] = {}
        for name in names:
            column, pad_value = self._with_pad_value(name, result[name])
            rows = _as_rows(column, single, pad_value)
            if not frames:
                first = rows
            frames[name], values = self._frame(name, beside(rows, first, name, names[0]) if frames else rows)
            result[name] = unbatched(frames[name].pad(values, pad_value), single)
        mask_name, mask_dtype = _MASKS[self.keys]
        if self.return_padding_mask and names and mask_name not in batch:
            source = min(names, key=lambda name: (name not in _ID_COLUMNS, name == _LABELS, name))
            result[mask_name] = unbatched(ops.cast(frames[source].mask(), mask_dtype), single)
        if self.keys == "transformers" and _LABELS not in result and hasattr(result.get("label"), "shape"):
            result[_LABELS] = result.pop("label")
        return result

    def _columns_to_pad(self, batch: dict[str, Any], is_batch: bool) -> tuple[list[str], bool]:
        """Their names, and whether `batch` is one row: then the columns that it names have rank 1."""
        ranks = {name: ops.rank(column) for name, column in batch.items() if hasattr(column, "shape")}
        if self.pad_values is None:
            names = [name for name, rank in ranks.items() if rank > 1]
            if not names and not all(has_no_values(batch[name]) for name in ranks):
                raise ValueError(
                    f"None of the columns {list(batch)} holds a batch of sequences. Batch the rows first, or "
                    "to pad a single row, name its columns in `pad_values`."
                )
            return names, False
        wanted = [name for name, value in self.pad_values.items() if value is not None and name != _LABELS]
        named = [name for name in wanted if name in ranks]
        if wanted and not named:
            raise ValueError(f"`pad_values` names {wanted}, but the batch has the columns {list(batch)}.")
        single = not is_batch and bool(named) and all(ranks[name] == 1 for name in named)
        least = 1 if single else 2
        if flat := [name for name in named if ranks[name] < least]:
            raise ValueError(f"Column `{flat[0]}` holds no sequences to pad. Take it out of `pad_values`.")
        # Labels may be sequences in one batch, and a number for each row in another.
        optional = [name for name in ranks if self._is_implied(name) or self.pad_values.get(name) is not None]
        return named + [name for name in optional if name not in named and ranks[name] >= least], single

    def _with_pad_value(self, name: str, column: Any) -> tuple[Any, Any]:
        """The column, and its pad value in its dtype."""
        default = "" if ops.dtype(column) == "string" else settings.IGNORED_LABEL if name == _LABELS else 0
        value = (self.pad_values or {}).get(name, default)
        if not isinstance(value, int) and has_no_values(column) and "int" in ops.dtype(column):
            dtype = "string" if isinstance(value, str) else "float32"
            column = map_values(lambda values: ops.cast(values, dtype), column)
        return column, settings.as_array(f"pad_values[{name!r}]", ops.dtype(column), value)[0]

    def _frame(self, name: str, rows: Ragged) -> tuple[Frame, Any]:
        """The shape that a column is padded to, and the values that it keeps."""
        values, lengths, multiple = rows.values, rows.row_lengths(), self.pad_to_multiple_of or 1
        most = (
            self.bucket_widths[-1] if self.bucket_widths else rounded_up(self.sequence_length or 0, multiple)
        )
        if most and self.truncate:
            lengths = ops.minimum(lengths, most)
            values = ops.take_ranges(values, rows.row_splits[:-1], lengths)
        elif most:
            message = (
                f"Column `{name}` is longer than {most} in row {{}}. Shorten it when you tokenize, pad to a "
                "greater width, or pass truncate=True."
            )
            lengths = checked_rows(lengths, lengths <= most, message)
        if self.bucket_widths:
            widths = np.array(self.bucket_widths)
            width = ops.take(widths, ops.sum(ops.max(lengths, initial=0) > widths[:-1]))
        else:
            width = most or rounded_up(ops.max(lengths, initial=0), multiple)
        return Frame(lengths, width, self.padding_side), values


def _as_rows(column: Any, single: bool, pad_value: Any) -> Ragged:
    """A column as ragged rows of dense values. Deeper lists, such as each token's box, are padded here."""
    rows = column if isinstance(column, Ragged) else Ragged.from_dense(column[None] if single else column)
    if isinstance(rows.values, Ragged):
        return Ragged.unchecked(rows.values.to_dense(pad_value), rows.row_splits)
    return rows
