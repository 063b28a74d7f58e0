"""Each step as a layer: the same results, arguments and methods."""

import copy
import pickle

import pytest

import preproc
from preproc.arrays.outputs import to_tensorflow
from preproc.arrays.structure import map_named
from preproc.decorator.step import Step
from tests.conformance import plain
from tests.every_step import NAMES, TOKENIZERS, every_step

pytestmark = pytest.mark.needs("keras")


def test_every_step_has_a_layer(keras):
    public = {name: getattr(preproc, name) for name in preproc.__all__}
    names = {name for name, value in public.items() if isinstance(value, type) and issubclass(value, Step)}
    assert names == {*NAMES, "Tokenizer"}
    assert all(issubclass(getattr(preproc.layers, name), keras.layers.Layer) for name in names)


@pytest.mark.parametrize("name", NAMES)
def test_a_layer_and_its_copies_give_the_steps_result(name, keras):
    make, batch = every_step(preproc.layers)[name]
    layer = make()
    stored = keras.saving.serialize_keras_object(layer)
    twins = [
        copy.deepcopy(layer),
        pickle.loads(pickle.dumps(layer)),
        keras.saving.deserialize_keras_object(stored),
    ]
    for twin in (layer, *twins):
        assert (type(twin), twin.name) == (type(layer), layer.name)
        assert plain(twin(batch)) == plain(every_step()[name][0]()(batch))


@pytest.mark.needs("tensorflow", "tensorflow_text")
@pytest.mark.parametrize("name", ["WordPieceTokenizer", "StartEndPacker", "MaskedLMPreprocessor"])
def test_in_tf_data_on_any_backend(name):
    import tensorflow as tf

    make, batch = every_step(preproc.layers)[name]
    (result,) = tf.data.Dataset.from_tensors(map_named(to_tensorflow, batch, "batch")).map(make())
    assert plain(result) == plain(make()(batch))


def test_methods_attributes_and_layer_options():
    layer = preproc.layers.load_tokenizer(TOKENIZERS / "python-docs", name="words", dtype="int64")
    assert (type(layer), layer.name, layer.dtype) == (preproc.layers.WordPieceTokenizer, "words", "int64")
    assert layer.detokenize(layer.tokenize(["the class"])) == ["the class"]
    assert layer.id_to_token(layer.pad_token_id) == "[PAD]"
    assert not hasattr(layer, "no_such_method")
    assert "WordPieceTokenizer(" in repr(layer)


def test_a_new_argument_takes_effect_in_this_layer_alone():
    packer = preproc.StartEndPacker(2)
    layer = preproc.layers.StartEndPacker(packer, name="packer")
    layer.sequence_length = 3
    assert (plain(layer([5])), layer.get_config()["sequence_length"], packer.sequence_length) == (
        [5, 0, 0],
        3,
        2,
    )
