"""Any array in the containers of a framework: TF tensors, or lists and the arrays of a backend."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_tf, require
from preproc.arrays.inputs import tensorflow_arrays, to_portable
from preproc.arrays.lists import EmptyBatch
from preproc.arrays.ragged import Ragged, row_of
from preproc.arrays.structure import is_mapping, map_named
from preproc.arrays.text import Decoded, recoded

Converter = Callable[[Any, str], Any]


def to_backend(nest: Any, name: str, backend: str) -> Any:
    """Dense numbers as arrays of `backend`; ragged rows and text as Python lists."""
    if type(nest) is np.ndarray and nest.dtype.kind in "biuf":
        return nest if backend == "numpy" else DENSE_CONVERTERS[backend](nest, name)
    if type(nest) is Decoded:
        return nest.rows
    if type(nest) is Ragged:
        array: Any = nest
    elif is_tf(nest):
        if backend == "tensorflow" and _is_dense_numbers(nest):
            return nest
        array = tensorflow_arrays(nest, name)
    elif isinstance(nest, tuple) or is_mapping(nest):
        return map_named(lambda leaf, path: to_backend(leaf, path, backend), nest, name)
    else:
        array = to_portable(nest, name)
    if not isinstance(array, (np.ndarray, Ragged)):
        return to_backend(array, name, backend) if type(array) is dict else array
    if array.dtype.hasobject:
        array = recoded(array, name, str)
    elif not isinstance(array, Ragged):
        return DENSE_CONVERTERS[backend](array, name)
    rows = array.to_list() if isinstance(array, Ragged) else array.tolist()
    return EmptyBatch.of(array) if rows == [] else rows


def _is_dense_numbers(tensor: Any) -> bool:
    tf = sys.modules["tensorflow"]
    return isinstance(tensor, tf.Tensor) and tensor.dtype is not tf.string


def to_tensorflow(value: Any, name: str) -> Any:
    """A `tf.Tensor` or `tf.RaggedTensor`."""
    if is_tf(value):
        return value
    tf = require("tensorflow", "Making TF tensors")
    if (
        isinstance(value, list)
        and not tf.executing_eagerly()
        and any(map(tf.is_tensor, tf.nest.flatten(value)))
    ):
        return _stacked(tf, value)
    value = to_portable(value, name)
    if type(value) is dict:
        return map_named(to_tensorflow, value, name)
    if not isinstance(value, (np.ndarray, Ragged)):
        return value
    try:
        return _tensor(tf, value)
    except ValueError:
        if value.dtype is np.dtype(object):
            recoded(value, name, bytes)  # This names the row, which TF's error does not.
        raise


def _stacked(tf: Any, items: list[Any]) -> Any:
    """A list in a trace that holds tensors. Like any nested list, it is ragged."""
    items = [_stacked(tf, item) if isinstance(item, list) else item for item in items]
    return (
        tf.ragged.stack(items) if any(len(getattr(item, "shape", ())) for item in items) else tf.stack(items)
    )


def _tensor(tf: Any, value: Any) -> Any:
    if isinstance(value, Ragged):
        return tf.RaggedTensor.from_row_splits(
            _tensor(tf, value.values), _tensor(tf, value.row_splits), validate=False
        )
    if isinstance(value, np.ndarray):
        if not value.dtype.hasobject:
            return _dense_tensorflow(value, "")
        return tf.constant(value.tolist() if value.ndim == 1 else value, tf.string)  # TF reads a list sooner.
    return value


def to_traced_portable(value: Any, name: str) -> Any:
    """What a portable body works on in a graph: a `tf.Tensor`, or a `Ragged` of them."""
    if isinstance(value, Ragged) and is_tf(value.row_splits) and is_tf(value.flat_values):
        return value
    value = to_tensorflow(value, name)
    if type(value) is dict:
        return map_named(to_traced_portable, value, name)
    if is_tf(value) and hasattr(value, "row_splits"):
        value = value.with_row_splits_dtype("int64")
        return Ragged.unchecked(to_traced_portable(value.values, name), value.row_splits)
    return value


def _dense_tensorflow(array: np.ndarray, name: str) -> Any:
    # TF shares an aligned buffer, so a view of the caller's memory is copied. DLPack is no way in: it aborts
    # the process on a buffer that is not 64-byte aligned.
    return require("tensorflow", 'The backend "tensorflow"').constant(array.copy())


def _dense_torch(array: np.ndarray, name: str) -> Any:
    torch = require("torch", 'The backend "torch"')
    # torch would write into read-only memory, and has no negative strides.
    if not array.flags.carray:
        array = array.copy()
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _dense_jax(array: np.ndarray, name: str) -> Any:
    # `jax.numpy.asarray` would compile a program for each new shape.
    return require("jax", 'The backend "jax"').device_put(narrowed_for_jax(array, name))


def narrowed_for_jax(array: np.ndarray, name: str) -> np.ndarray:
    """A copy in the dtype that JAX keeps, since JAX may share a buffer, or read it after a call returns."""
    jax = require("jax", 'The backend "jax"')
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype:
        return array.copy()
    with np.errstate(over="ignore"):
        narrowed = array.astype(dtype)
    changed = narrowed != array if array.dtype.kind in "iu" else np.isinf(narrowed) > np.isinf(array)
    if changed.any():
        index = int(changed.argmax())
        raise ValueError(
            f"`{name}` has {array.flat[index]} in row {row_of(array, index)}, which does not fit the 32-bit "
            'numbers of JAX. Turn on 64 bits with jax.config.update("jax_enable_x64", True).'
        )
    return narrowed


DENSE_CONVERTERS: dict[str, Converter] = {
    "numpy": lambda array, name: array,
    "tensorflow": _dense_tensorflow,
    "jax": _dense_jax,
    "torch": _dense_torch,
}
