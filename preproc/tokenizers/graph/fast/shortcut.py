"""Which rows take the fast path, and how the others are put back among them."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph.fast.mapping import character_mapper, fits
from preproc.tokenizers.graph.fast.translation import Translation, translate
from preproc.tokenizers.graph.fast.unigram import UnigramOp
from preproc.tokenizers.graph.fast.wordpiece import WordPieceOp
from preproc.tokenizers.graph.tensors import Tensor, matches, rarely, replaced, select
from preproc.tokenizers.matching import Pattern, model_tokens
from preproc.tokenizers.spec import Spec

Encode = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From strings to their flat ids and splits."""

_OPS: dict[type, type[WordPieceOp | UnigramOp]] = {parts.WordPiece: WordPieceOp, parts.Unigram: UnigramOp}
_MAX_PATTERN = 50_000
_SURROGATES = slice(0xD800, 0xE000)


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
    # Control characters that are in no token. The first stands in for all such characters.
    spare = "".join(chr(code) for code in (*range(1, 9), *range(14, 28), 127) if not alphabet[code])
    patterns = "".join(translation.unsafe_before + translation.unsafe_after)
    if len(spare) < 3 or len(patterns) > _MAX_PATTERN or not kind.serves(spec, tokens):
        return None
    op = kind(spec, tokens, alphabet, spare)
    # An added token could not be found in an image once its characters had been replaced.
    added = unicode.code_points("".join(pattern.text for pattern in normalized if pattern.active))
    return Shortcut(op.restricted(translation).barring([0, *added[~alphabet[added]]]), op, alphabet, spare[0])


class Shortcut:
    """Gives `op` the images of rows, with `stand_in` for each character that is not in `alphabet`."""

    def __init__(
        self, translation: Translation, op: WordPieceOp | UnigramOp, alphabet: np.ndarray, stand_in: str
    ) -> None:
        table, unsafe, self._unsafe_before, self._unsafe_after = translation
        unsafe[table.keys[~fits(table)]] = unsafe[_SURROGATES] = True
        edges = np.flatnonzero(np.diff(~unsafe, prepend=False, append=False)).reshape(-1, 2)
        self._safe = "[" + "".join(f"\\x{{{start:X}}}-\\x{{{end - 1:X}}}" for start, end in edges) + "]*"
        self._mapper, self._op = character_mapper(table, alphabet, stand_in), op

    def __call__(self, rows: Tensor, encode_rows: Encode, encode_words: Encode) -> tuple[Tensor, Tensor]:
        """The flat ids and their row splits. The two functions are the general path, for what is in doubt."""
        is_one = rows.shape == [1]
        images = self._mapper.normalize(rows)
        safe = tf.strings.regex_full_match(rows, self._safe)
        unsafe_after = self._unsafe_after + ((self._op.too_long,) if is_one else ())
        for strings, patterns in ((rows, self._unsafe_before), (images, unsafe_after)):
            if patterns:
                safe &= ~matches(strings, "|".join(patterns))
        if is_one:
            ids, sure = self._op.one_row(images)
            ids = rarely(~(tf.squeeze(safe, 0) & sure), lambda rows, _: encode_rows(rows)[0], [rows], ids)
            return ids, tf.stack([0, tf.size(ids)])

        def redo(rows: Tensor, safe: Tensor, found: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            return replaced(found, ~safe, encode_rows(select(safe, "", rows)))

        found = self._op.rows(select(safe, images, ""), encode_words)
        return rarely(~tf.reduce_all(safe), redo, [rows, safe], found)
