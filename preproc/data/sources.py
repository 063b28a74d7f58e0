"""Sources: arrays that give any of their rows, each read in its own format."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.lists import from_list
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import leaves
from preproc.data.sparse import Sparse


class Source:
    """Rows that can be read in any order. `take` gives new arrays, never views of the user's data."""

    rows: int
    # Whether the dense axes of one row have the same sizes in all.
    is_regular = True

    def take(self, indices: np.ndarray) -> Any:
        """The rows at `indices`, as a leaf of a batch."""
        raise NotImplementedError

    def row_lengths(self) -> np.ndarray | None:
        """The length of each row, if rows are lists or text."""
        return None

    def template(self) -> Any:
        """At most one row, which shows the dtype and the layout that all rows have."""
        return self.take(np.arange(min(1, self.rows)))


def reader(nest: Any) -> Callable[[np.ndarray], Any]:
    """A function from row indices to those rows of each source in `nest`. It walks the nest only once."""
    if nest is None:
        return lambda indices: None
    if isinstance(nest, Source):
        return nest.take
    if isinstance(nest, Mapping):
        fields = [(key, reader(item)) for key, item in nest.items()]
        return lambda indices: {key: read(indices) for key, read in fields}
    items, build = [reader(item) for item in nest], getattr(nest, "_make", tuple)
    return lambda indices: build([read(indices) for read in items])


class DenseSource(Source):
    """A NumPy array, which may be a memory map or a view of another framework's tensor."""

    def __init__(self, array: np.ndarray, name: str) -> None:
        self.array, self.name, self.rows = array, name, len(array)
        # `take` is several times as fast as indexing, but first copies all of a strided array.
        self._contiguous = array.flags.c_contiguous and array.flags.aligned
        self._portable = array.dtype.isnative and array.dtype.kind not in "UST"

    def take(self, indices: np.ndarray) -> Any:
        rows = self.array.take(indices, 0) if self._contiguous else np.ascontiguousarray(self.array[indices])
        return rows if self._portable else to_portable(rows, self.name)

    def row_lengths(self) -> np.ndarray | None:
        if self.array.dtype.kind not in "OUST" or self.array.ndim != 1:
            return None
        return np.fromiter(map(len, self.array), np.int64, self.rows)


def _spans(row_splits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row splits of some rows, and the position that each of their values has among those of all rows."""
    starts = row_splits[indices]
    lengths = row_splits[1:][indices] - starts
    splits = np.zeros(len(indices) + 1, np.int64)
    np.add.accumulate(lengths, out=splits[1:], dtype=np.int64)
    positions = (starts - splits[:-1]).repeat(lengths)
    positions += np.arange(len(positions))
    return splits, positions


class RaggedSource(Source):
    """Rows of different lengths, over a source of their values."""

    def __init__(self, values: Source, row_splits: np.ndarray) -> None:
        self.values, self.row_splits, self.rows = values, row_splits, len(row_splits) - 1

    def take(self, indices: np.ndarray) -> Ragged:
        splits, positions = _spans(self.row_splits, indices)
        return Ragged.unchecked(to_portable(self.values.take(positions), "values"), splits)

    def row_lengths(self) -> np.ndarray:
        return np.diff(self.row_splits)


class SparseSource(Source):
    """A sparse array, grouped by rows."""

    def __init__(self, sparse: Sparse) -> None:
        self.sparse, self.rows = sparse, sparse.shape[0]
        self._capacities: dict[int, int] = {}

    def take(self, indices: np.ndarray) -> Sparse:
        sparse, rows = self.sparse, len(indices)
        splits, positions = _spans(sparse.row_splits, indices)
        if rows not in self._capacities:
            self._capacities[rows] = int(np.sort(self.row_lengths())[::-1][:rows].sum())
        columns, values = sparse.columns.take(positions, 0), sparse.values[positions]
        return Sparse(splits, columns, values, (rows, *sparse.shape[1:]), self._capacities[rows])

    def row_lengths(self) -> np.ndarray:
        return np.diff(self.sparse.row_splits)


class GatheredSource(Source):
    """Rows that another library gathers: a tensor on an accelerator, or TF's strings."""

    def __init__(self, rows: int, gather: Callable[[np.ndarray], Any]) -> None:
        self.rows, self._gather = rows, gather

    def take(self, indices: np.ndarray) -> Any:
        return self._gather(indices)

    def row_lengths(self) -> np.ndarray | None:
        return _lengths_by_reading(self)


class IndexedSource(Source):
    """Anything that can only be indexed, such as an HDF5 dataset. Without a `shape`, it is read by row."""

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.name = array, name
        self.is_regular = hasattr(array, "shape")
        self.rows = array.shape[0] if self.is_regular else len(array)

    def take(self, indices: np.ndarray) -> Any:
        if not self.is_regular:
            return densified(from_list([self.array[i] for i in indices.tolist()], self.name, narrow=False))
        # HDF5 takes only rising indices, and reads a slice much faster than a list.
        rising, order = np.unique(indices, return_inverse=True)
        first = int(rising[0]) if len(rising) else 0
        is_run = not len(rising) or rising[-1] - first == len(rising) - 1
        rows = self.array[slice(first, first + len(rising)) if is_run else rising]
        return to_portable(np.asarray(rows)[order], self.name)

    def row_lengths(self) -> np.ndarray | None:
        return _lengths_by_reading(self)


def _lengths_by_reading(source: Source, block: int = 4096) -> np.ndarray | None:
    if portable_source(to_portable(source.template(), "x"), "x").row_lengths() is None:
        return None
    blocks = np.split(np.arange(source.rows), range(block, source.rows, block))
    return np.concatenate([portable_source(source.take(rows), "x").row_lengths() for rows in blocks])  # type: ignore[misc]


class SelectedSource(Source):
    """Some rows of another source, in any order."""

    def __init__(self, source: Source, selection: np.ndarray) -> None:
        self.source, self.selection, self.rows = source, selection, len(selection)

    def take(self, indices: np.ndarray) -> Any:
        return self.source.take(self.selection[indices])

    def row_lengths(self) -> np.ndarray | None:
        lengths = self.source.row_lengths()
        return None if lengths is None else lengths[self.selection]


def portable_source(array: np.ndarray | Ragged, name: str) -> Source:
    """The source for an array in portable form."""
    if isinstance(array, Ragged):
        return RaggedSource(portable_source(array.values, name), array.row_splits)
    return DenseSource(array, name)


def densified(array: Any) -> Any:
    """Makes each innermost ragged axis dense if all its rows have one length."""
    if not isinstance(array, Ragged):
        return array
    values, lengths = densified(array.values), array.row_lengths()
    if isinstance(values, Ragged) or not len(lengths) or (lengths != lengths[0]).any():
        return Ragged.unchecked(values, array.row_splits)
    return values.reshape(len(lengths), lengths[0], *values.shape[1:])


def bucket_lengths(sources: Any, by: Any, rows: int) -> np.ndarray | None:
    """The length of each row, as `bucket_by_length` asks for it."""
    if by is None or by is False:
        return None
    if isinstance(by, str) and (not isinstance(sources, dict) or by not in sources):
        keys = list(sources) if isinstance(sources, dict) else "no keys"
        raise ValueError(f"`bucket_by_length` is {by!r}, but the inputs have {keys}.")
    if by is True or isinstance(by, str):
        found = (source.row_lengths() for source in leaves(sources if by is True else sources[by]))
        # Dense rows all have one length, and need no sorting.
        return next((lengths for lengths in found if lengths is not None), None)
    lengths = np.asarray(to_portable(by, "bucket_by_length"))
    if lengths.shape != (rows,) or lengths.dtype.kind not in "iuf":
        raise ValueError(
            f"`bucket_by_length` has the shape {lengths.shape}. Give True, the name of an input, or a number "
            f"for each of the {rows} rows."
        )
    return lengths
