"""Reading, writing and checking UTF-8."""

import numpy as np

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import BLOCK, lane, load_block, store_word
from preproc.tokenizers.engine.memory import Bytes, Ints

_HIGH_BITS = -0x7F7F7F7F7F7F7F80  # 0x80 in each byte

# A state is a shift: the bits of `_STEPS[byte]` from there on are the next state. 0 is the one with no way
# out.
_BETWEEN, _ONE_MORE, _TWO_MORE, _THREE_MORE, _AFTER_E0, _AFTER_ED, _AFTER_F0, _AFTER_F4 = range(6, 54, 6)
_STATE = 63


def _steps() -> np.ndarray:
    steps = np.zeros(256, np.int64)
    for state, lowest, highest, following in (
        (_BETWEEN, 0x00, 0x7F, _BETWEEN),
        (_BETWEEN, 0xC2, 0xDF, _ONE_MORE),
        (_BETWEEN, 0xE0, 0xE0, _AFTER_E0),
        (_BETWEEN, 0xE1, 0xEC, _TWO_MORE),
        (_BETWEEN, 0xED, 0xED, _AFTER_ED),
        (_BETWEEN, 0xEE, 0xEF, _TWO_MORE),
        (_BETWEEN, 0xF0, 0xF0, _AFTER_F0),
        (_BETWEEN, 0xF1, 0xF3, _THREE_MORE),
        (_BETWEEN, 0xF4, 0xF4, _AFTER_F4),
        (_ONE_MORE, 0x80, 0xBF, _BETWEEN),
        (_TWO_MORE, 0x80, 0xBF, _ONE_MORE),
        (_THREE_MORE, 0x80, 0xBF, _TWO_MORE),
        (_AFTER_E0, 0xA0, 0xBF, _ONE_MORE),
        (_AFTER_ED, 0x80, 0x9F, _ONE_MORE),
        (_AFTER_F0, 0x90, 0xBF, _TWO_MORE),
        (_AFTER_F4, 0x80, 0x8F, _TWO_MORE),
    ):
        steps[lowest : highest + 1] |= following << state
    return steps


_STEPS = _steps()


@inline
def width(code: int) -> int:
    """The number of bytes of a code point."""
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@inline
def byte_of(code: int, size: int, index: int) -> int:
    """Byte `index` of a code point that has `size` bytes."""
    bits = code >> 6 * (size - 1 - index)
    return 0x80 | bits & 0x3F if index else bits | 0xF0E0C00000 >> 8 * size & 0xFF


@inline
def read(text: Bytes, index: int) -> tuple[int, int]:
    """The code point at `index` of valid text, and the index after it."""
    lead = text[index]
    if lead < 0x80:
        return lead, index + 1
    second = text[index + 1] & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, index + 2
    rest = second << 6 | text[index + 2] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | rest, index + 3
    return (lead & 0x07) << 18 | rest << 6 | text[index + 3] & 0x3F, index + 4


@inline
def write_all(codes: Ints, widths: Ints, out: Bytes, size: int) -> int:
    """Writes code points at `size`, and returns where they end, or -1 at a surrogate. It spoils `codes`.

    Scripts mix widths unpredictably, so nothing branches on them. The first loop becomes vector code.
    """
    surrogates = 0
    for index in range(len(codes)):
        code = codes[index]
        last, before = code & 0x3F, code >> 6 & 0x3F
        two = 0x80C0 | code >> 6 | last << 8
        three = 0x8080E0 | code >> 12 | before << 8 | last << 16
        four = 0x808080F0 | code >> 18 | (code >> 12 & 0x3F) << 8 | before << 16 | last << 24
        codes[index] = code if code < 0x80 else two if code < 0x800 else three if code < 0x10000 else four
        widths[index] = width(code)
        surrogates |= code >> 11 == 0xD800 >> 11
    for index in range(len(codes)):
        store_word(out, size, codes[index])
        size += widths[index]
    return -1 if surrogates else size


@inline
def _is_ascii(block: tuple[int, ...]) -> bool:
    return not (lane(block, 0) | lane(block, 1) | lane(block, 2) | lane(block, 3)) & _HIGH_BITS


@inline
def is_valid(text: Bytes) -> bool:
    state = _BETWEEN
    for start in range(0, len(text), BLOCK):
        end = min(start + BLOCK, len(text))
        if end < BLOCK or state & _STATE != _BETWEEN or not _is_ascii(load_block(text, end - BLOCK)):
            for index in range(start, end):
                state = _STEPS[text[index]] >> (state & _STATE)
    return state & _STATE == _BETWEEN
