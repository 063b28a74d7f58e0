"""The general path from text to ids and offsets: every stage of a spec, over flat code points."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers.decoding import edge_spaces
from preproc.tokenizers.graph.added import AddedTokens, Words
from preproc.tokenizers.graph.byte_pair import BytePairModel
from preproc.tokenizers.graph.normalizers import normalizers
from preproc.tokenizers.graph.splitters import splitter
from preproc.tokenizers.graph.tensors import (
    Tensor,
    constant,
    count_below,
    integers,
    marks,
    owners_of,
    ranges,
    select,
    splits_of,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text, Tokens, bounds_of
from preproc.tokenizers.graph.unigram import UnigramModel
from preproc.tokenizers.graph.wordpiece import WordPieceModel
from preproc.tokenizers.matching import Pattern
from preproc.tokenizers.spec import SPACE_MARK, Spec

_MODELS: dict[type, Callable[[Spec, bool], Callable[[Text], Tokens]]] = {
    parts.WordPiece: WordPieceModel,
    parts.BytePair: BytePairModel,
    parts.Unigram: UnigramModel,
}


class Encoder:
    def __init__(self, spec: Spec, specials: bool, *patterns: list[Pattern]) -> None:
        self._spec = spec
        self._raw_tokens, self._normalized_tokens = (AddedTokens(each) if each else None for each in patterns)
        self._normalizers = normalizers(spec.normalizers)
        self._splitters = list(map(splitter, spec.splitters))
        self._model = (
            None if isinstance(spec.model, parts.Codepoints) else _MODELS[type(spec.model)](spec, specials)
        )
        self._needs_origins = any(
            isinstance(s, parts.Metaspace) and s.prepend == "first" for s in spec.splitters
        )

    def ids(self, strings: Tensor) -> tuple[Tensor, Tensor]:
        """The flat ids of these rows, and their splits."""
        words = self._encode(Text.of(strings, self._needs_origins))
        return words.ids, take(words.splits, count_below(words.owners, tf.range(tf.size(strings) + 1)))

    def ids_of_words(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """The flat ids of these words, which need no normalizing or splitting, and their splits."""
        filled = where(tf.not_equal(words, ""))
        tokens = self._tokenize(Text.of(tf.gather(words, filled)))
        return tokens.ids, take(tokens.splits, count_below(filled, tf.range(tf.size(words) + 1)))

    def offsets(self, strings: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The flat ids, starts, ends and word ids of these rows, and their splits."""
        spec, words = self._spec, self._encode(Text.of(strings, with_spans=True))
        word_splits = count_below(words.owners, tf.range(tf.size(strings) + 1))
        splits = take(words.splits, word_splits)
        rows, size = owners_of(splits), tf.size(words.ids)
        firsts = marks(splits, size + 1)[:-1]
        word_ids = owners_of(words.splits) - take(word_splits, rows)
        if spec.sentencepiece_offsets:
            marked = constant([token.startswith(SPACE_MARK) for token in spec.tokens], bool)
            opened = splits_of(integers(take(marked, words.ids) | marks(words.splits, size + 1)[:-1]))
            word_ids = opened[1:] - 1 - take(take(opened, splits), rows)
        starts, ends, left, right = tf.unstack(words.offsets, 4, 1)
        if spec.trim:
            leading, trailing = (take(constant(counts), words.ids) for counts in edge_spaces(spec))
            blank = take(
                constant(np.equal(edge_spaces(spec)[0], list(map(len, spec.tokens))), bool), words.ids
            )
            leading += left + integers(blank) * right
            trailing += right + integers(blank) * left
            if spec.trim.keep_prefix:
                leading = select((firsts | tf.equal(starts, 0)) & tf.equal(leading, 1), 0, leading)
            starts = select(leading > 0, tf.minimum(starts + leading, ends), starts)
            ends = select((trailing > 0) & (ends >= trailing), tf.maximum(ends - trailing, starts), ends)
        return words.ids, starts, ends, word_ids, splits

    def _encode(self, rows: Text) -> Words:
        return self._raw_tokens.around(rows, self._normalize) if self._raw_tokens else self._normalize(rows)

    def _normalize(self, text: Text) -> Words:
        for stage in self._normalizers:
            text = stage(text)
        return (
            self._normalized_tokens.around(text, self._split)
            if self._normalized_tokens
            else self._split(text)
        )

    def _split(self, text: Text) -> Words:
        text = text.cut(take(text.starts, where(text.lengths > 0)))
        for stage in self._splitters:
            text = stage(text)
        tokens = self._tokenize(text)
        offsets = None
        if text.spans is not None:
            offsets = tf.pad(take(tf.reshape(text.spans, [-1]), tokens.bounds), [(0, 0), (0, 2)])
        return Words(tokens.ids, offsets, tokens.splits, text.owners)

    def _tokenize(self, words: Text) -> Tokens:
        """Runs the model once on each distinct word, or piece of one."""
        if self._model is None:
            return Tokens(
                words.chars, words.splits, bounds_of(tf.range(words.size), tf.range(words.size) + 1)
            )
        pieces = self._model.pieces(words) if isinstance(self._model, BytePairModel) else words
        strings, kinds = tf.unique(pieces.strings())
        distinct = Text.of(strings)
        tokens = self._model(distinct)
        at, splits = ranges(take(tokens.splits, kinds), take(tokens.splits, kinds + 1))
        shifts = take(2 * (pieces.starts - take(distinct.splits, kinds)), owners_of(splits))
        if pieces is not words:
            splits = take(splits, count_below(pieces.splits, words.splits))
        return Tokens(take(tokens.ids, at), splits, take(tokens.bounds, at) + shifts[:, None])
