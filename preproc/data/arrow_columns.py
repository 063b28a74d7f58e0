"""Arrow columns as sources, read from the buffers of their chunks, which are never joined."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays.arrow import from_arrow
from preproc.arrays.lists import from_list
from preproc.arrays.ragged import Ragged
from preproc.arrays.text import Utf8
from preproc.data.batches import Binary
from preproc.data.nulls import is_list, without_nulls
from preproc.data.sources import DenseSource, SelectedSource, Source

Widths = list[int | None]
"""The length that all lists have at each level of nesting, from the outside in. `None` is ragged."""


class Layout(NamedTuple):
    """How the values of a list column are shaped: under some ragged axes, in dense blocks of `shape`."""

    ragged_rank: int
    shape: tuple[int, ...]

    def apply(self, array: Any) -> Any:
        if self.ragged_rank:
            return Ragged.unchecked(
                Layout(self.ragged_rank - 1, self.shape).apply(array.values), array.row_splits
            )
        return getattr(array, "flat_values", array).reshape(len(array), *self.shape)


def arrow_source(
    column: Any,
    name: str,
    *,
    selection: np.ndarray | None = None,
    fill: Any = None,
    widths: Widths | None = None,
    numbers: Any = None,
) -> Any:
    """The source for a column, or for its rows in `selection`. A struct gives a dict of sources.

    `widths` and `numbers` are for a column that is part of a longer one: what is certain of its lists, which
    are otherwise measured, and what errors call its rows.
    """
    pa = sys.modules["pyarrow"]
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_run_end_encoded(column.type):
        raise TypeError(f"`{name}` is run-end encoded. Decode it with pyarrow.compute.run_end_decode.")
    if pa.types.is_struct(column.type):
        return {
            field.name: arrow_source(
                child,
                f"{name}[{field.name!r}]",
                selection=selection,
                fill=fill.get(field.name) if isinstance(fill, dict) else fill,
                widths=None if widths is None else declared_widths(field.type),
                numbers=numbers,
            )
            for field, child in zip(column.type, column.flatten(), strict=True)
        }
    kind = column.type
    chunks = [_storage(chunk) for chunk in list(filter(len, column.chunks)) or [pa.nulls(0, kind)]]
    chunks = without_nulls(chunks, name, fill, selection=selection, numbers=numbers)
    if widths is None:
        widths = measured_widths(kind, chunks)
        if None in widths and selection is not None:
            widths = measured_widths(kind, _selected(chunks, selection))
    source = _source(chunks, name, kind, widths)
    return source if selection is None else SelectedSource(source, selection)


def _storage(array: Any) -> Any:
    return getattr(array, "storage", array)


def _selected(chunks: list[Any], selection: np.ndarray) -> Iterator[Any]:
    starts = np.cumsum([0, *map(len, chunks)])
    chosen = np.zeros(starts[-1], bool)
    chosen[selection] = True
    for chunk, start in zip(chunks, starts, strict=False):
        for first in range(0, len(chunk), 4096):
            block = chunk.slice(first, 4096)
            yield block.filter(chosen[start + first :][: len(block)])


def declared_widths(kind: Any) -> Widths:
    """The widths that an Arrow type promises. Those of tensor types are their `shape`."""
    widths: Widths = []
    storage = getattr(kind, "storage_type", kind)
    while is_list(storage):
        widths.append(getattr(storage, "list_size", None))
        storage = storage.value_type
    shape = getattr(kind, "shape", None)
    if shape is None or not widths:
        return widths
    return list(shape) if len(shape) == len(widths) else [math.prod(shape)]


def measured_widths(kind: Any, blocks: Iterable[Any]) -> Widths:
    """The widths of a column that comes in `blocks`. It stops reading once no open axis can be dense."""
    import pyarrow.compute as pc

    widths = declared_widths(kind)
    if None not in widths:
        return widths
    innermost = max(level for level, width in enumerate(widths) if width is None)
    seen: list[set[int]] = [set() for _ in range(innermost + 1)]
    for block in blocks:
        block = _storage(block)
        for level, lengths in enumerate(seen):
            block = block.flatten() if level else block
            if len(block):
                found = (
                    pc.list_value_length(block).fill_null(0) if block.null_count else np.diff(_offsets(block))
                )
                lengths.update((int(np.min(found)), int(np.max(found))))
        if len(seen[-1]) > 1:
            return widths
    return [min(lengths) if len(lengths) == 1 else None for lengths in seen] + widths[innermost + 1 :]


def _offsets(array: Any) -> np.ndarray:
    """Where each row of a list or text array starts among its values, and where the last one ends."""
    if hasattr(array.type, "list_size"):
        return np.arange(array.offset, array.offset + len(array) + 1) * array.type.list_size
    dtype = np.dtype(np.int64 if str(array.type).startswith("large_") else np.int32)
    if not len(array):
        return np.zeros(1, dtype)
    offsets = np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * dtype.itemsize)
    return offsets if offsets.flags.aligned else offsets.copy()


def _source(chunks: list[Any], name: str, kind: Any, widths: Widths) -> Source:
    types = sys.modules["pyarrow"].types
    ragged_rank = max((level + 1 for level, width in enumerate(widths) if width is None), default=0)
    shape = getattr(kind, "shape", None) if len(widths) == 1 and not ragged_rank else None
    layout = Layout(ragged_rank, tuple(widths[ragged_rank:] if shape is None else shape))  # type: ignore[arg-type]
    stored = inner = chunks[0].type
    if is_list(stored):
        inner = stored.value_type
        while types.is_fixed_size_list(inner):
            inner = inner.value_type
    if str(stored) in ("string", "large_string", "binary", "large_binary"):
        return _TextChunks(chunks, name)
    axes = getattr(kind, "permutation", None) or []
    if axes != sorted(axes) or (hasattr(kind, "storage_type") and types.is_struct(stored)):
        return _TensorChunks(chunks, name, kind)
    if not (types.is_integer(inner) or types.is_floating(inner)):
        return _AnyChunks(chunks, name, layout)
    if len(chunks) == 1 and not chunks[0].null_count and not ragged_rank:
        values = _numbers(chunks[0], flatten=True)
        if len(values) == len(chunks[0]) * math.prod(layout.shape):  # Unselected rows may have other lengths.
            return DenseSource(values.reshape(len(chunks[0]), *layout.shape), name)
    return _NumberChunks(chunks, name, layout)


def _numbers(array: Any, flatten: bool) -> np.ndarray:
    """A view of an array's numbers: of its own rows with `flatten`, else those that its offsets count."""
    while is_list(array.type):
        array, flatten = array.flatten() if flatten and not array.null_count else array.values, True
    dtype = array.slice(0, 0).to_numpy().dtype
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)


class _Chunks(Source):
    """A column in chunks. Arrow's own `take` would join them for each batch."""

    def __init__(self, chunks: list[Any], name: str) -> None:
        self.chunks, self.name = chunks, name
        self._starts = np.cumsum([0, *map(len, chunks)])
        self.rows = int(self._starts[-1])

    def _places(self, indices: np.ndarray) -> Iterator[tuple[int, int]]:
        """The chunk of each row, and its position there."""
        chunk = self._starts[1:].searchsorted(indices, "right")
        return zip(chunk.tolist(), (indices - self._starts[chunk]).tolist(), strict=True)

    def _arrow_rows(self, indices: np.ndarray) -> Any:
        if len(self.chunks) == 1 and "view" not in str(self.chunks[0].type):
            return self.chunks[0].take(indices)
        rows = [self.chunks[chunk].slice(row, 1) for chunk, row in self._places(indices)]
        return sys.modules["pyarrow"].concat_arrays(rows or [self.chunks[0].slice(0, 0)])

    def _checked_offsets(self, chunk: Any, limit: int) -> Any:
        offsets = _offsets(chunk)
        if offsets[0] < 0 or offsets[-1] > limit or (offsets[1:] < offsets[:-1]).any():
            raise ValueError(
                f"`{self.name}` is a damaged Arrow array: its offsets fall, or point outside its data."
            )
        return offsets.data

    def row_lengths(self) -> np.ndarray | None:
        kind = self.chunks[0].type
        if not is_list(kind) and not isinstance(self, _TextChunks):
            return None
        return np.concatenate([np.diff(_offsets(chunk)) for chunk in self.chunks])


class _BufferChunks(_Chunks):
    """A column whose rows are each one run of bytes. Joining memoryviews gathers them at 0.3 µs a row."""

    def __init__(self, chunks: list[Any], name: str) -> None:
        super().__init__(chunks, name)
        # Each is opened when it is first read, since a large dataset has tens of thousands.
        self._buffers: list[tuple[memoryview, Sequence[int]] | None] = [None] * len(chunks)

    def _view(self, chunk: Any) -> tuple[memoryview, Sequence[int]]:
        """A chunk's items, and where each row starts among them."""
        raise NotImplementedError

    def _open(self, number: int) -> tuple[memoryview, Sequence[int]]:
        self._buffers[number] = opened = self._view(self.chunks[number])
        return opened

    def _gather(self, indices: np.ndarray) -> tuple[bytearray, list[memoryview]]:
        buffers, parts = self._buffers, []
        for chunk, row in self._places(indices):
            items, offsets = buffers[chunk] or self._open(chunk)
            parts.append(items[offsets[row] : offsets[row + 1]])
        return bytearray().join(parts), parts


def _splits(parts: list[memoryview]) -> np.ndarray:
    return np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)


class _TextChunks(_BufferChunks):
    def __init__(self, chunks: list[Any], name: str) -> None:
        super().__init__(chunks, name)
        self._kind = Binary if "binary" in str(chunks[0].type) else Utf8

    def _view(self, chunk: Any) -> tuple[memoryview, Sequence[int]]:
        data = memoryview(chunk.buffers()[2] or b"")
        return data, self._checked_offsets(chunk, len(data))

    def take(self, indices: np.ndarray) -> Utf8:
        data, parts = self._gather(indices)
        return self._kind(np.frombuffer(data, np.uint8), _splits(parts))


class _NumberChunks(_BufferChunks):
    def __init__(self, chunks: list[Any], name: str, layout: Layout) -> None:
        super().__init__(chunks, name)
        self._layout, self._dtype = layout, _numbers(chunks[0], flatten=False).dtype
        width = math.prod(declared_widths(chunks[0].type)[1:])  # type: ignore[arg-type]
        self._item = np.dtype((np.void, self._dtype.itemsize * width))

    def _view(self, chunk: Any) -> tuple[memoryview, Sequence[int]]:
        data = _numbers(chunk, flatten=False).view(self._item).data
        if width := getattr(chunk.type, "list_size", 0):
            return data, range(chunk.offset * width, (chunk.offset + len(chunk) + 1) * width, width)
        return data, self._checked_offsets(chunk, len(chunk.values)) if is_list(chunk.type) else range(
            len(chunk) + 1
        )

    def take(self, indices: np.ndarray) -> Any:
        data, parts = self._gather(indices)
        values, shape = np.frombuffer(data, self._dtype), self._layout.shape
        if not self._layout.ragged_rank:
            return values.reshape(len(parts), *shape)
        return Ragged.unchecked(values.reshape(-1, *shape), _splits(parts))


class _AnyChunks(_Chunks):
    """Any other type, gathered by Arrow: booleans, dictionaries, and lists of text or of lists."""

    def __init__(self, chunks: list[Any], name: str, layout: Layout) -> None:
        super().__init__(chunks, name)
        self._layout = layout
        self.take(np.arange(0))  # Refuses a type that has no array form.

    def take(self, indices: np.ndarray) -> Any:
        rows = from_arrow(self._arrow_rows(indices), self.name)
        return rows if isinstance(rows, dict) else _writable(self._layout.apply(rows))


def _writable(array: Any) -> Any:
    return array.copy() if isinstance(array, np.ndarray) and not array.flags.writeable else array


class _TensorChunks(_Chunks):
    """Tensors that their Arrow type must put together: with permuted axes, or Ray's of varying shape."""

    def __init__(self, chunks: list[Any], name: str, kind: Any) -> None:
        super().__init__(chunks, name)
        self._kind = kind

    def take(self, indices: np.ndarray) -> Any:
        rows = self._kind.wrap_array(self._arrow_rows(indices))
        if hasattr(self._kind, "permutation"):
            return rows.to_numpy_ndarray().copy()
        return from_list(
            [row.tolist() if row.ndim > 1 else row for row in rows.to_numpy()], self.name, narrow=False
        )
