"""The backend rule, in the main process and in workers."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import preproc
from tests.decorator import steps


def test_the_first_rule_that_applies_wins(monkeypatch):
    monkeypatch.delitem(sys.modules, "keras", raising=False)
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    preproc.set_backend(None)
    assert preproc.backend() == "numpy"
    monkeypatch.setenv("KERAS_BACKEND", "openvino")
    assert preproc.backend() == "numpy"
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert preproc.backend() == "jax"
    preproc.set_backend("torch")
    assert preproc.backend() == "torch"
    with preproc.use_backend("tensorflow"), ThreadPoolExecutor(1) as pool:
        assert (preproc.backend(), pool.submit(preproc.backend).result()) == ("tensorflow", "torch")
    assert preproc.backend() == "torch"


@pytest.mark.needs("keras")
def test_a_loaded_keras_wins_over_the_variable(monkeypatch):
    import keras

    preproc.set_backend(None)
    monkeypatch.setenv("KERAS_BACKEND", "numpy")
    assert preproc.backend() == keras.config.backend()


def test_an_unknown_backend_is_refused():
    with pytest.raises(ValueError, match="numpy, tensorflow, jax, torch"):
        preproc.set_backend("pytorch")


def _in_pool(method, function=steps.report):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(function, [None]).get(60)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_keeps_torch_and_leaves_the_others_alone(backend, method):
    steps.add([1])
    expected = "torch" if backend == "torch" else "numpy"
    name, kind, text, loaded = _in_pool(method)
    assert (name, kind, text) == (expected, expected, ["a"])
    assert method == "fork" or not loaded


@pytest.mark.parametrize("name", ["tensorflow", "jax"])
def test_a_spawned_worker_does_not_follow_the_variable_into_a_framework(name, monkeypatch):
    preproc.set_backend(None)
    monkeypatch.setenv("KERAS_BACKEND", name)
    assert _in_pool("spawn") == ("numpy", "numpy", ["a"], [])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_forked_inside_a_body_is_outermost():
    results = []
    steps.portable(lambda x: results.append(_in_pool("fork")))([1])
    assert results[0][2] == ["a"]
    assert type(results[0][2]) is list


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.needs("tensorflow", "torch")
def test_a_data_loader_forked_inside_from_generator_makes_no_tf_tensors():
    import tensorflow as tf
    from torch.utils.data import DataLoader

    loader = DataLoader(
        [0], num_workers=1, collate_fn=steps.report, multiprocessing_context="fork", timeout=60
    )
    kinds = tf.data.Dataset.from_generator(
        lambda: (batch[1] for batch in loader), output_signature=tf.TensorSpec([], tf.string)
    )
    assert list(kinds.as_numpy_iterator()) == [b"numpy"]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.needs("tensorflow")
def test_a_tensorflow_body_in_a_forked_worker_is_refused_rather_than_left_to_hang():
    steps.shout(["a"])
    assert '"spawn"' in _in_pool("fork", steps.try_tensorflow_body)
