"""Text preprocessing that gives the same results on TensorFlow, JAX and torch, eagerly and in tf.data."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.decorator.backends import backend, set_backend, use_backend
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.tf_internals import skip_autograph_within

if TYPE_CHECKING:
    from preproc import layers
    from preproc.collators import *
    from preproc.data import *
    from preproc.tokenizers import *
    from preproc.tools import *

__version__ = "0.1.0"

# They branch on types alone, so rewriting them would only slow a trace down.
skip_autograph_within(ops)
skip_autograph_within(Ragged)

_CORE = ["Ragged", "backend", "ops", "set_backend", "tf_preprocessing_function", "use_backend"]
# Their public names are this package's too. Each loads on first use, which keeps `import preproc` quick.
_SUBPACKAGES = ("tokenizers", "collators", "data", "tools")


def _subpackage(name: str) -> Any:
    return importlib.import_module(f"preproc.{name}")


def __getattr__(name: str) -> Any:
    if name in (*_SUBPACKAGES, "layers"):
        return _subpackage(name)
    if name == "__all__":
        return _CORE + [public for package in map(_subpackage, _SUBPACKAGES) for public in package.__all__]
    for package in map(_subpackage, () if name.startswith("_") else _SUBPACKAGES):
        if name in package.__all__:
            return globals().setdefault(name, getattr(package, name))
    raise AttributeError(f"module 'preproc' has no attribute {name!r}")


def __dir__() -> list[str]:
    # Not `layers`: `help` gets each name, and that one needs Keras.
    return __getattr__("__all__")


# Keras loads a saved model only if the classes of its layers are registered.
if "keras" in sys.modules:
    _subpackage("layers")
