"""The order of rows: shuffling, shards and buckets."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preproc import ArrayAdapter
from tests.data.samples import Indexable, flat, read


@settings(max_examples=300)
@given(
    st.integers(0, 40),
    st.integers(1, 6),
    st.integers(1, 5),
    st.sampled_from([False, True, "batch"]),
    st.booleans(),
)
def test_shards_are_disjoint_take_equal_steps_and_drop_no_row_silently(rows, size, count, shuffle, drop):
    options = {"batch_size": size, "shuffle": shuffle, "drop_remainder": drop}
    adapters = [ArrayAdapter(np.arange(rows), shard=(index, count), **options) for index in range(count)]
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        shards = [read(adapter) for adapter in adapters]
    assert len({*map(len, shards), *(adapter.num_batches for adapter in adapters)}) == 1
    assert all(len(batch) == size if drop else 0 < len(batch) <= size for batch in flat(shards))
    seen = flat(flat(shards))
    assert len(set(seen)) == len(seen)
    assert rows - len(seen) < (size * count if drop else count if warned else 1)
    assert not warned or size == 1 or rows < count


def test_batch_shuffle_keeps_each_batchs_rows_together():
    adapter = ArrayAdapter(np.arange(50), batch_size=16, shuffle="batch", seed=0)
    first, second = read(adapter), read(adapter)
    assert first != second
    assert [sorted(batch) for batch in first] == read(ArrayAdapter(np.arange(50), batch_size=16)) != first


def test_without_a_seed_the_order_follows_numpys_global_generator():
    def order():
        return read(ArrayAdapter(np.arange(50), shuffle=True))

    np.random.seed(0)
    first, second = order(), order()
    np.random.seed(0)
    assert order() == first != second


@pytest.mark.parametrize("kind", ["lists", "text", "key", "lengths", "indexable"])
def test_buckets_cut_padding_and_keep_every_row(kind):
    lengths = np.random.default_rng(0).integers(1, 100, 3001)
    text = ["a" * length for length in lengths]
    x, by = {
        "lists": ((lengths, [[0] * length for length in lengths]), True),
        "text": (text, True),
        "key": ({"other": text[::-1], "text": text}, "text"),
        "lengths": (lengths, lengths),
        "indexable": (Indexable(np.array(text)), True),
    }[kind]
    adapter = ArrayAdapter(x, np.arange(3001), batch_size=16, shuffle=True, seed=0, bucket_by_length=by)
    first, second = ([rows.tolist() for _, rows in adapter] for _ in range(2))
    assert sorted(flat(first)) == list(range(3001)) and len(first[-1]) == adapter.partial_batch_size
    widths = [lengths[rows].max() for rows in first]
    assert 16 * sum(widths) < 1.05 * lengths.sum()
    assert widths[:20] != sorted(widths[:20])
    assert not {frozenset(rows) for rows in first} & {frozenset(rows) for rows in second}
