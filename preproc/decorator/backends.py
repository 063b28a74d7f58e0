"""Which framework's arrays a step returns outside a TF graph."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from preproc.decorator.workers import in_data_worker

BACKENDS = ("numpy", "tensorflow", "jax", "torch")

_scoped: ContextVar[str | None] = ContextVar("preproc_backend", default=None)
_chosen: str | None = None


def backend() -> str:
    """Names the backend whose arrays steps return.

    It is the first that applies of `use_backend`, `set_backend`, Keras's backend (if Keras is imported or
    `KERAS_BACKEND` is set) and NumPy. In a data-loading worker process, TensorFlow and JAX give NumPy.

    >>> with preproc.use_backend("numpy"):
    ...     preproc.backend()
    'numpy'
    """
    name = _scoped.get() or _chosen or _keras_backend()
    return "numpy" if name in ("tensorflow", "jax") and in_data_worker() else name


def set_backend(name: str | None) -> None:
    """Chooses the backend for the whole process. `None` goes back to following Keras.

    >>> preproc.set_backend("numpy")
    >>> preproc.set_backend(None)
    """
    global _chosen
    _chosen = None if name is None else _checked(name)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Chooses the backend within a `with` block, for this thread or task alone.

    >>> with preproc.use_backend("numpy"):
    ...     preproc.StartEndPacker(3, start_value=1)([5])
    array([1, 5, 0], dtype=int32)
    """
    token = _scoped.set(_checked(name))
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
