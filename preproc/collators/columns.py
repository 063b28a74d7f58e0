"""A list of rows, as a `DataLoader` hands it to its `collate_fn`, as columns."""

from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any

_LABELS = ("label", "labels")
_ARRAY_ITEMS = (str, bytes, int, float, list, tuple)


def is_row_list(batch: Any, kind: Any) -> bool:
    """Whether `batch` is a list of rows of this kind: `Mapping` or `tuple`."""
    return isinstance(batch, list) and bool(batch) and isinstance(batch[0], kind)


def as_columns(rows: list[Any], name: str) -> Any:
    """Dicts or tuples of one form as one dict or tuple of lists."""
    # Rows that are as long as the first, and have all of its keys, have no others.
    if set(map(type, rows)) == {dict} and len(set(map(len, rows))) == 1:
        with suppress(KeyError):
            return {key: list(map(itemgetter(key), rows)) for key in rows[0]}
    form = _form(rows[0])
    for index, row in enumerate(rows):
        if _form(row) != form:
            raise ValueError(
                f"`{name}` has {_described(row)} in row {index}, but {_described(rows[0])} in row 0. "
                "Give every row the same columns."
            )
    if isinstance(rows[0], tuple):
        return tuple(map(list, zip(*rows, strict=True)))
    return {key: [row[key] for row in rows] for key in rows[0]}


def holds_objects(name: str, column: Any) -> bool:
    """Whether a column is a list that no array can hold, such as metadata. Labels must be an array."""
    if type(column) is not list or name in _LABELS:
        return False
    return not all(
        issubclass(kind, _ARRAY_ITEMS) or hasattr(kind, "shape") for kind in set(map(type, column))
    )


def _form(row: Any) -> Any:
    return row.keys() if isinstance(row, (dict, Mapping)) else len(row) if isinstance(row, tuple) else None


def _described(row: Any) -> str:
    if isinstance(row, Mapping):
        return f"the columns {list(row)}"
    return f"a tuple of {len(row)}" if isinstance(row, tuple) else f"a {type(row).__name__}"
