"""Character tables, shipped so that ids do not depend on the Unicode version of Python or TF.

scripts/make_unicode_tables.py generates them from the reference tokenizer.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

SIZE = 0x110000

# The bits of `classes()`.
SPACE = 1 << 0  # \s
LETTER = 1 << 1  # \p{L}
NUMBER = 1 << 2  # \p{N}
UPPER_LIKE = 1 << 3  # [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]
LOWER_LIKE = 1 << 4  # [\p{Ll}\p{Lm}\p{Lo}\p{M}]
PUNCTUATION = 1 << 5  # BERT's, which includes ASCII symbols
DIGIT = 1 << 6  # what the Digits pre-tokenizer splits
WORD = 1 << 7  # \w
CONTROL = 1 << 8  # what BERT deletes
CHINESE = 1 << 9  # what BERT puts spaces around
NONSPACING = 1 << 10  # what BERT strips as an accent
MARK = 1 << 11  # what the StripAccents normalizer strips
PICTOGRAPH = 1 << 12  # This and the next three are for the grapheme rules of Unicode's UAX #29.
CONSONANT = 1 << 13
LINKER = 1 << 14
CONJUNCT_EXTEND = 1 << 15
GRAPHEME_SHIFT = 16  # four bits: an index into GRAPHEME_CLASSES
COMBINING_SHIFT = 20  # eight bits: the canonical combining class

GRAPHEME_CLASSES = (
    *("Other", "CR", "LF", "Control", "Extend", "ZWJ", "SpacingMark", "Prepend", "Regional_Indicator"),
    *("L", "V", "T", "LV", "LVT"),
)


class CharacterMap(NamedTuple):
    """Code point `keys[i]` becomes the next `lengths[i]` of `values`. Other code points stay."""

    keys: np.ndarray
    lengths: np.ndarray
    values: np.ndarray


def _stored(*names: str) -> list[np.ndarray]:
    with np.load(Path(__file__).with_suffix(".npz")) as arrays:
        return [arrays[name] for name in names]


@functools.cache
def classes() -> np.ndarray:
    """The class bits of each code point, as int32."""
    return np.repeat(*_stored("classes", "class_runs"))


def members(bits: int) -> np.ndarray:
    """The code points that have any of `bits`."""
    return np.flatnonzero((classes() & bits) != 0).astype(np.int32)


def compositions() -> np.ndarray:
    """Rows of (first, second, composed) code points, Hangul included."""
    return _stored("compositions")[0]


@functools.cache
def character_map(name: str) -> CharacterMap:
    """The full decompositions `"NFD"` and `"NFKD"`, Hangul included, or a table of `spec.MapCharacters`."""
    if name in ("NFD", "NFKD", "lowercase"):
        return CharacterMap(*_stored(*(f"{name}_{field}" for field in CharacterMap._fields)))
    if name == "pad_chinese":
        keys = members(CHINESE)
        spaces = np.full_like(keys, ord(" "))
        return CharacterMap(keys, np.full_like(keys, 3), np.stack([spaces, keys, spaces], 1).ravel())
    deleted = {"bert_clean": CONTROL, "drop_nonspacing": NONSPACING, "drop_marks": MARK}[name]
    keys = members(deleted | SPACE if name == "bert_clean" else deleted)
    lengths = (classes()[keys] & deleted == 0).astype(np.int32)
    return CharacterMap(keys, lengths, np.full(lengths.sum(), ord(" "), np.int32))


def code_points(text: str) -> np.ndarray:
    """The characters of `text`, as int32."""
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


@functools.cache
def byte_alphabet() -> str:
    """The character that stands for each byte in a byte-level vocabulary.

    A byte that is visible in Latin-1 stands for itself, and the others count up from U+0100.
    """
    spare = iter(range(0x100, 0x200))
    return "".join(chr(b if chr(b).isprintable() and b != ord(" ") else next(spare)) for b in range(256))
