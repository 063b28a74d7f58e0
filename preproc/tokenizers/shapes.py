"""Inputs of any rank as one flat batch, and results back in the input's shape. The same in both forms."""

import math
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.arrays.text import TextList, Utf8, bad_text


def flat_text(inputs: Any) -> Any:
    """The texts as a list or `Utf8` for the engine, or as a rank-1 tensor for the graph."""
    if type(inputs) is TextList:
        return inputs.rows
    if type(inputs) is Utf8:
        return inputs
    values = inputs.flat_values if isinstance(inputs, Ragged) else inputs
    if isinstance(values, np.ndarray):
        if values.size and not values.dtype.hasobject:
            raise _not_text(values)
        return values.ravel().tolist()
    if not ops.tensorflow_for(values):
        raise TypeError(
            f"`text` is {_described(inputs)}. Pass one text, or a list, array or column of texts."
        )
    if values.shape.rank is None:
        raise ValueError("`text` has an unknown rank. Give it one with tf.ensure_shape.")
    if ops.dtype(values) != "string":
        if 0 not in values.shape:
            raise _not_text(values)
        return ops.tensorflow_for(values).constant([], "string")
    return values if values.shape.rank == 1 else ops.reshape(values, [-1])


def _described(value: Any) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def _not_text(values: Any) -> Exception:
    if isinstance(values, np.ndarray) and values.flat[0] != values.flat[0]:
        return bad_text("text", 0, math.nan)
    return TypeError(
        f"`text` has numbers ({ops.dtype(values)}) from row 0 on, where text is due. Pass str or bytes."
    )


def split_last_axis(inputs: Any) -> tuple[Any, Any]:
    """For rank 1 or more: the splits of the innermost rows, and a stand-in with an item for each."""
    if isinstance(inputs, Ragged):
        if ops.rank(inputs.values) == 1:
            return inputs.row_splits, inputs.row_splits[1:]
        splits, outer = split_last_axis(inputs.values)
        return splits, Ragged.unchecked(outer, inputs.row_splits)
    *leading, width = (ops.size(inputs, axis) for axis in range(ops.rank(inputs)))
    splits = ops.arange(math.prod(leading) + 1) * width
    return splits, ops.reshape(splits[1:], leading)


def shaped_like(inputs: Any, rows: Any) -> Any:
    """Gives `rows`, one for each item of `inputs`, the axes of `inputs` in place of its first."""
    if isinstance(inputs, Ragged):
        return Ragged.unchecked(shaped_like(inputs.values, rows), inputs.row_splits)
    rank = len(inputs.shape)
    if rank == 1:
        return rows
    if rank == 0:
        return rows.values if isinstance(rows, Ragged) else ops.reshape(rows, rows.shape[1:])
    sizes = [ops.size(inputs, axis) for axis in range(rank)]
    if not isinstance(rows, Ragged):
        return ops.reshape(rows, [*sizes, *rows.shape[1:]])
    for axis in range(rank - 1, 0, -1):
        rows = Ragged.unchecked(rows, ops.arange(math.prod(sizes[:axis]) + 1) * sizes[axis])
    return rows


def framed(rows: Ragged, limit: int | None, before: list[int], after: list[int]) -> Ragged:
    """Each row cut to `limit` values, between `before` and `after`."""
    starts, lengths = rows.row_splits[:-1], rows.row_lengths()
    lengths = lengths if limit is None else ops.minimum(lengths, limit)
    if not (before or after):
        return Ragged.unchecked(
            ops.take_ranges(rows.values, starts, lengths), ops.splits_from_lengths(lengths)
        )
    values = ops.concatenate([np.array(before + after, np.int32), rows.values])
    places = ops.stack([0, starts + len(before + after), len(before)], 1)
    counts = ops.stack([len(before), lengths, len(after)], 1)
    taken = ops.take_ranges(values, ops.reshape(places, [-1]), ops.reshape(counts, [-1]))
    return Ragged.unchecked(taken, ops.splits_from_lengths(lengths + len(before + after)))
