"""Checks of the collators' options. Each returns its value as plain data, ready for a config."""

import functools
import math
import numbers
import operator
from collections.abc import Collection, Sequence, Set
from typing import Any

import numpy as np

MAX_SEQUENCE_LENGTH = 2**24
SIDES = ("right", "left")
KEYS = ("keras", "transformers")
IGNORED_LABEL = -100

Token = int | float | str


def integer(name: str, value: Any, low: int, high: int) -> int:
    """A whole number from `low` to `high`."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not low <= number <= high:
        raise ValueError(f"`{name}` is {value!r}. Use an integer from {low:,} to {high:,}.")
    return number


def length(name: str, value: Any) -> int:
    """The length of a row."""
    return integer(name, value, 1, MAX_SEQUENCE_LENGTH)


def optional_length(name: str, value: Any) -> int | None:
    """The length of a row, or `None`."""
    return None if value is None else length(name, value)


def rate(name: str, value: Any) -> float:
    """A share from 0 to 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"`{name}` is {value!r}. Use a number from 0 to 1.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """True or false. Anything else is most likely an argument in the wrong position."""
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"`{name}` is {value!r}. Use True or False.")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of a few names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` is {value!r}. Use one of {', '.join(map(repr, choices))}.")
    return value


def token(name: str, value: Any) -> Token:
    """One id, number or string token."""
    plain = np.asarray(value).item() if getattr(value, "shape", None) == () else value
    plain = plain.decode() if isinstance(plain, bytes) else plain
    if not isinstance(plain, (int, float, str)):
        raise ValueError(f"`{name}` is {value!r}. Use one number or one string token.")
    return plain


def special(name: str, value: Any) -> Token | list[Token] | None:
    """No token, one token or a list of several."""
    if (isinstance(value, (Sequence, Set)) and not isinstance(value, (str, bytes))) or len(
        getattr(value, "shape", ())
    ):
        return [token(name, item) for item in value]
    return None if value is None else token(name, value)


def tokens(name: str, value: Any) -> list[Token]:
    """No token, one token or several, as a list."""
    plain = special(name, value)
    return plain if isinstance(plain, list) else [] if plain is None else [plain]


def ids(name: str, value: Any) -> list[int]:
    """No id, one id or several, as a list."""
    values = value.ravel().tolist() if isinstance(value, np.ndarray) else tokens(name, value)
    return [integer(name, item, -(2**63), 2**63 - 1) for item in values]


def same_kind(**values: list[Token]) -> None:
    """Refuses a mix of ids and string tokens."""
    if len({isinstance(item, str) for items in values.values() for item in items}) > 1:
        given = ", ".join(f"`{name}` is {items}" for name, items in values.items() if items)
        raise ValueError(f"{given}. Use ids for all of them, or string tokens for all of them.")


@functools.lru_cache(maxsize=256)
def as_array(name: str, dtype: str, *values: Token) -> np.ndarray:
    """Tokens in the dtype of the rows that they join, which must hold them unchanged. It is shared."""
    if all(_fits(value, dtype) for value in values):
        return np.array(values, object if dtype == "string" else dtype)
    shown = values[0] if len(values) == 1 else list(values)
    raise ValueError(
        f"`{name}` is {shown!r}, which rows of dtype {dtype} cannot hold. Change it, or cast the rows."
    )


def _fits(value: Token, dtype: str) -> bool:
    if isinstance(value, str) or dtype == "string":
        return isinstance(value, str) and dtype == "string"
    if dtype == "bool":
        return value in (0, 1)
    if "int" in dtype:
        limits = np.iinfo(dtype)
        return math.isfinite(value) and value == int(value) and limits.min <= value <= limits.max
    return True
