"""Writes preproc/tokenizers/unicode.npz: what the reference tokenizer believes about each character.

`tokenizers` is built from parts that know different Unicode versions, so no one database gives its ids. This
script asks each part about every code point. Grapheme classes, which it does not expose, come from `regex`,
less the marks that it is too old to know.

    pip install tokenizers==0.23.3 regex sentencepiece && python scripts/make_unicode_tables.py
"""

import unicodedata
from pathlib import Path

import numpy as np
import regex
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec
from tokenizers import Regex, normalizers, pre_tokenizers

from preproc.tokenizers import unicode

CHARACTERS = [chr(code) for code in range(unicode.SIZE) if not 0xD800 <= code < 0xE000]
HIGHEST_MARK, LOWEST_MARK = "\u0345", "\u0334"


def matching(pattern):
    """The characters that a pattern matches in the reference's regex engine."""
    left = set(normalizers.Replace(Regex(pattern), "").normalize_str("".join(CHARACTERS)))
    return [character for character in CHARACTERS if character not in left]


def splitting(pre_tokenizer):
    """The characters that a pre-tokenizer sets apart from the letters around them."""
    return [c for c in CHARACTERS if len(pre_tokenizer.pre_tokenize_str(f"a{c}a")) > 1]


def changes(normalizer):
    return {c: image for c in CHARACTERS if (image := normalizer.normalize_str(c)) != c}


def bert(**steps):
    off = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}
    return normalizers.BertNormalizer(**(off | steps))


def combining_classes(decomposed):
    """The marks that the reference reorders, with their classes."""
    nfd = normalizers.NFD().normalize_str
    marks = [c for c in CHARACTERS if unicodedata.combining(c) and c not in decomposed]
    probes = {mark: f"{HIGHEST_MARK}{mark}{LOWEST_MARK}" for mark in marks}
    return {
        mark: unicodedata.combining(mark) for mark, probe in probes.items() if nfd(probe)[0] != HIGHEST_MARK
    }


def compositions(decomposed):
    """Each pair that composes, and what to."""
    nfc = normalizers.NFC().normalize_str
    pairs = ((nfc(parts[:-1]), parts[-1], c) for c, parts in decomposed.items() if nfc(c) == c)
    found = {(first, second): c for first, second, c in pairs if len(first) == 1}
    for character in decomposed:
        parts = [chr(int(code, 16)) for code in unicodedata.decomposition(character).split()]
        if len(parts) == 2 and nfc(character) == character:
            found[tuple(parts)] = character
    return np.array([[*map(ord, pair), ord(c)] for pair, c in found.items()], np.int32)


def unknown_marks(everything):
    """The characters that go on with a grapheme for `regex`, and start a new one for the reference."""
    spec = sentencepiece.SentencePieceNormalizer(rule_name="nfkc_cf").serialized_normalizer_spec()
    # It replaces a short grapheme whole, by the image of its first character.
    normalize = normalizers.Precompiled(NormalizerSpec.FromString(spec).precompiled_charsmap).normalize_str
    marks = regex.findall(r"[\p{GCB=Extend}\p{GCB=SpacingMark}]", everything)
    return {mark for mark in marks if normalize(f"A{mark}") != "a"}


def main():
    unknown = unknown_marks("".join(CHARACTERS))
    everything = "".join(c for c in CHARACTERS if c not in unknown)
    decomposed = changes(normalizers.NFD())
    spaces = splitting(pre_tokenizers.WhitespaceSplit())
    assert spaces == matching(r"\s")
    not_word = set(splitting(pre_tokenizers.Whitespace()))
    members = {
        unicode.SPACE: spaces,
        unicode.LETTER: matching(r"\p{L}"),
        unicode.NUMBER: matching(r"\p{N}"),
        unicode.UPPER_LIKE: matching(r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"),
        unicode.LOWER_LIKE: matching(r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"),
        unicode.PUNCTUATION: splitting(pre_tokenizers.Punctuation()),
        unicode.DIGIT: splitting(pre_tokenizers.Digits()),
        unicode.WORD: [c for c in CHARACTERS if c not in not_word],
        unicode.CONTROL: [c for c, image in changes(bert(clean_text=True)).items() if not image],
        unicode.CHINESE: list(changes(bert(handle_chinese_chars=True))),
        unicode.NONSPACING: [c for c, image in changes(bert(strip_accents=True)).items() if not image],
        unicode.MARK: list(changes(normalizers.StripAccents())),
        unicode.PICTOGRAPH: regex.findall(r"\p{Extended_Pictographic}", everything),
        unicode.CONSONANT: regex.findall(r"\p{InCB=Consonant}", everything),
        unicode.LINKER: regex.findall(r"\p{InCB=Linker}", everything),
        unicode.CONJUNCT_EXTEND: regex.findall(r"\p{InCB=Extend}", everything),
    }
    for index, name in enumerate(unicode.GRAPHEME_CLASSES[1:], 1):
        members[index << unicode.GRAPHEME_SHIFT] = regex.findall(rf"\p{{GCB={name}}}", everything)
    classes = np.zeros(unicode.SIZE, np.int32)
    for bits, characters in members.items():
        classes[list(map(ord, characters))] |= bits
    for mark, order in combining_classes(decomposed).items():
        classes[ord(mark)] |= order << unicode.COMBINING_SHIFT
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    arrays = {
        "classes": classes[starts],
        "class_runs": np.diff(starts, append=unicode.SIZE).astype(np.int32),
        "compositions": compositions(decomposed),
    }
    maps = {
        "NFD": decomposed,
        "NFKD": changes(normalizers.NFKD()),
        "lowercase": changes(normalizers.Lowercase()),
    }
    for name, images in maps.items():
        arrays[f"{name}_keys"] = np.array(list(map(ord, images)), np.int32)
        arrays[f"{name}_lengths"] = np.array(list(map(len, images.values())), np.int32)
        arrays[f"{name}_values"] = np.array(list(map(ord, "".join(images.values()))), np.int32)
    np.savez_compressed(Path(unicode.__file__).with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    main()
