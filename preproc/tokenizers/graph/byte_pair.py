"""Byte-pair encoding: from words to symbols, and from merged symbols to tokens."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.decoding import token_bytes
from preproc.tokenizers.graph.merges import JOINED, Merges
from preproc.tokenizers.graph.pieces import Pieces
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
        self._model = model = spec.model
        self._unknown, self._exact_ends = spec.unknown, spec.sentencepiece_offsets
        tokens, rows, alphabet = model_tokens(spec, specials), merges(spec, specials), unicode.byte_alphabet()
        self._merges, self._byte_ids = Merges(rows), constant(byte_ids(spec))
        self._complete = model.byte_level and byte_ids(spec).min() >= 0
        self._drops = spec.unknown is None and not (self._complete or model.byte_fallback)
        self._spelled = constant([len(c.encode()) if model.byte_level else 1 for c in alphabet])
        self._pieces = None if model.ignore_merges else Pieces(tokens, rows, model.byte_level)
        self._whole = None
        if model.byte_level:
            if model.ignore_merges:
                letters = frozenset(alphabet)
                self._whole = WordTable(token_bytes([t if letters.issuperset(t) else "" for t in tokens]))
            return
        ids = [index for index, token in enumerate(tokens) if len(token) == 1]
        chars = unicode.code_points("".join(tokens[index] for index in ids))
        self._character_ids = CharacterTable.of(chars, np.array(ids), _MISSING)
        if model.ignore_merges:
            self._whole = WordTable([token.encode() for token in tokens])

    def pieces(self, words: Text) -> Text:
        """The words, cut further where that changes no token and no offset."""
        shifts_offsets = self._drops and words.spans is not None
        return self._pieces(words) if self._pieces and not shifts_offsets else words

    def __call__(self, words: Text) -> Tokens:
        symbols, splits, starts, ends = self._symbols(words)
        ids = self._merges(symbols, splits[:-1], splits[1:])
        at = where(ids > JOINED)
        starts, ends = take(starts, at), take(ends, after(at, tf.size(ids)) - 1)
        bounds = bounds_in_bytes(words, starts, ends, self._exact_ends)
        return Tokens(take(ids, at), count_below(at, splits), bounds)

    def _symbols(self, words: Text) -> tuple[Tensor, ...]:
        """The symbols, their splits by word, and the start and end of each in bytes."""
        strings = words.strings()
        data, splits = bytes_of(strings), splits_of(tf.strings.length(strings))
        size, symbols = tf.size(data), take(self._byte_ids, data)
        if self._complete and not self._whole:
            return symbols, splits, tf.range(size), tf.range(size) + 1
        if not self._model.byte_level:
            leads = where(tf.not_equal(tf.bitwise.bitwise_and(data, 0xC0), 0x80))
            known = self._character_ids(words.chars)
            by_character = scatter(leads, known, size, _CONTINUED)
            if self._model.byte_fallback:
                missing = take(known, owners_of(appended(leads, size))) < 0
                symbols = select(missing, symbols, by_character)
            else:
                symbols = by_character
        firsts = marks(splits, size + 1)[:-1]
        if self._whole:
            whole = take(self._whole(strings) - 1, owners_of(splits))
            symbols = select(whole < 0, symbols, select(firsts, whole, _CONTINUED))
        at = where(tf.not_equal(symbols, _CONTINUED))
        if self._unknown is not None and self._model.fuse_unknown:
            missing = tf.equal(take(symbols, at), _MISSING)
            at = take(at, where(~(missing & before(missing, False)) | take(firsts, at)))
        symbols, ends = take(symbols, at), after(at, size)
        if self._drops:
            kept = where(symbols >= 0)
            return take(symbols, kept), *self._closed_up(data, splits, take(at, kept), take(ends, kept))
        if self._unknown is not None:
            symbols = select(symbols < 0, self._unknown, symbols)
        return symbols, count_below(at, splits), at, ends

    def _closed_up(self, data: Tensor, splits: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, ...]:
        """The splits and ranges of the symbols that stay, moved left in the model's own spelling."""
        spelled, new_splits = splits_of(take(self._spelled, data)), count_below(starts, splits)
        packed = splits_of(take(spelled, ends) - take(spelled, starts))
        shifts = take(take(spelled, splits) - take(packed, new_splits), owners_of(new_splits))
        places = owners_of(spelled)
        return new_splits, take(places, packed[:-1] + shifts), take(places, packed[1:] + shifts - 1) + 1
