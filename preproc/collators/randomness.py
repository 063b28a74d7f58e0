"""A random key for each row of a batch, from which a step hashes its draws."""

import itertools
import random
import sys
import uuid
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.collators.rows import as_portable, has_no_values, is_traced, same_rows
from preproc.decorator.context import Examples, state

_BEYOND_ANY_INDEX = 2**40


class RowKeys:
    """Joins a seed with what is known of each row: its example and epoch, or else the rows before it."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._seen = itertools.count()
        self._name = f"preproc_rows_seen_{uuid.uuid4().hex}"

    def __call__(self, rows: Any, examples: Examples | None) -> Any:
        """One int64 for each of `rows` rows. Without `examples`, those of the enclosing adapter are used."""
        tf = sys.modules["tensorflow"] if is_traced() else None
        if self._seed is None:
            return _fresh_key(tf) + ops.arange(rows)
        if examples is not None:
            return _example_keys(self._seed, examples, rows)
        if state.examples is not None:
            return _batch_keys(self._seed, state.examples, rows)
        if tf:
            indices = _count_in_graph(tf, self._name, rows) + ops.arange(rows)
        else:  # One step of the counter is atomic, so threads need no lock, and a fork finds none held.
            indices = np.fromiter(self._seen, np.int64, rows)
        return ops.hash(self._seed, _loader_seed()) + indices


def _example_keys(seed: int, examples: Examples, rows: Any) -> Any:
    indices = ops.reshape(as_portable(examples.indices, "example_ids"), [-1])
    if "int" not in ops.dtype(indices) and not has_no_values(indices):
        raise TypeError(f"`example_ids` has the dtype {ops.dtype(indices)}. Number the rows with integers.")
    indices = same_rows(indices, ops.size(indices), rows, "example_ids", "inputs")
    return ops.hash(seed, as_portable(examples.epoch, "epoch")) + ops.cast(indices, "int64")


def _batch_keys(seed: int, examples: Examples, rows: Any) -> Any:
    """As `_example_keys`, but a transform may have made more or fewer rows of an adapter's examples."""
    indices = ops.concatenate([np.zeros(1, np.int64), ops.cast(ops.reshape(examples.indices, [-1]), "int64")])
    numbers = ops.arange(rows) + 1
    own = ops.minimum(numbers, ops.size(indices) - 1)
    return ops.hash(seed, examples.epoch) + (ops.take(indices, own) + (numbers - own) * _BEYOND_ANY_INDEX)


def _fresh_key(tf: Any) -> Any:
    """A key for one call. Python's generator follows the seeding helpers of Keras and transformers.

    A graph reads the clock, the one source of change that tf.data lets into an iterator's checkpoint.
    """
    key = random.getrandbits(62)
    return ops.hash(key, tf.bitcast(tf.timestamp(), tf.int64)) if tf else key


def _loader_seed() -> int:
    """What tells the workers and epochs of a torch `DataLoader` apart: each starts from the same count."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return worker.seed % 2**63 if worker else 0


def _count_in_graph(tf: Any, name: str, rows: Any) -> Any:
    """Adds `rows` to the count called `name`, and gives its value before.

    The graph finds the count by name. A variable would be a capture, which each export would have to track.
    """
    raw, zero = tf.raw_ops, tf.zeros([], tf.int64)
    table = raw.MutableHashTableV2(shared_name=name, key_dtype=tf.int64, value_dtype=tf.int64)
    lock = raw.MutexLock(mutex=raw.MutexV2(shared_name=name))
    with tf.control_dependencies([lock]):
        before = raw.LookupTableFindV2(table_handle=table, keys=zero, default_value=zero)
    with tf.control_dependencies(
        [raw.LookupTableInsertV2(table_handle=table, keys=zero, values=before + rows)]
    ):
        unlock = raw.ConsumeMutexLock(mutex_lock=lock)
    with tf.control_dependencies([unlock]):
        return tf.ensure_shape(before, [])
