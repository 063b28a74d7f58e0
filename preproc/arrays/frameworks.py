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
# Unlike `sys.modules`, this holds no module that another thread is still importing.
_imported: dict[str, Any] = {}
# `isinstance` is slow for TF's classes.
_is_tf_by_type: dict[type, bool] = {}


def require(module: str, purpose: str) -> Any:
    """Imports `module`, or says which extra `purpose` needs."""
    if loaded := _imported.get(module):
        return loaded
    package = module.partition(".")[0]
    try:
        _imported[module] = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if package == "keras" and error.name in ("tensorflow", "jax", "torch"):
            raise ImportError(
                f"{purpose} needs Keras, whose backend {error.name} is not installed. Set KERAS_BACKEND to "
                f'one that is, or run: pip install ".[{error.name}]" in your checkout of preproc'
            ) from error
        if error.name != package:
            raise
        remedy = f'".[{_EXTRAS[package]}]" in your checkout of preproc' if package in _EXTRAS else package
        raise ImportError(
            f"{purpose} needs {package}, which is not installed. Run: pip install {remedy}"
        ) from error
    return _imported[module]


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Whether `value` is of one of a library's classes. A library that is not loaded has made no values."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple([getattr(library, name, ()) for name in classes]))


def is_tf(value: object) -> bool:
    """Whether `value` is a dense or ragged TF tensor, or a variable."""
    if (known := _is_tf_by_type.get(type(value))) is None:
        known = is_instance(value, "tensorflow", "Tensor", "RaggedTensor", "Variable")
        _is_tf_by_type[type(value)] = known
    return known
