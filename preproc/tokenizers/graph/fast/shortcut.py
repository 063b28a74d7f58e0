"""Which rows take the fast path, and how the others are put back among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph.fast.mapping import Marks, character_mapper
from preproc.tokenizers.graph.fast.translation import literal, translate
from preproc.tokenizers.graph.fast.unigram import UnigramOp
from preproc.tokenizers.graph.fast.wordpiece import WordPieceOp
from preproc.tokenizers.graph.tensors import Encode, Rows, Tensor, matches, rarely, replaced, select
from preproc.tokenizers.matching import Pattern, model_tokens
from preproc.tokenizers.spec import Spec

_OPS: dict[type, type[WordPieceOp | UnigramOp]] = {parts.WordPiece: WordPieceOp, parts.Unigram: UnigramOp}
_MAX_PATTERN = 50_000


def find_shortcut(
    spec: Spec, specials: bool, raw: list[Pattern], normalized: list[Pattern]
) -> "Shortcut | None":
    """The shortcut for a spec with these added tokens, if it has one."""
    kind = _OPS.get(type(spec.model))
    if kind is None or (translation := translate(spec, raw, normalized)) is None:
        return None
    tokens = model_tokens(spec, specials)
    alphabet = np.zeros(unicode.SIZE, bool)
    alphabet[unicode.code_points("".join(tokens) + " ")] = True
    spare = [chr(code) for code in (*range(1, 9), *range(14, 28), 127) if not alphabet[code]]
    patterns = "".join(translation.unsafe_before + translation.unsafe_after)
    if len(spare) < len(Marks._fields) or len(patterns) > _MAX_PATTERN or not kind.serves(spec, tokens):
        return None
    marks = Marks(*spare[: len(Marks._fields)])
    op = kind(spec, tokens, alphabet, marks)
    # An added token cannot be found in an image once its characters are replaced. No op can match a NUL.
    added = unicode.code_points("".join(pattern.text for pattern in normalized if pattern.active))
    translation = translation.barring([*added[~alphabet[added]], *([0] if alphabet[0] else [])])
    table, unsafe, unsafe_before, unsafe_after = op.restricted(translation)
    mapper = character_mapper(table, alphabet, unsafe, marks)
    return mapper and Shortcut(mapper, op, unsafe_before, (literal(marks.warning), *unsafe_after))


@dataclass(frozen=True)
class Shortcut:
    """Gives `op` the images of rows, unless a row or its image has a match of one of the unsafe patterns."""

    mapper: Callable[[Tensor], Tensor]
    op: WordPieceOp | UnigramOp
    unsafe_before: tuple[str, ...]
    unsafe_after: tuple[str, ...]

    def __call__(self, rows: Tensor, encode_rows: Encode, encode_words: Encode) -> Rows:
        """The flat ids and their row splits. The two functions are the general path, for what is in doubt."""
        is_one = rows.shape == [1]
        images = self.mapper(rows)
        unsafe = matches(images, "|".join(self.unsafe_after + self.op.unsafe_alone * is_one))
        if self.unsafe_before:
            unsafe |= matches(rows, "|".join(self.unsafe_before))
        if is_one:
            ids, doubt = self.op.one_row(images)
            ids = rarely(tf.squeeze(unsafe, 0) | doubt, lambda rows, ids: encode_rows(rows)[0], [rows], ids)
            return ids, tf.stack([0, tf.size(ids)])

        def redo(rows: Tensor, unsafe: Tensor, found: Rows) -> Rows:
            return replaced(found, unsafe, encode_rows(select(unsafe, rows, "")))

        found = self.op.rows(select(unsafe, "", images), encode_words)
        return rarely(tf.reduce_any(unsafe), redo, [rows, unsafe], found)
