"""Scratch memory that a kernel can grow without coming back to Python."""

import ctypes
import mmap

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import c_function, span_at
from preproc.tokenizers.engine.memory import Bytes, Ints, Struct, Words

_reallocate = c_function("PyMem_RawRealloc", "ppl")
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))
_advise = c_function("madvise", "ipli")
_HUGE_PAGES, _PAGE, _LARGE = getattr(mmap, "MADV_HUGEPAGE", 0), mmap.PAGESIZE, 2**22


def _ask_for_huge_pages(start: int, size: int) -> None:
    """Faulting in small pages takes longer than tokenizing what they hold."""
    _advise(start & -_PAGE, size + start % _PAGE, _HUGE_PAGES)


_prepare_large = inline(_ask_for_huge_pages if _HUGE_PAGES else lambda start, size: None)


class Buffer(Struct):
    start: int
    size: int

    def __del__(self, free=_free) -> None:  # type: ignore[no-untyped-def]
        free(self.read("start"))


@inline
def reserve(buffer: Buffer, size: int) -> bool:
    """Makes room for `size` bytes, keeping the content, and tells whether there was memory for it."""
    if size > buffer.size:
        size = max(size, buffer.size + (buffer.size >> 1), 4096)
        start = _reallocate(buffer.start, size)
        if start == 0:
            return False
        if size >= _LARGE:
            _prepare_large(start, size)
        buffer.start, buffer.size = start, size
    return True


@inline
def as_bytes(buffer: Buffer) -> Bytes:
    return span_at(Bytes, buffer.start, buffer.size)


@inline
def as_ints(buffer: Buffer) -> Ints:
    return span_at(Ints, buffer.start, buffer.size >> 2)


@inline
def as_words(buffer: Buffer) -> Words:
    return span_at(Words, buffer.start, buffer.size >> 3)
