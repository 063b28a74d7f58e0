"""The stages that cut segments into words. No piece that goes in or comes out is empty."""

from collections.abc import Callable

import tensorflow as tf

from preproc.tokenizers import spec as parts
from preproc.tokenizers.graph.patterns import Gpt2Pattern, LongPattern
from preproc.tokenizers.graph.tables import class_table, has
from preproc.tokenizers.graph.tensors import before, select, take, where
from preproc.tokenizers.graph.text import Text


def splitter(stage: parts.Splitter) -> Callable[[Text], Text]:
    if isinstance(stage, parts.SplitPattern):
        return Gpt2Pattern() if stage.family == "gpt2" else LongPattern(stage)
    return SplitClasses(stage) if isinstance(stage, parts.SplitClasses) else Metaspace(stage)


class SplitClasses:
    def __init__(self, stage: parts.SplitClasses) -> None:
        self._stage, self._classes = stage, class_table()

    def __call__(self, text: Text) -> Text:
        stage, classes = self._stage, self._classes(text.chars)
        alone, grouped = has(classes, stage.drop | stage.isolate), has(classes, stage.group)
        firsts = text.firsts() | alone | before(alone, False) | tf.not_equal(grouped, before(grouped, False))
        if not stage.drop:
            return text.cut(where(firsts))
        kept = ~has(classes, stage.drop)
        return text.only(kept).cut(where(take(firsts, where(kept))))


class Metaspace:
    def __init__(self, stage: parts.Metaspace) -> None:
        self._stage = stage

    def __call__(self, text: Text) -> Text:
        stage, mark = self._stage, ord(self._stage.mark)
        text = text._replace(chars=select(tf.equal(text.chars, ord(" ")), mark, text.chars))
        if stage.prepend != "never":
            wanted = tf.not_equal(take(text.chars, text.starts), mark)
            if stage.prepend == "first":
                wanted &= tf.equal(take(text.spans, text.starts)[:, 0], 0)
            pieces = where(wanted)
            text = text.prefixed([mark], pieces, text.spans_at(take(text.starts, pieces)))
        return text.cut(where(text.firsts() | tf.equal(text.chars, mark))) if stage.split else text
