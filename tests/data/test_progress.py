"""`state_dict`: resuming at the next batch that the consumer has not had, and the stored form."""

import json
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from preproc import ArrayAdapter
from tests.data.samples import as_lists, batches_of, read


def adapter(**options):
    return ArrayAdapter(np.arange(20), **{"batch_size": 3, "shuffle": True, **options})


@pytest.mark.parametrize("shuffle", [True, "batch"])
@pytest.mark.parametrize("taken", [0, 3, 7, 9])
def test_it_resumes_whatever_was_prefetched(taken, shuffle, backend):
    first = adapter(shuffle=shuffle, transform=np.negative)
    whole = adapter(shuffle=shuffle, transform=np.negative)
    whole.load_state_dict(first.state_dict())  # It carries the seed that was drawn.
    expected = read(whole) + read(whole) + read(whole)
    output = batches_of(first, backend)
    batches = (batch for _ in range(2) for batch in output)
    assert list(map(as_lists, islice(batches, taken))) == expected[:taken]
    time.sleep(0.02)  # Lets it run ahead.
    resumed = adapter(shuffle=shuffle, transform=np.negative)
    resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
    rest = read(resumed, backend)
    assert len(rest) == 7 - taken % 7
    assert rest + read(resumed, backend) == expected[taken : taken + len(rest) + 7]


def test_a_stored_state_gives_the_batches_that_it_always_has():
    resumed = adapter()
    resumed.load_state_dict(json.loads((Path(__file__).parent / "state_v1.json").read_text()))
    assert read(resumed) == [[4, 6, 8], [0, 1, 18], [3, 17]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {**state, "format_version": 2}, "format version 2.*Upgrade"),
        (lambda state: adapter(batch_size=4).state_dict(), "batch_size=4.*batch_size=3"),
        (lambda state: ArrayAdapter([1], batch_size=3, shuffle=True).state_dict(), "rows=1.*rows=20"),
        (lambda state: {**state, "step": -1}, "step"),
        (lambda state: {"epoch": 1}, "state_dict"),
        (lambda state: None, "state_dict"),
    ],
)
def test_another_state_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        adapter().load_state_dict(change(adapter().state_dict()))
