"""Missing values in table columns: refused by column and row, or filled."""

import sys
from typing import Any

import numpy as np


def missing_value(name: str, row: int) -> ValueError:
    """The error for a null."""
    return ValueError(
        f"`{name}` has a missing value (null) in row {row}. Drop that row or fill it, as a table adapter "
        "does with `fill_value`."
    )


def is_list(kind: Any) -> bool:
    """Whether an Arrow type is one of lists."""
    types = sys.modules["pyarrow"].types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def null_rows(array: Any) -> np.ndarray:
    """The rows of an Arrow array that are null, or hold a null at any depth."""
    array = getattr(array, "storage", array)
    rows = np.flatnonzero(array.is_null()) if array.null_count else np.zeros(0, np.int64)
    if sys.modules["pyarrow"].types.is_struct(array.type):
        return np.unique(np.concatenate([rows, *map(null_rows, array.flatten())]))
    if not is_list(array.type) or not len(inner := null_rows(array.flatten())):
        return rows
    import pyarrow.compute as pc

    ends = np.cumsum(pc.list_value_length(array).fill_null(0))
    return np.union1d(rows, ends.searchsorted(inner, "right"))


def _may_have_nulls(chunks: list[Any]) -> bool:
    """A quick test, for the many chunks of a large column. It also counts values that a slice leaves out."""
    chunks = [getattr(chunk, "storage", chunk) for chunk in chunks]
    if not chunks or any(chunk.null_count for chunk in chunks):
        return bool(chunks)
    if is_list(chunks[0].type):
        return _may_have_nulls([chunk.values for chunk in chunks])
    return sys.modules["pyarrow"].types.is_struct(chunks[0].type)


def without_nulls(
    chunks: list[Any], name: str, fill: Any, *, selection: np.ndarray | None = None, numbers: Any = None
) -> list[Any]:
    """The chunks of an Arrow column with `fill` for each null. Without it, selected rows must have none."""
    if not _may_have_nulls(chunks):
        return chunks
    nulls = [null_rows(chunk) for chunk in chunks]
    if fill is not None and any(map(len, nulls)):
        return [_filled(chunk, name, fill) for chunk in chunks]
    starts = np.cumsum([0, *map(len, chunks)])
    rows = np.concatenate([found + start for found, start in zip(nulls, starts, strict=False)])
    if selection is not None:
        rows = np.flatnonzero(np.isin(selection, rows))
    if len(rows):
        raise missing_value(name, rows[0] if numbers is None else numbers[rows[0]])
    return chunks


def _filled(array: Any, name: str, fill: Any) -> Any:
    """A list fills the rows of a list column. Anything else fills its items, and makes a null row empty."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = array.type
    if pa.types.is_dictionary(kind):
        return _filled(array.dictionary_decode(), name, fill)
    if pa.types.is_null(kind):
        return pa.repeat(fill, len(array))
    if is_list(kind) and not isinstance(fill, list):
        if pa.types.is_fixed_size_list(kind):
            values = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
            return type(array).from_arrays(_filled(values, name, fill), kind.list_size)
        splits = np.concatenate([[0], np.cumsum(pc.list_value_length(array).fill_null(0))])
        return type(array).from_arrays(splits, _filled(array.flatten(), name, fill))
    if not array.null_count:
        return array
    try:
        if pa.types.is_integer(kind) and fill != int(fill):  # Arrow would cut the fraction off.
            raise ValueError(fill)
        return array.fill_null(pa.scalar(fill, kind))
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"`fill_value` is {fill!r}, which does not fit `{name}`, of type {kind}.") from error
