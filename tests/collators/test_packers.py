import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preproc import MultiSegmentPacker, StartEndPacker
from tests.collators.graphs import check_all, modes, ragged, runner, token_rows
from tests.conformance import assert_conforms, assert_refuses, plain


def naive_lengths(lengths, budget, truncate):
    if truncate == "longest_first":
        kept = list(lengths)
        while sum(kept) > budget:
            kept[max(range(len(kept)), key=lambda i: (kept[i], -lengths[i], -i))] -= 1
        return kept
    turns = [(position, index) for index, length in enumerate(lengths) for position in range(length)]
    taken = (sorted(turns) if truncate == "round_robin" else turns)[:budget]
    return [sum(index == owner for _, owner in taken) for index in range(len(lengths))]


def naive_pack(segments, width, start, separator, end, truncate, side):
    """Rows of (token, segment id, is not padding)."""
    rows = []
    for parts in zip(*segments, strict=True):
        budget = (width or 1000) - len(start) - len(end) - len(separator) * (len(parts) - 1)
        row = [(token, 0, True) for token in start]
        for index, kept in enumerate(naive_lengths([len(part) for part in parts], budget, truncate)):
            after = end if index == len(parts) - 1 else separator
            row += [(token, index, True) for token in parts[index][:kept] + after]
        rows.append(row)
    width = width or max(map(len, rows), default=0)
    gaps = [[(-1, 0, False)] * (width - len(row)) for row in rows]
    rows = [gap + row if side == "left" else row + gap for row, gap in zip(rows, gaps, strict=True)]
    return [[[cell[field] for cell in row] for row in rows] for field in range(3)]


def segment_batches(count):
    example = st.tuples(*[st.lists(st.integers(5, 99), max_size=9)] * count)
    return st.lists(example, max_size=4).map(lambda rows: [[row[i] for row in rows] for i in range(count)])


def test_truncation_keeps_the_end_token():
    assert_conforms(StartEndPacker(4, 1, 2), [[5, 6, 7, 8], []], expected=[[1, 5, 6, 2], [1, 2, 0, 0]])


def test_left_padding():
    packer = StartEndPacker(5, 1, 2, return_padding_mask=True, padding_side="left")
    assert_conforms(packer, [[5]], expected=([[0, 0, 1, 5, 2]], [[0, 0, 1, 1, 1]]))


def test_mask_comes_from_lengths():
    packer = StartEndPacker(4, end_value=2, pad_value=2, return_padding_mask=True)
    assert_conforms(packer, [[5]], expected=([[5, 2, 2, 2]], [[1, 1, 0, 0]]))


def test_length_given_in_the_call():
    expected = ([[1, 5, 6, 2, 9, 2]], [[0, 0, 0, 0, 1, 1]])
    packer = MultiSegmentPacker(20, 1, 2)
    assert_conforms(packer, ([[5, 6, 7, 8]], [[9, 10, 11]]), expected=expected, sequence_length=6)


def test_segments_as_tf_data_passes_them():
    expected = ([[1, 5, 2, 6, 2]], [[0, 0, 0, 1, 1]])
    assert_conforms(MultiSegmentPacker(5, 1, 2), [[5]], [[6]], expected=expected)


@pytest.mark.parametrize("packer", [StartEndPacker, MultiSegmentPacker])
def test_a_label_is_never_taken_for_the_length(packer):
    assert_refuses(packer(4, 1, 2), np.array([5, 6]), np.array(7), match="positional|rank 0")


def test_a_length_from_any_backend(backend):
    length = StartEndPacker(1)([3])[0]
    assert plain(StartEndPacker()([5], sequence_length=length)) == [5, 0, 0]


def test_special_tokens_left_out_in_the_call():
    assert plain(StartEndPacker(3, 1, 2)([5, 6, 7, 8], add_start_value=False)) == [5, 6, 2]
    assert plain(MultiSegmentPacker(4, 1, 2)(([5, 6], [7]), add_end_value=False))[0] == [1, 5, 2, 7]


def test_string_tokens():
    packer = MultiSegmentPacker(6, "<s>", "</s>", ["|", "|"])
    expected = ([["<s>", "é", "|", "|", "</s>", ""]], [[0, 0, 0, 0, 1, 0]])
    assert_conforms(packer, ([["é"]], ragged([[]], object)), expected=expected, per_row=False)
    assert StartEndPacker(2, "<s>")([[], []]) == [["<s>", ""], ["<s>", ""]]


@pytest.mark.parametrize("dtype", ["int64", "uint16", "float32"])
def test_dense_input_keeps_its_dtype(dtype):
    rows = np.array([[5, 6], [7, 8]], dtype)
    assert_conforms(StartEndPacker(None, 1), rows, expected=[[1, 5, 6], [1, 7, 8]])
    assert StartEndPacker(None, 1)(rows).dtype == dtype


def test_segments_of_two_integer_dtypes():
    tokens, _ = MultiSegmentPacker(5, 1, 2)((np.array([2**40]), [6]))
    assert tokens.tolist() == [1, 2**40, 2, 6, 2]


@modes
@pytest.mark.parametrize(
    ("width", "start", "end", "side"), [(6, [1], [2, 3], "right"), (None, [], [2], "left")]
)
def test_start_end_packer_against_a_loop(mode, width, start, end, side):
    run = runner(mode, StartEndPacker(width, start, end, -1, True, side))

    def check(rows):
        tokens, _, mask = naive_pack([rows], width, start, [], end, "waterfall", side)
        assert run(ragged(rows)) == (tokens, mask)

    check_all(token_rows(), check)


@modes
@pytest.mark.parametrize("truncate", ["round_robin", "waterfall", "longest_first"])
@pytest.mark.parametrize(("count", "width", "side"), [(2, 11, "right"), (3, 14, "left")])
def test_multi_segment_packer_against_a_loop(mode, truncate, count, width, side):
    run = runner(mode, MultiSegmentPacker(width, 1, 2, [3, 4], -1, truncate, side))

    def check(segments):
        expected = naive_pack(segments, width, [1], [3, 4], [2], truncate, side)
        assert run(tuple(map(ragged, segments))) == tuple(expected[:2])

    check_all(segment_batches(count), check)


@given(
    st.integers(1, 5).flatmap(segment_batches),
    st.none() | st.integers(6, 30),
    st.sampled_from(["round_robin", "waterfall", "longest_first"]),
)
def test_any_number_of_segments(segments, width, truncate):
    result = MultiSegmentPacker(width, 1, 2, pad_value=-1, truncate=truncate)(tuple(map(ragged, segments)))
    assert plain(result) == tuple(naive_pack(segments, width, [1], [2], [2], truncate, "right")[:2])


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"sequence_length": 1, "start_value": 1, "end_value": 2}, "too short for 2 special"),
        ({"padding_side": "lefft"}, "padding_side"),
        ({"sequence_length": 0}, "sequence_length"),
        ({"sequence_length": 4.5}, "sequence_length"),
        ({"sequence_length": 10**12}, "sequence_length"),
        ({"start_value": "<s>", "end_value": 2}, "ids for all"),
        ({"pad_value": [0, 0]}, "pad_value"),
    ],
)
@pytest.mark.parametrize("packer", [StartEndPacker, MultiSegmentPacker])
def test_impossible_settings(packer, options, match):
    with pytest.raises(ValueError, match=match):
        packer(**options)


@pytest.mark.parametrize(
    ("packer", "inputs", "match"),
    [
        (StartEndPacker(4, 1), [[[5]]], "rank 3"),
        (StartEndPacker(4, 1), [["a"]], "`start_value` is 1"),
        (StartEndPacker(4, pad_value=-1), np.ones((1, 2), np.uint8), "`pad_value` is -1"),
        (StartEndPacker(2**24), [[]] * 200, "over the limit"),
        (MultiSegmentPacker(3, 1, 2), ([[5]], [[6]], [[7]]), "too short for 4 special"),
        (MultiSegmentPacker(9, 1, 2), ([[5]], [[6], [7]]), "has 2 rows"),
        (MultiSegmentPacker(9, 1, 2), ([[5]], [6]), "same rank"),
        (MultiSegmentPacker(9, 1, 2), ([[5]], [[0.5]]), "mixes the dtypes"),
    ],
)
def test_bad_input(packer, inputs, match):
    assert_refuses(packer, inputs, match=match)


@pytest.mark.needs("tensorflow")
def test_checks_that_wait_for_the_graph_to_run():
    import tensorflow as tf

    rows = tf.RaggedTensorSpec([None, None], tf.int32)
    packer = MultiSegmentPacker(None, 1, 2)
    pack = tf.function(
        lambda a, b, n: packer((a, b), sequence_length=n)[0],
        input_signature=[rows, rows, tf.TensorSpec([], tf.int32)],
    )
    one, two = tf.ragged.constant([[5, 6]]), tf.ragged.constant([[5], [6]])
    assert plain(pack(one, one, 5)) == [[1, 5, 2, 5, 2]]
    for inputs, match in ((one, one, 2), "too short"), ((one, two, 5), "has 2 rows"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=match):
            pack(*inputs)
