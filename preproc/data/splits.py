"""`train_validation_split`: two disjoint sets of rows from arrays of any kind, each in its own type."""

import math
import sys
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance
from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import leaves, map_leaves, map_named
from preproc.arrays.text import object_array
from preproc.data.array_sources import array_source, common_length, is_array
from preproc.data.order import random_state, seed_or_random
from preproc.data.sources import IndexedSource, portable_source, reader
from preproc.data.sparse import Sparse, is_sparse, like_sparse

Rows = slice | np.ndarray


def train_validation_split(
    arrays: Any,
    validation_split: float,
    *,
    shuffle: bool = False,
    stratify: Any = None,
    seed: int | None = None,
) -> tuple[Any, Any]:
    """Splits arrays by rows into `(train, validation)`, each with the structure and the types of `arrays`.

    What can only be indexed, such as an HDF5 dataset, gives views that read it on demand.

    Args:
        arrays: What `ArrayAdapter` takes, tables in memory, and `None`, in any nest of dicts and tuples.
        validation_split: The share of the rows for validation. By default, they are the last.
        shuffle: Picks the rows at random, and mixes each side.
        stratify: A label for each row. Each label then has the same share of both sides, as near as can be.
        seed: Fixes the shuffle.

    >>> (x, y), (x_val, y_val) = preproc.train_validation_split((np.arange(4), list("abcd")), 0.25)
    >>> x, y, x_val, y_val
    (array([0, 1, 2]), ['a', 'b', 'c'], array([3]), ['d'])
    """
    if not isinstance(validation_split, Real) or not 0 < float(validation_split) < 1:
        raise ValueError(f"`validation_split` is {validation_split!r}. Give a number between 0 and 1.")
    lengths: dict[str, int] = {}
    map_named(lambda array, name: lengths.update({name: _length(array, name)}), arrays, "arrays")
    if not lengths:
        raise ValueError("`arrays` holds no array.")
    rows = common_length(lengths)
    # As the fraction that was meant: in floats, 90 * (1 - 0.3) is just under 63.
    kept = math.floor(rows * (1 - Fraction(float(validation_split)).limit_denominator(10**7)))
    if kept in (0, rows):
        raise ValueError(
            f"`validation_split` is {validation_split}, which leaves {kept} of {rows} rows for training and "
            f"{rows - kept} for validation. Neither side may be empty."
        )
    sides: tuple[Rows, Rows] = slice(0, kept), slice(kept, rows)
    if shuffle or stratify is not None:
        order = random_state(seed_or_random(seed)).permutation(rows) if shuffle else np.arange(rows)
        held_out = np.arange(rows) >= kept
        if stratify is not None:
            held_out = _last_of_each_class(_classes(stratify, rows)[order], rows - kept)
        sides = order[~held_out], order[held_out]
    return map_leaves(lambda array: _take(array, sides[0]), arrays), map_leaves(
        lambda array: _take(array, sides[1]), arrays
    )


def _is_table(value: Any) -> bool:
    kinds = ("datasets", "Dataset"), ("pyarrow", "Table", "RecordBatch"), ("polars", "DataFrame")
    return any(is_instance(value, *kind) for kind in kinds)


def _length(array: Any, name: str) -> int:
    if not is_array(array) and not _is_table(array):
        raise TypeError(
            f"`{name}` is of type {type(array).__name__}, which cannot be split by rows. Pass arrays or "
            "tables in memory. Split a stream where it is made."
        )
    if is_instance(array, "torch", "Tensor"):
        return array.size(0)
    return int(array.shape[0]) if hasattr(array, "shape") else len(array)


def _classes(stratify: Any, rows: int) -> np.ndarray:
    """A class number for each row. Labels with several columns, one-hot ones too, are told apart by all."""
    sources = map_named(array_source, stratify, "stratify")
    for source in leaves(sources):
        common_length({"arrays": rows, "stratify": source.rows})
    columns = []
    for labels in leaves(reader(sources)(np.arange(rows))):
        labels = labels.to_dense() if isinstance(labels, Sparse) else to_portable(labels, "stratify")
        if isinstance(labels, Ragged):
            raise ValueError("`stratify` has rows of different lengths. Give one label for each row.")
        columns.append(np.unique(labels, return_inverse=True)[1].reshape(rows, -1))
    codes = np.hstack(columns)
    return codes[:, 0] if codes.shape[1] == 1 else np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def _last_of_each_class(classes: np.ndarray, wanted: int) -> np.ndarray:
    """Marks `wanted` rows. Each class gets its share, and the largest remainders get what is left."""
    counts = np.bincount(classes)
    shares, remainders = np.divmod(counts * wanted, len(classes))
    # Among equals, a class is passed over if it would keep no row for training.
    shares[np.lexsort((shares + 1 >= counts, -remainders))[: wanted - shares.sum()]] += 1
    by_class, held_out = np.argsort(classes, kind="stable"), np.empty(len(classes), bool)
    held_out[by_class] = np.arange(len(classes)) >= (counts.cumsum() - shares).repeat(counts)
    return held_out


def _take(array: Any, rows: Rows) -> Any:
    """Some rows, in the type of `array`. A slice is a view wherever that type has them."""
    indices = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    if is_sparse(array):
        return like_sparse(array_source(array, "arrays").take(indices), array)
    if isinstance(array, Ragged):
        return portable_source(array, "arrays").take(indices)
    if is_instance(array, "pandas", "DataFrame", "Series"):
        return array.iloc[rows]
    if is_instance(array, "tensorflow", "Tensor", "RaggedTensor", "Variable"):
        return sys.modules["tensorflow"].gather(array, indices)
    if is_instance(array, "datasets", "Dataset"):
        return array.select(indices)
    if is_instance(array, "datasets", "Column") and is_instance(array.source, "datasets", "Dataset"):
        return array.source.select(indices)[array.column_name]
    if is_instance(array, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        return array[rows] if isinstance(rows, slice) else array.take(rows)
    if is_instance(array, "torch", "Tensor") and array.is_nested:
        items = array.unbind()
        return sys.modules["torch"].nested.nested_tensor([items[i] for i in indices], layout=array.layout)
    if isinstance(array, (list, range)):
        return array[rows] if isinstance(rows, slice) else [array[index] for index in rows.tolist()]
    if isinstance(array, np.ndarray) or any(is_instance(array, *kind) for kind in _TAKE_INDICES):
        return array[rows]
    return RowsOf(array, indices)


_TAKE_INDICES = (
    ("torch", "Tensor"),
    ("jax", "Array"),
    ("pandas", "Index"),
    ("pandas.api.extensions", "ExtensionArray"),
    ("polars", "Series", "DataFrame"),
)


class RowsOf:
    """Some rows of an array that can only be indexed. They are read when they are asked for."""

    def __init__(self, array: Any, indices: np.ndarray) -> None:
        self._source, self._indices = IndexedSource(array, "arrays"), indices
        if hasattr(array, "shape"):
            self.shape = (len(indices), *array.shape[1:])
            self.dtype = self._source.template().dtype

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, key: Any) -> Any:
        key, *inner = key if isinstance(key, tuple) else (key,)
        chosen = self._indices[key]
        rows = self._source.take(np.atleast_1d(chosen))
        if isinstance(rows, Ragged):
            rows = object_array(np.split(rows.values, rows.row_splits[1:-1]))
        return rows[(slice(None) if chosen.ndim else 0, *inner)]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
