"""Normalizers that follow Unicode's tables: maps of single characters, and the normal forms."""

import functools

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import copy, part
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.pairs import find, pair_table
from preproc.tokenizers.engine.stages.base import CODE, ORIGIN, Stage, deal_origins, recoded
from preproc.tokenizers.spec import MapCharacters, NormalForm
from preproc.tokenizers.unicode import COMBINING_SHIFT, SIZE, character_map, classes, compositions

_LENGTH_BITS = 6
_LENGTH = (1 << _LENGTH_BITS) - 1
_FIRST_MARK = 0x300  # Nothing below it is reordered, or is the second of a pair that composes.


class MapStage(Stage):
    entries: Ints  # for each code point, 0 or where its image starts and how long it is
    images: Ints


class FormStage(MapStage):
    classes: Ints
    composed: Words


def _map_fields(table: str) -> dict[str, object]:
    keys, lengths, values = character_map(table)
    entries = np.zeros(SIZE, np.int32)
    entries[keys] = (1 + np.cumsum(lengths) - lengths) << _LENGTH_BITS | lengths
    images = np.concatenate([[0], values])
    keeps_ascii = all(
        not entries[c] or (entries[c] & _LENGTH == 1 and images[entries[c] >> _LENGTH_BITS] == c)
        for c in range(0x20, 0x7F)
    )
    return {"entries": entries, "images": images, "growth": max(1, lengths.max()), "keeps_ascii": keeps_ascii}


@functools.cache
def map_characters(spec: MapCharacters) -> Stage:
    return MapStage(function=_map.address, **_map_fields(spec.table))


@kernel
def _map(stage: MapStage, text: Words, out: Words, fresh: int) -> int:
    entries, images, count = stage.entries, stage.images, 0
    for index in range(len(text)):
        unit = text[index]
        entry = entries[unit & CODE]
        if not entry:
            out[count] = unit
            count += 1
        for step in range(entry & _LENGTH):
            out[count] = recoded(unit, images[(entry >> _LENGTH_BITS) + step])
            count += 1
    return count


@functools.cache
def normal_form(spec: NormalForm) -> Stage:
    fields = _map_fields(spec.form.replace("C", "D"))
    fields["growth"] *= 2  # type: ignore[operator]  # The second half is for sorting marks.
    composed = pair_table(*compositions().T) if spec.form.endswith("C") else np.zeros(0)
    return FormStage(function=_normal_form.address, classes=classes(), composed=composed, **fields)


@kernel
def _normal_form(stage: FormStage, text: Words, out: Words, fresh: int) -> int:
    count = highest = 0
    for index in range(len(text)):
        code = text[index] & CODE
        entry = stage.entries[code]
        out[count] = 1 << ORIGIN | (stage.images[entry >> _LENGTH_BITS] if entry else code)
        count += 1
        for step in range(1, entry & _LENGTH):
            out[count] = stage.images[(entry >> _LENGTH_BITS) + step]
            count += 1
        highest |= out[count - 1] & CODE
    if highest >= _FIRST_MARK:
        _order_marks(stage.classes, out, count)
        if len(stage.composed):
            count = _compose(stage, out, count)
    deal_origins(text, out, count)
    return count


@inline
def _combining(classes: Ints, unit: int) -> int:
    return classes[unit & CODE] >> COMBINING_SHIFT


@inline
def _order_marks(classes: Ints, units: Words, count: int) -> None:
    """Sorts each run of marks by class, with one pass for each class in it, so a long run stays linear."""
    start = 0
    while start < count:
        end = start
        while end < count and _combining(classes, units[end]):
            end += 1
        if end - start > 1:
            written, wanted = count, 0
            while wanted < 256:
                following = 256
                for index in range(start, end):
                    order = _combining(classes, units[index])
                    if order == wanted:
                        units[written] = units[index]
                        written += 1
                    elif order > wanted:
                        following = min(following, order)
                wanted = following
            copy(units, start, part(units, count, written))
        start = end + 1


@inline
def _compose(stage: FormStage, units: Words, count: int) -> int:
    kept, starter, blocking = 0, -1, -1
    for index in range(count):
        unit = units[index]
        order = _combining(stage.classes, unit)
        if starter >= 0 and blocking < order and unit & CODE >= _FIRST_MARK:
            code = stage.composed[find(stage.composed, units[starter] & CODE, unit & CODE) + 1]
            if code:
                units[starter] = recoded(units[starter], code) + recoded(unit, 0)
                continue
        if order == 0:
            starter = kept
        blocking = order if order else -1
        units[kept] = unit
        kept += 1
    return kept
