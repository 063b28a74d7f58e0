"""A faster way to the ids of WordPiece and Unigram, for the rows on which it is sure to be right."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph import text_ops
from preproc.tokenizers.graph.tables import WordTable
from preproc.tokenizers.graph.tensors import (
    Tensor,
    branch,
    constant,
    count_below,
    marks,
    ranges,
    raw,
    scatter,
    select,
    take,
    where,
)
from preproc.tokenizers.graph.text_ops import Solved
from preproc.tokenizers.graph.translation import Translation, image, literal, translate
from preproc.tokenizers.matching import Pattern, model_tokens
from preproc.tokenizers.spec import SPACE_MARK, Spec

Encode = Callable[[Tensor], tuple[Tensor, Tensor]]
_MAX_PATTERN = 50_000
_SURROGATES = slice(0xD800, 0xE000)


def find_shortcut(spec: Spec, specials: bool, raw: list[Pattern], normalized: list[Pattern]) -> "Shortcut | None":
    """The shortcut for a spec with these added tokens, if it has one."""
    model = spec.model
    if not isinstance(model, parts.WordPiece | parts.Unigram) or spec.unknown is None:
        return None
    translation = translate(spec, raw, normalized)
    if translation is None or len("".join(translation.unsafe_before + translation.unsafe_after)) > _MAX_PATTERN:
        return None
    tokens = model_tokens(spec, specials)
    if isinstance(model, parts.WordPiece):
        if not model.prefix or " " in model.prefix or not model.max_characters:
            return None
        if model.prefix in image(translation.table, model.prefix) or not model.prefix.isascii():
            translation = translation.avoiding(literal(model.prefix))
        op = text_ops.WordPieceOp(tokens, model.prefix, spec.unknown, model.max_characters)
        return Shortcut(translation, op, [token for token in tokens if not token.startswith(model.prefix)])
    if SPACE_MARK not in tokens or any(SPACE_MARK in token[1:] for token in tokens):
        return None
    singles = unicode.code_points("".join(token for token in tokens if len(token) == 1) + " ")
    others = np.arange(unicode.SIZE) if model.byte_fallback else unicode.code_points("".join(tokens))
    translation = translation.barring(np.setdiff1d(others, singles))
    if spec.unknown < len(tokens) and tokens[spec.unknown]:
        translation = translation.avoiding(literal(tokens[spec.unknown].removeprefix(SPACE_MARK)))
    words = [token[1:] for token in tokens if token.startswith(SPACE_MARK)]
    return Shortcut(translation, text_ops.UnigramOp(tokens, model.scores, spec.unknown), words)


class Shortcut:
    """Splits rows into words by a `Translation`, and has an op `solve` them.

    In a batch, those of `candidates` that are one token are looked up instead, and the rest solved once each.
    """

    def __init__(self, translation: Translation, solve: Callable[[Tensor], Solved], candidates: list[str]) -> None:
        table, unsafe, *patterns = translation.barring([0])
        unsafe[table.keys[text_ops.image_bytes(table) > text_ops.MAX_IMAGE_BYTES]] = unsafe[_SURROGATES] = True
        edges = np.flatnonzero(np.diff(~unsafe, prepend=False, append=False)).reshape(-1, 2)
        self._safe = "[" + "".join(f"\\x{{{start:X}}}-\\x{{{end - 1:X}}}" for start, end in edges) + "]*"
        self._unsafe = [each and f"(?s).*(?:{'|'.join(each)}).*" for each in patterns]
        self._mapper, self._solve = text_ops.character_mapper(table), solve
        words = [word.encode() for word in candidates if word and "\0" not in word] or [b"a"]
        ids, splits, doubts = (tensor.numpy() for tensor in solve(tf.constant(words)))
        single = np.setdiff1d(np.flatnonzero(np.diff(splits) == 1), doubts)
        self._words = WordTable([words[index] for index in single.tolist()])
        self._ids = constant(np.append(0, ids[splits[single]]))

    def __call__(self, rows: Tensor, encode: Encode) -> tuple[Tensor, Tensor]:
        """The flat ids and their row splits. `encode` gives them for the rows that are in doubt."""
        images = self._mapper.normalize(rows)
        safe = raw.StaticRegexFullMatch(input=rows, pattern=self._safe)
        for strings, pattern in zip((rows, images), self._unsafe, strict=True):
            if pattern:
                safe &= ~raw.StaticRegexFullMatch(input=strings, pattern=pattern)
        if rows.shape == [1]:
            ids, _, doubts = self._solve(raw.StringSplit(input=images, delimiter=" ").values)
            sure = tf.squeeze(safe, 0) & tf.equal(tf.size(doubts), 0)
            ids = branch(sure, lambda: ids, lambda: encode(rows)[0])
            return ids, tf.stack([0, tf.size(ids)])
        places, words, _ = raw.StringSplit(input=select(safe, images, ""), delimiter=" ")
        owners, count = tf.cast(places[:, 0], tf.int32), tf.size(rows)
        ids, splits, doubts = self._look_up(words)
        splits = take(splits, count_below(owners, tf.range(count + 1)))
        doubtful = ~safe | marks(take(owners, doubts), count)

        def redo() -> tuple[Tensor, Tensor]:
            more, more_splits = encode(select(doubtful, rows, ""))
            more_splits += tf.size(ids)
            starts, ends = (select(doubtful, more_splits[part], splits[part]) for part in (np.s_[:-1], np.s_[1:]))
            at, new_splits = ranges(starts, ends)
            return take(tf.concat([ids, more], 0), at), new_splits

        return branch(tf.reduce_any(doubtful), redo, lambda: (ids, splits))

    def _look_up(self, words: Tensor) -> Solved:
        entries, count = self._words(words), tf.size(words)
        missed = where(tf.equal(entries, 0))
        distinct, kinds = tf.unique(tf.gather(words, missed))
        ids, splits, doubts = self._solve(distinct)
        # Each word's ids are a range of these: the solved ones, then one for each word.
        pool = tf.concat([ids, take(self._ids, entries)], 0)
        own, first = tf.range(count) + tf.size(ids), take(splits, kinds)
        starts = tf.minimum(own, scatter(missed, first, count, tf.int32.max))
        at, word_splits = ranges(starts, starts + scatter(missed, take(splits, kinds + 1) - first, count, 1))
        return Solved(take(pool, at), word_splits, take(missed, where(take(marks(doubts, tf.size(distinct)), kinds))))
