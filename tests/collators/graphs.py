"""Running a step in a graph that is traced once, with unknown sizes, for property tests to call often."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import preproc
from preproc.arrays.structure import map_leaves
from tests.conformance import plain

modes = pytest.mark.parametrize(
    "mode", ["numpy", pytest.param("graph", marks=pytest.mark.needs("tensorflow"))]
)


def ragged(rows, dtype="int32"):
    """Rows with a dtype and a rank of their own, even if there are none."""
    values = np.array([value for row in rows for value in row], dtype)
    return preproc.Ragged.from_row_lengths(values, np.array([len(row) for row in rows], np.int64))


def runner(mode, step):
    """`step` as a function of `ragged` batches that gives lists."""
    if mode == "numpy":
        return lambda *inputs: plain(step(*inputs))
    import tensorflow as tf

    traced = []

    def tensor(rows):
        return tf.RaggedTensor.from_row_splits(rows.values, rows.row_splits, validate=False)

    def run(*inputs):
        if not traced:
            specs = map_leaves(lambda rows: tf.RaggedTensorSpec([None, None], rows.dtype), inputs)
            traced.append(tf.function(lambda *args: step(*args), input_signature=specs, autograph=False))
        return plain(traced[0](*map_leaves(tensor, inputs)))

    return run


def check_all(strategy, check):
    """Runs `check` on hypothesis's examples inside one test, so that they share the test's traced graph."""
    hypothesis.given(strategy)(check)()


def token_rows(max_length=9, **options):
    """A strategy for batches of ids from 5 up."""
    return st.lists(st.lists(st.integers(5, 99), max_size=max_length), **{"max_size": 5} | options)
