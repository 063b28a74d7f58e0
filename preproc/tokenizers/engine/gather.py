"""Bringing a batch of text into one checked, padded buffer. Each kernel returns its size, or `~row` at a bad row."""

from preproc.tokenizers.engine.buffers import Buffer, as_bytes, as_words, reserve
from preproc.tokenizers.engine.compiling import inline, kernel, python_kernel
from preproc.tokenizers.engine.machine import copy, part, span_at
from preproc.tokenizers.engine.memory import Bytes, Struct, Words
from preproc.tokenizers.engine.python_api import (
    IS_BYTES,
    IS_STR,
    bytes_size,
    bytes_start,
    clear_error,
    list_item,
    list_size,
    release,
    str_to_utf8,
    type_flags,
    type_of,
)
from preproc.tokenizers.engine.rows import PADDING
from preproc.tokenizers.engine.utf8 import is_valid

MAX_ROW_BYTES = 2**30
NO_MEMORY = -(2**62)


class Texts(Struct):
    data: Buffer
    offsets: Buffer
    rows: int
    size: int


@inline
def _begin(texts: Texts, rows: int) -> bool:
    texts.rows, texts.size = rows, 0
    if not reserve(texts.offsets, 8 * (rows + 1)):
        return False
    as_words(texts.offsets)[0] = 0
    return True


@inline
def _append(texts: Texts, row: int, text: Bytes, trusted: bool) -> int:
    if len(text) > MAX_ROW_BYTES or not (trusted or is_valid(text)):
        return ~row
    if not reserve(texts.data, texts.size + len(text) + PADDING):
        return NO_MEMORY
    copy(as_bytes(texts.data), texts.size, text)
    texts.size += len(text)
    as_words(texts.offsets)[row + 1] = texts.size
    return 0


@python_kernel
def gather_list(texts: Texts, items: int, rows: int) -> int:
    """From a list of `str` and `bytes`, if it still has `rows` items."""
    if list_size(items) != rows or not _begin(texts, rows):
        return NO_MEMORY
    for row in range(rows):
        item = list_item(items, row)
        flags = type_flags(type_of(item))
        # Not PyUnicode_AsUTF8AndSize, which would leave a copy on each of the user's strings for good.
        encoded = str_to_utf8(item) if flags & IS_STR else item if flags & IS_BYTES else 0
        if not encoded:
            clear_error()
            return ~row
        status = _append(
            texts, row, span_at(Bytes, bytes_start(encoded), bytes_size(encoded)), encoded != item
        )
        if encoded != item:
            release(encoded)
        if status:
            return status
    return texts.size


@kernel
def gather_buffer(texts: Texts, data: Bytes, offsets: Words) -> int:
    """From Arrow's layout, whose offsets were checked where it came in."""
    if not _begin(texts, len(offsets) - 1):
        return NO_MEMORY
    for row in range(texts.rows):
        status = _append(texts, row, part(data, offsets[row], offsets[row + 1]), False)
        if status:
            return status
    return texts.size
