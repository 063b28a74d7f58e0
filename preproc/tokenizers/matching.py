"""What text can match: the added tokens and the model's tokens, with or without the special ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from preproc.tokenizers.spec import AddedToken, BytePair, Spec
from preproc.tokenizers.unicode import byte_alphabet


class Pattern(NamedTuple):
    """The text by which an added token is found. A match of one that is not `active` is passed over."""

    text: str
    token: AddedToken
    active: bool


def added_patterns(
    spec: Spec, specials: bool, normalized: bool, normalize: Callable[[str], str]
) -> list[Pattern]:
    """The patterns to look for before or after normalizing.

    Special tokens are active only with `specials`.
    """
    tokens = [token for token in spec.added if token.normalized == normalized]
    if not any(specials or not token.special for token in tokens):
        return []
    patterns: dict[str, Pattern] = {}
    for token in sorted(tokens, key=lambda token: not token.special):
        text = spec.tokens[token.id]
        if text := normalize(text) if normalized and not token.verbatim else text:
            patterns.setdefault(text, Pattern(text, token, specials or not token.special))
    return list(patterns.values())


def _barred(spec: Spec, specials: bool) -> list[int]:
    """The ids that the model must not give. A special token of one character is also plain text."""
    unasked = () if specials else spec.special_ids
    return [*spec.hidden, *(index for index in unasked if len(spec.tokens[index]) > 1)]


def model_tokens(spec: Spec, specials: bool) -> list[str]:
    """The tokens that the model matches, by id, with `""` in place of the others.

    Of twins, the last counts.
    """
    tokens = list(spec.tokens[: spec.model_size])
    for index in _barred(spec, specials):
        if index < len(tokens):
            tokens[index] = ""
    return tokens


def merges(spec: Spec, specials: bool) -> np.ndarray:
    """Rows of (left id, right id, joined id, rank). If a pair has two rows, the later one counts."""
    assert isinstance(spec.model, BytePair)
    rows = np.array(spec.model.merges, np.int32).reshape(-1, 4)
    return rows[~np.isin(rows[:, 2], _barred(spec, specials))]


def byte_ids(spec: Spec) -> np.ndarray:
    """The id of each byte, in a byte-level vocabulary or as a `<0xAB>` token, or -1 where it has none."""
    byte_level = isinstance(spec.model, BytePair) and spec.model.byte_level
    names = list(byte_alphabet()) if byte_level else [f"<0x{byte:02X}>" for byte in range(256)]
    width = len(names[0])
    ids = {token: index for index, token in enumerate(spec.tokens[: spec.model_size]) if len(token) == width}
    return np.array([ids.get(name, -1) for name in names], np.int32)
