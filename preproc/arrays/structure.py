"""Nests of dicts and tuples. A list is one array, so it is a leaf."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays.ragged import Ragged

_COMMON_LEAVES = frozenset({list, str, np.ndarray, Ragged})


class Labelled(NamedTuple):
    """A batch from a step that makes its own labels, as opposed to a tuple of several inputs."""

    x: Any
    y: Any
    sample_weight: Any


def is_mapping(value: Any) -> bool:
    """Whether `value` is a dict of arrays or the like. SciPy's DOK matrix is a dict too, but has a shape."""
    return type(value) is dict or (not hasattr(type(value), "shape") and isinstance(value, Mapping))


def map_named(function: Callable[[Any, str], Any], nest: Any, name: str) -> Any:
    """Applies `function(leaf, path)` to each leaf. The path, such as `x['text']`, is for error messages."""
    if type(nest) in _COMMON_LEAVES:  # Asking whether something is a `Mapping` is slow.
        return function(nest, name)
    if isinstance(nest, tuple):
        items = [map_named(function, item, f"{name}[{i}]") for i, item in enumerate(nest)]
        return type(nest)(*items) if hasattr(nest, "_fields") else tuple(items)
    if is_mapping(nest):
        return {key: map_named(function, item, f"{name}[{key!r}]") for key, item in nest.items()}
    return None if nest is None else function(nest, name)


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """Applies `function` to each leaf. `None` stays `None`."""
    return map_named(lambda leaf, _: function(leaf), nest, "")


def leaves(nest: Any) -> list[Any]:
    """The leaves, in the order that `map_leaves` visits them."""
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def with_leaves(nest: Any, values: Iterable[Any]) -> Any:
    """The structure of `nest` around other leaves."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), nest)
