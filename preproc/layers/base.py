"""The base class for a Keras layer that preprocesses."""

from preproc.arrays.frameworks import require
from preproc.decorator.keras_calls import adapt_layer_class

keras = require("keras", "preproc.layers")


@adapt_layer_class
class PreprocessingLayer(keras.layers.Layer):  # type: ignore[name-defined]
    """A Keras layer that takes text, lists and any framework's arrays, on every backend.

    It works in `tf.data.map` whatever Keras's backend is, in `keras.layers.Pipeline`, and in functional
    models, where its output dtypes and shapes are worked out from `call`.

    >>> class Shift(preproc.layers.PreprocessingLayer):
    ...     @preproc.tf_preprocessing_function(written_in="portable")
    ...     def call(self, ids):
    ...         return ids.with_values(ids.values + 1)
    >>> Shift()([[1, 2], [3]])
    [[2, 3], [4]]
    """
