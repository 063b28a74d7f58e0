"""The thread that runs a transform ahead: it is bounded, and never outlives its pass."""

import signal
import threading
import time

import numpy as np
import pytest

from preproc import ArrayAdapter, EpochIterator


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


def test_it_runs_a_bounded_way_ahead_and_ends_when_dropped():
    calls, third = [], threading.Event()

    def transform(x):
        calls.append(x)
        if len(calls) == 3:
            third.set()
        return x

    batches = iter(ArrayAdapter(np.arange(1000), batch_size=1, transform=transform))
    next(batches)
    assert third.wait(10)
    time.sleep(0.02)
    assert len(calls) == 3
    del batches


def test_without_prefetch_it_runs_on_the_callers_thread():
    (batch,) = ArrayAdapter([0], transform=lambda x: [threading.get_ident()], prefetch=0)
    assert batch.tolist() == [threading.get_ident()]


def test_ctrl_c_while_waiting_for_a_batch():
    def transform(x):
        if x[0] == 1:
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return x

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        list(ArrayAdapter(np.arange(1000), batch_size=1, transform=transform))
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_in_the_loop():
    with pytest.raises(KeyboardInterrupt):
        for _ in ArrayAdapter(np.arange(1000), transform=np.negative):
            raise KeyboardInterrupt


@pytest.mark.parametrize("steps", [None, 2])
def test_leaving_the_epochs_early(steps):
    options = {"batch_size": 2, "transform": np.negative, "progress": True}
    for _, batches in EpochIterator(np.arange(1000), epochs=3, steps_per_epoch=steps, **options):
        assert next(batches).tolist() == [0, -1]
        break
