"""How many threads one call of a tokenizer may use."""

import functools
import os

from preproc.decorator.workers import keeps_away_from

MAX_THREADS = 256

_chosen: int | None = None


def set_num_threads(count: int | None) -> None:
    """Sets how many threads a tokenizer may use for one large call. Results never depend on it.

    `None` is the default: `PREPROC_NUM_THREADS` if that is set, else one in a data-loading worker process,
    else every core that the process may run on.

    >>> preproc.set_num_threads(1)
    >>> preproc.get_num_threads()
    1
    >>> preproc.set_num_threads(None)
    """
    global _chosen
    _chosen = None if count is None else _checked(count, "`count`")


def get_num_threads() -> int:
    """The number of threads that a tokenizer may use for one large call. See `set_num_threads`.

    >>> preproc.get_num_threads() >= 1
    True
    """
    return _chosen or _default(is_worker=keeps_away_from("tensorflow"))


@functools.cache
def _default(is_worker: bool) -> int:
    if text := os.environ.get("PREPROC_NUM_THREADS"):
        return _checked(int(text) if text.isdecimal() else text, "PREPROC_NUM_THREADS")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if is_worker else min(cores, MAX_THREADS)


def _checked(count: object, name: str) -> int:
    if not isinstance(count, int) or not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{name} is {count!r}. Use a whole number from 1 to {MAX_THREADS}.")
    return count
