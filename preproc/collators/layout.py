"""Laying segments, special tokens and padding out in dense rows. Every packer is this one gather."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.collators.rows import within_limit


class Part(NamedTuple):
    """A stretch of each row: `lengths` of `values` from `starts`. An `int` holds for every row."""

    values: Any
    starts: Any
    lengths: Any

    @classmethod
    def fixed(cls, tokens: np.ndarray) -> "Part":
        """The same tokens in every row."""
        return cls(tokens, 0, len(tokens))


class Layout:
    """Rows that hold `parts` one after the other, padded to `width`, or to the longest if that is `None`.

    With `multiple`, they are padded only to the multiple (plus `spare`) that holds the longest, and
    `width` is the most.

    The padding and the parts' values are joined into one source, and each cell of the result is an index
    into it. What else is known of a cell (is it padding, which part is it from) is read off that index.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        rows: Any,
        width: Any,
        padding_side: str,
        multiple: int | None = None,
        spare: int = 0,
    ) -> None:
        self._parts = parts
        first, *others = [part.lengths for part in parts if not isinstance(part.lengths, int)]
        filled = sum(others, first) + sum(part.lengths for part in parts if isinstance(part.lengths, int))
        self.width = width
        if width is None or multiple:
            needed = rounded_up(ops.max(filled, initial=spare) - spare, multiple or 1) + spare
            self.width = needed if width is None else ops.minimum(needed, width)
        self._sizes = [ops.size(part.values) for part in parts]
        offsets = accumulate(self._sizes, initial=self.width)
        runs = [(offset + part.starts, part.lengths) for part, offset in zip(parts, offsets, strict=False)]
        runs = [run for run in runs if not (isinstance(run[1], int) and run[1] == 0)]
        runs.insert(0 if padding_side == "left" else len(runs), (0, self.width - filled))
        starts, lengths = (_interleaved(columns, rows) for columns in zip(*runs, strict=True))
        index = ops.ranges(within_limit(starts, rows, self.width), lengths)
        self._index = ops.reshape(index, [rows, self.width])

    def values(self, pad_value: Any) -> Any:
        """The padded rows."""
        like = self._parts[0].values
        inner = [ops.size(like, axis) for axis in range(1, ops.rank(like))]
        padding = ops.full([self.width, *inner], pad_value, ops.dtype(like))
        return ops.take(ops.concatenate([padding, *(part.values for part in self._parts)]), self._index)

    def mask(self) -> Any:
        """True where a cell is not padding."""
        return self._index >= self.width

    def marks(self, marks: Sequence[Any], dtype: str) -> Any:
        """For each cell, its part's entry in `marks`. Padding gets 0."""
        pairs = zip([self.width, *self._sizes], [0, *marks], strict=True)
        return ops.take(ops.concatenate([ops.full([size], mark, dtype) for size, mark in pairs]), self._index)


def padded(rows: Ragged, width: Any, padding_side: str = "right") -> Layout:
    """The layout of `rows` alone, each cut to `width`."""
    part = Part(rows.values, rows.row_splits[:-1], ops.minimum(rows.row_lengths(), width))
    return Layout([part], rows.nrows(), width, padding_side)


def rounded_up(length: Any, multiple: int) -> Any:
    """The smallest multiple of `multiple` that is no less than `length`."""
    return (length + (multiple - 1)) // multiple * multiple


def _interleaved(columns: Sequence[Any], rows: Any) -> Any:
    """The first entry of every column, then the second of every column, and so on."""
    full = [
        column if len(getattr(column, "shape", ())) else ops.full([rows], column, "int64")
        for column in columns
    ]
    return ops.reshape(ops.stack(full, 1), [-1])
