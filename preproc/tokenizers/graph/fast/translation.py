"""What a spec's normalizers and splitters do to text in which no character affects another.

For such text, they come down to writing an image for each character and splitting on spaces.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph import graphemes, normal_forms
from preproc.tokenizers.graph.charsmaps import MARK, SPACE, read_rules
from preproc.tokenizers.graph.fast.mapping import text_of
from preproc.tokenizers.graph.images import host_ranges, images_of, then
from preproc.tokenizers.graph.normalizers import character_map
from preproc.tokenizers.matching import Pattern
from preproc.tokenizers.spec import SPACE_MARK, Spec
from preproc.tokenizers.unicode import GRAPHEME_CLASSES, CharacterMap

_NONE = np.zeros(0, np.int32)
_IDENTITY = CharacterMap(_NONE, _NONE, _NONE)
_TRAILING, _DOUBLE = r" \z", "  "
_STANDALONE = ("Other", "CR", "LF", "Control", "LV", "LVT")


class Translation(NamedTuple):
    """A row's words are its image under `table`, split on spaces. For Unigram each gets a `SPACE_MARK`.

    That holds unless the row has a character that is `unsafe` (a mask of code points) or a match of
    `unsafe_before`, or its image has a match of `unsafe_after`. Those two are lists of regular expressions.
    """

    table: CharacterMap = _IDENTITY
    unsafe: np.ndarray = np.zeros(unicode.SIZE, bool)
    unsafe_before: tuple[str, ...] = ()
    unsafe_after: tuple[str, ...] = ()

    def then(self, table: CharacterMap) -> "Translation":
        return self._replace(table=then(self.table, table))

    def image(self, text: str) -> str:
        return text_of(images_of(self.table, unicode.code_points(text))[1])

    def keeping(self, chars: list[str]) -> "Translation":
        """Makes each of `chars` its own image."""
        keys, lengths, values = self.table
        kept = ~np.isin(keys, list(map(ord, chars)))
        return self._replace(table=CharacterMap(keys[kept], lengths[kept], values[np.repeat(kept, lengths)]))

    def barring(self, chars: np.ndarray | list[int], unless_alone: bool = False) -> "Translation":
        """Makes each character unsafe whose image has one of `chars`, unless it may and does stand alone."""
        barred = np.zeros(unicode.SIZE, bool)
        barred[chars] = True
        keys, lengths, values = self.table
        sources, found = np.repeat(keys, lengths), barred[values]
        if unless_alone:
            beside = (sources[:-2] == sources[2:]) & (values[:-2] == SPACE) & (values[2:] == SPACE)
            found[1:-1] &= ~beside
        barred[keys] = False
        barred[sources[found]] = True
        return self._replace(unsafe=self.unsafe | barred)

    def avoiding(self, *patterns: str) -> "Translation":
        return self._replace(unsafe_after=(*self.unsafe_after, *patterns))


def literal(text: str) -> str:
    """A regular expression for `text`."""
    return re.sub(r"[^0-9A-Za-z]", lambda match: f"\\x{{{ord(match[0]):X}}}", text)


def translate(spec: Spec, raw: list[Pattern], normalized: list[Pattern]) -> Translation | None:
    """The translation of a WordPiece or Unigram spec with these added tokens, if its stages allow one."""
    split = _wordpiece_split(spec) if isinstance(spec.model, parts.WordPiece) else _unigram_split(spec)
    if split is None:
        return None
    table, unsafe_after = split
    result = Translation(unsafe_before=tuple(literal(each.text) for each in raw if each.active))
    for index, stage in enumerate(spec.normalizers):
        if (extended := _extended(result, stage, spec.normalizers[index + 1 :], table)) is None:
            return None
        result = extended
    texts = [each.text for each in normalized if each.active]
    if isinstance(spec.model, parts.Unigram):
        if any(SPACE_MARK in text or " " in text for text in texts):
            return None
        result = result.barring([MARK])
    images = map(Translation(table).image, texts)
    return result.then(table).avoiding(*unsafe_after, *map(literal, images))


def _split_table(stage: parts.SplitClasses) -> CharacterMap:
    """Writes a space for each dropped character, and puts spaces around each isolated one."""
    keys = unicode.members(stage.drop | stage.isolate)
    isolated = unicode.classes()[keys] & stage.drop == 0
    spaces, always = np.full_like(keys, SPACE), np.ones_like(isolated)
    values = np.stack([spaces, keys, spaces], 1)[np.stack([always, isolated, isolated], 1)]
    return CharacterMap(keys, 1 + 2 * isolated, values)


def _wordpiece_split(spec: Spec) -> tuple[CharacterMap, list[str]] | None:
    """The table that stands for the splitters, and what its result must not hold."""
    stages = [stage for stage in spec.splitters if isinstance(stage, parts.SplitClasses) and not stage.group]
    if len(stages) < len(spec.splitters) or not any(stage.drop & unicode.SPACE for stage in stages):
        return None
    return functools.reduce(then, map(_split_table, stages)), []


def _unigram_split(spec: Spec) -> tuple[CharacterMap, list[str]] | None:
    match spec.normalizers, spec.splitters:
        case (parts.SentencePieceRules(add_prefix=True, squeeze=squeeze),), ():
            return _IDENTITY, [] if squeeze else [r"\A ", r"\A\z", _TRAILING, _DOUBLE]
        case _, (parts.Metaspace(parts.SPACE_MARK, "always"),):
            return _IDENTITY, _untidied(spec.normalizers)
        case _, (
            parts.SplitClasses(unicode.SPACE, 0, 0) as stage,
            parts.Metaspace(parts.SPACE_MARK, "always"),
        ):
            return _split_table(stage), []
    return None


def _untidied(stages: Sequence[parts.Normalizer]) -> list[str]:
    """The spacing that `Metaspace` would keep after these stages."""
    kept = [_TRAILING, _DOUBLE]
    for stage in stages:
        if isinstance(stage, parts.Strip) and stage.right and _DOUBLE in kept:
            kept = [_DOUBLE]
        elif isinstance(stage, parts.Replace) and stage.runs:
            kept = [pattern for pattern in kept if pattern != _DOUBLE]
    return kept


def _extended(
    result: Translation, stage: parts.Normalizer, later: Sequence[parts.Normalizer], split: CharacterMap
) -> Translation | None:
    """Adds a normalizer. `later` has those after it, and `split` is the table of the splitters."""
    if table := character_map(stage):
        return result.then(table)
    match stage:
        case parts.NormalForm("NFC" | "NFKC" as form):
            return result.barring(np.flatnonzero(normal_forms.entries(form)))
        case parts.NormalForm(form):
            return _decomposed(result, normal_forms.decompositions(form), later)
        case parts.Precompiled(blob):
            table, seconds = _single_keys(blob)
            # A line feed and the return before it are one grapheme, which may then give one space for two.
            is_blank = _only_spacing(later) and Translation(table).image("\r\n") == "  "
            return result.barring([*_joiners(), *seconds, *[ord("\r")] * (not is_blank)]).then(table)
        case parts.SentencePieceRules(blob, protected):
            result = result._replace(unsafe_before=(*result.unsafe_before, *map(literal, protected)))
            table, seconds = _single_keys(blob)
            # These rules do not squeeze spaces within one image.
            sources, blank = np.repeat(table.keys, table.lengths), table.values == SPACE
            doubled = sources[1:][blank[1:] & blank[:-1] & (sources[1:] == sources[:-1])]
            return result.barring([*seconds, *doubled]).then(table)
        # The last two act only on spaces that a splitter drops, or that make a row unsafe.
        case parts.Replace(" ", " " | parts.SPACE_MARK as new, True) if _only_spacing(later):
            return result if new == " " or split is _IDENTITY else None
        case parts.Strip() if _only_spacing(later):
            return result.barring(np.setdiff1d(unicode.members(unicode.SPACE), [SPACE]))
    return None


def _only_spacing(stages: Sequence[parts.Normalizer]) -> bool:
    return all(isinstance(stage, parts.Strip) or getattr(stage, "runs", False) for stage in stages)


def _decomposed(result: Translation, table: CharacterMap, later: Sequence[parts.Normalizer]) -> Translation:
    """Bars the characters that begin with a combining mark, and so may move, unless they are dropped next."""
    classes = normal_forms.combining_classes()
    leading = classes > 0
    leading[table.keys] = leading[table.values[np.cumsum(table.lengths) - table.lengths]]
    movable = np.flatnonzero(leading)
    dropper = character_map(later[0]) if later else None
    if dropper:
        movable = movable[images_of(then(table, dropper), movable)[0] > 0]
    return result.barring(movable).then(table)


def _joiners() -> np.ndarray:
    """The characters that can share a short grapheme with another, but for CR and LF."""
    return np.flatnonzero(~np.isin(graphemes.kinds(), list(map(GRAPHEME_CLASSES.index, _STANDALONE))))


def _single_keys(blob: bytes) -> tuple[CharacterMap, np.ndarray]:
    """The keys of one character in a character map, and the second characters of the others."""
    keys, images, places = read_rules(blob)
    alone = keys.lengths == 1
    starts, ends = places[alone].T
    values = images[host_ranges(starts, ends - starts)]
    seconds = np.unique(keys.chars[keys.starts[~alone] + 1])
    return CharacterMap(keys.chars[keys.starts[alone]], ends - starts, values), seconds
