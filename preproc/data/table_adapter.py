"""`TableAdapter` and `to_tf_dataset`: the named columns of a table as batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from preproc.data.adapter import Adapter, Read
from preproc.data.batches import Batch, count_rows, for_python
from preproc.data.order import BatchOrder, Shuffle, checked_count
from preproc.data.progress import Position
from preproc.data.signature import UNKNOWN, source_specs
from preproc.data.table_readers import ColumnReader, WindowReader
from preproc.data.tables import Columns, is_table, open_table
from preproc.data.transform import Transform
from preproc.data.weights import multiplied
from preproc.decorator.context import Examples

Names = str | Sequence[str]

# The collators of transformers rename the first two to the last.
_LABEL_NAMES = ("label", "label_ids", "labels")


class MissingColumnError(KeyError, ValueError):
    """A named column is not there."""

    __str__ = ValueError.__str__


class TableAdapter(Adapter):
    """Batches of a table's columns, for any framework. Only the columns that are needed are read.

    A list column is dense if all its rows have one length, and ragged if not. In a stream that cannot be
    measured first, it is ragged unless its type or `output_signature` gives the length.

    Args:
        source: A Hugging Face `Dataset` or `IterableDataset`, an Arrow table, a pandas or polars frame, a
            dict of columns, Parquet (a file, folder, pattern or URI, or a list of them), or a Ray `Dataset`
            or shard.
        columns: The inputs. A name gives an array, a list a dict, a tuple a tuple, and `None` a dict of all
            that are no labels or weights.
        label_cols: The labels, likewise.
        batch_size: The rows in a batch.
        shuffle: `True` draws a new order each epoch: of all rows, or for a stream, within a buffer.
        weight_col: The sample weights.
        collate_fn: Makes the columns of a batch before they are split into inputs and labels, so the names
            may be of columns that it adds. A step gets a dict of columns, any other function a list of rows.
        collate_fn_args: Keyword arguments for `collate_fn`.
        read_columns: The columns to read, if `collate_fn` needs others than those named.
        fill_value: What nulls become: one value, or a dict by column. Without it, a null is an error.
        shuffle_buffer: How many rows of a stream are mixed. By default 10,000, or for Parquet a million, but
            no more than make 32 MB.

    The other options are those of `ArrayAdapter`.

    >>> table = {"ids": [[1], [2, 3], [4]], "label": [0, 1, 0]}
    >>> data = preproc.TableAdapter(table, ["ids"], "label", batch_size=2, shuffle=False)
    >>> next(data.as_numpy())
    ({'ids': [[1], [2, 3]]}, array([0, 1]))
    """

    _order: BatchOrder

    def __init__(
        self,
        source: Any,
        columns: Names | None,
        label_cols: Names | None = None,
        *,
        batch_size: int | None,
        shuffle: Shuffle,
        weight_col: Names | None = None,
        collate_fn: Callable[..., Any] | None = None,
        collate_fn_args: Mapping[str, Any] | None = None,
        read_columns: Sequence[str] | None = None,
        fill_value: Any = None,
        shuffle_buffer: int | None = None,
        steps: int | None = None,
        seed: int | None = None,
        class_weight: Any = None,
        drop_remainder: bool = False,
        transform: Callable[..., Any] | None = None,
        shard: tuple[int, int] | None = None,
        bucket_by_length: Any = False,
        output_signature: Any = None,
        prefetch: int = 2,
    ) -> None:
        super().__init__(
            transform=transform,
            class_weight=class_weight,
            output_signature=output_signature,
            prefetch=prefetch,
        )
        if collate_fn is None and collate_fn_args:
            raise ValueError("`collate_fn_args` is given, but there is no `collate_fn`.")
        if columns is not None and not _listed(columns):
            raise ValueError("`columns` is empty. Name at least one column.")
        if class_weight is not None and label_cols is None and not (transform or collate_fn):
            raise ValueError("`class_weight` needs labels, but there are no `label_cols`.")
        self._table, self._kind = open_table(source), type(source).__name__
        self._columns = columns
        self._labels, self._weights = (
            names if _listed(names) else None for names in (label_cols, weight_col)
        )
        self._collate = None if collate_fn is None else Transform(collate_fn, "collate_fn", collate_fn_args)
        self._runs_ahead |= collate_fn is not None
        self._read_columns, self._fill_value, self._bucket_by = read_columns, fill_value, bucket_by_length
        self._buffer = None if shuffle_buffer is None else checked_count(shuffle_buffer, "shuffle_buffer")
        self._reader: ColumnReader | WindowReader | None = None
        # The first block of a Ray shard comes only once every worker asks, so it is not asked for yet.
        is_ready = isinstance(self._table, Columns) or self._table.knows_schema or not self._table.is_shard
        self._rows = self._opened().rows if is_ready else None
        self._order = BatchOrder(
            self._rows,
            batch_size=batch_size,
            steps=steps,
            shuffle=shuffle,
            seed=seed,
            drop_remainder=drop_remainder,
            shard=shard,
        )
        if isinstance(reader := self._reader, ColumnReader) and self._class_weights and not self._collate:
            self._class_weights.learn_from(_picked(reader.sources, self._labels), reader.rows)
        if is_ready and not self._is_sharded_by_ray() and self._names_new_columns and read_columns is None:
            self._find_collators_columns()

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        """Whether `x` is a table, or the path of one."""
        return is_table(x)

    def _opened(self) -> ColumnReader | WindowReader:
        if self._reader is None:
            present = self._table.names()
            others = _listed(self._labels) + _listed(self._weights)
            named = (present if self._columns is None else _listed(self._columns)) + others
            self._names_new_columns = self._collate is not None and any(name not in present for name in named)
            if self._read_columns is not None:
                named = _listed(self._read_columns)
            elif self._names_new_columns:
                has_inputs = any(name in present for name in _listed(self._columns))
                aliases = _LABEL_NAMES if any(name in _LABEL_NAMES for name in named) else ()
                named = [name for name in present if name in named or name in aliases or not has_inputs]
            self._reader = self._open(named)
        return self._reader

    def _open(self, names: list[Any]) -> ColumnReader | WindowReader:
        table, fill = self._table, self._fill_value
        by_column = isinstance(fill, Mapping)
        check_present([*names, *(fill if by_column else ())], table.names(), "`source`")
        fills = {name: fill.get(name) if by_column else fill for name in names}
        if isinstance(table, Columns):
            return ColumnReader(table, fills, self._bucket_by)
        return WindowReader(
            table, fills, self._bucket_by, self._buffer, measure=self._output_signature is None
        )

    def _find_collators_columns(self) -> None:
        """A collator that makes some of the named columns may need others for that. One batch shows."""
        try:
            self._peek()
        except KeyError:
            if len(self._opened().sources) == len(self._table.names()):
                raise
            self._reader = self._open(self._table.names())
            self._peek()

    def _read(self, start: Position) -> Read:
        for columns, indices in self._opened().read(self._order, start):
            if self._collate is None:
                yield self._split(columns), indices
                continue
            given = dict(columns) if self._collate.is_step else _rows_of(columns)
            batch = self._merged(
                self._collate.apply((given, None, None), Examples(start.epoch, indices)), columns
            )
            if count_rows(batch[1:]) not in (None, count_rows(batch[0])):
                raise ValueError("`collate_fn` changed the number of rows, so it must return the labels too.")
            yield batch, indices

    def _declare(self, tf: Any) -> Batch:
        specs = source_specs(tf, self._opened().sources)
        if self._collate is None:
            return self._split(specs)
        made = self._collate.declare(tf, (specs, None, None))
        return made if made[0] is UNKNOWN else self._merged(made, specs)

    def _split(self, columns: Mapping[Any, Any]) -> Batch:
        inputs = (
            self._other_than_labels(columns) if self._columns is None else _picked(columns, self._columns)
        )
        return inputs, _picked(columns, self._labels), _picked(columns, self._weights)

    def _other_than_labels(self, columns: Mapping[Any, Any]) -> dict[Any, Any]:
        taken = _listed(self._labels) + _listed(self._weights)
        return {name: column for name, column in columns.items() if name not in taken}

    def _merged(self, collated: Batch, read: dict[Any, Any]) -> Batch:
        """Splits what a collator made. A label or weight that it does not return comes from the table."""
        x, y, weights = collated
        made = dict(x) if isinstance(x, Mapping) else {}
        for name in _listed(self._labels):
            if name not in made and name in _LABEL_NAMES and "labels" in made and "labels" not in read:
                made[name] = made.pop("labels")
        pool, wanted = {**read, **made}, _listed(self._columns)
        if made and y is None:
            # Where all names are the table's, they say what to read, and all that the collator makes is kept.
            selects = self._names_new_columns or (isinstance(self._columns, str) and self._columns in made)
            if selects and self._columns is not None:
                check_present(wanted, list(pool), "The result of `collate_fn`")
                x = _picked(pool, self._columns)
            else:
                x = self._other_than_labels(made)
        if y is None:
            check_present(_listed(self._labels), list(pool), "The result of `collate_fn`")
            y = _picked(pool, self._labels)
        check_present(_listed(self._weights), list(pool), "The result of `collate_fn`")
        return x, y, multiplied(weights, _picked(pool, self._weights))

    def _is_sharded_by_ray(self) -> bool:
        return not isinstance(self._table, Columns) and self._table.is_shard

    def _is_sharded(self) -> bool:
        return super()._is_sharded() or self._is_sharded_by_ray()

    def _order_settings(self) -> dict[str, Any]:
        buckets = self._bucket_by is not None and self._bucket_by is not False
        return super()._order_settings() | {"bucket_by_length": buckets, "shuffle_buffer": self._buffer}

    def _described(self) -> dict[str, Any]:
        names = {"columns": self._columns, "label_cols": self._labels, "weight_col": self._weights}
        return {
            "source": self._kind,
            **{k: repr(v) for k, v in names.items() if v is not None},
            "rows": self._rows,
        }


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, (str, int)) else list(names)


def _picked(columns: Mapping[Any, Any], names: Any) -> Any:
    if names is None:
        return None
    if isinstance(names, tuple):
        return tuple(columns[name] for name in names)
    return columns[names] if isinstance(names, (str, int)) else {name: columns[name] for name in names}


def check_present(names: list[Any], present: list[Any], where: str) -> None:
    for name in names:
        if name not in present:
            raise MissingColumnError(f"{where} has no column {name!r}. Its columns are {present}.")
        if present.count(name) > 1:
            raise ValueError(f"{where} has several columns named {name!r}. Rename them.")


def _rows_of(columns: dict[Any, Any]) -> list[dict[Any, Any]]:
    """A dict of Python values for each row."""
    lists = []
    for name, column in columns.items():
        values = _rows_of(column) if isinstance(column, dict) else for_python(column, name)
        lists.append(values if isinstance(values, list) else values.tolist())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def to_tf_dataset(
    source: Any,
    columns: Names | None,
    label_cols: Names | None = None,
    *,
    batch_size: int,
    shuffle: Shuffle,
    **options: Any,
) -> Any:
    """A table as a `tf.data.Dataset` of batches. It takes what `TableAdapter` takes.

    >>> import tensorflow as tf
    >>> dataset = preproc.to_tf_dataset({"ids": [[1], [2, 3]]}, "ids", batch_size=2, shuffle=False)
    >>> list(dataset)
    [<tf.RaggedTensor [[1], [2, 3]]>]
    """
    return TableAdapter(
        source, columns, label_cols, batch_size=batch_size, shuffle=shuffle, **options
    ).as_tf_dataset()
