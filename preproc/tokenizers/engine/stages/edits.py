"""Normalizers that edit text literally: replace, prepend and strip."""

from preproc.tokenizers.engine.compiling import kernel
from preproc.tokenizers.engine.machine import copy, part
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.stages.base import CODE, Stage, recoded
from preproc.tokenizers.spec import Prepend, Replace, Strip
from preproc.tokenizers.unicode import SPACE, classes, code_points


class ReplaceStage(Stage):
    old: Ints
    new: Ints
    runs: int


def replace(spec: Replace) -> Stage:
    old, new = code_points(spec.old * (1 + spec.runs)), code_points(spec.new)
    return ReplaceStage(function=_replace.address, growth=max(1, len(new)), old=old, new=new, runs=spec.runs)


@kernel
def _replace(stage: ReplaceStage, text: Words, out: Words, fresh: int) -> int:
    old, new = stage.old, stage.new
    start = count = 0
    while start < len(text):
        end = start
        while end < len(text) and end - start < len(old) and text[end] & CODE == old[end - start]:
            end += 1
        if end - start < len(old):
            out[count] = text[start]
            count += 1
            start += 1
            continue
        while stage.runs and end < len(text) and text[end] & CODE == old[0]:
            end += 1
        for index in range(len(new)):
            out[count + index] = recoded(text[end - 1], new[index])
        count += len(new)
        start = end
    return count


class PrependStage(Stage):
    prefix: Ints


def prepend(spec: Prepend) -> Stage:
    return PrependStage(function=_prepend.address, growth=1 + len(spec.text), prefix=code_points(spec.text))


@kernel
def _prepend(stage: PrependStage, text: Words, out: Words, fresh: int) -> int:
    count = len(stage.prefix) if fresh and len(text) else 0
    for index in range(count):
        out[index] = recoded(text[0], stage.prefix[index])
    copy(out, count, text)
    return count + len(text)


class StripStage(Stage):
    classes: Ints
    left: int
    right: int


def strip(spec: Strip) -> Stage:
    return StripStage(function=_strip.address, growth=1, classes=classes(), left=spec.left, right=spec.right)


@kernel
def _strip(stage: StripStage, text: Words, out: Words, fresh: int) -> int:
    start, end = 0, len(text)
    while fresh and stage.left and start < end and stage.classes[text[start] & CODE] & SPACE:
        start += 1
    while stage.right and start < end and stage.classes[text[end - 1] & CODE] & SPACE:
        end -= 1
    copy(out, 0, part(text, start, end))
    return end - start
