"""Batches made in Python as a `tf.data.Dataset`.

A call from a graph into Python costs more than the iterator does, so each call carries a chunk of batches,
joined array by array, and the graph cuts them apart again.
"""

import itertools
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import leaves, with_leaves
from preproc.arrays.text import recoded
from preproc.data.batches import PARTS, Batch, unpacked
from preproc.data.progress import Progress
from preproc.data.signature import by_spec, fitted, ragged_levels
from preproc.data.sparse import Sparse
from preproc.data.tf_datasets import generated, mapped_in_place, with_length
from preproc.decorator.tf_internals import skip_autograph

# Chunks start at one batch and grow to these limits, which bound the memory and the wait for a batch.
MAX_CHUNK_BATCHES = 256
MAX_CHUNK_BYTES = 4 << 20
MAX_CHUNK_SECONDS = 0.05

Begin = Callable[[], tuple[Progress, Generator[Batch, None, None]]]


class _Buffer(NamedTuple):
    """One of the dense arrays that a tensor is made of, with `None` for each size that may vary."""

    dtype: Any
    shape: tuple[int | None, ...]

    @property
    def is_flattened(self) -> bool:
        """Whether batches cannot be joined along their first axis as they are."""
        return not self.shape or None in self.shape[1:]

    def holds(self, array: np.ndarray) -> bool:
        sizes = zip(self.shape, array.shape, strict=False)
        same_shape = array.ndim == len(self.shape) and all(want in (None, size) for want, size in sizes)
        return same_shape and array.dtype == self.dtype.as_numpy_dtype


def _buffers_of(tf: Any, spec: Any) -> list[_Buffer]:
    if spec.shape.rank is None:
        raise ValueError(f"`output_signature` has {spec}, of unknown rank. Give each spec a rank.")
    shape = tuple(spec.shape)
    if isinstance(spec, tf.SparseTensorSpec):
        return [
            _Buffer(tf.int64, (None, len(shape))),
            _Buffer(spec.dtype, (None,)),
            _Buffer(tf.int64, (len(shape),)),
        ]
    if not (ragged_rank := getattr(spec, "ragged_rank", 0)):
        return [_Buffer(spec.dtype, shape)]
    outermost = _Buffer(tf.int64, (None if shape[0] is None else shape[0] + 1,))
    inner = [_Buffer(tf.int64, (None,))] * (ragged_rank - 1)
    return [outermost, *inner, _Buffer(spec.dtype, (None, *shape[ragged_rank + 1 :]))]


def _arrays_of(value: Any, name: str) -> list[np.ndarray]:
    if type(value) is np.ndarray:
        return [value]
    if isinstance(value, Sparse):
        return [value.indices(), value.values, np.array(value.shape, np.int64)]
    if isinstance(value, Ragged):
        return [*ragged_levels(value), value.flat_values]
    return _arrays_of(to_portable(value, name), name)


def _tensor(tf: Any, spec: Any, parts: Iterator[Any]) -> Any:
    """Takes the buffers of one tensor from `parts`."""
    if isinstance(spec, tf.SparseTensorSpec):
        indices, values, shape = itertools.islice(parts, 3)
        # A sparse tensor's static shape is whatever is constant in its `dense_shape`.
        sizes = [
            shape[axis] if size is None else tf.constant(size, tf.int64)
            for axis, size in enumerate(spec.shape)
        ]
        return tf.SparseTensor(indices, values, tf.stack(sizes))
    *splits, values = itertools.islice(parts, getattr(spec, "ragged_rank", 0) + 1)
    for level in reversed(splits):
        values = tf.RaggedTensor.from_row_splits(
            values, tf.cast(level, spec.row_splits_dtype), validate=False
        )
    return values


class _Chunker:
    """Joins batches of one signature on the host, and cuts them apart in the graph."""

    def __init__(self, tf: Any, signature: Batch) -> None:
        self._tf, self._signature = tf, signature
        self._buffers = [_buffers_of(tf, spec) for spec in leaves(signature)]

    def specs(self) -> tuple[Any, ...]:
        """For each buffer: all its values, and each batch's start, size and shape among them."""
        tf, specs = self._tf, []
        for buffer in itertools.chain(*self._buffers):
            joined = [None] if buffer.is_flattened else [None, *buffer.shape[1:]]
            ranks = [1, 1, len(buffer.shape)] if buffer.is_flattened else [len(joined)] * 2
            cuts = tuple(tf.TensorSpec([None, rank], tf.int64) for rank in ranks)
            specs.append((tf.TensorSpec(joined, buffer.dtype), cuts))
        return tuple(zip(*specs, strict=True))

    def join(self, batches: list[Batch]) -> tuple[Any, ...]:
        parts = zip(self._signature, zip(*batches, strict=True), PARTS, strict=True)
        columns = [column for specs, nests, name in parts for column in by_spec(specs, list(nests), name)]
        joined = []
        for buffers, (spec, values, name) in zip(self._buffers, columns, strict=True):
            arrays = [_arrays_of(value, name) for value in values]
            if not _all_fit(buffers, arrays):
                arrays = [_arrays_of(fitted(value, spec, name), name) for value in values]
            joined += [
                _joined(b, each, name) for b, each in zip(buffers, zip(*arrays, strict=True), strict=True)
            ]
        return tuple(zip(*joined, strict=True))

    def cut(self, joined: Any, cuts: Any) -> Batch:
        tf, parts = self._tf, []
        for buffer, values, (start, size, *shape) in zip(
            itertools.chain(*self._buffers), joined, cuts, strict=True
        ):
            part = tf.slice(values, start, size)
            part = tf.reshape(part, *shape) if shape else part
            part.set_shape(buffer.shape)
            parts.append(part)
        remaining = iter(parts)
        return with_leaves(
            self._signature, [_tensor(tf, spec, remaining) for spec in leaves(self._signature)]
        )


def _all_fit(buffers: list[_Buffer], arrays: list[list[np.ndarray]]) -> bool:
    if any(len(parts) != len(buffers) for parts in arrays):
        return False
    for buffer, each in zip(buffers, zip(*arrays, strict=True), strict=True):
        if not all(map(buffer.holds, {(array.dtype, array.shape): array for array in each}.values())):
            return False
    return True


def _joined(buffer: _Buffer, arrays: Any, name: str) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    shapes = np.array([array.shape for array in arrays], np.int64)
    sizes = shapes.prod(axis=1, keepdims=True) if buffer.is_flattened else shapes
    starts = np.zeros_like(sizes)
    np.cumsum(sizes[:-1, 0], out=starts[1:, 0])
    axis, dtype = None if buffer.is_flattened else 0, arrays[0].dtype
    if dtype.hasobject:
        values = recoded(np.concatenate(arrays, axis), name, bytes)
    else:
        values = np.concatenate(arrays, axis, _aligned((sizes[:, 0].sum(), *sizes[0, 1:]), dtype))
    return values, (starts, sizes, shapes) if buffer.is_flattened else (starts, sizes)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array that TF takes as it is. It copies any that does not start at a multiple of 64 bytes."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % 64)


def _chunks(batches: Iterator[Batch], join: Callable[[list[Batch]], Any]) -> Iterator[tuple[int, Any]]:
    """The number of batches in each chunk, and the chunk. An error comes after the batches made before it."""
    limit = 1
    while True:
        chunk, deadline = [], time.monotonic() + MAX_CHUNK_SECONDS
        try:
            for batch in batches:
                chunk.append(batch)
                if len(chunk) == limit or time.monotonic() > deadline:
                    break
        except Exception:
            if chunk:
                yield len(chunk), join(chunk)
            raise
        if not chunk:
            return
        count, joined = len(chunk), join(chunk)
        del chunk, batch
        size = sum(
            sum(map(len, part)) if part.dtype.hasobject and part.ndim == 1 else part.nbytes
            for part in joined[0]
        )
        limit = max(1, min(4 * limit, MAX_CHUNK_BATCHES, count * MAX_CHUNK_BYTES // (size + 1)))
        yield count, joined


class _Counter:
    """Counts in the graph the batches that each pass has given, so that its `Progress` can ask."""

    def __init__(self, tf: Any) -> None:
        self._tf, self._serials = tf, itertools.count()
        # A table, since a variable would be mirrored under a distribution strategy.
        with tf.init_scope(), tf.device("CPU"):
            self._steps = tf.lookup.experimental.MutableHashTable(
                tf.int64, tf.int64, 0, checkpoint=False, experimental_is_anonymous=True
            )

    def follow(self, progress: Progress) -> np.int64:
        """The serial number under which a new pass is counted."""
        serial, steps, tf = np.int64(next(self._serials)), self._steps, self._tf
        progress.read_step = lambda: int(steps.lookup(tf.constant(serial)))
        return serial

    def count(self, serial: Any, step: Any) -> None:
        """Notes, in the graph, that the consumer of a pass is getting a batch."""
        self._steps.insert(serial, step)


def tf_dataset(
    tf: Any, begin: Begin, signature: Batch, pack: Callable[..., Any], length: int | None, *, prefetch: bool
) -> Any:
    """A dataset each of whose iterators calls `begin`, and tells its `Progress` what it has given."""
    chunker, counter, data = _Chunker(tf, signature), _Counter(tf), tf.data.Dataset

    def generate() -> Generator[Any, None, None]:
        progress, batches = begin()
        serial, made = counter.follow(progress), progress.step
        with closing(batches):
            for count, (joined, cuts) in _chunks(batches, chunker.join):
                yield serial, np.arange(made + 1, made + count + 1), joined, cuts
                made += count
        progress.total = made

    @skip_autograph
    def spread(serial: Any, steps: Any, joined: Any, cuts: Any) -> Any:
        return data.zip(data.from_tensors((serial, joined)).repeat(), data.from_tensor_slices((steps, cuts)))

    def deliver(chunk: Any, batch: Any) -> Any:
        counter.count(chunk[0], batch[0])
        return pack(*chunker.cut(chunk[1], batch[1]))

    specs = tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.int64), *chunker.specs()
    chunks = generated(tf, generate, specs)
    batches = (chunks.prefetch(1) if prefetch else chunks).flat_map(spread)
    # TF would tune and rewrite the pipeline at the start of each epoch, and make it read ahead of the count.
    options = tf.data.Options()
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    return mapped_in_place(tf, with_length(batches, length), deliver).with_options(options)


def counted_dataset(tf: Any, begin: Begin, source: Any, pack: Callable[..., Any]) -> Any:
    """Like `tf_dataset`, for batches that are in tf.data already, and need not leave it."""
    counter, data, length = _Counter(tf), tf.data.Dataset, int(source.cardinality())

    def generate() -> Generator[Any, None, None]:
        progress, _ = begin()
        yield counter.follow(progress), np.int64(progress.step)
        progress.total = progress.position().step if progress.total is None else progress.total

    @skip_autograph
    def rest(serial: Any, step: Any) -> Any:
        return data.zip(data.from_tensors(serial).repeat(), source.enumerate(1).skip(step).prefetch(1))

    @skip_autograph
    def deliver(serial: Any, numbered: Any) -> Any:
        counter.count(serial, numbered[0])
        return pack(*unpacked(numbered[1]))

    passes = generated(tf, generate, (tf.TensorSpec([], tf.int64),) * 2)
    batches = passes.flat_map(rest).with_options(source.options())
    known = None if length == tf.data.UNKNOWN_CARDINALITY else length
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False  # It would read ahead of the count.
    return with_length(batches, known).map(deliver).with_options(options)
