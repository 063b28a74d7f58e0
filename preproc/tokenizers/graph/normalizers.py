"""The normalizers that map, replace, add or strip characters, and the choice of a class for each stage."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph.charsmaps import Precompiled, SentencePieceRules
from preproc.tokenizers.graph.finder import Finder
from preproc.tokenizers.graph.images import Rewriter, replace_matches, then
from preproc.tokenizers.graph.normal_forms import NormalForm
from preproc.tokenizers.graph.tables import Strings, class_table, has
from preproc.tokenizers.graph.tensors import (
    after,
    before,
    branch,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.unicode import CharacterMap, code_points

Stage = Callable[[Text], Text]


def character_map(stage: parts.Normalizer) -> CharacterMap | None:
    """The table of a stage that treats each character alone."""
    if isinstance(stage, parts.MapCharacters):
        return unicode.character_map(stage.table)
    if isinstance(stage, parts.Replace) and len(stage.old) == 1 and not stage.runs:
        return CharacterMap(code_points(stage.old), np.array([len(stage.new)]), code_points(stage.new))
    return None


def normalizers(stages: Sequence[parts.Normalizer]) -> list[Stage]:
    """The graph form of these stages. Character maps in a row become one."""
    made: list[Stage | list[CharacterMap]] = []
    for stage in stages:
        table = character_map(stage)
        if table is None:
            made.append(_CLASSES[type(stage)](stage))
        elif made and isinstance(made[-1], list):
            made[-1].append(table)
        else:
            made.append([table])
    return [Rewriter(functools.reduce(then, item)) if isinstance(item, list) else item for item in made]


class Replace:
    def __init__(self, stage: parts.Replace) -> None:
        self._stage = stage
        self._finder = None if stage.runs else Finder(Strings.of([stage.old]))

    def __call__(self, text: Text) -> Text:
        if self._finder:
            starts, ends, _ = self._finder.find(text, self._finder.candidates(text))
        else:
            old = tf.equal(text.chars, ord(self._stage.old))
            joined = old & before(old, False) & ~text.firsts()
            continued = after(joined, False)
            starts, ends = where(continued & ~joined), where(joined & ~continued) + 1
        new = code_points(self._stage.new)
        return branch(tf.size(starts) > 0, lambda: replace_matches(text, starts, ends, new), lambda: text)


class Prepend:
    def __init__(self, stage: parts.Prepend) -> None:
        self._prefix = code_points(stage.text).tolist()

    def __call__(self, text: Text) -> Text:
        pieces = where(text.lengths > 0)
        return text.prefixed(self._prefix, pieces, text.spans_at(take(text.starts, pieces)))


class Strip:
    def __init__(self, stage: parts.Strip) -> None:
        self._stage, self._classes = stage, class_table()

    def __call__(self, text: Text) -> Text:
        return text.stripped(
            has(self._classes(text.chars), unicode.SPACE), self._stage.left, self._stage.right
        )


_CLASSES: dict[type, Callable[..., Stage]] = {
    parts.NormalForm: NormalForm,
    parts.Precompiled: Precompiled,
    parts.SentencePieceRules: SentencePieceRules,
    parts.Replace: Replace,
    parts.Prepend: Prepend,
    parts.Strip: Strip,
}
