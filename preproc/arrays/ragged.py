"""`Ragged`: rows of different lengths, as flat values and the positions where rows split."""

from itertools import pairwise
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.frameworks import is_tf

_LONG_ROW, _MANY_VALUES = 32, 2**15


class Ragged:
    """Rows of different lengths. Row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    It holds NumPy arrays eagerly and TF tensors in a graph, so a portable step reads it the same way in both.

    Args:
        values: The rows, end to end: an array, or another `Ragged` for deeper nesting.
        row_splits: Integers that rise from 0 to the number of values.

    >>> rows = preproc.Ragged([5, 6, 7], [0, 2, 3])
    >>> rows.to_list()
    [[5, 6], [7]]
    >>> rows.with_values(rows.values + 1).to_dense(pad_value=0).tolist()
    [[6, 7], [8, 0]]
    """

    __slots__ = ("row_splits", "values")
    values: Any
    row_splits: Any

    def __init__(self, values: Any, row_splits: Any) -> None:
        values = values if isinstance(values, Ragged) else ops.asarray(values)
        self.values = native(values) if isinstance(values, np.ndarray) else values
        row_splits = ops.asarray(row_splits)
        if ops.rank(row_splits) != 1 or "int" not in ops.dtype(row_splits) or row_splits.shape[0] == 0:
            raise ValueError("`row_splits` must be a non-empty rank-1 array of integers, such as [0, 2, 3].")
        splits = ops.cast(row_splits, "int64")
        ends_meet = ops.equal(splits[0], 0) & ops.equal(splits[-1], ops.size(self.values, 0))
        self.row_splits = ops.checked(
            splits,
            ends_meet & ops.all(splits[1:] >= splits[:-1]),
            "`row_splits` must start at 0, never fall, and end at the number of values.",
        )

    @classmethod
    def unchecked(cls, values: Any, row_splits: Any) -> "Ragged":
        """Wraps arrays that are known to be right, with int64 splits, at no cost."""
        ragged = cls.__new__(cls)
        ragged.values, ragged.row_splits = values, row_splits
        return ragged

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any) -> "Ragged":
        """Cuts `values` into rows of the given lengths."""
        return cls(values, ops.splits_from_lengths(row_lengths))

    @classmethod
    def from_dense(cls, dense: Any, row_lengths: Any = None) -> "Ragged":
        """The rows of an array of rank 2 or more, each cut to its entry in `row_lengths` if that is given."""
        rows, width = ops.size(dense, 0), ops.size(dense, 1)
        if row_lengths is not None:
            keep = ops.arange(width) < ops.cast(row_lengths, "int64")[:, None]
            return cls.from_row_lengths(ops.boolean_mask(dense, keep), row_lengths)
        inner = [ops.size(dense, axis) for axis in range(2, ops.rank(dense))]
        return cls.unchecked(ops.reshape(dense, [rows * width, *inner]), ops.arange(rows + 1) * width)

    @property
    def flat_values(self) -> Any:
        """The innermost values."""
        return self.values.flat_values if isinstance(self.values, Ragged) else self.values

    @property
    def dtype(self) -> Any:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The static shape, with `None` for each ragged or unknown axis."""
        splits = self.row_splits.shape[0]
        return (None if splits is None else splits - 1, None, *self.values.shape[1:])

    def nrows(self) -> Any:
        """The number of rows."""
        return ops.size(self.row_splits, 0) - 1

    def row_lengths(self) -> Any:
        """The length of each row, as int64."""
        return self.row_splits[1:] - self.row_splits[:-1]

    def with_values(self, values: Any) -> "Ragged":
        """The same rows over other values."""
        return Ragged(values, self.row_splits)

    def map_values(self, function: Any) -> "Ragged":
        """The same rows over `function(flat_values)`, which must keep the number of values."""
        inner = map_values(function, self.values)
        if isinstance(inner, np.ndarray) and inner.shape[:1] != self.values.shape[:1]:
            raise ValueError(
                f"`function` made values of the shape {inner.shape} from {self.values.shape}. To change the "
                "rows' lengths, use `Ragged.from_row_lengths`."
            )
        return Ragged.unchecked(inner, self.row_splits)

    def to_dense(self, pad_value: Any = 0, width: Any = None) -> Any:
        """Pads or cuts each row to `width`, by default that of the longest row."""
        values = self.values.to_dense(pad_value) if isinstance(self.values, Ragged) else self.values
        lengths = self.row_lengths()
        columns = ops.arange(ops.max(lengths, initial=0) if width is None else width)
        inner = [ops.size(values, axis) for axis in range(1, ops.rank(values))]
        padded = ops.concatenate([values, ops.full([1, *inner], pad_value, ops.dtype(values))])
        index = ops.where(
            columns < lengths[:, None], self.row_splits[:-1, None] + columns, self.row_splits[-1]
        )
        return ops.take(padded, index)

    def to_list(self) -> list[Any]:
        """The rows as nested Python lists."""
        if is_tf(self.row_splits):
            raise TypeError("A graph has no lists. Return the Ragged itself, or use written_in='python'.")
        if isinstance(self.values, np.ndarray) and len(self.values) > _MANY_VALUES + _LONG_ROW * len(self):
            # One list of all the values would be built, walked by the garbage collector, and copied.
            return [self.values[start:end].tolist() for start, end in pairwise(self.row_splits.tolist())]
        values = self.values.to_list() if isinstance(self.values, Ragged) else self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.row_splits.tolist())]

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __repr__(self) -> str:
        return f"Ragged(values={self.values!r}, row_splits={self.row_splits!r})"


def native(array: np.ndarray) -> np.ndarray:
    """`array` in this machine's byte order, the only one that kernels and frameworks read."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def map_values(function: Any, array: Any) -> Any:
    """Applies `function` to a dense array, or to the innermost values of a ragged one."""
    return array.map_values(function) if isinstance(array, Ragged) else function(array)


def row_of(array: Any, flat_index: int) -> int:
    """The outermost row of an eager array that holds the `flat_index`-th scalar, for error messages."""
    if isinstance(array, Ragged):
        return int(np.searchsorted(array.row_splits, row_of(array.values, flat_index), side="right")) - 1
    return (
        flat_index // max(1, int(np.prod(array.shape[1:]))) if isinstance(array, np.ndarray) else flat_index
    )
