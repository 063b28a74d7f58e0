"""`EpochIterator`."""

import itertools

import numpy as np
import pytest

from preproc import ArrayAdapter, EpochIterator
from tests.data.samples import as_lists

pytestmark = pytest.mark.filterwarnings("error::UserWarning:preproc", "error::UserWarning:tests")


def run(epochs):
    return {epoch: [int(batch[0]) for batch in batches] for epoch, batches in epochs}


def counting(length=None):
    return (np.array([i]) for i in itertools.islice(itertools.count(), length))


def test_an_epoch_is_a_pass(backend):
    epochs = EpochIterator(np.arange(3), [5, 6, 7], batch_size=2, epochs=3, initial_epoch=1, backend=backend)
    assert epochs.inferred_steps == len(epochs) == 2
    batches = [([0, 1], [5, 6]), ([2], [7])]
    assert [(epoch, list(map(as_lists, each))) for epoch, each in epochs] == [(1, batches), (2, batches)]


def test_an_epoch_goes_on_where_the_last_one_stopped():
    assert run(EpochIterator(np.arange(4), batch_size=1, steps_per_epoch=2, epochs=3)) == {
        0: [0, 1],
        1: [2, 3],
        2: [0, 1],
    }
    epochs = run(EpochIterator(np.arange(10), batch_size=2, steps_per_epoch=3, epochs=4))
    assert list(epochs.values()) == [[0, 2, 4], [6, 8, 0], [2, 4, 6], [8, 0, 2]]
    assert run(EpochIterator(counting(), steps_per_epoch=2, epochs=2)) == {0: [0, 1], 1: [2, 3]}
    assert run(EpochIterator(np.arange(6), steps_per_epoch=3)) == {0: [0, 2, 4]}


@pytest.mark.parametrize("steps", [None, 3])
def test_a_later_start_has_the_batches_of_the_whole_run(steps):
    options = {"batch_size": 2, "shuffle": True, "seed": 0, "epochs": 4, "steps_per_epoch": steps}
    whole = run(EpochIterator(np.arange(10), **options))
    assert run(EpochIterator(np.arange(10), initial_epoch=2, **options)) == {2: whole[2], 3: whole[3]}


def test_an_adapter_keeps_the_position_that_it_loaded():
    first, resumed = (ArrayAdapter(np.arange(3), batch_size=1) for _ in range(2))
    next(iter(first))
    resumed.load_state_dict(first.state_dict())
    assert run(EpochIterator(resumed, epochs=2)) == {0: [1, 2], 1: [0, 1, 2]}


@pytest.mark.parametrize(
    ("source", "steps", "expected"),
    [
        (lambda: ArrayAdapter(np.arange(2), batch_size=1), 3, {0: [0, 1]}),
        (lambda: lambda: counting(2), 3, {0: [0, 1]}),
        (lambda: lambda: counting(0), 1, {0: []}),
        (lambda: counting(3), 2, {0: [0, 1], 1: [2]}),
        (lambda: counting(4), 2, {0: [0, 1], 1: [2, 3]}),
        (lambda: counting(2), None, {0: [0, 1]}),
    ],
)
def test_it_warns_and_stops_when_the_data_runs_out(source, steps, expected):
    with pytest.warns(UserWarning, match="ran out of data") as warned:
        assert run(EpochIterator(source(), steps_per_epoch=steps, epochs=5)) == expected
    assert len(warned) == 1


def test_an_unknown_size_is_learned_and_shown(capsys):
    epochs = EpochIterator(lambda: counting(3), epochs=2, progress=True)
    assert epochs.inferred_steps is None
    assert run(epochs) == {0: [0, 1, 2], 1: [0, 1, 2]} and epochs.inferred_steps == 3
    assert "Epoch 2/2: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", [{"epochs": -1}, {"initial_epoch": 0.5}, {"steps_per_epoch": 0}, {"backend": "np"}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        EpochIterator([1], **options)
