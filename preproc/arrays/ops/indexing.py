"""Primitives that find, order and move values by their indices."""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from preproc.arrays.ops.arithmetic import cumsum, equal
from preproc.arrays.ops.forms import alike, shape_tensor, tensorflow_for
from preproc.arrays.ops.shapes import arange, asarray, cast, concatenate, dtype, full, rank, reshape, size

CACHED_VALUES = 2**14
_FEW_MEMBERS = 8
_ZERO = np.zeros(1, np.int64)


def take(x: Any, indices: Any) -> Any:
    """The rows of `x` at `indices`, which must lie between 0 and the number of rows.

    >>> preproc.ops.take(np.array([5, 6, 7]), np.array([2, 0]))
    array([7, 5])
    """
    if tf := tensorflow_for(x, indices):
        return tf.gather(x, indices)
    return x.take(indices, axis=0)


def put(x: Any, indices: Any, values: Any) -> Any:
    """A copy of `x` with `values` in the rows at `indices`, which must all differ.

    >>> preproc.ops.put(np.array([5, 6, 7]), np.array([2]), np.array([0]))
    array([5, 6, 0])
    """
    if tf := tensorflow_for(x, indices, values):
        return tf.tensor_scatter_nd_update(x, tf.expand_dims(indices, 1), values)
    x = x.copy()
    x[indices] = values
    return x


def boolean_mask(x: Any, mask: Any) -> Any:
    """The entries of `x` where `mask`, which covers its leading axes, is true.

    >>> preproc.ops.boolean_mask(np.array([5, 6]), np.array([False, True]))
    array([6])
    """
    if tf := tensorflow_for(x, mask):
        return tf.gather_nd(x, tf.where(mask))
    return x[mask]


def nonzero(mask: Any) -> Any:
    """The indices where a rank-1 `mask` is true.

    >>> preproc.ops.nonzero(np.array([True, False, True]))
    array([0, 2])
    """
    if tf := tensorflow_for(mask):
        return tf.reshape(tf.where(mask), [-1])
    return mask.nonzero()[0]


def sort(x: Any) -> Any:
    """The values in rising order along the last axis.

    >>> preproc.ops.sort(np.array([3, 1, 2]))
    array([1, 2, 3])
    """
    if tf := tensorflow_for(x):
        return tf.reverse(tf.math.top_k(x, cast(size(x, -1), "int32")).values, [-1])
    return np.sort(x)


def searchsorted(rising: Any, values: Any, side: str = "left") -> Any:
    """For each of the rank-1 `values`, how many of `rising` are smaller (`"left"`) or no larger (`"right"`).

    >>> preproc.ops.searchsorted(np.array([10, 20]), np.array([5, 20, 25]))
    array([0, 1, 2])
    """
    if tf := tensorflow_for(rising, values):
        return tf.searchsorted(*alike(tf, rising, values), side, tf.int64)
    return rising.searchsorted(values, side)


def isin(x: Any, members: Sequence[int] | np.ndarray) -> Any:
    """Whether each of the rank-1 integers `x` is one of `members`, which are constants.

    >>> preproc.ops.isin(np.array([5, 6, 7]), [7, 5])
    array([ True, False,  True])
    """
    if len(members) > _FEW_MEMBERS:
        x, rising = cast(x, "int64"), np.unique(np.asarray(members, np.int64))
        return (
            equal(take(rising, searchsorted(rising[:-1], x)), x) if tensorflow_for(x) else np.isin(x, rising)
        )
    limits = np.iinfo(dtype(x))
    matches = [equal(x, int(member)) for member in members if limits.min <= member <= limits.max]
    return functools.reduce(operator.or_, matches) if matches else full([size(x)], False, "bool")


def splits_from_lengths(lengths: Any) -> Any:
    """The row splits of rows with these lengths: 0, then their running sum.

    >>> preproc.ops.splits_from_lengths(np.array([2, 1]))
    array([0, 2, 3])
    """
    return concatenate([_ZERO, cumsum(cast(lengths, "int64"))])


def ranges(starts: Any, lengths: Any) -> Any:
    """For each of the int64 `starts`, that many consecutive integers, all end to end.

    >>> preproc.ops.ranges(np.array([10, 0]), np.array([3, 2]))
    array([10, 11, 12,  0,  1])
    """
    if tf := tensorflow_for(starts, lengths):
        return tf.raw_ops.RaggedRange(starts=starts, limits=starts + lengths, deltas=np.int64(1))[1]
    index = (starts + lengths - lengths.cumsum()).repeat(lengths)
    index += np.arange(len(index))
    return index


def take_ranges(x: Any, starts: Any, lengths: Any) -> Any:
    """The slices `x[start:start + length]`, end to end.

    >>> preproc.ops.take_ranges(np.array([5, 6, 7]), np.array([1, 0]), np.array([2, 1]))
    array([6, 7, 5])
    """
    if tensorflow_for(x, starts, lengths) or lengths.sum() <= 2 * CACHED_VALUES:
        return take(x, ranges(starts, lengths))
    # A block at a time, so that the index stays in the cache instead of doubling the memory.
    splits = splits_from_lengths(lengths)
    result = np.empty((splits[-1], *x.shape[1:]), x.dtype)
    for first, last in row_blocks(splits):
        result[splits[first] : splits[last]] = take(x, ranges(starts[first:last], lengths[first:last]))
    return result


def row_blocks(splits: np.ndarray) -> Iterator[tuple[int, int]]:
    """Ranges of rows that cover them all. Passes over the values of one range stay in the CPU's cache."""
    starts = splits.searchsorted(np.arange(0, max(splits[-1], 1), CACHED_VALUES))
    return itertools.pairwise(np.union1d(starts, [len(splits) - 1]).tolist())


def repeat(x: Any, counts: Any) -> Any:
    """Each row of `x`, as many times as its entry in the int64 `counts`.

    >>> preproc.ops.repeat(np.array([5, 6]), np.array([1, 2]))
    array([5, 6, 6])
    """
    if not tensorflow_for(x, counts):
        return x.repeat(counts, axis=0)
    # tf.repeat is dozens of ops. A range that starts `row` past its own offset is `row` ahead throughout.
    ahead = ranges(cumsum(counts) - counts + arange(size(counts)), counts)
    return take(x, ahead - arange(size(ahead)))


def padding_mask(lengths: Any, width: Any, padding_side: str = "right") -> Any:
    """For rows of the int64 `lengths` that are padded to `width`, true where a cell is not padding.

    >>> preproc.ops.padding_mask(np.array([1, 2]), 3, "left").tolist()
    [[False, False, True], [False, True, True]]
    """
    is_left = _is_left(padding_side)
    if tensorflow_for(lengths, width):
        columns = arange(width, "int32")
        return cast(lengths, "int32")[:, None] > (columns[::-1] if is_left else columns)
    # Each row is a window on a run of each value. Copying it is several times as fast as comparing its cells.
    true, false, lengths = b"\1" * int(width), b"\0" * int(width), np.minimum(lengths, width)
    runs, starts = (false + true, lengths) if is_left else (true + false, width - lengths)
    return np.ndarray((width + 1, width), bool, runs, 0, (1, 1))[starts]


def _is_left(padding_side: str) -> bool:
    if padding_side not in ("right", "left"):
        raise ValueError(f'`padding_side` is {padding_side!r}. Use "right" or "left".')
    return padding_side == "left"


def pad(values: Any, lengths: Any, width: Any, pad_value: Any = 0, padding_side: str = "right") -> Any:
    """Rows of the int64 `lengths`, given end to end in `values`, as a dense array. None may pass `width`.

    >>> preproc.ops.pad(np.array([5, 6, 7]), np.array([1, 2]), 3).tolist()
    [[5, 0, 0], [6, 7, 0]]
    """
    if not (tf := tensorflow_for(values, lengths, width)):
        dense = np.empty((len(lengths), width, *values.shape[1:]), values.dtype)
        dense.fill(pad_value)
        dense[padding_mask(lengths, width, padding_side)] = values
        return dense
    rows, inner = size(lengths), [size(values, axis) for axis in range(1, rank(values))]
    if not _is_left(padding_side):
        return tf.raw_ops.RaggedTensorToTensor(
            shape=shape_tensor(tf, [rows, width, *inner]),
            values=values,
            default_value=asarray(pad_value, dtype(values)),
            row_partition_tensors=[splits_from_lengths(lengths)],
            row_partition_types=["ROW_SPLITS"],
        )
    places = ranges((arange(rows) + 1) * width - lengths, lengths)
    dense = put(full([rows * width, *inner], pad_value, dtype(values)), places, values)
    return reshape(dense, [rows, width, *inner])
