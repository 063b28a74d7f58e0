"""Calling a Keras layer that preprocesses. Keras's own `__call__` refuses text and walks every list item."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import narrowed_for_jax, to_tensorflow
from preproc.arrays.structure import leaves, map_leaves, map_named, with_leaves
from preproc.decorator.backends import use_backend
from preproc.decorator.context import inside
from preproc.decorator.output_specs import output_spec, run_on_samples
from preproc.decorator.tf_internals import skip_autograph

LayerClass = TypeVar("LayerClass", bound=type)


class LayerCall:
    """A decorated method named `call`, until its class is made. If that is a Keras layer, it is adapted."""

    def __init__(self, step: Callable[..., Any]) -> None:
        functools.update_wrapper(self, step)
        self.step = step

    def __set_name__(self, owner: type, name: str) -> None:
        setattr(owner, name, self.step)
        keras = sys.modules.get("keras")
        if keras is not None and issubclass(owner, keras.layers.Layer):
            adapt_layer_class(owner)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self.step.__get__(instance, owner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.step(*args, **kwargs)


def adapt_layer_class(cls: LayerClass) -> LayerClass:
    """Makes a subclass of `keras.layers.Layer` take any input. What the class overrides itself is kept."""
    members = {
        "__call__": _call_layer,
        "compute_output_spec": _compute_output_spec,
        # Keras would cast floats to the layer's dtype on their way in.
        "autocast": property(lambda _: False, lambda *_: None),
        # XLA has no string or ragged ops, but JAX compiles around a callback. Keras's constructor sets this.
        "supports_jit": property(lambda _: sys.modules["keras"].config.backend() == "jax", lambda *_: None),
    }
    for name, member in members.items():
        if getattr(cls, name, None) is getattr(sys.modules["keras"].layers.Layer, name, None):
            setattr(cls, name, member)
    return skip_autograph(cls)


class _Rows(list):
    """A list that Keras takes for one value, as it does a tensor, and not for a list of outputs."""


@skip_autograph
def _call_layer(self: Any, *args: Any, **kwargs: Any) -> Any:
    keras = sys.modules["keras"]
    # To Keras, a list of symbolic tensors is several inputs.
    args = tuple(
        [tuple(x) if type(x) is list and x and isinstance(x[0], keras.KerasTensor) else x for x in args]
    )
    if not self.built:
        _build(self, args or tuple(kwargs.values()))
    values = leaves((args, kwargs) if kwargs else args)
    if any(isinstance(value, keras.KerasTensor) for value in values):
        return keras.layers.Layer.__call__(self, *args, **kwargs)
    if (core := sys.modules.get("jax.core")) and any(isinstance(value, core.Tracer) for value in values):
        return _call_from_jax(self, *_as_function_of(core.Tracer, self, args, kwargs))
    if sys._getframe(1).f_globals.get("__name__") not in _model_modules():
        return _run(self, args, kwargs)
    # The caller is a model, which hands the result to its next layer and would take a list for many results.
    if keras.config.backend() == "tensorflow":
        with inside("tensorflow"):
            return map_named(to_tensorflow, _run(self, args, kwargs), "result")
    with use_backend(keras.config.backend()):
        return map_leaves(lambda x: _Rows(x) if type(x) is list else x, _run(self, args, kwargs))


@functools.cache
def _model_modules() -> set[str]:
    """Where Keras runs the layers of functional and sequential models. Only the caller's frame shows that."""
    keras = sys.modules["keras"]
    return {
        cls.__module__
        for cls in (keras.Function, keras.Sequential, *keras.Model.__subclasses__())
        if cls.__module__.startswith("keras.")
    }


def _build(layer: Any, inputs: tuple[Any, ...]) -> None:
    def shape(value: Any, name: str) -> Any:
        array = to_portable(value, name) if isinstance(value, (list, str, bytes)) else value
        return tuple(array.shape) if hasattr(array, "shape") else None

    if type(layer).build is not sys.modules["keras"].layers.Layer.build:
        layer.build(*map_named(shape, inputs, "inputs")[: len(inspect.signature(layer.build).parameters)])
    layer.built = True


def _run(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    options = {key: value for key, value in kwargs.items() if key != "training"}
    if not _takes_training(layer.__class__):
        return layer.call(*args, **options)

    results: list[Any] = []
    _training_scope()(
        run=lambda **training: results.append(layer.call(*args, **options, **training)),
        **({} if kwargs.get("training") is None else {"training": kwargs["training"]}),
    )
    return results[0]


@functools.cache
def _takes_training(cls: Any) -> bool:
    return "training" in inspect.signature(cls.call).parameters


@functools.cache
def _training_scope() -> Any:
    """Only Keras's own `__call__` learns `training` from the layers around, and passes it to those within."""

    layer: Any = sys.modules["keras"].layers.Layer

    class TrainingScope(layer):
        def call(self, run: Callable[..., None], training: bool | None = None) -> None:
            run(**({} if training is None else {"training": training}))

    return TrainingScope(name="training_scope")


def _as_function_of(kind: type, layer: Any, args: Any, kwargs: Any) -> tuple[Callable[..., Any], list[Any]]:
    """The layer as a function of its arguments of one `kind`, and those arguments."""
    nest = (args, kwargs)

    def call(*values: Any) -> Any:
        remaining = iter(values)
        return _run(
            layer, *map_leaves(lambda leaf: next(remaining) if isinstance(leaf, kind) else leaf, nest)
        )

    return call, [leaf for leaf in leaves(nest) if isinstance(leaf, kind)]


def _compute_output_spec(self: Any, *args: Any, **kwargs: Any) -> Any:
    return output_spec(*_as_function_of(sys.modules["keras"].KerasTensor, self, args, kwargs))


def _call_from_jax(layer: Any, call: Callable[..., Any], tracers: list[Any]) -> Any:
    """Keras traces a model with JAX, so the layer runs on the host as a callback."""
    jax = sys.modules["jax"]
    sample = run_on_samples(call, tracers)
    if not all(isinstance(leaf, np.ndarray) and leaf.dtype != object for leaf in leaves(sample)):
        raise TypeError(
            f"{layer.name} returns text or ragged rows, which JAX cannot trace. Give it a `sequence_length`, "
            "or run it ahead of the model, as the `transform` of an adapter."
        )

    def on_host(*arrays: Any) -> list[np.ndarray]:
        with inside("portable"):
            results = leaves(call(*map(np.asarray, arrays)))
        return [narrowed_for_jax(to_portable(result, "result"), "result") for result in results]

    specs = [jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(x.dtype)) for x in leaves(sample)]
    return with_leaves(sample, jax.pure_callback(on_host, specs, *tracers, vmap_method="sequential"))
