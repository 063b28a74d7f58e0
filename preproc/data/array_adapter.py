"""`ArrayAdapter`: batches of arrays that can be read in any order."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from preproc.arrays.inputs import to_portable
from preproc.arrays.structure import leaves, map_leaves, map_named
from preproc.data.adapter import Adapter, Read
from preproc.data.array_sources import array_source, common_length, is_array, rows_by_name
from preproc.data.batches import PARTS, Batch
from preproc.data.order import BatchOrder, Shuffle, random_state
from preproc.data.progress import Position
from preproc.data.signature import source_specs
from preproc.data.sources import bucket_lengths, reader
from preproc.data.sparse import Sparse
from preproc.data.weights import check_same_outputs


class ArrayAdapter(Adapter):
    """Batches of arrays, for any framework. Each array is sliced in its own format, a batch at a time.

    An array is a list, a dense, ragged or sparse array of NumPy, SciPy, TF, JAX or torch, a pandas frame or
    series, an Arrow or polars column, or anything that can be indexed, such as an HDF5 dataset.

    Args:
        x: The inputs: an array, or any nest of dicts and tuples of arrays.
        y: The labels, likewise.
        sample_weight: One array of weights, or one for each output.
        batch_size: The rows in a batch. By default, 32.
        steps: Without `batch_size`, batches have ceil(rows / steps) rows.
        shuffle: `True` draws a new order each epoch. `"batch"` shuffles within each batch.
        seed: Fixes the order of every epoch.
        class_weight: A dict from label to weight, or one for each output. It multiplies `sample_weight`.
        drop_remainder: Leaves out a last batch that is not full.
        transform: A step or function for each batch's `x`, run ahead on a thread. It may return labels too.
        shard: `(index, count)`: one of `count` disjoint parts, which all take equally many steps.
        bucket_by_length: Puts rows of similar length together. `True` measures the first text or ragged
            array of `x`, a key names one, and an array gives each row's length.
        output_signature: TF specs that each batch is held to, for sizes that the adapter cannot know.
        prefetch: How many batches `transform` runs ahead. With 0, it runs on the caller's thread.

    >>> data = preproc.ArrayAdapter([[1], [2, 3], [4]], np.array([0, 1, 0]), batch_size=2)
    >>> list(data.as_numpy())
    [([[1], [2, 3]], array([0, 1])), ([[4]], array([0]))]
    """

    _order: BatchOrder
    _rows: int

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        batch_size: int | None = None,
        steps: int | None = None,
        shuffle: Shuffle = False,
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
        if class_weight is not None and y is None and transform is None:
            raise ValueError("`class_weight` needs labels, but there is no `y`.")
        if not leaves(x):
            raise ValueError(f"`x` is {x!r}, which holds no array.")
        if isinstance(y, (Mapping, tuple)) and isinstance(sample_weight, (Mapping, tuple)):
            check_same_outputs(y, sample_weight)
        named = list(zip((x, y, sample_weight), PARTS, strict=True))
        self._sources = tuple(map_named(array_source, part, name) for part, name in named)
        lengths = [rows_by_name(sources, name) for sources, name in zip(self._sources, PARTS, strict=True)]
        self._rows = common_length(lengths[0] | lengths[1] | lengths[2])
        self._order = BatchOrder(
            self._rows,
            batch_size=batch_size,
            steps=steps,
            shuffle=shuffle,
            seed=seed,
            drop_remainder=drop_remainder,
            shard=shard,
        )
        self._lengths = bucket_lengths(self._sources[0], bucket_by_length, self._rows)
        if self._class_weights:
            self._class_weights.learn_from(self._sources[1], self._rows)

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        """Whether `x`, and `y` if it is given, are arrays or nests of them."""
        return bool(leaves(x)) and all(map(is_array, leaves((x, y))))

    def _read(self, start: Position) -> Read:
        x, y, sample_weight = map(reader, self._sources)
        batches = self._order.batches(self._rows, random_state(self._order.seed, start.epoch), self._lengths)
        for indices in islice(batches, start.step, None):
            yield (x(indices), y(indices), sample_weight(indices)), indices

    def _declare(self, tf: Any) -> Batch:
        return source_specs(tf, self._sources)

    def _order_settings(self) -> dict[str, Any]:
        return super()._order_settings() | {"bucket_by_length": self._lengths is not None}

    def _described(self) -> dict[str, Any]:
        templates = map_leaves(lambda source: map_leaves(_Description, source.template()), self._sources)
        return {**dict(zip(PARTS, templates, strict=True)), "rows": self._rows}


class _Description:
    """The dtype of an array and the shape of its rows, such as `float32[3]` or `int64[?]`."""

    def __init__(self, array: Any) -> None:
        self._array = array if isinstance(array, Sparse) else to_portable(array, "x")

    def __repr__(self) -> str:
        dtype, inner = self._array.dtype, self._array.shape[1:]
        shape = f"[{', '.join('?' if size is None else str(size) for size in inner)}]" if inner else ""
        return f"{'sparse ' * isinstance(self._array, Sparse)}{'text' if dtype.hasobject else dtype}{shape}"
