"""Finds fixed strings in text: leftmost, then longest, with no overlap."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from preproc.tokenizers.graph.tables import CharacterTable, Strings, Trie
from preproc.tokenizers.graph.tensors import Tensor, after, constant, count_below, follow, take, where
from preproc.tokenizers.graph.text import Text

_FIRST, _SECOND, _ALONE = 1, 2, 4


class Matches(NamedTuple):
    """Ranges of characters, in order, and the index of the string in each."""

    starts: Tensor
    ends: Tensor
    keys: Tensor

    def at(self, indices: Tensor) -> "Matches":
        return Matches(*(take(field, indices) for field in self))


class Finder:
    """A set of strings to look for. The last `preferred` of them beat the others, even longer ones."""

    def __init__(self, keys: Strings, preferred: int = 0) -> None:
        self.trie = Trie(keys)
        winners, prefixes = np.arange(len(keys.lengths)), self.trie.shorter
        least = len(keys.lengths) - preferred
        while (prefixes >= 0).any():
            winners = np.where((winners < least) & (prefixes >= least), prefixes, winners)
            prefixes = np.where(prefixes >= 0, self.trie.shorter[prefixes], -1)
        self._winners = constant(winners)
        self._lengths = constant(keys.lengths)
        starts, lengths = keys.starts, keys.lengths
        roles = np.zeros(0x110000, np.int32)
        roles[keys.chars[starts[lengths > 1]]] |= _FIRST
        roles[keys.chars[starts[lengths > 1] + 1]] |= _SECOND
        roles[keys.chars[starts[lengths == 1]]] |= _ALONE
        self._roles = CharacterTable(roles)

    def candidates(self, text: Text) -> Tensor:
        """The positions whose first two characters could begin a key."""
        roles = self._roles(text.chars)
        wanted = tf.bitwise.right_shift(tf.bitwise.bitwise_and(after(roles, 0), _SECOND), 1) + _ALONE
        return where(tf.bitwise.bitwise_and(roles, wanted) > 0)

    def find(self, text: Text, candidates: Tensor) -> Matches:
        keys = self.trie.longest(text.chars, candidates, take(text.ends, text.pieces_at(candidates)))
        found = where(keys >= 0)
        starts, keys = take(candidates, found), take(self._winners, take(keys, found))
        ends = starts + take(self._lengths, keys)
        first = tf.range(tf.minimum(tf.size(starts), 1))
        return Matches(starts, ends, keys).at(follow(count_below(starts, ends), first))
