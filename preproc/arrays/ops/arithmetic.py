"""Primitives that compare, reduce and hash values."""

from typing import Any

import numpy as np

from preproc.arrays.ops.forms import alike, tensorflow_for
from preproc.arrays.ops.shapes import asarray, cast, dtype

_SCALAR_DTYPES = {bool: "bool", int: "int32", float: "float32", str: "string"}
_SPLITMIX_ROUNDS = [
    tuple(map(np.uint64, step)) for step in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
]
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64
_LAST_SHIFT, _ONE = np.uint64(31), np.uint64(1)


def where(condition: Any, x: Any, y: Any) -> Any:
    """`x` where the condition holds and `y` elsewhere, with broadcasting. Two Python numbers give 32 bits.

    >>> preproc.ops.where(np.array([True, False]), 1, -100)
    array([   1, -100], dtype=int32)
    """
    if not (hasattr(x, "dtype") or hasattr(y, "dtype")):
        x = asarray(x, _SCALAR_DTYPES.get(type(x if isinstance(y, int) else y)))
    if tf := tensorflow_for(condition, x, y):
        return tf.where(condition, *alike(tf, x, y))
    return np.where(condition, x, y)


def equal(x: Any, y: Any) -> Any:
    """Elementwise `x == y`.

    >>> preproc.ops.equal(np.array([1, 2]), 2)
    array([False,  True])
    """
    if tf := tensorflow_for(x, y):
        return tf.equal(*alike(tf, x, y))
    return np.equal(x, y)


def minimum(x: Any, y: Any) -> Any:
    """The elementwise smaller value.

    >>> preproc.ops.minimum(np.array([1, 5]), 3)
    array([1, 3])
    """
    if tf := tensorflow_for(x, y):
        return tf.minimum(*alike(tf, x, y))
    return np.minimum(x, y)


def maximum(x: Any, y: Any) -> Any:
    """The elementwise larger value.

    >>> preproc.ops.maximum(np.array([1, 5]), 3)
    array([3, 5])
    """
    if tf := tensorflow_for(x, y):
        return tf.maximum(*alike(tf, x, y))
    return np.maximum(x, y)


def sum(x: Any, axis: int | None = None) -> Any:
    """The sum along an axis, in the dtype of `x`. Booleans are counted, as int64.

    >>> preproc.ops.sum(np.array([[True, True], [True, False]]), 1)
    array([2, 1])
    """
    x = cast(x, "int64") if dtype(x) == "bool" else x
    if tf := tensorflow_for(x):
        return tf.reduce_sum(x, axis)
    return x.sum(axis, dtype=x.dtype)


def cumsum(x: Any, axis: int = 0) -> Any:
    """The running sum along an axis, in the dtype of `x`. Booleans are counted, as int64.

    >>> preproc.ops.cumsum(np.array([1, 2, 3]))
    array([1, 3, 6])
    """
    x = cast(x, "int64") if dtype(x) == "bool" else x
    if tf := tensorflow_for(x):
        return tf.cumsum(x, axis)
    return x.cumsum(axis, dtype=x.dtype)


def max(x: Any, axis: int | None = None, *, initial: Any) -> Any:
    """The largest of `initial` and the values along an axis, so that an empty axis has one too.

    >>> int(preproc.ops.max(np.array([], "int32"), initial=0))
    0
    """
    if tf := tensorflow_for(x):
        return maximum(tf.reduce_max(x, axis), initial)
    return x.max(axis, initial=initial)


def all(x: Any, axis: int | None = None) -> Any:
    """Whether every value along an axis is true.

    >>> bool(preproc.ops.all(np.array([1, 2]) > 0))
    True
    """
    if tf := tensorflow_for(x):
        return tf.reduce_all(x, axis)
    return x.all(axis)


def hash(key: Any, value: Any) -> Any:
    """Random-looking int64 of 63 bits from two integers, with broadcasting. Chain calls to mix in more.

    >>> preproc.ops.hash(7, np.arange(4)) % 100
    array([43,  2, 73,  1])
    """
    tf = tensorflow_for(key, value)
    shift = tf.bitwise.right_shift if tf else np.right_shift
    # This is SplitMix64. The sum wraps around to the same bits in int64, which most arguments are already.
    with np.errstate(over="ignore"):
        bits = cast((cast(value, "int64") + 1) * _GOLDEN_RATIO + cast(key, "int64"), "uint64")
        for distance, factor in _SPLITMIX_ROUNDS:
            bits ^= shift(bits, distance)
            bits *= factor
    bits ^= shift(bits, _LAST_SHIFT)
    return cast(shift(bits, _ONE), "int64")


def checked(x: Any, condition: Any, message: str, *details: Any) -> Any:
    """Returns `x` if the scalar `condition` holds, and fails if not. `details` fill each `{}` of `message`.

    The error is a `ValueError` eagerly, and a `tf.errors.InvalidArgumentError` when a graph runs.

    >>> preproc.ops.checked(np.arange(2), 3 < 2, "Row {} is too long.", 4)
    Traceback (most recent call last):
    ValueError: Row 4 is too long.
    """
    if tf := tensorflow_for(condition, *details):
        text = tf.strings.format(message, details) if details else message
        with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[text])]):
            return tf.identity(x)
    if not condition:
        for detail in details:
            message = message.replace("{}", str(detail), 1)
        raise ValueError(message)
    return x
