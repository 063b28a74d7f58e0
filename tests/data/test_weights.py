"""`class_weight`, for each form of labels."""

import numpy as np
import pytest

from preproc import ArrayAdapter
from tests.data.samples import flat, read

WEIGHTS = {0: 1, 1: 5}


def weights(y, class_weight, sample_weight=None, backend="numpy"):
    (batch,) = read(ArrayAdapter([0, 0], y, sample_weight, class_weight=class_weight), backend)
    return batch[2]


@pytest.mark.parametrize(
    ("y", "class_weight", "expected"),
    [
        ([1, 0], WEIGHTS, [5, 1]),
        ([1.0, 0.0], WEIGHTS, [5, 1]),
        ([True, False], WEIGHTS, [5, 1]),
        ([[1], [0]], WEIGHTS, [5, 1]),
        ([1, 0], [1, 5], [5, 1]),
        (["spam", "ham"], {"ham": 1, "spam": 5}, [5, 1]),
        ([[0.0, 1.0], [0.9, 0.1]], WEIGHTS, [5, 1]),
        ([[0, 0, 1], [1, 0, 0]], {**WEIGHTS, 2: 7}, [7, 1]),
        ([[0, 0, 1], [1, 1, 0]], WEIGHTS, [[1, 1, 5], [5, 5, 1]]),
        ([[0, 0, 1], [1, 0, 0]], WEIGHTS, [[1, 1, 5], [5, 1, 1]]),
        (np.eye(2)[[[0, 1], [1, 1]]], WEIGHTS, [[1, 5], [5, 5]]),
        ([[1, -100], [0, 0]], WEIGHTS, [[5, 0], [1, 1]]),
        ([[1], [0, 1]], WEIGHTS, [[5], [1, 5]]),
        ({"only": [1, 0]}, WEIGHTS, {"only": [5, 1]}),
        (
            {"a": [1, 0], "b": [0, 2], "c": [0.3, 0.4]},
            {"b": {0: 2, 2: 3}, "a": WEIGHTS},
            {"a": [5, 1], "b": [2, 3], "c": [1, 1]},
        ),
        (([1, 0], [0, 0]), (WEIGHTS, {0: 2}), ([5, 1], [2, 2])),
    ],
)
def test_weights(y, class_weight, expected, backend):
    assert weights(y, class_weight, backend=backend) == expected


@pytest.mark.parametrize(
    ("y", "class_weight", "sample_weight", "expected"),
    [
        ([1, 0], WEIGHTS, [2, 3], [10, 3]),
        ([1, 0], WEIGHTS, [[2], [3]], [[10], [3]]),
        ([[1, 1], [0, 0]], WEIGHTS, [2, 3], [[10, 10], [3, 3]]),
        ([[1], [0, 1]], WEIGHTS, [2, 3], [[10], [3, 15]]),
        ([[1], [0, 1]], WEIGHTS, [[2], [3, 4]], [[10], [3, 20]]),
        ({"a": [1, 0], "b": [0, 0]}, {"a": WEIGHTS}, [2, 3], {"a": [10, 3], "b": [2, 3]}),
        ({"a": [1, 0], "b": [0, 0]}, {"a": WEIGHTS}, {"b": [4, 4], "a": [2, 3]}, {"a": [10, 3], "b": [4, 4]}),
    ],
)
def test_they_multiply_sample_weights(y, class_weight, sample_weight, expected):
    assert weights(y, class_weight, sample_weight) == expected


def test_the_whole_column_settles_whether_labels_are_one_hot():
    y = [[0, 1]] * 5000 + [[1, 1]]
    batches = read(ArrayAdapter(y, y, batch_size=1000, class_weight=WEIGHTS))
    assert flat(batch[2] for batch in batches) == [[1, 5]] * 5000 + [[5, 5]]


@pytest.mark.parametrize(
    ("y", "class_weight", "message"),
    [
        ([0, 2], WEIGHTS, "label 2, which has no weight"),
        ([0, 0.5], WEIGHTS, "label 0.5"),
        (np.eye(3)[[0, 2]], WEIGHTS, "label 2"),
        ({"a": [0, 1], "b": [0, 1]}, WEIGHTS, "one flat dict.*2 outputs"),
        ({"a": [0, 1]}, {"typo": WEIGHTS}, r"'typo'.*\['a'\]"),
        ([0, 1], {0: 1, 1: float("nan")}, "not finite"),
        ([0, 1], "balanced", "class_weight"),
        (None, WEIGHTS, "no `y`"),
    ],
)
def test_errors_come_on_construction(y, class_weight, message):
    with pytest.raises(ValueError, match=message):
        ArrayAdapter([0, 0], y, class_weight=class_weight)


def test_weights_of_another_shape_are_refused():
    with pytest.raises(ValueError, match=r"sample_weight.*shapes"):
        weights([[1, 1], [0, 0]], WEIGHTS, np.ones((2, 3)))
