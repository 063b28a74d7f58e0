"""The decorators that make kernels. Each is compiled on first use, by its annotations, and cached on disk."""

import functools
import inspect
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from preproc.tokenizers.engine.memory import CHECKS_BOUNDS, numba_type
from preproc.tokenizers.locking import building

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(rb"^from (preproc\.tokenizers\.[\w.]+) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {"error_model": "numpy"}


def inline(function: F) -> F:
    """A helper that becomes part of each kernel that calls it."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """A function that is compiled on its own."""

    def __init__(self, function: Callable[..., Any], releases_gil: bool = True) -> None:
        self._function, self._releases_gil = function, releases_gil

    def _compile(self, decorator: Any, **options: Any) -> Any:
        function = self._function
        *parameters, result = map(numba_type, inspect.get_annotations(function).values())
        signature = result(*parameters)
        with building:
            # Numba names a cache file after the function, and watches only the function's own source file.
            sources = b"".join(map(_source, sorted(_dependencies(function.__module__))))
            function.__qualname__ = f"{function.__name__}_{zlib.crc32(sources, CHECKS_BOUNDS):08x}"
            try:
                return decorator(signature, cache=True, **options, **_OPTIONS)(function)
            except (RuntimeError, OSError):  # No folder for the cache can be written.
                return decorator(signature, **options, **_OPTIONS)(function)

    @functools.cached_property
    def call(self) -> Any:
        """The function for Python to call. It checks no types, so each array must have its span's dtype."""
        self._dispatcher = self._compile(numba.njit, nogil=self._releases_gil, no_cfunc_wrapper=True)
        return self._dispatcher.get_overload(self._dispatcher.signatures[0])

    @functools.cached_property
    def address(self) -> int:
        """The function for other kernels to call, by `machine.call_address`."""
        self._callback = self._compile(numba.cfunc)
        return int(self._callback.address)


def kernel(function: Callable[..., int]) -> Kernel:
    """A kernel that leaves Python alone, and lets other threads run."""
    return Kernel(function)


def python_kernel(function: Callable[..., Any]) -> Kernel:
    """A kernel that keeps the GIL, as it reads or makes Python objects or is too short to let go."""
    return Kernel(function, releases_gil=False)


@functools.cache
def _source(module: str) -> bytes:
    path = _ROOT.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


@functools.cache
def _dependencies(module: str) -> frozenset[str]:
    imported = (name.decode() for name in _IMPORT.findall(_source(module)))
    return frozenset({module}).union(*map(_dependencies, imported))
