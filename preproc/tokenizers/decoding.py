"""The bytes that each token stands for, which is all that either form needs to turn ids into text."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from preproc.tokenizers.spec import SPACE_MARK, Decoder, SentencePieceRules, Spec
from preproc.tokenizers.unicode import SPACE, byte_alphabet, members

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_CLEANUPS = (
    *((" .", "."), (" ?", "?"), (" !", "!"), (" ,", ","), (" ' ", "'"), (" n't", "n't"), (" 'm", "'m")),
    *((" do not", " don't"), (" 's", "'s"), (" 've", "'ve"), (" 're", "'re")),
)


class DecodeTable(NamedTuple):
    """A row's text is its tokens' bytes, joined, with U+FFFD for each stretch that is not UTF-8.

    Attributes:
        first: The bytes of each token when it comes first, or with `first_until_text` while the text is
            empty.
        rest: Its bytes anywhere else.
        skipped: The ids that `skip_special_tokens` takes out before all else.
        byte_tokens: The `<0xAB>` ids. Each run of them is judged alone: if `bad_bytes` is `"run"`, one fault
            turns every byte of the run into U+FFFD, and if `"each"`, only each byte that is in no character.
        ends_runs: Whether a skipped token still ends such a run.
        strip_space: Whether one space is dropped from the start of the finished text.
    """

    first: list[bytes]
    rest: list[bytes]
    first_until_text: bool
    skipped: list[int]
    byte_tokens: list[int]
    bad_bytes: Literal["run", "each"]
    ends_runs: bool
    strip_space: bool


def decode_table(spec: Spec, normalize: Callable[[str], str]) -> DecodeTable:
    """Works out the table for any model but `Codepoints`."""
    decoder, skipped = spec.decoder, list(spec.special_ids)
    tokens = list(spec.tokens)
    for added in spec.added:
        if added.normalized and spec.normalizers and not added.verbatim:
            tokens[added.id] = normalize(tokens[added.id])
    first, rest = _spellings(tokens, decoder)
    byte_tokens = []
    if decoder.byte_fallback:
        for index, token in enumerate(spec.tokens):
            if len(token) == 6 and (match := _BYTE_TOKEN.fullmatch(token)):
                first[index] = rest[index] = bytes.fromhex(match[1])
                byte_tokens.append(index)
    sentencepiece = decoder.kind == "sentencepiece"
    if sentencepiece and spec.unknown is not None:
        first[spec.unknown] = rest[spec.unknown] = decoder.unknown_text.encode()
        skipped = [index for index in skipped if index != spec.unknown]
    squeezes = any(isinstance(stage, SentencePieceRules) and stage.squeeze for stage in spec.normalizers)
    bad_bytes: Literal["run", "each"] = "each" if sentencepiece else "run"
    return DecodeTable(
        first, rest, squeezes, skipped, byte_tokens, bad_bytes, sentencepiece, decoder.strip_space
    )


def _spellings(tokens: Sequence[str], decoder: Decoder) -> tuple[list[bytes], list[bytes]]:
    mark = decoder.mark
    first = rest = list(tokens)
    if decoder.kind == "byte_level":
        spelled = token_bytes(tokens)
        return spelled, list(spelled)
    if decoder.kind == "spaces":
        rest = [f" {token}" for token in tokens]
    elif decoder.kind == "wordpiece":
        rest = [token[len(mark) :] if token.startswith(mark) else f" {token}" for token in tokens]
        if decoder.cleanup:
            first, rest = list(map(_cleaned, first)), list(map(_cleaned, rest))
    elif mark:
        first = rest = [token.replace(mark, " ") for token in tokens]
        if decoder.drop_first_mark and decoder.kind == "metaspace":
            first = [token.replace(mark, "") for token in tokens]
        elif decoder.drop_first_mark:
            first = [token.removeprefix(SPACE_MARK).replace(mark, " ") for token in tokens]
    return list(map(str.encode, first)), list(map(str.encode, rest))


def _cleaned(text: str) -> str:
    if " " in text[1:] or text[1:2] in ".?!,'n":
        for old, new in _CLEANUPS:
            text = text.replace(old, new)
    return text


def token_bytes(tokens: Sequence[str]) -> list[bytes]:
    """The bytes of byte-level tokens. One with a character outside the alphabet is plain text."""
    alphabet = frozenset(byte_alphabet())
    latin = {ord(character): byte for byte, character in enumerate(byte_alphabet())}
    return [t.translate(latin).encode("latin-1") if alphabet.issuperset(t) else t.encode() for t in tokens]


def edge_spaces(spec: Spec) -> tuple[list[int], list[int]]:
    """For `TrimOffsets`: how many spaces each token starts and ends with, not counting what it strips."""
    spaces = byte_alphabet()[ord(" ")] + "".join(map(chr, members(SPACE)))
    leading = [len(token) - len(token.lstrip(spaces)) for token in spec.tokens]
    return leading, [len(token) - len(token.rstrip(spaces)) for token in spec.tokens]
