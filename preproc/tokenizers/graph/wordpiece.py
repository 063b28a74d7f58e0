"""WordPiece: the longest token at every position, and then the path through them."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers.graph.tables import Strings, Trie
from preproc.tokenizers.graph.tensors import (
    constant,
    count_below,
    follow,
    integers,
    marks,
    select,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text, Tokens, bounds_of
from preproc.tokenizers.matching import model_tokens
from preproc.tokenizers.spec import Spec, WordPiece


class WordPieceModel:
    def __init__(self, spec: Spec, specials: bool) -> None:
        assert isinstance(spec.model, WordPiece)
        tokens, prefix = model_tokens(spec, specials), spec.model.prefix
        inner = [index for index, token in enumerate(tokens) if token.startswith(prefix)]
        keys = Strings.of([*tokens, *(tokens[index][len(prefix) :] for index in inner)])
        self._trie = Trie(keys, roots=np.arange(len(keys.lengths)) >= len(tokens))
        # Each table begins with an entry for "no token".
        self._ids = constant([-1, *range(len(tokens)), *inner])
        self._lengths = constant(np.append(0, keys.lengths))
        self._unknown, self._limit = spec.unknown, min(spec.model.max_characters, tf.int32.max)

    def __call__(self, words: Text) -> Tokens:
        index, limits, firsts = tf.range(words.size), words.spread(words.ends), words.firsts()
        keys = self._trie.longest(words.chars, index, limits, integers(~firsts)) + 1
        ends = index + take(self._lengths, keys)
        starts = follow(select((keys > 0) & (ends < limits), ends, words.size), words.starts)
        stuck = take(starts, where(tf.equal(take(keys, starts), 0)))
        unknown = words.spread(
            marks(words.pieces_at(stuck), tf.size(words.owners)) | (words.lengths > self._limit)
        )
        starts = take(starts, where(take(firsts | ~unknown, starts)))
        unknown = take(unknown, starts)
        ids = select(unknown, self._unknown, take(self._ids, take(keys, starts)))
        ends = select(unknown, take(limits, starts), take(ends, starts))
        return Tokens(ids, count_below(starts, words.splits), bounds_of(starts, ends))
