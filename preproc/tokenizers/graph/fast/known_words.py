"""A fixed cache from short words to their one or two ids."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from preproc.tokenizers.graph.tables import GOLDEN, top_bits
from preproc.tokenizers.graph.tensors import Rows, Tensor, constant, ranges, scatter, take, where

_KEY_BYTES = 16
_MAX_BITS = 18


class KnownWords:
    """Each slot has a word's bytes and its ids side by side, so that a lookup misses the CPU's cache once.

    Args:
        words: Words with no NUL, the likeliest first. One whose slot is taken is left out.
        ids: Their flat ids.
        splits: The splits of those. Words with no id or with over two are left out too.
    """

    def __init__(self, words: list[bytes], ids: np.ndarray, splits: np.ndarray) -> None:
        counts, sizes = np.diff(splits), np.array(list(map(len, words)))
        kept = np.flatnonzero((counts > 0) & (counts <= 2) & (sizes < _KEY_BYTES))[::-1]
        keys = np.array(words, f"S{_KEY_BYTES}").view("<i8").reshape(-1, 2)[kept]
        pairs = np.stack([ids[splits[kept]], ids[splits[kept + 1] - 1]], 1).astype("<i4")
        self._bits = min(len(kept).bit_length() + 1, _MAX_BITS)
        slots = np.zeros((1 << self._bits, 3), np.int64)
        pairs[counts[kept] == 1, 1] = -1
        slots[self._slot(*keys.T)] = np.hstack([keys, pairs.view("<i8")])
        self._slots = constant(slots, np.int64)

    def _slot(self, low: Any, high: Any) -> Any:
        return top_bits((low + high * GOLDEN) * GOLDEN, self._bits)

    def __call__(self, words: Tensor, solve: Callable[[Tensor], Rows]) -> Rows:
        """The ids of words that are not empty and have no NUL. `solve` gets each of the unknown ones once."""
        low, high = tf.unstack(tf.io.decode_raw(words, tf.int64, fixed_length=_KEY_BYTES), 2, 1)
        known_low, known_high, pairs = tf.unstack(tf.gather(self._slots, self._slot(low, high)), 3, 1)
        missed = where(tf.not_equal(low, known_low) | tf.not_equal(high, known_high))
        distinct, kinds = tf.unique(tf.gather(words, missed))
        ids, splits = solve(distinct)
        # Each word's ids are a range of these: all the pairs, and then the solved ids.
        size, pool = 2 * tf.size(words), tf.concat([tf.reshape(tf.bitcast(pairs, tf.int32), [-1]), ids], 0)
        own_starts = tf.range(0, size, 2)
        own_ends = own_starts + 1 + tf.cast(pairs >= 0, tf.int32)
        starts, ends = (
            tf.maximum(own, scatter(missed, take(splits, at) + size, tf.size(words), 0))
            for own, at in ((own_starts, kinds), (own_ends, kinds + 1))
        )
        at, word_splits = ranges(starts, ends)
        return take(pool, at), word_splits
