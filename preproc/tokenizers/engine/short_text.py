"""One short `str` to its ids in a single kernel, since each step in Python costs as much as the work."""

import functools
from collections.abc import Callable

import numpy as np

from preproc.tokenizers.engine.buffers import as_bytes, as_ints
from preproc.tokenizers.engine.cache import Cache, is_worn_out
from preproc.tokenizers.engine.compiling import inline, python_kernel
from preproc.tokenizers.engine.gather import Texts, append_str, new_texts
from preproc.tokenizers.engine.jobs import NO_LIMIT, write_padded
from preproc.tokenizers.engine.machine import address_of, at, call_address, part, span_at
from preproc.tokenizers.engine.memory import Ints, Struct, Words
from preproc.tokenizers.engine.pipeline import Work, new_work
from preproc.tokenizers.engine.python_api import (
    Object,
    call_with,
    data_of,
    hold,
    new_int,
    release,
    str_length,
)
from preproc.tokenizers.engine.rows import Encoder

_MAX_CHARACTERS = 4096
_INT32 = np.dtype(np.int32)


class ShortTexts(Struct):
    """One serves all threads: the kernel keeps the GIL, and runs no Python code while it needs this."""

    encoder: Encoder
    texts: Texts
    work: Work
    make_array: int
    arguments: Words
    none: int

    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self._work = new_work()
        self._work.write(cache=cache)
        super().__init__(
            encoder=encoder,
            texts=new_texts(),
            work=self._work,
            make_array=id(np.empty),
            arguments=[0, id(_INT32)],
            none=id(None),
        )

    def encoding(self, length: int, pad: int) -> Callable[[str], np.ndarray | None]:
        """`_encode` as a function of the text alone, for as long as this object lives."""
        return functools.partial(_encode.call, self.address, length, pad)

    def use(self, cache: Cache) -> None:
        self._work.write(cache=cache)


@python_kernel
def _encode(short: ShortTexts, length: int, pad: int, value: Object) -> Object:
    """The ids, cut or padded to `length` unless that is 0, or `None` if the text needs the general way."""
    text, texts, work, encoder = address_of(value), short.texts, short.work, short.encoder
    texts.size, work.count, work.failed, work.pipeline = 0, 0, False, encoder.pipeline
    if str_length(text) > _MAX_CHARACTERS or is_worn_out(work.cache) or append_str(texts, text):
        return _none(short)
    call_address(
        encoder.encode_row, encoder, work, as_bytes(texts.data), 0, texts.size, 1, length or NO_LIMIT
    )
    if work.failed:
        return _none(short)
    size = length or work.count
    short.arguments[0] = shape = new_int(size)
    array = shape and call_with(short.make_array, address_of(short.arguments), 2, 0)
    release(shape)
    if array:
        write_padded(
            span_at(Ints, data_of(array), size), part(as_ints(work.ids), 0, min(work.count, size)), pad
        )
    return at(Object, array)


@inline
def _none(short: ShortTexts) -> Object:
    hold(short.none)
    return at(Object, short.none)
