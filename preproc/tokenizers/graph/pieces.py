"""Cutting long words where no merge can cross. The pieces are short, and they recur."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tables import CharacterTable, PairTable, Strings
from preproc.tokenizers.graph.tensors import marks, ranges, take, where
from preproc.tokenizers.graph.text import Text

_LONG = 16
_UNKNOWN = -1


class Pieces:
    """For a `BytePair` model with these `tokens`, and these rows of `matching.merges`."""

    def __init__(self, tokens: list[str], merges: np.ndarray, byte_level: bool) -> None:
        spelled = Strings.of(tokens)
        chars, starts, lengths = np.append(spelled.chars, 0), spelled.starts, spelled.lengths
        self._joinable = PairTable(chars[(starts + lengths - 1)[merges[:, 0]]], chars[starts[merges[:, 1]]])
        symbols = np.full(unicode.SIZE, _UNKNOWN, np.int32)
        symbols[chars[starts[lengths == 1]]] = chars[starts[lengths == 1]]
        edges = [symbols]
        if byte_level:
            edges = [symbols[unicode.code_points(unicode.byte_alphabet())][each] for each in _edge_bytes()]
        tables = list(map(CharacterTable, edges))
        self._first, self._last = tables[0], tables[-1]

    def __call__(self, words: Text) -> Text:
        long = where(words.lengths > _LONG)
        at, _ = ranges(take(words.starts, long) + 1, take(words.ends, long))
        lefts, rights = self._last(take(words.chars, at - 1)), self._first(take(words.chars, at))
        apart = tf.equal(self._joinable(lefts, rights), 0) & (tf.minimum(lefts, rights) > _UNKNOWN)
        splits = where(marks(tf.concat([words.splits, take(at, where(apart))], 0), words.size + 1))
        return words._replace(splits=splits, owners=None)


def _edge_bytes() -> tuple[np.ndarray, np.ndarray]:
    """The first and the last byte of each character's UTF-8."""
    codes = np.arange(unicode.SIZE, dtype=np.int32)
    single, double, triple, quadruple = np.split(codes, [0x80, 0x800, 0x10000])
    firsts = np.concatenate([single, 0xC0 | double >> 6, 0xE0 | triple >> 12, 0xF0 | quadruple >> 18])
    return firsts, np.where(codes < 0x80, codes, 0x80 | codes & 0x3F)
