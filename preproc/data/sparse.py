"""Sparse arrays of every framework in one host form, grouped by rows, and back."""

import copy
import functools
import sys
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays.frameworks import is_instance, require
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import DENSE_CONVERTERS


class Entries(NamedTuple):
    """The stored entries of a sparse array, in any order. `indices` has a column for each axis."""

    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]


class Sparse:
    """CSR for any rank: row `i` has entries `row_splits[i]` to `row_splits[i + 1]`, sorted and unique.

    `columns` has each entry's index on the other axes. `capacity`, if known, is the most entries that any
    batch of the same source can have.
    """

    __slots__ = ("capacity", "columns", "row_splits", "shape", "values")

    def __init__(
        self,
        row_splits: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, ...],
        capacity: int | None = None,
    ) -> None:
        self.row_splits, self.columns, self.values = row_splits, columns, values
        self.shape, self.capacity = shape, capacity

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def indices(self) -> np.ndarray:
        """Each entry's int64 index on all axes."""
        indices = np.empty((len(self.values), len(self.shape)), np.int64)
        indices[:, 0] = np.arange(self.shape[0]).repeat(self.row_splits[1:] - self.row_splits[:-1])
        indices[:, 1:] = self.columns
        return indices

    def to_dense(self) -> np.ndarray:
        dense = np.zeros(self.shape, self.dtype)
        dense[tuple(self.indices().T)] = self.values
        return dense


def is_sparse(value: Any) -> bool:
    """Whether `value` is a sparse array of SciPy, TF, JAX or torch."""
    return (
        is_instance(value, "scipy.sparse", "sparray", "spmatrix")
        or is_instance(value, "tensorflow", "SparseTensor")
        or is_instance(value, "jax.experimental.sparse", "BCOO", "BCSR")
        or (is_instance(value, "torch", "Tensor") and "sparse" in str(value.layout))
    )


def from_sparse(value: Any, name: str) -> Sparse:
    """Groups a sparse array by rows. A CSR matrix in canonical form is not copied."""
    if is_instance(value, "scipy.sparse", "sparray", "spmatrix"):
        if value.ndim != 2:
            value = value.tocoo()
            return _grouped(Entries(np.stack(value.coords, axis=1), value.data, value.shape), name)
        value = value.tocsr()
        if not value.has_canonical_format:
            value = value.copy()
            value.sum_duplicates()
        return Sparse(value.indptr, value.indices[: value.nnz, None], value.data[: value.nnz], value.shape)
    if is_instance(value, "tensorflow", "SparseTensor"):
        shape = tuple(value.dense_shape.numpy().tolist())
        return _grouped(Entries(value.indices.numpy(), to_portable(value.values, name), shape), name)
    return _grouped(_torch_entries(value, name) if hasattr(value, "layout") else _jax_entries(value), name)


def _torch_entries(tensor: Any, name: str) -> Entries:
    tensor = tensor.detach().to_sparse_coo().coalesce()
    indices, values = to_portable(tensor.indices(), name).T, to_portable(tensor.values(), name)
    if values.ndim > 1:  # Each entry of a hybrid tensor is a dense block.
        entry, *inner = stored = values.nonzero()
        indices, values = np.column_stack([indices[entry], *inner]), values[stored]
    return Entries(indices, values, tuple(tensor.shape))


def _jax_entries(array: Any) -> Entries:
    array = array.to_bcoo() if hasattr(array, "to_bcoo") else array
    if array.n_batch or array.n_dense:
        array = array.update_layout(n_batch=0, n_dense=0)
    indices = np.asarray(array.indices)
    stored = (indices < array.shape).all(axis=1)  # BCOO pads with indices that are out of range.
    return Entries(indices[stored], np.asarray(array.data)[stored], array.shape)


def _grouped(entries: Entries, name: str) -> Sparse:
    indices, values, shape = entries
    if ((indices < 0) | (indices >= shape)).any():
        raise ValueError(f"`{name}` is a damaged sparse array: it has an index outside its shape {shape}.")
    order = np.lexsort(indices.T[::-1])
    indices, values = indices[order], values[order]
    if not (differs := (indices[1:] != indices[:-1]).any(axis=1)).all():
        firsts = np.flatnonzero(np.concatenate([[True], differs]))
        indices, values = indices[firsts], np.add.reduceat(values, firsts, dtype=values.dtype)
    row_splits = np.searchsorted(indices[:, 0], np.arange(shape[0] + 1))
    return Sparse(row_splits, np.ascontiguousarray(indices[:, 1:]), values, shape)


@functools.lru_cache(32)
def _empty_csr(shape: tuple[int, ...], dtype: np.dtype) -> Any:
    return require("scipy.sparse", "A sparse batch for NumPy").csr_array(shape, dtype=dtype)


def _to_scipy(batch: Sparse, name: str) -> Any:
    if len(batch.shape) != 2:
        sparse = require("scipy.sparse", "A sparse batch for NumPy")
        return sparse.coo_array((batch.values, tuple(batch.indices().T)), batch.shape)
    # The constructor would check the buffers again, which takes longer than gathering them.
    matrix, columns = copy.copy(_empty_csr(batch.shape, batch.dtype)), batch.columns[:, 0]
    matrix.data, matrix.indices = (
        batch.values,
        columns if columns.dtype == np.int32 else columns.astype(np.int64),
    )
    matrix.indptr = batch.row_splits.astype(matrix.indices.dtype)
    return matrix


def _to_tensorflow(batch: Sparse, name: str) -> Any:
    tf = require("tensorflow", "Making TF tensors")
    return tf.SparseTensor(batch.indices(), batch.values, batch.shape)


def _to_jax(batch: Sparse, name: str) -> Any:
    # JAX compiles anew for each number of entries, so every batch is padded to one, or to a power of two.
    stored = len(batch.values)
    capacity = 1 << (stored - 1).bit_length() if batch.capacity is None else batch.capacity
    values, indices = np.zeros(capacity, batch.dtype), np.empty((capacity, len(batch.shape)), np.int64)
    values[:stored], indices[:stored], indices[stored:] = batch.values, batch.indices(), batch.shape
    buffers = DENSE_CONVERTERS["jax"](values, name), DENSE_CONVERTERS["jax"](indices, name)
    sparse = require("jax.experimental.sparse", "A sparse JAX array")
    return sparse.BCOO(buffers, shape=batch.shape, indices_sorted=True)


def _to_torch(batch: Sparse, name: str) -> Any:
    indices, values = (DENSE_CONVERTERS["torch"](part, name) for part in (batch.indices().T, batch.values))
    return sys.modules["torch"].sparse_coo_tensor(
        indices, values, batch.shape, is_coalesced=True, check_invariants=False
    )


def like_sparse(rows: Sparse, original: Any) -> Any:
    """`rows` in the library, the class and the format of `original`."""
    if is_instance(original, "scipy.sparse", "sparray", "spmatrix"):
        return type(original)(_to_scipy(rows, "arrays"))
    if is_instance(original, "tensorflow", "SparseTensor"):
        return _to_tensorflow(rows, "arrays")
    if is_instance(original, "torch", "Tensor"):
        tensor = _to_torch(rows, "arrays").to(original.device)
        is_blocked = str(original.layout).endswith(("bsr", "bsc"))  # A block may now be cut through.
        return tensor.to_sparse(layout=original.layout, blocksize=(1, 1) if is_blocked else None)
    rows.capacity = len(rows.values)
    array = _to_jax(rows, "arrays")
    return type(original).from_bcoo(array) if hasattr(original, "from_bcoo") else array


SPARSE_CONVERTERS = {"numpy": _to_scipy, "tensorflow": _to_tensorflow, "jax": _to_jax, "torch": _to_torch}
