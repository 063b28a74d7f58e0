"""The collators in other processes, in checkpoints and in a SavedModel."""

import subprocess
import sys
from pathlib import Path

import pytest

import preproc
from tests.conformance import plain
from tests.promises import promised_backends

ROOT = Path(__file__).parents[2]
TEXTS = [f"the list of {n} is a class " * n for n in range(1, 7)]


@pytest.fixture(scope="module")
def tokenizer():
    return preproc.load_tokenizer(ROOT / "tokenizers" / "python-docs")


@pytest.mark.needs("torch")
def test_forked_and_spawned_workers_after_use_in_the_parent():
    command = [sys.executable, "-m", "tests.collators.workers_script", *promised_backends()]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr


def every_step(tokenizer, texts, indices):
    ids = tokenizer(texts)
    return (
        preproc.StartEndPacker(8, 1, 2)(ids),
        preproc.MultiSegmentPacker(8, 1, 2)((ids, ids)),
        preproc.PaddingCollator(bucket_widths=[16, 64])({"ids": ids}),
        preproc.pack_sequences(ids, 8, "concat"),
        preproc.align_labels(ids * 0, ids),
        tuple(preproc.CausalLMPreprocessor(tokenizer, 8)(texts)),
        tuple(
            preproc.MaskedLMPreprocessor(tokenizer, 8, seed=0, whole_words=True)(texts, example_ids=indices)
        ),
    )


@pytest.mark.needs("tensorflow")
def test_iterator_checkpoints(tokenizer, tmp_path):
    import tensorflow as tf

    def prepare(indices, texts):
        unseeded = preproc.MaskedLMPreprocessor(tokenizer, 8)(texts).sample_weight
        return every_step(tokenizer, texts, indices), preproc.pack_sequences(tokenizer(texts), 8), unseeded

    dataset = tf.data.Dataset.from_tensor_slices(TEXTS).enumerate().batch(2).map(prepare)
    iterator, restored = iter(dataset), iter(dataset)
    next(iterator)
    tf.train.Checkpoint(iterator=restored).restore(
        tf.train.Checkpoint(iterator=iterator).save(tmp_path / "c")
    )
    rest = list(map(plain, iterator))
    assert len(rest) == 2
    assert list(map(plain, restored)) == rest


@pytest.mark.needs("tensorflow")
def test_saved_model(tokenizer, tmp_path):
    import tensorflow as tf

    def serve(texts, indices):
        masker = preproc.MaskedLMMaskGenerator(9999, 0.5, 1, 30, seed=0)
        return every_step(tokenizer, texts, indices), masker(tokenizer(texts))["mask_positions"]

    signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)]
    preproc.export_saved_model(serve, tmp_path, signature)
    loaded = tf.saved_model.load(str(tmp_path))
    inputs = tf.constant(TEXTS), tf.range(6, dtype=tf.int64)
    first, second = plain(loaded.serve(*inputs)), plain(loaded.serve(*inputs))
    assert first == plain(preproc.tf_preprocessing_function(serve)(*inputs))
    assert first[1] != second[1]
