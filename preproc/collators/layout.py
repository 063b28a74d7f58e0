"""Laying segments, special tokens and padding out in dense rows. Every packer is this one gather."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays import ops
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


class Frame:
    """The dense shape that rows of these lengths are padded to."""

    def __init__(self, lengths: Any, width: Any, padding_side: str) -> None:
        self._lengths = within_limit(lengths, ops.size(lengths), width)
        self._width, self._side = width, padding_side

    def pad(self, values: Any, pad_value: Any) -> Any:
        """The rows, given end to end, as a dense array."""
        return ops.pad(values, self._lengths, self._width, pad_value, self._side)

    def mask(self) -> Any:
        """True where a cell is not padding."""
        return ops.padding_mask(self._lengths, self._width, self._side)


class Layout(Frame):
    """Rows that hold `parts` one after the other.

    The parts' values are joined into one source, and each token of the result is an index into it. The same
    index tells which part a token is from.
    """

    def __init__(self, parts: Sequence[Part], lengths: Any, width: Any, padding_side: str) -> None:
        super().__init__(lengths, width, padding_side)
        self._parts = {n: part for n, part in enumerate(parts) if not _is_always_empty(part)}
        self._sizes = [ops.size(part.values) for part in self._parts.values()]
        first, *others = self._parts.values()
        starts = [
            first.starts,
            *(p.starts + n for p, n in zip(others, accumulate(self._sizes[:-1]), strict=True)),
        ]
        runs = starts, [part.lengths for part in self._parts.values()]
        self._index = ops.ranges(*(ops.reshape(ops.stack(columns, 1), [-1]) for columns in runs))

    def values(self, pad_value: Any) -> Any:
        """The padded rows."""
        return self._gathered([part.values for part in self._parts.values()], pad_value)

    def marks(self, marks: Sequence[Any], dtype: str) -> Any:
        """For each cell, its part's entry in `marks`. Padding gets 0."""
        pairs = zip(self._parts, self._sizes, strict=True)
        return self._gathered([ops.full([size], marks[n], dtype) for n, size in pairs], 0)

    def _gathered(self, sources: list[Any], pad_value: Any) -> Any:
        return self.pad(ops.take(ops.concatenate(sources), self._index), pad_value)


def _is_always_empty(part: Part) -> bool:
    return isinstance(part.lengths, int) and part.lengths == 0


def rounded_up(length: Any, multiple: int) -> Any:
    """The smallest multiple of `multiple` that is no less than `length`."""
    return length if multiple == 1 else (length + (multiple - 1)) // multiple * multiple
