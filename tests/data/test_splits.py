"""`train_validation_split`."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from preproc import ArrayAdapter, train_validation_split
from tests.data.samples import ROWS, build, flat, needing, read, sources

ONLY_INDEXED = ("indexable", "sequence", "h5py", "h5py text")


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("name", sources())
def test_each_source_keeps_its_type_and_its_labels(name, shuffle, tmp_path):
    source, rows = build(name, tmp_path)
    sides = train_validation_split(({"x": source}, np.arange(ROWS), None), 0.3, shuffle=shuffle, seed=0)
    for x, numbers, nothing in sides:
        assert nothing is None
        assert (
            type(x["x"]) is type(source) or name in ONLY_INDEXED or (name in ("range", "memmap") and shuffle)
        )
        assert flat(read(ArrayAdapter(x["x"], batch_size=3))) == [rows[i] for i in numbers]
    order = [*sides[0][1], *sides[1][1]]
    assert (
        len(sides[0][1]) == 7 and sorted(order) == list(range(ROWS)) and (order != sorted(order)) is shuffle
    )


@pytest.mark.parametrize("module", [needing(name, name) for name in ("pyarrow", "polars", "datasets")])
def test_tables(module):
    library, columns = __import__(module), {"n": [0, 1, 2, 3]}
    make = {"pyarrow": "table", "polars": "DataFrame"}.get(module)
    table = getattr(library, make)(columns) if make else library.Dataset.from_dict(columns)
    for options, held_out in (({}, [2, 3]), ({"stratify": [0, 0, 1, 1]}, [1, 3])):
        _, validation = train_validation_split(table, 0.5, **options)
        assert type(validation) is type(table) and flat(read(ArrayAdapter(validation["n"]))) == held_out


@given(st.integers(1, 99), st.integers(1, 50))
def test_sizes_are_exact(percent, hundreds):
    assert len(train_validation_split(range(100 * hundreds), percent / 100)[1]) == percent * hundreds
    assert list(map(len, train_validation_split(range(90), 0.3))) == [63, 27]


@given(st.lists(st.integers(0, 4), min_size=4, max_size=60), st.sampled_from([0.1, 0.25, 0.5]), st.booleans())
def test_each_label_has_its_share(labels, share, shuffle):
    assume(len(set(labels)) > 1)
    labels = np.array(labels)
    for stratify in (labels, np.eye(5)[labels], [f"class {label}" for label in labels]):
        train, held_out = train_validation_split(
            np.arange(len(labels)), share, stratify=stratify, shuffle=shuffle
        )
        assert sorted([*train, *held_out]) == list(range(len(labels)))
        assert len(held_out) == len(train_validation_split(labels, share)[1])
        due = np.bincount(labels, minlength=5) * len(held_out) / len(labels)
        assert (abs(np.bincount(labels[held_out], minlength=5) - due) < 1).all()


def test_the_tail_is_a_view_and_a_seed_repeats():
    array = np.arange(10)
    assert np.shares_memory(train_validation_split(array, 0.2)[1], array)
    first, again, other = (
        train_validation_split(list(range(50)), 0.2, shuffle=True, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("arrays", "share", "options", "message"),
    [
        ([1], 0.5, {}, "0 of 1 rows for training"),
        ([1, 2], 1e-12, {}, "0 for validation"),
        ([1, 2], 0, {}, "between 0 and 1"),
        ([1, 2], 1.5, {}, "between 0 and 1"),
        (([1, 2], [1]), 0.5, {}, "has 2.*has 1"),
        (iter([1, 2]), 0.5, {}, "cannot be split"),
        (None, 0.5, {}, "no array"),
        ([1, 2], 0.5, {"stratify": [1]}, "`stratify` has 1"),
    ],
)
def test_errors(arrays, share, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train_validation_split(arrays, share, **options)
