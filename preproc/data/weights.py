"""Sample weights from class weights, and the product of two kinds of weight."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged, map_values
from preproc.arrays.structure import leaves, map_named, with_leaves
from preproc.data.sources import IndexedSource, reader
from preproc.data.sparse import Sparse

LABEL_PADDING = -100
_ROWS_IN_A_BLOCK = 4096


class ClassWeights:
    """Turns labels into weights: one table for a single output, or one for each output."""

    def __init__(self, class_weight: Any) -> None:
        if not isinstance(class_weight, (Mapping, tuple, list)) or not len(class_weight):
            raise ValueError(
                f"`class_weight` is {class_weight!r}. Give a dict from each label to its weight."
            )
        self._given = class_weight
        self._tables: list[_Table | None] | None = None

    def learn_from(self, sources: Any, rows: int) -> None:
        """Reads all labels, to settle which outputs are one-hot, and to refuse a label with no weight now."""
        if sources is None or any(isinstance(source, IndexedSource) for source in leaves(sources)):
            return
        read = reader(sources)
        for start in range(0, rows, _ROWS_IN_A_BLOCK):
            y = read(np.arange(start, min(start + _ROWS_IN_A_BLOCK, rows)))
            for table, labels in zip(self._tables_for(y), leaves(y), strict=True):
                if table:
                    table.learn(_host(labels))

    def __call__(self, y: Any) -> Any:
        """The weights of a batch's labels, in the structure of `y`."""
        if y is None:
            raise ValueError("`class_weight` needs labels, but there is no `y`.")
        pairs = zip(self._tables_for(y), leaves(y), strict=True)
        weights = [
            table(_host(labels)) if table else np.ones(labels.shape[0], np.float32) for table, labels in pairs
        ]
        return with_leaves(y, weights)

    def _tables_for(self, y: Any) -> list["_Table | None"]:
        if self._tables is None:
            self._tables = _match(self._given, y, "y")
        return self._tables


def _host(array: Any) -> Any:
    return array.to_dense() if isinstance(array, Sparse) else to_portable(array, "y")


def _match(given: Any, y: Any, name: str) -> list["_Table | None"]:
    """The table of each output. An output that `given` does not name has none."""
    if given is None:
        return [None] * len(leaves(y))
    by_key = given if isinstance(given, Mapping) else dict(enumerate(given))
    if all(
        isinstance(weight, Real) or (np.ndim(weight) == 0 and hasattr(weight, "dtype"))
        for weight in by_key.values()
    ):
        if len(leaves(y)) > 1:
            raise ValueError(
                f"`class_weight` is one flat dict, but `{name}` has {len(leaves(y))} outputs. Give a dict of "
                "weights for each output, under the keys or positions that `y` has."
            )
        return [_Table(by_key, name)]
    outputs = y if isinstance(y, Mapping) else dict(enumerate(y)) if isinstance(y, tuple) else {}
    if unknown := [key for key in by_key if key not in outputs]:
        raise ValueError(
            f"`class_weight` has no number for {unknown[0]!r}, nor is that an output of `{name}`. "
            f"Its outputs are {list(outputs) or 'one array'}."
        )
    return [t for key, item in outputs.items() for t in _match(by_key.get(key), item, f"{name}[{key!r}]")]


class _Table:
    """The weights of one output's labels."""

    def __init__(self, weights: Mapping[Any, Any], name: str) -> None:
        self._name, self._weights = name, {LABEL_PADDING: 0.0, **weights}
        self._one_hot: bool | None = None
        self._is_column = False
        if not np.isfinite(list(self._weights.values())).all():
            raise ValueError(f"`class_weight` for `{name}` has a weight that is not finite: {dict(weights)}.")

    def learn(self, labels: Any) -> None:
        values = getattr(labels, "flat_values", labels)
        self._one_hot = self._one_hot is not False and self._looks_one_hot(values)
        self._is_column = values.ndim > 1 and values.shape[-1] == 1
        self(labels)

    def __call__(self, labels: Any) -> Any:
        if self._one_hot is None:
            self.learn(labels)
        return map_values(self._lookup, labels)

    def _looks_one_hot(self, labels: np.ndarray) -> bool:
        """Rows that sum to 1 are one-hot. Integers could be a label a token too, so the classes must fit."""
        if labels.ndim < 2 or labels.shape[-1] < 2 or labels.dtype.hasobject or (labels < 0).any():
            return False
        sums = labels.sum(axis=-1, dtype=np.float64)
        is_padding = (sums == 0) & (labels.ndim > 2)
        has_classes = labels.dtype.kind not in "iu" or any(
            key in self._weights for key in (2, labels.shape[-1] - 1)
        )
        return has_classes and bool(((abs(sums - 1) < 1e-2) | is_padding).all())

    def _lookup(self, labels: np.ndarray) -> np.ndarray:
        if self._one_hot:
            if not self._looks_one_hot(labels):
                raise ValueError(
                    f"`{self._name}` began with one-hot rows, but now has others, so `class_weight` cannot "
                    "tell its classes. Give `sample_weight` in its place."
                )
            labels = labels.argmax(axis=-1)
        elif self._is_column and labels.shape[-1] == 1:
            labels = labels[..., 0]
        classes, positions = np.unique(labels, return_inverse=True)
        try:
            weights = np.array([self._weights[label] for label in classes.tolist()], np.float32)
        except KeyError as error:
            raise ValueError(
                f"`{self._name}` has the label {error.args[0]!r}, which has no weight in `class_weight`. "
                "Give every label one."
            ) from None
        return weights[positions].reshape(labels.shape)


def multiplied(weights: Any, others: Any) -> Any:
    """The product of two parts of a batch. A single array applies to each output, and a row to its tokens."""
    if weights is None or others is None:
        return others if weights is None else weights
    if not isinstance(others, (dict, tuple)):
        return map_named(
            lambda leaf, name: _product(_host(leaf), _host(others), name), weights, "sample_weight"
        )
    if not isinstance(weights, (dict, tuple)):
        return multiplied(others, weights)
    check_same_outputs(weights, others)
    if isinstance(weights, dict):
        return {key: multiplied(item, others[key]) for key, item in weights.items()}
    return tuple(map(multiplied, weights, others))


def check_same_outputs(y: Any, sample_weight: Any) -> None:
    """Refuses weights for several outputs that are not those of `y`."""
    outputs, weighted = (
        set(part if isinstance(part, Mapping) else range(len(part))) for part in (y, sample_weight)
    )
    if outputs != weighted:
        raise ValueError(
            f"`sample_weight` is for the outputs {sorted(weighted, key=str)}, but `y` has "
            f"{sorted(outputs, key=str)}. Give one array for each output, or a single one for all."
        )


def _product(first: Any, second: Any, name: str) -> Any:
    if len(second.shape) > len(first.shape) or (isinstance(second, Ragged) and not isinstance(first, Ragged)):
        first, second = second, first
    if isinstance(first, Ragged):
        if isinstance(second, Ragged) and np.array_equal(first.row_splits, second.row_splits):
            return Ragged.unchecked(_product(first.values, second.values, name), first.row_splits)
        if isinstance(second, np.ndarray) and second.size == len(first):
            per_value = second.ravel().repeat(first.row_lengths())
            return Ragged.unchecked(_product(first.values, per_value, name), first.row_splits)
    elif all(1 in pair or pair[0] == pair[1] for pair in zip(first.shape, second.shape, strict=False)):
        dtype = np.result_type(
            np.float32, *(part.dtype for part in (first, second) if part.dtype.kind == "f")
        )
        return np.multiply(
            first, second.reshape(second.shape + (1,) * (first.ndim - second.ndim)), dtype=dtype
        )
    raise ValueError(
        f"`{name}` does not match the weights of the labels: their shapes are {first.shape} and "
        f"{second.shape}. Give one weight for each row, or for each label."
    )
