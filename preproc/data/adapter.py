"""What all adapters share: passes and their position, the transform, class weights, and the outputs."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from preproc.arrays.frameworks import require
from preproc.arrays.structure import map_leaves, map_named, with_leaves
from preproc.data.batches import (
    PARTS,
    Batch,
    Converter,
    NoTensorError,
    converter,
    count_rows,
    packed,
    unpacked,
)
from preproc.data.keras_feeds import keras_feed
from preproc.data.order import BatchOrder, checked_count
from preproc.data.prefetch import run_ahead
from preproc.data.progress import Position, Progress, restored, stored
from preproc.data.signature import UNKNOWN, by_spec, fitted, spec_of, with_rows
from preproc.data.tf_feed import tf_dataset
from preproc.data.transform import Transform
from preproc.data.weights import ClassWeights, multiplied
from preproc.decorator.context import Examples

Read = Iterator[tuple[Batch, np.ndarray]]
"""Batches as a source gives them, each with the numbers that its rows have in the source."""


class Passes:
    """The batches of an adapter in one framework. Each loop over it is the adapter's next epoch."""

    def __init__(self, adapter: "Adapter", backend: str) -> None:
        self._adapter, self._convert = adapter, converter(backend)
        self._begun: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        begun, self._begun = self._begun, None
        return begun or self.new_pass()

    def new_pass(self) -> Generator[Any, None, None]:
        """The next epoch. Closing it, or dropping it, ends any thread that it started."""
        return self._adapter._pass(self._convert, packed)

    def __next__(self) -> Any:
        self._begun = self._begun or iter(self)
        return next(self._begun)

    def __len__(self) -> int:
        return len(self._adapter)


class Adapter:
    """Batches for any framework. Each new pass, through any output, is the next epoch.

    A batch is `x`, `(x, y)` or `(x, y, sample_weight)`. Outside TensorFlow, ragged rows and text are lists.

    >>> data = preproc.ArrayAdapter(np.arange(5), batch_size=2)
    >>> isinstance(data, preproc.Adapter), data.num_batches, data.partial_batch_size
    (True, 3, 1)
    """

    # A subclass that cuts rows into batches has an order, and the number of rows if it knows it.
    _order: BatchOrder | None = None
    _rows: int | None = None
    _is_one_shot = False

    def __init__(
        self, *, transform: Callable[..., Any] | None, class_weight: Any, output_signature: Any, prefetch: int
    ) -> None:
        self._transform = None if transform is None else Transform(transform, "transform")
        self._class_weights = None if class_weight is None else ClassWeights(class_weight)
        self._output_signature = None if output_signature is None else unpacked(output_signature)
        self._prefetch = checked_count(prefetch, "prefetch", least=0)
        self._runs_ahead = transform is not None
        self._seek(Position(0, 0))

    def _read(self, start: Position) -> Read:
        """The batches of an epoch from `start` on, before the transform."""
        raise NotImplementedError

    def _declare(self, tf: Any) -> Batch:
        """The specs of what `_read` gives, as far as they are known without reading."""
        return UNKNOWN, UNKNOWN, UNKNOWN

    def _sizes(self) -> tuple[int, list[int]] | None:
        return None if self._order is None or self._rows is None else self._order.sizes(self._rows)

    @property
    def num_batches(self) -> int | None:
        """The number of batches in an epoch, or `None` if the source does not know it."""
        return None if (sizes := self._sizes()) is None else sizes[0] + len(sizes[1])

    @property
    def batch_size(self) -> int | None:
        """The number of rows in a full batch, or `None` if the source does not know it."""
        return self._order.batch_size if self._order else None

    @property
    def partial_batch_size(self) -> int | None:
        """The number of rows in the last batch if that is not full, else `None`."""
        return sizes[1][-1] if (sizes := self._sizes()) and sizes[1] else None

    @property
    def has_partial_batch(self) -> bool | None:
        """Whether the last batch is not full, or `None` if the source does not know it."""
        if self._order and self._order.drop_remainder:
            return False
        return None if (sizes := self._sizes()) is None else bool(sizes[1])

    def as_numpy(self) -> Passes:
        """The batches as NumPy arrays. Sparse ones are SciPy's."""
        return Passes(self, "numpy")

    def as_jax(self) -> Passes:
        """The batches as JAX arrays. Sparse ones are `BCOO`, all padded to one number of entries."""
        require("jax", "as_jax()")
        return Passes(self, "jax")

    def as_torch(self) -> Passes:
        """The batches as torch tensors. Sparse ones have the COO layout."""
        require("torch", "as_torch()")
        return Passes(self, "torch")

    def as_tf_dataset(self) -> Any:
        """The batches as a `tf.data.Dataset` of dense, ragged and sparse tensors."""
        return self._tf_dataset(require("tensorflow", "as_tf_dataset()"), self._begin, packed)

    def for_keras(self) -> Any:
        """What `fit`, `evaluate` and `predict` take, in the form that suits Keras's backend."""
        return keras_feed(require("keras", "for_keras()"), self)

    def state_dict(self) -> dict[str, Any]:
        """The position of the next batch that the consumer has not had, as JSON-like data."""
        return stored(self._position(), self._order.seed if self._order else None, self._order_settings())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next pass go on from a saved position, in the order that it was saved with."""
        position, seed = restored(state, self._order_settings())
        if self._order:
            self._order.seed = checked_count(seed, "state['seed']", least=0)
        self._seek(position)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_numpy())

    def __len__(self) -> int:
        if (count := self.num_batches) is None:
            raise TypeError(f"This {type(self).__name__} does not know how many batches its source has.")
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        shown = {**self._described(), "batch_size": self.batch_size, "num_batches": self.num_batches}
        if order := self._order:
            shown |= {
                "shuffle": order.shuffle,
                "shard": (order.index, order.count) if order.count > 1 else None,
            }
        if self._transform:
            shown["transform"] = getattr(self._transform.function, "__name__", self._transform.function)
        fields = [
            f"{key}={value}" for key, value in shown.items() if value is not None and value is not False
        ]
        return f"{type(self).__name__}({', '.join(fields)})"

    def _described(self) -> dict[str, Any]:
        """What `repr` says of the source."""
        return {}

    def _order_settings(self) -> dict[str, Any]:
        """All but the seed that settles which rows a position stands for. Any shard may load another's."""
        if (order := self._order) is None:
            return {}
        return {
            "rows": self._rows,
            "batch_size": order.batch_size,
            "shuffle": order.shuffle,
            "drop_remainder": order.drop_remainder,
            "shards": order.count,
        }

    def _seek(self, position: Position) -> None:
        self._next = position
        self._progress: Progress | None = None
        self._peeked: tuple[Position, Batch | None, Iterator[Batch]] | None = None

    def _position(self) -> Position:
        return self._next if self._progress is None else self._progress.position()

    def _next_start(self) -> Position:
        """Where the next pass starts. A source that cannot start again goes on where its consumer stopped."""
        return self._position() if self._is_one_shot else self._next

    def _peek(self) -> Batch | None:
        """The first batch of the next pass, which that pass will still give."""
        start = self._next_start()
        if self._peeked is None or self._peeked[0] != start:
            batches = self._prepared(start)
            self._peeked = start, next(batches, None), batches
        return self._peeked[1]

    def _begin(self) -> tuple[Progress, Generator[Batch, None, None]]:
        """Starts the next pass."""
        start, peeked = self._next_start(), self._peeked
        self._seek(Position(start.epoch + 1, 0))
        self._progress = progress = Progress(start, self.num_batches)
        return progress, _resumed(*peeked[1:]) if peeked and peeked[0] == start else self._prepared(start)

    def _prepared(self, start: Position) -> Generator[Batch, None, None]:
        transform, class_weights, signature = self._transform, self._class_weights, self._output_signature
        for batch, indices in self._read(start):
            if transform:
                batch = transform.apply(batch, Examples(start.epoch, indices))
            if class_weights:
                batch = batch[0], batch[1], multiplied(class_weights(batch[1]), batch[2])
            yield batch if signature is None else _with_signature(batch, signature)

    def _pass(
        self, convert: Converter, pack: Callable[..., Any], begin: Any = None
    ) -> Generator[Any, None, None]:
        """One pass for a consumer in Python. It begins when its first batch is asked for."""
        progress, batches = (begin or self._begin)()
        if self._runs_ahead and self._prefetch:
            batches = run_ahead(batches, self._prefetch)
        with closing(batches):
            for x, y, sample_weight in batches:
                batch = pack(convert(x, "x"), convert(y, "y"), convert(sample_weight, "sample_weight"))
                progress.step += 1
                yield batch
        progress.total = progress.step

    def _is_dry(self) -> bool:
        """Whether the source cannot start again, and has no batch left."""
        return False

    def _is_endless(self) -> bool:
        return False

    def _is_sharded(self) -> bool:
        return self._order is not None and self._order.count > 1

    def _tf_dataset(self, tf: Any, begin: Any, pack: Callable[..., Any]) -> Any:
        signature = self._output_signature or self._signature(tf)
        dataset = tf_dataset(tf, begin, signature, pack, self.num_batches, prefetch=bool(self._prefetch))
        policies, options = tf.data.experimental.AutoShardPolicy, tf.data.Options()
        options.experimental_distribute.auto_shard_policy = (
            policies.OFF if self._is_sharded() else policies.DATA
        )
        return dataset.with_options(options)

    def _signature(self, tf: Any) -> Batch:
        try:
            specs = self._declare(tf)
        except NoTensorError:  # The transform may make numbers of it.
            specs = UNKNOWN, UNKNOWN, UNKNOWN
        if self._transform:
            specs = self._transform.declare(tf, specs)
        if self._class_weights:
            specs = specs[0], specs[1], UNKNOWN
        rows = self.batch_size if self._order and self._order.drop_remainder else None
        if any(part is UNKNOWN for part in specs):
            if (first := self._peek()) is None:
                raise ValueError("The source has no batch to show TF its dtypes. Give `output_signature`.")
            # A batch shows the structure, the dtypes and the ranks, but no size that the others must have.
            shown = map(partial(map_named, partial(spec_of, tf, certain=False)), first, PARTS)
            specs = tuple(new if old is UNKNOWN else old for old, new in zip(specs, shown, strict=True))  # type: ignore[assignment]
            rows = rows if count_rows(first) == rows else None
        return specs if rows is None else map_leaves(lambda spec: with_rows(tf, spec, rows), specs)


def _resumed(first: Batch | None, rest: Iterator[Batch]) -> Generator[Batch, None, None]:
    if first is not None:
        yield first
        del first
        yield from rest


def _with_signature(batch: Batch, signature: Batch) -> Batch:
    if batch[1] is None and signature[1] is not None:  # Several inputs, and no labels.
        batch = unpacked(batch[0])
    x, y, sample_weight = (
        with_leaves(
            specs, [fitted(arrays[0], spec, path) for spec, arrays, path in by_spec(specs, [part], name)]
        )
        for part, specs, name in zip(batch, signature, PARTS, strict=True)
    )
    return x, y, sample_weight
