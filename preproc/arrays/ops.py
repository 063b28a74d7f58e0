"""Array primitives with a NumPy and a TF form, for steps that are written once.

Each function runs in TF if an argument is a TF tensor, and in NumPy if not. Both forms give the same values
and dtypes. Sizes and indices are int64, and dtypes are named by strings. Arithmetic, comparisons, `&`, `|`,
`~` and slicing work on both kinds of array as they are, but TF does not mix dtypes: `cast` first.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

_PLAIN = frozenset({np.ndarray, int, float, bool, str, np.int64, np.int32, np.bool_, type(None)})


def _tensorflow(*values: Any) -> Any:
    """The TensorFlow module if one of `values` is a TF tensor, else `None`."""
    for value in values:
        if type(value) not in _PLAIN and (tf := sys.modules.get("tensorflow")) and tf.is_tensor(value):
            return tf
    return None


def _alike(tf: Any, *values: Any) -> list[Any]:
    """Tensors of one dtype: Python scalars take that of the first array, as they do in NumPy."""
    like = next((value for value in values if hasattr(value, "dtype")), None)
    return [tf.convert_to_tensor(value, None if like is None else dtype(like)) for value in values]


def asarray(x: Any, dtype: str | None = None) -> Any:
    """A TF tensor as it is, and anything else as a NumPy array. Text becomes an array of objects."""
    if not _tensorflow(x):
        x = np.asarray(x, object if dtype == "string" else dtype)
        return x.astype(object) if x.dtype.kind in "UST" else x
    return x if dtype is None else cast(x, dtype)


def dtype(x: Any) -> str:
    """The name of the dtype: `"int32"`, `"float32"`, `"bool"`, `"string"` and so on."""
    return "string" if x.dtype == object else str(x.dtype.name)


def rank(x: Any) -> int:
    """The number of axes of an array or a `Ragged`."""
    return len(x.shape)


def size(x: Any, axis: int = 0) -> Any:
    """The length of an axis: an `int` where it is known, else an int64 tensor."""
    if (known := x.shape[axis]) is not None:
        return known
    if hasattr(x, "row_splits"):
        if axis != 0:
            raise ValueError(f"Axis {axis} is ragged, so it has no one size. Use `row_lengths()`.")
        return x.nrows()
    tf = _tensorflow(x)
    return tf.shape(x, out_type=tf.int64)[axis]


def cast(x: Any, dtype: str) -> Any:
    """Converts to another dtype."""
    if tf := _tensorflow(x):
        return tf.cast(x, dtype)
    return np.asarray(x).astype(object if dtype == "string" else dtype, copy=False)


def arange(stop: Any, dtype: str = "int64") -> Any:
    """The integers from 0 up to `stop`."""
    if tf := _tensorflow(stop):
        return tf.range(tf.cast(stop, dtype))
    return np.arange(stop, dtype=dtype)


def full(shape: Sequence[Any], value: Any, dtype: str) -> Any:
    """An array that holds `value` everywhere."""
    if tf := _tensorflow(value, *shape):
        return tf.fill(_shape(tf, shape), tf.convert_to_tensor(value, dtype))
    return np.full(shape, value, object if dtype == "string" else dtype)


def _shape(tf: Any, shape: Sequence[Any]) -> Any:
    return [tf.cast(n, tf.int64) if tf.is_tensor(n) else np.int64(n) for n in shape]


def reshape(x: Any, shape: Sequence[Any]) -> Any:
    """The same values in another shape."""
    if tf := _tensorflow(x, *shape):
        return tf.reshape(x, _shape(tf, shape))
    return x.reshape(shape)


def broadcast_to(x: Any, shape: Sequence[Any]) -> Any:
    """Repeats `x` along new or length-1 axes."""
    if tf := _tensorflow(x, *shape):
        return tf.broadcast_to(x, _shape(tf, shape))
    return np.broadcast_to(x, shape).copy()


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    """Joins arrays of one dtype along an axis."""
    if tf := _tensorflow(*arrays):
        return tf.concat(_alike(tf, *arrays), axis)
    return np.concatenate(arrays, axis)


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    """Joins arrays of one shape and dtype along a new axis."""
    if tf := _tensorflow(*arrays):
        return tf.stack(_alike(tf, *arrays), axis)
    return np.stack(arrays, axis)


def where(condition: Any, x: Any, y: Any) -> Any:
    """`x` where the condition holds and `y` elsewhere, with broadcasting."""
    if not (hasattr(x, "dtype") or hasattr(y, "dtype")):
        x = asarray(x, {int: "int32", float: "float32"}.get(type(x if isinstance(y, int) else y)))
    if tf := _tensorflow(condition, x, y):
        return tf.where(condition, *_alike(tf, x, y))
    return np.where(condition, x, y)


def equal(x: Any, y: Any) -> Any:
    """Elementwise `x == y`."""
    if tf := _tensorflow(x, y):
        return tf.equal(*_alike(tf, x, y))
    return np.equal(x, y)


def minimum(x: Any, y: Any) -> Any:
    """The elementwise smaller value."""
    if tf := _tensorflow(x, y):
        return tf.minimum(*_alike(tf, x, y))
    return np.minimum(x, y)


def maximum(x: Any, y: Any) -> Any:
    """The elementwise larger value."""
    if tf := _tensorflow(x, y):
        return tf.maximum(*_alike(tf, x, y))
    return np.maximum(x, y)


def sum(x: Any, axis: int | None = None) -> Any:
    """The sum along an axis, in the dtype of `x`. Booleans are counted, as int64."""
    x = cast(x, "int64") if dtype(x) == "bool" else x
    if tf := _tensorflow(x):
        return tf.reduce_sum(x, axis)
    return x.sum(axis, dtype=x.dtype)


def cumsum(x: Any, axis: int = 0) -> Any:
    """The running sum along an axis, in the dtype of `x`. Booleans are counted, as int64."""
    x = cast(x, "int64") if dtype(x) == "bool" else x
    if tf := _tensorflow(x):
        return tf.cumsum(x, axis)
    return x.cumsum(axis, dtype=x.dtype)


def max(x: Any, axis: int | None = None, *, initial: Any) -> Any:
    """The largest of `initial` and the values along an axis, so that an empty axis has one too."""
    if tf := _tensorflow(x):
        return maximum(tf.reduce_max(x, axis), initial)
    return x.max(axis, initial=initial)


def all(x: Any, axis: int | None = None) -> Any:
    """Whether every value along an axis is true."""
    if tf := _tensorflow(x):
        return tf.reduce_all(x, axis)
    return x.all(axis)


def take(x: Any, indices: Any) -> Any:
    """The rows of `x` at `indices`, which must lie between 0 and the number of rows."""
    if tf := _tensorflow(x, indices):
        return tf.gather(x, indices)
    return x.take(indices, axis=0)


def boolean_mask(x: Any, mask: Any) -> Any:
    """The entries of `x` where `mask`, which covers its leading axes, is true."""
    if tf := _tensorflow(x, mask):
        return tf.gather_nd(x, tf.where(mask))
    return x[mask]


def sort(x: Any) -> Any:
    """The values in rising order along the last axis."""
    if tf := _tensorflow(x):
        return tf.reverse(tf.math.top_k(x, tf.shape(x)[-1]).values, [-1])
    return np.sort(x)


def ranges(starts: Any, lengths: Any) -> Any:
    """For each start, that many consecutive integers, all end to end."""
    if tf := _tensorflow(starts, lengths):
        starts, lengths = _alike(tf, starts, lengths)
        return tf.raw_ops.RaggedRange(
            starts=starts, limits=starts + lengths, deltas=tf.ones([], starts.dtype)
        )[1]
    ends = lengths.cumsum()
    index = (starts + lengths - ends).repeat(lengths)
    index += np.arange(len(index))
    return index


def splits_from_lengths(lengths: Any) -> Any:
    """The row splits of rows with these lengths: 0, then their running sum."""
    return concatenate([np.zeros(1, np.int64), cumsum(cast(lengths, "int64"))])


def checked(x: Any, condition: Any, message: str, *details: Any) -> Any:
    """Returns `x` if the scalar `condition` holds, and fails if not. `details` fill each `{}` of `message`.

    The error is a `ValueError` eagerly, and a `tf.errors.InvalidArgumentError` when a graph runs.
    """
    if tf := _tensorflow(condition, *details):
        text = tf.strings.format(message, details) if details else message
        with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[text])]):
            return tf.identity(x)
    if not condition:
        raise ValueError(message.format(*details))
    return x
