"""The hot loop: cutting a row into chunks and copying their cached ids, with no branch on the text."""

from preproc.tokenizers.engine.buffers import as_ints
from preproc.tokenizers.engine.cache import (
    CHUNK,
    IDS,
    MAX_INLINE,
    MAX_KEY,
    STATE,
    home_slot,
    key_at,
    recall,
    remember,
)
from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import (
    BLOCK,
    atomic_load,
    call_address,
    load_block,
    load_pair,
    part,
    prefetch,
    same_block,
    store_block,
)
from preproc.tokenizers.engine.memory import Bytes, Struct, Words
from preproc.tokenizers.engine.pipeline import SCAN, Pipeline, Work, make_room
from preproc.tokenizers.engine.utf8 import read

PADDING = 2 * BLOCK
"""The bytes that must be readable past the end of a row."""

_UNROLL = 8


class Encoder(Struct):
    pipeline: Pipeline
    encode_row: int  # the address of one of the kernels below
    encode_text: int
    cuts: Bytes  # by `load_pair`: whether a chunk may end between two bytes
    needs_solid_end: int  # whether it may do so only where the pipeline found it solid
    first_kind: int  # of the key of a row's first chunk


@kernel
def encode_chunks(
    encoder: Encoder, work: Work, text: Bytes, start: int, end: int, fresh: int, limit: int
) -> int:
    """Adds the ids of `text[start:end]`, or `limit` of them at least.

    Returns whether a chunk may end there.
    """
    cache, ends, homes = work.cache, work.ends, work.homes
    slots, masks = cache.slots, cache.masks
    enough, scanned, kind = work.count + limit, start + 1, encoder.first_kind * fresh
    first, solid, retry_at, work.enough = start, True, 0, enough
    while start < end and work.count < enough and make_room(work, BLOCK * (SCAN + 2)):
        stop = min(scanned + SCAN, end)
        chunks = _find_cuts(encoder.cuts, text, scanned, stop, ends)
        scanned = stop
        ends[chunks] = end
        chunks += stop == end
        _prefetch_slots(work, text, start, kind, chunks)
        index = 0
        while index < chunks:
            ids, count = as_ints(work.ids), work.count
            while index < chunks and not retry_at:
                size, slot = ends[index] - start, homes[index]
                found = atomic_load(slots, slot + STATE) - 1
                key = key_at(masks, text, start, kind + (size & MAX_KEY))
                if size > MAX_KEY or found & ~MAX_INLINE or not same_block(key, load_block(slots, slot)):
                    break
                store_block(ids, count, load_block(slots, slot + IDS))
                count, start, kind = count + found, start + size, CHUNK
                index, solid = index + 1, True
            work.count = count
            if index == chunks or count >= enough:
                break
            stop = ends[index]
            index += 1
            if stop < min(retry_at, end):
                continue
            solid = _encode_chunk(encoder, work, text, start, stop, kind, fresh & (start == first))
            if solid or stop == end:
                start, kind, retry_at = stop, CHUNK, 0
            else:
                # Doubling keeps the work linear, however many cuts in a row turn out to be bad.
                work.count, retry_at = count, stop + (stop - start)
            if not make_room(work, BLOCK * (SCAN + 2)):
                break
    return solid


@inline
def _find_cuts(cuts: Bytes, text: Bytes, start: int, stop: int, ends: Words) -> int:
    """Writes the cuts from `start` up to `stop`. Each position is written, and only a cut is kept."""
    count = 0
    for base in range(start, stop, _UNROLL):
        for position in range(_UNROLL):
            ends[count] = base + position
            count += cuts[load_pair(text, base + position - 1)]
    while count and ends[count - 1] >= stop:
        count -= 1
    return count


@inline
def _prefetch_slots(work: Work, text: Bytes, start: int, kind: int, chunks: int) -> None:
    slots, masks, ends, homes = work.cache.slots, work.cache.masks, work.ends, work.homes
    for index in range(chunks):
        home = home_slot(key_at(masks, text, start, kind + (ends[index] - start & MAX_KEY)))
        prefetch(slots, home)
        homes[index], start, kind = home, ends[index], CHUNK


@inline
def _encode_chunk(
    encoder: Encoder, work: Work, text: Bytes, start: int, end: int, kind: int, fresh: int
) -> bool:
    """Adds the ids of a chunk that is not in its home slot, and tells whether a chunk may end there."""
    cache, first, fits = work.cache, work.count, end - start <= MAX_KEY
    key = key_at(cache.masks, text, start, kind + (end - start & MAX_KEY))
    home = home_slot(key)
    found = recall(cache, key, home, as_ints(work.ids), first) if fits else -1
    if found >= 0:
        work.count += found
        return True
    call_address(encoder.encode_text, work, part(text, start, end), fresh)
    solid = work.solid != 0 or not encoder.needs_solid_end
    if fits and solid and work.count < work.enough and not work.failed:
        remember(cache, key, home, part(as_ints(work.ids), first, work.count))
    return solid


@kernel
def encode_bytes(
    encoder: Encoder, work: Work, text: Bytes, start: int, end: int, fresh: int, limit: int
) -> int:
    """For a tokenizer whose ids are the bytes of the text."""
    size = min(end - start, limit)
    if make_room(work, size):
        ids = part(as_ints(work.ids), work.count, work.count + size)
        for index in range(size):
            ids[index] = text[start + index]
        work.count += size
    return True


@kernel
def encode_codepoints(
    encoder: Encoder, work: Work, text: Bytes, start: int, end: int, fresh: int, limit: int
) -> int:
    """For a tokenizer whose ids are the code points of the text."""
    if make_room(work, min(end - start, limit)):
        ids, count, enough = as_ints(work.ids), work.count, work.count + limit
        while start < end and count < enough:
            ids[count], start = read(text, start)
            count += 1
        work.count = count
    return True
