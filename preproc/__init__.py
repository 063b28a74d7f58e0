"""Text preprocessing that gives the same results on TensorFlow, JAX and torch, eagerly and in tf.data."""

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.decorator.backends import backend, set_backend, use_backend
from preproc.decorator.function import tf_preprocessing_function

__all__ = ["Ragged", "backend", "ops", "set_backend", "tf_preprocessing_function", "use_backend"]
