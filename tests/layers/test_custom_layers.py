"""Users' own layers: a decorated `call` on `PreprocessingLayer`, or on a plain Keras layer."""

import numpy as np
import pytest

import preproc
from preproc.arrays.ragged import map_values
from tests.conformance import assert_conforms, plain
from tests.decorator.steps import portable

pytestmark = pytest.mark.needs("keras")


@pytest.fixture(params=["PreprocessingLayer", "Layer"])
def base(request, keras):
    return preproc.layers.PreprocessingLayer if request.param == "PreprocessingLayer" else keras.layers.Layer


@pytest.fixture
def shift(base):
    class Shift(base):
        @portable
        def call(self, x, y=None, sample_weight=None, by=1):
            x = map_values(lambda values: values + by, x)
            return x if y is None else (x, y, sample_weight)

    return Shift()


def test_ragged_lists_labels_and_options(shift):
    assert_conforms(shift, [[1], [2, 3]], by=2, expected=[[3], [4, 5]])
    assert plain(shift([[1], []], ["a", "b"], sample_weight=[1, 2], training=True)) == (
        [[2], []],
        ["a", "b"],
        [1, 2],
    )


def test_dense_results_are_the_backends_and_keep_their_dtype(shift, keras):
    result = shift(np.array([1], np.int16))
    assert keras.ops.is_tensor(result)
    assert keras.backend.standardize_dtype(result.dtype) == "int16"


@pytest.mark.needs("tensorflow")
def test_a_tensorflow_body_on_text(base, keras):
    import tensorflow as tf

    class Words(base):
        @preproc.tf_preprocessing_function
        def call(self, text):
            return tf.strings.split(tf.strings.lower(text))

    assert_conforms(Words(), ["A b", ""], expected=[["a", "b"], []])
    words = Words()(keras.Input((), dtype="string"))
    assert (words.shape, words.dtype, words.ragged) == ((None, None), "string", True)


def test_build_runs_once_with_the_shape(base):
    shapes = []

    class Built(base):
        def build(self, input_shape):
            shapes.append(input_shape)

        @portable
        def call(self, x):
            return x

    layer = Built()
    assert layer([["a"], []]) == layer([["a"], []])
    assert (shapes, layer.built) == ([(2, None)], True)


def test_training_comes_from_the_model_around(base, keras):
    class Drop(base):
        @portable
        def call(self, x, training=False):
            return x * 0 if training else x

    inputs = keras.Input((1,), dtype="int32")
    model = keras.Model(inputs, Drop()(inputs))
    x = np.ones((1, 1), np.int32)
    assert plain((model(x, training=True), model(x), Drop()(x, training=True))) == ([[0]], [[1]], [[0]])
    assert plain(keras.layers.Pipeline([Drop()])(x, training=False)) == [[1]]


def test_functional_model(shift, keras):
    inputs = keras.Input((None,), dtype="int32")
    model = keras.Model(inputs, shift(inputs, by=2))
    assert (model.output.shape, model.output.dtype) == ((None, None), "int32")
    assert model.predict(np.array([[1, 2]]), verbose=0).tolist() == [[3, 4]]


def test_an_undecorated_call_composes_steps(keras):
    class Both(preproc.layers.PreprocessingLayer):
        def __init__(self):
            super().__init__()
            self.packer = preproc.layers.StartEndPacker(3, start_value=1)

        def call(self, x):
            return self.packer(x)

    assert_conforms(Both(), [[5], []], expected=[[1, 5, 0], [1, 0, 0]])
    assert Both()(keras.Input((None,), dtype="int32")).shape == (None, 3)


def test_a_step_that_is_no_layer_says_which_to_use(keras):
    with pytest.raises(TypeError, match=r"preproc\.layers"):
        preproc.StartEndPacker(3)(keras.Input((None,), dtype="int32"))
