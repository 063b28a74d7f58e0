"""Finding the text, the labels and the other columns in what a preprocessor is called on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from preproc.arrays import ops
from preproc.collators.columns import as_columns, holds_objects, is_row_list
from preproc.collators.rows import has_no_values


class TextInputs(NamedTuple):
    """A preprocessor's input. `texts` has each segment by name, and `extras` the other columns."""

    texts: dict[str, Any]
    extras: dict[str, Any]
    y: Any = None
    sample_weight: Any = None

    @property
    def single(self) -> bool:
        """Whether this is one example with no batch axis."""
        return ops.rank(next(iter(self.texts.values()))) == 0


def from_rows(x: Any) -> Any:
    """A `DataLoader`'s list of dicts or tuples as columns. Anything else stays as it is."""
    if not is_row_list(x, (tuple, Mapping)):
        return x
    columns = as_columns(x, "x")
    return (from_rows(columns[0]), *columns[1:]) if isinstance(columns, tuple) and columns else columns


def without_objects(x: Any, reader: "TextReader") -> tuple[Any, dict[str, Any]]:
    """Takes out of a dict the columns that no array can hold, such as metadata, and returns them too."""
    if not isinstance(x, dict) or not (found := [name for name in x if holds_objects(name, x[name])]):
        return x, {}
    # Text with a missing value stays, for the tokenizer to name the row.
    texts = reader.named_columns(x) or [name for name in found if {str, bytes} & set(map(type, x[name]))]
    objects = {name: x[name] for name in found if name not in texts}
    return {name: x[name] for name in x if name not in objects}, objects


def is_text(value: Any) -> bool:
    """Whether `value` is an array of strings."""
    return hasattr(value, "dtype") and ops.dtype(value) == "string"


class TextReader(NamedTuple):
    """Finds the text in a call: in a dict, the given `columns`, or else the first of the `usual` it has."""

    columns: Sequence[str] | None
    usual: Sequence[Sequence[str]]

    def __call__(
        self, x: Any, rest: Sequence[Any] = (), y: Any = None, sample_weight: Any = None
    ) -> TextInputs:
        """Sorts out a call's converted arguments.

        `tf.data` spreads a tuple over the arguments, where Grain and a `DataLoader` leave it whole. Either
        way, the texts that come first are the segments, and what follows them is `y` and `sample_weight`.
        """
        is_whole = isinstance(x, tuple) and not rest and not all(map(has_no_values, x))
        x, *rest = x if is_whole else (x, *rest)
        if isinstance(x, dict):
            names = self.named_columns(x) or _only_text_column(x)
            texts = {f"x[{name!r}]": x[name] for name in names}
            extras = {name: x[name] for name in x if name not in names}
        else:
            segments, extras = list(x) if isinstance(x, tuple) else [x], {}
            while rest and is_text(rest[0]) and not isinstance(x, tuple):
                segments.append(rest.pop(0))
            texts = {f"x[{n}]" if len(segments) > 1 else "x": text for n, text in enumerate(segments)}
        if len(rest) > 2 or any(given is not None for given in (y, sample_weight)[: len(rest)]):
            raise TypeError("A preprocessor takes its text, then `y` and `sample_weight`, once each.")
        if {ops.rank(text) if hasattr(text, "shape") else None for text in texts.values()} not in ({0}, {1}):
            raise ValueError(
                "`x` must be one text, a flat batch of texts, or a tuple of segments of the same rank."
            )
        return TextInputs(texts, extras, *rest, *(y, sample_weight)[len(rest) :])

    def named_columns(self, batch: dict[str, Any]) -> Sequence[str]:
        """The columns to tokenize, if their names tell."""
        if self.columns is None:
            return next((names for names in self.usual if all(name in batch for name in names)), ())
        if missing := [name for name in self.columns if name not in batch]:
            raise ValueError(f"`columns` names {missing}, but the batch has the columns {list(batch)}.")
        return self.columns


def _only_text_column(batch: dict[str, Any]) -> list[str]:
    found = [name for name, column in batch.items() if is_text(column) or len(batch) == 1]
    if len(found) != 1:
        raise ValueError(
            f"The batch has the columns {list(batch)}, and {len(found)} of them hold text. Name those to "
            "tokenize, in order, with `columns`."
        )
    return found
