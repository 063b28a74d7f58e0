"""Bringing a batch of text into one checked, padded buffer.

Each kernel returns the buffer's size, or `~row` at a bad row.
"""

import numpy as np

from preproc.tokenizers.engine import utf8
from preproc.tokenizers.engine.buffers import Buffer, as_bytes, as_words, reserve
from preproc.tokenizers.engine.compiling import inline, kernel, python_kernel
from preproc.tokenizers.engine.machine import address_of, copy, part, prefetch, span_at
from preproc.tokenizers.engine.memory import Bytes, Ints, Struct, Words
from preproc.tokenizers.engine.python_api import (
    IS_BYTES,
    IS_STR,
    bytes_size,
    bytes_start,
    call_with,
    clear_error,
    items_of,
    release,
    str_codes,
    str_length,
    str_utf8,
    substring,
    type_flags,
    type_of,
)
from preproc.tokenizers.engine.rows import PADDING

MAX_ROW_BYTES = 2**30
NO_MEMORY = -(2**62)

_DONE, _BAD = 0, -1
_SLICE = 2048  # the characters that are encoded at a time
_ROWS_AHEAD, _LINES_AHEAD, _LINE = 4, 6, 64


class Texts(Struct):
    data: Buffer
    offsets: Buffer
    rows: int
    size: int
    codes: Ints
    widths: Ints
    argument: Words
    is_ascii: int
    true: int


def new_texts() -> Texts:
    return Texts(
        data=Buffer(),
        offsets=Buffer(),
        codes=np.zeros(_SLICE),
        widths=np.zeros(_SLICE),
        argument=[0],
        is_ascii=id(str.isascii),
        true=id(True),
    )


@inline
def _begin(texts: Texts, rows: int) -> bool:
    texts.rows, texts.size = rows, 0
    if not reserve(texts.offsets, 8 * (rows + 1)):
        return False
    as_words(texts.offsets)[0] = 0
    return True


@inline
def _append_bytes(texts: Texts, text: Bytes, trusted: bool) -> int:
    if len(text) > MAX_ROW_BYTES or not (trusted or utf8.is_valid(text)):
        return _BAD
    if not reserve(texts.data, texts.size + len(text) + PADDING):
        return NO_MEMORY
    copy(as_bytes(texts.data), texts.size, text)
    texts.size += len(text)
    return _DONE


@inline
def append_str(texts: Texts, text: int) -> int:
    """Adds a `str` as UTF-8, and returns 0 if it could."""
    length, first = str_length(text), texts.size
    texts.argument[0] = text
    answer = call_with(texts.is_ascii, address_of(texts.argument), 1, 0)
    release(answer)
    if answer == texts.true:
        return _append_bytes(texts, span_at(Bytes, str_utf8(text, 0), length), True)
    # For other text, Python's encoder is slower, and `str_utf8` would leave a copy on the user's string for
    # good.
    for start in range(0, length, _SLICE):
        count = min(length - start, _SLICE)
        piece = substring(text, start, start + count) if answer else 0
        copied = piece and str_codes(piece, address_of(texts.codes), count, 0)
        release(piece)
        if not copied or not reserve(texts.data, texts.size + max(4 * count, length - start) + PADDING):
            clear_error()
            return NO_MEMORY
        texts.size = utf8.write_all(
            part(texts.codes, 0, count), texts.widths, as_bytes(texts.data), texts.size
        )
        if not 0 <= texts.size - first <= MAX_ROW_BYTES:
            return _BAD
    return _DONE


@python_kernel
def gather_list(texts: Texts, rows: int, count: int) -> int:
    """From a list of `str` and `bytes`, if it still has `count` items."""
    items = items_of(rows)
    if len(items) != count or not _begin(texts, count):
        return NO_MEMORY
    for row in range(count):
        ahead = span_at(Bytes, items[min(row + _ROWS_AHEAD, count - 1)], _LINES_AHEAD * _LINE)
        for line in range(_LINES_AHEAD):
            prefetch(ahead, line * _LINE)
        item, status = items[row], _BAD
        flags = type_flags(type_of(item))
        if flags & IS_STR:
            status = append_str(texts, item)
        elif flags & IS_BYTES:
            status = _append_bytes(texts, span_at(Bytes, bytes_start(item), bytes_size(item)), False)
        if status:
            return min(status, ~row)
        as_words(texts.offsets)[row + 1] = texts.size
    return texts.size


@kernel
def gather_buffer(texts: Texts, data: Bytes, offsets: Words) -> int:
    """From Arrow's layout, whose offsets were checked where it came in."""
    if not _begin(texts, len(offsets) - 1):
        return NO_MEMORY
    for row in range(texts.rows):
        status = _append_bytes(texts, part(data, offsets[row], offsets[row + 1]), False)
        if status:
            return min(status, ~row)
        as_words(texts.offsets)[row + 1] = texts.size
    return texts.size
