"""The split patterns of byte-level models, as arithmetic on character classes.

RE2 has no lookahead, and a Unicode version of its own.
"""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tables import CharacterTable, has
from preproc.tokenizers.graph.tensors import (
    Tensor,
    after,
    appended,
    before,
    constant,
    earliest,
    follow,
    integers,
    latest,
    marks,
    ranges,
    scatter,
    select,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.unicode import LETTER, LOWER_LIKE, NUMBER, SPACE, UPPER_LIKE

_SYMBOL, _NEWLINE, _LEAD = 1 << 5, 1 << 6, 1 << 7
_KIND = SPACE | LETTER | NUMBER
_LONG_S = "\u017f"  # It folds to s.


def _classes() -> np.ndarray:
    classes = unicode.classes() & (_KIND | UPPER_LIKE | LOWER_LIKE)
    classes[classes & _KIND == 0] |= _SYMBOL
    classes[[ord("\r"), ord("\n")]] |= _NEWLINE
    classes[classes & (LETTER | NUMBER | _NEWLINE) == 0] |= _LEAD
    return classes


class Contractions:
    """Finds 's, 't, 're, 've, 'm, 'll and 'd."""

    def __init__(self, any_case: bool) -> None:
        letters = "stmdrvle"
        codes = np.zeros(ord(_LONG_S) + 2, np.int32)
        for code, letter in enumerate(letters, 1):
            codes[[ord(letter), ord(letter.upper() if any_case else letter)]] = code
        codes[ord(_LONG_S)] = codes[ord("S")]
        lengths = np.zeros((len(letters) + 1, len(letters) + 1), np.int32)
        for ending in ("s", "t", "re", "ve", "m", "ll", "d"):
            lengths[tuple(codes[ord(letter)] for letter in ending)] = 1 + len(ending)
        self._codes, self._lengths = constant(codes), constant(lengths)

    def __call__(self, text: Text) -> tuple[Tensor, Tensor]:
        """Their positions and lengths."""
        at = where(tf.equal(text.chars, ord("'")))
        letters = take(tf.concat([text.chars, [0, 0]], 0), at[:, None] + [1, 2])
        lengths = tf.gather_nd(self._lengths, take(self._codes, tf.minimum(letters, ord(_LONG_S) + 1)))
        found = where((lengths > 0) & (at + lengths <= take(text.ends, text.pieces_at(at))))
        return take(at, found), take(lengths, found)


class Gpt2Pattern:
    """Here a character and its neighbours show whether a word begins."""

    def __init__(self) -> None:
        self._kinds = CharacterTable(unicode.classes() & _KIND)
        self._contractions = Contractions(any_case=False)

    def __call__(self, text: Text) -> Text:
        kinds, firsts = self._kinds(text.chars), text.firsts()
        space = tf.equal(kinds, SPACE)
        last_space = space & ~after(space | firsts, True)
        led = before(last_space & tf.equal(text.chars, ord(" ")), False)
        firsts |= last_space | (tf.not_equal(kinds, before(kinds, 0)) & ~led)
        at, lengths = self._contractions(text)
        found = where(take(firsts, at))
        at, lengths = take(at, found), take(lengths, found)
        return text.cut(where((firsts & ~marks(at + 1, text.size)) | marks(at + lengths, text.size + 1)[:-1]))


class LongPattern:
    """cl100k and o200k: works out where a match from each position would end, and follows the matches."""

    def __init__(self, stage: parts.SplitPattern) -> None:
        self._stage, self._classes, self._contractions = stage, CharacterTable(_classes()), Contractions(True)

    def __call__(self, text: Text) -> Text:
        # A gap of no class follows each piece, so that no run goes on into the next.
        origins, splits = ranges(text.starts, text.ends + 1)
        size = tf.size(origins)
        gap = marks(splits[1:] - 1, size)
        chars = select(gap, 0, take(appended(text.chars, 0), origins))
        ends = self._ends(Text(chars, None, splits, text.owners), select(gap, 0, self._classes(chars)), gap)
        return text.cut(take(origins, follow(select(take(gap, ends), size, ends), splits[:-1])))

    def _ends(self, text: Text, classes: Tensor, gap: Tensor) -> Tensor:
        """Each alternative gives 0 where it does not match. The first that does match counts."""
        index = tf.range(text.size)

        def run(mask: Tensor) -> Tensor:
            return select(mask, earliest(~mask), 0)

        def either(*alternatives: Tensor) -> Tensor:
            first, *others = alternatives
            return select(first > 0, first, either(*others)) if others else first

        def optional(mask: Tensor, ends: Tensor) -> Tensor:
            return either(integers(mask) * after(ends, 0), ends)

        contractions = scatter(*self._contractions(text), text.size, 0)
        lead, newline = has(classes, _LEAD), has(classes, _NEWLINE)
        if self._stage.family == "cl100k":
            trailer = newline
            words = either(
                select(contractions > 0, index + contractions, 0), optional(lead, run(has(classes, LETTER)))
            )
        else:
            trailer = newline | tf.equal(text.chars, ord("/"))
            upper, lower = has(classes, UPPER_LIKE), has(classes, LOWER_LIKE)
            capitals = earliest(~upper)
            given_back = take(latest(lower), capitals) + 1
            lowers = either(take(run(lower), capitals), select(given_back > index, given_back, 0))
            words = either(optional(lead, lowers), optional(lead, select(upper, capitals, 0)))
            words += integers(words > 0) * take(contractions, words)
        numbers = run(has(classes, NUMBER))
        if self._stage.max_digits:
            numbers = tf.minimum(numbers, index + self._stage.max_digits)
        symbols = run(has(classes, _SYMBOL))
        symbols = optional(
            tf.equal(text.chars, ord(" ")), integers(symbols > 0) * take(earliest(~trailer), symbols)
        )
        spaces = earliest(~has(classes, SPACE))
        to_the_end = take(gap, spaces)
        lines = take(before(latest(newline), -1), spaces) + 1
        lines = select((lines > index) & ~(to_the_end & self._stage.whole_tail), lines, 0)
        return either(
            words, numbers, symbols, lines, select(to_the_end, spaces, tf.maximum(spaces - 1, index + 1))
        )
