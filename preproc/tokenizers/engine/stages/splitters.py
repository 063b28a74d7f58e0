"""Splitters by character class and by space mark. Each gets a whole segment, and flags where words start."""

from preproc.tokenizers.engine.compiling import kernel
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.stages.base import CODE, ORIGIN, WORD_START, Stage, recoded
from preproc.tokenizers.spec import Metaspace, SplitClasses
from preproc.tokenizers.unicode import classes

_SPACE = ord(" ")


class ClassesStage(Stage):
    classes: Ints
    drop: int
    isolate: int
    group: int


def split_classes(spec: SplitClasses) -> Stage:
    return ClassesStage(function=_split_classes.address, growth=1, classes=classes(), **vars(spec))


@kernel
def _split_classes(stage: ClassesStage, text: Words, out: Words, fresh: int) -> int:
    classes, drop, isolate, group = stage.classes, stage.drop, stage.isolate, stage.group
    count = before = 0
    for index in range(len(text)):
        bits = classes[text[index] & CODE]
        starts = before & drop | (before | bits) & isolate | (before ^ bits) & group
        out[count] = text[index] | (WORD_START if starts else 0)
        count += not bits & drop
        before = bits
    return count


class MetaspaceStage(Stage):
    mark: int
    prepend_below: int  # the origin
    split: int


def metaspace(spec: Metaspace) -> Stage:
    below = {"always": 2**62, "first": 1, "never": 0}[spec.prepend]
    fields = {"mark": ord(spec.mark), "prepend_below": below, "split": spec.split}
    return MetaspaceStage(function=_metaspace.address, growth=2, **fields)


@kernel
def _metaspace(stage: MetaspaceStage, text: Words, out: Words, fresh: int) -> int:
    mark, count = stage.mark, 0
    for index in range(len(text)):
        unit = text[index]
        if unit & CODE == _SPACE or unit & CODE == mark:
            unit = recoded(unit, mark) | (WORD_START if stage.split else unit & WORD_START)
        elif unit & WORD_START and unit >> ORIGIN < stage.prepend_below:
            out[count] = recoded(unit, mark) | WORD_START
            count += 1
            unit ^= WORD_START
        out[count] = unit
        count += 1
    return count
