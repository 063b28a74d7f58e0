"""A collator's input as a ragged batch, whether it came as one row, as dense rows or as ragged ones."""

from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.frameworks import is_tf
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_traced_portable
from preproc.arrays.ragged import Ragged, map_values
from preproc.arrays.structure import map_leaves
from preproc.decorator.context import state

MAX_BATCH_VALUES = 2**31 - 1
_NARROW_ROW = 1024
_TRUE = np.ones(1, bool)
_TOO_LARGE = f"The padded batch is over the limit of {MAX_BATCH_VALUES:,} values. Use fewer or shorter rows."
FIT_INT64 = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"})


def as_portable(value: Any, name: str) -> Any:
    """What a portable body works on, for an argument that the decorator took for an option."""
    if type(value) in (np.ndarray, Ragged):
        return value
    return to_traced_portable(value, name) if is_traced() else to_portable(value, name)


def is_traced() -> bool:
    """Whether the running step is building a graph."""
    return state.body is not None and state.body.traced


def as_batch(array: Any, name: str) -> tuple[Ragged, bool]:
    """The rows of `array`, and whether it was one row with no batch axis."""
    array = as_portable(array, name)
    if not hasattr(array, "shape"):
        raise TypeError(f"`{name}` is a {type(array).__name__}. Pass one row of tokens, or a batch of rows.")
    rank = ops.rank(array)
    if rank not in (1, 2):
        raise ValueError(f"`{name}` has rank {rank}. Pass one row of tokens (rank 1), or a batch (rank 2).")
    if isinstance(array, Ragged):
        return array, False
    return Ragged.from_dense(array if rank == 2 else array[None]), rank == 1


def as_ids(values: Any, name: str) -> Any:
    """Returns `values`, which must be integers."""
    if "int" not in ops.dtype(values):
        raise TypeError(f"`{name}` has the dtype {ops.dtype(values)}, where integer ids are due.")
    return values


def in_form_of(array: Any, values: Any) -> Any:
    """Flat `values` in the rows of `array`, dense or ragged."""
    if isinstance(array, Ragged):
        return Ragged.unchecked(values, array.row_splits)
    return ops.reshape(values, [ops.size(array, axis) for axis in range(ops.rank(array))])


def unbatched(result: Any, single: bool) -> Any:
    """Takes the batch axis off each array of `result` if the input had none."""
    return map_leaves(lambda array: array[0], result) if single else result


def has_no_values(array: Any) -> bool:
    """Whether `array` is known to be empty. Empty lists have no dtype of their own, so they take any."""
    values = getattr(array, "flat_values", array)
    return isinstance(values, np.ndarray) and not values.size


def as_int64(array: Any) -> Any:
    """Signed integers and narrow unsigned ones as int64. Anything else stays as it is."""
    if not hasattr(array, "dtype") or ops.dtype(array) not in FIT_INT64:
        return array
    return map_values(lambda values: ops.cast(values, "int64"), array)


def row_sums(values: Any, splits: Any) -> Any:
    """The sum of each row of flat `values`, as int64."""
    totals = ops.take(ops.splits_from_lengths(values), splits)
    return totals[1:] - totals[:-1]


def repeats(values: Any) -> Any:
    """Whether each of the integers `values` equals the one before it."""
    return ops.equal(values, ops.concatenate([values[:1] - 1, values[:-1]]))


def same_rows(array: Any, found: Any, expected: Any, name: str, other: str) -> Any:
    """Returns `array` if `name` has as many rows as `other`."""
    message = f"`{name}` has {{}} rows, but `{other}` has {{}}. Give them one row for each example."
    return ops.checked(array, ops.equal(found, expected), message, found, expected)


def beside(rows: Ragged, expected: Ragged, name: str, other: str) -> Ragged:
    """Returns `rows` if `expected` has as many. A graph checks that before it reads their splits."""
    splits = same_rows(rows.row_splits, rows.nrows(), expected.nrows(), name, other)
    return Ragged.unchecked(rows.values, splits)


def same_lengths(array: Any, expected: Ragged, name: str, other: str) -> Ragged:
    """The rows of `array`, which must have one entry for each value of `expected`."""
    rows = beside(as_batch(array, name)[0], expected, name, other)
    message = f"`{name}` and `{other}` differ in length in row {{}}. Give them one entry for each token."
    values = checked_rows(rows.values, ops.equal(rows.row_lengths(), expected.row_lengths()), message)
    return Ragged.unchecked(values, rows.row_splits)


def checked_rows(array: Any, fine: Any, message: str) -> Any:
    """Returns `array` if every row is `fine`. The first row that is not fills the `{}` of `message`."""
    return ops.checked(array, ops.all(fine), message, first_false(fine)[0])


def first_false(fine: Any) -> Any:
    """The index of the first false value, or else their number, in an array of one."""
    return ops.nonzero(ops.concatenate([~fine, _TRUE]))[:1]


def within_limit(array: Any, rows: Any, width: Any) -> Any:
    """Returns `array` if a dense batch of `rows` by `width` is not too large to make."""
    # Narrow rows would need to come in millions, and in a graph the assertion is a sixth of a packer's time.
    if is_tf(rows) and isinstance(width, int) and width <= _NARROW_ROW:
        return array
    return ops.checked(array, rows * width <= MAX_BATCH_VALUES, _TOO_LARGE)
