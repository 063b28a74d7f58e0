"""Lookups in constant tensors. `tf.lookup` tables are resources, which a SavedModel would have to track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tensors import (
    Tensor,
    constant,
    count_below,
    repeat_while,
    scatter,
    select,
    take,
    where,
)

_BLOCK_BITS = 7
_BLOCK = 1 << _BLOCK_BITS
_PAIR_BASE = 1 << 32


class CharacterTable:
    """An int32 for each code point. Equal blocks are stored once, which keeps it in the cache."""

    def __init__(self, values: np.ndarray) -> None:
        rows = values.astype(np.int32).reshape(-1, _BLOCK)
        distinct: dict[bytes, int] = {}
        blocks = np.array([distinct.setdefault(row.tobytes(), len(distinct)) for row in rows])
        self._shifts = constant((blocks - np.arange(len(rows))) * _BLOCK)
        self._values = constant(np.frombuffer(b"".join(distinct), np.int32))

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray | int, default: int) -> "CharacterTable":
        dense = np.full(unicode.SIZE, default, np.int32)
        dense[keys] = values
        return cls(dense)

    def __call__(self, chars: Tensor) -> Tensor:
        return take(self._values, take(self._shifts, tf.bitwise.right_shift(chars, _BLOCK_BITS)) + chars)


def class_table() -> CharacterTable:
    """The bits of `unicode.classes`."""
    return CharacterTable(unicode.classes())


def has(classes: Tensor, bits: int) -> Tensor:
    return tf.not_equal(tf.bitwise.bitwise_and(classes, bits), 0)


class PairTable:
    """Finds the row of a pair of numbers in two columns. If a pair has two rows, the later one counts."""

    def __init__(self, lefts: np.ndarray, rights: np.ndarray) -> None:
        keys = lefts.astype(np.int64) * _PAIR_BASE + rights
        keys, rows = np.unique(keys[::-1], return_index=True)
        self._keys = constant(np.append(keys, np.iinfo(np.int64).max), np.int64)
        self._rows = constant(np.append(len(lefts) - 1 - rows, -1))

    def __call__(self, lefts: Tensor, rights: Tensor) -> Tensor:
        """The rows, with -1 for a pair that has none."""
        keys = tf.cast(lefts, tf.int64) * _PAIR_BASE + tf.cast(rights, tf.int64)
        at = count_below(self._keys, keys)
        return select(tf.equal(take(self._keys, at), keys), take(self._rows, at), -1)


class Strings(NamedTuple):
    """Strings on the host: string `i` is the next `lengths[i]` code points of `chars`."""

    chars: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Strings":
        return cls(
            unicode.code_points("".join(strings)), np.fromiter(map(len, strings), np.int64, len(strings))
        )

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


class Trie:
    """Finds the longest key at many positions at once. Empty keys never match, and of twins the last counts.

    `roots` sorts the keys into two sets, 0 and 1. `shorter` has each key's longest proper prefix among the
    keys, or -1.
    """

    _ROOTS = 2

    def __init__(self, keys: Strings, roots: np.ndarray | None = None) -> None:
        count, starts = len(keys.lengths), keys.starts
        nodes = np.zeros(count, np.int64) if roots is None else roots.astype(np.int64)
        longest = np.full(self._ROOTS, -1)
        edges = [np.zeros(0, np.int64)]
        self.shorter = np.full(count, -1)
        growing, depth = np.flatnonzero(keys.lengths), 0
        while len(growing):
            steps = nodes[growing] * _PAIR_BASE + keys.chars[starts[growing] + depth]
            level, children = np.unique(steps, return_inverse=True)
            edges.append(level)
            depth += 1
            ending = keys.lengths[growing] == depth
            found = longest[level // _PAIR_BASE]
            self.shorter[growing[ending]] = found[children[ending]]
            found[children[ending]] = growing[ending]
            nodes[growing] = len(longest) + children
            longest = np.append(longest, found)
            growing = growing[~ending]
        self._edges = PairTable(*np.divmod(np.concatenate(edges), _PAIR_BASE))
        self._longest = constant(longest)

    def longest(self, chars: Tensor, starts: Tensor, limits: Tensor, roots: Tensor | None = None) -> Tensor:
        """The longest key in `chars[start:limit]` that begins at the start, or -1. No range is empty."""
        count = tf.size(starts)

        def step(
            walks: Tensor, nodes: Tensor, at: Tensor, seen: Tensor, deepest: Tensor
        ) -> tuple[Tensor, ...]:
            edges = self._edges(nodes, take(chars, at))
            found = edges >= 0
            nodes = select(found, edges + self._ROOTS, nodes)
            at += 1
            going = found & (at < take(limits, walks))
            on, off = where(going), where(~going)
            ended = tf.concat([seen, take(walks, off)], 0), tf.concat([deepest, take(nodes, off)], 0)
            return take(walks, on), take(nodes, on), take(at, on), *ended

        none = tf.zeros([0], tf.int32)
        state = tf.range(count), tf.zeros_like(starts) if roots is None else roots, starts, none, none
        *_, seen, deepest = repeat_while(lambda walks, *_: tf.size(walks) > 0, step, *state)
        return take(self._longest, scatter(seen, deepest, count, 0))


class WordTable:
    """Finds whole strings in a list. Empty ones never match, and of twins the last counts."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        rows = {key: row for row, key in enumerate(keys) if key}
        words = tf.constant([*rows, b""])
        hashes = tf.strings.to_hash_bucket_fast(words[:-1], 1 << 62).numpy()
        self._pairs = PairTable(*np.divmod(hashes, _PAIR_BASE))
        self._words, self._rows = tf.roll(words, 1, 0), constant([-1, *rows.values()])

    def __call__(self, strings: Tensor) -> Tensor:
        hashes = tf.strings.to_hash_bucket_fast(strings, 1 << 62)
        at = self._pairs(hashes // _PAIR_BASE, hashes % _PAIR_BASE) + 1
        return select(tf.equal(tf.gather(self._words, at), strings), take(self._rows, at), -1)
