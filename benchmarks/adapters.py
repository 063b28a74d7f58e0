"""Arrays to shuffled batches of 64 rows with their labels, beside Keras's own adapter: the time a batch."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "frameworks"

BATCH_SIZE, FEATURES, SPARSE_FEATURES = 64, 32, 10_000

# The source, the output, the batches in an epoch, and the goal. Keras's slowest routes get short epochs.
_CASES = (
    ("NumPy", "NumPy", 1600, 1.5),
    ("NumPy", "torch", 1600, 3),
    ("NumPy", "tf.data", 1600, 1),
    ("NumPy, three inputs", "NumPy", 1600, 1.5),
    ("NumPy, three inputs", "tf.data", 1600, 1),
    ("TF", "torch", 400, 3),
    ("TF", "tf.data", 1600, 1),
    ("JAX", "torch", 400, 3),
    ("torch", "torch", 1600, 3),
    ("pandas", "NumPy", 800, 3),
    ("pandas", "torch", 800, 3),
    ("pandas, mixed dtypes", "NumPy", 800, 3),
    ("TF ragged", "NumPy", 200, 3),
    ("TF ragged", "tf.data", 800, None),
    ("CSR", "NumPy", 200, 3),
    ("CSR", "torch", 200, 3),
    ("CSR", "tf.data", 200, None),
    ("CSR", "JAX", 16, 20),
    ("TF sparse", "NumPy", 100, 20),
)
# Each output's method on our adapter, and on Keras's.
_METHODS = {
    "NumPy": ("as_numpy", "get_numpy_iterator"),
    "JAX": ("as_jax", "get_jax_iterator"),
    "torch": ("as_torch", "get_torch_dataloader"),
    "tf.data": ("as_tf_dataset", "get_tf_dataset"),
}


def rows(corpus: Corpus) -> Iterator[Row]:
    for kind, output, batches, goal in _CASES:
        yield Row(f"{kind} to {output}", _race(kind, output, batches), goal=goal)
    for backend in ("tensorflow", "jax", "torch"):
        timings = in_child([sys.executable, "-m", __spec__.name], KERAS_BACKEND=backend)
        for batches, seconds in timings.items():
            yield Row(
                f"a step of `fit` with one dense layer, {batches} an epoch, on {backend}", seconds, goal=1
            )


def in_child(command: list[str], **variables: str) -> Any:
    """What a command prints as JSON on its last line."""
    output = subprocess.check_output(command, env=os.environ | variables, text=True)
    return json.loads(output.splitlines()[-1])


def per_batch(
    epochs: dict[str, Callable[[], Iterable[Any]]], batches: int, rounds: int = 5
) -> dict[str, float]:
    """The seconds a batch, for contenders that each give an epoch of `batches`."""
    calls = {name: lambda _, epoch=epoch: deque(epoch(), 0) for name, epoch in epochs.items()}
    return {
        name: seconds / batches for name, seconds in race(calls, range(rounds + 1), rounds=rounds).items()
    }


def idle_dataset(batch: Any, batches: int) -> Any:
    """The limit for `tf.data`: an iterator that only repeats one batch."""
    import tensorflow as tf

    return tf.data.Dataset.from_tensors(batch).repeat(batches)


def _source(kind: str, count: int) -> Any:
    import jax
    import pandas as pd
    import scipy.sparse
    import tensorflow as tf
    import torch

    random = np.random.default_rng(0)
    dense, lengths = random.random((count, FEATURES), np.float32), random.integers(1, 40, count)
    if kind == "TF ragged":
        return tf.RaggedTensor.from_row_lengths(random.integers(1, 30_000, lengths.sum(), np.int32), lengths)
    if kind in ("CSR", "TF sparse"):
        shape, density = (count, SPARSE_FEATURES), 20 / SPARSE_FEATURES
        matrix = scipy.sparse.random(*shape, density, "csr", np.float32, random)
        is_csr = kind == "CSR"
        return matrix if is_csr else tf.SparseTensor(np.column_stack(matrix.nonzero()), matrix.data, shape)
    return {
        "NumPy": lambda: dense,
        "NumPy, three inputs": lambda: {"a": dense, "b": dense[:, :4].copy(), "c": lengths.astype(np.int32)},
        "TF": lambda: tf.constant(dense),
        "JAX": lambda: jax.device_put(dense),
        "torch": lambda: torch.from_numpy(dense),
        "pandas": lambda: pd.DataFrame(dense),
        "pandas, mixed dtypes": lambda: pd.DataFrame(dense * 100).astype({0: "int16", 7: "uint8"}),
    }[kind]()


def _epochs(x: Any, y: np.ndarray, output: str, shuffle: bool) -> dict[str, Callable[[], Iterable[Any]]]:
    # The peer has no public name.
    from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter

    ours = getattr(preproc.ArrayAdapter(x, y, batch_size=BATCH_SIZE, shuffle=shuffle), _METHODS[output][0])()
    peer = ArrayDataAdapter(x, y, batch_size=BATCH_SIZE, shuffle=shuffle)
    make = getattr(peer, _METHODS[output][1])
    theirs = make()

    def next_epoch() -> Iterable[Any]:
        peer.on_epoch_end()  # It draws a new order only after this.
        return make() if isinstance(theirs, Iterator) else theirs

    return {OURS: lambda: ours, "Keras": next_epoch}


def _as_lists(value: Any) -> Any:
    import tensorflow as tf

    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.to_dense(value)
    if isinstance(value, list):  # Keras pads ragged rows with zeros on their way to NumPy.
        value = tf.ragged.constant(value)
    for method in ("todense", "to_dense", "to_tensor"):
        value = getattr(value, method)() if hasattr(value, method) else value
    return np.asarray(value).tolist()


def _race(kind: str, output: str, batches: int) -> dict[str, float]:
    x, y = _source(kind, batches * BATCH_SIZE), np.arange(batches * BATCH_SIZE, dtype=np.int32)
    ours, theirs = (next(iter(epoch())) for epoch in _epochs(x, y, output, shuffle=False).values())
    if list(map(_as_lists, ours)) != list(map(_as_lists, theirs)):
        raise AssertionError(f"{kind} to {output}: Keras and {OURS} give different batches")
    epochs = _epochs(x, y, output, shuffle=True)
    if output == "tf.data":
        idle = idle_dataset(ours, batches)
        epochs[LIMIT] = lambda: idle
    elif kind == "NumPy":
        wrap = sys.modules["torch"].from_numpy if output == "torch" else np.asarray
        order = np.random.default_rng(0).permutation(len(y)).reshape(batches, BATCH_SIZE)
        epochs[LIMIT] = lambda: ((wrap(x.take(rows, 0)), wrap(y.take(rows))) for rows in order)
    return per_batch(epochs, batches, rounds=2 if output == "JAX" else 5)


def _fit(batches: int, epochs: int = 2) -> dict[str, float]:
    """A whole call of `fit`, from the arrays: building the adapter counts."""
    import keras

    x = np.random.default_rng(0).random((batches * BATCH_SIZE, FEATURES), np.float32)
    y, options = x[:, 0].copy(), {"epochs": epochs, "verbose": 0}
    model = keras.Sequential([keras.Input((FEATURES,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")

    def adapted(_: int) -> None:
        data = preproc.ArrayAdapter(x, y, batch_size=BATCH_SIZE, shuffle=True)
        model.fit(data.for_keras(), shuffle=False, **options)

    calls = {OURS: adapted, "Keras": lambda _: model.fit(x, y, batch_size=BATCH_SIZE, **options)}
    return {name: seconds / batches / epochs for name, seconds in race(calls, range(6)).items()}


if __name__ == "__main__":
    print(json.dumps({batches: _fit(batches) for batches in (500, 20)}))
