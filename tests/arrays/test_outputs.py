"""Handing arrays to each framework: no value changes, no memory is shared by surprise, nothing aborts."""

import warnings

import numpy as np
import pytest

import preproc
from preproc.arrays.outputs import to_backend
from tests.conformance import plain
from tests.decorator.steps import echo


@pytest.mark.parametrize("shift", [0, 1, 8])
def test_any_alignment(backend, shift):
    array = np.frombuffer(bytearray(1024), np.int32, 64, shift)
    array[:] = range(64)
    assert plain(to_backend(array, "x", backend) + 1) == list(range(1, 65))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs(name)) for name in ["tensorflow", "jax"]]
)
def test_a_tensor_does_not_follow_later_writes(name):
    array = np.zeros(1024, np.int32)
    array = array[-array.ctypes.data % 64 // 4 :]  # Only an aligned buffer would be shared.
    result = to_backend(array, "x", name)
    array += 1
    assert not np.asarray(result).any()


@pytest.mark.needs("torch")
def test_torch_gets_no_read_only_memory():
    data = bytes(8)
    with warnings.catch_warnings(action="error"):
        to_backend(np.frombuffer(data, np.int32), "x", "torch").add_(1)
    assert data == bytes(8)


@pytest.mark.needs("torch")
def test_bfloat16_and_gradients_from_torch():
    import torch

    with preproc.use_backend("torch"):
        result = echo(torch.tensor([1.5], dtype=torch.bfloat16, requires_grad=True))
    assert (result.dtype, result.tolist()) == (torch.bfloat16, [1.5])


@pytest.mark.needs("jax")
class TestJax:
    def test_an_integer_is_never_wrapped(self):
        import jax

        wide = np.array([[1], [2**40 + 5]])
        with pytest.raises(ValueError, match=r"row 1, .*jax_enable_x64"):
            to_backend(wide, "x", "jax")
        with jax.enable_x64(True):
            assert to_backend(wide, "x", "jax").tolist() == wide.tolist()

    def test_a_float_is_never_made_infinite(self):
        with pytest.raises(ValueError, match=r"1e\+300 in row 1"):
            to_backend(np.array([np.inf, 1e300]), "x", "jax")

    def test_a_new_shape_compiles_nothing(self, caplog):
        import jax

        with jax.log_compiles():
            assert to_backend(np.ones((7, 13), np.int64), "x", "jax").dtype == np.int32
        assert not caplog.records
