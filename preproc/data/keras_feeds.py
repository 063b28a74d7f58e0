"""An adapter in the form that Keras takes fastest on each backend, through its public types alone."""

import importlib.util
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from preproc.arrays.frameworks import require
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import DENSE_CONVERTERS, narrowed_for_jax
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import map_named
from preproc.data.batches import Batch, Converter, accelerator_framework, packed
from preproc.data.progress import Progress
from preproc.data.sources import densified
from preproc.data.sparse import SPARSE_CONVERTERS, Sparse

if TYPE_CHECKING:
    from preproc.data.adapter import Adapter


def keras_feed(keras: Any, adapter: "Adapter") -> Any:
    """A `tf.data.Dataset` on TensorFlow, a `DataLoader` on torch, elsewhere a `PyDataset` if it can be."""
    backend = keras.config.backend()
    passes = _KerasPasses(adapter, backend)
    if backend == "tensorflow":
        return adapter._tf_dataset(
            require("tensorflow", "Keras on TensorFlow"), passes.begin, _packed_for_keras
        )
    if backend == "torch":
        return _data_loader(require("torch", "Keras on torch"), passes)
    distribution = keras.distribution.distribution()
    if getattr(distribution, "auto_shard_dataset", False) and getattr(distribution, "num_data_shards", 1) > 1:
        raise ValueError(
            "Keras would shard these batches by a number that they do not have. Give the adapter "
            "`shard=(index, count)`, and set `distribution.auto_shard_dataset = False`."
        )
    if adapter.num_batches is not None:
        return _py_dataset(keras, passes, adapter.num_batches)
    if adapter._is_one_shot or adapter._is_endless():
        return iter(passes)
    # Of the types that Keras takes here, only tf.data can both end at an unknown step and start again.
    if importlib.util.find_spec("tensorflow"):
        passes.begin_on_host()
        return adapter._tf_dataset(require("tensorflow", "for_keras()"), passes.begin, _packed_for_keras)
    warnings.warn(
        "Without TensorFlow, Keras needs the number of batches, so the source is read once to count them.",
        stacklevel=3,
    )
    return _py_dataset(keras, passes, sum(1 for _ in adapter._read(adapter._next_start()._replace(step=0))))


def _packed_for_keras(x: Any, y: Any, sample_weight: Any) -> Any:
    """A lone `x` is wrapped, or Keras would take the second of several inputs for the labels."""
    return (x,) if y is None and sample_weight is None else packed(x, y, sample_weight)


class _KerasPasses:
    """The passes that Keras makes. To build a model it takes one batch, which must not cost an epoch."""

    def __init__(self, adapter: "Adapter", backend: str) -> None:
        self.adapter, self._convert = adapter, _converter(backend)
        self._first: Progress | None = None
        self._checks_on_host = False

    def begin_on_host(self) -> None:
        """Checks each batch before tf.data gets it: Keras would wrap large integers on the way to JAX."""
        self._checks_on_host = True

    def undo_peek(self) -> None:
        first = self._first
        if (
            first
            and self.adapter._progress is first
            and first.position() == (first.start.epoch, first.start.step + 1)
        ):
            self.adapter._seek(first.start)

    def begin(self) -> tuple[Progress, Any]:
        self.undo_peek()
        progress, batches = self.adapter._begin()
        self._first = self._first or progress
        return progress, self._checked(batches) if self._checks_on_host else batches

    def _checked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            map_named(
                lambda value, name: isinstance(value, Sparse) or self._convert(value, name), batch, "batch"
            )
            yield batch

    def __iter__(self) -> Iterator[Any]:
        return self.adapter._pass(self._convert, _packed_for_keras, self.begin)


def _converter(backend: str) -> Converter:
    # Keras puts NumPy arrays on JAX's devices itself, as its distribution wants them.
    dense = narrowed_for_jax if backend == "jax" else DENSE_CONVERTERS.get(backend, DENSE_CONVERTERS["numpy"])

    def convert(value: Any, name: str) -> Any:
        if isinstance(value, Sparse):
            return (
                SPARSE_CONVERTERS["jax"](value, name) if backend == "jax" else dense(value.to_dense(), name)
            )
        if type(value) is not np.ndarray:
            if accelerator_framework(value) == backend:
                return value
            value = densified(to_portable(value, name))
        if isinstance(value, Ragged) or value.dtype.hasobject:
            found = "text" if value.dtype.hasobject else "rows of different lengths"
            raise ValueError(
                f"`{name}` has {found}, which Keras cannot take on {backend}. Give the adapter a `transform` "
                "that makes padded numbers of it, such as a TextPreprocessor or a PaddingCollator."
            )
        return dense(value, name)

    return lambda part, name: map_named(convert, part, name)


def _data_loader(torch: Any, passes: _KerasPasses) -> Any:
    class Batches(torch.utils.data.IterableDataset):
        def __iter__(self) -> Iterator[Any]:
            return iter(passes)

    class SizedBatches(Batches):
        def __len__(self) -> int:
            return len(passes.adapter)

    class Loader(torch.utils.data.DataLoader):
        def __iter__(self) -> Iterator[Any]:  # The batches are ready: torch's own iterator would walk each.
            return iter(passes)

    return Loader(Batches() if passes.adapter.num_batches is None else SizedBatches(), batch_size=None)


def _py_dataset(keras: Any, passes: _KerasPasses, length: int) -> Any:
    class Batches(keras.utils.PyDataset):
        """Gives the adapter's next batch whatever the index, since `fit` shuffles the indices by default.

        Its epoch hooks do not show where a pass starts, because `steps_per_epoch` carries one across epochs.
        Keras reads `num_batches` at the start of each pass and never within one, so that does.
        """

        def __init__(self) -> None:
            super().__init__()
            self._batches: Iterator[Any] = iter(())
            self._in_epoch = False

        @property
        def num_batches(self) -> int:
            self._batches = iter(())
            passes.undo_peek()
            # Keras keeps the number that it reads before an epoch, so only within one may it be what is left.
            return length - passes.adapter._next_start().step if self._in_epoch else length

        def __len__(self) -> int:
            return length

        def __iter__(self) -> Iterator[Any]:
            return iter(passes)

        def __getitem__(self, index: int) -> Any:
            if (batch := next(self._batches, None)) is None:
                self._batches = iter(passes)
                batch = next(self._batches)
            return batch

        def on_epoch_begin(self) -> None:
            self._in_epoch = True

        def on_epoch_end(self) -> None:
            self._in_epoch = False

    return Batches()
