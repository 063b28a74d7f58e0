"""Each feature on ten times the input. Its time and its peak memory may grow twelve times."""

import gc
import itertools
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.collating import LENGTH
from benchmarks.corpus import Corpus
from benchmarks.features import Feature, batch_of, features, tensors_of, unseen_texts
from benchmarks.harness import OURS, Row

ENVIRONMENT = "frameworks"

_GROWTH, _ALLOWED = 10, 12
_ROUNDS = 3
_ALLOWANCE = f"{_ALLOWED} times the time of a tenth"

Maker = Callable[[int], Any]


def rows(corpus: Corpus) -> Iterator[Row]:
    with preproc.use_backend("numpy"):
        results = [
            *(row for feature in features(LENGTH) for row in _many_rows(feature, unseen_texts(corpus))),
            *(row for feature in features(None) for row in _one_long_row(feature, unseen_texts(corpus))),
            *_epochs(unseen_texts(corpus)),
        ]
    yield from results


def _many_rows(feature: Feature, texts: Iterator[str]) -> Iterator[Row]:
    def examples(count: int) -> list[Any]:
        return list(map(feature.row, itertools.islice(texts, count)))

    yield _growth(f"{feature.name}, {{:,}} rows", feature.step, lambda count: batch_of(examples(count)), 500)
    name, step = f"{feature.name} in a graph, {{:,}} rows", _traced(feature.step, examples(2))
    yield _growth(name, step, lambda count: tensors_of(examples(count)), 200, traces_memory=False)


def _one_long_row(feature: Feature, texts: Iterator[str]) -> Iterator[Row]:
    def examples(count: int) -> list[Any]:
        return [feature.row(" ".join(itertools.islice(texts, count)))]

    name = f"{feature.name}, one document of {{:,}} paragraphs"
    yield _growth(name, feature.step, lambda count: batch_of(examples(count)), 500)
    name, step = (
        f"{feature.name} in a graph, one document of {{:,}} paragraphs",
        _traced(feature.step, examples(1)),
    )
    yield _growth(name, step, lambda count: tensors_of(examples(count)), 100, traces_memory=False)


def _traced(step: Any, examples: list[Any]) -> Any:
    """`step` as one graph for batches of any size."""
    import tensorflow as tf

    spec = tf.data.Dataset.from_tensor_slices(tensors_of(examples)).batch(2).element_spec
    return tf.function(lambda inputs: step(inputs), input_signature=[spec], autograph=False)


def _epochs(texts: Iterator[str]) -> Iterator[Row]:
    import pyarrow

    def columns(count: int) -> dict[str, Any]:
        return {"text": list(itertools.islice(texts, count)), "label": np.arange(count) % 3}

    def drain(batches: Any) -> int:
        return sum(1 for _ in batches)

    def documents(count: int) -> list[np.ndarray]:
        return [np.ones(len(text) // 4, np.int32) for text in itertools.islice(texts, count)]

    cases: dict[str, tuple[Callable[[Any], Any], Maker]] = {
        "ArrayAdapter, a shuffled epoch": (
            lambda x: drain(preproc.ArrayAdapter(x, shuffle=True).as_numpy()),
            columns,
        ),
        "TableAdapter, a shuffled epoch": (
            lambda x: drain(preproc.TableAdapter(x, "text", "label", batch_size=32, shuffle=True).as_numpy()),
            lambda count: pyarrow.table(columns(count)),
        ),
        "train_validation_split, stratified": (
            lambda x: preproc.train_validation_split(x, 0.2, shuffle=True, stratify=x["label"]),
            columns,
        ),
        "pack_sequences, a stream": (lambda x: drain(preproc.pack_sequences(iter(x), 512)), documents),
    }
    for name, (function, make) in cases.items():
        yield _growth(f"{name} of {{:,}} rows", function, make, 5000)


def _growth(
    name: str, function: Callable[[Any], Any], make: Maker, small: int, traces_memory: bool = True
) -> Row:
    """Times ten small inputs and one large one in turns, each on new text.

    Memory is what Python and NumPy allocate, so a graph has no figure for it.
    """
    function(make(small * _GROWTH))
    seconds = np.median(
        [
            [
                _seconds(function, [make(small) for _ in range(_GROWTH)]),
                _seconds(function, [make(small * _GROWTH)]),
            ]
            for _ in range(_ROUNDS)
        ],
        axis=0,
    )
    name = f"{name.format(small * _GROWTH)}: time x{seconds[1] / seconds[0]:.1f}"
    if traces_memory:
        name += f", memory x{_peak(function, make(small * _GROWTH)) / _peak(function, make(small)):.1f}"
    return Row(name, {OURS: seconds[1], _ALLOWANCE: seconds[0] * _ALLOWED}, goal=1)


def _seconds(function: Callable[[Any], Any], inputs: list[Any]) -> float:
    gc.freeze()  # Or each collection walks the inputs, which the feature did not make.
    start = time.perf_counter()
    for value in inputs:
        function(value)
    seconds = time.perf_counter() - start
    gc.unfreeze()
    return seconds / len(inputs)


def _peak(function: Callable[[Any], Any], value: Any) -> int:
    tracemalloc.start()
    function(value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
