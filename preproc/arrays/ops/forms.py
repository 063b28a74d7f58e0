"""Choosing between the NumPy and the TF form of a primitive."""

import sys
from typing import Any

import numpy as np

_PLAIN = frozenset({np.ndarray, int, float, bool, str, np.int64, np.int32, np.bool_, type(None)})


def tensorflow_for(*values: Any) -> Any:
    """The TensorFlow module if one of `values` is a TF tensor, else `None`."""
    for value in values:
        if type(value) not in _PLAIN and (tf := sys.modules.get("tensorflow")) and tf.is_tensor(value):
            return tf
    return None


def alike(tf: Any, *values: Any) -> list[Any]:
    """Tensors of one dtype: Python scalars take that of the first array, as they do in NumPy."""
    like = next((value for value in values if hasattr(value, "dtype")), None)
    return [tf.convert_to_tensor(value, getattr(like, "dtype", None)) for value in values]
