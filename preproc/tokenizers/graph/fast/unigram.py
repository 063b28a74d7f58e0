"""Unigram by TF Text's `FastSentencepieceTokenizer`, with a proof that its float32 sums did no harm."""

import math

import numpy as np
import tensorflow as tf
import tensorflow_text

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.fast.known_words import KnownWords
from preproc.tokenizers.graph.fast.mapping import Marks
from preproc.tokenizers.graph.fast.protos import protos
from preproc.tokenizers.graph.fast.translation import Translation, literal
from preproc.tokenizers.graph.tensors import (
    Encode,
    Rows,
    Tensor,
    appended,
    count_below,
    marks,
    matches,
    ranges,
    rarely,
    raw,
    replaced,
    select,
    take,
    where,
)
from preproc.tokenizers.spec import SCORE_SCALE, SPACE_MARK, Spec, Unigram

_EXACT_IN_FLOAT = 2**24
_COARSE = 512  # A larger unit allows longer words, but the runs then differ more often.
_MAX_LIMIT = 200  # The limit is a count in a regular expression.
_ABSORBING = 2.0**60
_MAX_SCORE = 32 * SCORE_SCALE
_COMMON_WORDS, _COMMON_ENDINGS = 8000, 5


class UnigramOp:
    """The op adds scores as float32, which is exact only for small integers.

    So each score is written as `n * coarse + fine`, and the op runs on both. A path that wins both runs wins
    on the true scores. Between words stand two tokens, one whose score swallows the total so far and one that
    takes it back to zero. The general path gets the words on which the runs differ, and those that are long.
    """

    @staticmethod
    def serves(spec: Spec, tokens: list[str]) -> bool:
        assert isinstance(spec.model, Unigram) and spec.unknown is not None
        scores = [abs(score) for score, token in zip(spec.model.scores, tokens, strict=True) if token]
        splits_at_marks = SPACE_MARK in tokens and not any(SPACE_MARK in token[1:] for token in tokens)
        return splits_at_marks and spec.unknown < len(tokens) and max(scores) < _MAX_SCORE

    def __init__(self, spec: Spec, tokens: list[str], alphabet: np.ndarray, spare: Marks) -> None:
        assert isinstance(spec.model, Unigram) and spec.unknown is not None
        self._size, self._unknown_token = len(tokens), tokens[spec.unknown]
        self._gap = f"{spare.first_spare}{spare.second_spare} "
        self._barred = alphabet | spec.model.byte_fallback
        self._barred[unicode.code_points("".join(token for token in tokens if len(token) == 1) + " ")] = False
        pieces = [""] * len(tokens)
        for token, index in {token: index for index, token in enumerate(tokens)}.items():
            if " " not in token and "\0" not in token:
                pieces[index] = token.replace(SPACE_MARK, " ")
        pieces[spec.unknown] = ""
        both, limit = _two_scores(np.array(spec.model.scores), np.array(list(map(len, pieces))))
        stand_in = literal(spare.stand_in)  # It scores 0, so it does not count.
        self.unsafe_alone = (f"(?:[^ {stand_in}]{stand_in}*){{{limit}}}",)
        pieces[spec.unknown] = spare.stand_in
        both = np.hstack([both, [[_ABSORBING, -_ABSORBING]] * 2])
        models = protos([*pieces, spare.first_spare, spare.second_spare], both, spare.stand_in)
        self._ops = list(map(tensorflow_text.FastSentencepieceTokenizer, models))
        words = _likely_words(pieces, spec.model.scores)
        strings = tf.constant(words)
        runs = self._runs(strings)
        doubts, nothing = self._doubts(strings, *runs), (runs[0][:0], tf.zeros(len(words) + 1, tf.int32))
        ids, splits = replaced(self._by_word(runs[0], len(words)), doubts, nothing)
        self._known = KnownWords(words, ids.numpy(), splits.numpy())

    def restricted(self, translation: Translation) -> Translation:
        """Makes the rows unsafe in which a character that is no token could be in one, or stand as bytes."""
        translation = translation.barring(np.flatnonzero(self._barred))
        spelled = self._unknown_token.removeprefix(SPACE_MARK)
        return translation.avoiding(literal(spelled)) if self._unknown_token else translation

    def one_row(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The ids, and whether they are in doubt, given that the image has no match of `unsafe_alone`."""
        one, other = self._runs(raw.StringSplit(input=image, delimiter=" ").values)
        return tf.gather_nd(one, raw.Where(condition=one < self._size)), ~_are_equal(one, other)

    def rows(self, images: Tensor, encode_words: Encode) -> Rows:
        def redo(words: Tensor, one: Tensor, other: Tensor, found: Rows) -> Rows:
            doubts = self._doubts(words, one, other)
            return replaced(found, doubts, encode_words(select(doubts, SPACE_MARK + words, "")))

        def solve(words: Tensor) -> Rows:
            one, other = self._runs(words)
            doubt = ~_are_equal(one, other) | tf.reduce_any(self._are_long(words))
            return rarely(doubt, redo, [words, one, other], self._by_word(one, tf.size(words)))

        places, words, _ = raw.StringSplit(input=images, delimiter=" ")
        ids, splits = self._known(words, solve)
        return ids, take(splits, count_below(places[:, 0], tf.range(tf.size(images, tf.int64) + 1)))

    def _runs(self, words: Tensor) -> list[Tensor]:
        text = raw.ReduceJoin(inputs=words, reduction_indices=0, keep_dims=True, separator=self._gap)
        return [op.tokenize(text).values for op in self._ops]

    def _by_word(self, run: Tensor, count: Tensor) -> Rows:
        """The ids of a run without the gaps, and their splits by word."""
        kept = where(run < self._size)
        gaps = where(run > self._size)
        starts = (tf.concat([[-1], gaps], 0) + 1)[:count] - tf.range(0, 2 * count, 2)
        return take(run, kept), appended(starts, tf.size(kept))

    def _are_long(self, words: Tensor) -> Tensor:
        return matches(words, *self.unsafe_alone)

    def _doubts(self, words: Tensor, one: Tensor, other: Tensor) -> Tensor:
        count = tf.size(words)
        (ids, splits), (other_ids, other_splits) = (self._by_word(run, count) for run in (one, other))
        at, _ = ranges(other_splits[:-1], other_splits[:-1] + splits[1:] - splits[:-1])
        differences = where(tf.not_equal(ids, take(tf.concat([other_ids, ids], 0), at)))
        return marks(count_below(splits[1:], differences, inclusive=True), count) | self._are_long(words)


def _are_equal(one: Tensor, other: Tensor) -> Tensor:
    """For two runs, which spell one text: if one begins with the other, they are equal."""
    return tf.reduce_all(tf.equal(one, tf.slice(tf.concat([other, one], 0), [0], tf.shape(one))))


def _two_scores(scores: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, int]:
    """The coarse and the fine scores, and how many characters a word may have for their sums to be exact."""
    used = lengths > 0
    unit = math.gcd(_COARSE, int(np.gcd.reduce(scores[used])))
    coarse = (scores + _COARSE // 2) // _COARSE
    both = np.stack([coarse, coarse + (scores - _COARSE * coarse) // unit])
    # Adding the same for each character changes no winner, and keeps the totals near 0.
    rates = coarse[used] / lengths[used]
    both = (both - lengths * int((rates.min() + rates.max()) / 2)) * used
    return both, min(int(_EXACT_IN_FLOAT / ((np.abs(both[:, used]) / lengths[used]).max() + 1)), _MAX_LIMIT)


def _likely_words(pieces: list[str], scores: tuple[int, ...]) -> list[bytes]:
    """The tokens that begin a word, and the likeliest of them with each of the likeliest other tokens."""
    ranked = [pieces[index] for index in np.argsort(np.negative(scores)).tolist()]
    words = [piece[1:] for piece in ranked if piece.startswith(" ") and piece != " "]
    endings = [piece for piece in ranked if piece > "!"][:_COMMON_ENDINGS]
    words += [word + ending for word in ["", *words[:_COMMON_WORDS]] for ending in endings]
    return [word.encode() for word in words] or [b"!"]
