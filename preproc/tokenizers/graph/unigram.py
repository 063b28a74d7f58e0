"""Unigram: the lattice of the tokens in each word, and the tokens on its best path."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers.graph.tables import Strings, Trie
from preproc.tokenizers.graph.tensors import (
    Tensor,
    after,
    appended,
    before,
    constant,
    count_below,
    follow,
    owners_of,
    ranges,
    scatter,
    select,
    splits_of,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text, Tokens, bounds_of
from preproc.tokenizers.graph.utf8 import bounds_in_bytes, bytes_of, widths
from preproc.tokenizers.graph.viterbi import NO_EDGE, Lattice, best_lengths
from preproc.tokenizers.matching import byte_ids, model_tokens
from preproc.tokenizers.spec import Spec, Unigram


class UnigramModel:
    """The trie reads backwards. The longest token that ends at a position tells all the others that do."""

    def __init__(self, spec: Spec, specials: bool) -> None:
        assert isinstance(spec.model, Unigram)
        self._unknown, self._exact_ends = spec.unknown, spec.sentencepiece_offsets
        self._byte_ids = constant(byte_ids(spec)) if spec.model.byte_fallback else None
        keys = Strings.of([token[::-1] for token in model_tokens(spec, specials)])
        self._trie = Trie(keys)
        # In these tables, entry 0 is for a character that is no token. It is an ending of every token.
        self._lengths = constant(np.append(1, keys.lengths))
        self._scores = constant([spec.model.unknown_score, *spec.model.scores], np.int64)
        chains = [np.arange(-1, len(keys.lengths))]
        endings, shorter = [(chains[0] + 1, np.zeros_like(chains[0]))], np.append(self._trie.shorter, -1)
        owners, current = chains[0][1:] + 1, chains[0][1:]
        while len(owners):
            endings.append((owners, current + 1))
            going = shorter[current] >= 0
            owners, current = owners[going], shorter[current][going]
        owners, entries = map(np.concatenate, zip(*endings, strict=True))
        self._endings = constant(entries[np.argsort(owners, kind="stable")])
        self._ending_splits = constant(np.append(0, np.cumsum(np.bincount(owners))))

    def __call__(self, words: Text) -> Tokens:
        starts, ids = self._best_path(words)
        unknown = (ids < 0) | tf.equal(ids, self._unknown)
        kept = where(~(unknown & before(unknown, False)) | take(words.firsts(), starts))
        starts, ids = take(starts, kept), take(ids, kept)
        ends, splits = after(starts, words.size), count_below(starts, words.splits)
        if self._byte_ids is None:
            return Tokens(select(ids < 0, self._unknown, ids), splits, bounds_of(starts, ends))
        offsets = splits_of(widths(words.chars))
        starts, ends = take(offsets, starts), take(offsets, ends)
        at, parts = ranges(starts, select(ids < 0, ends, starts + 1))
        ids, starts, ends = (take(values, owners_of(parts)) for values in (ids, starts, ends))
        if self._exact_ends:
            starts, ends = at, select(ids < 0, at + 1, ends)
        ids = select(ids < 0, take(self._byte_ids, take(bytes_of(words.strings()), at)), ids)
        return Tokens(ids, take(parts, splits), bounds_in_bytes(words, starts, ends, self._exact_ends))

    def _best_path(self, words: Text) -> tuple[Tensor, Tensor]:
        """The start and id of each token, with -1 for a character that is none."""
        size = words.size
        index = tf.range(size)
        backwards = size - 1 - index
        longest = self._trie.longest(words.chars[::-1], backwards, size - words.spread(words.starts)) + 1
        distinct, rows = tf.unique(longest)
        at, splits = ranges(take(self._ending_splits, distinct), take(self._ending_splits, distinct + 1))
        entries, width = take(self._endings, at), tf.maximum(tf.reduce_max(take(self._lengths, distinct)), 1)
        cells, area = owners_of(splits) * width + take(self._lengths, entries) - 1, tf.size(distinct) * width
        scores = scatter(cells, take(self._scores, entries), area, tf.constant(NO_EDGE, tf.int64))
        # A token crosses each of its positions but the first. It starts no earlier than the longest one.
        opened = tf.math.unsorted_segment_sum(
            tf.ones_like(index), index + 1 - take(self._lengths, longest), size
        )
        uncrossed = where(tf.equal(tf.cumsum(opened, exclusive=True), index))
        lengths = best_lengths(Lattice(rows, tf.reshape(scores, [-1, width])), uncrossed)
        previous = index - lengths
        stops = take(scatter(uncrossed, True, size, False), previous + 1)
        lasts = follow(select(stops, size, previous), appended(uncrossed, size)[1:] - 1)
        lengths = take(lengths, lasts)
        ids = take(scatter(cells, entries, area, 0), take(rows, lasts) * width + lengths - 1) - 1
        return lasts + 1 - lengths, ids
