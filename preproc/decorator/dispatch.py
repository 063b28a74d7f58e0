"""One call of a decorated function: its inputs become what the body works in, and its result goes back."""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_tf, require
from preproc.arrays.inputs import to_portable
from preproc.arrays.lists import MAX_DEPTH
from preproc.arrays.outputs import Converter, to_backend, to_tensorflow, to_traced_portable
from preproc.arrays.ragged import map_values
from preproc.arrays.structure import leaves, map_leaves, map_named
from preproc.decorator import callback
from preproc.decorator.arguments import Arguments, Slot, bind
from preproc.decorator.backends import backend
from preproc.decorator.context import Body, graph_to_build, state
from preproc.decorator.step import Step
from preproc.decorator.tf_internals import called_by_tensorflow, skip_autograph, with_autograph
from preproc.decorator.workers import inherited_by_fork

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_CONVERTERS: dict[Body, Converter] = {
    Body("tensorflow", traced=False): functools.partial(map_named, to_tensorflow),
    Body("tensorflow", traced=True): functools.partial(map_named, to_tensorflow),
    Body("portable", traced=False): functools.partial(map_named, to_portable),
    Body("portable", traced=True): functools.partial(map_named, to_traced_portable),
    Body("python", traced=False): callback.to_python,
}
_GRAPH = Body("tensorflow", traced=True)
_modules = sys.modules


def plain_backend() -> str | None:
    """The backend, if a call made now is outermost and nothing that could trace it is loaded."""
    if state.body is None and "tensorflow" not in _modules and "torch._dynamo" not in _modules:
        return backend()
    return None


class Dispatcher:
    """Runs a body eagerly, in a TF graph or under torch.compile, whichever the caller is in."""

    def __init__(
        self, function: Callable[..., Any], written_in: str, signature: Any, convert: Converter | None = None
    ) -> None:
        self.function, self.written_in, self.signature = function, written_in, signature
        self.arguments = Arguments(function)
        self.label = getattr(function, "__qualname__", type(function).__name__)
        self.eager = Body(written_in, traced=False)
        self.convert = convert or _CONVERTERS[self.eager]
        self.lone_input = self.arguments.lone_input if written_in == "portable" else None

    @skip_autograph
    def call(self, args: Args, kwargs: Kwargs) -> Any:
        """The decorated function, with a short way for a portable body on one input with no tracer about."""
        slot = self.lone_input
        if (
            kwargs
            or slot is None
            or len(args) != slot[0] + 1
            or "tensorflow" in _modules
            or "torch._dynamo" in _modules
        ):
            return (self._call_beside_dynamo if "torch._dynamo" in _modules else self._call)(args, kwargs)
        value = self.convert(args[-1], slot[1])
        enclosing, state.body = state.body, self.eager
        try:
            result = self.function(args[0], value) if slot[0] else self.function(value)
        finally:
            state.body = enclosing
        if enclosing is None:
            return to_backend(result, "result", backend())
        return _CONVERTERS[enclosing](result, "result")

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        slots = self.arguments.inputs(args, kwargs)
        # Another thread may be importing TF, in which case nothing can have been traced yet.
        tf = _modules.get("tensorflow")
        if tf is not None and not hasattr(tf, "is_symbolic_tensor"):
            tf = None
        if tf is not None and (graph := graph_to_build(tf, args, kwargs)):
            with graph.as_default():
                return self._trace(tf, args, kwargs, slots)

        if self.written_in == "portable":
            result = _run(self.function, self.eager, self.convert, args, kwargs, slots)
        elif self.written_in == "python":
            result = _run(self.function, self.eager, self.convert, args, kwargs, slots)
            result = callback.own_result(result, self.signature)
        else:
            result = self._run_in_tensorflow(args, kwargs, slots)

        enclosing = state.body or (tf is not None and called_by_tensorflow() and _GRAPH)
        return (
            _CONVERTERS[enclosing](result, "result") if enclosing else to_backend(result, "result", backend())
        )

    def _trace(self, tf: Any, args: Args, kwargs: Kwargs, slots: list[Slot]) -> Any:
        if self.written_in == "python":
            inputs = dict(zip((name for _, name in slots), _inputs(args, kwargs, slots), strict=True))
            call = bind(self.function, args, kwargs, slots)
            result = callback.call_from_graph(tf, call, inputs, self.signature, self.label)
        else:
            function = with_autograph(tf, self.function) if self.written_in == "tensorflow" else self.function
            body = Body(self.written_in, traced=True)
            result = _run(function, body, _CONVERTERS[body], args, kwargs, slots)
        # An eager body that starts a trace begins a new outermost call.
        enclosing = state.body
        return _CONVERTERS[enclosing if enclosing and enclosing.traced else _GRAPH](result, "result")

    def _run_in_tensorflow(self, args: Args, kwargs: Kwargs, slots: list[Slot]) -> Any:
        if inherited_by_fork("tensorflow"):
            raise RuntimeError(
                f"{self.label} is written in TensorFlow, which can hang in a forked process. Start the "
                'workers with "spawn", or use written_in="portable".'
            )
        tf = require("tensorflow", f'{self.label}, with the default written_in="tensorflow",')
        with _on_cpu(tf)():
            if not _holds_hollow(_inputs(args, kwargs, slots)):
                return _run(self.function, self.eager, self.convert, args, kwargs, slots)
            # Empty lists have no dtype, and TF ops take only their own: find the one that the body accepts.
            errors = []
            for dtype in ("string", "int32", "float32"):
                convert = functools.partial(_to_typed_tensorflow, dtype)
                try:
                    return _run(self.function, self.eager, convert, args, kwargs, slots)
                except (TypeError, ValueError, tf.errors.OpError) as error:
                    errors.append(error)
        raise errors[0]

    def _call_beside_dynamo(self, args: Args, kwargs: Kwargs) -> Any:
        """torch.compile traces plain NumPy code on tensors. Any other step runs between its graphs."""
        torch = _modules["torch"]
        if not torch.compiler.is_dynamo_compiling():
            # It may have passed over this frame, and be waiting to compile the next that holds an array.
            return _uncompiled(torch)(self, args, kwargs)
        slots = self.arguments.inputs(args, kwargs)
        inputs = leaves(_inputs(args, kwargs, slots))
        built_in = bool(args) and isinstance(args[0], Step)
        numeric = all(isinstance(value, (torch.Tensor, np.ndarray)) for value in inputs)
        if self.written_in != "portable" or built_in or not numeric:
            return torch.compiler.disable(self._call)(args, kwargs)
        result = _run(self.function, self.eager, _traced_numpy, args, kwargs, slots)
        return result if state.body is not None else map_leaves(torch.as_tensor, result)


def _run(
    function: Callable[..., Any],
    body: Body,
    convert: Converter,
    args: Args,
    kwargs: Kwargs,
    slots: list[Slot],
) -> Any:
    """Calls `function` with its inputs converted, as the `body` that inner steps answer to."""
    positional = [*args]
    for where, name in slots:
        if isinstance(where, int):
            positional[where] = convert(args[where], name)
        else:
            kwargs = {**kwargs, where: convert(kwargs[where], name)}
    enclosing, state.body = state.body, body
    try:
        return function(*positional, **kwargs)
    finally:
        state.body = enclosing


def _inputs(args: Args, kwargs: Kwargs, slots: list[Slot]) -> tuple[Any, ...]:
    return tuple([args[where] if isinstance(where, int) else kwargs[where] for where, _ in slots])


@functools.cache
def _on_cpu(tf: Any) -> Callable[[], Any]:
    """Makes a scope in which TF ops run on the CPU. With no other device there is nothing to enter."""
    return (
        functools.partial(tf.device, "/device:CPU:0")
        if len(tf.config.list_logical_devices()) > 1
        else nullcontext
    )


@functools.cache
def _uncompiled(torch: Any) -> Callable[..., Any]:
    return torch.compiler.disable(Dispatcher._call)


def _traced_numpy(nest: Any, name: str) -> Any:
    return map_leaves(lambda value: value if isinstance(value, np.ndarray) else value.numpy(force=True), nest)


def _is_hollow(value: Any, depth: int = 0) -> bool:
    """Whether `value` is a list with nothing but more such lists in it."""
    return type(value) is list and depth < MAX_DEPTH and all(_is_hollow(item, depth + 1) for item in value)


def _holds_hollow(inputs: tuple[Any, ...]) -> bool:
    return not all(map(is_tf, inputs)) and any(map(_is_hollow, leaves(inputs)))


def _to_typed_tensorflow(dtype: str, nest: Any, name: str) -> Any:
    def convert(value: Any, path: str) -> Any:
        if _is_hollow(value):
            empty = np.zeros(0, object if dtype == "string" else dtype)
            value = map_values(lambda _: empty, to_portable(value, path))
        return to_tensorflow(value, path)

    return map_named(convert, nest, name)
