"""Primitives that make, describe, reshape and join arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from preproc.arrays.ops.forms import alike, shape_tensor, tensorflow_for


@functools.cache  # NumPy builds the name anew each time, in Python.
def _numpy_name(kind: np.dtype) -> str:
    return "string" if kind.kind in "OUST" else kind.name


def asarray(x: Any, dtype: str | None = None) -> Any:
    """A TF tensor as it is, and anything else as a NumPy array. Text becomes an array of objects.

    >>> preproc.ops.asarray([1, 2], "int32")
    array([1, 2], dtype=int32)
    """
    if not tensorflow_for(x):
        x = np.asarray(x, object if dtype == "string" else dtype)
        return x.astype(object) if x.dtype.kind in "UST" else x
    return x if dtype is None else cast(x, dtype)


def dtype(x: Any) -> str:
    """The name of the dtype: `"int32"`, `"float32"`, `"bool"`, `"string"` and so on.

    >>> preproc.ops.dtype(np.array(["a"], object))
    'string'
    """
    return _numpy_name(x.dtype) if isinstance(x.dtype, np.dtype) else x.dtype.name


def rank(x: Any) -> int:
    """The number of axes of an array or a `Ragged`.

    >>> preproc.ops.rank(np.zeros((2, 3)))
    2
    """
    try:
        return len(x.shape)
    except ValueError:
        raise ValueError(f"{x} has an unknown rank. Give it one with tf.ensure_shape.") from None


def size(x: Any, axis: int = 0) -> Any:
    """The length of an axis: an `int` where it is known, else an int64 tensor.

    >>> preproc.ops.size(np.zeros((2, 3)), 1)
    3
    """
    if (known := x.shape[axis]) is not None:
        return known
    if hasattr(x, "row_splits"):
        if axis != 0:
            raise ValueError(f"Axis {axis} is ragged, so it has no one size. Use `row_lengths()`.")
        return x.nrows()
    tf = tensorflow_for(x)
    return tf.size(x, tf.int64) if rank(x) == 1 else tf.shape(x, tf.int64)[axis]


def cast(x: Any, dtype: str) -> Any:
    """Converts to another dtype.

    >>> preproc.ops.cast(np.array([True, False]), "int32")
    array([1, 0], dtype=int32)
    """
    if type(x) is not np.ndarray:
        if tf := tensorflow_for(x):
            return tf.cast(x, dtype)
        x = np.asarray(x)
    return x.astype(object if dtype == "string" else dtype, copy=False)


def arange(stop: Any, dtype: str = "int64") -> Any:
    """The integers from 0 up to `stop`.

    >>> preproc.ops.arange(3)
    array([0, 1, 2])
    """
    if tf := tensorflow_for(stop):
        return tf.cast(tf.range(tf.cast(stop, tf.int64)), dtype)
    return np.arange(stop, dtype=dtype)


def full(shape: Sequence[Any], value: Any, dtype: str) -> Any:
    """An array that holds `value` everywhere.

    >>> preproc.ops.full([2], 7, "int32")
    array([7, 7], dtype=int32)
    """
    if tf := tensorflow_for(value, *shape):
        return tf.fill(shape_tensor(tf, shape), cast(asarray(value, dtype), dtype))
    array = np.empty(shape, object if dtype == "string" else dtype)
    array[...] = value
    return array


def reshape(x: Any, shape: Sequence[Any]) -> Any:
    """The same values in another shape.

    >>> preproc.ops.reshape(np.arange(4), [2, 2]).tolist()
    [[0, 1], [2, 3]]
    """
    if tf := tensorflow_for(x, *shape):
        return tf.reshape(x, shape_tensor(tf, shape))
    return x.reshape(shape)


def broadcast_to(x: Any, shape: Sequence[Any]) -> Any:
    """Repeats `x` along new or length-1 axes.

    >>> preproc.ops.broadcast_to(np.arange(2), [2, 2]).tolist()
    [[0, 1], [0, 1]]
    """
    if tf := tensorflow_for(x, *shape):
        return tf.broadcast_to(x, shape_tensor(tf, shape))
    return np.broadcast_to(x, shape).copy()


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    """Joins arrays of one dtype along an axis.

    >>> preproc.ops.concatenate([np.arange(2), np.arange(1)])
    array([0, 1, 0])
    """
    if tf := tensorflow_for(*arrays):
        return tf.concat(alike(tf, *arrays), axis)
    return np.concatenate(arrays, axis)


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    """Joins arrays of one shape and dtype along a new axis. A scalar among them is repeated to that shape.

    >>> preproc.ops.stack([np.array([1, 2]), 0], 1).tolist()
    [[1, 0], [2, 0]]
    """
    shaped = [x for x in arrays if len(getattr(x, "shape", ()))] or arrays
    if tf := tensorflow_for(*arrays):
        like, *arrays = alike(tf, shaped[0], *arrays)
        return tf.stack([x if rank(x) == rank(like) else tf.fill(tf.shape(like), x) for x in arrays], axis)
    first = asarray(shaped[0])
    axis %= first.ndim + 1
    result = np.empty((*first.shape[:axis], len(arrays), *first.shape[axis:]), first.dtype)
    before = (slice(None),) * axis
    for index, x in enumerate(arrays):
        result[*before, index] = x
    return result
