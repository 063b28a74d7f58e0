"""Running an iterator ahead of its consumer, on a thread that ends with the pass."""

import threading
from collections.abc import Generator
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

# The thread ends once its current item is made. A source that blocks must not block Ctrl-C for longer.
_SECONDS_TO_WAIT_FOR_THREAD = 5


def run_ahead(items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """The same items, made at most `depth` ahead. An error comes after the items that were made before it."""
    made: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    permits: SimpleQueue[None] = SimpleQueue()
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                made.put((item, None))
                permits.get()
                if stop.is_set():
                    return
            made.put((None, StopIteration()))
        except BaseException as error:
            made.put((None, error))
        finally:
            items.close()  # A traceback may hold on to it, and it may have threads of its own.

    for _ in range(depth - 1):
        permits.put(None)
    thread = threading.Thread(target=produce, name="preproc-prefetch", daemon=True)
    try:
        thread.start()
        while True:
            item, error = made.get()
            if isinstance(error, StopIteration):
                return
            if error is not None:
                raise error
            permits.put(None)
            yield item
    finally:
        stop.set()
        permits.put(None)
        # The garbage collector may close this on any thread, that one too.
        if thread.is_alive() and thread is not threading.current_thread():
            thread.join(_SECONDS_TO_WAIT_FOR_THREAD)
