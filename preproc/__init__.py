"""Text preprocessing that gives the same results on TensorFlow, JAX and torch, eagerly and in tf.data."""

import importlib
import importlib.util
from typing import Any

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.decorator.backends import backend, set_backend, use_backend
from preproc.decorator.function import tf_preprocessing_function

__all__ = ["Ragged", "backend", "ops", "set_backend", "tf_preprocessing_function", "use_backend"]

for _package in ("preproc.tokenizers", "preproc.collators", "preproc.data", "preproc.tools"):
    if importlib.util.find_spec(_package):
        _module = importlib.import_module(_package)
        _names = getattr(_module, "__all__", [])
        globals().update({_name: getattr(_module, _name) for _name in _names})
        __all__ += _names


def __getattr__(name: str) -> Any:
    if name == "layers":  # Loaded on first use, because it imports Keras.
        return importlib.import_module("preproc.layers")
    raise AttributeError(f"module 'preproc' has no attribute {name!r}")
