"""Choosing the source for each kind of array that users have."""

import sys
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance, require
from preproc.arrays.inputs import to_portable
from preproc.arrays.lists import from_list
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import is_mapping, leaves, map_named
from preproc.arrays.text import object_array
from preproc.data.arrow_columns import arrow_source
from preproc.data.batches import accelerator_framework
from preproc.data.sources import (
    DenseSource,
    GatheredSource,
    IndexedSource,
    RaggedSource,
    Source,
    SparseSource,
    densified,
    portable_source,
)
from preproc.data.sparse import from_sparse, is_sparse

# These have a length and can be indexed, but their items are batches, whole examples or columns.
_NOT_ARRAYS = (
    ("keras.utils", "PyDataset"),
    ("torch.utils.data", "Dataset"),
    ("grain", "MapDataset"),
    ("datasets", "Dataset"),
    ("pyarrow", "Table", "RecordBatch"),
    ("polars", "DataFrame", "LazyFrame"),
    ("ray.data", "Dataset"),
)


def is_array(value: Any) -> bool:
    """Whether `value` is one array, of any library, with an axis of rows."""
    if isinstance(value, (list, range, Ragged)):
        return True
    if (
        isinstance(value, (str, bytes))
        or is_mapping(value)
        or any(is_instance(value, *kind) for kind in _NOT_ARRAYS)
    ):
        return False
    if is_sparse(value) or is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return True
    if is_instance(value, "torch", "Tensor"):
        return value.dim() > 0
    if not hasattr(value, "__getitem__"):
        return False
    return len(value.shape) > 0 if hasattr(value, "shape") else hasattr(value, "__len__")


def common_length(lengths: dict[str, int]) -> int:
    """The one length of several arrays, given by name."""
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
        raise ValueError(
            f"All arrays must have the same number of rows, but {listed}. A list is one array: several "
            "go in a tuple or a dict."
        )
    return next(iter(lengths.values()))


def rows_by_name(sources: Any, name: str) -> dict[str, int]:
    """The number of rows of each source in a nest."""
    found: dict[str, int] = {}
    map_named(lambda source, path: found.update({path: source.rows}), sources, name)
    return found


def array_source(value: Any, name: str) -> Any:
    """The source for one array. A struct column, or a frame that makes no matrix, gives a dict of sources."""
    if not is_array(value):
        raise TypeError(
            f"`{name}` is of type {type(value).__name__}, which is no array of rows. Pass a list, an array, "
            "a tensor or a column, or a dict or tuple of them. `preproc.adapt` takes streams and tables too."
        )
    if isinstance(value, (list, range)):
        return portable_source(densified(from_list(_as_list(value), name, narrow=False)), name)
    if isinstance(value, np.ndarray) and value.dtype != object and not np.ma.is_masked(value):
        return DenseSource(np.asarray(value), name)
    if is_sparse(value):
        return SparseSource(from_sparse(value, name))
    if is_instance(value, "tensorflow", "Tensor", "RaggedTensor", "Variable"):
        return _tensorflow_source(value, name)
    if accelerator_framework(value):
        return GatheredSource(len(value), value.__getitem__)
    if (
        isinstance(value, Ragged)
        or is_instance(value, "torch", "Tensor")
        or is_instance(value, "jax", "Array")
    ):
        return portable_source(to_portable(value, name), name)
    if is_instance(value, "pandas", "DataFrame"):
        return _frame_source(value, name)
    if is_instance(value, "datasets", "Column"):
        return _dataset_column_source(value, name)
    if _is_polars_text(value):
        return GatheredSource(len(value), lambda indices: object_array(value.gather(indices).to_list()))
    if (column := as_arrow(value)) is not None:
        return arrow_source(column, name)
    if (array := to_portable(value, name)) is not value or isinstance(value, np.ndarray):
        return portable_source(densified(array), name)
    return IndexedSource(value, name)


def _as_list(value: list[Any] | range) -> list[Any]:
    return value if isinstance(value, list) else list(value)


def _is_polars_text(column: Any) -> bool:
    """polars lays text out in its own way, so handing a column of it to Arrow would copy all of it."""
    return (
        is_instance(column, "polars", "Series") and str(column.dtype) == "String" and not column.has_nulls()
    )


def as_arrow(column: Any) -> Any:
    """The Arrow array behind a column, or `None` if it has none."""
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return column
    if is_instance(column, "polars", "Series"):
        if _is_polars_text(column) or not (column.dtype.is_nested() or "pyarrow" in sys.modules):
            return None
        chunks = [
            chunk.to_arrow() for chunk in column.get_chunks() or [column]
        ]  # `to_arrow` would join them.
        return require("pyarrow", "Reading a nested polars column").chunked_array(chunks)
    if is_instance(column, "pandas", "Series") and getattr(column.dtype, "storage", None) == "pyarrow":
        return sys.modules["pyarrow"].array(column)
    return None


def _tensorflow_source(tensor: Any, name: str) -> Source:
    tf = sys.modules["tensorflow"]
    if isinstance(tensor, tf.RaggedTensor):
        return RaggedSource(_tensorflow_source(tensor.values, name), tensor.row_splits.numpy())
    tensor = tf.convert_to_tensor(tensor)
    on_host = not accelerator_framework(tensor)
    if on_host and tensor.dtype not in (tf.string, tf.bfloat16):
        return DenseSource(np.asarray(memoryview(tensor)), name)  # `numpy()` would copy it.

    def gather(indices: np.ndarray) -> Any:
        with tf.device(tensor.device):
            rows = tf.raw_ops.GatherV2(params=tensor, indices=indices, axis=0)
        return to_portable(rows, name) if on_host else rows

    return GatheredSource(len(tensor), gather)


def dataset_selection(dataset: Any) -> np.ndarray | None:
    """The rows of its table that a Hugging Face dataset has after `filter`, `select` or `shuffle`.

    No public API gives them: indexing the dataset costs 20 µs a row, and `flatten_indices` copies the table.
    """
    indices = dataset._indices
    return None if indices is None else indices.column(0).to_numpy().view(np.int64)


def _dataset_column_source(column: Any, name: str) -> Any:
    dataset = column.source
    if not is_instance(dataset, "datasets", "Dataset") or dataset.format["type"] == "custom":
        return array_source(list(column), name)
    return arrow_source(dataset.data.column(column.column_name), name, selection=dataset_selection(dataset))


def _frame_source(frame: Any, name: str) -> Any:
    """A frame of numbers, or of text, is a matrix. One with both, or with lists, is a dict of columns."""
    if not frame.shape[1]:
        raise ValueError(f"`{name}` is a frame with no columns.")
    # pandas gives a view of a frame that is one block, and a copy of any other. Two rows show which it is.
    head = frame.iloc[:2].to_numpy()
    if not head.dtype.hasobject and np.may_share_memory(head, frame.iloc[:, 0].to_numpy()):
        return DenseSource(frame.to_numpy(), name)
    columns = [array_source(column, f"{name}[{key!r}]") for key, column in frame.items()]
    templates = [to_portable(source.template(), name) for source in leaves(tuple(columns))]
    is_flat = all(isinstance(template, np.ndarray) and template.ndim == 1 for template in templates)
    kinds = {
        "f" if template.dtype.kind in "biu" else template.dtype.kind for template in templates if is_flat
    }
    if len(kinds) != 1 or len(templates) != len(columns):
        if not frame.columns.is_unique:
            raise ValueError(f"`{name}` has several columns of one name. Rename them.")
        return dict(zip(frame.columns, columns, strict=True))
    dtype = np.result_type(*templates)
    for (key, column), template in zip(frame.items(), templates, strict=True):
        if dtype.kind == "f" and template.dtype.kind in "iu" and len(frame):
            _check_exact(column, f"{name}[{key!r}]")

    def gather(indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), len(columns)), dtype)
        for position, source in enumerate(columns):
            values = source.take(indices)
            rows[:, position] = values if type(values) is np.ndarray else to_portable(values, name)
        return rows

    return GatheredSource(len(frame), gather)


def _check_exact(integers: Any, name: str) -> None:
    """Integers that join a matrix of floats must survive float32, which JAX and Keras make of it."""
    if (largest := max(int(integers.max()), -int(integers.min()))) > 2**24:
        raise ValueError(
            f"`{name}` has integers as large as {largest}, which could change in one matrix with the frame's "
            "floats. Pass `dict(frame)` to keep each column's dtype, or cast the column to floats yourself."
        )
