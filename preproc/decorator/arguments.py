"""Which arguments of a decorated function are inputs, to convert, and which are options, to leave alone."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from preproc.arrays.structure import leaves

_LABELS = ("y", "sample_weight")
_NUMBERS = (int, float)

Slot = tuple[int | str, str]
"""Where an input stands in a call (a position or a keyword), and its name in error messages."""


class Arguments:
    """The roles of a function's parameters.

    The first parameter, `y` and `sample_weight` are always inputs. A keyword-only parameter, or one whose
    default is not `None`, is an option. The rest are judged by what is passed: plain numbers are options,
    and so are strings passed by keyword, and a list passed by keyword where there is a default.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        self.is_method = bool(parameters) and parameters[0].name in ("self", "cls")
        self._skipped = int(self.is_method)
        parameters = parameters[self._skipped :]
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self._names = [p.name for p in positional]
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        # No sets: their order changes between runs, and with it the fingerprint that datasets caches by.
        first = [p.name for p in parameters[:1] if p.kind is not p.KEYWORD_ONLY or p.default is p.empty]
        self._always = (*first, *_LABELS)
        self._required = [p.name for p in positional if p.default is p.empty]
        self._optional = [p.name for p in positional if p.default is None]
        self.lone_input = (self._skipped, self._names[0]) if self._names else None

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Slot]:
        """The slots of the inputs in one call."""
        if len(args) == self._skipped + 1 and not kwargs and self.lone_input:
            return [self.lone_input]
        slots: list[Slot] = []
        for index, value in enumerate(args[self._skipped :]):
            if index >= len(self._names):
                slots.append((index + self._skipped, f"{self._rest}[{index - len(self._names)}]"))
            elif self._is_input(self._names[index], value, by_keyword=False):
                slots.append((index + self._skipped, self._names[index]))
        return slots + [(key, key) for key, value in kwargs.items() if self._is_input(key, value, True)]

    def _is_input(self, name: str, value: Any, by_keyword: bool) -> bool:
        if name in self._always:
            return True
        if name in self._required or (name in self._optional and (not by_keyword or hasattr(value, "shape"))):
            plain = (*_NUMBERS, str, bytes, np.generic) if by_keyword else _NUMBERS
            return not all(isinstance(leaf, plain) for leaf in leaves(value))
        return False


def bind(body: Callable[..., Any], args: Any, kwargs: Any, slots: list[Slot]) -> Callable[..., Any]:
    """`body` as a function of its inputs alone."""

    def call(*inputs: Any) -> Any:
        positional, keywords = list(args), dict(kwargs)
        for (where, _), value in zip(slots, inputs, strict=True):
            (positional if isinstance(where, int) else keywords)[where] = value  # type: ignore[index]
        return body(*positional, **keywords)

    return call
