"""`Ragged` against plain lists, eagerly and in a graph."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preproc import Ragged
from tests.conformance import assert_conforms, assert_refuses
from tests.decorator.steps import portable


@given(st.lists(st.lists(st.integers(0, 9), max_size=5), max_size=5), st.integers(0, 6))
def test_against_lists(rows, width):
    lengths = np.array([len(row) for row in rows], np.int64)
    ragged = Ragged.from_row_lengths(np.array([item for row in rows for item in row], np.int32), lengths)
    assert ragged.to_list() == pickle.loads(pickle.dumps(ragged)).to_list() == rows
    assert ragged.to_dense(-1, width).tolist() == [(row + [-1] * width)[:width] for row in rows]
    assert Ragged.from_dense(ragged.to_dense(), lengths).to_list() == rows


@pytest.mark.parametrize(
    ("body", "batch", "expected"),
    [
        (lambda x: x.to_dense(9), [[1, 2], []], [[1, 2], [9, 9]]),
        (lambda x: x.to_dense("", 1), [["a", "b"], []], [["a"], [""]]),
        (lambda x: x.to_dense(), [[[1], [2, 3]], []], [[[1, 0], [2, 3]], [[0, 0], [0, 0]]]),
        (lambda x: x.row_lengths(), [[1, 2], []], [2, 0]),
        (lambda x: x.map_values(lambda values: values * 2), [[[1], []], [[2]]], [[[2], []], [[4]]]),
        (lambda x: Ragged.from_dense(x), np.eye(2, dtype=np.int32), [[1, 0], [0, 1]]),
        (lambda x: Ragged.from_dense(x, x[:, 0]), np.eye(2, dtype=np.int32), [[1], []]),
    ],
)
def test_methods_conform(body, batch, expected):
    assert_conforms(portable(body), batch, expected=expected, per_row=False)


@pytest.mark.parametrize("splits", [[1, 3], [0, 2], [0, 4], [0, 2, 1, 3]], ids=repr)
def test_bad_splits_are_refused(splits):
    assert_refuses(
        portable(lambda values, splits: Ragged(values, splits)), [1, 2, 3], splits, match="row_splits"
    )


def test_map_values_keeps_the_number_of_values():
    with pytest.raises(ValueError, match="from_row_lengths"):
        Ragged([1, 2], [0, 2]).map_values(lambda values: values[:1])


def test_a_large_batch_as_lists():
    rows = [list(range(length)) for length in (40_000, 0, 3)]
    assert Ragged.from_row_lengths([value for row in rows for value in row], [40_000, 0, 3]).to_list() == rows
