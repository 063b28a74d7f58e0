"""Python bodies: their signatures, and the traps of calling back from a graph."""

import numpy as np
import pytest

import preproc
from tests.conformance import assert_conforms, assert_refuses, plain
from tests.decorator import steps

pytestmark = pytest.mark.needs("tensorflow")


@pytest.fixture
def tf():
    import tensorflow

    return tensorflow


def python(signature):
    return preproc.tf_preprocessing_function(written_in="python", output_signature=signature)


def test_ragged_result():
    assert_conforms(steps.code_points(), ["a\0", "", "é"], expected=[[97, 0], [], [233]], per_row=False)


def test_nested_inputs_and_results(tf):
    signature = {
        "words": tf.RaggedTensorSpec([None, None], tf.string),
        "sizes": (tf.TensorSpec([None, 2], tf.int64), tf.TensorSpec([None], tf.float32), None),
    }

    @python(signature)
    def step(x, y, separator=" "):
        assert all(map(isinstance, (x["text"], x["ids"], y), (list, list, np.ndarray)))
        sizes = [[len(text), len(ids)] for text, ids in zip(x["text"], x["ids"], strict=True)]
        return {"words": [text.split(separator) for text in x["text"]], "sizes": (sizes, y / 2, None)}

    expected = {"words": [["a", "b"], ["c"]], "sizes": ([[3, 1], [1, 0]], [0.5, 1], None)}
    x = {"text": ["a-b", "c"], "ids": [[1], []]}
    assert_conforms(step, x, [1, 2], separator="-", expected=expected, per_row=False)


def test_one_text_at_a_time(tf):
    step = python(tf.TensorSpec([], tf.string))(lambda text: text.upper())
    assert [plain(row) for row in tf.data.Dataset.from_tensor_slices(["é\0", ""]).map(step)] == ["É\0", ""]


def test_a_list_of_strings_is_one_result(tf):
    step = python(tf.TensorSpec([None], tf.string))(lambda texts: [text * 2 for text in texts])
    assert_conforms(step, ["a", "b"], expected=["aa", "bb"], per_row=False)


@pytest.mark.parametrize(
    ("result", "match"),
    [
        ([[1], [1, 2]], "different lengths"),
        ([[1, 2, 3]], "shape"),
        ([["a", "b"]], "holds text"),
        ([[2**40, 1]], "do not fit int32"),
        ([[0.5, 1]], "do not fit int32"),
        ({"a": 1}, "asks for an array"),
    ],
)
def test_a_result_that_breaks_the_signature_is_refused(tf, result, match):
    assert_refuses(python(tf.TensorSpec([None, 2], tf.int32))(lambda x: result), [0], match=match)


def test_a_graph_needs_the_signature(tf):
    with pytest.raises(TypeError, match="output_signature"):
        tf.data.Dataset.range(1).map(python(None)(lambda x: x))


def test_a_reused_buffer_changes_no_earlier_result(tf):
    buffer = np.zeros(1024, np.int64)
    buffer = buffer[-buffer.ctypes.data % 64 // 8 :][:16]  # TF shares a buffer only if it is aligned.

    @python(tf.TensorSpec([16], tf.int64))
    def fill(x):
        buffer[:] = x
        return buffer

    assert [int(row[0]) for row in list(tf.data.Dataset.range(3).map(fill))] == [0, 1, 2]


def _direct(tf, step):
    return step


def _mapped(tf, step):
    return lambda text: tf.data.Dataset.from_tensors(text).map(step).get_single_element()


def _traced_earlier(tf, step):
    inner = tf.function(step, input_signature=[tf.TensorSpec([None], tf.string)])
    inner(["a"])
    return lambda text: inner(text)


def _in_a_branch(tf, step):
    return lambda text: tf.cond(tf.size(text) > 0, lambda: step(text).values, lambda: tf.zeros(0, tf.int32))


def _traced_earlier_then_mapped(tf, step):
    return _mapped(tf, _traced_earlier(tf, step))


@pytest.mark.parametrize(
    "around", [_direct, _mapped, _traced_earlier, _in_a_branch, _traced_earlier_then_mapped]
)
def test_saving_is_refused_with_the_reason(tf, around, tmp_path):
    module = tf.Module()
    module.serve = tf.function(
        around(tf, steps.code_points()), input_signature=[tf.TensorSpec([None], tf.string)]
    )
    module.serve(["a"])
    with pytest.raises(ValueError, match="a SavedModel cannot hold Python code"):
        tf.saved_model.save(module, str(tmp_path))


def test_a_graph_from_another_process_calls_no_other_function(tf):
    """A dataset that was built earlier is stored as a finished graph, where TF looks for no refusal."""
    functions = [tf.function(steps.code_points()).get_concrete_function(tf.constant(["a"])) for _ in range(2)]
    graphs = [function.graph.as_graph_def() for function in functions]
    foreign, local = (next(node for node in graph.node if "PyFunc" in node.op) for graph in graphs)
    foreign.attr["token"].s = local.attr["token"].s
    load = tf.function(lambda text: tf.import_graph_def(graphs[0], {"texts": text}, [f"{foreign.name}:0"]))
    with pytest.raises(tf.errors.OpError, match="step of another process"):
        load(tf.constant(["a"]))


def test_snapshot_serves_no_other_functions_data(tf, tmp_path):
    def run(amount):
        step = python(tf.TensorSpec([], tf.int64))(lambda x: x + amount)
        return list(tf.data.Dataset.range(2).map(step).snapshot(str(tmp_path)).as_numpy_iterator())

    assert (run(10), run(20)) == ([10, 11], [20, 21])


def test_an_iterator_checkpoint_restores_into_a_new_pipeline(tf, tmp_path):
    def iterator():
        return iter(tf.data.Dataset.from_tensor_slices([["a"], ["b"]]).map(steps.code_points()))

    first, second = iterator(), iterator()
    next(first)
    tf.train.Checkpoint(iterator=second).restore(tf.train.Checkpoint(iterator=first).save(f"{tmp_path}/c"))
    assert [plain(batch) for batch in second] == [[[98]]]
