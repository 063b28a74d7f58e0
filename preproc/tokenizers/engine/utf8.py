"""Reading, writing and checking UTF-8."""

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import load_word
from preproc.tokenizers.engine.memory import Bytes

_HIGH_BITS = -0x7F7F7F7F7F7F7F80  # 0x8080808080808080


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
def valid_width(text: Bytes, index: int) -> int:
    """The number of bytes of the character at `index`, or 0 if no valid one starts there."""
    lead = text[index]
    if lead < 0x80:
        return 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or index + size > len(text):
        return 0
    code = lead & 0x7F >> size
    for following in range(index + 1, index + size):
        if text[following] & 0xC0 != 0x80:
            return 0
        code = code << 6 | text[following] & 0x3F
    return size if width(code) == size and code < 0x110000 and code >> 11 != 0xD800 >> 11 else 0


@inline
def is_valid(text: Bytes) -> bool:
    index = 0
    while index < len(text):
        if index + 8 <= len(text) and not load_word(text, index) & _HIGH_BITS:
            index += 8
            continue
        size = valid_width(text, index)
        if size == 0:
            return False
        index += size
    return True
