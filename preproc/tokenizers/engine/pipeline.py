"""Running a spec's stages on one stretch of text. This is the exact path; `rows` only spares it work."""

import numpy as np

from preproc.tokenizers.engine.buffers import Buffer, as_ints, as_words, reserve
from preproc.tokenizers.engine.cache import MAX_KEY, WORD, Cache, home_slot, key_at, recall, remember
from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import BLOCK, address_of, at, call_address, part, span_at
from preproc.tokenizers.engine.memory import Bytes, Ints, Struct, Words
from preproc.tokenizers.engine.stages.added import MATCH
from preproc.tokenizers.engine.stages.base import CODE, ORIGIN, SPARE, WORD_START, Stage, word_end
from preproc.tokenizers.engine.utf8 import byte_of, read, width
from preproc.tokenizers.spec import SPACE_MARK
from preproc.tokenizers.unicode import SPACE

TRACKED = 4
"""The numbers for each token when offsets are tracked: its id, start, end and word."""

SCAN = 256
"""The bytes that `rows` looks through for cuts at a time."""

_MARK = ord(SPACE_MARK)


class Pipeline(Struct):
    raw_tokens: Stage
    normalizers: Words  # the address of each stage
    normalized_tokens: Stage
    splitters: Words
    model: Stage
    classes: Ints
    caches_words: int
    sentencepiece_offsets: int
    encode_words: int  # the address of that kernel


class Work(Struct):
    """One thread's output so far, and its scratch memory."""

    pipeline: Pipeline
    cache: Cache
    ids: Buffer
    count: int
    enough: int  # the count at which a row is sure to be cut, so that its later words need no work
    tracks: int
    words: int
    solid: int  # whether the last text ended in a character that no later whitespace could affect
    failed: int  # for lack of memory
    raw: Buffer
    raw_matches: Buffer
    normalized_matches: Buffer
    normal: Buffer
    other_normal: Buffer
    split: Buffer
    other_split: Buffer
    tokens: Buffer
    key: Bytes
    ends: Words
    homes: Words


def new_work() -> Work:
    buffers = {name: Buffer() for name, kind in Work.__annotations__.items() if kind is Buffer}
    return Work(key=np.zeros(2 * BLOCK), ends=np.zeros(SCAN + 1), homes=np.zeros(SCAN + 1), **buffers)


@inline
def make_room(work: Work, more: int) -> bool:
    """Lets `more` numbers be added to the ids."""
    if not reserve(work.ids, 4 * (work.count + more)):
        work.failed = True
    return not work.failed


@inline
def _run(work: Work, stage: Stage, text: Words, buffer: Buffer, flag: int) -> Words:
    if len(text) == 0 or not stage.function:
        return part(text, 0, 0)
    if not reserve(buffer, 8 * stage.growth * (len(text) + SPARE)):
        work.failed = True
        return part(text, 0, 0)
    out = as_words(buffer)
    return part(out, 0, call_address(stage.function, stage, text, out, flag))


@kernel
def encode_text(work: Work, text: Bytes, fresh: int) -> int:
    """Adds the ids of valid UTF-8. `fresh` says that it starts a row, rather than going on from a cut."""
    pipeline = work.pipeline
    if not reserve(work.raw, 8 * len(text)):
        work.failed = True
        return 0
    units = as_words(work.raw)
    position = count = unprintable = 0
    while position < len(text):
        code, position = read(text, position)
        units[count] = count + 1 - fresh << ORIGIN | code
        unprintable |= code - 0x20 | 0x7E - code
        count += 1
    units = part(units, 0, count)
    matches = _run(work, pipeline.raw_tokens, units, work.raw_matches, 0)
    start = 0
    for match in range(0, len(matches) + 1, MATCH):
        end = matches[match] if match < len(matches) else count
        if start < end:
            _encode_segment(work, part(units, start, end), fresh | (start > 0), unprintable >= 0, count)
        if match < len(matches):
            start = _add_match(work, units, matches, match, False)
    return 0


@inline
def _add_match(work: Work, text: Words, matches: Words, match: int, ends_at_next: bool) -> int:
    work.solid = False
    if make_room(work, TRACKED):
        if work.tracks:
            work.words += 1
            _add_tracked(work, text, matches[match + 2], matches[match + 3], ends_at_next)
        else:
            as_ints(work.ids)[work.count] = matches[match + 2]
            work.count += 1
    return matches[match + 1]


@inline
def _unit_after(text: Words, index: int) -> int:
    """`text[index]`, up to the one unit that SentencePiece's rules write past the end."""
    return span_at(Words, address_of(text), len(text) + 1)[index]


@inline
def _ends_solid(classes: Ints, text: Words) -> bool:
    code = text[len(text) - 1] & CODE if len(text) else _MARK
    return code != _MARK and not classes[code] & SPACE


@inline
def _encode_segment(work: Work, text: Words, fresh: int, printable: bool, chunk_size: int) -> None:
    pipeline = work.pipeline
    solid = _ends_solid(pipeline.classes, text)
    buffer, other = work.normal, work.other_normal
    for index in range(len(pipeline.normalizers)):
        stage = at(Stage, pipeline.normalizers[index])
        if not (printable and stage.keeps_ascii):
            text = _run(work, stage, text, buffer, fresh)
            buffer, other, printable = other, buffer, False
            solid = solid and _ends_solid(pipeline.classes, text)
    if pipeline.sentencepiece_offsets and solid:
        solid = _unit_after(text, len(text)) & CODE != _MARK
    work.solid = solid
    matches = _run(work, pipeline.normalized_tokens, text, work.normalized_matches, 0)
    start = 0
    for match in range(0, len(matches) + 1, MATCH):
        end = matches[match] if match < len(matches) else len(text)
        if start < end:
            work.solid = solid
            call_address(pipeline.encode_words, work, part(text, start, end), fresh | (start > 0), chunk_size)
        if match < len(matches):
            start = _add_match(work, text, matches, match, pipeline.sentencepiece_offsets != 0)


@kernel
def encode_words(work: Work, text: Words, fresh: int, chunk_size: int) -> int:
    """Splits normalized text, and runs the model on each word."""
    pipeline = work.pipeline
    if fresh:
        text[0] |= WORD_START
    buffer, other = work.split, work.other_split
    for index in range(len(pipeline.splitters)):
        text = _run(work, at(Stage, pipeline.splitters[index]), text, buffer, 0)
        buffer, other = other, buffer
    start = 0
    while start < len(text) and work.count < work.enough and make_room(work, 2 * BLOCK):
        word = part(text, start, word_end(text, start))
        start += len(word)
        # A word that is its whole chunk is about to be cached as that.
        cached = pipeline.caches_words and not work.tracks and len(word) < min(chunk_size, len(text))
        size = _spell(word, work.key) if cached else 0
        key = key_at(work.cache.masks, work.key, 0, WORD + size)
        home, first = home_slot(key), work.count
        found = recall(work.cache, key, home, as_ints(work.ids), first) if size else -1
        if found >= 0:
            work.count += found
            continue
        _encode_word(work, word)
        if size and not work.failed:
            remember(work.cache, key, home, part(as_ints(work.ids), first, work.count))
    return 0


@inline
def _spell(word: Words, key: Bytes) -> int:
    """Writes a word as UTF-8, and returns its length, or 0 if it is too long for a key."""
    count = 0
    for index in range(len(word)):
        code = word[index] & CODE
        size = width(code)
        for step in range(size):
            key[count + step] = byte_of(code, size, step)
        count += size
        if count > MAX_KEY:
            return 0
    return count


@inline
def _encode_word(work: Work, word: Words) -> None:
    tokens = _run(work, work.pipeline.model, word, work.tokens, work.tracks)
    count = len(tokens) >> 1
    if not make_room(work, count * (TRACKED if work.tracks else 1)):
        return
    if work.tracks:
        by_marks = work.pipeline.sentencepiece_offsets != 0
        for index in range(count):
            where = tokens[2 * index + 1]
            new_unit = index == 0 or where >> 32 != tokens[2 * index - 1] >> 32
            work.words += index == 0 or (by_marks and new_unit and word[where >> 32] & CODE == _MARK)
            _add_tracked(work, word, tokens[2 * index], where, by_marks)
        work.words += count == 0
        return
    ids, first = as_ints(work.ids), work.count
    for index in range(count):
        ids[first + index] = tokens[2 * index]
    work.count += count


@inline
def _add_tracked(work: Work, text: Words, token: int, extent: int, ends_at_next: bool) -> None:
    first, end, ends_inside = extent >> 32, (extent & 0xFFFFFFFF) >> 1, extent & 1
    stop = (text[end - 1] >> ORIGIN) + 1
    if ends_at_next:
        stop = _unit_after(text, end - ends_inside) >> ORIGIN
    ids, count = as_ints(work.ids), work.count
    ids[count], ids[count + 1], ids[count + 2], ids[count + 3] = (
        token,
        text[first] >> ORIGIN,
        stop,
        work.words - 1,
    )
    work.count += TRACKED
