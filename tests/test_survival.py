"""Every step under odd memory layouts, threads, forks and interrupts."""

import copy
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import preproc
from preproc.arrays.inputs import to_portable
from preproc.arrays.structure import map_leaves
from preproc.decorator.context import Examples, inside
from tests.conformance import plain
from tests.decorator.steps import add, portable
from tests.every_step import IDS, NAMES, TEXTS, every_step


def _cases():
    """`{name: (a step, a batch)}`, with the functions and methods that take ids."""
    cases = {name: (make(), batch) for name, (make, batch) in every_step().items()}
    words = cases["WordPieceTokenizer"][0]
    return cases | {
        "detokenize": (words.detokenize, IDS),
        "tokenize_with_offsets": (words.tokenize_with_offsets, TEXTS),
        "pack_sequences": (lambda rows: preproc.pack_sequences(rows, 6), IDS),
        "a decorated function": (add, IDS),
    }


CASES = [*NAMES, "detokenize", "tokenize_with_offsets", "pack_sequences", "a decorated function"]


@pytest.fixture(scope="module")
def cases():
    return _cases()


def result_of(step, batch):
    """Numbers the three examples, so that a seeded step draws the same in each call."""
    with inside(examples=Examples(0, np.arange(3))):
        return step(batch)


def _misaligned(array):
    moved = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, array.size, 1).reshape(array.shape)
    moved[...] = array
    return moved


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "every other": lambda array: np.repeat(array, 2, -1)[..., ::2],
    "backwards": lambda array: np.flip(np.flip(array).copy()),
    "by columns": np.asfortranarray,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "misaligned": _misaligned,
    "read-only": _read_only,
}


def _ragged_in(layout, rows):
    array = to_portable(rows, "rows")
    if isinstance(array, preproc.Ragged):
        return preproc.Ragged(layout(array.values), layout(array.row_splits))
    return layout(np.array(rows))


def _dense(rows):
    array = to_portable(rows, "rows")
    return array.to_dense(3) if isinstance(array, preproc.Ragged) else np.array(rows)


@pytest.mark.parametrize("name", CASES)
def test_no_layout_changes_a_result_and_no_input_is_written_to(cases, name):
    step, batch = cases[name]
    dense = map_leaves(_dense, batch)
    for label, layout in LAYOUTS.items():
        for clean, odd in (
            (batch, map_leaves(lambda rows, layout=layout: _ragged_in(layout, rows), batch)),
            (dense, map_leaves(layout, dense)),
        ):
            assert repr(result_of(step, odd)) == repr(result_of(step, copy.deepcopy(clean))), label
            assert plain(odd) == plain(clean), label


def _sliced_and_misaligned(rows):
    import pyarrow as pa

    def moved(buffer):
        return buffer and pa.py_buffer(b"\0" + buffer.to_pybytes())[1:]

    kind = pa.string() if isinstance(rows[0], str) else pa.list_(pa.int32())
    array = pa.array([rows[-1], *rows, rows[0]], kind)
    buffers = list(map(moved, array.buffers()))
    if kind == pa.string():
        return pa.Array.from_buffers(kind, len(rows), buffers, offset=1)
    values = pa.Array.from_buffers(pa.int32(), len(array.values), buffers[2:])
    return pa.Array.from_buffers(kind, len(rows), buffers[:2], offset=1, children=[values])


@pytest.mark.needs("pyarrow")
@pytest.mark.parametrize("name", CASES)
def test_sliced_and_misaligned_arrow_buffers(cases, name):
    step, batch = cases[name]
    assert plain(result_of(step, map_leaves(_sliced_and_misaligned, batch))) == plain(result_of(step, batch))


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("splits", [[0, 2**30, 2], [0, 1, 9], [-5, 2]], ids=repr)
def test_unvalidated_row_splits_from_tensorflow_reach_no_kernel(cases, splits):
    import tensorflow as tf

    rows = tf.RaggedTensor.from_row_splits([5, 6], splits, validate=False)
    with pytest.raises(ValueError, match="`ids` has `row_splits` that do not rise"):
        cases["detokenize"][0](rows)


@pytest.mark.parametrize("name", CASES)
def test_no_result_changes_with_the_next_call_or_changes_it(cases, name, backend):
    step, batch = cases[name]
    first = result_of(step, batch)
    expected = plain(first)
    result_of(step, map_leaves(lambda rows: rows[::-1], batch))
    assert plain(first) == expected
    if backend in ("numpy", "torch"):
        map_leaves(lambda leaf: leaf.clear() if isinstance(leaf, list) else leaf.__imul__(False), first)
    assert plain(result_of(step, batch)) == expected


def _all_results(cases):
    return [plain(result_of(step, batch)) for step, batch in cases.values()]


def test_threads_share_steps_that_nothing_has_called(cases):
    fresh, start = _cases(), threading.Barrier(4)

    def work(_):
        start.wait()
        return [_all_results(fresh) for _ in range(3)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(4))) == [[_all_results(cases)] * 3] * 4
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_another_threads_calls(cases):
    expected, done = _all_results(cases), threading.Event()

    def work():
        while not done.is_set():
            _all_results(cases)

    def child():
        assert _all_results(cases) == expected

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(4):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(60)
            assert process.exitcode == 0
    finally:
        done.set()
        thread.join()


# An interrupt that lands in a destructor is reported, and not raised.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment_leaves_the_steps_as_they_were(cases):
    expected, threads = _all_results(cases), set(threading.enumerate())
    nested = portable(lambda _: [step(batch) for step, batch in cases.values()] and None)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(1e-5, 3e-3, 100):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay, 0.1)
                while True:
                    nested([0])
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert add([[1]]) == [[2]]
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert _all_results(cases) == expected
    assert set(threading.enumerate()) <= threads


@pytest.mark.needs("tensorflow", "tensorflow_text", "keras")
def test_an_iterator_checkpoint_through_layers_and_a_decorated_function(tmp_path):
    import tensorflow as tf

    tokenizer, packer = preproc.layers.ByteTokenizer(), preproc.layers.StartEndPacker(3, start_value=1)
    dataset = tf.data.Dataset.from_tensor_slices(["a", "b", "c"]).batch(1)
    dataset = dataset.map(portable(lambda text: packer(add(tokenizer(text)))))
    first, second = iter(dataset), iter(dataset)
    next(first)
    tf.train.Checkpoint(iterator=second).restore(tf.train.Checkpoint(iterator=first).save(f"{tmp_path}/c"))
    assert [plain(batch) for batch in second] == [[[1, 99, 0]], [[1, 100, 0]]]
