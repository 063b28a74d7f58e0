"""Running a `written_in="python"` body: held to its signature, and called back from a TF graph."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_tf
from preproc.arrays.inputs import to_portable
from preproc.arrays.lists import from_list
from preproc.arrays.outputs import to_backend, to_tensorflow
from preproc.arrays.ragged import Ragged, map_values
from preproc.arrays.structure import leaves, map_leaves, map_named, with_leaves
from preproc.arrays.text import recoded
from preproc.decorator.context import inside
from preproc.decorator.tf_internals import forbid_saving


def to_python(nest: Any, name: str) -> Any:
    """What a Python body works on: NumPy arrays of numbers, and lists for ragged rows and text."""
    return map_leaves(_copied, to_backend(nest, name, "numpy"))


def own_result(result: Any, signature: Any) -> Any:
    """A Python body's result, held to its signature if it has one, in memory that the body cannot reuse."""
    return map_leaves(_copied, result) if signature is None else conform(result, signature)


def _copied(value: Any) -> Any:
    """A Python body may keep or change any array, be its memory the caller's or TF's."""
    return value.copy() if isinstance(value, np.ndarray) else value


def conform(result: Any, signature: Any, name: str = "result") -> Any:
    """The result as portable arrays with the structure, dtypes and shapes of `signature`."""
    if isinstance(signature, Mapping):
        if not isinstance(result, Mapping) or result.keys() != signature.keys():
            found = list(result) if isinstance(result, Mapping) else type(result).__name__
            raise ValueError(f"`output_signature` has the keys {list(signature)}, but `{name}` has {found}.")
        return {key: conform(result[key], spec, f"{name}[{key!r}]") for key, spec in signature.items()}
    if isinstance(signature, tuple):
        if not isinstance(result, tuple) or len(result) != len(signature):
            raise ValueError(
                f"`output_signature` asks for a tuple of {len(signature)}, but `{name}` is none."
            )
        pairs = enumerate(zip(result, signature, strict=True))
        items = [conform(item, spec, f"{name}[{index}]") for index, (item, spec) in pairs]
        return type(signature)(*items) if hasattr(signature, "_fields") else tuple(items)
    if signature is None:
        return None
    array = from_list(result, name, narrow=False) if isinstance(result, list) else to_portable(result, name)
    if not isinstance(array, (np.ndarray, Ragged)):
        raise TypeError(f"`{name}` is a {type(result).__name__}, but `output_signature` asks for an array.")
    array = _with_layout(array, getattr(signature, "ragged_rank", 0), signature.shape, name)
    known = zip(array.shape, signature.shape, strict=False) if signature.shape.rank is not None else ()
    if signature.shape.rank not in (None, len(array.shape)) or any(
        a != b for a, b in known if None not in (a, b)
    ):
        raise ValueError(
            f"`{name}` has the shape {array.shape}, but `output_signature` has {signature.shape}."
        )
    return map_values(lambda values: _with_dtype(values, signature.dtype, name), array)


def _with_layout(array: Any, ragged_rank: int, shape: Any, name: str) -> Any:
    """Makes the first `ragged_rank` inner axes ragged, and the others dense."""
    if isinstance(array, np.ndarray) and array.shape == (0,) and (shape.rank or 0) > 1:
        array = array.reshape(0, *(size or 0 for size in shape[1:]))
    if ragged_rank and len(array.shape) > 1:
        array = array if isinstance(array, Ragged) else Ragged.from_dense(array)
        return Ragged.unchecked(
            _with_layout(array.values, ragged_rank - 1, shape[1:], name), array.row_splits
        )
    if not isinstance(array, Ragged):
        return array
    lengths = array.row_lengths()
    if (uneven := lengths != lengths[:1]).any():
        raise ValueError(
            f"`{name}` has rows of different lengths (row {uneven.argmax()} is the first), but "
            "`output_signature` is dense. Pad the rows, or use a tf.RaggedTensorSpec."
        )
    values = _with_layout(array.values, 0, shape[1:], name)
    return values.reshape(len(lengths), lengths[0] if len(lengths) else 0, *values.shape[1:])


def _with_dtype(values: np.ndarray, dtype: Any, name: str) -> np.ndarray:
    if values.size and (values.dtype == object) != (dtype.name == "string"):
        found = "text" if values.dtype == object else "numbers"
        raise TypeError(f"`{name}` holds {found}, but `output_signature` has the dtype {dtype.name}.")
    # Always a copy: TF shares the buffer that a callback returns, and the body may write to its own again.
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype.as_numpy_dtype)
    if (dtype.is_integer or dtype.is_bool) and (converted != values).any():
        raise ValueError(f"`{name}` has values that do not fit {dtype.name}. Change `output_signature`.")
    return converted


def _buffers(array: Any) -> list[Any]:
    """The dense parts of an array: its row splits from the outside in, then its values."""
    return [array.row_splits, *_buffers(array.values)] if hasattr(array, "row_splits") else [array]


def _assemble(buffers: Any, ragged_rank: int) -> Any:
    """Takes one array's parts from an iterator over `_buffers`."""
    first = next(buffers)
    return Ragged.unchecked(_assemble(buffers, ragged_rank - 1), first) if ragged_rank else first


def call_from_graph(
    tf: Any, call: Callable[..., Any], inputs: dict[str, Any], signature: Any, label: str
) -> Any:
    """Adds an op to the graph that runs `call` in Python on the values of `inputs`."""
    if signature is None:
        raise TypeError(
            f'{label} is written_in="python", so a graph cannot see what it returns. Give the decorator '
            "`output_signature`, such as tf.RaggedTensorSpec([None, None], tf.int32)."
        )
    forbid_saving(
        tf,
        f'{label} is written_in="python", and a SavedModel cannot hold Python code. Write it as '
        '"portable" or "tensorflow", or keep it out of the export.',
    )
    nest = {name: map_named(to_tensorflow, value, name) for name, value in inputs.items()}
    tensors = [leaf for leaf in leaves(nest) if is_tf(leaf)]
    ragged_ranks = [getattr(tensor, "ragged_rank", 0) for tensor in tensors]
    specs = leaves(signature)

    # `snapshot` knows a pipeline by its graph, which does not show what Python code does or reads. A new
    # constant for each trace keeps it from serving another function's data.
    fingerprint = os.urandom(16).hex().encode()

    def run(traced_with: bytes, *buffers: Any) -> list[np.ndarray]:
        # A graph names its callback by a serial number, which in another process is another function's.
        if traced_with != fingerprint:
            raise RuntimeError(
                'This graph holds a written_in="python" step of another process. Trace it here.'
            )
        parts = (np.asarray(part, object if isinstance(part, bytes) else None) for part in buffers)
        arrays = (_assemble(parts, ragged_rank) for ragged_rank in ragged_ranks)
        values = with_leaves(nest, [next(arrays) if is_tf(leaf) else leaf for leaf in leaves(nest)])
        with inside("python"):
            result = call(*(to_python(value, name) for name, value in values.items()))
        results = leaves(conform(result, signature))
        results = [recoded(array, "result", bytes) if array.dtype == object else array for array in results]
        return [part for array in results for part in _buffers(array)]

    operands = [tf.constant(fingerprint), *(part for tensor in tensors for part in _buffers(tensor))]
    dtypes = [
        dtype for spec in specs for dtype in [*[tf.int64] * getattr(spec, "ragged_rank", 0), spec.dtype]
    ]
    outputs = iter(tf.nest.flatten(tf.numpy_function(run, operands, dtypes, stateful=False)))
    return with_leaves(signature, [_shaped(outputs, spec) for spec in specs])


def _shaped(outputs: Any, spec: Any) -> Any:
    """Takes one result from the callback's outputs, and gives it the static shape that `spec` promises."""
    ragged_rank = getattr(spec, "ragged_rank", 0)
    array = _assemble(outputs, ragged_rank)
    *splits, values = _buffers(array)
    for part in splits:
        part.set_shape([None])
    values.set_shape([None, *spec.shape[ragged_rank + 1 :]] if ragged_rank else spec.shape)
    return array
