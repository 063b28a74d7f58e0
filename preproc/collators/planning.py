"""Deciding which pieces of which documents share a packed row."""

from bisect import bisect_left, insort
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays import ops
from preproc.collators.rows import row_sums


class Plan(NamedTuple):
    """Pieces of the documents' flat values, none empty. Row `i` holds `splits[i]` up to `splits[i + 1]`."""

    starts: Any
    lengths: Any
    splits: Any


def concat(row_splits: Any, width: int) -> Plan:
    """Keeps the order, and cuts wherever a document or a row ends."""
    total = row_splits[-1]
    row_cuts = ops.minimum(ops.arange((total + width - 1) // width + 1) * width, total)
    cuts = ops.sort(ops.concatenate([row_splits, row_cuts]))
    lengths = cuts[1:] - cuts[:-1]
    starts = ops.boolean_mask(cuts[:-1], lengths > 0)
    return Plan(starts, ops.boolean_mask(lengths, lengths > 0), ops.searchsorted(starts, row_cuts))


def best_fit(row_splits: np.ndarray, width: int) -> Plan:
    """Cuts only documents that are longer than a row. Longest first, each piece takes the tightest gap."""
    pieces = (np.diff(row_splits) + width - 1) // width
    starts = row_splits[:-1].repeat(pieces) + ops.ranges(pieces * 0, pieces) * width
    lengths = np.minimum(row_splits[1:].repeat(pieces) - starts, width)
    order = _stable_order(width - lengths)
    rows = _assign(lengths[order], width)
    # Rows are opened longest piece first. Ordering them by that piece keeps the shuffle of the input.
    openers = order[np.diff(np.maximum.accumulate(rows), prepend=-1) > 0]
    rows = (np.bincount(openers).cumsum()[openers] - 1)[rows]
    order = order[_stable_order(rows)]
    return Plan(starts[order], lengths[order], ops.splits_from_lengths(np.bincount(rows)))


def without_emptiest(plan: Plan, width: int, tokens: int) -> tuple[Plan, Plan]:
    """Splits a plan in two: the second has its emptiest unfilled rows, with no more than `tokens` in all."""
    filled = row_sums(plan.lengths, plan.splits)
    order = _stable_order(filled)
    is_empty = np.zeros(len(filled), bool)
    is_empty[order] = (filled[order].cumsum() <= tokens) & (filled[order] < width)
    return _only(plan, ~is_empty), _only(plan, is_empty)


def _only(plan: Plan, rows: np.ndarray) -> Plan:
    counts = np.diff(plan.splits)
    pieces = rows.repeat(counts)
    return Plan(plan.starts[pieces], plan.lengths[pieces], ops.splits_from_lengths(counts[rows]))


def _stable_order(values: np.ndarray) -> np.ndarray:
    """A stable `argsort` of values below 2**32, 16 bits at a time: for those, NumPy has a radix sort."""
    order = values.astype(np.uint16).argsort(kind="stable")
    if values.max(initial=0) < 2**16:
        return order
    return order[(values >> 16).astype(np.uint16)[order].argsort(kind="stable")]


def _assign(falling: np.ndarray, width: int) -> np.ndarray:
    """The row of each piece, given their lengths in falling order.

    Pieces of one length are alike, and so are rows with one gap, so each turn of the loop fills many rows.
    """
    gaps = _Gaps(width)
    chosen: list[int] = []
    shares: list[int] = []
    firsts = np.flatnonzero(np.diff(falling, prepend=0))
    for length, count in zip(
        falling[firsts].tolist(), np.diff(firsts, append=len(falling)).tolist(), strict=True
    ):
        while count:
            gap = gaps.tightest(length)
            # A row that takes one piece is then the tightest for the next, so it takes all that it can.
            share = min(gap // length, count)
            rows = gaps.take(gap, count // share)
            gaps.add(gap - share * length, rows)
            chosen += rows
            shares += [share] * len(rows)
            count -= share * len(rows)
    return np.array(chosen, np.int64).repeat(np.array(shares, np.int64))


class _Gaps:
    """The rows by how much room each has left. There are as many empty rows as are asked for."""

    def __init__(self, width: int) -> None:
        self._width, self._opened = width, 0
        self._sizes = [width]
        self._rows: dict[int, list[int]] = {}

    def tightest(self, length: int) -> int:
        return self._sizes[bisect_left(self._sizes, length)]

    def take(self, gap: int, most: int) -> list[int]:
        if gap == self._width:
            self._opened += most
            return list(range(self._opened - most, self._opened))
        rows = self._rows[gap]
        taken = rows[-most:]
        del rows[-most:]
        if not rows:
            del self._rows[gap], self._sizes[bisect_left(self._sizes, gap)]
        return taken

    def add(self, gap: int, rows: list[int]) -> None:
        if gap not in self._rows:
            insort(self._sizes, gap)
        self._rows.setdefault(gap, []).extend(rows)
