"""Unicode's four normal forms, by the shipped tables."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers import unicode
from preproc.tokenizers.graph.images import Rewriter, images_of
from preproc.tokenizers.graph.tables import CharacterTable, PairTable, has
from preproc.tokenizers.graph.tensors import (
    Tensor,
    before,
    branch,
    constant,
    integers,
    latest,
    marks,
    repeat_while,
    scatter,
    select,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text

# The bits of a character's entry in the table.
_COMBINING_CLASS = 0xFF
_SECOND = 1 << 8  # It composes with some character before it.
_CHANGES = 1 << 9


def combining_classes() -> np.ndarray:
    return unicode.classes() >> unicode.COMBINING_SHIFT & _COMBINING_CLASS


def decompositions(form: str) -> unicode.CharacterMap:
    return unicode.character_map("NFKD" if "K" in form else "NFD")


def entries(form: str) -> np.ndarray:
    """Each character's entry. A text whose entries are all 0 is in normal form."""
    result = combining_classes()
    table = decompositions(form)
    result[table.keys] |= _CHANGES
    if form.endswith("C"):
        _, seconds, composed = unicode.compositions().T
        result[seconds] |= _SECOND
        # A composed character comes back, unless one of its parts has a compatibility decomposition.
        lengths, chars = images_of(unicode.character_map("NFD"), composed)
        changes = np.add.reduceat(result[chars] & _CHANGES, np.cumsum(lengths) - lengths)
        result[composed[changes == 0]] &= ~_CHANGES
    return result


class NormalForm:
    def __init__(self, stage: parts.NormalForm) -> None:
        self._entries = CharacterTable(entries(stage.form))
        self._decompose = Rewriter(decompositions(stage.form))
        self._composes = stage.form.endswith("C")
        firsts, seconds, composed = unicode.compositions().T
        self._pairs, self._composed = PairTable(firsts, seconds), constant(np.append(0, composed))

    def __call__(self, text: Text) -> Text:
        return branch(
            tf.reduce_max(self._entries(text.chars)) > 0, lambda: self._normalize(text), lambda: text
        )

    def _normalize(self, source: Text) -> Text:
        text, splits = self._decompose.with_splits(source._replace(spans=None))
        order = self._order(text)
        text = text.picked(order, text.splits)
        consumed = take(integers(marks(splits[:-1], text.size)), order)
        if self._composes:
            text, consumed = self._compose(text, consumed)
        return text if source.spans is None else text.dealt_from(source, consumed)

    def _order(self, text: Text) -> Tensor:
        """The indices that sort each run of combining marks by class."""
        classes = tf.bitwise.bitwise_and(self._entries(text.chars), _COMBINING_CLASS)
        previous = select(text.firsts(), 0, before(classes, 0))
        at = where(classes > 0)
        classes, previous = take(classes, at), take(previous, at)

        def sort() -> Tensor:
            runs = tf.cumsum(tf.cast(tf.equal(previous, 0), tf.int64))
            # Of equal values, `top_k` puts the earlier first.
            order = tf.math.top_k(-(runs * 256 + tf.cast(classes, tf.int64)), tf.size(at)).indices
            return tf.range(text.size) + scatter(at, take(at, order) - at, text.size, 0)

        return branch(tf.reduce_any(classes < previous), sort, lambda: tf.range(text.size))

    def _compose(self, text: Text, consumed: Tensor) -> tuple[Text, Tensor]:
        """In each round, each starter takes in the first character that it can."""

        def step(_: Tensor, chars: Tensor, splits: Tensor, consumed: Tensor) -> tuple[Tensor, ...]:
            current = Text(chars, None, splits, text.owners)
            entries, firsts = self._entries(chars), current.firsts()
            classes = tf.bitwise.bitwise_and(entries, _COMBINING_CLASS)
            previous = before(classes, 0)
            unblocked = tf.equal(previous, 0) | (previous < classes)
            at = where(has(entries, _SECOND) & unblocked & ~firsts)
            starters = take(latest(tf.equal(classes, 0) | firsts), at - 1)
            rows = self._pairs(take(chars, starters), take(chars, at))
            found = where(rows > 0)
            takers = take(starters, found)
            found = take(found, where(tf.not_equal(takers, before(takers, -1))))
            at, starters, size = take(at, found), take(starters, found), current.size
            composed = scatter(starters, take(self._composed, take(rows, found)), size, 0)
            consumed += scatter(starters, take(consumed, at), size, 0)
            kept = ~marks(at, size)
            current = current._replace(chars=select(composed > 0, composed, chars)).only(kept)
            return tf.size(at), current.chars, current.splits, take(consumed, where(kept))

        _, chars, splits, consumed = repeat_while(
            lambda new, *_: new > 0, step, 1, text.chars, text.splits, consumed
        )
        return Text(chars, None, splits, text.owners), consumed
