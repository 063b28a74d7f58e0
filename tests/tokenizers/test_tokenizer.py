"""The options, shapes and errors that every family shares."""

import numpy as np
import pytest
from hypothesis import given, strategies

import preproc
from tests.conformance import assert_conforms, assert_refuses, plain
from tests.tokenizers import zoo

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "sat"]
TEXTS = ["The cats sat", "", "é cat"]


def words(**options):
    return preproc.WordPieceTokenizer(WORDS, lowercase=True, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[4, 5, 6, 7], [], [1, 5]]),
        ({"sequence_length": 3, "dtype": "int64", "pad_value": -1}, [[4, 5, 6], [-1, -1, -1], [1, 5, -1]]),
        ({"add_bos": True, "add_eos": True}, [[2, 4, 5, 6, 7, 3], [2, 3], [2, 1, 5, 3]]),
        ({"sequence_length": 2, "dtype": "string"}, [["the", "cat"], ["[PAD]"] * 2, ["[UNK]", "cat"]]),
    ],
)
def test_options(options, expected):
    assert_conforms(words(**options), TEXTS, expected=expected)


def test_offsets_leave_ends_and_padding_outside():
    expected = {
        "token_ids": [[2, 5, 6, 7, 0]],
        "starts": [[0, 1, 4, 6, 0]],
        "ends": [[0, 4, 5, 9, 0]],
        "word_ids": [[-1, 0, 0, 1, -1]],
    }
    step = words(sequence_length=5, add_bos=True).tokenize_with_offsets
    assert_conforms(step, [" cats sat"], expected=expected)


def test_lists_of_words():
    rows = [["the", "cats"], [], ["sat the"]]
    assert_conforms(
        words(sequence_length=2), rows, expected=[[4, 5], [0, 0], [7, 4]], is_split_into_words=True
    )
    assert_refuses(words(), "the", match="list of its words", is_split_into_words=True)


def test_any_rank():
    nested = [["the cat", "sat"], []]
    assert_conforms(words(), nested, expected=[[[4, 5], [7]], []], per_row=False)
    grid = np.array([["the", "cats"], ["", "sat"]])
    assert_conforms(words(), grid, expected=[[[4], [5, 6]], [[], [7]]])
    assert words(sequence_length=3)(grid).shape == (2, 2, 3)
    assert words().detokenize(words(sequence_length=3)(grid)) == grid.tolist()


def test_one_text_is_an_array_and_a_batch_is_lists(backend):
    assert not isinstance(words()("the"), list)
    assert words()(["the", "cat"]) == [[4], [5]]
    assert words().detokenize([5, 6]) == "cats"


def test_columns_of_text_are_tokenized_and_the_rest_kept():
    assert plain(words()({"text": ["the"], "label": [1]})) == {"text": [[4]], "label": [1]}
    with pytest.raises(TypeError, match="no column of text"):
        words()({"label": [1]})


def test_arguments_by_name():
    assert words().tokenize(text=["cats"]) == words().tokenize_with_offsets(text=["cats"])["token_ids"]
    assert words().detokenize(ids=[[5, 6]]) == ["cats"]


def test_detokenize():
    assert_conforms(words().detokenize, [[2, 5, 6, -100], []], expected=["cats", ""])
    assert words().detokenize([[2, 5]], skip_special_tokens=False) == ["[CLS] cat"]
    assert words(pad_value=-1).detokenize([[5, -1]]) == ["cat"]
    assert words(dtype="string").detokenize([["cat", "##s"]]) == ["cats"]
    assert words().detokenize([[np.int64(5), 6], (7,)]) == ["cats", "sat"]


@pytest.mark.parametrize(
    ("rows", "match"),
    [
        ([[4], [-1]], "id -1 in row 1"),
        ([[4], [2**32 + 4]], "id 4294967300 in row 1"),
        ([[4.5]], "where ids are due"),
        ([["dog"]], "not in the vocabulary"),
    ],
)
def test_bad_ids(rows, match):
    assert_refuses(words().detokenize, rows, match=match)


def test_numbers_are_not_text():
    assert_refuses(words(), [1, 2], match="where text is due")


def test_errors_replace():
    tokenizer = preproc.UnicodeCodepointTokenizer(errors="replace")
    assert tokenizer([b"a\xe2\x82b", "\ud800"]) == [[97, 0xFFFD, 98], [0xFFFD]]
    assert tokenizer("\ud800").tolist() == [0xFFFD]


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "float32"},
        {"errors": "ignore"},
        {"sequence_length": 0},
        {"sequence_length": 2.5},
        {"sequence_length": 2**40},
        {"sequence_length": 1, "add_bos": True, "add_eos": True},
        {"pad_value": 2**31},
    ],
)
def test_impossible_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        words(**options)


def test_padding_needs_an_id():
    with pytest.raises(ValueError, match="pad_value"):
        preproc.BytePairTokenizer({"a": 0}, [], sequence_length=2)
    assert zoo.load("gpt2").pad_id == 50256


def test_too_large_a_result_is_refused_before_it_is_made():
    with pytest.raises(ValueError, match="over the limit"):
        words(sequence_length=2**26)([""] * 1000)


@pytest.mark.parametrize("family", [preproc.ByteTokenizer, preproc.UnicodeCodepointTokenizer])
@given(rows=strategies.lists(strategies.text(), min_size=1))
def test_bytes_and_code_points_are_lossless(family, rows):
    spell = str.encode if family is preproc.ByteTokenizer else lambda text: map(ord, text)
    assert family()(rows) == [list(spell(text)) for text in rows]
    assert family().detokenize(family()(rows)) == rows


def test_bytes_and_code_points_normalize_on_request():
    assert preproc.UnicodeCodepointTokenizer(lowercase=True, normalization_form="NFKD")(["É²"]) == [
        [101, 769, 50]
    ]
    assert preproc.ByteTokenizer(lowercase=True)(["É"]) == [list("é".encode())]


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
@given(text=strategies.text(), length=strategies.integers(1, 12))
def test_a_length_only_cuts_and_pads(name, text, length):
    ids = zoo.load(name)([text])[0]
    assert zoo.load(name, sequence_length=length, pad_value=7)([text]).tolist() == [
        (ids + [7] * length)[:length]
    ]
