"""Byte-pair encoding: from words to symbols, and from merged symbols to tokens."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.decoding import token_bytes
from preproc.tokenizers.graph.merges import JOINED, Merges
from preproc.tokenizers.graph.tables import CharacterTable, WordTable
from preproc.tokenizers.graph.tensors import (
    Tensor,
    after,
    appended,
    before,
    constant,
    count_below,
    marks,
    owners_of,
    scatter,
    select,
    splits_of,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text, Tokens
from preproc.tokenizers.graph.utf8 import bounds_in_bytes, bytes_of
from preproc.tokenizers.matching import byte_ids, merges, model_tokens
from preproc.tokenizers.spec import BytePair, Spec

_MISSING, _CONTINUED = -1, -2


class BytePairModel:
    def __init__(self, spec: Spec, specials: bool) -> None:
        assert isinstance(spec.model, BytePair)
        self._model, self._unknown, self._exact_ends = spec.model, spec.unknown, spec.sentencepiece_offsets
        self._merges = Merges(merges(spec, specials))
        self._byte_ids = constant(byte_ids(spec))
        self._complete = spec.model.byte_level and byte_ids(spec).min() >= 0
        tokens = model_tokens(spec, specials)
        if not spec.model.byte_level:
            ids = [index for index, token in enumerate(tokens) if len(token) == 1]
            self._character_ids = CharacterTable.of(
                np.array([ord(tokens[i]) for i in ids], int), np.array(ids), _MISSING
            )
        self._whole = None
        if spec.model.ignore_merges:
            alphabet = frozenset(unicode.byte_alphabet())
            if spec.model.byte_level:
                keys = token_bytes(tuple(token if alphabet.issuperset(token) else "" for token in tokens))
            else:
                keys = [token.encode() for token in tokens]
            self._whole = WordTable(keys)

    def __call__(self, words: Text) -> Tokens:
        strings = words.strings()
        byte_splits = splits_of(tf.strings.length(strings))
        symbols, splits, offsets, sizes = self._symbols(words, bytes_of(strings), byte_splits, strings)
        ids = self._merges(symbols, splits[:-1], splits[1:])
        at = where(ids > JOINED)
        lasts = after(at, tf.size(ids)) - 1
        starts, ends = take(offsets, at), take(offsets + sizes, lasts)
        return Tokens(
            take(ids, at), count_below(at, splits), bounds_in_bytes(words, starts, ends, self._exact_ends)
        )

    def _symbols(self, words: Text, data: Tensor, splits: Tensor, strings: Tensor) -> tuple[Tensor, ...]:
        """The symbols, their splits by word, and the offset and size of each in bytes."""
        size = tf.size(data)
        index = tf.range(size)
        symbols = take(self._byte_ids, data)
        if self._complete and not self._whole:
            return symbols, splits, index, tf.ones_like(index)
        if not self._model.byte_level:
            leads = where(tf.not_equal(tf.bitwise.bitwise_and(data, 0xC0), 0x80))
            known = self._character_ids(words.chars)
            by_character = scatter(leads, known, size, _CONTINUED)
            if self._model.byte_fallback:
                missing = take(known, owners_of(appended(leads, size))) < 0
                symbols = select(missing, symbols, by_character)
            else:
                symbols = by_character
        firsts, owners = marks(splits, size + 1)[:-1], owners_of(splits)
        if self._whole:
            whole = take(self._whole(strings) - 1, owners)
            symbols = select(whole < 0, symbols, select(firsts, whole, _CONTINUED))
        at = where(tf.not_equal(symbols, _CONTINUED))
        if self._unknown is not None and self._model.fuse_unknown:
            missing = tf.equal(take(symbols, at), _MISSING)
            at = take(at, where(~(missing & before(missing, False)) | take(firsts, at)))
        symbols, sizes = take(symbols, at), after(at, size) - at
        if self._unknown is not None:
            return select(symbols < 0, self._unknown, symbols), count_below(at, splits), at, sizes
        kept = where(symbols >= 0)
        at, sizes = take(at, kept), take(sizes, kept)
        packed, new_splits = splits_of(sizes), count_below(at, splits)
        offsets = packed[:-1] + take(splits - take(packed, new_splits), take(owners, at))
        return take(symbols, kept), new_splits, offsets, sizes
