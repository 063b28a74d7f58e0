"""`tf_preprocessing_function`: converts a step's inputs to what its body works in, and its result back."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np

from preproc.arrays.frameworks import require
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_backend, to_tensorflow, to_traced_portable
from preproc.arrays.structure import map_named
from preproc.decorator import callback
from preproc.decorator.arguments import Arguments, bind
from preproc.decorator.backends import backend
from preproc.decorator.context import Body, graph_to_build, loaded_tensorflow, result_goes_to_graph, state
from preproc.decorator.tf_internals import skip_autograph, with_autograph
from preproc.decorator.workers import inherited_by_fork

WrittenIn = Literal["tensorflow", "portable", "python"]
Function = Callable[..., Any]

_CONVERTERS: dict[Body, Callable[[Any, str], Any]] = {
    Body("tensorflow", traced=False): to_tensorflow,
    Body("tensorflow", traced=True): to_tensorflow,
    Body("portable", traced=False): to_portable,
    Body("portable", traced=True): to_traced_portable,
    Body("python", traced=False): callback.to_python,
}


@overload
def tf_preprocessing_function(function: Function, /) -> Function: ...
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
    if Body(written_in, traced=False) not in _CONVERTERS:
        raise ValueError(f'`written_in` is {written_in!r}. Use "tensorflow", "portable" or "python".')
    if output_signature is not None and written_in != "python":
        raise ValueError('`output_signature` is for written_in="python" alone: other bodies are traced.')
    if function is None:
        return lambda function: _decorate(function, written_in, output_signature)
    return _decorate(function, written_in, output_signature)


def text_step(function: Function) -> Function:
    """A portable step that hands its text straight to a tokenizer, so it may stay a `TextList` or `Utf8`."""
    return _decorate(function, "portable", None, raw_text=True)


def _decorate(function: Function, written_in: str, signature: Any, raw_text: bool = False) -> Function:
    if not callable(function):
        raise TypeError(f"tf_preprocessing_function wraps a function, not {function!r}. Name its options.")
    arguments = Arguments(function)
    label = getattr(function, "__qualname__", repr(function))
    eager, traced = Body(written_in, traced=False), Body(written_in, traced=True)
    convert = (lambda value, name: to_portable(value, name, True)) if raw_text else _CONVERTERS[eager]

    @functools.wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        slots = arguments.inputs(args, kwargs)
        inputs = tuple([args[where] if type(where) is int else kwargs[where] for where, _ in slots])  # type: ignore[index]
        names = [name for _, name in slots]
        tf = loaded_tensorflow()
        graph = tf and graph_to_build(tf, inputs)
        if graph:
            with graph.as_default():
                body = with_autograph(tf, function) if written_in == "tensorflow" else function
                call = bind(body, args, kwargs, slots)
                if written_in == "python":
                    result = callback.call_from_graph(tf, call, inputs, names, signature, label)
                else:
                    result = _run(traced, _CONVERTERS[traced], call, inputs, names)
                return _deliver(result, tf, traced=True)
        call = bind(function, args, kwargs, slots)
        if written_in == "tensorflow":
            result = _run_in_eager_tensorflow(call, inputs, names, label)
        else:
            result = _run(eager, convert, call, inputs, names)
        if signature is not None:
            result = callback.conform(result, signature)
        return _deliver(result, tf, traced=False)

    return skip_autograph(step)


def _run(body: Body, convert: Any, call: Function, inputs: Sequence[Any], names: Sequence[str]) -> Any:
    converted = [map_named(convert, value, name) for value, name in zip(inputs, names, strict=True)]
    enclosing, state.body = state.body, body
    try:
        return call(*converted)
    finally:
        state.body = enclosing


def _run_in_eager_tensorflow(call: Function, inputs: Sequence[Any], names: Sequence[str], label: str) -> Any:
    if inherited_by_fork("tensorflow"):
        raise RuntimeError(
            f"{label} is written in TensorFlow, which can hang in a forked process. Start the workers with "
            '"spawn", or use written_in="portable".'
        )
    tf = require("tensorflow", f'{label}, with the default written_in="tensorflow",')
    run = functools.partial(_run, Body("tensorflow", traced=False))
    with tf.device("CPU"):
        if not any(isinstance(value, list) and not value for value in inputs):
            return run(to_tensorflow, call, inputs, names)
        # An empty list has no dtype, and TF ops take only their own: find the one that the body accepts.
        errors = []
        for dtype in (object, np.int32, np.float32):
            typed = [np.zeros(0, dtype) if type(value) is list and not value else value for value in inputs]
            try:
                return run(to_tensorflow, call, typed, names)
            except (TypeError, ValueError, tf.errors.OpError) as error:
                errors.append(error)
        raise errors[0]


def _deliver(result: Any, tf: Any, traced: bool) -> Any:
    """Converts a result for its receiver: the enclosing body, a TF graph, or the user's backend."""
    enclosing = state.body
    # A body that starts a trace, or a trace that runs something eagerly, begins a new outermost call.
    if enclosing is not None and enclosing.traced == traced:
        return map_named(_CONVERTERS[enclosing], result, "result")
    if traced or (tf and result_goes_to_graph(tf)):
        return map_named(to_tensorflow, result, "result")
    name = backend()
    return map_named(lambda value, path: to_backend(value, path, name), result, "result")
