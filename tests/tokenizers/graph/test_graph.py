"""Whole tokenizers in `tf.data` and in a SavedModel."""

import functools
import json
import subprocess
import sys

import pytest

import preproc
from benchmarks import corpus
from tests.tokenizers import texts, zoo
from tests.tokenizers.graph.comparing import assert_same

pytestmark = pytest.mark.needs("tensorflow", "tokenizers", "sentencepiece")

FAMILIES = ["bert", "gpt2", "t5.model"]
TEXTS = [*texts.awkward(150, seed=3), *corpus.documentation()[:20], "", "ab" * 200 + " =bbb"]
INVALID = [b"a\xffb", b"\x80", b"\xc3", b"\xc3\0\xa9", b"\xc0\x80", b"\xe2\x82 ", b"\xe0\x80\x80"]
INVALID += [b"\xed\xa0\x80", b"\xf0\x9f\x98", b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80\x80"]

SERVE = """
import functools
import json, sys
sys.modules["preproc"] = None
import tensorflow as tf, tensorflow_text
model = tf.saved_model.load(sys.argv[1])
results = model.serve(tf.constant(json.load(sys.stdin)))
print(json.dumps([ids.to_list() for ids in results]))
"""


@pytest.mark.parametrize("name", FAMILIES)
def test_one_step_in_two_maps_with_errors_and_checkpoints(name, tmp_path):
    import tensorflow as tf

    tokenizer = zoo.load(name)
    expected, rows = tokenizer(TEXTS), tf.data.Dataset.from_tensor_slices([*map(str.encode, TEXTS), *INVALID])
    alone = iter(rows.map(tokenizer))
    assert_same(TEXTS, [next(alone).numpy().tolist() for _ in TEXTS], expected)
    for _ in INVALID:
        with pytest.raises(tf.errors.InvalidArgumentError, match="`text` has invalid UTF-8 in row 0"):
            next(alone)

    batches = [TEXTS[:50], TEXTS[50:], [], ["", ""], ["a"], *([b"ok", bad, bad] for bad in INVALID)]
    batched = iter(tf.data.Dataset.from_tensor_slices(tf.ragged.constant(batches)).map(tokenizer))
    checkpoint = tf.train.Checkpoint(iterator=batched)
    assert next(batched).to_list() == expected[:50]
    path = checkpoint.write(str(tmp_path / "iterator"))
    next(batched)
    checkpoint.read(path).assert_consumed()
    assert [next(batched).to_list() for _ in range(4)] == [expected[50:], [], [[], []], tokenizer(["a"])]
    for _ in INVALID:
        with pytest.raises(tf.errors.InvalidArgumentError, match="`text` has invalid UTF-8 in row 1"):
            next(batched)


def test_invalid_utf8_is_replaced_as_in_the_engine():
    import tensorflow as tf

    rows = [b"ok", *INVALID, b" ".join(INVALID), b"".join(INVALID)]
    kinds = preproc.ByteTokenizer, preproc.UnicodeCodepointTokenizer, functools.partial(zoo.load, "bert")
    for tokenizer in (kind(errors="replace") for kind in kinds):
        (found,) = tf.data.Dataset.from_tensors(rows).map(tokenizer)
        assert found.to_list() == tokenizer(rows)


@pytest.mark.parametrize("rows", [[[b"a", b"b"], [b"c", b"\xff"]], [[b"a", b"b", b"c"], [b"\xff"], []]])
def test_invalid_utf8_in_nested_input_names_the_outer_row(rows):
    import tensorflow as tf

    inputs = tf.ragged.constant(rows) if len(rows) == 3 else rows
    with pytest.raises(tf.errors.InvalidArgumentError, match="invalid UTF-8 in row 1"):
        list(tf.data.Dataset.from_tensors(inputs).map(preproc.UnicodeCodepointTokenizer()))


def test_too_much_text_is_refused(monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr("preproc.tokenizers.graph.utf8.MAX_BYTES", 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="`text` has over 3 bytes of text"):
        list(tf.data.Dataset.from_tensors(["ab", "cd"]).map(preproc.ByteTokenizer()))


def test_decoding_code_points_and_bytes():
    import tensorflow as tf

    cases = [
        (preproc.UnicodeCodepointTokenizer(), [[97, 0, 0xD800, 0xFFFE, 0xFDD0, 0x10FFFF], []]),
        (preproc.ByteTokenizer(), [[*row] for row in (*INVALID, "\ufffe\0é".encode())]),
    ]
    for tokenizer, rows in cases:
        (found,) = tf.data.Dataset.from_tensors(tf.ragged.constant(rows)).map(tokenizer.detokenize)
        assert [text.decode() for text in found.numpy()] == tokenizer.detokenize(rows)


@pytest.mark.parametrize("name", ["bytes-flags", "unigram-symbols.model"])
def test_offsets_and_decoding_when_traced(name):
    import tensorflow as tf

    tokenizer = zoo.load(name, special_tokens_in_strings=True)

    def both(text):
        found = tokenizer.tokenize_with_offsets(text)
        return found, tokenizer.detokenize(found["token_ids"])

    batches = [TEXTS, [], [""]]
    results = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(batches)).map(both)
    for batch, (found, decoded) in zip(batches, results, strict=True):
        expected, expected_text = both(batch)
        assert {key: column.to_list() for key, column in found.items()} == expected
        assert [text.decode() for text in decoded.numpy()] == expected_text


def test_a_saved_model_needs_no_preproc(tmp_path):
    tokenizers = list(map(zoo.load, FAMILIES))
    preproc.export_saved_model(lambda text: tuple(tokenizer(text) for tokenizer in tokenizers), tmp_path)
    command = [sys.executable, "-c", SERVE, tmp_path]
    served = subprocess.run(command, input=json.dumps(TEXTS), stdout=subprocess.PIPE, text=True, check=True)
    for tokenizer, found in zip(tokenizers, json.loads(served.stdout), strict=True):
        assert_same(TEXTS, found, tokenizer(TEXTS))
