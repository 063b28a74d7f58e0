"""Where a grapheme ends, by the rules of Unicode's UAX #29."""

import numpy as np

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.memory import Bytes, Ints, Words
from preproc.tokenizers.engine.stages.base import CODE
from preproc.tokenizers.unicode import (
    CONJUNCT_EXTEND,
    CONSONANT,
    GRAPHEME_CLASSES,
    GRAPHEME_SHIFT,
    LINKER,
    PICTOGRAPH,
)

_EXTEND, _ZWJ, _FLAG_HALF = map(GRAPHEME_CLASSES.index, ("Extend", "ZWJ", "Regional_Indicator"))
_SYLLABLES = {"L": ("L", "V", "LV", "LVT"), "LV": ("V", "T"), "V": ("V", "T"), "LVT": ("T",), "T": ("T",)}


def joining_classes() -> np.ndarray:
    """For each pair of classes, whether that alone keeps two characters together."""
    joins = np.zeros((16, 16), np.uint8)
    for row, left in enumerate(GRAPHEME_CLASSES):
        for column, right in enumerate(GRAPHEME_CLASSES):
            if {left, right} & {"CR", "LF", "Control"}:
                joins[row, column] = (left, right) == ("CR", "LF")
            else:
                attaches = right in ("Extend", "ZWJ", "SpacingMark") or left == "Prepend"
                joins[row, column] = attaches or right in _SYLLABLES.get(left, ())
    return joins


@inline
def _class(bits: int) -> int:
    return bits >> GRAPHEME_SHIFT & 15


@inline
def grapheme_end(classes: Ints, joins: Bytes, text: Words, start: int) -> int:
    before = classes[text[start] & CODE]
    in_emoji = before & PICTOGRAPH != 0  # a pictograph, then only Extend, then perhaps one joiner
    in_conjunct, linked = before & CONSONANT != 0, False
    half_flag = _class(before) == _FLAG_HALF
    for end in range(start + 1, len(text)):
        bits = classes[text[end] & CODE]
        left, right = _class(before), _class(bits)
        if not (
            joins[left << 4 | right]
            or (bits & PICTOGRAPH and in_emoji and left == _ZWJ)
            or (bits & CONSONANT and linked)
            or (right == _FLAG_HALF and half_flag)
        ):
            return end
        in_emoji = bits & PICTOGRAPH != 0 or (in_emoji and left != _ZWJ and (right in (_EXTEND, _ZWJ)))
        in_conjunct = bits & CONSONANT != 0 or (in_conjunct and bits & (LINKER | CONJUNCT_EXTEND) != 0)
        linked = in_conjunct and not bits & CONSONANT and (linked or bits & LINKER != 0)
        half_flag = right == _FLAG_HALF and not half_flag
        before = bits
    return len(text)
