"""Between which two bytes a row may be cut, so that the ids of the parts add up to those of the whole.

A cut is safe if no normalizer and no added token reaches across it, and either a splitter always cuts there
or the model never joins the two characters. A table of byte pairs cannot show what a non-ASCII character is,
so the pipeline also reports whether a chunk ended *solid*: not in whitespace, in an added token or in
nothing. Leaving a safe cut out costs only speed.
"""

import string
from collections.abc import Callable, Sequence

import numpy as np

from preproc.tokenizers import charsmap, unicode
from preproc.tokenizers import spec as parts
from preproc.tokenizers.matching import Pattern
from preproc.tokenizers.readers.plain import BERT_SPLITTER, PREFIX_SPACE
from preproc.tokenizers.spec import SPACE_MARK, Spec

_SPACES = " \t\n\r"
_BLANKS = _SPACES + SPACE_MARK
_ASCII = "".join(map(chr, range(0x21, 0x7F))) + _SPACES
_ANY = "\u00aa"  # stands for whatever solid character a non-ASCII one turns into
_CONTINUATIONS = slice(0x80, 0xC0)
_HAN_LEADS = slice(0xE5, 0xEA)  # U+5000 to U+9FFF

Rule = Callable[[str, str], bool]
"""Whether a cut is safe between two normalized characters."""


def needs_solid_end(spec: Spec, patterns: Sequence[Pattern]) -> bool:
    """Whether it matters how a chunk ends. It does not for BERT, which forgets all whitespace."""
    return not (
        spec.splitters == (BERT_SPLITTER,)
        and all(isinstance(stage, parts.MapCharacters | parts.NormalForm) for stage in spec.normalizers)
        and not any(p.token.single_word or p.text.split() != [p.text] for p in patterns)
    )


def safe_cuts(
    spec: Spec, patterns: Sequence[Pattern], tokens: list[str], normalizers: Sequence[Callable[[str], str]]
) -> np.ndarray:
    """A table by (right byte, left byte). `normalizers` run the spec's on text from the middle of a row."""
    cuts = np.zeros((256, 256), np.uint8)
    lefts, rights = _images(spec, normalizers)
    normalized = [p for p in patterns if p.token.normalized and spec.normalizers]
    inside = _pairs_inside([pattern.text for pattern in normalized], lambda left: left not in _BLANKS)
    word_starts = {pattern.text[0] for pattern in normalized if pattern.token.single_word}
    rule = _rule(spec, tokens)
    befores: list[tuple[int | slice, str]] = [*lefts.items(), (_CONTINUATIONS, _ANY)]
    for byte, right in rights.items():
        for before, left in befores:
            if left not in _BLANKS and right not in word_starts and (left, right) not in inside:
                cuts[byte, before] = rule(left, right)
    if (
        not needs_solid_end(spec, patterns)
        and parts.MapCharacters("pad_chinese") in spec.normalizers
        and all(pattern.text.isascii() for pattern in normalized)
    ):
        cuts[_HAN_LEADS, :0xC0] = 1
    protected = [text for stage in spec.normalizers for text in getattr(stage, "protected", ())]
    raw = [pattern for pattern in patterns if not (pattern.token.normalized and spec.normalizers)]
    for text in {*protected, *(pattern.text for pattern in raw)}:
        data = np.frombuffer(text.encode(), np.uint8)
        cuts[data[1:], data[:-1]] = 0
    for pattern in raw:
        if pattern.token.single_word:
            cuts[pattern.text.encode()[0]] = 0
    return cuts


def _pairs_inside(texts: list[str], could_be_any: Callable[[str], bool]) -> set[tuple[str, str]]:
    """The neighbours in `texts` that a cut might fall between."""
    codes = unicode.code_points("".join(texts)).astype(np.int64)
    follows = np.ones(len(codes) + 1, bool)
    follows[np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))] = False
    wanted = follows[1:-1] & ((codes[1:] < 0x80) | (codes[1:] == ord(SPACE_MARK)))
    packed = np.unique(codes[:-1][wanted] << 32 | codes[1:][wanted]).tolist()
    pairs = {(chr(pair >> 32), chr(pair & 0xFFFFFFFF)) for pair in packed}
    return pairs | {(_ANY, right) for left, right in pairs if could_be_any(left)}


def _images(spec: Spec, normalizers: Sequence[Callable[[str], str]]) -> tuple[dict[int, str], dict[int, str]]:
    """What each ASCII character is sure to be normalized to, just left of a cut and just right of one."""
    lefts = {ord(character): character for character in _ASCII}
    unsure_right: set[int] = set()
    for stage, normalize in zip(spec.normalizers, normalizers, strict=True):
        continuing, starting = _in_longer_rules(spec, stage, normalize)
        unsure_right |= {byte for byte, image in lefts.items() if image in starting}
        probes = {byte: normalize(f"0{image}0") for byte, image in lefts.items() if image not in continuing}
        kept = set("".join(getattr(stage, "protected", ())))
        lefts = {
            byte: probe[1]
            for byte, probe in probes.items()
            if len(probe) == 3 and probe[::2] == "00" and (probe[1] == lefts[byte] or lefts[byte] not in kept)
        }
    lefts = {byte: image for byte, image in lefts.items() if image in _ASCII + SPACE_MARK}
    return lefts, {byte: image for byte, image in lefts.items() if byte not in unsure_right}


def _in_longer_rules(spec: Spec, stage: parts.Normalizer, normalize: Callable[[str], str]) -> tuple[str, str]:
    """The characters that can continue one of a normalizer's rules for several characters, and start one."""
    if isinstance(stage, parts.NormalForm) and stage.form.endswith("C"):
        return "", string.ascii_letters + "<=>"
    if isinstance(stage, parts.Replace) and stage.runs and stage.old == " ":
        alike = " " + "".join(s.mark for s in spec.splitters[:1] if isinstance(s, parts.Metaspace))
        is_last = stage is spec.normalizers[-1] and not any(token.normalized for token in spec.added)
        return "", "" if stage.new == " " or (is_last and stage.new in tuple(alike)) else " "
    if isinstance(stage, parts.Replace) and (stage.runs or len(stage.old) > 1):
        return stage.old[not stage.runs :], stage.old[0]
    if isinstance(stage, parts.Precompiled | parts.SentencePieceRules):
        prepends = unicode.classes() >> unicode.GRAPHEME_SHIFT & 15 == unicode.GRAPHEME_CLASSES.index(
            "Prepend"
        )
        if isinstance(stage, parts.Precompiled) and not all(
            normalize(f"{chr(code)}0").endswith("0") for code in np.flatnonzero(prepends)
        ):
            return _ASCII, ""
        trie = charsmap.unpack(stage.charsmap)
        found = (charsmap.bytes_inside_keys(trie), charsmap.bytes_starting_longer_keys(trie))
        continuing, starting = ("".join(map(chr, data[data < 0x80])) for data in found)
        return continuing, starting
    return "", ""


def _rule(spec: Spec, tokens: list[str]) -> Rule:
    match spec.splitters[spec.splitters[:1] == (PREFIX_SPACE,) :]:
        case [splitter] if splitter == BERT_SPLITTER:
            return lambda left, right: (
                right in _SPACES or (_is_symbol(left) != _is_symbol(right) and right != SPACE_MARK)
            )
        case [parts.SplitPattern(family)]:
            return lambda left, right: _pattern_cuts(family, left, right)
        case [parts.SplitClasses(drop=0), parts.SplitPattern(family)]:
            return lambda left, right: _pattern_cuts(family, left, right)
        case []:
            return _model_rule(spec, tokens)
        case [parts.Metaspace(mark=mark, split=split)] if mark == SPACE_MARK:
            apart = _model_rule(spec, tokens)
            return lambda left, right: (
                split or apart(left, mark) if right in " " + mark else apart(left, right)
            )
        case [parts.SplitClasses(unicode.SPACE, 0, 0), parts.Metaspace(mark=mark)] if mark == SPACE_MARK:
            apart = _model_rule(spec, tokens)
            return lambda left, right: right in _SPACES or apart(left, right)
        case [parts.SplitClasses(drop=unicode.SPACE), *_]:
            return lambda left, right: right in _SPACES
    return lambda left, right: False


def _is_symbol(character: str) -> bool:
    return character in string.punctuation


def _pattern_cuts(family: str, left: str, right: str) -> bool:
    if right in " \t" or (right in _SPACES and family == "gpt2"):
        return True
    if left == _ANY or right == SPACE_MARK:
        return False
    if left.isalpha():
        return not right.isalpha() and (right != "'" or family != "o200k")
    if left.isdigit():
        return not right.isdigit()
    # After a symbol, only GPT-2 lets go of letters and none but it lets go of line breaks.
    return right.isdigit() or (right.isalpha() and family == "gpt2" and left != "'")


def _model_rule(spec: Spec, tokens: list[str]) -> Rule:
    """Cuts inside a word, between two characters that no token holds together."""
    model = spec.model
    if isinstance(model, parts.Codepoints) or (isinstance(model, parts.BytePair) and not model.merges):
        return lambda left, right: right in _SPACES and not getattr(model, "ignore_merges", False)
    if isinstance(model, parts.WordPiece) or (
        isinstance(model, parts.BytePair)
        and (model.byte_level or model.ignore_merges or (spec.unknown is None and not model.byte_fallback))
    ):
        return lambda left, right: False
    # Gemma has ">▁</", but a non-ASCII character turns into ">" only if a normalizer or a byte token makes
    # it.
    stays = not any(token.startswith("<0x") and len(token) > 6 for token in tokens) and all(
        isinstance(stage, parts.Prepend)
        or stage == parts.Replace(" ", SPACE_MARK)
        or getattr(stage, "charsmap", None) == b""
        for stage in spec.normalizers
    )
    inside = _pairs_inside(tokens, lambda left: left != SPACE_MARK and not (stays and left.isascii()))
    known = {token for token in tokens if len(token) == 1}
    return lambda left, right: (
        right in known
        and (left in known or left == _ANY)
        and (left, right) not in inside
        and not (left.isalpha() and right.isalpha())
    )
