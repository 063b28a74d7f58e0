"""A Keras layer of your own, written once in TF ops, and called eagerly and in tf.data on any backend."""

from pydoc_data.topics import topics

import keras
import tensorflow as tf

import preproc


@keras.saving.register_keras_serializable("example")
class Words(preproc.layers.PreprocessingLayer):
    """The first `limit` words of each text, in lower case."""

    def __init__(self, limit, **options):
        super().__init__(**options)
        self.limit = limit

    @preproc.tf_preprocessing_function
    def call(self, text):
        return tf.strings.split(tf.strings.lower(text, encoding="utf-8"))[..., : self.limit]


paragraphs = topics["assert"].split("\n\n")
words = Words(limit=5)

print("Eagerly, lists:", words(paragraphs[:2]))
batch = next(iter(tf.data.Dataset.from_tensor_slices(paragraphs).batch(2).map(words)))
print("In tf.data, tensors:", batch)
print(preproc.check(words, paragraphs, raise_on_failure=True))
