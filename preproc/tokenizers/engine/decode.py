"""Ids to text, by a `DecodeTable`."""

from collections.abc import Callable

import numpy as np

from preproc.tokenizers.decoding import decode_table
from preproc.tokenizers.engine.buffers import Buffer, as_bytes, reserve
from preproc.tokenizers.engine.compiling import inline, python_kernel
from preproc.tokenizers.engine.machine import BLOCK, address_of, copy, load_block, part, store_block
from preproc.tokenizers.engine.memory import Bytes, Ints, Struct, Words
from preproc.tokenizers.engine.python_api import clear_error, set_list_item, utf8_to_str
from preproc.tokenizers.engine.utf8 import byte_of, is_valid, width
from preproc.tokenizers.spec import Codepoints, Spec

_SKIPPED, _BYTE_TOKEN = 1, 2  # the low bits of an entry, under its length and its place in the pool
_LENGTH, _PLACE = 8, 32  # shifts
_NEVER_UTF8 = 0xFF  # Python turns each of these into one U+FFFD.
_SPACE = ord(" ")


class Table(Struct):
    first: Words  # empty for code points
    rest: Words
    pool: Bytes
    longest: int
    first_until_text: int
    spoils_run: int
    ends_runs: int
    strip_space: int
    errors: Bytes


class Detokenizer:
    """Decodes by one spec."""

    def __init__(self, spec: Spec, normalize: Callable[[str], str]) -> None:
        # One buffer is enough: the kernel keeps the GIL, and runs no Python code that could come back here.
        self._buffer = Buffer()
        errors = np.frombuffer(b"replace\0", np.uint8)
        if isinstance(spec.model, Codepoints):
            self._table = Table(longest=4, errors=errors)
            return
        table = decode_table(spec, normalize)
        spellings = [*table.first, *table.rest]
        lengths = np.fromiter(map(len, spellings), np.int64, len(spellings))
        entries = (np.cumsum(lengths) - lengths << _PLACE | lengths << _LENGTH).reshape(2, -1)
        entries[:, table.skipped] |= _SKIPPED
        entries[:, table.byte_tokens] |= _BYTE_TOKEN
        self._table = Table(
            first=entries[0],
            rest=entries[1],
            pool=np.frombuffer(b"".join(spellings) + bytes(BLOCK), np.uint8),
            longest=lengths.max(),
            first_until_text=table.first_until_text,
            spoils_run=table.bad_bytes == "run",
            ends_runs=table.ends_runs,
            strip_space=table.strip_space,
            errors=errors,
        )

    def decode(self, ids: np.ndarray, row_splits: np.ndarray, skip_special: bool) -> list[str]:
        """The text of each row. The ids must be in range, and the splits must fit them."""
        texts = [""] * (len(row_splits) - 1)
        ids, row_splits = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(row_splits, np.int64)
        buffer = self._buffer if len(ids) < 2**14 else Buffer()
        if not _decode.call(self._table.address, ids, row_splits, skip_special, buffer.address, id(texts)):
            raise MemoryError("There is no memory to detokenize this batch. Pass fewer ids a call.")
        return texts


@python_kernel
def _decode(table: Table, ids: Ints, row_splits: Words, skip: int, buffer: Buffer, texts: int) -> int:
    for row in range(len(row_splits) - 1):
        tokens = part(ids, row_splits[row], row_splits[row + 1])
        if not reserve(buffer, _most_bytes(table, tokens) + BLOCK):
            return False
        out = as_bytes(buffer)
        size = _spell_tokens(table, tokens, skip, out) if len(table.rest) else _spell_characters(tokens, out)
        start = table.strip_space != 0 and size > 0 and out[0] == _SPACE
        text = utf8_to_str(address_of(out) + start, size - start, address_of(table.errors))
        if not text:
            clear_error()
            return False
        set_list_item(texts, row, text)
    return True


@inline
def _length(entry: int) -> int:
    return (entry & 0xFFFFFFFF) >> _LENGTH


@inline
def _most_bytes(table: Table, tokens: Ints) -> int:
    """A bound on the text's size: a loose one that costs nothing, unless that is large."""
    size = table.longest * len(tokens)
    if size > 2**18 and len(table.rest):
        size = table.longest  # for the token that comes first
        for index in range(len(tokens)):
            size += _length(table.rest[tokens[index]])
    return size


@inline
def _spell_tokens(table: Table, tokens: Ints, skip: int, out: Bytes) -> int:
    entries, rest, pool = table.first, table.rest, table.pool
    size, run = 0, -1
    for index in range(len(tokens)):
        entry = entries[tokens[index]]
        skipped = entry & _SKIPPED and skip
        if run >= 0 and not entry & _BYTE_TOKEN and (table.ends_runs or not skipped):
            _spoil(table, part(out, run, size))
            run = -1
        if skipped:
            continue
        if entry & _BYTE_TOKEN and run < 0:
            run = size
        place, length = entry >> _PLACE, _length(entry)
        if length <= BLOCK:
            store_block(out, size, load_block(pool, place))
        else:
            copy(out, size, part(pool, place, place + length))
        size += length
        if size or not table.first_until_text:
            entries = rest
    if run >= 0:
        _spoil(table, part(out, run, size))
    return size


@inline
def _spoil(table: Table, run: Bytes) -> None:
    """Marks the bytes of a run of byte tokens that become U+FFFD."""
    whole = table.spoils_run != 0 and not is_valid(run)
    index = 0
    while index < len(run):
        end = min(index + 1 + (run[index] >= 0xC0) + (run[index] >= 0xE0) + (run[index] >= 0xF0), len(run))
        if whole or not is_valid(part(run, index, end)):
            run[index], end = _NEVER_UTF8, index + 1
        index = end


@inline
def _spell_characters(codes: Ints, out: Bytes) -> int:
    count = 0
    for index in range(len(codes)):
        code = 0xFFFD if 0xD800 <= codes[index] < 0xE000 else codes[index]
        size = width(code)
        for step in range(size):
            out[count + step] = byte_of(code, size, step)
        count += size
    return count
