"""Finding optional frameworks: those already loaded, and those that a feature needs."""

import importlib
import sys
from typing import Any

_EXTRAS = {
    "tensorflow": "tensorflow",
    "tensorflow_text": "tensorflow",
    "jax": "jax",
    "torch": "torch",
    "keras": "jax",
    "pyarrow": "tables",
    "ray": "ray",
}


def require(module: str, purpose: str) -> Any:
    """Imports `module`, or says which extra `purpose` needs."""
    if loaded := sys.modules.get(module):
        return loaded
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise ImportError(
            f"{purpose} needs {package}, which is not installed. Install the extra from your checkout of "
            f'preproc: pip install ".[{_EXTRAS[package]}]"'
        ) from error


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Whether `value` is of one of a library's classes. A library that is not loaded has made no values."""
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, name, ())) for name in classes)


def is_tf(value: object) -> bool:
    """Whether `value` is a dense or ragged TF tensor, or a variable."""
    return is_instance(value, "tensorflow", "Tensor", "RaggedTensor", "Variable")
