"""The split patterns of byte-level models (see `patterns`), as scanners that never backtrack far."""

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import copy, part
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.stages.base import CODE, WORD_START, Stage, word_end
from preproc.tokenizers.spec import SplitPattern
from preproc.tokenizers.unicode import LETTER, LOWER_LIKE, NUMBER, SPACE, UPPER_LIKE, classes

_KIND = LETTER | NUMBER | SPACE  # A symbol has none of these.
_BLANK, _CR, _LF, _APOSTROPHE, _SLASH, _LONG_S = map(ord, " \r\n'/ſ")
_D, _E, _L, _M, _R, _S, _T, _V = b"delmrstv"


class PatternStage(Stage):
    classes: Ints
    max_digits: int
    whole_tail: int
    by_case: int


def split_pattern(spec: SplitPattern) -> Stage:
    return PatternStage(
        function=(_split_gpt2 if spec.family == "gpt2" else _split_tiktoken).address,
        growth=1,
        classes=classes(),
        max_digits=spec.max_digits or 2**62,
        whole_tail=spec.whole_tail,
        by_case=spec.family == "o200k",
    )


@inline
def _code(word: Words, index: int) -> int:
    return word[index] & CODE if index < len(word) else 0


@inline
def _run(classes: Ints, word: Words, index: int, mask: int, wanted: int) -> int:
    """The end of the characters from `index` whose class, under `mask`, is `wanted`."""
    while index < len(word) and classes[word[index] & CODE] & mask == wanted:
        index += 1
    return index


@inline
def _contraction(word: Words, start: int, any_case: bool) -> int:
    """The end of 's, 't, 're, 've, 'm, 'll or 'd at `start`, or `start`."""
    if _code(word, start) != _APOSTROPHE:
        return start
    first, second = _code(word, start + 1), _code(word, start + 2)
    if any_case:
        first, second = _S if first == _LONG_S else first | 0x20, second | 0x20
    if first in (_S, _T, _M, _D):
        return start + 2
    two = (first in (_R, _V) and second == _E) or (first == _L and second == _L)
    return start + 3 if two else start


@inline
def _spaces(word: Words, start: int, end: int) -> int:
    """Whitespace from `start` to `end` leaves its last character to the word after it."""
    return end - 1 if end < len(word) and end - start > 1 else end


@kernel
def _split_gpt2(stage: PatternStage, text: Words, out: Words, fresh: int) -> int:
    copy(out, 0, text)
    classes, start, stop = stage.classes, 0, 0
    while start < len(text):
        if start == stop:
            stop = word_end(text, start)
        word = part(text, 0, stop)
        end = _contraction(word, start, False)
        if end == start:
            first = start + (_code(word, start) == _BLANK and start + 1 < stop)
            kind = classes[word[first] & CODE] & _KIND
            end = _run(classes, word, first + 1, _KIND, kind)
            if kind == SPACE:
                end = _spaces(word, start, end)
        out[start] |= WORD_START
        start = end
    return len(text)


@kernel
def _split_tiktoken(stage: PatternStage, text: Words, out: Words, fresh: int) -> int:
    copy(out, 0, text)
    start = stop = 0
    while start < len(text):
        if start == stop:
            stop = word_end(text, start)
        word = part(text, 0, stop)
        code = word[start] & CODE
        kind = stage.classes[code] & _KIND
        may_lead = not kind & (LETTER | NUMBER) and not _is_break(code)
        end = (
            _cased_letters(stage, word, start, may_lead)
            if stage.by_case
            else _letters(stage, word, start, may_lead)
        )
        out[start] |= WORD_START
        start = end if end > start else _no_letters(stage, word, start, kind)
    return len(text)


@inline
def _is_break(code: int) -> bool:
    return code in (_CR, _LF)


@inline
def _letters(stage: PatternStage, word: Words, start: int, may_lead: bool) -> int:
    end = _contraction(word, start, True)
    if end > start:
        return end
    end = _run(stage.classes, word, start + may_lead, LETTER, LETTER)
    return end if end > start + may_lead else start


@inline
def _cased_letters(stage: PatternStage, word: Words, start: int, may_lead: bool) -> int:
    classes, first = stage.classes, start + may_lead
    capitals = _run(classes, word, first, UPPER_LIKE, UPPER_LIKE)
    end = _run(classes, word, capitals, LOWER_LIKE, LOWER_LIKE)
    if end == capitals:
        # No small letter follows, so the last character that can pass for one ends the word: a leading mark
        # can.
        while end > start and not classes[word[end - 1] & CODE] & LOWER_LIKE:
            end -= 1
        if end == start and capitals > first:
            end = capitals
    return _contraction(word, end, True) if end > start else start


@inline
def _no_letters(stage: PatternStage, word: Words, start: int, kind: int) -> int:
    classes = stage.classes
    if kind == NUMBER:
        digits = part(word, 0, min(len(word), start + stage.max_digits))
        return _run(classes, digits, start, _KIND, NUMBER)
    first = start + (_code(word, start) == _BLANK)
    end = _run(classes, word, first, _KIND, 0)
    if end > first:
        while _is_break(_code(word, end)) or (stage.by_case and _code(word, end) == _SLASH):
            end += 1
        return end
    end = _run(classes, word, start, _KIND, SPACE)
    if stage.whole_tail and end == len(word):
        return end
    for index in range(end, start, -1):
        if _is_break(word[index - 1] & CODE):
            return index
    return _spaces(word, start, end)
