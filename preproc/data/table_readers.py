"""Cutting a table into batches of columns: in any order where it can be, else through a bounded window."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from preproc.data.arrow_columns import arrow_source
from preproc.data.order import BATCHES_IN_A_POOL, BatchOrder, random_state
from preproc.data.progress import Position
from preproc.data.sources import bucket_lengths, reader
from preproc.data.table_streams import Blocks, TableStream, column_name
from preproc.data.tables import Columns

# The default shuffle buffer stops growing here. Reading takes up to four times as much while it turns over.
MAX_WINDOW_BYTES = 32 << 20

ColumnBatches = Iterator[tuple[dict[Any, Any], np.ndarray]]
"""The columns of each batch, and the numbers that its rows have in the table."""


class ColumnReader:
    """Reads a table in any order, as `ArrayAdapter` reads arrays."""

    def __init__(self, table: Columns, fills: dict[Any, Any], bucket_by: Any) -> None:
        self.sources, self.rows = table.sources(fills)
        self._lengths = bucket_lengths(self.sources, bucket_by, self.rows)

    def read(self, order: BatchOrder, start: Position) -> ColumnBatches:
        take = reader(self.sources)
        batches = order.batches(self.rows, random_state(order.seed, start.epoch), self._lengths)
        return ((take(indices), indices) for indices in itertools.islice(batches, start.step, None))


class WindowReader:
    """Reads a stream. It fills a window, gives a random half of it as batches, and fills it again.

    Every shard draws the same windows, and takes its own part of each.
    """

    def __init__(
        self,
        table: TableStream,
        fills: dict[Any, Any],
        bucket_by: Any,
        buffer_rows: int | None,
        measure: bool,
    ) -> None:
        self._table, self._fills, self._bucket_by, self._buffer_rows = table, fills, bucket_by, buffer_rows
        self._widths = {column: table.widths(column, fill, measure) for column, fill in fills.items()}
        self.rows = table.rows
        self.sources = self._sources(sys.modules["pyarrow"].Table.from_batches([], table.schema()), None)
        if not isinstance(bucket_by, (bool, str, type(None))):
            raise ValueError("`bucket_by_length` must be True or the name of a column for a stream.")
        bucket_lengths(self.sources, bucket_by, 0)

    def _sources(self, window: Any, numbers: np.ndarray | None) -> dict[Any, Any]:
        return {
            key: arrow_source(
                window.column(key), column_name(key), fill=fill, widths=self._widths[key], numbers=numbers
            )
            for key, fill in self._fills.items()
        }

    def read(self, order: BatchOrder, start: Position) -> ColumnBatches:
        skipped = 0
        for turn, (window, numbers, chosen) in enumerate(self._windows(order, start.epoch)):
            sources = self._sources(window, numbers)
            lengths, take = bucket_lengths(sources, self._bucket_by, len(numbers)), reader(sources)
            random = random_state(order.seed, start.epoch, turn + 1)
            for positions in order.batches(len(chosen), random, None if lengths is None else lengths[chosen]):
                if skipped < start.step:
                    skipped += 1
                else:
                    rows = chosen[positions]
                    yield take(rows), numbers[rows]
            del window, sources, take

    def _windows(self, order: BatchOrder, epoch: int) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each window, the numbers of its rows, and the rows to give from it. Only the last has a rest."""
        stride, mixes = order.batch_size * order.count, order.shuffle is True
        # The last window must have a whole step, from which to even out the shards.
        held = stride if order.count > 1 else 0
        wanted = (self._buffer_rows or self._table.default_buffer) if mixes else 0
        wanted = max(wanted, stride + held, BATCHES_IN_A_POOL * stride if self._bucket_by else 0)
        most_bytes = sys.maxsize if self._buffer_rows else MAX_WINDOW_BYTES
        random = random_state(order.seed, epoch)
        tables, numbers, rows, size = [], [], 0, 0
        for table, first in _pieces(self._table.blocks(list(self._fills), epoch, random if mixes else None)):
            while len(table):
                room = wanted - rows if mixes or self._bucket_by else len(table)
                piece, table = table.slice(0, room), table.slice(min(room, len(table)))
                tables.append(piece)
                numbers.append(np.arange(first, first + len(piece)))
                first, rows, size = first + len(piece), rows + len(piece), size + piece.nbytes
                if rows < wanted and (size < most_bytes or rows < stride + held):
                    continue
                window, all_numbers = _joined(tables), np.concatenate(numbers)
                given = max(stride, (rows - max(held, rows // 2 if mixes else 0)) // stride * stride)
                chosen = random.permutation(rows) if mixes else np.arange(rows)
                yield window, all_numbers, chosen[:given]
                kept = window.take(chosen[given:]) if mixes else window.slice(given)
                tables, numbers, rows, size = [kept], [all_numbers[chosen[given:]]], len(kept), kept.nbytes
                del window, kept
        if rows:
            yield _joined(tables), np.concatenate(numbers), np.arange(rows)


def _pieces(blocks: Blocks) -> Blocks:
    """Blocks that are small beside a window, with no type that Arrow cannot `take` from."""
    pa = sys.modules["pyarrow"]
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    for table, first in blocks:
        if any(kind in plain for kind in table.schema.types if not isinstance(kind, pa.BaseExtensionType)):
            table = table.cast(pa.schema([(f.name, plain.get(f.type, f.type)) for f in table.schema]))
        step = max(1, len(table) * (MAX_WINDOW_BYTES // 8) // (table.nbytes + 1))
        for start in range(0, len(table), step):
            yield table.slice(start, step), first + start


def _joined(tables: list[Any]) -> Any:
    """One table in one chunk. It empties the list, so that the pieces can be freed."""
    pa = sys.modules["pyarrow"]
    try:
        window = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"A column of `source` changes its type: {error}") from error
    tables.clear()
    return window.combine_chunks()
