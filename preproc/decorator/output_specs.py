"""The dtypes and shapes that a Keras layer's `call` returns, for a functional model and for jax.jit."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_tensorflow
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import leaves, map_leaves, map_named, with_leaves
from preproc.decorator.context import inside
from preproc.decorator.tf_internals import skip_autograph

# Wider than the multiples and buckets that batches are padded to, so that a padded width shows as unknown.
_WIDE = 4099


def output_spec(call: Callable[..., Any], inputs: list[Any]) -> Any:
    """The result of `call(*inputs)` on Keras tensors, as Keras tensors."""
    keras = sys.modules["keras"]
    if keras.config.backend() == "tensorflow":
        results = [_traced(sys.modules["tensorflow"], call, inputs)]
    else:
        results = [
            run_on_samples(call, inputs, rows=2, width=1),
            run_on_samples(call, inputs, rows=3, width=2),
        ]
        with suppress(ValueError):  # A step may refuse rows that long.
            results.append(run_on_samples(call, inputs, rows=2, width=_WIDE))

    def spec(*arrays: Any) -> Any:
        sizes = zip(*(array.shape for array in arrays), strict=True)
        shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
        return keras.KerasTensor(shape, ops.dtype(arrays[0]), ragged=hasattr(arrays[0], "row_splits"))

    return with_leaves(results[0], map(spec, *map(leaves, results)))


def _traced(tf: Any, call: Callable[..., Any], inputs: list[Any]) -> Any:
    specs = [(tf.RaggedTensorSpec if x.ragged else tf.TensorSpec)(x.shape, x.dtype) for x in inputs]
    function = tf.function(
        skip_autograph(lambda *tensors: map_named(to_tensorflow, call(*tensors), "result"))
    )
    return function.get_concrete_function(*specs).structured_outputs


def run_on_samples(call: Callable[..., Any], inputs: list[Any], rows: int = 1, width: int = 1) -> Any:
    """The portable result for made-up inputs. Unknown axes get `rows` and `width`, and text `width` words."""

    def sample(spec: Any) -> Any:
        unknown = [axis for axis, size in enumerate(spec.shape) if size is None]
        shape = [rows if size is None else size for size in spec.shape]
        if unknown and unknown[-1]:
            shape[unknown[-1]] = width
        is_text = str(spec.dtype) == "string"
        array = np.full(shape, " ".join("1" * width), object) if is_text else np.ones(shape, spec.dtype)
        return Ragged.from_dense(array) if getattr(spec, "ragged", False) else array

    with inside("portable"):
        return map_leaves(lambda leaf: to_portable(leaf, "result"), call(*map(sample, inputs)))
