"""Adapters as `tf.data`: signatures, length, memory and distribution."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import preproc
from preproc import ArrayAdapter, adapt
from preproc.arrays.structure import map_leaves
from tests.data.samples import as_lists, flat, read

pytestmark = pytest.mark.needs("tensorflow")


def shapes(adapter):
    return map_leaves(lambda spec: spec.shape.as_list(), adapter.as_tf_dataset().element_spec)


def test_shapes_are_static_where_they_are_certain():
    x = {"dense": np.ones((5, 2, 3)), "ragged": [[[1, 2]], []] * 2 + [[]], "text": list("abcde")}
    assert shapes(ArrayAdapter(x, batch_size=5)) == {
        "dense": [None, 2, 3],
        "ragged": [None, None, 2],
        "text": [None],
    }
    adapter = ArrayAdapter(x, batch_size=2, drop_remainder=True)
    assert shapes(adapter) == {"dense": [2, 2, 3], "ragged": [2, None, 2], "text": [2]}
    assert read(adapter, "tensorflow") == read(adapter)


def test_a_step_declares_its_shape_and_a_plain_function_does_not():
    packer = preproc.StartEndPacker(4)
    assert shapes(ArrayAdapter([[1], []], [0, 1], transform=packer)) == ([None, 4], [None])
    assert shapes(ArrayAdapter([[1], []], transform=lambda x: packer(x))) == [None, None]
    assert shapes(
        ArrayAdapter([[1], []], batch_size=2, drop_remainder=True, transform=lambda x: packer(x))
    ) == [2, None]
    in_python = preproc.tf_preprocessing_function(written_in="python")(lambda x: packer(x))
    assert read(ArrayAdapter([[1], []], transform=in_python), "tensorflow") == [[[1, 0, 0, 0], [0, 0, 0, 0]]]


def test_one_longer_row_among_thousands_fails_nothing():
    rows = [[1, 2]] * 4321 + [[1, 2, 3]] + [[1, 2]] * 678
    adapter = ArrayAdapter(rows, batch_size=10, transform=preproc.StartEndPacker(None))
    assert shapes(adapter) == [None, None]
    assert [batch.shape[1] for batch in adapter.as_tf_dataset()] == [2] * 432 + [3] + [2] * 67


def test_output_signature_fixes_sizes_and_is_checked(backend):
    import tensorflow as tf

    signature = {"a": tf.TensorSpec([None, 2], tf.float32)}, tf.TensorSpec([None], tf.int32)
    adapter = adapt(lambda: [({"a": [[1, 2]]}, [0])], output_signature=signature)
    assert adapter.as_tf_dataset().element_spec == signature
    assert read(adapter, backend) == [({"a": [[1, 2]]}, [0])]
    for batch, message in (({"a": [[1, 2, 3]]}, r"x\['a'\].*shape"), ({"b": [[1, 2]]}, "structure")):
        with pytest.raises(ValueError, match=message):
            read(adapt(iter([(batch, [0])]), output_signature=signature))


def test_a_later_batch_is_never_changed_to_fit_the_first():
    import tensorflow as tf

    assert read(adapt(iter([[0.5], [1]])), "tensorflow") == [[0.5], [1]]
    with pytest.raises(tf.errors.OpError, match="do not fit int64"):
        read(adapt(iter([[1], [0.5]])), "tensorflow")


def test_the_length_is_known_and_other_transformations_follow():
    dataset = ArrayAdapter(np.arange(10), batch_size=4, shuffle=True).as_tf_dataset()
    assert len(dataset) == len(dataset.map(lambda x: x + 1)) == 3
    rows = flat(map(as_lists, dataset.repeat(2).prefetch(2)))
    assert sorted(rows[:10]) == sorted(rows[10:]) == list(range(10)) and rows[:10] != rows[10:]


def test_the_first_batch_of_a_large_array_takes_little_memory():
    array = np.zeros((50_000, 1000), np.float32)
    next(iter(ArrayAdapter(array[:1]).as_tf_dataset()))
    tracemalloc.start()
    next(iter(ArrayAdapter(array, batch_size=64, shuffle=True).as_tf_dataset()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 25


def test_a_transforms_error_reaches_the_caller_after_the_batches_before_it():
    import tensorflow as tf

    seen = []
    dataset = ArrayAdapter(
        np.arange(9), batch_size=1, transform=lambda x: [1 // (5 - int(x[0]))]
    ).as_tf_dataset()
    with pytest.raises(tf.errors.OpError, match="ZeroDivisionError"):
        seen.extend(dataset)
    assert len(seen) == 5


def test_text_keeps_its_bytes():
    text = [b"a\0", b"\xff", "é", ""]
    (batch,) = ArrayAdapter(text).as_tf_dataset()
    assert batch.numpy().tolist() == [b"a\0", b"\xff", "é".encode(), b""]


def test_under_a_strategy_and_a_shard_is_not_sharded_again():
    import tensorflow as tf

    strategy, policies = tf.distribute.MirroredStrategy(["CPU:0"]), tf.data.experimental.AutoShardPolicy
    with strategy.scope():
        dataset = ArrayAdapter(np.arange(6), batch_size=4).as_tf_dataset()
    assert flat(map(as_lists, strategy.experimental_distribute_dataset(dataset))) == list(range(6))
    assert dataset.options().experimental_distribute.auto_shard_policy == policies.DATA
    shard = ArrayAdapter(np.arange(6), shard=(0, 2)).as_tf_dataset()
    assert shard.options().experimental_distribute.auto_shard_policy == policies.OFF


@pytest.mark.needs("scipy")
def test_a_sparse_batch_can_have_a_wholly_static_shape():
    import scipy.sparse

    dataset = ArrayAdapter(scipy.sparse.eye_array(5), batch_size=2, drop_remainder=True).as_tf_dataset()
    assert dataset.element_spec.shape == (2, 5)
    assert [batch.indices.numpy()[:, 1].tolist() for batch in dataset] == [[0, 1], [2, 3]]


def test_a_dropped_iterator_stops_reading_and_lets_the_source_go():
    source = np.arange(100_000)
    alive, batches = weakref.ref(source), iter(ArrayAdapter(source, transform=np.negative).as_tf_dataset())
    del source
    gc.collect()
    assert next(batches)[1] == -1
    del batches
    gc.collect()
    assert alive() is None


@pytest.mark.needs("tensorflow_text")
def test_a_tokenizers_specs_are_those_of_its_real_graph(tokenizer):
    import tensorflow as tf

    texts = tf.data.Dataset.from_tensor_slices(["a"]).batch(2)
    for step in (tokenizer, tokenizer.replace(sequence_length=4), preproc.TextPreprocessor(tokenizer, 8)):
        assert (
            ArrayAdapter(["a"], transform=step).as_tf_dataset().element_spec == texts.map(step).element_spec
        )
