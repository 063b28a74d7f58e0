"""A hash table keyed by two numbers, and the trie that is made of one.

Each slot is a key and a value, and 0 means none. In a trie the key is a node and a code point, and the slot
stands for the child node.
"""

from collections.abc import Sequence

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import scrambled
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.unicode import code_points

ROOT = -1
"""The node of the empty text. Other nodes are slots."""

_GOLDEN = -0x61C8864680B583EB  # 2**64 divided by the golden ratio


@inline
def _key(first: int, second: int) -> int:
    return (first + 2) << 24 | second


@inline
def find(table: Words, first: int, second: int) -> int:
    """The slot of a pair, or the empty one where it would go: `table[slot]` tells.

    The value is next to it.
    """
    key, mask = _key(first, second), len(table) - 2
    slot = scrambled(key, _GOLDEN) >> 4 & mask
    # "Neither this key nor empty" as one test, which is nearly always false and so is well predicted.
    while min(table[slot] ^ key, table[slot]):
        slot = slot + 2 & mask
    return slot


@kernel
def _add_paths(table: Words, starts: Ints, steps: Ints, lengths: Ints, values: Words) -> int:
    """Stores each value at the end of its path. Returns 0 if that would fill over half of the table."""
    position = used = 0
    for path in range(len(lengths)):
        node = starts[path]
        for index in range(position, position + lengths[path]):
            slot = find(table, node, steps[index])
            if not table[slot]:
                table[slot] = _key(node, steps[index])
                used += 1
                if 4 * used > len(table):
                    return 0
            node = slot
        if lengths[path]:
            table[node + 1] = values[path]
        position += lengths[path]
    return 1


def _build(starts: np.ndarray, steps: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> np.ndarray:
    arrays = [np.ascontiguousarray(array, np.int32) for array in (starts, steps, lengths)]
    size = 4 << max(len(values), 2).bit_length()
    while not _add_paths.call(
        table := np.zeros(size, np.int64), *arrays, np.ascontiguousarray(values, np.int64)
    ):
        size *= 2
    return table


def pair_table(first: np.ndarray, second: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A table of these pairs. Of two equal pairs, the later counts."""
    return _build(first, second, np.ones(len(first)), values)


def trie(texts: Sequence[str], values: np.ndarray) -> np.ndarray:
    """A trie with a value for each text that is not empty. Of two equal texts, the later counts."""
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    return _build(np.full(len(texts), ROOT), code_points("".join(texts)), lengths, values)


@inline
def longest_match(table: Words, node: int, text: Words, start: int, mask: int) -> tuple[int, int]:
    """The value of the longest text that goes on from `node` as `text[start:] & mask` does, and its end."""
    value, end = 0, start
    for index in range(start, len(text)):
        node = find(table, node, text[index] & mask)
        if not table[node]:
            break
        if table[node + 1]:
            value, end = table[node + 1], index + 1
    return value, end
