"""Python lists as arrays. Nested lists are always ragged, so that their type never depends on their values."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from preproc.arrays.ragged import Ragged
from preproc.arrays.text import bad_text, object_array, text_array

MAX_DEPTH = 32
_NUMBERS = (int, float, complex, np.number, np.bool_)


class EmptyBatch(list):
    """A ragged result with no rows. It equals `[]`, and tells the next step that it is not one empty row."""

    def __init__(self, ragged: Ragged | tuple[()] = ()) -> None:
        self.ragged = ragged


def from_list(items: list[Any], name: str, *, narrow: bool = True) -> np.ndarray | Ragged:
    """Converts a list of numbers, text, arrays or more lists.

    With `narrow`, Python numbers take TF's dtypes, as they would on their way into `tf.data`: float32, and
    int32 unless a value needs int64. Without it they take NumPy's.
    """
    if not items and isinstance(items, EmptyBatch) and isinstance(items.ragged, Ragged):
        return items.ragged
    nesting: list[np.ndarray] = []

    def row(index: int) -> int:
        for splits in reversed(nesting):
            index = int(np.searchsorted(splits, index, side="right")) - 1
        return index

    while True:
        kinds = set(map(type, items))
        if any(map(_is_foreign_array, kinds)):
            items = [_plain(item) for item in items]
            kinds = set(map(type, items))
        if np.ndarray in kinds and any(isinstance(item, np.ndarray) and not item.ndim for item in items):
            items = [item[()] if isinstance(item, np.ndarray) else item for item in items]
            kinds = set(map(type, items))
        if not kinds or not all(issubclass(kind, (list, tuple, np.ndarray)) for kind in kinds):
            values = _scalars(items, kinds, name, row, narrow)
            break
        if len(nesting) == MAX_DEPTH:
            raise ValueError(f"`{name}` is nested more than {MAX_DEPTH} deep. Does a list contain itself?")
        nesting.append(np.cumsum([0, *map(len, items)], dtype=np.int64))
        if kinds == {np.ndarray} and _join_as_numbers(items):
            values = np.concatenate([item for item in items if len(item)] or items)
            break
        items = list(chain.from_iterable(items))
    result: Any = values
    for splits in reversed(nesting):
        result = Ragged.unchecked(result, splits)
    return result


def _is_foreign_array(kind: type) -> bool:
    return hasattr(kind, "__array__") and kind is not np.ndarray and not issubclass(kind, np.generic)


def _plain(item: Any) -> Any:
    if not _is_foreign_array(type(item)):
        return item
    return item.numpy(force=True) if hasattr(item, "requires_grad") else np.asarray(item)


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
    if values.dtype == object or (values.dtype.kind == "f" and not any(map(_is_fraction, kinds))):
        return _integers([int(item) for item in items], name, row, narrow)
    if narrow and values.dtype == np.float64 and np.float64 not in kinds:
        return values.astype(np.float32)
    return values


def _is_fraction(kind: type) -> bool:
    return issubclass(kind, (float, np.floating))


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
