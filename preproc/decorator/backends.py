"""Which framework's arrays a step returns outside a TF graph."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from preproc.decorator.workers import keeps_away_from

BACKENDS = ("numpy", "tensorflow", "jax", "torch")

_scoped: ContextVar[str | None] = ContextVar("preproc_backend", default=None)
_chosen: str | None = None

# `os.environ.get` raises and catches a KeyError for an unset name, which costs as much as a whole decorated
# call. The dict behind it has no public name.
_environment = os.environ._data  # type: ignore[attr-defined]
_KERAS_BACKEND = os.environ.encodekey("KERAS_BACKEND")


def backend() -> str:
    """Names the backend whose arrays steps return.

    It is the first that applies of `use_backend`, `set_backend`, Keras's backend (if Keras is imported or
    `KERAS_BACKEND` is set) and NumPy. In a data-loading worker process, TensorFlow and JAX give NumPy.

    >>> with preproc.use_backend("numpy"):
    ...     preproc.backend()
    'numpy'
    """
    name = _scoped.get() or _chosen
    if name is None:
        if "keras" not in sys.modules and _KERAS_BACKEND not in _environment:
            return "numpy"
        name = _keras_backend()
    return "numpy" if name in ("tensorflow", "jax") and keeps_away_from(name) else name


def set_backend(name: str | None) -> None:
    """Chooses the backend for the whole process. `None` goes back to following Keras.

    >>> preproc.set_backend("numpy")
    >>> preproc.set_backend(None)
    """
    global _chosen
    _chosen = None if name is None else _checked(name)
    _pass_on_to_spawned_workers()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Chooses the backend within a `with` block, for this thread or task alone.

    >>> with preproc.use_backend("numpy"):
    ...     preproc.StartEndPacker(3, start_value=1)([5])
    array([1, 5, 0], dtype=int32)
    """
    token = _scoped.set(_checked(name))
    _pass_on_to_spawned_workers()
    try:
        yield
    finally:
        _scoped.reset(token)


def _checked(name: str) -> str:
    if name not in BACKENDS:
        raise ValueError(f"`name` is {name!r}, which is no backend. Use one of {', '.join(BACKENDS)}.")
    return name


def _keras_backend() -> str:
    config = getattr(sys.modules.get("keras"), "config", None)
    name = config.backend() if config else os.environ.get("KERAS_BACKEND")
    return name if name in BACKENDS else "numpy"


class _Choice:
    """Pickles as the backend that is chosen at that moment, and makes the same choice where it is loaded."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _adopt, (_scoped.get() or _chosen,)


def _adopt(name: str | None) -> _Choice:
    if name is not None:
        set_backend(name)
    return _Choice()


def _pass_on_to_spawned_workers() -> None:
    """Gives spawned workers the choice that forked ones inherit.

    multiprocessing pickles `_config` into each child. An environment variable would reach unrelated programs.
    """
    import multiprocessing

    multiprocessing.current_process()._config["preproc_backend"] = _Choice()  # type: ignore[attr-defined]
