"""Known answers, each for a kind of fault that other libraries have had, eagerly and in tf.data."""

import math
import pickle

import pytest

import preproc
from tests.conformance import assert_refuses, plain
from tests.tokenizers import zoo

SPECIALS = {"special_tokens_in_strings": True}


@pytest.fixture(params=["eager", pytest.param("tf.data", marks=pytest.mark.needs("tensorflow"))])
def run(request):
    """Calls a step on a batch, and gives the result as lists."""

    def in_a_map(step, batch):
        import tensorflow as tf

        (result,) = tf.data.Dataset.from_tensors(tf.ragged.constant(batch)).map(step)
        return plain(result)

    return in_a_map if request.param == "tf.data" else lambda step, batch: plain(step(batch))


@pytest.mark.parametrize(
    ("name", "options", "cases"),
    [
        (
            "gpt2",
            {},
            {
                "a\n\nb": [64, 198, 198, 65],
                "x६y": [87, 24231, 105, 88],
                "a\0b": [64, 188, 65],
                "hi<|endoftext|>": [5303, 27, 91, 437, 1659, 5239, 91, 29],
            },
        ),
        ("gpt2", SPECIALS, {"hi<|endoftext|>": [5303, 50256]}),
        (
            "bert",
            {},
            {
                "straße": [2358, 27807],
                "wait…": [3524, 1529],
                "a\u200bb": [11113],
                "a\0b": [11113],
                "a\xa0b": [1037, 1038],
                "ж" * 60: [1186] + [29743] * 59,
            },
        ),
        ("bert", SPECIALS, {"a [MASK] b": [1037, 103, 1038]}),
        ("t5", {}, {"hi</s>": [7102, 2, 87, 7, 3155]}),
        ("t5", SPECIALS, {"hi</s>": [7102, 1]}),
        ("t5.model", {}, {"hi</s>": [7102, 2, 87, 7, 3155]}),
        ("t5.model", SPECIALS, {"hi</s>": [7102, 1]}),
        ("t5.model", {"add_eos": True, "sequence_length": 3}, {"hi " * 9: [7102, 7102, 1], "": [1, 0, 0]}),
    ],
)
def test_ids(run, name, options, cases):
    assert run(zoo.load(name, **options), list(cases)) == list(cases.values())


def test_a_prefix_space_is_not_doubled_or_put_on_nothing(run):
    assert run(preproc.load_tokenizer(zoo.path("gpt2"), add_prefix_space=True), [" hi", ""]) == [[23105], []]


def test_offsets_count_characters(run):
    found = run(zoo.load("bert").tokenize_with_offsets, ["é cat"])
    assert (found["starts"], found["ends"]) == ([[0, 2]], [[1, 5]])


def test_empty_texts(run, tokenizer):
    assert run(tokenizer, ["", ""]) == [[], []]


def test_no_rows(tokenizer):
    assert tokenizer.replace(sequence_length=4)([]).shape == (0, 4)


@pytest.mark.needs("tensorflow")
def test_no_rows_in_a_map(tokenizer):
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensors(tf.constant([], tf.string))
    assert [ids.shape for ids in dataset.map(tokenizer.replace(sequence_length=4))] == [(0, 4)]


@pytest.mark.parametrize("bad", [None, math.nan, "\ud800", 3])
def test_what_is_not_text_names_its_row(tokenizer, bad):
    with pytest.raises((TypeError, ValueError), match="row 1"):
        tokenizer(["ok", bad])


def test_invalid_utf8_names_its_row(tokenizer):
    assert_refuses(tokenizer, [b"ok", b"a\xffb"], match="row 1")


def test_padding_is_not_decoded(run):
    gpt2 = zoo.load("gpt2", sequence_length=4)
    assert run(lambda text: gpt2.detokenize(gpt2(text)), ["hi"]) == ["hi"]


def test_label_padding_and_half_a_character(run):
    assert run(zoo.load("gpt2").detokenize, [[64, -100], [8582]]) == ["a", "\ufffd"]


def test_an_id_out_of_range_is_named():
    assert_refuses(zoo.load("gpt2").detokenize, [[64, 60000]], match="60000")


def test_bytes_are_lossless(run):
    tokenizer = preproc.ByteTokenizer()
    assert run(tokenizer.detokenize, [[97, 0, 98]]) == ["a\0b"]
    assert run(lambda text: tokenizer.detokenize(tokenizer(text)), ["Aß²"]) == ["Aß²"]


def test_an_absent_token_has_no_id(tokenizer):
    with pytest.raises(ValueError, match="not in the vocabulary"):
        tokenizer.token_to_id("no such token")


def test_one_step_twice_and_pickled_with_every_option(run, tokenizer):
    step = tokenizer.replace(
        sequence_length=6,
        pad_value="[UNK]",
        dtype="string",
        errors="replace",
        add_bos=True,
        add_eos=True,
        **SPECIALS,
    )
    for twin in (step, step, pickle.loads(pickle.dumps(step))):
        assert run(twin, [b"the\xff [MASK]"]) == [["[CLS]", "the", "[MASK]", "[SEP]", "[UNK]", "[UNK]"]]
