"""The ids of short texts that were seen before, in a table of fixed size that all threads share.

A slot is one cache line: the text itself, so that a hit is never another text's, then its ids. Slots are
written once, and their count last, so a reader needs no lock. A full cache is replaced by a new one.
"""

import numpy as np

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import (
    BLOCK,
    atomic_add,
    atomic_load,
    blend,
    copy,
    lane,
    load_block,
    part,
    publish,
    same_block,
    scrambled,
    store_block,
    swap_if,
)
from preproc.tokenizers.engine.memory import Bytes, Ints, Struct, Words

Key = tuple[int, ...]

MAX_KEY = BLOCK - 1
"""The most bytes of text in a key. The last byte holds their number and one of these kinds."""
CHUNK, FIRST_CHUNK, WORD = 0, BLOCK, 2 * BLOCK

SLOTS = 440_000
SPILL = 1_000_000
SLOT = 16  # ints: the key, then ids or their place in the spill, then the state
IDS, STATE, MAX_INLINE = 8, 15, 7
_EMPTY, _CLAIMED = 0, -1  # Any other state is the number of ids + 1.
_PROBES = 4
MAX_REFUSALS = SLOTS // 4
_SPILLED, _REFUSED = 0, 8  # in `counters`, a cache line apart


class Cache(Struct):
    slots: Ints
    spill: Ints
    counters: Words
    masks: Bytes  # two blocks for each kind and length: the bytes to keep, and the last byte


def new_cache() -> tuple[Cache, memoryview]:
    """An empty cache, and a view of one number: how often it has had no room."""
    slots = np.zeros((SLOTS + _PROBES + 1) * SLOT, np.int32)
    slots = slots[-slots.ctypes.data % 64 // 4 :]
    tags = np.arange(3 * BLOCK)
    masks = np.zeros((len(tags), 2, BLOCK), np.uint8)
    masks[:, 0] = 255 * (np.arange(BLOCK) < tags[:, None] % BLOCK)
    masks[:, 1, -1] = tags
    counters = np.zeros(16, np.int64)
    cache = Cache(slots=slots, spill=np.empty(SPILL, np.int32), counters=counters, masks=masks)
    return cache, counters[_REFUSED:].data


@inline
def is_worn_out(cache: Cache) -> bool:
    return cache.counters[_REFUSED] > MAX_REFUSALS


@inline
def key_at(masks: Bytes, text: Bytes, start: int, tag: int) -> Key:
    """The key of text whose kind and length add up to `tag`. A whole block from `start` must be readable."""
    return blend(
        load_block(text, start),
        load_block(masks, 2 * BLOCK * tag),
        load_block(masks, 2 * BLOCK * tag + BLOCK),
    )


@inline
def home_slot(key: Key) -> int:
    mixed = scrambled(lane(key, 0), 0x2545F4914F6CDD1D) ^ scrambled(lane(key, 1), 0x5851F42D4C957F2D)
    mixed ^= scrambled(lane(key, 2), 0x14057B7EF767814F) ^ scrambled(lane(key, 3), 0x27BB2EE687B0B0FD)
    return (mixed * SLOTS >> 32) * SLOT


@inline
def recall(cache: Cache, key: Key, home: int, ids: Ints, count: int) -> int:
    """Writes the key's ids at `count`, and returns how many there are, or -1. Needs room for a block more."""
    slots = cache.slots
    for slot in range(home, home + _PROBES * SLOT, SLOT):
        size = atomic_load(slots, slot + STATE) - 1
        if size < 0:
            break
        if same_block(key, load_block(slots, slot)):
            if size <= MAX_INLINE:
                store_block(ids, count, load_block(slots, slot + IDS))
            else:
                copy(ids, count, part(cache.spill, slots[slot + IDS], slots[slot + IDS] + size))
            return size
    return -1


@inline
def remember(cache: Cache, key: Key, home: int, ids: Ints) -> None:
    """Stores ids, if they are no more than a block has bytes and there is room."""
    slots = cache.slots
    if len(ids) > BLOCK:
        return
    for slot in range(home, home + _PROBES * SLOT, SLOT):
        if slots[slot + STATE] != _EMPTY:
            continue
        place = atomic_add(cache.counters, _SPILLED, len(ids)) if len(ids) > MAX_INLINE else 0
        if place + len(ids) > SPILL:
            break
        if swap_if(slots, slot + STATE, _EMPTY, _CLAIMED):
            store_block(slots, slot, key)
            if len(ids) > MAX_INLINE:
                slots[slot + IDS] = place
                copy(cache.spill, place, ids)
            else:
                copy(slots, slot + IDS, ids)
            publish(slots, slot + STATE, len(ids) + 1)
        return
    cache.counters[_REFUSED] += 1
