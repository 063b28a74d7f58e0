"""Small decorated functions of each kind, for the tests and for the worker processes that they start."""

import sys

import preproc
from preproc.arrays.ragged import map_values

portable = preproc.tf_preprocessing_function(written_in="portable")


@portable
def echo(x):
    return x


@portable
def add(x, amount=1):
    return map_values(lambda values: values + amount, x)


@preproc.tf_preprocessing_function
def shout(text):
    import tensorflow as tf

    return tf.strings.upper(text)


def code_points():
    """A Python body, made on demand because its signature needs TensorFlow."""
    import tensorflow as tf

    @preproc.tf_preprocessing_function(
        written_in="python", output_signature=tf.RaggedTensorSpec([None, None], tf.int32)
    )
    def step(texts):
        return [[ord(character) for character in text] for text in texts]

    return step


def report(rows):
    """A `collate_fn` that says what a step returns in a worker, and which frameworks are loaded there."""
    kind = type(add([1])).__module__.partition(".")[0]
    return preproc.backend(), kind, echo(["a"]), sorted({"tensorflow", "jax"} & sys.modules.keys())


def try_tensorflow_body(rows):
    try:
        return shout(["a"])
    except RuntimeError as error:
        return str(error)
