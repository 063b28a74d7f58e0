"""Tables that can only be read in order, as streams of Arrow blocks."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance
from preproc.data.arrow_columns import Widths, declared_widths, measured_widths
from preproc.data.nulls import without_nulls

Blocks = Iterator[tuple[Any, int]]
"""Arrow tables, each with the number that its first row has in the whole source."""


def column_name(key: Any) -> str:
    """What errors call a column."""
    return f"source[{key!r}]"


class TableStream:
    """A table that is read from start to end in each epoch."""

    rows: int | None = None
    # How many rows are mixed by default. A slow source must make that many before the first batch.
    default_buffer = 10_000
    is_shard = False
    # Whether a pass only reads, and runs none of the user's code.
    _is_stored = False
    _schema: Any = None

    def _tables(self, columns: list[str] | None, epoch: int | None) -> Iterator[Any]:
        """The Arrow tables of one pass, with at least `columns`. Without an `epoch`, in stored order."""
        raise NotImplementedError

    def _first_table(self) -> Any:
        return next((table for table in self._tables(None, None) if table.num_rows), None)

    @property
    def knows_schema(self) -> bool:
        return self._schema is not None

    def schema(self) -> Any:
        """The Arrow schema: the one that the source declares, or else that of its first rows."""
        if self._schema is None:
            if (first := self._first_table()) is None:
                raise ValueError("`source` has no rows and no schema, so its columns are unknown.")
            self._schema = first.schema
        return self._schema

    def names(self) -> list[str]:
        return self.schema().names

    def widths(self, column: str, fill: Any, measure: bool) -> Widths:
        """What is certain about the lengths of a column's lists. With `measure`, it may read the column."""
        kind, name = self.schema().field(column).type, column_name(column)
        if not (measure and self._is_stored):
            return declared_widths(kind)
        arrays = (
            without_nulls(table.column(0).chunks, name, fill, numbers=range(first, first + len(table)))
            for table, first in self.blocks([column], 0, None)
        )
        return measured_widths(kind, chain.from_iterable(arrays))

    def blocks(self, columns: list[str], epoch: int, random: np.random.RandomState | None) -> Blocks:
        """One pass. With `random`, the source may give its parts in another order in each epoch."""
        first = 0
        for table in self._tables(columns, epoch if random else None):
            if table.num_rows:
                if missing := [column for column in columns if column not in table.column_names]:
                    raise ValueError(f"`{column_name(missing[0])}` is missing from row {first} on.")
                yield table.select(columns), first
                first += table.num_rows


class DatasetsStream(TableStream):
    """A Hugging Face `IterableDataset`."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._schema = dataset.features.arrow_schema if dataset.features else None

    def _tables(self, columns: list[str] | None, epoch: int | None) -> Iterator[Any]:
        # Asked for Arrow, a dataset of Python rows converts each alone, and fails on an empty list or a
        # null. No public attribute tells the two kinds apart.
        is_arrow = bool(self._dataset._ex_iterable.iter_arrow)
        dataset = self._dataset if columns is None else self._dataset.select_columns(columns)
        dataset = dataset.with_format("arrow" if is_arrow else None)
        dataset.set_epoch(self._dataset.epoch + (epoch or 0))  # On our copy. It reorders the shards.
        for batch in dataset.iter(batch_size=4096 if is_arrow else 256):
            yield batch if is_arrow else self._to_arrow(batch, strict=columns is not None)

    def _to_arrow(self, batch: dict[str, list[Any]], strict: bool) -> Any:
        """Unless `strict`, a column with no Arrow form becomes nulls: it may be one that nobody reads."""
        pa, arrays = sys.modules["pyarrow"], {}
        for key, values in batch.items():
            try:
                kind = self._schema.field(key).type if self._dataset.features else None
                # Arrow takes lists to any depth, but arrays of one axis alone.
                rows = [row.tolist() if getattr(row, "ndim", 1) > 1 else row for row in values]
                arrays[key] = pa.array(rows, kind)
            except (pa.ArrowException, OverflowError) as error:
                if strict:
                    raise ValueError(
                        f"`{column_name(key)}` is no column of numbers or text: {error}"
                    ) from error
                arrays[key] = pa.nulls(len(values))
        return pa.table(arrays)


class ArrowDatasetStream(TableStream):
    """A `pyarrow.dataset.Dataset`, of any file format, with its filter."""

    _is_stored = True

    def __init__(self, dataset: Any) -> None:
        self._dataset, self._schema, self.rows = dataset, dataset.schema, dataset.count_rows()

    def _tables(self, columns: list[str] | None, epoch: int | None) -> Iterator[Any]:
        options = {"batch_size": 4096, "batch_readahead": 1, "fragment_readahead": 1}
        return map(sys.modules["pyarrow"].table, self._dataset.to_batches(columns=columns, **options))


class RayStream(TableStream):
    """A Ray `Dataset`, or the shard of one that a Ray Train worker gets."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._begun: Iterator[Any] | None = None
        self.is_shard = is_instance(source, "ray.data", "DataIterator")
        self._is_stored = is_instance(source, "ray.data.dataset", "MaterializedDataset")
        schema, self.rows = _known_to_ray(source)
        # A schema of pandas blocks does not say which Arrow types its objects will have.
        if isinstance(schema := getattr(schema, "base_schema", None), sys.modules["pyarrow"].Schema):
            self._schema = schema
        # Finished Arrow blocks are fetched as they are, which spares each epoch the start of Ray's executor.
        self._finished = source.to_arrow_refs() if self._is_stored and self.knows_schema else None

    def _first_table(self) -> Any:
        """Begins the first pass, and keeps it, so that the pipeline does not run twice."""
        tables = (table for table in self._tables(None, None) if table.num_rows)
        first = next(tables, None)
        self._begun = None if first is None else chain([first], tables)
        return first

    def _tables(self, columns: list[str] | None, epoch: int | None) -> Iterator[Any]:
        source, begun, self._begun = self._source, self._begun, None
        if begun:
            return begun
        if self._finished is not None:
            return _fetched(self._finished)
        if not self.is_shard:
            if not self._is_stored and columns and set(columns) != set(self.names()):
                source = source.select_columns(columns)  # Ray pushes this down to the files.
            source = _in_order(source)
        return iter(source.iter_batches(batch_size=None, batch_format="pyarrow"))


def _fetched(references: list[Any]) -> Iterator[Any]:
    """Blocks from Ray's object store. Each travels to this node while the one before it is read."""
    ray = sys.modules["ray"]
    for number, reference in enumerate(references):
        ray.wait(references[number : number + 2], timeout=0)
        yield sys.modules["pyarrow"].table(ray.get(reference))


def _known_to_ray(source: Any) -> tuple[Any, int | None]:
    """The schema and the number of rows, as far as Ray knows them without running anything.

    The public `count()`, and a shard's `schema()`, run the pipeline to find out.
    """
    if hasattr(source, "_coord_actor"):
        ask = source._coord_actor.__ray_call__.remote(lambda actor: actor._base_dataset.schema(False))
        return sys.modules["ray"].get(ask), None
    dataset = getattr(source, "_base_dataset", source)
    return dataset.schema(fetch_if_missing=False), dataset._meta_count()


def _in_order(dataset: Any) -> Any:
    """A copy of the user's dataset that gives its blocks in order, as a seed and a saved position need."""
    dataset = type(dataset).copy(dataset, _deep_copy=True)
    dataset.context.execution_options.preserve_order = True
    return dataset
