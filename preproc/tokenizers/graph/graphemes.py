"""Where graphemes begin, by the rules of Unicode's UAX #29."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tables import class_table, has
from preproc.tokenizers.graph.tensors import Tensor, before, constant, latest, take
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.unicode import GRAPHEME_CLASSES, GRAPHEME_SHIFT

_KINDS = 16
_CONTROLS = ("CR", "LF", "Control")
_HANGUL = {"L": ("L", "V", "LV", "LVT"), "LV": ("V", "T"), "V": ("V", "T"), "LVT": ("T",), "T": ("T",)}


def kinds() -> np.ndarray:
    """Each code point's index into `GRAPHEME_CLASSES`."""
    return unicode.classes() >> GRAPHEME_SHIFT & (_KINDS - 1)


def _joins(left: str, right: str) -> bool:
    """The rules that look at two characters alone."""
    if left in _CONTROLS or right in _CONTROLS:
        return (left, right) == ("CR", "LF")
    return left == "Prepend" or right in ("Extend", "ZWJ", "SpacingMark", *_HANGUL.get(left, ()))


class Graphemes:
    def __init__(self) -> None:
        self._classes = class_table()
        joins = np.zeros((_KINDS, _KINDS), bool)
        for left, name in enumerate(GRAPHEME_CLASSES):
            joins[left, : len(GRAPHEME_CLASSES)] = [_joins(name, right) for right in GRAPHEME_CLASSES]
        self._joins = constant(joins.ravel(), bool)

    def firsts(self, text: Text) -> Tensor:
        """Whether each character begins a grapheme."""
        classes, firsts = self._classes(text.chars), text.firsts()
        kind = tf.bitwise.bitwise_and(tf.bitwise.right_shift(classes, GRAPHEME_SHIFT), _KINDS - 1)

        def is_kind(name: str) -> Tensor:
            return tf.equal(kind, GRAPHEME_CLASSES.index(name))

        def base(extending: Tensor) -> Tensor:
            """The last character so far in the piece that does not extend."""
            return latest(~extending | firsts)

        pictograph = has(classes, unicode.PICTOGRAPH)
        after_pictograph = before(take(pictograph, base(is_kind("Extend"))), False) & ~firsts
        emoji = pictograph & before(is_kind("ZWJ") & after_pictograph, False)
        consonant, linker = has(classes, unicode.CONSONANT), has(classes, unicode.LINKER)
        root = base(has(classes, unicode.CONJUNCT_EXTEND) | linker)
        conjunct = consonant & before(take(consonant, root) & (latest(linker) > root), False)
        indicator = is_kind("Regional_Indicator")
        paired = indicator & before(indicator, False)
        flag = paired & has(tf.range(text.size) - base(paired), 1)
        return firsts | ~(take(self._joins, before(kind, 0) * _KINDS + kind) | emoji | conjunct | flag)
