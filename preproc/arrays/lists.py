"""Python lists as arrays. Nested lists are always ragged, so that no type depends on the values."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import accumulate, chain
from operator import countOf, iconcat
from struct import Struct
from struct import error as StructError
from typing import Any, NoReturn

import numpy as np

from preproc.arrays.ragged import Ragged, native
from preproc.arrays.text import bad_text, object_array, text_array

MAX_DEPTH = 32
_BLOCK_ROWS = 256  # Few enough to stay in the cache between flattening and packing.
_PLAIN = frozenset({list, tuple, str, bytes, int, float, bool})
_INEXACT = (float, complex, np.inexact)
_NUMBERS = (int, float, complex, np.number, np.bool_)


class EmptyBatch(list):
    """Ragged rows or text, of no rows. It equals `[]`, but keeps its rank and dtype for the next step."""

    array: np.ndarray | Ragged | None = None

    @classmethod
    def of(cls, array: np.ndarray | Ragged) -> "EmptyBatch":
        batch = cls()
        batch.array = array
        return batch


def from_list(items: list[Any], name: str, *, narrow: bool = True) -> np.ndarray | Ragged:
    """Converts a list of numbers, text, arrays or more lists.

    With `narrow`, Python numbers take TF's dtypes, as they would on their way into `tf.data`: int32 and
    float32, unless a value is out of their range. Without it they take NumPy's.
    """
    if not items and isinstance(items, EmptyBatch) and items.array is not None:
        return items.array
    nesting: list[np.ndarray] = []
    values: Any

    def row(index: int) -> int:
        for splits in reversed(nesting):
            index = int(np.searchsorted(splits, index, side="right")) - 1
        return index

    while True:
        if narrow and items and type(items[0]) is int and (values := _int32([items], len(items))) is not None:
            break
        first = type(items[0]) if items else None
        kinds = {first} if first and countOf(map(type, items), first) == len(items) else set(map(type, items))
        if not kinds <= _PLAIN:
            items = [_plain(item) for item in items]
            kinds = set(map(type, items))
        if not kinds or not all(issubclass(kind, (list, tuple, np.ndarray)) for kind in kinds):
            values = _scalars(items, kinds, name, row, narrow)
            break
        if len(nesting) == MAX_DEPTH:
            raise ValueError(f"`{name}` is nested more than {MAX_DEPTH} deep. Does a list contain itself?")
        nesting.append(np.fromiter(accumulate(map(len, items), initial=0), np.int64, len(items) + 1))
        if narrow and kinds == {list} and (values := _int32(items, nesting[-1][-1])) is not None:
            break
        if kinds == {np.ndarray} and _join_as_numbers(items):
            values = native(np.concatenate([item for item in items if len(item)] or items[:1]))
            break
        items = reduce(iconcat, items, []) if kinds == {list} else list(chain.from_iterable(items))
    for splits in reversed(nesting):
        values = Ragged.unchecked(values, splits)
    return values


def _int32(rows: list[list[Any]], count: int) -> np.ndarray | None:
    """The rows' token ids, four times as fast as NumPy reads them. `None` if one is no integer that fits."""
    if not count or type(next(filter(None, rows))[0]) is not int:
        return None
    values, offset = np.empty(count, np.int32), 0
    try:
        for start in range(0, len(rows), _BLOCK_ROWS):
            ids: list[Any] = reduce(iconcat, rows[start : start + _BLOCK_ROWS], [])
            # Not `struct.pack_into`, which would keep a format for each length in its cache.
            Struct(f"{len(ids)}i").pack_into(values.data, offset, *ids)
            offset += len(ids) * values.itemsize
    except (StructError, TypeError):
        return None
    return values


def _plain(item: Any) -> Any:
    """Any framework's array as a NumPy array, or at rank 0 as its one value. Ragged rows as lists."""
    if hasattr(item, "row_splits"):
        return item.to_list()
    if isinstance(item, range):
        return list(item)
    if not hasattr(item, "__array__") or isinstance(item, np.generic):
        return item
    array = item.numpy(force=True) if hasattr(item, "requires_grad") else np.asarray(item)
    return array if array.ndim else array[()]


def _join_as_numbers(arrays: list[np.ndarray]) -> bool:
    layouts = {(array.dtype, array.shape[1:]) for array in arrays if len(array)}
    return len(layouts) <= 1 and all(dtype.kind not in "OUST" for dtype, _ in layouts)


def _scalars(items: list[Any], kinds: set[type], name: str, row: Callable[[int], int], narrow: bool) -> Any:
    if kinds == {str}:
        return object_array(items)
    if not kinds:
        return np.zeros(0, np.int32 if narrow else np.int64)
    if all(issubclass(kind, (str, bytes)) for kind in kinds):
        return text_array(items)
    if not all(issubclass(kind, _NUMBERS) for kind in kinds):
        _refuse(items, name, row)
    if kinds == {int}:
        return _integers(items, name, row, narrow)
    values = np.array(items)
    if values.dtype.kind in "Of" and not any(issubclass(kind, _INEXACT) for kind in kinds):
        return _integers([int(item) for item in items], name, row, narrow)
    if values.dtype == object:  # Floats, beside an integer past 64 bits.
        values = values.astype(np.float64)
    if narrow and values.dtype == np.float64 and np.float64 not in kinds:
        with np.errstate(over="raise"), suppress(FloatingPointError):
            return values.astype(np.float32)
    return values


def _integers(items: list[int], name: str, row: Callable[[int], int], narrow: bool) -> np.ndarray:
    for dtype in (np.int32, np.int64, np.uint64) if narrow else (np.int64, np.uint64):
        try:
            return np.fromiter(items, dtype, len(items))
        except OverflowError:
            continue
    index = max(range(len(items)), key=lambda i: abs(items[i]))
    raise ValueError(
        f"`{name}` has an integer in row {row(index)} that does not fit 64 bits. Pass it as text."
    )


def _category(item: Any) -> str:
    if isinstance(item, (str, bytes)):
        return "text"
    if isinstance(item, (list, tuple, np.ndarray)):
        return "a list"
    return "a number" if isinstance(item, _NUMBERS) else f"a value of type {type(item).__name__}"


def _refuse(items: list[Any], name: str, row: Callable[[int], int]) -> NoReturn:
    """Names the first item that keeps `items` from being an array."""
    expected = None
    for index, item in enumerate(items):
        if item is None or (isinstance(item, float) and item != item):
            raise bad_text(name, row(index), item)
        found = _category(item)
        if found.startswith("a value"):
            raise TypeError(
                f"`{name}` has {found} in row {row(index)}. A list is one array, of numbers or text; "
                "pass several inputs as a tuple or a dict."
            )
        if found != (expected := expected or found):
            nesting = "a list" in (found, expected)
            remedy = "Nest every row equally deep." if nesting else "Give every row the same type."
            error = ValueError if nesting else TypeError
            raise error(f"`{name}` has {found} in row {row(index)}, but {expected} before it. {remedy}")
    raise AssertionError("items of one category form an array")
