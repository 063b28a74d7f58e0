"""SentencePiece's character map, as `tokenizers` applies it and as `sentencepiece` does."""

from typing import Any

import numpy as np

from preproc.tokenizers.charsmap import unpack
from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.memory import Bytes, Ints, Words
from preproc.tokenizers.engine.pairs import ROOT, longest_match, trie
from preproc.tokenizers.engine.stages.base import CODE, ORIGIN, Stage, deal_origins, recoded
from preproc.tokenizers.engine.stages.graphemes import grapheme_end, joining_classes
from preproc.tokenizers.engine.utf8 import byte_of, width
from preproc.tokenizers.spec import SPACE_MARK, Precompiled, SentencePieceRules
from preproc.tokenizers.unicode import classes

_SPACE, _MARK = ord(" "), ord(SPACE_MARK)
_WHOLE_GRAPHEME_BYTES = 5


class CharsmapStage(Stage):
    bases: Ints
    labels: Ints
    starts: Ints
    images: Ints


def _charsmap_fields(blob: bytes) -> dict[str, Any]:
    fields = unpack(blob)._asdict()
    fields["growth"] = fields.pop("longest")
    return fields


@inline
def _step(stage: CharsmapStage, node: int, code: int) -> int:
    """The node after one more character, or -1."""
    size = width(code)
    for index in range(size):
        byte = byte_of(code, size, index)
        node = stage.bases[node] ^ byte
        if stage.labels[node] != byte:
            return -1
    return node


class PrecompiledStage(CharsmapStage):
    classes: Ints
    joins: Bytes


def precompiled(spec: Precompiled) -> Stage:
    fields = _charsmap_fields(spec.charsmap)
    return PrecompiledStage(
        function=_precompiled.address, classes=classes(), joins=joining_classes(), **fields
    )


@kernel
def _precompiled(stage: PrecompiledStage, text: Words, out: Words, fresh: int) -> int:
    start = count = 0
    while start < len(text):
        end = grapheme_end(stage.classes, stage.joins, text, start)
        size = 0
        for index in range(start, end):
            size += width(text[index] & CODE)
        while start < end:
            # The first turn may take the whole grapheme, and any other takes one character.
            stop = end if size <= _WHOLE_GRAPHEME_BYTES else start + 1
            size = _WHOLE_GRAPHEME_BYTES + 1
            image = _shortest_image(stage, text, start, stop)
            if image < 0:
                out[count] = 1 << ORIGIN | text[start] & CODE
                count += 1
                start += 1
                continue
            while stage.images[image]:
                out[count] = (start < stop) << ORIGIN | stage.images[image]
                start = min(start + 1, stop)
                count += 1
                image += 1
            if count:
                out[count - 1] += stop - start << ORIGIN
            start = stop
    deal_origins(text, out, count)
    return count


@inline
def _shortest_image(stage: PrecompiledStage, text: Words, start: int, end: int) -> int:
    node = 0
    for index in range(start, end):
        node = _step(stage, node, text[index] & CODE)
        if node < 0:
            break
        if stage.starts[node] >= 0:
            return stage.starts[node]
    return -1


class RulesStage(CharsmapStage):
    protected: Words
    add_prefix: int
    squeeze: int


def sentencepiece_rules(spec: SentencePieceRules) -> Stage:
    return RulesStage(
        function=_rules.address,
        protected=trie(spec.protected, np.ones(len(spec.protected))) if spec.protected else np.zeros(0),
        add_prefix=spec.add_prefix,
        squeeze=spec.squeeze,
        **_charsmap_fields(spec.charsmap),
    )


@kernel
def _rules(stage: RulesStage, text: Words, out: Words, fresh: int) -> int:
    """Also writes one unit past its count: where the last token ends, and a mark if any was dropped."""
    start = count = 0
    at_start = fresh != 0
    after_space = at_start and stage.squeeze != 0
    while start < len(text):
        image, end = _longest_rule(stage, text, start)
        length = end - start
        if image >= 0:
            length = 0
            while stage.images[image + length]:
                length += 1
        for index in range(max(length, 1)):
            code = stage.images[image + index] if image >= 0 else text[start + index] & CODE
            if at_start and not (after_space and length == 1 and code == _SPACE):
                at_start = False
                out[count] = recoded(text[start], _MARK)
                count += stage.add_prefix
            if length and not (after_space and code == _SPACE):
                out[count] = recoded(text[start], _MARK if code == _SPACE else code)
                count += 1
                after_space = index == length - 1 and code == _SPACE and stage.squeeze != 0
        start = end
    if len(text):
        out[count] = recoded(text[len(text) - 1], 0) + (1 << ORIGIN)
    while stage.squeeze and count and out[count - 1] & CODE == _MARK:
        count -= 1
    return count


@inline
def _longest_rule(stage: RulesStage, text: Words, start: int) -> tuple[int, int]:
    """The image of the text at `start`, or -1 to copy it, and where that text ends."""
    if len(stage.protected):
        found, end = longest_match(stage.protected, ROOT, text, start, CODE)
        if found:
            return -1, end
    image, end, node = -1, start + 1, 0
    for index in range(start, len(text)):
        node = _step(stage, node, text[index] & CODE)
        if node < 0:
            break
        if stage.starts[node] >= 0:
            image, end = stage.starts[node], index + 1
    return image, end
