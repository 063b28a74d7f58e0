"""What is not implemented is refused by name, and what is damaged names its file."""

import base64
import json

import pytest
from hypothesis import given, strategies

import preproc
from tests.tokenizers import zoo

BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
UNIGRAM = {"type": "Unigram", "vocab": [["<unk>", 0.0], ["a", -1.0]], "unk_id": 0}
MODEL = (zoo.SHIPPED / "python-docs-unigram" / "tokenizer.model").read_bytes()


@pytest.fixture
def load(tmp_path):
    def from_parts(**parts):
        (tmp_path / "tokenizer.json").write_text(json.dumps({"model": BPE} | parts))
        return preproc.load_tokenizer(tmp_path)

    return from_parts


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"normalizer": {"type": "Nmt"}}, "Nmt"),
        ({"normalizer": {"type": "Replace", "pattern": {"Regex": "a+"}, "content": ""}}, "Replace"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "UnicodeScripts"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "x"}, "behavior": "Isolated"}}, "Split"),
        ({"model": {"type": "WordLevel", "vocab": {"a": 0}}}, "WordLevel"),
        ({"model": BPE | {"dropout": 0.1}}, "dropout"),
        ({"model": BPE | {"end_of_word_suffix": "</w>"}}, "end_of_word_suffix"),
        ({"post_processor": {"type": "Future"}}, "Future"),
        ({"decoder": {"type": "CTC"}}, "CTC"),
    ],
)
def test_unsupported_parts(load, parts, name):
    with pytest.raises(ValueError, match=f'{name}.*written_in="python"'):
        load(**parts)


def _trie(*units):
    data = b"".join(unit.to_bytes(4, "little") for unit in units).ljust(1024, b"\0")
    blob = len(data).to_bytes(4, "little") + data + b"x\0"
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(blob).decode()}


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"model": BPE | {"merges": ["a c"]}}, "needs the token 'c'"),
        ({"model": BPE | {"merges": ["a b c"]}}, "not two tokens"),
        ({"model": BPE | {"vocab": {"a": 0, "b": -1, "ab": 2}}}, "the id -1"),
        ({"model": BPE | {"vocab": {"a": 0, "b": 2**40, "ab": 2}}}, "out of range|the id"),
        ({"model": BPE | {"vocab": {"a": 1, "b": 1, "ab": 2}}}, "both have the id 1"),
        ({"model": BPE | {"byte_fallback": True}}, "no token <0x00>"),
        ({"model": UNIGRAM | {"unk_id": 9}}, "the id 9"),
        ({"model": UNIGRAM | {"vocab": [["a", 1e30]]}}, "beyond"),
        ({"model": UNIGRAM | {"vocab": [["\ud800", 0.0]]}}, "surrogate"),
        ({"model": UNIGRAM | {"vocab": [["a" * 5000, 0.0]]}}, "over 4096 characters"),
        ({"decoder": {"type": "Metaspace", "replacement": "\ud800"}}, "surrogate"),
        ({"model": UNIGRAM | {"vocab": [["a", "x" * 10**6]]}}, "wrong type"),
        ({"model": {"type": "BPE"}}, "field is missing"),
        ({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}] * 33}}, "over 32"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAQAAAAA"}}, "trie is cut off"),
        ({"normalizer": _trie(5000 << 10)}, "trie points outside itself"),
        ({"normalizer": _trie(1 << 10 | 0x100, 1 << 31 | 99)}, "outside its replacement"),
        ({"post_processor": {"type": "BertProcessing", "cls": ["", 7], "sep": ["", 0]}}, "the id 7"),
    ],
)
def test_damaged_json(load, parts, cause):
    with pytest.raises(ValueError, match=f"tokenizer.json.*({cause})"):
        load(**parts)


@pytest.mark.parametrize(
    ("text", "cause"), [('{"model": {"vo', "cut off"), ("[" * 10**6, "nested too deeply")]
)
def test_what_is_not_json(tmp_path, text, cause):
    (tmp_path / "tokenizer.json").write_text(text)
    with pytest.raises(ValueError, match=f"tokenizer.json.*{cause}"):
        preproc.load_tokenizer(tmp_path)


@pytest.mark.parametrize("digits", [-1, 2**64])
def test_a_stored_tokenizer_with_a_number_out_of_range(digits):
    config = preproc.BytePairTokenizer({"1": 0}, [], split_pattern="cl100k").get_config()
    config["spec"] = config["spec"].replace('"max_digits":3', f'"max_digits":{digits}')
    with pytest.raises(ValueError, match=r"stored tokenizer.*`max_digits`"):
        preproc.BytePairTokenizer.from_config(config)


@given(size=strategies.integers(1, len(MODEL) - 1))
def test_a_model_that_is_cut_off(tmp_path, size):
    (tmp_path / "spiece.model").write_bytes(MODEL[:size])
    with pytest.raises(ValueError, match=r"spiece\.model"):
        preproc.load_tokenizer(tmp_path)


@pytest.mark.slow
@given(changes=strategies.dictionaries(strategies.integers(0, len(MODEL) - 1), strategies.integers(0, 255)))
def test_a_model_with_wrong_bytes_is_refused_or_stays_in_range(changes):
    data = bytearray(MODEL)
    for position, byte in changes.items():
        data[position] = byte
    try:
        tokenizer = preproc.SentencePieceTokenizer(bytes(data))
    except ValueError as error:
        assert "`proto`" in str(error)
    else:
        assert all(0 <= index < tokenizer.vocabulary_size() for index in tokenizer("The ﬁrst ｶﾞ ½ class"))
