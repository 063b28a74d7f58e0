import itertools
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import preproc
from preproc import pack_sequences
from tests.collators.graphs import check_all, modes, ragged, runner
from tests.conformance import assert_conforms, plain

strategies = pytest.mark.parametrize("strategy", ["best_fit", "concat"])
document_lengths = st.lists(st.integers(0, 20), max_size=30)


def numbered(lengths):
    """Documents in which no id is used twice."""
    ids = itertools.count(1)
    return [list(itertools.islice(ids, length)) for length in lengths]


def naive_concat(documents, width):
    tokens = [(index, token) for index, document in enumerate(documents) for token in document]
    rows = [tokens[start : start + width] for start in range(0, len(tokens), width)]
    return [
        [[token for _, token in run] for _, run in itertools.groupby(row, lambda t: t[0])] for row in rows
    ]


def naive_best_fit(documents, width):
    pieces = [
        document[start : start + width] for document in documents for start in range(0, len(document), width)
    ]
    rows = []
    for piece in sorted(pieces, key=len, reverse=True):
        fitting = [row for row in rows if sum(map(len, row)) + len(piece) <= width]
        if fitting:
            max(fitting, key=lambda row: sum(map(len, row))).append(piece)
        else:
            rows.append([piece])
    return rows


def pieces_of(result):
    """The pieces in each row, after checking the other arrays against them."""
    rows = []
    for ids, segments, positions, weights in zip(*result.values(), strict=True):
        pieces = [[t for t, s in zip(ids, segments, strict=True) if s == n + 1] for n in range(max(segments))]
        gap = [0] * segments.count(0)
        assert ids == [token for piece in pieces for token in piece] + gap
        assert positions == [i for piece in pieces for i in range(len(piece))] + gap
        assert weights == [token != piece[-1] for piece in pieces for token in piece] + gap
        rows.append(pieces)
    return rows


def all_pieces(rows):
    return Counter(tuple(piece) for row in rows for piece in row)


def fills(rows):
    return sorted(sum(map(len, row)) for row in rows)


def stacked(rows):
    rows = [plain(row) for row in rows]
    return {
        name: [row[name] for row in rows]
        for name in ("token_ids", "segment_ids", "positions", "loss_weights")
    }


@strategies
def test_known_answer(strategy):
    expected = {
        "token_ids": [[5, 6, 7, 0]],
        "segment_ids": [[1, 1, 2, 0]],
        "positions": [[0, 1, 0, 0]],
        "loss_weights": [[1, 0, 0, 0]],
    }
    assert_conforms(
        pack_sequences, [[5, 6], [7]], expected=expected, per_row=False, sequence_length=4, strategy=strategy
    )


@modes
@strategies
def test_against_a_loop(mode, strategy):
    run = runner(mode, lambda rows: pack_sequences(rows, 8, strategy))

    def check(lengths):
        documents = numbered(lengths)
        rows = pieces_of(run(ragged(documents)))
        if strategy == "concat":
            assert rows == naive_concat(documents, 8)
        else:  # Rows with equal gaps are alike to best-fit, so only the pieces and the gaps are determined.
            expected = naive_best_fit(documents, 8)
            assert (all_pieces(rows), fills(rows)) == (all_pieces(expected), fills(expected))

    check_all(document_lengths, check)


def test_pad_value_dtype_and_one_document():
    result = pack_sequences(np.array([0, 6, 7], np.uint16), 2, pad_value=9)
    assert result["token_ids"].tolist() == [[0, 6], [7, 9]]
    assert [array.dtype.name for array in result.values()] == ["uint16", "int32", "int32", "float32"]
    assert pack_sequences([], 4)["token_ids"].shape == (0, 4)


def test_best_fit_keeps_the_order_of_rows():
    assert pack_sequences([[1] * 3, [2] * 4, [3] * 3], 4)["token_ids"][:, 0].tolist() == [1, 2, 3]


def test_more_rows_and_longer_ones_than_16_bits_can_count():
    lengths = np.random.default_rng(0).integers(1, 4, 140_000)
    documents = preproc.Ragged.from_row_lengths(np.arange(1, lengths.sum() + 1), lengths)
    packed = pack_sequences(documents, 3)
    assert np.array_equal(np.sort(packed["token_ids"][packed["segment_ids"] > 0]), documents.values)
    assert (packed["positions"][packed["segment_ids"] > 0] == 0).sum() == len(lengths)
    wide = pack_sequences([np.ones(n, int) for n in (10, 69_000, 69_990, 1000)], 70_000)
    assert wide["token_ids"].shape == (2, 70_000)


@strategies
@given(document_lengths)
def test_a_stream_loses_and_repeats_nothing(strategy, lengths):
    documents = numbered(lengths)
    rows = pieces_of(stacked(pack_sequences(iter(documents), 8, strategy, buffer_tokens=32)))
    if strategy == "concat":
        assert rows == naive_concat(documents, 8)
    else:
        assert all_pieces(rows) == all_pieces(naive_best_fit(documents, 8))


def test_a_stream_of_batches_gives_batches(backend):
    documents = numbered([5] * 20)
    stream = (documents[start : start + 3] for start in range(0, 20, 3))
    batches = [plain(batch) for batch in pack_sequences(stream, 4, "concat", batch_size=7, buffer_tokens=16)]
    assert [len(batch["token_ids"]) for batch in batches] == [7, 7, 7, 4]
    assert [row for batch in batches for row in pieces_of(batch)] == naive_concat(documents, 4)


def test_an_endless_stream_needs_bounded_memory_and_wastes_little():
    generator = np.random.default_rng(0)
    stream = (np.ones(generator.integers(1, 200), np.int32) for _ in itertools.count())
    rows = pack_sequences(stream, 256, buffer_tokens=2**13)
    tracemalloc.start()
    filled = sum(row["token_ids"].sum() for row in itertools.islice(rows, 2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 256 * 4 / 2
    assert filled > 0.99 * 2000 * 256


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("batched", [False, True])
def test_a_dataset_gives_a_dataset(batched):
    import tensorflow as tf

    documents = numbered([3, 0, 9, 5, 1])
    dataset = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(documents))
    packed = pack_sequences(dataset.batch(2) if batched else dataset, 6)
    assert packed.element_spec["token_ids"].shape == (6,)
    assert stacked(packed) == plain(pack_sequences(documents, 6))


@pytest.mark.parametrize(
    ("rows", "options", "match"),
    [
        (iter([]), {"sequence_length": 0}, "sequence_length"),
        (iter([]), {"strategy": "first_fit"}, "strategy"),
        ([[5]], {"batch_size": 2}, "is for a stream"),
        ([["a"]], {}, "integer ids"),
        ([[5]], {"pad_value": 0.5}, "pad_value"),
    ],
)
def test_bad_arguments(rows, options, match):
    with pytest.raises((TypeError, ValueError), match=match):
        pack_sequences(rows, **{"sequence_length": 4} | options)


def test_a_bad_document_in_a_stream_is_named():
    with pytest.raises(TypeError, match=r"rows\[1\]"):
        list(pack_sequences(iter([[5], {"ids": [6]}]), 4))
