"""Adapters for sources that come in batches already: generators, tf.data, PyDatasets and DataLoaders."""

import inspect
import itertools
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance
from preproc.arrays.structure import leaves, map_named
from preproc.data.adapter import Adapter, Read
from preproc.data.array_sources import array_source, is_array
from preproc.data.batches import PARTS, Batch, copied, count_rows, taken_in, unpacked
from preproc.data.order import checked_shard
from preproc.data.progress import Position
from preproc.data.sources import reader
from preproc.data.tables import is_table
from preproc.data.tf_feed import counted_dataset


class StreamAdapter(Adapter):
    """Gives the batches of a source in their own order. Each is `x`, `(x, y)` or `(x, y, sample_weight)`."""

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        class_weight: Any = None,
        transform: Callable[..., Any] | None = None,
        shard: tuple[int, int] | None = None,
        output_signature: Any = None,
        prefetch: int = 2,
        batch_size: int | None = None,
        steps: int | None = None,
        shuffle: Any = False,
        seed: int | None = None,
    ) -> None:
        kind = type(x).__name__
        if not self.can_handle(x):
            raise TypeError(
                f"{type(self).__name__} does not take a {kind}. `preproc.adapt` picks the adapter."
            )
        for name, value in (("y", y), ("sample_weight", sample_weight)):
            if value is not None:
                raise ValueError(
                    f"`{name}` cannot be given beside a {kind}. Make each of its batches (x, y) or "
                    "(x, y, sample_weight)."
                )
        for name, value in (("batch_size", batch_size), ("steps", steps), ("shuffle", shuffle)):
            if value:
                warnings.warn(
                    f"`{name}` has no effect: a {kind} keeps its own batches and order.", stacklevel=3
                )
        super().__init__(
            transform=transform,
            class_weight=class_weight,
            output_signature=output_signature,
            prefetch=prefetch,
        )
        self._source = x
        self._shard_index, self._shards = checked_shard(shard)

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        """Whether `x` is this adapter's kind of source."""
        raise NotImplementedError

    def _batches(self, epoch: int) -> Iterator[Batch]:
        raise NotImplementedError

    def _length(self) -> int | None:
        return None

    @property
    def num_batches(self) -> int | None:
        return None if (length := self._length()) is None else length // self._shards

    def _read(self, start: Position) -> Read:
        return itertools.islice(self._own(start.epoch), start.step, None)

    def _own(self, epoch: int) -> Read:
        """This shard's batches: one of each round, given once the round is complete."""
        first = turn = 0
        for batch in self._batches(epoch):
            rows = count_rows(batch) or 0
            if turn == self._shard_index:
                own = batch, np.arange(first, first + rows)
            first, turn = first + rows, (turn + 1) % self._shards
            if not turn:
                yield own
        if turn:
            warnings.warn(
                f"The last {turn} batches are left out, so that {self._shards} shards take as many steps.",
                stacklevel=2,
            )

    def _is_sharded(self) -> bool:
        return self._shards > 1

    def _order_settings(self) -> dict[str, Any]:
        return {"shards": self._shards}

    def _described(self) -> dict[str, Any]:
        return {"x": type(self._source).__name__}


def _whole(value: Any, name: str) -> Any:
    """A pandas frame is read as `ArrayAdapter` reads it."""
    is_frame = is_instance(value, "pandas", "DataFrame")
    return reader(array_source(value, name))(np.arange(len(value))) if is_frame else value


def _taken(batch: Any, copy: bool) -> Batch:
    x, y, weights = (
        taken_in(map_named(_whole, part, name), name, copy=copy)
        for part, name in zip(unpacked(batch), PARTS, strict=True)
    )
    if x is None:
        raise ValueError("The source gave a batch of None. Give x, (x, y) or (x, y, sample_weight).")
    return x, y, weights


def _with_tuples(value: Any) -> Any:
    """Reads a batch as Keras and torch write it: a list of arrays is several, and a tuple of text is one."""
    if isinstance(value, Mapping):
        return {key: _with_tuples(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and value and all(isinstance(item, (str, bytes)) for item in value):
        return list(value)
    is_several = isinstance(value, list) and any(
        isinstance(item, (tuple, Mapping)) or len(getattr(item, "shape", ())) for item in value
    )
    return tuple(map(_with_tuples, value)) if is_several or type(value) is tuple else value


class GeneratorAdapter(StreamAdapter):
    """Batches from a generator or any other iterator. A new pass goes on where the last consumer stopped.

    >>> data = preproc.GeneratorAdapter(np.full(2, i) for i in range(2))
    >>> data.num_batches, list(data.as_numpy())
    (None, [array([0, 0]), array([1, 1])])
    """

    _is_one_shot = True
    _replay: "_Replay | None" = None
    _epoch = 0

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        return isinstance(x, Iterator)

    def _batches(self, epoch: int) -> Iterator[Batch]:
        return (_taken(batch, copy=True) for batch in self._source)

    def _is_dry(self) -> bool:
        start = self._position()
        return (self._replay is not None and start.epoch > self._epoch) or next(
            self._read(start), None
        ) is None

    def _read(self, start: Position) -> Read:
        if self._replay is None:
            self._replay, self._epoch = _Replay(self._own(start.epoch)), start.epoch
        if start.epoch > self._epoch:
            warnings.warn(
                "The generator has run dry, and cannot start again. To read it in each epoch, pass the "
                "function that makes it.",
                stacklevel=2,
            )
            return
        if start < (self._epoch, self._replay.first):
            raise ValueError(
                "This generator is already past that position. Load the state into a new adapter."
            )
        for step in itertools.count(start.step):
            # The last batch that the consumer has had stays, since Keras may only have peeked at it.
            if (item := self._replay.get(step, lambda: self._position().step - 1)) is None:
                return
            yield (copied(item[0]), item[1]) if self._transform else item


class _Replay:
    """The items of an iterator by their number. Those that were read ahead stay until they have been used."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.first = 0
        self._items, self._lock = items, threading.Lock()
        self._kept: deque[Any] = deque()
        self._limit = 2

    def get(self, number: int, first_needed: Callable[[], int]) -> Any:
        """An item, or `None` past the end. The iterator's error is raised each time its place is reached."""
        with self._lock:
            while self.first + len(self._kept) <= number:
                if len(self._kept) >= self._limit:
                    for _ in range(min(first_needed() - self.first, len(self._kept))):
                        self._kept.popleft()
                        self.first += 1
                    self._limit = 2 * len(self._kept) + 1
                try:
                    self._kept.append(next(self._items))
                except StopIteration:
                    return None
                except Exception as error:
                    self._kept.append(error)
            item = self._kept[number - self.first] if number >= self.first else None
        if isinstance(item, Exception):
            raise item
        return item


class TFDatasetAdapter(StreamAdapter):
    """Batches from a `tf.data.Dataset` that is batched.

    >>> import tensorflow as tf
    >>> list(preproc.TFDatasetAdapter(tf.data.Dataset.range(3).batch(2)).as_numpy())
    [array([0, 1]), array([2])]
    """

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        tf = sys.modules.get("tensorflow")
        return tf is not None and isinstance(x, tf.data.Dataset)

    @property
    def batch_size(self) -> int | None:
        shape = leaves(self._source.element_spec)[0].shape
        return shape[0] if shape.rank else None

    def _length(self) -> int | None:
        return length if (length := int(self._source.cardinality())) >= 0 else None

    def _batches(self, epoch: int) -> Iterator[Batch]:
        return (_taken(batch, copy=False) for batch in self._source)

    def _declare(self, tf: Any) -> Batch:
        specs = unpacked(self._source.element_spec)
        is_ranked = all(
            getattr(spec, "shape", tf.TensorShape(None)).rank is not None for spec in leaves(specs)
        )
        return specs if is_ranked else super()._declare(tf)

    def _tf_dataset(self, tf: Any, begin: Any, pack: Callable[..., Any]) -> Any:
        if self._transform or self._class_weights or self._output_signature or self._is_sharded():
            return super()._tf_dataset(tf, begin, pack)
        return counted_dataset(tf, begin, self._source, pack)


class PyDatasetAdapter(StreamAdapter):
    """Batches from a `keras.utils.PyDataset`, with its epoch hooks, and its `workers` as threads.

    >>> import keras
    >>> class Counting(keras.utils.PyDataset):
    ...     num_batches = 2
    ...     def __getitem__(self, index):
    ...         return np.array([index]), np.array([-index])
    >>> list(preproc.PyDatasetAdapter(Counting()).as_numpy())
    [(array([0]), array([0])), (array([1]), array([-1]))]
    """

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        return is_instance(x, "keras.utils", "PyDataset")

    def _length(self) -> int | None:
        try:
            return self._source.num_batches
        except NotImplementedError:
            return None

    def _is_endless(self) -> bool:
        return self._length() is None

    def _batches(self, epoch: int) -> Iterator[Batch]:
        source, length = self._source, self._length()
        source.on_epoch_begin()
        for index, batch in enumerate(self._loaded(itertools.count() if length is None else range(length))):
            if index + 1 == length:  # Not after it: a consumer that knows the length does not ask again.
                source.on_epoch_end()
            yield batch

    def _loaded(self, indices: Iterable[int]) -> Iterator[Batch]:
        def load(index: int) -> Batch:
            return _taken(_with_tuples(self._source[index]), copy=True)

        if (workers := self._source.workers) <= 1:
            yield from map(load, indices)
            return
        with ThreadPoolExecutor(workers, "preproc-load") as pool:
            futures = (pool.submit(load, index) for index in indices)
            ahead = deque(itertools.islice(futures, workers))
            while ahead:
                ahead.extend(itertools.islice(futures, 1))
                yield ahead.popleft().result()


class DataLoaderAdapter(StreamAdapter):
    """Batches from a torch `DataLoader`. A sampler that has `set_epoch` is told each epoch.

    >>> import torch
    >>> loader = torch.utils.data.DataLoader([(1, "a"), (2, "b"), (3, "c")], batch_size=2)
    >>> list(preproc.DataLoaderAdapter(loader).as_numpy())
    [(array([1, 2]), ['a', 'b']), (array([3]), ['c'])]
    """

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        return is_instance(x, "torch.utils.data", "DataLoader")

    @property
    def batch_size(self) -> int | None:
        return self._source.batch_size

    def _is_indexed(self) -> bool:
        return not is_instance(self._source.dataset, "torch.utils.data", "IterableDataset")

    def _length(self) -> int | None:
        if not self._is_indexed() and self._source.num_workers > 1:
            return None  # Each worker may end on a partial batch of its own, which `len` does not count.
        try:
            return len(self._source)
        except TypeError:
            return None

    def _sizes(self) -> tuple[int, list[int]] | None:
        loader = self._source
        if self._length() is None or loader.batch_size is None or self._is_sharded():
            return None
        full, rest = divmod(len(loader.sampler if self._is_indexed() else loader.dataset), loader.batch_size)
        return full, [rest] if rest and not loader.drop_last else []

    def _batches(self, epoch: int) -> Iterator[Batch]:
        loader, data = self._source, sys.modules["torch.utils.data"]
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
        is_default = loader.collate_fn in (data.default_collate, data.default_convert)
        for batch in loader:
            if is_default or (isinstance(batch, list) and len(batch) <= len(PARTS)):
                batch = _with_tuples(batch)
            yield _taken(batch, copy=loader.collate_fn is not data.default_collate)


class IterableAdapter(StreamAdapter):
    """Batches from anything else that can be looped over again, such as Grain's datasets, or from a function
    that makes a new iterator for each epoch.

    >>> data = preproc.IterableAdapter(lambda: (np.full(2, i) for i in range(2)))
    >>> len(list(data.as_numpy())), len(list(data.as_numpy()))
    (2, 2)
    """

    @staticmethod
    def can_handle(x: Any, y: Any = None) -> bool:
        others = (GeneratorAdapter, TFDatasetAdapter, PyDatasetAdapter, DataLoaderAdapter)
        if isinstance(x, (str, bytes, tuple, Mapping, set, frozenset)) or hasattr(x, "dtype"):
            return False
        if is_array(x) or is_table(x) or any(other.can_handle(x) for other in others):
            return False
        return isinstance(x, Iterable) or inspect.isroutine(x) or hasattr(x, "func")

    def _length(self) -> int | None:
        length = len(self._source) if isinstance(self._source, Sized) else None
        return None if length == sys.maxsize else length

    def _is_endless(self) -> bool:
        return isinstance(self._source, Sized) and self._length() is None  # That is how Grain says it.

    def _batches(self, epoch: int) -> Iterator[Batch]:
        batches = self._source if isinstance(self._source, Iterable) else self._source()
        return (_taken(batch, copy=True) for batch in batches)
