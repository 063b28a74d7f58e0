"""Text to ids, as Python calls it."""

import re
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from preproc.arrays.ragged import Ragged
from preproc.arrays.text import Utf8
from preproc.tokenizers.decoding import edge_spaces
from preproc.tokenizers.engine.buffers import Buffer
from preproc.tokenizers.engine.building import build_encoder
from preproc.tokenizers.engine.cache import MAX_REFUSALS, new_cache
from preproc.tokenizers.engine.gather import MAX_ROW_BYTES, NO_MEMORY, gather_buffer, gather_list, new_texts
from preproc.tokenizers.engine.id_lists import IdRows
from preproc.tokenizers.engine.jobs import NO_LIMIT, OUT_OF_MEMORY, Job, collect, encode, run_tasks
from preproc.tokenizers.engine.pipeline import TRACKED, new_work
from preproc.tokenizers.engine.seeding import seeds
from preproc.tokenizers.engine.short_text import ShortTexts
from preproc.tokenizers.engine.threads import helpers
from preproc.tokenizers.errors import BadRow
from preproc.tokenizers.locking import building
from preproc.tokenizers.spec import Spec
from preproc.tokenizers.thread_count import get_num_threads

Rows = list[Any] | Utf8

_SURROGATE = re.compile("[\ud800-\udfff]")
_NOWHERE = bytearray()
_BYTES_TO_WAKE = 2**15  # for each thread. Less is shared only in a run of calls, when the helpers stay awake.
_BYTES_TO_SHARE = 2**11
_RUN_GAP = 1e-4
_KEPT_BYTES = 2**22


class _Scratch:
    """A job and its memory. Calls borrow one, so none is ever shared, even by a signal handler."""

    def __init__(self) -> None:
        self._texts = new_texts()
        self.texts, self.threads, self.finished = self._texts.address, 0, 0.0
        self.provide(1)

    def provide(self, threads: int) -> None:
        self._works = [new_work() for _ in range(threads)]
        self._job = Job(
            texts=self._texts,
            works=[work.address for work in self._works],
            tasks=Buffer(),
            row_ends=Buffer(),
            next_task=np.zeros(16)[8:],
            run_tasks=run_tasks.address,
        )
        self.job, self.threads = self._job.address, threads


_idle: list[_Scratch] = []


class Engine:
    """Encodes by one spec. Any number of threads may call it at once."""

    def __init__(self, spec: Spec, specials: bool) -> None:
        self._encoder, self._stages = build_encoder(spec, specials)
        self._seeds = seeds(spec)
        self._short: ShortTexts | None = None
        self._renew_cache()
        self._trim = spec.trim
        self._edge_spaces = [np.array(counts, np.int32) for counts in edge_spaces(spec)] if spec.trim else []

    def _renew_cache(self) -> None:
        with building:
            self._cache = new_cache()
            if self._short:
                self._short.use(self._cache[0])
        self.ragged(self._seeds, "strict", None)

    def for_short_text(self, length: int, pad: int) -> Callable[[str], np.ndarray | None]:
        """The quickest way from one `str` to its ids.

        It gives `None` where `padded` or `ragged` must serve.
        """
        with building:
            self._short = self._short or ShortTexts(self._encoder, self._cache[0])
        return self._short.encoding(length, pad)

    def padded(self, rows: Rows, errors: str, shape: tuple[int, ...], pad: int) -> np.ndarray:
        """Each row cut or padded to the last axis of `shape`."""
        dense = np.empty(shape, np.int32)
        self._run(rows, errors, shape[-1], False, dense, pad)
        return dense

    def ragged(self, rows: Rows, errors: str, limit: int | None) -> Ragged:
        """The ids, up to `limit` a row."""
        limit = NO_LIMIT if limit is None else limit
        return IdRows.unchecked(*self._run(rows, errors, limit, False, _NOWHERE, 0))

    def with_offsets(self, rows: Rows, errors: str) -> tuple[np.ndarray, ...]:
        """The ids, starts, ends and word ids, and the row splits."""
        tracked, splits = self._run(rows, errors, NO_LIMIT, True, _NOWHERE, 0)
        ids, starts, ends, words = tracked.reshape(-1, TRACKED).T.copy()
        splits //= TRACKED
        if self._trim:
            leading, trailing = (counts[ids] for counts in self._edge_spaces)
            if self._trim.keep_prefix:
                is_first = starts == 0
                is_first[splits[:-1][splits[:-1] < len(ids)]] = True
                leading[is_first & (leading == 1)] = 0
            starts = np.minimum(starts + leading, ends)
            ends = np.where(ends >= trailing, np.maximum(ends - trailing, starts), ends)
        return ids, starts, ends, words, splits

    def _run(self, rows: Rows, errors: str, limit: int, tracks: bool, dense: Any, pad: int) -> Any:
        try:
            scratch = _idle.pop()
        except IndexError:
            scratch = _Scratch()
        if isinstance(rows, Utf8):
            count = len(rows.offsets) - 1
            size = gather_buffer.call(scratch.texts, rows.data, rows.offsets)
        else:
            count = len(rows) if dense is _NOWHERE else dense.size // limit
            size = gather_list.call(scratch.texts, id(rows), count)
        if size < 0:
            return self._run(_repaired(rows, size, errors), "strict", limit, tracks, dense, pad)
        threads = 1 if size < 2 * _BYTES_TO_SHARE else _share(scratch, size)
        cache, refusals = self._cache
        total = encode.call(
            scratch.job,
            self._encoder.address,
            cache.address,
            limit,
            tracks,
            dense,
            pad,
            helpers.board.address,
            threads,
        )
        if total == OUT_OF_MEMORY:
            raise MemoryError("There is no memory to tokenize this batch. Pass less text a call.")
        result = None
        if dense is _NOWHERE:
            result = np.empty(total, np.int32), np.empty(count + 1, np.int64)
            collect.call(scratch.job, *result)
        if refusals[0] > MAX_REFUSALS:
            self._renew_cache()
        if size + count < _KEPT_BYTES:
            scratch.finished = time.perf_counter()
            _idle.append(scratch)
        return result


def _share(scratch: _Scratch, size: int) -> int:
    """Readies as many threads as `size` bytes are worth."""
    in_a_run = time.perf_counter() - scratch.finished < _RUN_GAP
    threads = min(get_num_threads(), max(1, size // (_BYTES_TO_SHARE if in_a_run else _BYTES_TO_WAKE)))
    if threads > scratch.threads:
        scratch.provide(threads)
    helpers.start(threads)
    return threads


def _repaired(rows: Rows, status: int, errors: str) -> list[Any]:
    """The rows with U+FFFD for what is not Unicode, if that is wanted and is what stopped the gathering."""
    if status == NO_MEMORY:
        raise MemoryError("There is no memory for this batch, or its list changed during the call.")
    if isinstance(rows, Utf8):
        rows = [rows.data[start:end].tobytes() for start, end in pairwise(rows.offsets.tolist())]
    value = rows[~status]
    if isinstance(value, str | bytes):
        if len(value if isinstance(value, bytes) else value.encode(errors="replace")) > MAX_ROW_BYTES:
            raise ValueError(f"`text` has a row of over {MAX_ROW_BYTES >> 30} GiB. Cut it into several rows.")
        if errors == "replace":
            return list(map(_replaced, rows))
    raise BadRow(~status, value)


def _replaced(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value
