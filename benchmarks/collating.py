"""The packers and the masker beside KerasHub's, eagerly and in `tf.data.map`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.features import BERT, in_batches, tensors_of, without_reading_ahead
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "kerashub"

ROWS, LENGTH = 64, 128
_PEER = "KerasHub"
_ENDS = {"sequence_length": LENGTH, "start_value": 101, "end_value": 102}
_MASKING = {
    "vocabulary_size": 30_522,
    "mask_selection_rate": 0.15,
    "mask_token_id": 103,
    "mask_selection_length": 20,
}
# The class in both libraries, its arguments, the number of segments that it takes, and the eager goal.
_STEPS = [
    ("StartEndPacker", _ENDS, 1, 20),
    ("MultiSegmentPacker", _ENDS, 2, 20),
    ("MaskedLMMaskGenerator", _MASKING, 1, 3),
]


def rows(corpus: Corpus) -> Iterator[Row]:
    import keras_hub
    import tensorflow as tf

    with preproc.use_backend("numpy"):
        ids = preproc.load_tokenizer(BERT)(next(iter(corpus.values()))[:8192])
        padded = preproc.StartEndPacker(**_ENDS)(ids)
    for name, options, segments, goal in _STEPS:
        steps = {
            OURS: getattr(preproc.layers, name)(**options),
            _PEER: getattr(keras_hub.layers, name)(**options),
        }
        masks = options is _MASKING
        comparable = _shapes if masks else _values
        for form, examples in ("lists", ids[:1024]), ("a dense array", padded):
            batches = _segments(in_batches(examples, ROWS), segments)
            seconds = race(steps, batches, comparable=comparable, rounds=5)
            yield Row(f"{name}, {ROWS} rows of {form}", seconds, goal=goal)
        dataset = tf.data.Dataset.from_tensor_slices(padded if masks else tensors_of(ids))
        for size in 1, ROWS, 1024:
            batched = (dataset if size == 1 else dataset.batch(size)).take(8).cache().repeat()
            if segments > 1:
                batched = tf.data.Dataset.zip(batched, batched.skip(1))
            readers = {who: _reader(batched, step) for who, step in steps.items()}
            readers[LIMIT] = _reader(batched, lambda _, size=size: tf.zeros([size, LENGTH], tf.int32))
            seconds = race(readers, range(300), comparable=comparable, rounds=15)
            where = "per row" if size == 1 else f"{size:,} rows"
            yield Row(f"{name} in tf.data.map, {where}", seconds, goal=1)


def _segments(batches: list[Any], count: int) -> list[Any]:
    return batches if count == 1 else list(zip(batches, reversed(batches), strict=True))


def _reader(dataset: Any, step: Any) -> Callable[[Any], Any]:
    mapped = dataset.map(lambda *segments: step(segments if len(segments) > 1 else segments[0]))
    iterator = iter(without_reading_ahead(mapped))
    return lambda _: next(iterator)


def _values(result: Any) -> list[Any]:
    return np.asarray(result).tolist()


def _shapes(result: dict[str, Any]) -> dict[str, Any]:
    """Masks are random, so the contenders can agree only on these."""
    return {name: len(array) if name == "token_ids" else tuple(array.shape) for name, array in result.items()}
