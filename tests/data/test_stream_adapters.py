"""`adapt` on sources that come in batches."""

import itertools
import time
import weakref

import numpy as np
import pytest

import preproc
from preproc import adapt
from tests.data.samples import as_lists, batches_of, needing, read

X, Y = np.arange(14, dtype=np.float32).reshape(7, 2), np.arange(7) % 2
BATCHES = [({"a": X[i : i + 2]}, Y[i : i + 2]) for i in range(0, 7, 2)]
EXPECTED = [as_lists(batch) for batch in BATCHES]


def py_dataset(length=4, **options):
    import keras

    class Batches(keras.utils.PyDataset):
        num_batches, events = length, ()

        def __getitem__(self, index):
            return list(BATCHES[index % 4])

        def on_epoch_begin(self):
            self.events += ("begin",)

        def on_epoch_end(self):
            self.events += ("end",)

    return Batches(**options)


def build(kind):
    if kind == "tensorflow":
        return __import__(kind).data.Dataset.from_tensor_slices(({"a": X}, Y)).batch(2)
    if kind == "torch":
        return __import__(kind).utils.data.DataLoader([({"a": x}, y) for x, y in zip(X, Y, strict=True)], 2)
    if kind == "grain":
        return __import__(kind).MapDataset.source(BATCHES)
    return {
        "keras": py_dataset,
        "generator": lambda: (batch for batch in BATCHES),
        "iterator": lambda: iter(BATCHES),
        "function": lambda: lambda: iter(BATCHES),
    }[kind]()


KINDS = [
    "generator",
    "iterator",
    "function",
    *(needing(m, m) for m in ("tensorflow", "keras", "torch", "grain")),
]
ADAPTERS = [
    getattr(preproc, name) for name in preproc.__all__ if name.endswith("Adapter") and name != "Adapter"
]


@pytest.mark.parametrize("kind", KINDS)
def test_each_stream_reaches_each_output_in_order(kind, backend):
    adapter = adapt(build(kind))
    assert adapter.num_batches == (None if kind in ("generator", "iterator", "function") else 4)
    assert read(adapter, backend) == EXPECTED
    assert adapter.state_dict()["epoch"] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_transform_class_weight_and_shard(kind, backend):
    adapter = adapt(build(kind), transform=lambda x: x["a"][:, 0], class_weight={0: 1, 1: 5}, shard=(1, 2))
    assert read(adapter, backend) == [([4, 6], [0, 1], [1, 5]), ([12], [0], [1])]


@pytest.mark.parametrize("kind", KINDS)
def test_it_resumes(kind, backend):
    first, resumed = adapt(build(kind)), adapt(build(kind))
    next(iter(batches_of(first, backend)))
    resumed.load_state_dict(first.state_dict())
    assert read(resumed, backend) == EXPECTED[1:]


@pytest.mark.parametrize("kind", KINDS)
def test_only_its_own_adapter_takes_a_source_and_none_takes_labels_beside_it(kind):
    source = build(kind)
    assert [adapter for adapter in ADAPTERS if adapter.can_handle(source)] == [type(adapt(source))]
    for name in ("y", "sample_weight"):
        with pytest.raises(ValueError, match=f"`{name}` cannot be given"):
            adapt(source, **{name: Y})
    with pytest.warns(UserWarning, match="`shuffle` has no effect"):
        assert read(adapt(source, shuffle=True)) == EXPECTED


def test_arrays_go_to_the_array_adapter_and_other_things_to_none():
    for x in (X, [1], {"a": (X, ["t"] * 7)}):
        assert (
            [adapter for adapter in ADAPTERS if adapter.can_handle(x)]
            == [type(adapt(x))]
            == [preproc.ArrayAdapter]
        )
    for x in (None, 3, "text", np.array(1), {1, 2}, object()):
        assert not any(adapter.can_handle(x) for adapter in ADAPTERS)
        with pytest.raises((TypeError, ValueError), match="`x` is"):
            adapt(x)
    adapter = adapt(X)
    assert adapt(adapter) is adapter
    with pytest.raises(ValueError, match="batch_size"):
        adapt(adapter, batch_size=2)


def test_a_generator_reports_no_size_and_its_width_may_change(backend):
    adapter = adapt((np.ones((2, width)),) for width in (3, 3, 5))
    assert (adapter.batch_size, adapter.has_partial_batch, adapter.partial_batch_size) == (None, None, None)
    assert [tuple(batch.shape) for batch in batches_of(adapter, backend)] == [(2, 3), (2, 3), (2, 5)]
    with pytest.warns(UserWarning, match="run dry"):
        assert read(adapter) == []


def test_a_generator_loses_nothing_that_was_read_ahead(backend):
    def doubled(x):
        x *= 2
        return x

    adapter = adapt((np.array([i]) for i in range(40)), transform=doubled)
    seen = []
    for count in (1, 5, 2, None):
        seen += map(as_lists, itertools.islice(batches_of(adapter, backend), count))
        time.sleep(0.01)
    assert seen == [[2 * i] for i in range(40)]


def test_a_generator_may_reuse_its_buffer(backend):
    def batches(buffer):
        for buffer[:] in range(9):
            yield buffer

    kept = list(batches_of(adapt(batches(np.zeros(1))), backend))
    assert list(map(as_lists, kept)) == [[i] for i in range(9)]


def test_an_endless_generator_keeps_few_batches():
    alive = [
        weakref.ref(batch) for batch in itertools.islice(adapt(np.ones(1) for _ in itertools.count()), 3)
    ]
    batches = iter(adapt(np.ones(1) for _ in itertools.count()))
    alive += [weakref.ref(next(batches)) for _ in range(500)]
    assert sum(ref() is not None for ref in alive) < 8


def test_an_error_that_was_met_ahead_is_not_lost():
    adapter = adapt((np.array([1 // (1 - i)]) for i in range(3)), transform=np.negative)
    next(iter(adapter))
    with pytest.raises(ZeroDivisionError):
        read(adapter)


@pytest.mark.needs("keras")
def test_py_datasets():
    source = py_dataset(workers=2)
    adapter = adapt(source)
    assert read(adapter) == read(adapter) == EXPECTED and source.events == ("begin", "end") * 2
    endless = adapt(py_dataset(None))
    assert endless.num_batches is None and list(map(as_lists, itertools.islice(endless, 8))) == EXPECTED * 2


@pytest.mark.needs("torch")
def test_data_loaders():
    from torch.utils import data

    adapter = adapt(build("torch"))
    assert (adapter.batch_size, adapter.has_partial_batch, adapter.partial_batch_size) == (2, True, 1)
    rows = [(("text", i), i) for i in range(2)]
    assert read(adapt(data.DataLoader(rows, 2))) == [((["text", "text"], [0, 1]), [0, 1])]
    assert read(adapt(data.DataLoader([[1], [2, 3]], 2, collate_fn=list))) == [[[1], [2, 3]]]
    sampler = data.DistributedSampler(range(20), num_replicas=1, rank=0)
    adapter = adapt(data.DataLoader(range(20), 20, sampler=sampler))
    assert read(adapter) != read(adapter)


@pytest.mark.needs("tensorflow", "scipy")
def test_tf_datasets(backend):
    import tensorflow as tf

    source = tf.data.Dataset.from_tensors((tf.ragged.constant([["a"], []]), tf.sparse.eye(2))).repeat(2)
    assert read(adapt(source), backend) == [([["a"], []], [[1, 0], [0, 1]])] * 2
    assert adapt(source).as_tf_dataset().element_spec == source.element_spec and adapt(source).batch_size == 2
    assert adapt(source.repeat()).num_batches is adapt(source.filter(lambda *_: True)).num_batches is None
    shuffled = adapt(tf.data.Dataset.range(30).shuffle(30, seed=0).batch(30))
    assert read(shuffled, backend) != read(shuffled, backend)
