"""What a batch holds on its way through an adapter, and its conversion from user code and to a backend.

A batch is `(x, y, sample_weight)`. Each part is `None`, or a nest of NumPy arrays, `Ragged`, `Sparse`, `Utf8`
text and tensors that live on an accelerator.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance
from preproc.arrays.inputs import to_portable
from preproc.arrays.lists import from_list
from preproc.arrays.outputs import DENSE_CONVERTERS, to_backend, to_tensorflow
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import leaves, map_leaves, map_named
from preproc.arrays.text import Utf8
from preproc.data.sparse import SPARSE_CONVERTERS, Sparse, from_sparse, is_sparse

Batch = tuple[Any, Any, Any]
Converter = Callable[[Any, str], Any]

PARTS = ("x", "y", "sample_weight")


class Binary(Utf8):
    """The rows of an Arrow binary column, such as encoded images. They stay `bytes` in every output."""

    def to_list(self) -> list[bytes]:
        return [self.data[start:end].tobytes() for start, end in pairwise(self.offsets.tolist())]


class NoTensorError(TypeError):
    """An array has a dtype that a framework has no tensors of, such as dates."""

    def __init__(self, name: str, dtype: Any, backend: str) -> None:
        super().__init__(
            f"`{name}` has the dtype {dtype}, which {backend} does not have. Cast it to numbers."
        )


def packed(x: Any, y: Any, sample_weight: Any) -> Any:
    """A batch as users see it: `x`, `(x, y)` or `(x, y, sample_weight)`."""
    if sample_weight is not None:
        return x, y, sample_weight
    return x if y is None else (x, y)


def unpacked(batch: Any) -> Batch:
    """The three parts of what Keras would take for a batch."""
    if isinstance(batch, tuple) and 1 <= len(batch) <= 3:
        return (*batch, None, None)[:3]  # type: ignore[return-value]
    return batch, None, None


def count_rows(part: Any) -> int | None:
    """The length of the first array in a part of a batch, if it has one."""
    return next((leaf.shape[0] for leaf in leaves(part) if len(leaf.shape)), None)


def accelerator_framework(value: Any) -> str | None:
    """The framework of a tensor that NumPy cannot view where it is, and `None` for anything else."""
    if is_instance(value, "torch", "Tensor"):
        return None if value.is_cpu else "torch"
    if is_instance(value, "jax", "Array"):
        return None if [device.platform for device in value.devices()] == ["cpu"] else "jax"
    if is_instance(value, "tensorflow", "Tensor"):
        return None if "CPU" in value.device else "tensorflow"
    return None


def taken_in(nest: Any, name: str, *, copy: bool) -> Any:
    """What user code made, as part of a batch. With `copy`, that code may write to its buffers again."""
    nest = map_named(_taken_in, nest, name)
    return copied(nest) if copy else nest


def _taken_in(value: Any, name: str) -> Any:
    if type(value) is not np.ndarray and type(value) is not Ragged:
        if isinstance(value, list):
            return from_list(value, name, narrow=False)
        if is_sparse(value):
            return from_sparse(value, name)
        if accelerator_framework(value):
            return value
    array = to_portable(value, name)
    if not isinstance(array, (np.ndarray, Ragged, dict)):
        raise TypeError(f"`{name}` is a {type(value).__name__}. A batch holds arrays, in dicts and tuples.")
    return array


def copied(nest: Any) -> Any:
    """The same batch in buffers of its own."""

    def copy(array: Any) -> Any:
        if isinstance(array, Sparse):
            return Sparse(array.row_splits.copy(), array.columns.copy(), array.values.copy(), array.shape)
        if isinstance(array, Ragged):
            return Ragged.unchecked(copy(array.values), array.row_splits.copy())
        # Of the tensors on an accelerator, only torch's can be written to.
        return array.copy() if isinstance(array, np.ndarray) else getattr(array, "clone", lambda: array)()

    return map_leaves(copy, nest)


def converter(backend: str) -> Converter:
    """A function that gives a part of a batch in the containers of `backend`."""
    dense, sparse = DENSE_CONVERTERS[backend], SPARSE_CONVERTERS[backend]

    def convert_leaf(value: Any, name: str) -> Any:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            try:
                return dense(value, name)
            except TypeError as error:
                raise NoTensorError(name, value.dtype, backend) from error
        if isinstance(value, Sparse):
            return sparse(value, name)
        if not isinstance(value, (Ragged, Utf8)) and accelerator_framework(value) == backend:
            return value
        if backend == "tensorflow":
            return to_tensorflow(value, name)
        return value.to_list() if isinstance(value, Binary) else to_backend(value, name, backend)

    def convert(part: Any, name: str) -> Any:
        if type(part) is np.ndarray:  # The usual case skips the walk.
            return convert_leaf(part, name)
        return None if part is None else map_named(convert_leaf, part, name)

    return convert


for_python = converter("numpy")
"""A part of a batch as plain Python code expects it: NumPy and SciPy arrays, and lists."""
