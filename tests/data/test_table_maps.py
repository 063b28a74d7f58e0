"""Steps in `datasets.map` and Grain, and `on_columns`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import preproc
from preproc import on_columns
from preproc.arrays.structure import Labelled
from tests.conformance import plain

pytestmark = pytest.mark.needs("pyarrow")

VOCABULARY = Path(__file__).parents[2] / "tokenizers" / "python-docs"
TEXTS = ["a list of names", "return", "the class"]


@pytest.fixture(scope="module")
def tokenizer():
    return preproc.load_tokenizer(VOCABULARY)


def test_arrow_in_and_out(tokenizer, backend):
    import pyarrow as pa

    table = pa.table({"text": TEXTS, "label": np.int8([0, 1, 0])})
    tokens = on_columns(tokenizer, "text")(table)
    assert tokens.schema == pa.schema({"label": pa.int8(), "token_ids": pa.large_list(pa.int32())})
    assert tokens["token_ids"].to_pylist() == tokenizer(TEXTS)
    preprocessor = preproc.TextPreprocessor(tokenizer, 8)
    pairs = on_columns(preprocessor, ("text", "text"), keep=[])(table)
    assert pairs.to_pydict() == plain(preprocessor((TEXTS, TEXTS)))
    assert pairs.schema.field("token_ids").type == pa.list_(pa.int32(), 8)


def test_results_are_named_and_other_batches_are_taken():
    batch = {"ids": np.array([[1, 2]]), "image": np.ones((1, 2, 1)), "text": ["a"]}
    made = on_columns(lambda ids: Labelled(ids[:, :1], ids[:, 1], None), "ids")(batch)
    assert made.to_pydict() == {"image": [[[1], [1]]], "text": ["a"], "token_ids": [[1]], "labels": [2]}
    made = on_columns(lambda x: (x["text"], [x["text"]]), ["text"], ("a", "b"), keep=[])(batch)
    assert made.to_pydict() == {"a": ["a"], "b": [["a"]]}
    for function, message in (
        (on_columns(len, "txt"), "no column 'txt'"),
        (on_columns(lambda x: (x, x), "text"), "2 results"),
        (on_columns(lambda x: x * 2, "text"), r"2 rows of 1.*keep=\[\]"),
    ):
        with pytest.raises(ValueError, match=message):
            function(batch)


@pytest.mark.needs("datasets")
def test_datasets_map(tokenizer, backend):
    import datasets

    dataset = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 1, 0]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    preprocessor = preproc.TextPreprocessor(tokenizer, 8)
    expected = plain(preprocessor(TEXTS))["token_ids"]
    for mapped in (
        dataset.map(preprocessor, batched=True),
        dataset.map(preprocessor, input_columns="text", batched=True),
        dataset.map(on_columns(preprocessor, "text"), batched=True),
        dataset.with_format("arrow").map(on_columns(preprocessor, "text"), batched=True).with_format(None),
    ):
        assert mapped["token_ids"] == expected and mapped["label"] == [0, 1, 0]


_MAP_TWICE = """
import sys, datasets, preproc
tokenizer = preproc.load_tokenizer(sys.argv[1])
packer = preproc.StartEndPacker(8)

@preproc.tf_preprocessing_function(written_in="portable")
def prepare(text):
    return {"ids": packer(tokenizer(text))}

if sys.argv[3] == "1":
    prepare(["used before"])
dataset = datasets.load_from_disk(sys.argv[2])
for step in (preproc.MaskedLMPreprocessor(tokenizer, 8, seed=0, keys="transformers"), prepare):
    print(dataset.map(step, input_columns="text", batched=True).cache_files)
print(dataset.map(preproc.on_columns(tokenizer, "text"), batched=True).cache_files)
padding = preproc.load_tokenizer(sys.argv[1], sequence_length=4)
print(dataset.map(preproc.on_columns(padding, "text"), batched=True).cache_files)
assert "tensorflow" not in sys.modules
"""


@pytest.mark.needs("datasets")
def test_the_fingerprint_is_the_same_in_the_next_run_and_differs_between_steps(tmp_path):
    import datasets

    datasets.Dataset.from_dict({"text": TEXTS}).save_to_disk(tmp_path)
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", _MAP_TWICE, VOCABULARY, tmp_path, run],
            env={**os.environ, "PYTHONHASHSEED": run, "KERAS_BACKEND": "numpy"},
            text=True,
        ).splitlines()
        for run in "12"
    )
    assert first == second and len(set(first)) == 4


@pytest.mark.needs("grain")
def test_a_grain_pipeline_with_a_worker_process(tokenizer):
    import grain

    preprocessor = preproc.TextPreprocessor(tokenizer, 8)
    expected = [plain(preprocessor(TEXTS[:2])), plain(preprocessor(TEXTS[2:]))]
    by_row = grain.MapDataset.source(TEXTS).map(preprocessor).batch(2)
    assert [plain(batch) for batch in preproc.adapt(by_row)] == expected
    preproc.set_backend("tensorflow")  # A worker gives NumPy all the same.
    batched = grain.MapDataset.source(TEXTS).batch(2).map(preprocessor).to_iter_dataset()
    batches = list(batched.mp_prefetch(grain.MultiprocessingOptions(num_workers=1)))
    assert isinstance(batches[0]["token_ids"], np.ndarray) and list(map(plain, batches)) == expected
