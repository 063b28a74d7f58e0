"""Each step through each interface, at length 128. The limit is the same interface with no step in it."""

import functools
import itertools
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.collating import LENGTH
from benchmarks.corpus import Corpus
from benchmarks.features import (
    Feature,
    batch_of,
    features,
    in_batches,
    tensors_of,
    unseen_texts,
    without_reading_ahead,
)
from benchmarks.harness import LIMIT, OURS, Row, race
from preproc.arrays.structure import leaves, map_leaves

ENVIRONMENT = "frameworks"

# For each batch size, how many batches are timed. Size 1 is a single example with no batch axis.
_BATCHES = {1: 60, 32: 21, 1024: 3}
_EPOCHS, _STEPS = 3, 40

Seconds = dict[str, float]


def rows(corpus: Corpus) -> Iterator[Row]:
    for feature in features(LENGTH):
        with preproc.use_backend("numpy"):
            results = list(_through_each_interface(feature, unseen_texts(corpus)))
        yield from results


def _through_each_interface(feature: Feature, texts: Iterator[str]) -> Iterator[Row]:
    step = feature.step
    interfaces: list[tuple[str, Callable[..., Seconds], Any, list[int]]] = [
        ("a call", _call, step, [1, 32, 1024]),
        ("tf.data.map", _map, step, [1, 32, 1024]),
        ("a DataLoader", _data_loader, step, [32]),
        ("ArrayAdapter.as_numpy", _as_numpy, step, [32, 1024]),
        ("ArrayAdapter.as_tf_dataset", _as_tf_dataset, step, [32]),
    ]
    if hasattr(preproc.layers, kind := type(step).__name__):
        interfaces.insert(1, ("a Keras layer", _call, getattr(preproc.layers, kind)(step), [32]))
    if feature.is_dense:
        interfaces.append(("a step of fit", _fit, step, [32]))
    for name, timed, callee, sizes in interfaces:
        for size in sizes:
            batches = _EPOCHS * _STEPS if timed in (_fit, _as_tf_dataset) else _BATCHES[size] + 1
            examples = [feature.row(text) for text in itertools.islice(texts, size * batches)]
            what = "one example" if size == 1 else f"{size:,} rows"
            yield Row(f"{feature.name}, {name}, {what}", timed(callee, examples, size))


def _call(step: Any, examples: list[Any], size: int) -> Seconds:
    """The limit builds a result that is already known: it unpickles one."""
    inputs = examples if size == 1 else list(map(batch_of, in_batches(examples, size)))
    stored = pickle.dumps(step(inputs[0]), pickle.HIGHEST_PROTOCOL)
    return race({OURS: step, LIMIT: lambda _: pickle.loads(stored)}, inputs)


def _readers(ours: Any, limit: Any, batches: int) -> Seconds:
    """Each batch is made when it is asked for."""
    first, second = iter(ours), iter(limit)
    return race({OURS: lambda _: next(first), LIMIT: lambda _: next(second)}, range(batches))


def _map(step: Any, examples: list[Any], size: int) -> Seconds:
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensor_slices(tensors_of(examples))
    dataset = (dataset if size == 1 else dataset.batch(size)).cache()
    mapped = dataset.map(lambda *inputs: step(inputs if len(inputs) > 1 else inputs[0]))
    empty = dataset.map(lambda *_: tf.zeros([size, LENGTH], tf.int32))
    return _readers(without_reading_ahead(mapped), without_reading_ahead(empty), len(list(dataset)))


def _data_loader(step: Any, examples: list[Any], size: int) -> Seconds:
    from torch.utils.data import DataLoader

    with preproc.use_backend("torch"):
        ours = DataLoader(examples, size, collate_fn=lambda rows: step(batch_of(rows)))
        return _readers(ours, DataLoader(examples, size, collate_fn=batch_of), len(ours))


def _adapters(step: Any, examples: list[Any], size: int) -> list[Any]:
    """An adapter that runs the step, and one over results that were made ahead."""
    made = step(batch_of(examples[:size]))
    x = made.x if hasattr(made, "x") else made
    ready = preproc.ArrayAdapter(_tiled(x, len(examples)), batch_size=size)
    return [preproc.ArrayAdapter(batch_of(examples), batch_size=size, transform=step), ready]


def _tiled(result: Any, rows: int) -> Any:
    def tile(array: Any) -> Any:
        if isinstance(array, list):
            return (array * rows)[:rows]
        return array.take(range(rows), axis=0, mode="wrap")

    return map_leaves(tile, result)


def _passes(feeds: list[Any]) -> Seconds:
    """Adapters read ahead, so a whole pass is timed."""
    seconds = {}
    for name, feed in zip((OURS, LIMIT), feeds, strict=True):
        start = time.perf_counter()
        batches = sum(1 for _ in feed)
        seconds[name] = (time.perf_counter() - start) / batches
    return seconds


def _as_numpy(step: Any, examples: list[Any], size: int) -> Seconds:
    return _passes([adapter.as_numpy() for adapter in _adapters(step, examples, size)])


def _as_tf_dataset(step: Any, examples: list[Any], size: int) -> Seconds:
    return _passes([iter(adapter.as_tf_dataset()) for adapter in _adapters(step, examples, size)])


def _fit(step: Any, examples: list[Any], size: int) -> Seconds:
    adapter = preproc.ArrayAdapter(batch_of(examples), batch_size=size, transform=step)
    return {LIMIT: _fit_on_ready_ids(size), OURS: _seconds_a_step(adapter)}


@functools.cache
def _fit_on_ready_ids(size: int) -> float:
    ids = np.zeros((size * _EPOCHS * _STEPS, LENGTH), np.int32)
    return _seconds_a_step(preproc.ArrayAdapter(ids, batch_size=size))


def _seconds_a_step(adapter: Any) -> float:
    """The model does next to nothing, so that feeding it is all the time. The first epoch compiles it."""
    import keras

    class Idle(keras.Model):
        def build(self, _: Any) -> None:
            self.factor = self.add_weight(shape=())

        def call(self, x: Any) -> Any:
            return self.factor * keras.ops.cast(leaves(x)[0][0, 0], "float32")

        def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Any:
            return y_pred

    model, ends = Idle(), []
    model.compile("sgd", jit_compile=False)
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    options = {"epochs": _EPOCHS, "steps_per_epoch": _STEPS, "shuffle": False, "verbose": 0}
    model.fit(adapter.for_keras(), callbacks=[clock], **options)
    return (ends[-1] - ends[0]) / ((_EPOCHS - 1) * _STEPS)
