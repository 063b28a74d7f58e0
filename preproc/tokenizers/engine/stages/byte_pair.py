"""The BPE model: merges in order of rank, found with a tournament tree so that a long word stays cheap."""

from typing import Any

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import part
from preproc.tokenizers.engine.memory import Bytes, Ints, Words
from preproc.tokenizers.engine.pairs import ROOT, find, pair_table, trie
from preproc.tokenizers.engine.stages.base import CODE, Stage, extent
from preproc.tokenizers.engine.utf8 import byte_of, width
from preproc.tokenizers.matching import byte_ids, merges, model_tokens
from preproc.tokenizers.spec import BytePair, Spec
from preproc.tokenizers.unicode import SIZE, byte_alphabet, code_points

_LOW = 0xFFFFFFFF
_BEST = 2**30  # A priority is this less the rank, so that 0 means no merge.
_FILTER_BITS = 2**19
_PER_SYMBOL = 9  # words of `out`: two for the result, and the arrays in `_byte_pair`


class BytePairStage(Stage):
    merges: Words  # the priority and joined id of each pair
    filter: Bytes  # a bit for each hash of a pair. It spares the far larger table most pairs that it lacks.
    joinable: Bytes  # by the low bytes of two symbols' ids: whether any merge could join them
    byte_ids: Ints
    alphabet: Ints  # the character of each byte, or empty if symbols are characters
    character_ids: Ints  # each id + 1
    byte_fallback: int
    unknown: int  # or -1
    fuse_unknown: int
    whole_words: Words  # a trie of each id + 1, or empty unless merges are ignored


def byte_pair(spec: Spec, model: BytePair, specials: bool) -> Stage:
    tokens = model_tokens(spec, specials)
    left, right, joined, rank = merges(spec, specials).astype(np.int64).T
    lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
    characters = np.append(code_points("".join(tokens)), 0)
    ends = np.cumsum(lengths)
    character_ids = np.zeros(SIZE, np.int32)
    character_ids[characters[ends[lengths == 1] - 1]] = np.flatnonzero(lengths == 1) + 1
    joinable = np.zeros((256, 256), np.uint8)
    joinable[
        character_ids[characters[ends[left] - 1]] - 1 & 255,
        character_ids[characters[(ends - lengths)[right]]] - 1 & 255,
    ] = 1
    stand_ins = [*(byte_ids(spec) if model.byte_fallback else ()), spec.unknown]
    if np.isin([left, right], [index for index in stand_ins if index is not None]).any():
        joinable[:] = 1
    bits = np.zeros(_FILTER_BITS, bool)
    bits[_filter_bit(left, right)] = True
    return BytePairStage(
        function=_byte_pair.address,
        growth=4 * _PER_SYMBOL,
        merges=pair_table(left, right, _BEST - rank << 32 | joined),
        filter=np.packbits(bits, bitorder="little"),
        joinable=joinable,
        byte_ids=byte_ids(spec),
        alphabet=code_points(byte_alphabet() if model.byte_level else ""),
        character_ids=character_ids,
        byte_fallback=model.byte_fallback,
        unknown=-1 if spec.unknown is None else spec.unknown,
        fuse_unknown=model.fuse_unknown,
        whole_words=trie(tokens, np.arange(1, len(tokens) + 1)) if model.ignore_merges else np.zeros(0),
    )


@kernel
def _byte_pair(stage: BytePairStage, word: Words, out: Words, extents: int) -> int:
    if len(stage.whole_words):
        whole = _whole_word(stage, word)
        if whole:
            out[0], out[1] = whole - 1, extent(0, len(word), False)
            return 2
    room = 4 * len(word) + 1
    symbols, sizes = part(out, 2 * room, 3 * room), part(out, 3 * room, 4 * room)
    following, preceding = part(out, 4 * room, 5 * room), part(out, 5 * room, 6 * room)
    joined, tree = part(out, 6 * room, 7 * room), part(out, 7 * room, 9 * room)
    size = _first_symbols(stage, word, symbols, sizes)
    start = count = 0
    while start < size:
        end = start + 1
        while end < size and stage.joinable[(symbols[end - 1] & 255) << 8 | symbols[end] & 255]:
            end += 1
        piece = part(symbols, start, end)
        if len(piece) == 1:
            following[0] = 1
        else:
            _merge(stage, piece, following, preceding, joined, tree)
        index = 0
        while index < len(piece):
            out[count], out[count + 1] = piece[index], start + following[index]
            index = following[index]
            count += 2
        start = end
    if extents:
        _write_extents(stage, word, sizes, part(out, 0, count))
    return count


@inline
def _whole_word(stage: BytePairStage, word: Words) -> int:
    node = ROOT
    for index in range(len(word)):
        code = word[index] & CODE
        size = width(code) if len(stage.alphabet) else 1
        for step in range(size):
            node = find(
                stage.whole_words,
                node,
                stage.alphabet[byte_of(code, size, step)] if len(stage.alphabet) else code,
            )
            if not stage.whole_words[node]:
                return 0
    return stage.whole_words[node + 1]


@inline
def _first_symbols(stage: BytePairStage, word: Words, symbols: Words, sizes: Words) -> int:
    """Writes the ids before any merge, and how many bytes of the model's own spelling each stands for."""
    count, after_unknown = 0, False
    byte_level = len(stage.alphabet) != 0
    for index in range(len(word)):
        code = word[index] & CODE
        size = width(code)
        known = -1 if byte_level else stage.character_ids[code] - 1
        as_bytes = byte_level or (known < 0 and stage.byte_fallback != 0)
        for step in range(size if as_bytes else 1):
            byte = byte_of(code, size, step)
            symbol = stage.byte_ids[byte] if as_bytes else known
            spelled = width(stage.alphabet[byte]) if byte_level else 1 if as_bytes else size
            if symbol < 0 and after_unknown:
                sizes[count - 1] += spelled
            elif max(symbol, stage.unknown) >= 0:
                after_unknown = symbol < 0 and stage.fuse_unknown != 0
                symbols[count], sizes[count] = symbol if symbol >= 0 else stage.unknown, spelled
                count += 1
    return count


@inline
def _merge(
    stage: BytePairStage, symbols: Words, following: Words, preceding: Words, joined: Words, tree: Words
) -> None:
    """Merges in place, leaving the tokens linked by `following`.

    Leaf `size + i` of the tree has the priority of the pair at `i`, and each node above has the higher of its
    two.
    """
    size = len(symbols)
    for index in range(size - 1):
        following[index], preceding[index + 1] = index + 1, index
        tree[size + index] = _entry(stage, symbols, joined, index, index + 1)
    following[size - 1], tree[2 * size - 1] = size, 0
    for node in range(size - 1, 0, -1):
        tree[node] = max(tree[2 * node], tree[2 * node + 1])
    while tree[1] > _LOW:
        left = _LOW - (tree[1] & _LOW)
        right = following[left]
        after = following[right]
        symbols[left], following[left], preceding[after] = joined[left], after, left
        _set_leaf(tree, size + right, 0)
        _set_leaf(tree, size + left, _entry(stage, symbols, joined, left, after) if after < size else 0)
        if left:
            _set_leaf(tree, size + preceding[left], _entry(stage, symbols, joined, preceding[left], left))


@inline
def _filter_bit(left: Any, right: Any) -> Any:
    return (left * 0x9E3779 + right * 0x5BD1E9) >> 5 & _FILTER_BITS - 1


@inline
def _entry(stage: BytePairStage, symbols: Words, joined: Words, left: int, right: int) -> int:
    bit, merges = _filter_bit(symbols[left], symbols[right]), stage.merges
    may_merge = stage.filter[bit >> 3] >> (bit & 7) & 1
    value = merges[find(merges, symbols[left], symbols[right]) + 1] if may_merge else 0
    joined[left] = value & _LOW
    return (value | _LOW) - left


@inline
def _set_leaf(tree: Words, node: int, value: int) -> None:
    tree[node] = value
    while node > 1:
        value = max(value, tree[node ^ 1])
        node >>= 1
        tree[node] = value


@inline
def _write_extents(stage: BytePairStage, word: Words, sizes: Words, tokens: Words) -> None:
    """Turns the end of each token, in symbols, into its extent, by laying the sizes along the word."""
    symbol = unit = unit_end = position = 0
    for index in range(1, len(tokens), 2):
        first = unit - (position < unit_end)
        while symbol < tokens[index]:
            position += sizes[symbol]
            symbol += 1
        while unit_end < position:
            code = word[unit] & CODE
            size = width(code)
            for step in range(size):
                unit_end += width(stage.alphabet[byte_of(code, size, step)]) if len(stage.alphabet) else 1
            unit += 1
        tokens[index] = extent(first, unit, position < unit_end)
