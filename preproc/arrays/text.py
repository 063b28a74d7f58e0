"""Text on the host: arrays of `str`, and UTF-8 buffers in Arrow's layout."""

from contextlib import suppress
from itertools import pairwise
from operator import countOf
from typing import Any

import numpy as np

from preproc.arrays.ragged import Ragged, map_values, row_of


class Utf8:
    """A rank-1 batch of text with no Python object a row. Row `i` is `data[offsets[i]:offsets[i + 1]]`.

    `data` is uint8, not yet checked to be valid UTF-8. `offsets` is int64, and need not start at 0.
    """

    __slots__ = ("data", "offsets")
    dtype = np.dtype(object)

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data, self.offsets = data, offsets

    @property
    def shape(self) -> tuple[int]:
        return (len(self.offsets) - 1,)

    def to_array(self) -> np.ndarray:
        """The rows as an array of objects."""
        first = self.offsets[0]
        data = self.data[first : self.offsets[-1]].tobytes()
        return text_array([data[start:end] for start, end in pairwise((self.offsets - first).tolist())])


class TextList:
    """A rank-1 batch of text that is still the caller's list. Its rows are not yet checked to be text."""

    __slots__ = ("rows",)
    dtype = np.dtype(object)

    def __init__(self, rows: list[Any]) -> None:
        self.rows = rows

    @property
    def shape(self) -> tuple[int]:
        return (len(self.rows),)


class Decoded(TextList):
    """A step's own new list of `str`, not empty, which can go to the caller as it is."""

    __slots__ = ()


def object_array(items: list[Any]) -> np.ndarray:
    """A rank-1 array of exactly these objects."""
    return np.fromiter(items, object, len(items))


def text_array(texts: list[Any]) -> np.ndarray:
    """An array of `str`. Bytes that are not UTF-8 stay bytes, for the step that reads them to judge."""
    try:
        return np.fromiter(map(bytes.decode, texts), object, len(texts))
    except (TypeError, UnicodeDecodeError):
        return object_array(
            [_decoded(text) if isinstance(text, bytes) else str.__str__(text) for text in texts]
        )


def _decoded(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def bad_text(name: str, row: int, value: object) -> Exception:
    """The error for a value that is not valid text."""
    if isinstance(value, bytes):
        return ValueError(
            f"`{name}` has invalid UTF-8 in row {row}. Decode it with its real encoding, or give the "
            'tokenizer errors="replace".'
        )
    if isinstance(value, str):
        return ValueError(
            f"`{name}` has a lone surrogate in row {row}, which is not valid Unicode. Decode the source "
            'with its real encoding, or give the tokenizer errors="replace".'
        )
    if value is None or (isinstance(value, float) and value != value):
        return ValueError(f"`{name}` has a missing value ({value}) in row {row}. Drop that row or fill it.")
    return TypeError(
        f"`{name}` has a value of type {type(value).__name__} in row {row}, where text is due. "
        "Pass str or bytes."
    )


def recoded(array: np.ndarray | Ragged, name: str, kind: type[str] | type[bytes]) -> Any:
    """The same text, all as `str` or all as `bytes`. A row that has no such form is an error."""
    convert: Any = bytes.decode if kind is str else str.encode

    def recode(values: np.ndarray) -> np.ndarray:
        texts = values.ravel().tolist()
        if not texts or (type(texts[0]) is kind and countOf(map(type, texts), kind) == len(texts)):
            return values
        with suppress(UnicodeError, TypeError):
            return np.fromiter(map(convert, texts), object, len(texts)).reshape(values.shape)
        for index, text in enumerate(texts):
            if not isinstance(text, kind):
                try:
                    texts[index] = convert(text)
                except (UnicodeError, TypeError):
                    raise bad_text(name, row_of(array, index), text) from None
        return object_array(texts).reshape(values.shape)

    return map_values(recode, array)
