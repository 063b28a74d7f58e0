"""Helper threads that share a job with the thread that has it.

Handing work over through Python costs more than a batch takes, so helpers wait inside a kernel, without the
GIL: they watch a board for a moment after each job, then sleep, and end when they have been idle for a while.
The caller never depends on them. It takes tasks itself, and waits only for those that a helper has begun.
"""

import _thread
import atexit
import ctypes
import os
import time

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import (
    atomic_add,
    atomic_load,
    c_function,
    call_address,
    publish,
    swap_if,
)
from preproc.tokenizers.engine.memory import Struct, Words
from preproc.tokenizers.thread_count import MAX_THREADS

_TAKEN, _SERIAL, _USERS, _FUNCTION, _JOB, _THREADS, _WATCHES, _CLOSED = range(8)  # in `Board.notes`
_ABSENT, _AWAKE, _ASLEEP = range(3)
# Looks at the board before sleeping: from a tenth of a millisecond to one. After a large job, it takes longer
# to gather the next.
_FEWEST_WATCHES, _MOST_WATCHES, _WATCHES_PER_BYTE = 200_000, 2_000_000, 3
_IDLE_MICROSECONDS = 200_000

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = c_function("PyThread_acquire_lock_timed", "ipli")
_release = c_function("PyThread_release_lock", "vp")


class Board(Struct):
    notes: Words  # The serial is odd while a job is open.
    states: Words  # of each helper, from 1
    locks: Words


@inline
def share(board: Board, threads: int, function: int, job: int, size: int) -> None:
    """Runs `function(job, thread)` here as thread 0, and on any of the other threads that come in time."""
    notes = board.notes
    posted = threads > 1 and swap_if(notes, _TAKEN, 0, 1)
    if posted:
        notes[_FUNCTION], notes[_JOB], notes[_THREADS] = function, job, threads
        notes[_WATCHES] = min(_WATCHES_PER_BYTE * size, _MOST_WATCHES)
        atomic_add(notes, _SERIAL, 1)
        _wake(board, threads)
    call_address(function, job, 0)
    if posted:
        atomic_add(notes, _SERIAL, 1)
        while atomic_load(notes, _USERS):
            pass
        publish(notes, _TAKEN, 0)


@inline
def _wake(board: Board, threads: int) -> None:
    for thread in range(1, threads):
        if board.states[thread] == _ASLEEP and swap_if(board.states, thread, _ASLEEP, _AWAKE):
            _release(board.locks[thread])


@kernel
def _serve(board: Board, thread: int) -> int:
    notes, lock = board.notes, board.locks[thread]
    _acquire(lock, 0, 0)
    served = watches = 0
    while not atomic_load(notes, _CLOSED):
        serial = atomic_load(notes, _SERIAL)
        watches += 1
        if serial & 1 and serial != served:
            served = serial
            atomic_add(notes, _USERS, 1)
            if atomic_load(notes, _SERIAL) == serial and thread < notes[_THREADS]:
                call_address(notes[_FUNCTION], notes[_JOB], thread)
                watches = 0
            atomic_add(notes, _USERS, -1)
        elif watches > _FEWEST_WATCHES + notes[_WATCHES]:
            watches = 0
            publish(board.states, thread, _ASLEEP)
            while not _acquire(lock, _IDLE_MICROSECONDS, 0):
                if swap_if(board.states, thread, _ASLEEP, _ABSENT):
                    return 0
    publish(board.states, thread, _ABSENT)
    return 0


class Helpers:
    """The board of this process."""

    def __init__(self) -> None:
        self._notes, self._states, self._locks = np.zeros((3, MAX_THREADS + 8), np.int64)
        self.board = Board(notes=self._notes, states=self._states, locks=self._locks)
        self._seen_states, self._starting = self._states.data, _thread.allocate_lock()

    def start(self, threads: int) -> None:
        """Starts those of the helpers for a job of `threads` threads that are not there."""
        if _ABSENT not in self._seen_states[1:threads]:
            return
        serve = _serve.call
        with self._starting:
            for thread in range(1, threads):
                if self._states[thread] == _ABSENT and not self._notes[_CLOSED]:
                    self._locks[thread] = self._locks[thread] or _new_lock()
                    self._states[thread] = _AWAKE
                    _thread.start_new_thread(serve, (self.board.address, thread))

    def forget(self) -> None:
        """For a forked child, which has none of its parent's threads."""
        self._notes[:] = self._states[:] = self._locks[:] = 0
        self._starting = _thread.allocate_lock()

    def close(self) -> None:
        """Gets the helpers out of compiled code before Python frees it."""
        self._notes[_CLOSED] = 1
        deadline = time.monotonic() + 2e-6 * _IDLE_MICROSECONDS
        while (self._states != _ABSENT).any() and time.monotonic() < deadline:
            time.sleep(0.001)


helpers = Helpers()
atexit.register(helpers.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=helpers.forget)
