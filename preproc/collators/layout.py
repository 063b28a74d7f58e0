"""Laying segments, special tokens and padding out in dense rows. Every packer is this one gather."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from preproc.arrays import ops
from preproc.collators.rows import within_limit


class Part(NamedTuple):
    """A stretch of each row: `lengths` of `values` from `starts`. An `int` holds for every row."""

    values: Any
    starts: Any
    lengths: Any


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
        self._sources: list[Any] = []
        self._offsets: dict[int, Any] = {}
        starts, counts, offset = [], [], 0
        for number, part in enumerate(parts):
            if not (isinstance(part.lengths, int) and part.lengths == 0):
                offset += ops.size(self._sources[-1]) if self._sources else 0
                self._sources.append(part.values)
                self._offsets[number] = offset
                starts.append(part.starts + offset)
                counts.append(part.lengths)
        self._index = ops.ranges(*[ops.reshape(ops.stack(runs, 1), [-1]) for runs in (starts, counts)])

    def values(self, pad_value: Any) -> Any:
        """The padded rows."""
        return self.pad(ops.take(ops.concatenate(self._sources), self._index), pad_value)

    def marks(self, marks: Sequence[int], dtype: str) -> Any:
        """For each cell, its part's entry in `marks`. Padding gets 0."""
        steps, before = [], 0
        for number, offset in self._offsets.items():
            if rise := marks[number] - before:
                is_past = ops.cast(self._index >= offset, dtype)
                steps.append(is_past if rise == 1 else is_past * rise)
                before += rise
        if not steps:
            return ops.full([ops.size(self._lengths), self._width], 0, dtype)
        return self.pad(sum(steps[1:], steps[0]), 0)


def rounded_up(length: Any, multiple: int) -> Any:
    """The smallest multiple of `multiple` that is no less than `length`."""
    return length if multiple == 1 else (length + (multiple - 1)) // multiple * multiple
