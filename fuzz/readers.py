"""Damages small files of each format. Each must be refused with a `ValueError`, or load and then work."""

import base64
import copy
import json
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["preproc"], exclude=["preproc.tokenizers.engine"]):
    import preproc.tokenizers
    from preproc.tokenizers import storage

from fuzz import run
from tests.tokenizers import texts, zoo

FOLDER = tempfile.TemporaryDirectory()
ROWS = [*texts.awkward(30), "", "a" * 300]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    2**22,
    2**31,
    2**64,
    0.5,
    float("nan"),
    float("inf"),
    "",
    " ",
    "a",
    "▁",
]
VALUES += ["\ud800", "\0", "ab" * 200, "<unk>", [], {}, [[]], ["a", "b"], "Sequence", "ByteLevel", "first"]


def small_json(name):
    file = json.loads(zoo.path(name).read_text("utf-8"))
    model = file["model"]
    if isinstance(model["vocab"], list):
        model["vocab"] = model["vocab"][:300]
    else:
        kept = model["vocab"] = dict(list(model["vocab"].items())[:330])
        model["merges"] = [pair for pair in model.get("merges", []) if {*pair, "".join(pair)} <= kept.keys()]
    return file


def precompiled():
    import sentencepiece

    rules = Path(FOLDER.name) / "rules.tsv"
    rules.write_text("61 62\t63\nE9\t65 301\n9\t20\n1\t\n")
    normalizer = sentencepiece.SentencePieceNormalizer(rule_tsv=str(rules))
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    return NormalizerSpec.FromString(normalizer.serialized_normalizer_spec()).precompiled_charsmap


JSON_FILES = [small_json(name) for name in zoo.ASSEMBLED]
STORED = [
    json.loads(storage.to_text(zoo.load(name).spec)) for name in ("llama.model", "unigram-bytes", "llama3")
]
MODELS = [zoo.path(name).read_bytes() for name in zoo.TRAINED]
CHARSMAP = precompiled()


def damaged_bytes(data, original):
    result = bytearray(original)
    for _ in range(data.ConsumeIntInRange(0, 6)):
        start = data.ConsumeIntInRange(0, len(result))
        size = data.ConsumeIntInRange(0, 4)
        new = data.ConsumeBytes(size)
        result[start : start + size] = new if data.ConsumeIntInRange(0, 9) else b""
    return bytes(result)


def damaged_json(data, original):
    root = copy.deepcopy(original)
    for _ in range(data.ConsumeIntInRange(1, 3)):
        node = root
        while node:
            key = data.PickValueInList(list(node) if isinstance(node, dict) else list(range(len(node))))
            if isinstance(node[key], dict | list) and data.ConsumeIntInRange(0, 5):
                node = node[key]
                continue
            other = data.PickValueInList(JSON_FILES).get(key) if isinstance(key, str) else None
            node[key] = copy.deepcopy(other if data.ConsumeBool() else data.PickValueInList(VALUES))
            break
    return json.dumps(root)


def load(data):
    def from_file(name, content):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / name).write_bytes(content)
            return preproc.load_tokenizer(folder)

    match data.ConsumeIntInRange(0, 5):
        case 0:
            return from_file("vocab.txt", b"[UNK]\n" + data.ConsumeBytes(60))
        case 1:
            return from_file("spiece.model", damaged_bytes(data, data.PickValueInList(MODELS)))
        case 2:
            blob = base64.b64encode(damaged_bytes(data, CHARSMAP)).decode()
            normalizer = {"normalizer": {"type": "Precompiled", "precompiled_charsmap": blob}}
            return from_file(
                "tokenizer.json", json.dumps(data.PickValueInList(JSON_FILES) | normalizer).encode()
            )
        case 3:
            return preproc.Tokenizer(damaged_json(data, data.PickValueInList(STORED)))
    return from_file("tokenizer.json", damaged_json(data, data.PickValueInList(JSON_FILES)).encode())


def test_one_input(data):
    try:
        tokenizer = load(data)
    except ValueError as error:
        assert "Cannot load" in str(error) or "does not implement" in str(error), error
        return
    tokenizer = tokenizer.replace(special_tokens_in_strings=data.ConsumeBool())
    ids = tokenizer(ROWS)
    assert ids == tokenizer.tokenize_with_offsets(ROWS)["token_ids"]
    assert len(tokenizer.detokenize(ids)) == len(ROWS)


if __name__ == "__main__":
    run(test_one_input)
