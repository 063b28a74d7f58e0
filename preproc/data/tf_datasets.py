"""Three `tf.data` operations in forms that `Dataset` does not offer, made of its public raw ops."""

import itertools
from collections.abc import Callable, Generator
from typing import Any

import numpy as np


def generated(tf: Any, generate: Callable[[], Generator[Any, None, None]], specs: Any) -> Any:
    """`Dataset.from_generator` for NumPy arrays that fit their dense specs, and are not written to again.

    That one checks and copies each array, and takes longer to start than a small epoch takes to run.
    """
    running: dict[int, Generator[Any, None, None]] = {}
    keys, key_spec, flat_specs = itertools.count(), tf.TensorSpec([], tf.int64), tf.nest.flatten(specs)
    dtypes = [spec.dtype for spec in flat_specs]

    def start() -> np.int64:
        running[key := next(keys)] = generate()
        return np.int64(key)

    def advance(key: Any) -> list[np.ndarray]:
        return tf.nest.flatten(next(running[int(key)]))  # TF takes `StopIteration` for the end.

    def stop(key: Any) -> Any:
        running.pop(int(key)).close()
        return key

    functions = [
        _traced(tf, lambda: tf.numpy_function(start, [], tf.int64)),
        _traced(tf, lambda key: tf.numpy_function(advance, [key], dtypes), key_spec),
        _traced(tf, lambda key: tf.numpy_function(stop, [key], tf.int64), key_spec),
    ]
    variant = tf.raw_ops.GeneratorDataset(
        init_func=functions[0],
        next_func=functions[1],
        finalize_func=functions[2],
        init_func_other_args=[],
        next_func_other_args=[],
        finalize_func_other_args=[],
        output_types=dtypes,
        output_shapes=[spec.shape for spec in flat_specs],
    )
    return _dataset(tf, variant, specs, functions)


def mapped_in_place(tf: Any, dataset: Any, function: Callable[..., Any]) -> Any:
    """`dataset.map(function)` on the consumer's own thread, for elements of dense tensors.

    `map` hands each call to a pool and waits, which doubles the cost of a batch.
    """
    given, made = dataset.element_spec, []

    def flat_function(*tensors: Any) -> list[Any]:
        result = function(*tf.nest.pack_sequence_as(given, tensors))
        made.append(tf.nest.map_structure(tf.type_spec_from_value, result))
        return [_encoded(tf, tensor) for tensor in tf.nest.flatten(result) if tensor is not None]

    traced = _traced(tf, flat_function, *tf.nest.flatten(given))
    variant = tf.raw_ops.MapDataset(
        input_dataset=tf.data.experimental.to_variant(dataset),
        other_arguments=traced.captured_inputs,
        f=traced,
        output_types=[tensor.dtype for tensor in traced.outputs],
        output_shapes=[None if tensor.dtype == tf.variant else tensor.shape for tensor in traced.outputs],
        use_inter_op_parallelism=False,
        preserve_cardinality=True,
    )
    return _dataset(tf, variant, made[-1], [dataset, traced])


def with_length(dataset: Any, length: int | None) -> Any:
    """Tells TF the length. `assert_cardinality` would fail a resumed pass, which is shorter.

    An empty dataset that is repeated for ever counts as endless, yet ends at once.
    """
    return dataset if length is None else dataset.concatenate(dataset.take(0).repeat()).take(length)


def _encoded(tf: Any, tensor: Any) -> Any:
    """A tensor as it passes between datasets, where a ragged or sparse one is a single variant."""
    if isinstance(tensor, tf.RaggedTensor):
        return tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=tensor.nested_row_splits, rt_dense_values=tensor.flat_values, batched_input=False
        )
    if isinstance(tensor, tf.SparseTensor):
        return tf.io.serialize_sparse(tensor, out_type=tf.variant)
    return tensor


def _traced(tf: Any, function: Callable[..., Any], *specs: Any) -> Any:
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    traced.add_to_graph()
    return traced


def _dataset(tf: Any, variant: Any, specs: Any, parts: list[Any]) -> Any:
    dataset = tf.data.experimental.from_variant(variant, specs)
    dataset.made_of = parts  # TF forgets a callback or a function once Python has let go of it.
    return dataset
