"""The one wrapper that makes a Keras layer of each step."""

import functools
import inspect
from typing import Any, ClassVar

from preproc.arrays.structure import map_leaves
from preproc.decorator.step import Step
from preproc.layers.base import PreprocessingLayer, keras
from preproc.tokenizers import Tokenizer

_LAYER_OPTIONS = ("name", "trainable", "dtype", "autocast")


class StepLayer(PreprocessingLayer):
    """A layer that holds a step in `step`, and has its arguments, attributes and methods."""

    step_class: ClassVar[type[Step]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        has_argument = self.step_class.has_argument
        options = {key: kwargs.pop(key) for key in _LAYER_OPTIONS if key in kwargs and not has_argument(key)}
        if len(args) == 1 and not kwargs and isinstance(args[0], self.step_class):
            step = args[0]
        else:
            step = self.step_class(*map(_unwrapped, args), **{key: _unwrapped(kwargs[key]) for key in kwargs})
        if isinstance(getattr(step, "tokenizer", step), Tokenizer):
            options["dtype"] = "string"  # A `Sequential` with no `Input` gives its input this dtype.
        super().__init__(**options)
        self.step: Any = step
        self.built = True

    def call(self, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        # Keras looks for a named first parameter, and a step may call its own `x`.
        return self.step(**kwargs) if inputs is None and kwargs else self.step(inputs, *args, **kwargs)

    @property
    def dtype(self) -> str:
        return self.step.dtype if self.step_class.has_argument("dtype") else super().dtype

    def compute_output_shape(self, input_shape: Any) -> Any:
        spec = functools.partial(
            keras.KerasTensor, dtype="string" if self.compute_dtype == "string" else "int32"
        )
        inputs = keras.tree.map_shape_structure(spec, input_shape)
        return map_leaves(lambda output: output.shape, self(inputs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(vars(self).get("step"), name):
            return (
                super().__getattr__(name) if hasattr(super(), "__getattr__") else self.__getattribute__(name)
            )
        return getattr(self.step, name)

    def __setattr__(self, name: str, value: Any) -> None:
        # A step is fixed by its arguments, and other layers may share it, so a new value makes a new step.
        if "step" in vars(self) and self.step_class.has_argument(name):
            name, value = "step", self.step.replace(**{name: _unwrapped(value)})
        super().__setattr__(name, value)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, **self.step.get_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "StepLayer":
        arguments = dict(config)
        options = {key: arguments.pop(key) for key in ("name", "trainable") if key in arguments}
        return cls(cls.step_class.from_config(arguments), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_config, (self.get_config(),)

    def __repr__(self) -> str:
        return f"<layer {self.name}: {self.step!r}>"


def _unwrapped(value: Any) -> Any:
    return value.step if isinstance(value, StepLayer) else value


def layer_class(step_class: type[Step]) -> type[StepLayer]:
    """The layer of the same name as `step_class`, registered so that `.keras` files load in safe mode."""
    name = step_class.__name__
    keras.saving.register_keras_serializable("preproc.steps")(step_class)  # A user's layer may hold the step.
    # The step's own examples are run as the layer's.
    usage = (inspect.getdoc(step_class) or "").replace(f"preproc.{name}(", f"preproc.layers.{name}(")
    members = {
        "step_class": step_class,
        "__module__": "preproc.layers",
        "__doc__": f"`preproc.{name}` as a Keras layer, with the same arguments and methods.\n\n{usage}",
    }
    return keras.saving.register_keras_serializable("preproc")(type(name, (StepLayer,), members))
