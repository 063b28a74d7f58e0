"""`Vocabulary`: a tokenizer's tokens, their ids, and the parts that some of them play."""

import functools
import operator

import numpy as np

from preproc.arrays.text import object_array
from preproc.decorator.step import Step
from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers.vocabulary import ids_by_token
from preproc.tokenizers.spec import SPACE_MARK, Spec, Template
from preproc.tokenizers.unicode import byte_alphabet


class Vocabulary(Step):
    """The half of `Tokenizer` that looks things up in its spec."""

    spec: Spec

    def vocabulary_size(self) -> int:
        """The number of ids, added tokens included.

        >>> preproc.ByteTokenizer().vocabulary_size()
        256
        """
        return self.spec.size

    def get_vocabulary(self) -> list[str]:
        """Each token, by id.

        >>> preproc.WordPieceTokenizer(["[UNK]", "a"]).get_vocabulary()
        ['[UNK]', 'a']
        """
        return list(self.spec.tokens)

    def token_to_id(self, token: str) -> int:
        """The id of a token. One that is absent is an error, not the unknown id.

        >>> preproc.WordPieceTokenizer(["[UNK]", "a"]).token_to_id("a")
        1
        """
        if token not in self._ids:
            raise ValueError(
                f"`token` is {token!r}, which is not in the vocabulary. For text, use `tokenize`."
            )
        return self._ids[token]

    def id_to_token(self, id: int) -> str:
        """The token with an id.

        >>> preproc.WordPieceTokenizer(["[UNK]", "a"]).id_to_token(1)
        'a'
        """
        if not 0 <= operator.index(id) < self.spec.size:
            raise ValueError(f"`id` is {id}, but ids go from 0 to {self.spec.size - 1}.")
        return str(self._token_array[operator.index(id)])

    @functools.cached_property
    def _token_array(self) -> np.ndarray:
        return object_array(self.get_vocabulary())

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return ids_by_token(self._token_array)

    @property
    def template(self) -> Template:
        """The ids that the model expects at the start, between two texts and at the end."""
        return self.spec.template

    @property
    def special_token_ids(self) -> tuple[int, ...]:
        """The ids that text gives only with `special_tokens_in_strings`, and that `detokenize` skips."""
        return self.spec.special_ids

    @property
    def pad_token_id(self) -> int | None:
        """The id of the pad token, if there is one."""
        return self.spec.roles.pad

    @property
    def start_token_id(self) -> int | None:
        """The id of the token that starts a text, such as `[CLS]` or `<s>`, if there is one."""
        return self.spec.roles.start

    @property
    def end_token_id(self) -> int | None:
        """The id of the token that ends a text, such as `[SEP]` or `</s>`, if there is one."""
        return self.spec.roles.end

    @property
    def mask_token_id(self) -> int | None:
        """The id of the mask token, if there is one."""
        return self.spec.roles.mask

    @property
    def unk_token_id(self) -> int | None:
        """The id of the unknown token, if there is one."""
        return self.spec.unknown

    def continuation_ids(self) -> np.ndarray:
        """The ids of the tokens that go on with a word rather than start one, for whole-word masking.

        >>> preproc.WordPieceTokenizer(["[UNK]", "a", "##b"]).continuation_ids().tolist()
        [2]
        """
        model, tokens = self.spec.model, self.spec.tokens[: self.spec.model_size]
        if isinstance(model, parts.Codepoints):
            continues = [not chr(code).isspace() for code in range(self.spec.size)]
        elif isinstance(model, parts.WordPiece):
            continues = [token.startswith(model.prefix) for token in tokens]
        else:
            byte_level = isinstance(model, parts.BytePair) and model.byte_level
            spaces = tuple(byte_alphabet()[byte] for byte in b" \t\n\r") if byte_level else (SPACE_MARK, "\n")
            continues = [not token.startswith(spaces) for token in tokens]
        return np.setdiff1d(np.flatnonzero(continues), self.special_token_ids).astype(np.int32)
