"""The decorator's result table, nesting and signatures."""

import collections
import functools
import inspect
import pickle
import threading

import numpy as np
import pytest

import preproc
from preproc.decorator.function import is_step
from tests.conformance import assert_conforms, assert_refuses, plain
from tests.decorator import steps
from tests.decorator.steps import add, echo, portable

Pair = collections.namedtuple("Pair", "left right")
python = preproc.tf_preprocessing_function(written_in="python")


@pytest.mark.parametrize(
    "batch",
    [
        [[1, 2], [], [3]],
        [[1, 2], [3, 4]],
        [[[1], [2, 3]], [[4]]],
        np.ones((2, 3), np.float32),
        [True, False],
        ["é", "", "a\0"],
        [["a", "b"], ["c"]],
        {"text": ["a", "b"], "pair": ([1, 2], [[1], [2, 3]])},
    ],
    ids=repr,
)
def test_result_table(batch):
    assert_conforms(echo, batch, expected=plain(batch))


def test_equally_long_rows_are_still_lists(backend):
    assert add([[1, 2], [3, 4]]) == [[2, 3], [4, 5]]


def test_structure_is_kept():
    result = echo({"a": Pair([1], None), "b": ("text", None)})
    assert isinstance(result["a"], Pair)
    assert plain(result) == {"a": ([1], None), "b": ("text", None)}


def test_a_result_with_no_rows_is_still_a_batch_to_the_next_step():
    none = echo(preproc.Ragged(np.zeros(0, np.int64), [0]))
    assert none == []
    assert portable(lambda rows: rows.to_dense(0, 3))(pickle.loads(pickle.dumps(none))).shape == (0, 3)


def test_only_the_outermost_call_converts(backend):
    seen = []

    @portable
    def outer(x):
        seen.append(add(x))
        return seen[0]

    assert outer([[1], [2, 3]]) == [[2], [3, 4]]
    assert isinstance(seen[0], preproc.Ragged)
    assert python(lambda x: [type(add(x)).__name__, type(add([1])).__name__])([[1]]) == ["list", "ndarray"]


@pytest.mark.needs("tensorflow")
def test_bodies_of_each_kind_nest():
    import tensorflow as tf

    code_points = steps.code_points()

    @preproc.tf_preprocessing_function
    def in_tensorflow(text):
        ids = add(code_points(steps.shout(text)))
        assert isinstance(ids, tf.RaggedTensor)
        return ids

    @portable
    def outer(text):
        ids = in_tensorflow(text)
        assert isinstance(ids, preproc.Ragged)
        return ids

    assert_conforms(outer, ["ab", ""], expected=[[66, 67], []], per_row=False)


def test_an_error_in_a_body_ends_the_nesting():
    with pytest.raises(ZeroDivisionError):
        portable(lambda x: 1 / 0)([1])
    assert add([[1]]) == [[2]]


def test_another_thread_is_not_inside_the_body():
    results = []

    @portable
    def outer(x):
        thread = threading.Thread(target=lambda: results.append(add([[1]])))
        thread.start()
        thread.join()

    outer([1])
    assert results == [[[2]]]


def test_labels_are_converted_and_options_are_not():
    seen = {}

    class Layer:
        @portable
        def call(self, x, y=None, sample_weight=None, length=None, names=None, mode="a", *, stop=(), **more):
            seen.update(locals())

    options = {"length": 3, "names": ["a"], "mode": "b", "stop": [1], "extra": [2]}
    Layer().call([[1]], [0], sample_weight=[0.5], **options)
    assert isinstance(seen["x"], preproc.Ragged)
    assert (seen["y"].dtype, seen["sample_weight"].dtype) == (np.int32, np.float32)
    assert all((seen | seen["more"])[name] is value for name, value in options.items())


def test_a_nest_of_plain_values_is_an_option():
    size, settings, seen = (2, 3), {"mode": "a", "rate": 0.5}, []
    portable(lambda x, size, settings: seen.extend([size, settings]))([1], size, settings=settings)
    assert seen[0] is size
    assert seen[1] is settings


@pytest.mark.parametrize(
    "call",
    [
        lambda: portable(lambda a, b: a + b)([1], [2]),
        lambda: portable(lambda a, b: a + b)(b=[1], a=[2]),
        lambda: portable(lambda *arrays: arrays[0] + arrays[1])([1], [2]),
        lambda: portable(lambda: [3])(),
        lambda: portable(lambda *, a: a + 2)(a=[1]),
        lambda: portable(functools.partial(lambda a, b: a + b, b=2))([1]),
        lambda: preproc.tf_preprocessing_function(lambda a: a + 2, written_in="portable")([1]),
        lambda: type("C", (), {"f": portable(staticmethod(lambda a: a + 2))})().f([1]),
        lambda: type("C", (), {"f": portable(classmethod(lambda cls, a: a + 2))}).f([1]),
    ],
)
def test_any_signature(call):
    assert call().tolist() == [3]


def test_the_function_keeps_its_name_and_signature():
    assert (add.__name__, list(inspect.signature(add).parameters)) == ("add", ["x", "amount"])
    assert pickle.loads(pickle.dumps(add)) is add


@pytest.mark.needs("cloudpickle", "datasets")
def test_a_local_function_pickles_by_value_with_a_stable_fingerprint():
    import cloudpickle
    from datasets.fingerprint import Hasher

    step = portable(lambda x: x + 1)
    before = Hasher.hash(step)
    assert pickle.loads(cloudpickle.dumps(step))([1]).tolist() == step([1]).tolist() == [2]
    assert Hasher.hash(step) == before


def test_is_step():
    packer = preproc.StartEndPacker(4)
    assert all(map(is_step, [add, packer, functools.partial(add, amount=2)]))
    assert not any(map(is_step, [len, lambda x: add(x), None]))


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="written_in"):
        preproc.tf_preprocessing_function(written_in="numpy")
    with pytest.raises(ValueError, match="output_signature"):
        preproc.tf_preprocessing_function(output_signature=1)
    with pytest.raises(TypeError, match="Give a spec"):
        preproc.tf_preprocessing_function(written_in="python", output_signature="int32")
    with pytest.raises(TypeError, match="Name its options"):
        preproc.tf_preprocessing_function("portable")


def test_errors_agree_in_every_mode():
    positive = portable(lambda x: preproc.ops.checked(x, preproc.ops.all(x > 0), "not positive"))
    assert_refuses(positive, [1, -1], match="not positive")


def test_a_python_body_shares_no_memory(backend):
    buffer, given = np.zeros(2, np.int32), np.array([1, 2], np.int32)

    @python
    def reuse(x):
        x += 1
        buffer[:] = x
        return buffer

    first = reuse(given)
    reuse([7, 8])
    assert (plain(first), given.tolist()) == ([2, 3], [1, 2])


@pytest.mark.needs("tensorflow")
class TestTensorFlowBody:
    def test_conforms(self):
        assert_conforms(steps.shout, ["a", ""], expected=["A", ""])

    @pytest.mark.parametrize("hollow", [[], [[], []]], ids=repr)
    def test_empty_lists_take_the_dtype_that_the_body_needs(self, hollow):
        assert steps.shout(hollow) == hollow
        assert plain(preproc.tf_preprocessing_function(lambda x: x + 1)(hollow)) == hollow

    def test_binary_data_reaches_it_unchanged(self):
        import tensorflow as tf

        assert preproc.tf_preprocessing_function(tf.strings.length)([b"\xff\0"]).tolist() == [2]

    def test_autograph_converts_it(self):
        import tensorflow as tf

        @preproc.tf_preprocessing_function
        def absolute(x):
            if x < 0:
                x = -x
            return x

        assert list(tf.data.Dataset.range(-1, 1).map(absolute).as_numpy_iterator()) == [1, 0]

    def test_gradients_flow_on_its_own_backend(self):
        import tensorflow as tf

        x = tf.Variable([3.0])
        with preproc.use_backend("tensorflow"), tf.GradientTape() as tape:
            y = preproc.tf_preprocessing_function(lambda x: x * x)(x)
        assert tape.gradient(y, x).numpy().tolist() == [6.0]
