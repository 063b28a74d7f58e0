"""`export_saved_model`: a step, a composition of steps or a Keras model as a TensorFlow SavedModel."""

import gc
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from preproc.arrays.frameworks import is_instance, require
from preproc.arrays.outputs import to_tensorflow
from preproc.arrays.structure import map_named
from preproc.decorator.tf_internals import skip_autograph


def export_saved_model(
    step: Callable[..., Any], path: str | os.PathLike[str], input_signature: Any = None
) -> None:
    """Saves `step` as a SavedModel, which loads without preproc and is called as `.serve(...)`.

    It also has the signature `serving_default` for TensorFlow Serving. A process that loads a tokenizer must
    import `tensorflow_text` first.

    Args:
        step: A step, a function of steps and TF ops, or on the TensorFlow backend a Keras model.
        path: The folder to write.
        input_signature: A list with the TF specs of each argument, or the spec or dict of specs of the only
            one. The default is one batch of text.

    >>> import tempfile
    >>> import tensorflow as tf
    >>> packer = preproc.StartEndPacker(4, start_value=1)
    >>> with tempfile.TemporaryDirectory() as path:
    ...     preproc.export_saved_model(packer, path, [tf.TensorSpec([None], tf.int32)])
    ...     tf.saved_model.load(path).serve([7, 8]).numpy()
    array([1, 7, 8, 0], dtype=int32)
    """
    tf = require("tensorflow", "export_saved_model")
    if (
        is_instance(step, "keras", "Model")
        and (backend := sys.modules["keras"].config.backend()) != "tensorflow"
    ):
        raise ValueError(
            f"A Keras model on the backend {backend} has no TensorFlow graph. Save it as a .keras file, and "
            "load and export that with KERAS_BACKEND=tensorflow."
        )
    specs = _named_specs(tf, input_signature)
    module = tf.Module()
    module.serve = tf.function(lambda *inputs: _tensors(step(*inputs)), specs)
    traced = module.serve.get_concrete_function()
    module.captured = [*traced.variables, *_captured_tables(tf, traced)]
    signature = tf.function(lambda *inputs: _by_name(module.serve(*inputs)), specs, autograph=False)
    tf.saved_model.save(module, os.fspath(path), signatures=signature)


@skip_autograph
def _tensors(result: Any) -> Any:
    return map_named(to_tensorflow, result, "result")


def _flat_name(path: str, default: str) -> str:
    """`['ids']` gives `ids`, and `[0]['ids']` gives `{default}_0_ids`."""
    name = "_".join(re.findall(r"[A-Za-z0-9_]+", path))
    return name if name[:1].isalpha() else f"{default}_{name}".rstrip("_")


def _named_specs(tf: Any, signature: Any) -> tuple[Any, ...]:
    """The specs of each argument, with the names by which a serving request gives them."""
    if signature is None:
        signature = tf.TensorSpec([None], tf.string, "text")
    specs = tuple(signature) if isinstance(signature, (list, tuple)) else (signature,)

    def named(spec: Any, path: str) -> Any:
        if not isinstance(spec, tf.TypeSpec):
            raise TypeError(
                f"`input_signature` holds {spec!r}. Give specs, such as [tf.TensorSpec([None], tf.string)]."
            )
        if isinstance(spec, tf.TensorSpec) and spec.name is None:
            return tf.TensorSpec.from_spec(spec, _flat_name(path, "inputs"))
        return spec

    return (map_named(named, specs[0], ""),) if len(specs) == 1 else map_named(named, specs, "")


def _by_name(result: Any) -> dict[str, Any]:
    """A serving signature returns one flat dict."""
    outputs: dict[str, Any] = {}

    def add(tensor: Any, path: str) -> None:
        name = _flat_name(path, "output")
        outputs[f"{name}_{len(outputs)}" if name in outputs else name] = tensor

    map_named(add, result, "")
    return outputs


def _captured_tables(tf: Any, traced: Any) -> list[Any]:
    """The lookup tables that a trace uses. It holds only their handles, and saving needs their owners."""
    handles = {
        id(tensor) for tensor in traced.captured_inputs if getattr(tensor, "dtype", None) == tf.resource
    }
    handles -= {id(variable.handle) for variable in traced.variables}
    if not handles:
        return []
    resource = tf.saved_model.experimental.TrackableResource
    tables = (found for found in gc.get_objects() if resource in type(found).__mro__)
    return [table for table in tables if id(table.resource_handle) in handles]
