"""SavedModels: what they compute, their serving signature, and loading them without preproc."""

import json
import subprocess
import sys

import numpy as np
import pytest

import preproc
from tests.conformance import plain
from tests.decorator import steps

pytestmark = pytest.mark.needs("tensorflow", "tensorflow_text", "keras")

TEXTS = ["A list is mutable.", "", "é 中"]
_SERVE = """
import json, sys
sys.modules["preproc"] = None
import tensorflow as tf, tensorflow_text
texts, *paths = sys.argv[1:]
models = map(tf.saved_model.load, paths)
print(json.dumps([model.serve(json.loads(texts)).numpy().tolist() for model in models]))
"""


def exported(step, path, *signature):
    import tensorflow as tf

    preproc.export_saved_model(step, path, *signature)
    return tf.saved_model.load(path)


def test_a_composition_and_a_whole_model_load_without_preproc(tokenizer, tmp_path):
    import keras
    import tensorflow as tf

    packer = preproc.StartEndPacker(8, start_value=tokenizer.start_token_id)
    text = keras.Input((), dtype="string")
    batch = preproc.layers.TextPreprocessor(tokenizer, 8)(text)
    vectors = keras.layers.Embedding(tokenizer.vocabulary_size(), 2)(batch["token_ids"])
    model = keras.Model(text, keras.layers.Dropout(0.5)(keras.layers.GlobalAveragePooling1D()(vectors)))

    paths = [tmp_path / name for name in ("steps", "model", "by_keras")]
    preproc.export_saved_model(lambda text: packer(tokenizer(text)), paths[0])
    preproc.export_saved_model(model, paths[1], [tf.TensorSpec([None], tf.string)])
    model.export(str(paths[2]), verbose=False)
    command = [sys.executable, "-c", _SERVE, json.dumps(TEXTS), *paths]
    ids, *scores = json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=tmp_path).stdout
    )
    assert ids == plain(packer(tokenizer(TEXTS)))
    np.testing.assert_allclose(scores, [model(tf.constant(TEXTS))] * 2, rtol=1e-5)


def test_the_serving_signature_names_inputs_and_outputs(tokenizer, tmp_path):
    import tensorflow as tf

    step = preproc.TextPreprocessor(tokenizer, 8)
    serve = exported(step, tmp_path).signatures["serving_default"]
    assert plain(serve(text=tf.constant(TEXTS))) == plain(step(TEXTS))


def test_nested_and_ragged_inputs_and_results(tmp_path):
    import tensorflow as tf

    signature = [{"ids": tf.RaggedTensorSpec([None, None], tf.int32)}, tf.TensorSpec([None], tf.string)]
    loaded = exported(lambda x, y: (steps.add(x["ids"]), {"y": y}, None), tmp_path, signature)
    result = loaded.serve({"ids": tf.ragged.constant([[1], []])}, ["a", "b"])
    assert plain(result) == ([[2], []], {"y": ["a", "b"]}, None)
    assert loaded.signatures["serving_default"].structured_outputs.keys() == {"output_0", "output_1_y"}


def test_a_lookup_table_in_a_closure_is_saved(tmp_path):
    import tensorflow as tf

    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["A"], [7]), -1)
    loaded = exported(lambda text: table.lookup(steps.shout(text)), tmp_path)
    assert plain(loaded.serve(["a", "b"])) == [7, -1]


def test_a_python_body_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(ValueError, match="cannot hold Python code"):
        preproc.export_saved_model(steps.code_points(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_signature_of_values_is_refused(tmp_path):
    with pytest.raises(TypeError, match="`input_signature` holds 'text'"):
        preproc.export_saved_model(steps.echo, tmp_path, ["text"])
