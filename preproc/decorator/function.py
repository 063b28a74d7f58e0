"""`tf_preprocessing_function`: the public decorator."""

import functools
from collections.abc import Callable
from typing import Any, Literal, get_args, overload

from preproc.arrays.inputs import to_tokenizer_input
from preproc.arrays.outputs import Converter
from preproc.arrays.structure import leaves
from preproc.decorator.dispatch import Dispatcher
from preproc.decorator.keras_calls import LayerCall
from preproc.decorator.tf_internals import skip_autograph

WrittenIn = Literal["tensorflow", "portable", "python"]
Function = Callable[..., Any]


@overload
def tf_preprocessing_function(
    function: Function, /, *, written_in: WrittenIn = ..., output_signature: Any = ...
) -> Function: ...
@overload
def tf_preprocessing_function(
    *, written_in: WrittenIn = ..., output_signature: Any = ...
) -> Callable[[Function], Function]: ...
def tf_preprocessing_function(
    function: Function | None = None, /, *, written_in: WrittenIn = "tensorflow", output_signature: Any = None
) -> Any:
    """Makes a function or method a step: it takes any array or list, and returns what is natural there.

    In a TF graph or `tf.data`, results are TF tensors. Anywhere else, dense numbers are arrays of the
    backend, and ragged rows and text are Python lists. Only the outermost decorated call converts.

    Args:
        function: The body, when the decorator is used bare.
        written_in: What the body works on. `"tensorflow"`: TF tensors. `"portable"`: NumPy arrays and
            `Ragged` through `preproc.ops`, traced to TF ops in a graph. `"python"`: lists and NumPy arrays,
            called back from a graph.
        output_signature: For a Python body, the TF specs of its result. A graph needs them.

    >>> @preproc.tf_preprocessing_function(written_in="portable")
    ... def shift(ids, by=1):
    ...     return ids.with_values(ids.values + by)
    >>> shift([[1, 2], [3]], by=10)
    [[11, 12], [13]]
    """
    if written_in not in get_args(WrittenIn):
        raise ValueError(f'`written_in` is {written_in!r}. Use "tensorflow", "portable" or "python".')
    if output_signature is not None and written_in != "python":
        raise ValueError('`output_signature` is for written_in="python" alone: other bodies are traced.')
    if not all(hasattr(spec, "dtype") and hasattr(spec, "shape") for spec in leaves(output_signature)):
        raise TypeError(
            f"`output_signature` is {output_signature!r}. Give a spec, such as "
            "tf.TensorSpec([None], tf.int32), or a tuple or dict of specs."
        )
    decorate = functools.partial(_decorate, written_in=written_in, signature=output_signature)
    return decorate if function is None else decorate(function)


def text_step(function: Function) -> Function:
    """A portable step that hands its text straight to a tokenizer, so it may stay a `TextList` or `Utf8`."""
    return step_reading(to_tokenizer_input)(function)


def step_reading(convert: Converter) -> Callable[[Function], Function]:
    """A portable step with a quicker way than the general one to convert its eager inputs."""
    return functools.partial(_decorate, written_in="portable", convert=convert)


def is_step(function: Any) -> bool:
    """Whether a call of `function` goes straight through the decorator, so that it takes any array."""
    while isinstance(function, functools.partial):
        function = function.func
    entries = (function, type(function).__call__, getattr(function, "call", None))
    return any(getattr(entry, "written_in", None) in get_args(WrittenIn) for entry in entries)


def _decorate(
    function: Function, written_in: str, signature: Any = None, convert: Converter | None = None
) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_decorate(function.__func__, written_in, signature))  # type: ignore[return-value]
    if not callable(function):
        raise TypeError(f"tf_preprocessing_function wraps a function, not {function!r}. Name its options.")
    dispatcher = Dispatcher(function, written_in, signature, convert)

    # This refers to nothing but `dispatcher`, because Ray and datasets pickle all that a function refers to.
    @skip_autograph
    @functools.wraps(function, updated=["__dict__"] if hasattr(function, "__code__") else [])
    def step(*args: Any, **kwargs: Any) -> Any:
        return dispatcher.call(args, kwargs)

    step.written_in = written_in  # type: ignore[attr-defined]
    return LayerCall(step) if dispatcher.arguments.is_method and step.__name__ == "call" else step
