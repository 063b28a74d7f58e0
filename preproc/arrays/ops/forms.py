"""Choosing between the NumPy and the TF form of a primitive."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

_PLAIN = frozenset({np.ndarray, int, float, bool, str, np.int64, np.int32, np.bool_, type(None)})


def tensorflow_for(*values: Any) -> Any:
    """The TensorFlow module if one of `values` is a TF tensor, else `None`: for a primitive of your own.

    >>> preproc.ops.tensorflow_for(np.zeros(2)) is None
    True
    """
    for value in values:
        if type(value) not in _PLAIN and (tf := sys.modules.get("tensorflow")) and tf.is_tensor(value):
            return tf
    return None


def alike(tf: Any, *values: Any) -> list[Any]:
    """Tensors of one dtype: Python scalars take that of the first array, as they do in NumPy."""
    like = next((value for value in values if hasattr(value, "dtype")), None)
    return [tf.convert_to_tensor(value, getattr(like, "dtype", None)) for value in values]


def shape_tensor(tf: Any, shape: Sequence[Any]) -> Any:
    """Sizes of any integer type as one int64 tensor."""
    return tf.convert_to_tensor(
        [tf.cast(n, tf.int64) if tf.is_tensor(n) else int(n) for n in shape], tf.int64
    )
