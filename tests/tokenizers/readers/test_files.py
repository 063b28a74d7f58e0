"""Files as people save them give the clean file's ids, and what stands in for a file is named."""

import json
import shutil

import pytest
from huggingface_hub import hf_hub_download

import preproc
from preproc.tokenizers.readers.files import MAX_FILE_BYTES
from tests.tokenizers import texts, zoo

TOKENS = ["[UNK]", "a\u2028b", "\x85", "\x0c", "the", "##s"]
BYTE_PAIRS = {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "#": 4, "##": 5, "Ġab": 6}
SAVED = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: f"\ufeff{text}",
    "blank last lines": lambda text: f"{text}\n \n\n",
    "no last line break": str.rstrip,
}


@pytest.fixture(params=SAVED)
def save(request, tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(SAVED[request.param](text).encode())
        return tmp_path / name

    return write


def test_vocab_txt(save):
    path = save("vocab.txt", "\n".join(TOKENS) + "\n")
    for tokenizer in (preproc.load_tokenizer(path), preproc.WordPieceTokenizer(str(path))):
        assert tokenizer.get_vocabulary() == TOKENS
        assert tokenizer(["thes"]) == [[4, 5]]


@pytest.mark.parametrize("header", ["#version: 0.2\n", ""])
def test_vocab_json_and_merges(save, header):
    vocabulary = save("vocab.json", json.dumps(BYTE_PAIRS, indent=1, ensure_ascii=False))
    merges = save("merges.txt", f"{header}# #\na b\nĠ ab\n")
    for tokenizer in (preproc.load_tokenizer(merges.parent), preproc.BytePairTokenizer(vocabulary, merges)):
        assert tokenizer(["## ab"]) == [[5, 6]]


def test_tokenizer_json(save):
    file = {"model": {"type": "BPE", "vocab": BYTE_PAIRS, "merges": [["a", "b"]]}}
    assert preproc.load_tokenizer(save("tokenizer.json", json.dumps(file, indent=1)))(["aba"]) == [[2, 0]]


@pytest.mark.parametrize("name", ["vocab.txt", "tokenizer.json", "spiece.model"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html>[UNK]", "HTML page"),
        (b"\n", "empty"),
    ],
)
def test_stand_ins(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        preproc.load_tokenizer(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "vocab.txt").write_text("[UNK]\né\n", encoding)
    with pytest.raises(ValueError, match="Save the file as UTF-8"):
        preproc.load_tokenizer(tmp_path)


def test_too_large_a_file_is_not_read(tmp_path):
    with (tmp_path / "tokenizer.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit"):
        preproc.load_tokenizer(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("bert", ["vocab.txt"]),
        ("bert-cased", ["vocab.txt"]),
        ("bert-multilingual", ["vocab.txt", "tokenizer_config.json"]),
        ("gpt2", ["vocab.json", "merges.txt"]),
        ("roberta", ["vocab.json", "merges.txt"]),
    ],
)
def test_plain_files_give_the_ids_of_tokenizer_json(tmp_path, name, files):
    for file in files:
        shutil.copy(hf_hub_download(zoo.HUB[name][0], file), tmp_path)
    ours, rows = preproc.load_tokenizer(tmp_path), texts.awkward(500)
    assert ours(rows) == zoo.load(name)(rows)
    assert (ours.template, ours.pad_id) == (zoo.load(name).template, zoo.load(name).pad_id)
