"""Tables of every library behind two interfaces: columns read in any order, or a stream of blocks."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance, require
from preproc.data.array_sources import array_source, as_arrow, common_length, dataset_selection, rows_by_name
from preproc.data.arrow_columns import arrow_source
from preproc.data.batches import taken_in
from preproc.data.nulls import missing_value
from preproc.data.parquet import ParquetStream
from preproc.data.sources import GatheredSource
from preproc.data.table_streams import ArrowDatasetStream, DatasetsStream, RayStream, TableStream, column_name

_KINDS = (
    ("datasets", "Dataset", "IterableDataset"),
    ("pyarrow", "Table", "RecordBatch"),
    ("pyarrow.dataset", "Dataset"),
    ("pyarrow.parquet", "ParquetFile"),
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("ray.data", "Dataset", "DataIterator"),
)


def is_table(source: Any) -> bool:
    """Whether `source` is a table, or the path of one."""
    if isinstance(source, (str, os.PathLike)):
        return (
            isinstance(source, os.PathLike) or source.endswith((".parquet", ".pq")) or os.path.isdir(source)
        )
    return any(is_instance(source, *kind) for kind in _KINDS)


def column_names(table: Any) -> list[Any]:
    """The names of the columns of a table in memory, or of a dict."""
    if isinstance(table, Mapping):
        return list(table)
    return list(table.column_names if hasattr(table, "column_names") else table.columns)


def open_table(source: Any) -> "Columns | TableStream":
    """The interface for a source."""
    paths = source if isinstance(source, (list, tuple)) and source else [source]
    if all(isinstance(path, (str, os.PathLike)) for path in paths) or is_instance(
        source, "pyarrow.parquet", "ParquetFile"
    ):
        require("pyarrow", "Reading Parquet")
        return ParquetStream(list(paths))
    if is_instance(source, "pyarrow.dataset", "Dataset"):
        return ArrowDatasetStream(source)
    if is_instance(source, "ray.data", "Dataset", "DataIterator"):
        return RayStream(source)
    if is_instance(source, "datasets", "IterableDataset"):
        return DatasetsStream(source)
    if is_instance(source, "datasets", "Dataset"):
        return _DatasetColumns(source)
    if is_instance(source, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise TypeError(f"`source` has the splits {list(source)}. Pass one of them, such as source['train'].")
    if is_table(source) or isinstance(source, Mapping):
        return Columns(source)
    raise TypeError(
        f"`source` is of type {type(source).__name__}. Pass a Hugging Face or Ray dataset, an Arrow table, a "
        "pandas or polars frame, a dict of columns, or the path of Parquet files."
    )


class Columns:
    """A table whose rows can be read in any order."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def names(self) -> list[Any]:
        return column_names(self._table)

    def sources(self, fills: dict[Any, Any]) -> tuple[dict[Any, Any], int]:
        """A source for each column in `fills`, which has its fill value or `None`, and their length."""
        sources = {name: self._source(name, fill) for name, fill in fills.items()}
        return sources, common_length(rows_by_name(sources, "source"))

    def _source(self, key: Any, fill: Any) -> Any:
        column, name = self._table[key], column_name(key)
        if (arrow := as_arrow(column)) is not None:
            return arrow_source(arrow, name, fill=fill)
        if len(missing := _missing_rows(column)) and fill is None:
            raise missing_value(name, missing[0])
        # Among objects, only Arrow reads dicts as a struct, and fills the nulls within lists.
        has_objects = str(getattr(column, "dtype", "object")) == "object"
        if len(missing) or (has_objects and (fill is not None or isinstance(next(iter(column), None), dict))):
            arrow = require("pyarrow", f"Reading `{name}`").array(column, from_pandas=True)
            return arrow_source(arrow, name, fill=fill)
        return array_source(column, name)


def _missing_rows(column: Any) -> Any:
    """In a pandas table NaN is a null too: it is what `None` becomes in a column of numbers."""
    if is_instance(column, "pandas", "Series"):
        return np.flatnonzero(column.isna())
    return column.is_null().arg_true() if is_instance(column, "polars", "Series") else ()


class _DatasetColumns(Columns):
    """A Hugging Face dataset, read from its Arrow table. Only columns that it computes go through its API."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._is_computed = dataset.format["type"] == "custom"
        self._last: tuple[Any, Any] = (None, None)

    def names(self) -> list[Any]:
        return list(self._table[:1]) if self._is_computed else super().names()

    def _source(self, key: Any, fill: Any) -> Any:
        dataset, name = self._table, column_name(key)
        if self._is_computed:
            source = GatheredSource(
                len(dataset), lambda indices: taken_in(self._rows(indices)[key], name, copy=True)
            )
        elif getattr(dataset.features[key], "decode", False):  # Images and the like.
            decoded = dataset.with_format("numpy", columns=[key])
            source = GatheredSource(
                len(dataset), lambda rows: taken_in(decoded[rows.tolist()][key], name, copy=False)
            )
        else:
            return arrow_source(
                dataset.data.column(key), name, selection=dataset_selection(dataset), fill=fill
            )
        source.is_regular = False
        return source

    def _rows(self, indices: np.ndarray) -> Any:
        """All columns of a batch come from one call of the dataset's transform, which may be random."""
        last = self._last
        if last[0] is not indices:
            self._last = last = indices, self._table[indices.tolist()]
        return last[1]
