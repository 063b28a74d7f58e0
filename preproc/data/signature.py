"""The TF specs of batches. An axis has a size only where the source or a step guarantees it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import map_leaves
from preproc.data.batches import NoTensorError
from preproc.data.sparse import Sparse
from preproc.decorator.callback import conform
from preproc.decorator.context import SPECS_ONLY, Examples, inside
from preproc.decorator.tf_internals import skip_autograph

UNKNOWN: Any = object()
"""Stands for the specs of a part of a batch that only running the adapter can show."""


def spec_of(tf: Any, array: Any, name: str, *, certain: bool) -> Any:
    """The spec of batches like `array`. Its inner axes keep their sizes if these are `certain`."""
    if not isinstance(array, Sparse) and not tf.is_symbolic_tensor(array):
        array = to_portable(array, name)
    inner = [size if certain else None for size in array.shape[1:]]
    shape = [None, *inner] if len(array.shape) else []
    try:
        dtype = tf.string if array.dtype == np.dtype(object) else tf.as_dtype(array.dtype)
    except TypeError as error:
        raise NoTensorError(name, array.dtype, "tensorflow") from error
    if isinstance(array, Ragged):
        return tf.RaggedTensorSpec(shape, dtype, ragged_rank=len(ragged_levels(array)))
    return (tf.SparseTensorSpec if isinstance(array, Sparse) else tf.TensorSpec)(shape, dtype)


def source_specs(tf: Any, sources: Any) -> Any:
    """The specs of the batches of a nest of sources."""

    def specs(source: Any) -> Any:
        return map_leaves(lambda array: spec_of(tf, array, "x", certain=source.is_regular), source.template())

    return map_leaves(specs, sources)


def ragged_levels(array: Any) -> list[Any]:
    """The row splits of an array, from the outside in."""
    return [array.row_splits, *ragged_levels(array.values)] if isinstance(array, Ragged) else []


def traced_specs(tf: Any, step: Callable[[Any], Any], given: Any) -> Any:
    """The specs of what a step returns, from tracing it. `UNKNOWN` if it only runs eagerly."""
    found = []

    @skip_autograph
    def trace(batch: Any, epoch: Any, indices: Any) -> None:
        with inside("portable", traced=True, examples=Examples(epoch, indices)):
            result = step(batch)
        found.append(map_leaves(lambda array: spec_of(tf, array, "x", certain=True), result))

    trace.__name__ = SPECS_ONLY
    try:
        tf.function(trace).get_concrete_function(
            given, tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.int64)
        )
    except Exception:  # If the fault is more than that it cannot be traced, running the step will show it.
        return UNKNOWN
    return found[-1]


def with_rows(tf: Any, spec: Any, rows: int) -> Any:
    """The same spec with a static batch size."""
    if not spec.shape.rank:
        return spec
    shape = [rows, *spec.shape[1:]]
    if isinstance(spec, tf.RaggedTensorSpec):
        return tf.RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank)
    return type(spec)(shape, spec.dtype)


def by_spec(signature: Any, nests: list[Any], name: str) -> list[tuple[Any, list[Any], str]]:
    """For each spec of a signature: the spec, the array that each of the nests has there, and its name."""
    if isinstance(signature, Mapping):
        fits = all(isinstance(nest, dict) and nest.keys() == signature.keys() for nest in nests)
        children = signature.items()
    elif isinstance(signature, tuple):
        fits = all(isinstance(nest, tuple) and len(nest) == len(signature) for nest in nests)
        children = enumerate(signature)  # type: ignore[assignment]
    elif signature is None:
        fits, children = all(nest is None for nest in nests), ()  # type: ignore[assignment]
    elif not any(nest is None or isinstance(nest, (dict, tuple)) for nest in nests):
        return [(signature, nests, name)]
    else:
        fits = False
    if not fits:
        raise ValueError(
            f"`{name}` of a batch does not have the structure of its signature, {signature}. All batches "
            "must have the same dicts and tuples as each other, and as `output_signature` if it is given."
        )
    return [
        found
        for key, spec in children
        for found in by_spec(spec, [nest[key] for nest in nests], f"{name}[{key!r}]")
    ]


def fitted(array: Any, spec: Any, name: str) -> Any:
    """One array with the layout and the dtype of `spec`, or an error that says why it cannot have them."""
    if isinstance(array, Sparse) != ("Sparse" in type(spec).__name__):
        raise TypeError(
            f"`{name}` is {'' if isinstance(array, Sparse) else 'not '}sparse, but its spec is {spec}."
        )
    if not isinstance(array, Sparse):
        return conform(array, spec, name)
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"`{name}` has the shape {array.shape}, but its spec has {spec.shape}.")
    values = array.values.astype(spec.dtype.as_numpy_dtype, casting="same_kind")
    return Sparse(array.row_splits, array.columns, values, array.shape, array.capacity)
