"""Rows of ids to Python's lists and back, several times as fast as by way of NumPy."""

from typing import Any

import numpy as np

from preproc.arrays.ragged import Ragged
from preproc.tokenizers.engine.compiling import python_kernel
from preproc.tokenizers.engine.machine import at, part, prefetch, span_at
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.python_api import (
    Object,
    clear_error,
    hold,
    int_value,
    items_of,
    new_int,
    new_list,
    pause_collector,
    release,
    resume_collector,
    type_of,
)

_numbers = np.zeros(2**18, np.int64)
"""The `int` for each small id, made when it is first needed and then shared by all lists."""

_AHEAD = 16
_NO_IDS = np.zeros(0, np.int32)


class IdRows(Ragged):
    """What the engine makes."""

    __slots__ = ()

    def to_list(self) -> list[Any]:
        ids, splits = self.values, self.row_splits
        if type(ids) is np.ndarray and ids.ndim == 1 and ids.dtype == np.int32 and splits.dtype == np.int64:
            return _write_lists.call(np.ascontiguousarray(ids), np.ascontiguousarray(splits), _numbers)
        return super().to_list()


@python_kernel
def _write_lists(ids: Ints, row_splits: Words, numbers: Words) -> Object:
    # The collector would walk all the new lists again and again, and none of them is garbage.
    was_collecting, mask = pause_collector(), len(numbers) - 1
    rows = new_list(len(row_splits) - 1)
    failed = not rows
    for row in range(0 if failed else len(row_splits) - 1):
        start = min(max(row_splits[row], 0), len(ids))
        end = min(max(row_splits[row + 1], start), len(ids))
        items_of(rows)[row] = made = new_list(end - start)
        if not made:
            failed = True
            break
        items, values = items_of(made), part(ids, start, end)
        for index in range(len(items)):
            prefetch(span_at(Words, numbers[ids[min(start + index + _AHEAD, len(ids) - 1)] & mask], 1), 0)
            value = values[index]
            number = 0 if value & ~mask else numbers[value]
            if not number:
                number = new_int(value)
                failed |= not number
                if value & ~mask or failed:
                    items[index] = number
                    continue
                numbers[value] = number
            hold(number)
            items[index] = number
    if failed:
        release(rows)
    if was_collecting:
        resume_collector()
    return at(Object, 0 if failed else rows)


def read_lists(rows: list[Any]) -> Ragged | None:
    """Lists of `int` that fit 32 bits as rows of ids. Anything else, or no id at all, gives `None`."""
    splits = np.zeros(len(rows) + 1, np.int64)
    if not _read_lists.call(id(rows), id(list), id(int), splits, _NO_IDS):
        return None
    if not splits[-1]:
        return None
    ids = np.empty(splits[-1], np.int32)
    return (
        Ragged.unchecked(ids, splits) if _read_lists.call(id(rows), id(list), id(int), splits, ids) else None
    )


@python_kernel
def _read_lists(rows: int, list_type: int, int_type: int, row_splits: Words, ids: Ints) -> int:
    """Writes the splits and, if it has any room, `ids`. Tells whether all went well."""
    lists, count = items_of(rows), 0
    if len(lists) != len(row_splits) - 1:
        return False
    for row in range(len(lists)):
        if type_of(lists[row]) != list_type:
            return False
        items = items_of(lists[row])
        if len(ids) and count + len(items) > len(ids):
            return False
        for index in range(len(items) if len(ids) else 0):
            if type_of(items[index]) != int_type:
                return False
            value = int_value(items[index])
            if value == -1 or value != np.int32(value):
                clear_error()
                return False
            ids[count + index] = value
        count += len(items)
        row_splits[row + 1] = count
    return count == len(ids) or len(ids) == 0
