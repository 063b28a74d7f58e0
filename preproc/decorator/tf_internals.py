"""What the decorator needs from TensorFlow and has no public API for. Each function has a test of its own."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from preproc.decorator.workers import predates_fork

T = TypeVar("T")

_CALLER_MODULES = (
    "tensorflow.python.ops.script_ops",  # py_function, numpy_function, from_generator, tf.data's debug mode
    "tensorflow.python.framework.func_graph",  # init_scope in a trace
    "tensorflow.python.eager.polymorphic_function.polymorphic_function",  # run_functions_eagerly
)


@functools.cache
def _caller_files() -> frozenset[str | None]:
    return frozenset(sys.modules[name].__file__ for name in _CALLER_MODULES)


def called_by_tensorflow() -> bool:
    """Whether TF is running the caller as part of a graph. Only the stack shows that: execution is eager."""
    files = _caller_files()
    frame: Any = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_filename in files:
            return not predates_fork(frame)
        frame = frame.f_back
    return False


def skip_autograph(target: T) -> T:
    """Keeps AutoGraph from rewriting a function or class. The public decorator would need TF imported."""
    target.autograph_info__ = None  # type: ignore[attr-defined]
    return target


def skip_autograph_within(owner: Any) -> None:
    """Keeps AutoGraph from rewriting the functions of a class or module."""
    for member in vars(owner).values():
        if inspect.isfunction(function := getattr(member, "__func__", member)):
            skip_autograph(function)


def with_autograph(tf: Any, body: Callable[..., Any]) -> Callable[..., Any]:
    """The body as `tf.function` would run it. The public `to_graph` fails where there is no source file."""
    context = tf.__internal__.autograph.control_status_ctx()
    return tf.__internal__.autograph.tf_convert(body, type(context)(type(context.status).ENABLED))


def forbid_saving(tf: Any, reason: str) -> None:
    """Makes `tf.saved_model.save` refuse the graph being traced, and each graph around it."""
    graph = tf.compat.v1.get_default_graph()
    while graph.building_function:
        graph.mark_as_unsaveable(reason)
        graph = graph.outer_graph
