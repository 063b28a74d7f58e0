"""Where a call runs: in a TF graph or eagerly, inside another step's body or outermost, on which examples."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from preproc.arrays.ragged import Ragged
from preproc.decorator.tf_internals import called_by_tensorflow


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


@contextmanager
def inside(written_in: str, *, traced: bool = False, examples: Examples | None = None) -> Iterator[None]:
    """Makes steps return what a `written_in` body works in, and tells them the batch's `examples`."""
    before = state.body, state.examples
    state.body, state.examples = Body(written_in, traced), examples or state.examples
    try:
        yield
    finally:
        state.body, state.examples = before


def loaded_tensorflow() -> Any:
    """TensorFlow if the program has imported it, else `None`. torch.compile cannot trace questions to TF."""
    tf = sys.modules.get("tensorflow")
    if tf is None or not hasattr(tf, "is_symbolic_tensor"):  # Another thread may be importing it.
        return None
    compiler = sys.modules.get("torch.compiler")
    return None if compiler and compiler.is_dynamo_compiling() else tf


def graph_to_build(tf: Any, inputs: Any) -> Any:
    """The graph that a call on `inputs` adds its ops to, or `None` if it runs eagerly.

    Under `tf.init_scope()`, and in a thread started during a trace, only the inputs show the graph.
    """
    return _graph_of(tf, inputs) if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


def _graph_of(tf: Any, value: Any) -> Any:
    if isinstance(value, (tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            if graph := _graph_of(tf, item):
                return graph
    elif isinstance(value, (Ragged, tf.RaggedTensor)):
        return _graph_of(tf, value.flat_values)
    elif isinstance(value, tf.Tensor) and tf.is_symbolic_tensor(value):
        return value.graph
    return None


def result_goes_to_graph(tf: Any) -> bool:
    """Whether an eager call feeds a graph: under `tf.init_scope()`, or in one of TF's Python callbacks."""
    return tf.inside_function() or called_by_tensorflow()
