"""The test that every step goes through: the same values, dtypes, shapes and errors in every mode."""

import copy
import json
import pickle

import numpy as np
import pytest

import preproc
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_tensorflow
from preproc.arrays.structure import leaves, map_leaves, map_named
from preproc.decorator.context import inside
from preproc.decorator.step import Step
from tests.promises import promised, promised_backends

_ARRAY_MODULES = {"numpy": "numpy", "tensorflow": "tensorflow", "jax": "jaxlib", "torch": "torch"}


def assert_conforms(step, *inputs, expected=None, per_row=True, empty=True, **options):
    """Runs `step(*inputs, **options)` eagerly on each backend, in tf.data, pickled and from its config.

    Args:
        step: A step, a bound method of one, or a decorated function.
        inputs: Batches, each a list or array, or a tuple or dict of them.
        expected: The result, with each array as a list.
        per_row: Whether to compare single rows too, eagerly and in an unbatched `map`.
        empty: Whether to try a batch of no rows too, and for text a batch of empty strings.

    Returns:
        The result, with each array as a list.
    """
    untouched = copy.deepcopy(inputs)
    result = plain(step(*inputs, **options))
    if expected is not None:
        assert result == expected
    for twin in _twins(step):
        assert plain(twin(*inputs, **options)) == result

    batches = [inputs]
    if empty:
        batches.append(map_leaves(_no_rows, inputs))
        if any(map(_is_text, leaves(inputs))):
            batches.append(map_leaves(lambda leaf: [""] * len(leaf) if _is_text(leaf) else leaf, inputs))
    references = [_reference(step, batch, options) for batch in batches]
    for batch, reference in zip(batches, references, strict=True):
        _assert_backends_agree(step, batch, options, reference)
    rows = [_row(inputs, index) for index in range(len(leaves(inputs)[0]))] if per_row else []
    row_references = [_reference(step, row, options) for row in rows]
    for row, reference in zip(rows[:1], row_references, strict=False):
        _assert_backends_agree(step, row, options, reference)

    if promised("tensorflow"):
        _assert_dataset_gives(step, _batches_dataset(batches), options, references)
        if per_row:
            _assert_dataset_gives(step, _rows_dataset(inputs), options, row_references)
    assert plain(inputs) == plain(untouched)
    return result


def assert_refuses(step, *inputs, match, **options):
    """Asserts an error that matches `match` on each backend, and in tf.data when tracing or when running."""
    for backend in promised_backends():
        with preproc.use_backend(backend), pytest.raises((TypeError, ValueError), match=match):
            step(*inputs, **options)
    if promised("tensorflow"):
        import tensorflow as tf

        dataset = _batches_dataset([inputs])
        with pytest.raises((TypeError, ValueError, tf.errors.OpError), match=match):
            list(dataset.map(lambda *batch: step(*batch, **options)))


def plain(result):
    """A result of any mode with each array as nested lists, and text as `str`."""
    return map_leaves(lambda leaf: _as_list(to_portable(leaf, "result")), result)


def _as_list(array):
    if isinstance(array, preproc.Ragged):
        return array.to_list()
    return array.tolist() if isinstance(array, np.ndarray) else array


def _twins(step):
    owner = getattr(step, "__self__", step)
    if not isinstance(owner, Step):
        return []
    config = json.loads(json.dumps(owner.get_config()))
    twins = [pickle.loads(pickle.dumps(owner)), type(owner).from_config(config)]
    return [twin if owner is step else getattr(twin, step.__name__) for twin in twins]


def _is_text(leaf):
    return isinstance(leaf, list) and bool(leaf) and isinstance(leaf[0], (str, bytes))


def _no_rows(leaf):
    array = to_portable(leaf, "batch")
    if isinstance(array, preproc.Ragged):
        return preproc.Ragged(_no_rows(array.values), [0])
    return array[:0]


def _row(inputs, index):
    """One example. A list inside a list is ragged, so an empty one keeps the dtype of its batch."""

    def row(leaf):
        array = to_portable(leaf, "batch")
        if isinstance(array, preproc.Ragged) and isinstance(array.values, np.ndarray):
            return array.values[array.row_splits[index] : array.row_splits[index + 1]]
        return leaf[index]

    return map_leaves(row, inputs)


def _reference(step, batch, options):
    """The result as portable arrays, which unlike lists show the dtype of ragged rows."""
    with inside("portable"):
        return step(*batch, **options)


def _described(result):
    def describe(leaf):
        array = to_portable(leaf, "result")
        return [isinstance(array, preproc.Ragged), array.dtype, array.shape, _as_list(array)]

    return map_leaves(describe, result)


def _assert_backends_agree(step, batch, options, reference):
    for backend in promised_backends():
        with preproc.use_backend(backend):
            result = step(*batch, **options)
        assert plain(result) == plain(reference), backend
        for found, wanted in zip(leaves(result), leaves(reference), strict=True):
            if isinstance(wanted, preproc.Ragged) or wanted.dtype == object:
                assert isinstance(found, list if wanted.shape else str), backend
                continue
            assert type(found).__module__.partition(".")[0] == _ARRAY_MODULES[backend]
            dtype = wanted.dtype.name.replace("64", "32") if backend == "jax" else wanted.dtype.name
            assert (np.asarray(found).dtype.name, tuple(found.shape)) == (dtype, wanted.shape), backend


def _batches_dataset(batches):
    """The batches in turn. With several, the number of rows is unknown to the trace, as after `batch`."""
    import tensorflow as tf

    dataset, *others = [tf.data.Dataset.from_tensors(map_named(to_tensorflow, b, "batch")) for b in batches]
    for other in others:
        dataset = dataset.concatenate(other)
    return dataset


def _rows_dataset(inputs):
    import tensorflow as tf

    return tf.data.Dataset.from_tensor_slices(map_named(to_tensorflow, inputs, "batch"))


def _assert_dataset_gives(step, dataset, options, references):
    import tensorflow as tf

    mapped = dataset.map(lambda *batch: step(*batch, **options))
    for result, reference in zip(mapped, references, strict=True):
        assert _described(result) == _described(reference)
        specs = [spec for spec in leaves(mapped.element_spec) if hasattr(spec, "shape")]
        for spec, array in zip(specs, leaves(reference), strict=True):
            assert spec.shape.rank == len(array.shape)
            assert isinstance(spec, tf.RaggedTensorSpec) == isinstance(array, preproc.Ragged)
