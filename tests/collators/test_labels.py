import numpy as np
import pytest
from hypothesis import strategies as st

from preproc import align_labels
from tests.collators.graphs import check_all, modes, ragged, runner
from tests.conformance import assert_conforms, assert_refuses


def test_rows_that_start_with_the_word_that_the_last_ended_on():
    assert_conforms(
        align_labels, [[0, 0], [0, 1, 1], []], [[3], [4, 5], [6]], expected=[[3, -100], [4, 5, -100], []]
    )


def test_dense_word_ids_give_dense_labels():
    assert_conforms(align_labels, np.array([[-1, 0, 0, -1]]), [[3]], expected=[[-100, 3, -100, -100]])


def test_word_ids_of_transformers_and_string_labels():
    assert align_labels([None, 0, 0, None], ["B"], ignore_value="") == ["", "B", "", ""]


@modes
@pytest.mark.parametrize("label_all_tokens", [False, True])
def test_against_a_loop(mode, label_all_tokens):
    run = runner(mode, lambda word_ids, labels: align_labels(word_ids, labels, label_all_tokens))

    def check(rows):
        labels = [[10 * row + word for word in range(4)] for row in range(len(rows))]
        expected = [
            [
                tags[word] if word >= 0 and (label_all_tokens or word != before) else -100
                for before, word in zip([None, *row], row, strict=False)
            ]
            for row, tags in zip(rows, labels, strict=True)
        ]
        assert run(ragged(rows), ragged(labels)) == expected

    check_all(st.lists(st.lists(st.integers(-1, 3), max_size=8), max_size=4), check)


def test_bad_input():
    assert_refuses(
        align_labels, [[0], [0, 1], [0]], [[3], [4], [5]], match="fewer labels than words in row 1"
    )
    assert_refuses(align_labels, [[0], [0]], [[3]], match="has 2 rows")
    assert_refuses(align_labels, [[0]], [3], match="differ in rank")
