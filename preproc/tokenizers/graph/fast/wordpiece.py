"""WordPiece by TF Text's `FastWordpieceTokenizer`, on rows whose words stand between spaces."""

import numpy as np
import tensorflow as tf
import tensorflow_text

from preproc.tokenizers.graph.fast.mapping import Marks, text_of
from preproc.tokenizers.graph.fast.translation import Translation, literal
from preproc.tokenizers.graph.tensors import Encode, Rows, Tensor
from preproc.tokenizers.spec import Spec, WordPiece

_MAX_TOKEN_BYTES = 250
_MAX_CHARACTERS = 200


class WordPieceOp:
    """The op also splits at what its own Unicode tables call whitespace, punctuation or Chinese."""

    unsafe_alone: tuple[str, ...] = ()

    @staticmethod
    def serves(spec: Spec, tokens: list[str]) -> bool:
        assert isinstance(spec.model, WordPiece)
        longest = max(map(len, map(str.encode, tokens)), default=0)
        return bool(spec.model.prefix and spec.model.max_characters) and longest <= _MAX_TOKEN_BYTES

    def __init__(self, spec: Spec, tokens: list[str], alphabet: np.ndarray, spare: Marks) -> None:
        assert isinstance(spec.model, WordPiece) and spec.unknown is not None
        self._prefix = prefix = spec.model.prefix
        self._limit = min(spec.model.max_characters, _MAX_CHARACTERS)
        self._dropped, self._isolated = _splitting(np.flatnonzero(alphabet))
        dropped = {"\0", *map(chr, self._dropped)}
        splitting = {*dropped, *map(chr, self._isolated)}
        # Names that no text has keep the places of the tokens that the op must not match.
        names = [f"{spare.first_spare}{index}" for index in range(max(len(tokens), spec.unknown + 1))]
        for token, index in {token: index for index, token in enumerate(tokens)}.items():
            bare = token.removeprefix(prefix)
            if len(token) == 1 and bare and token not in dropped:
                names[index] = token
            elif bare and splitting.isdisjoint(bare):
                names[index] = token if bare == token else spare.second_spare + bare
        self._op = tensorflow_text.FastWordpieceTokenizer(
            names,
            spare.second_spare,
            max(4 * self._limit, _MAX_TOKEN_BYTES + 1),
            tf.int32,
            names[spec.unknown],
        )

    def restricted(self, translation: Translation) -> Translation:
        """Makes the rows unsafe that the op would split otherwise, or whose words it would misread."""
        translation = translation.barring(np.setdiff1d(self._dropped, [ord(" ")]))
        translation = translation.barring(self._isolated, unless_alone=True)
        # Spaces around common punctuation only cost time. Patterns that are there already count on them.
        common = "" if translation.unsafe_after else text_of(self._isolated[self._isolated < 0x80])
        bare = [c for c in common if translation.image(c) == f" {c} "]
        translation = translation.keeping(bare).avoiding(f"[^ {literal(''.join(bare))}]{{{self._limit + 1}}}")
        is_cut = len(self._prefix) > 1 and any(c in self._prefix for c in bare)
        return translation if is_cut else translation.avoiding(literal(self._prefix))

    def one_row(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self._op.tokenize(image).values, tf.constant(False)

    def rows(self, images: Tensor, encode_words: Encode) -> Rows:
        ids = self._op.tokenize(images)
        return ids.values, tf.cast(ids.row_splits, tf.int32)


def _splitting(chars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `chars` that the op drops between two letters, and those that it makes a word."""
    probe = tensorflow_text.FastWordpieceTokenizer(["[UNK]", "a"])
    counts = probe.tokenize([f"a{chr(code)}a" for code in chars]).row_lengths().numpy()
    return chars[counts == 2], chars[counts == 3]
