"""Finding added tokens. For each, the stage writes `MATCH` numbers."""

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.pairs import ROOT, longest_match, trie
from preproc.tokenizers.engine.stages.base import CODE, Stage, extent
from preproc.tokenizers.matching import Pattern
from preproc.tokenizers.spec import TrimOffsets
from preproc.tokenizers.unicode import SPACE, WORD, classes

MATCH = 4
"""Where the token starts and ends with the whitespace that it takes in, its id, and its extent."""

_FOUND, _ACTIVE, _SINGLE_WORD, _LSTRIP, _RSTRIP = (1 << bit for bit in range(5))
_ID = 8  # the shift


class AddedStage(Stage):
    patterns: Words
    classes: Ints
    trims: int
    keeps_prefix: int


def find_added(patterns: list[Pattern], trim: TrimOffsets | None) -> Stage:
    """With no patterns, a stage with no function."""
    if not patterns:
        return Stage()
    values = [
        token.id << _ID
        | _FOUND
        | active * _ACTIVE
        | token.single_word * _SINGLE_WORD
        | token.lstrip * _LSTRIP
        | token.rstrip * _RSTRIP
        for _, token, active in patterns
    ]
    return AddedStage(
        function=_find_added.address,
        growth=MATCH,
        patterns=trie([pattern.text for pattern in patterns], np.array(values)),
        classes=classes(),
        trims=trim is not None,
        keeps_prefix=trim is not None and trim.keep_prefix,
    )


@inline
def _has(stage: AddedStage, text: Words, index: int, bits: int) -> bool:
    return 0 <= index < len(text) and stage.classes[text[index] & CODE] & bits != 0


@kernel
def _find_added(stage: AddedStage, text: Words, out: Words, fresh: int) -> int:
    position = taken = count = 0
    while position < len(text):
        first = position
        value, last = longest_match(stage.patterns, ROOT, text, first, CODE)
        position = max(last, first + 1)
        if not value & _ACTIVE:
            continue
        if value & _SINGLE_WORD and (_has(stage, text, first - 1, WORD) or _has(stage, text, last, WORD)):
            continue
        start, end = first, last
        if value & _LSTRIP:
            start = max(start, taken)
            while start > taken and _has(stage, text, start - 1, SPACE):
                start -= 1
        if value & _RSTRIP:
            end = max(end, taken)
            while _has(stage, text, end, SPACE):
                end += 1
        taken = end
        if start >= end:
            continue
        if not stage.trims:
            first, last = start, end
        elif stage.keeps_prefix and start == 0 and first == 1:
            first = 0
        out[count], out[count + 1], out[count + 2] = start, end, value >> _ID
        out[count + 3] = extent(first, last, False)
        count += MATCH
    return count
