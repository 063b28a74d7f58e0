"""Parquet files as a stream of blocks, read a few pages at a time."""

import glob
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from preproc.data.table_streams import Blocks, TableStream, column_name

BLOCK_BYTES = 1 << 20
MAX_BLOCK_ROWS = 8192
# A shuffled pass reads this many row groups by turns, so that files sorted by label or source get mixed.
GROUPS_READ_AT_ONCE = 8


class _File(NamedTuple):
    """A file, and the columns that its folder names (`year=2020/`). A `ParquetFile` has no filesystem."""

    source: Any
    filesystem: Any
    metadata: Any
    partition: dict[str, Any]

    def open(self) -> Any:
        import pyarrow.parquet as pq

        if self.filesystem is None:
            return self.source
        # Without a `buffer_size`, Arrow reads a row group's column whole, however large it is.
        stream = self.filesystem.open_input_file(self.source)
        return pq.ParquetFile(stream, metadata=self.metadata, buffer_size=1 << 16, pre_buffer=False)


class _Group(NamedTuple):
    file: _File
    number: int
    first_row: int


def _files(source: Any) -> Iterator[_File]:
    import pyarrow as pa
    import pyarrow.dataset as ds

    if not isinstance(source, (str, os.PathLike)):
        yield _File(source, None, source.metadata, {})
        return
    path, options = os.path.expanduser(source), {}
    found: Any = path
    if os.path.isdir(path):
        found, options = _in_folder(Path(path)), {"partitioning": "hive", "partition_base_dir": path}
    elif "://" in path:
        options = {"partitioning": "hive"}
    elif not os.path.exists(path):
        found = sorted(glob.glob(path, recursive=True))
    if not found:
        raise FileNotFoundError(f"`source` is {path!r}, where there is no Parquet file.")
    try:
        for fragment in ds.dataset(found, format="parquet", **options).get_fragments():
            partition = ds.get_partition_keys(fragment.partition_expression)
            yield _File(fragment.path, fragment.filesystem, fragment.metadata, partition)
    except pa.ArrowInvalid as error:
        raise ValueError(f"`source` is {path!r}, which cannot be read as Parquet: {error}") from error


def _in_folder(folder: Path) -> list[str]:
    """The files with a Parquet suffix, or failing that, all files. Writers mark their own with . or _."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    return list(map(str, [path for path in paths if path.suffix in (".parquet", ".pq")] or paths))


class ParquetStream(TableStream):
    """Files, folders, glob patterns and URIs, as one table."""

    default_buffer = 1_000_000
    _is_stored = True

    def __init__(self, sources: list[Any]) -> None:
        import pyarrow as pa

        self._groups: list[_Group] = []
        rows, schemas = 0, []
        for file in (file for source in sources for file in _files(source)):
            schema = file.metadata.schema.to_arrow_schema()
            extra = [
                (key, pa.scalar(value).type)
                for key, value in file.partition.items()
                if key not in schema.names
            ]
            schemas.append(pa.schema([*schema, *extra]))
            for number in range(file.metadata.num_row_groups):
                self._groups.append(_Group(file, number, rows))
                rows += file.metadata.row_group(number).num_rows
        self.rows = rows
        try:
            self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(f"The files of `source` disagree on a column's type: {error}") from error

    def blocks(self, columns: list[str], epoch: int, random: np.random.RandomState | None) -> Blocks:
        order = range(len(self._groups)) if random is None else random.permutation(len(self._groups))
        waiting = (self._read(self._groups[index], columns) for index in order)
        reading = deque(islice(waiting, 1 if random is None else GROUPS_READ_AT_ONCE))
        while reading:
            if (block := next(reading[0], None)) is None:
                reading.popleft()
                reading.extend(islice(waiting, 1))
            else:
                yield block
                reading.rotate(-1)

    def _read(self, group: _Group, columns: list[str]) -> Blocks:
        import pyarrow as pa

        file, first, metadata = (
            group.file.open(),
            group.first_row,
            group.file.metadata.row_group(group.number),
        )
        in_file = set(file.schema_arrow.names)
        if missing := [
            column for column in columns if column not in in_file and column not in group.file.partition
        ]:
            raise ValueError(f"`{column_name(missing[0])}` is missing from the file {group.file.source}.")
        stored = [column for column in columns if column in in_file]
        schema = pa.schema([self._schema.field(column) for column in columns])
        for batch in file.iter_batches(
            _block_rows(metadata, stored), [group.number], stored, use_threads=False
        ):
            arrays = [
                batch.column(column)
                if column in in_file
                else pa.repeat(group.file.partition[column], len(batch))
                for column in columns
            ]
            yield pa.Table.from_arrays(arrays, schema=schema), first
            first += len(batch)


def _block_rows(group: Any, columns: list[str]) -> int:
    """How many rows of a row group make about `BLOCK_BYTES`. Numbers may grow much as they are read."""
    size, prefixes = 1, tuple(f"{column}." for column in columns)
    for chunk in map(group.column, range(group.num_columns)):
        if f"{chunk.path_in_schema}.".startswith(prefixes):
            size += max(chunk.total_uncompressed_size, 8 * chunk.num_values)
    return max(1, min(MAX_BLOCK_ROWS, group.num_rows * BLOCK_BYTES // size))
