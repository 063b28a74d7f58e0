"""Finding the text, the labels and the other columns in what a preprocessor is called on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from preproc.arrays import ops
from preproc.collators.columns import as_columns, is_row_list
from preproc.collators.rows import has_no_values


class TextInputs(NamedTuple):
    """A preprocessor's input. `texts` has an entry for each segment, and `extras` the other columns."""

    texts: list[Any]
    extras: dict[str, Any]
    y: Any = None
    sample_weight: Any = None

    @property
    def single(self) -> bool:
        """Whether this is one example with no batch axis."""
        return ops.rank(self.texts[0]) == 0


def from_rows(x: Any) -> Any:
    """A `DataLoader`'s list of dicts or tuples as columns. Anything else stays as it is."""
    if not is_row_list(x, (tuple, Mapping)):
        return x
    columns = as_columns(x, "x")
    return (from_rows(columns[0]), *columns[1:]) if isinstance(columns, tuple) and columns else columns


def is_text(value: Any) -> bool:
    """Whether `value` is an array of strings."""
    return hasattr(value, "dtype") and ops.dtype(value) == "string"


def gather(
    x: Any,
    rest: Sequence[Any],
    y: Any,
    sample_weight: Any,
    columns: list[str] | None,
    usual: Sequence[Sequence[str]],
) -> TextInputs:
    """Sorts out a call's converted arguments.

    `tf.data` spreads a tuple over the arguments, where Grain and a `DataLoader` leave it whole. Either way,
    the texts that come first are the segments, and what follows them is `y` and `sample_weight`.
    """
    is_whole = isinstance(x, tuple) and not rest and not all(map(has_no_values, x))
    x, *rest = x if is_whole else (x, *rest)
    texts, extras = list(x) if isinstance(x, tuple) else [x], {}
    if isinstance(x, dict):
        names = _text_columns(x, columns, usual)
        texts, extras = [x[name] for name in names], {name: x[name] for name in x if name not in names}
    while rest and is_text(rest[0]) and not isinstance(x, (tuple, dict)):
        texts.append(rest.pop(0))
    if len(rest) > 2 or any(given is not None for given in (y, sample_weight)[: len(rest)]):
        raise TypeError("A preprocessor takes its text, then `y` and `sample_weight`, once each.")
    if not all(hasattr(text, "shape") for text in texts) or {ops.rank(text) for text in texts} not in (
        {0},
        {1},
    ):
        raise ValueError(
            "`x` must be one text, a flat batch of texts, or a tuple of segments of the same rank."
        )
    return TextInputs(texts, extras, *rest, *(y, sample_weight)[len(rest) :])


def _text_columns(
    batch: dict[str, Any], columns: list[str] | None, usual: Sequence[Sequence[str]]
) -> Sequence[str]:
    if columns is not None:
        if missing := [name for name in columns if name not in batch]:
            raise ValueError(f"`columns` names {missing}, but the batch has the columns {list(batch)}.")
        return columns
    for names in usual:
        if all(name in batch for name in names):
            return names
    found = [name for name, column in batch.items() if is_text(column) or len(batch) == 1]
    if len(found) != 1:
        raise ValueError(
            f"The batch has the columns {list(batch)}, and {len(found)} of them hold text. Name those to "
            "tokenize, in order, with `columns`."
        )
    return found
