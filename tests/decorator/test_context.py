"""Places where execution looks eager but feeds a graph, and other frameworks' tracers."""

import functools
import inspect
import operator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import preproc
from tests.conformance import plain
from tests.decorator import steps
from tests.decorator.steps import add, echo, portable


@pytest.fixture
def tf():
    import tensorflow

    return tensorflow


@pytest.mark.needs("tensorflow")
class TestTensorFlow:
    def test_debug_mode(self, tf, backend, monkeypatch):
        from tensorflow.python.data.ops import debug_mode  # There is no public way to turn it off again.

        monkeypatch.setattr(debug_mode, "DEBUG_MODE", False)
        tf.data.experimental.enable_debug_mode()
        code_points = steps.code_points()
        dataset = tf.data.Dataset.from_tensors(["a", "bc"])
        (result,) = dataset.map(lambda text: (steps.shout(text), add(code_points(text))))
        assert plain(result) == (["A", "BC"], [[98], [99, 100]])

    def test_functions_run_eagerly(self, tf, backend):
        tf.config.run_functions_eagerly(True)
        try:
            assert isinstance(tf.function(add)(tf.ragged.constant([[1], []])), tf.RaggedTensor)
        finally:
            tf.config.run_functions_eagerly(False)

    def test_init_scope(self, tf, backend):
        @tf.function
        def function(x):
            with tf.init_scope():
                constant, traced = add([[1], []]), add(x)
            assert isinstance(constant, tf.RaggedTensor)
            return constant, traced

        assert plain(function(tf.constant([5]))) == ([[2], []], [6])

    def test_a_thread_started_during_a_trace(self, tf, backend):
        @tf.function(autograph=False)
        def function(x):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(add, x).result(), pool.submit(lambda: echo(x={"a": x})).result()

        assert plain(function(tf.ragged.constant([[1], []]))) == ([[2], []], {"a": [[1], []]})

    def test_another_threads_trace_leaves_this_one_eager(self, tf):
        results = []

        @tf.function(autograph=False)
        def function():
            with ThreadPoolExecutor(1) as pool:
                results.append(pool.submit(add, [[1]]).result())

        function()
        assert results == [[[2]]]

    def test_a_body_that_starts_a_trace(self, tf):
        @portable
        def outer(x):
            return next(iter(tf.data.Dataset.from_tensors(tf.ragged.constant([[1], []])).map(add)))

        assert outer([0]) == [[2], []]

    @pytest.mark.needs("keras")
    def test_autograph_rewrites_none_of_preproc(self, tf, monkeypatch):
        class Plain:
            __call__ = portable(lambda self, x: x)

        class Layer(preproc.layers.PreprocessingLayer):
            @preproc.tf_preprocessing_function
            def call(self, x):
                return preproc.ops.take(preproc.Ragged.from_dense(x).to_dense(), [0])

        read, find = [], inspect.findsource
        monkeypatch.setattr(
            inspect, "findsource", lambda code: read.append(inspect.getfile(code)) or find(code)
        )
        for step in (Plain(), Layer(), functools.partial(add, amount=2), preproc.StartEndPacker(2)):
            tf.data.Dataset.from_tensors([[1]]).map(step)
        assert {Path(file).name for file in read} == {"test_context.py"}

    def test_a_graph_without_a_function(self, tf):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            assert session.run(add([1])).tolist() == [2]

    def test_a_list_of_tensors_in_a_trace_is_one_array(self, tf):
        assert plain(tf.function(lambda x: add([x, x[:1]]))(tf.constant([1, 2]))) == [[2, 3], [2]]
        assert plain(tf.function(lambda x: add([0, x, 0]))(tf.constant(1))) == [1, 2, 1]

    @pytest.mark.parametrize("wrapper", ["py_function", "numpy_function"])
    def test_a_callback_loses_no_strings(self, tf, backend, wrapper):
        def call(text):
            return getattr(tf, wrapper)(echo, [text], tf.string)

        (mapped,) = tf.data.Dataset.from_tensors(["a", "b"]).map(call)
        assert plain(mapped) == plain(call(tf.constant(["a", "b"]))) == ["a", "b"]

    def test_from_generator(self, tf, backend):
        def batches():
            yield add([[1], [2, 3]]), echo(["a", "b"])

        signature = tf.RaggedTensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.string)
        (batch,) = tf.data.Dataset.from_generator(batches, output_signature=signature)
        assert plain(batch) == ([[2], [3, 4]], ["a", "b"])


@pytest.mark.needs("jax")
def test_jit_refuses_traced_input_and_runs_constants():
    import jax

    with pytest.raises(TypeError, match=r"outside jax\.jit"):
        jax.jit(add)(np.ones(2))
    with preproc.use_backend("jax"):
        assert jax.jit(lambda x: x + add([1, 2]))(np.ones(2)).tolist() == [3, 4]


@pytest.mark.needs("torch")
class TestTorchCompile:
    def test_a_numpy_body_compiles_whole(self, backend):
        import torch

        add([0])  # On the TensorFlow backend, this loads what must not be traced.

        @portable
        def clip(x, top=2):
            return {"ids": preproc.ops.minimum(add(x), top)}

        compiled = torch.compile(lambda x: clip(x, top=3)["ids"] * 2, fullgraph=True, backend="eager")
        assert compiled(torch.tensor([0, 5])).tolist() == [2, 6]

    def test_other_steps_run_between_graphs(self):
        import torch

        packer, operations = preproc.StartEndPacker(3, start_value=9), set()

        def record(module, inputs):
            operations.update(node.target for node in module.graph.nodes if node.op.startswith("call"))
            return module

        compiled = torch.compile(lambda x, rows: packer(x) + packer(rows), backend=record)
        with preproc.use_backend("torch"):
            assert compiled(torch.tensor([[1]]), [[1, 2]]).tolist() == [[18, 2, 2]]
            assert compiled(torch.tensor([[1]]), [[3]]).tolist() == [[18, 4, 0]]
        assert operations == {operator.add}
