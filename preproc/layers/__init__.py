"""Each step as a Keras layer of the same name, and the base class for layers of your own."""

import preproc
from preproc.arrays.frameworks import require
from preproc.decorator.step import Step

require("keras", "preproc.layers")

from preproc.layers.base import PreprocessingLayer  # noqa: E402
from preproc.layers.wrapper import layer_class  # noqa: E402

__all__ = ["PreprocessingLayer"]
for _name in preproc.__all__:
    if isinstance(_step := getattr(preproc, _name), type) and issubclass(_step, Step):
        globals()[_name] = layer_class(_step)
