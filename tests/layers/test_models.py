"""The built-in layers inside Keras: functional models, pipelines and training."""

import numpy as np
import pytest

import preproc
from tests.conformance import plain

pytestmark = pytest.mark.needs("keras")


def specs(outputs, keras):
    return keras.tree.map_structure(lambda x: f"{x.dtype}{list(x.shape)}{' ragged' * x.ragged}", outputs)


def test_packers_give_their_dtypes_and_shapes(keras):
    ids = keras.Input((None,), dtype="int32")
    packer = preproc.layers.StartEndPacker(8, start_value=1, return_padding_mask=True)
    assert specs(packer(ids), keras) == ("int32[None, 8]", "bool[None, 8]")
    assert specs(packer(ids, sequence_length=4), keras) == ("int32[None, 4]", "bool[None, 4]")
    segments = preproc.layers.MultiSegmentPacker(8, 1, 2)
    assert specs(segments((ids, ids)), keras) == specs(segments([ids, ids]), keras) == ("int32[None, 8]",) * 2


def test_compute_output_shape():
    assert preproc.layers.ByteTokenizer(sequence_length=4).compute_output_shape((None,)) == (None, 4)
    shapes = preproc.layers.MultiSegmentPacker(8, 1, 2).compute_output_shape([(3, None), (3, 2)])
    assert shapes == ((3, 8), (3, 8))


def test_a_width_that_depends_on_the_batch_is_unknown(keras):
    collator = preproc.layers.PaddingCollator(pad_values={"ids": 0}, pad_to_multiple_of=64)
    assert specs(collator({"ids": keras.Input((None,), dtype="int64")}), keras) == {
        "ids": "int64[None, None]"
    }


def test_a_model_with_a_packer_inside_trains(keras):
    inputs = keras.Input((None,), dtype="int32")
    packed = preproc.layers.StartEndPacker(4, start_value=1)(inputs)
    outputs = keras.layers.Dense(1)(keras.layers.Flatten()(keras.layers.Embedding(9, 4)(packed)))
    model = keras.Model(inputs, outputs)
    model.compile(keras.optimizers.Adam(0.1), "mse")
    x, y = np.array([[2, 3], [4, 5]]), np.array([1.0, -1.0])
    losses = model.fit(x, y, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    np.testing.assert_allclose(model.predict(x, verbose=0), plain(model(x)), rtol=1e-5)


def test_ragged_rows_pass_between_the_layers_of_a_model(keras):
    class DropZeros(preproc.layers.PreprocessingLayer):
        @preproc.tf_preprocessing_function(written_in="portable")
        def call(self, ids):
            return preproc.Ragged.from_dense(ids, preproc.ops.sum(ids > 0, 1))

    layers = [DropZeros(), preproc.layers.StartEndPacker(3, end_value=9)]
    model = keras.Sequential([keras.Input((2,), dtype="int32"), *layers])
    assert plain(model(np.array([[5, 0], [6, 7]]))) == [[5, 9, 0], [6, 7, 9]]


def test_pipeline(keras):
    layers = [preproc.layers.StartEndPacker(2, start_value=1), preproc.layers.StartEndPacker(3, end_value=2)]
    assert plain(keras.layers.Pipeline(layers)([[5, 6], []])) == [[1, 5, 2], [1, 0, 2]]


def test_text_layers_give_their_dtypes_and_shapes(keras, tokenizer):
    text = keras.Input((), dtype="string")
    assert specs(preproc.layers.ByteTokenizer()(text), keras) == "int32[None, None] ragged"
    assert (
        specs(preproc.layers.ByteTokenizer(sequence_length=4, dtype="string")(text), keras)
        == "string[None, 4]"
    )
    assert specs(preproc.layers.TextPreprocessor(tokenizer, 8)((text, text)), keras) == {
        "token_ids": "int32[None, 8]",
        "padding_mask": "bool[None, 8]",
        "segment_ids": "int32[None, 8]",
    }


@pytest.fixture
def text_layers():
    return [preproc.layers.ByteTokenizer(), preproc.layers.StartEndPacker(3, start_value=1)]


def test_a_pipeline_from_text(keras, text_layers):
    assert plain(keras.layers.Pipeline(text_layers)(["a", "bcd"])) == [[1, 97, 0], [1, 98, 99]]
    assert keras.layers.Pipeline(text_layers[:1])(["a", "bc"]) == [[97], [98, 99]]


@pytest.mark.needs("tensorflow", "tensorflow_text")
def test_a_sequential_model_with_no_input_layer_takes_text(keras, text_layers):
    import tensorflow as tf

    model = keras.Sequential(text_layers)
    model.build((None,))
    assert (model.inputs[0].dtype, model.output_shape) == ("string", (None, 3))
    if keras.config.backend() == "tensorflow":
        assert plain(model(tf.constant(["a"]))) == [[1, 97, 0]]


def test_mixed_precision_casts_no_input(keras):
    collator = preproc.layers.PaddingCollator(pad_values={"x": 0}, dtype="mixed_float16")
    assert collator({"x": keras.Input((2,))})["x"].dtype == "float32"


def test_the_input_can_be_given_by_its_name(keras, tokenizer):
    layer = preproc.layers.TextPreprocessor(tokenizer, 4)
    assert plain(layer(x=["a"])) == plain(layer(["a"]))


@pytest.mark.needs("tensorflow", "tensorflow_text")
def test_a_pipeline_in_tf_data(keras, text_layers):
    import tensorflow as tf

    (result,) = tf.data.Dataset.from_tensors(["a", "bcd"]).map(keras.layers.Pipeline(text_layers))
    assert plain(result) == [[1, 97, 0], [1, 98, 99]]
