"""Where a call runs: in a TF graph or eagerly, inside another step's body or outermost, on which examples."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from preproc.arrays.frameworks import is_tf
from preproc.arrays.ragged import Ragged


class Body(NamedTuple):
    """The kind of body that is running, and whether it is being traced."""

    written_in: str
    traced: bool


class Examples(NamedTuple):
    """Which examples a batch holds, so that a random step can key its draws by them.

    `indices` has one int64 for each row. Both fields are tensors in a graph.
    """

    epoch: Any
    indices: Any


class _State(threading.local):
    body: Body | None = None
    examples: Examples | None = None


state = _State()

# A worker that is forked from inside a body is not inside it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(state).clear())


@contextmanager
def inside(
    written_in: str | None = None, *, traced: bool = False, examples: Examples | None = None
) -> Iterator[None]:
    """Makes steps return what a `written_in` body works in, or tells them the batch's `examples`, or both."""
    before = state.body, state.examples
    state.body = Body(written_in, traced) if written_in else state.body
    state.examples = examples or state.examples
    try:
        yield
    finally:
        state.body, state.examples = before


SPECS_ONLY = "preproc_specs_only"
"""The name of a graph that is traced only to learn a step's dtypes and shapes, and is never run."""


def graph_to_build(tf: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The graph that a call with these arguments adds its ops to, or `None` if it runs eagerly.

    Under `tf.init_scope()`, and in a thread started during a trace, only the arguments show the graph.
    """
    if not tf.executing_eagerly():
        return tf.compat.v1.get_default_graph()
    return _graph_of(tf, args) or (kwargs and _graph_of(tf, kwargs.values())) or None


def _graph_of(tf: Any, values: Iterable[Any]) -> Any:
    for value in values:
        if isinstance(value, (tuple, dict)):
            if graph := _graph_of(tf, value.values() if isinstance(value, dict) else value):
                return graph
        elif is_tf(value) or type(value) is Ragged:
            tensor = value.flat_values if hasattr(type(value), "flat_values") else value
            if tf.is_symbolic_tensor(tensor):
                return tensor.graph
    return None
