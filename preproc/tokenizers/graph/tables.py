"""Lookups in constant tensors. `tf.lookup` tables are resources, which a SavedModel would have to track."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tensors import (
    Tensor,
    constant,
    integers,
    repeat_while,
    scatter,
    select,
    take,
    where,
)

_BLOCK_BITS = 7
_BLOCK = 1 << _BLOCK_BITS
_PAIR_BASE = 1 << 32
GOLDEN = 0x9E3779B97F4A7C15 - 2**64


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a matrix, and the index of each row among them. `np.unique` takes far longer."""
    distinct: dict[bytes, int] = {}
    kinds = np.array([distinct.setdefault(row.tobytes(), len(distinct)) for row in rows])
    return np.frombuffer(b"".join(distinct), rows.dtype).reshape(len(distinct), -1), kinds


class CharacterTable:
    """An int32 for each code point. Equal blocks are stored once, which keeps it in the cache."""

    def __init__(self, values: np.ndarray) -> None:
        rows, kinds = distinct_rows(values.astype(np.int32).reshape(-1, _BLOCK))
        self._shifts = constant((kinds - np.arange(len(kinds))) * _BLOCK)
        self._values = constant(rows.ravel())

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


class _PerfectHash:
    """Gives each of some distinct int64 keys its entry, counted from 1, and any other key an arbitrary one.

    A multiplicative hash picks a bucket. Each bucket has a multiplier of its own, which was drawn until its
    keys fell into free slots.
    """

    def __init__(self, keys: np.ndarray, entries: np.ndarray) -> None:
        self._bucket_bits = max(1, len(keys).bit_length() - 1)
        self._slot_bits = max(1, (len(keys) * 3 // 2).bit_length())
        multipliers, slots = (
            np.ones(1 << self._bucket_bits, np.int64),
            np.zeros(1 << self._slot_bits, np.int32),
        )
        # No multiplier moves the key 0, so it gets its slot first.
        slots[top_bits(keys[keys == 0], self._slot_bits)] = entries[keys == 0]
        keys, entries = keys[keys != 0], entries[keys != 0]
        buckets = top_bits(keys * GOLDEN, self._bucket_bits)
        random, crowds = np.random.default_rng(0), np.bincount(buckets)[buckets]
        for crowd in np.unique(crowds)[::-1]:
            members = np.flatnonzero(crowds == crowd)
            waiting = members[np.argsort(buckets[members])].reshape(-1, crowd)
            while len(waiting):
                drawn = random.integers(-(2**63), 2**63, len(waiting)) | 1
                places = top_bits(keys[waiting] * drawn[:, None], self._slot_bits)
                free = (slots[places] == 0).all(1)
                claims, claimants = places[free], entries[waiting[free]]
                slots[claims] = claimants
                won = (slots[claims] == claimants).all(1)
                slots[claims] = 0
                slots[claims[won]] = claimants[won]
                free[free] = won
                multipliers[buckets[waiting[free, 0]]] = drawn[free]
                waiting = waiting[~free]
        self._multipliers, self._slots = constant(multipliers, np.int64), constant(slots)

    def __call__(self, keys: Tensor) -> Tensor:
        multipliers = take(self._multipliers, top_bits(keys * GOLDEN, self._bucket_bits))
        return take(self._slots, top_bits(keys * multipliers, self._slot_bits))


def top_bits(values: Any, bits: int) -> Any:
    """The top bits of int64 values, as a number from 0 up. For NumPy and TF alike."""
    shift = tf.bitwise.right_shift if tf.is_tensor(values) else np.right_shift
    return shift(values, 64 - bits) + (1 << (bits - 1))


class PairTable:
    """Finds a pair of numbers in two columns. If a pair has two rows, the later one counts."""

    def __init__(self, lefts: np.ndarray, rights: np.ndarray) -> None:
        keys = lefts.astype(np.int64) * _PAIR_BASE + rights
        distinct, from_end = np.unique(keys[::-1], return_index=True)
        self._hash, self._keys = (
            _PerfectHash(distinct, len(keys) - from_end),
            constant(np.append(0, keys), np.int64),
        )

    def __call__(self, lefts: Tensor, rights: Tensor) -> Tensor:
        """The rows, counted from 1, with 0 for a pair that has none."""
        keys = tf.cast(lefts, tf.int64) * _PAIR_BASE + tf.cast(rights, tf.int64)
        entries = self._hash(keys)
        return entries * integers(tf.equal(take(self._keys, entries), keys))


class WordTable:
    """Finds whole strings in a list. Of twins, the last counts."""

    def __init__(self, words: Sequence[bytes]) -> None:
        self._words = tf.constant([b"", *words])
        distinct, from_end = np.unique(_fingerprints(self._words).numpy()[:0:-1], return_index=True)
        self._hash = _PerfectHash(distinct, len(words) - from_end)

    def __call__(self, strings: Tensor) -> Tensor:
        """Their places, counted from 1, with 0 for a string that has none."""
        entries = self._hash(_fingerprints(strings))
        return entries * integers(tf.equal(tf.gather(self._words, entries), strings))


def _fingerprints(strings: Tensor) -> Tensor:
    """TF promises that these never change."""
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)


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
            found = edges > 0
            nodes = select(found, edges + (self._ROOTS - 1), nodes)
            at += 1
            going = found & (at < take(limits, walks))
            on, off = where(going), where(~going)
            ended = tf.concat([seen, take(walks, off)], 0), tf.concat([deepest, take(nodes, off)], 0)
            return take(walks, on), take(nodes, on), take(at, on), *ended

        none = tf.zeros([0], tf.int32)
        state = tf.range(count), tf.zeros_like(starts) if roots is None else roots, starts, none, none
        *_, seen, deepest = repeat_while(lambda walks, *_: tf.size(walks) > 0, step, *state)
        return take(self._longest, scatter(seen, deepest, count, 0))
