"""`pack_sequences`: several documents in each row, so that little of a batch is padding."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.frameworks import is_tf
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_backend
from preproc.collators import planning, settings
from preproc.collators.planning import Plan
from preproc.collators.rows import as_batch, as_ids, row_sums, within_limit
from preproc.decorator.backends import backend
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.tf_internals import skip_autograph

_PLANNERS = {"best_fit": planning.best_fit, "concat": planning.concat}
_MIN_BUFFER_ROWS = 4
_MIN_DATASET_WINDOW = 1024


@skip_autograph
def pack_sequences(
    rows: Any,
    sequence_length: int,
    strategy: str = "best_fit",
    pad_value: int = 0,
    *,
    batch_size: int | None = None,
    buffer_tokens: int = 2**20,
) -> Any:
    """Packs documents of token ids into full rows. No token is lost or repeated.

    The result is a dict of arrays of shape (rows, `sequence_length`). Beside `token_ids`, `segment_ids`
    numbers the documents of a row from 1, with 0 at padding, and `positions` starts again from 0 in each.
    `loss_weights` is 1 where the next token belongs to the same document, and 0 elsewhere.

    A stream of documents, or of batches of them, gives a stream of packed rows in bounded memory: an
    iterator for any iterable, and a `tf.data.Dataset` for one of those.

    Args:
        rows: The documents, with any end token already on them.
        sequence_length: The length of a packed row.
        strategy: `"best_fit"` splits only documents that are longer than a row, and reorders them to fill
            the gaps. Its planner runs in Python, so a SavedModel cannot hold it. `"concat"` keeps the order,
            and splits a document wherever a row ends.
        pad_value: The id that fills the gaps.
        batch_size: For a stream, gives batches of this many rows in place of single rows.
        buffer_tokens: For a stream, about how many tokens are packed at a time.

    >>> for name, array in preproc.pack_sequences([[5, 6], [7]], 4).items():
    ...     print(name, array)
    token_ids [[5 6 7 0]]
    segment_ids [[1 1 2 0]]
    positions [[0 1 0 0]]
    loss_weights [[1. 0. 0. 0.]]
    """
    width = settings.length("sequence_length", sequence_length)
    settings.choice("strategy", strategy, _PLANNERS)
    pad_value = settings.integer("pad_value", pad_value, -(2**63), 2**63 - 1)
    options: dict[str, Any] = {"width": width, "strategy": strategy, "pad_value": pad_value}
    batch_size = settings.optional_length("batch_size", batch_size)
    capacity = max(settings.integer("buffer_tokens", buffer_tokens, 1, 2**30), _MIN_BUFFER_ROWS * width)
    if hasattr(rows, "element_spec") and hasattr(rows, "unbatch"):
        return _pack_dataset(rows, batch_size, capacity, options)
    if _is_stream(rows):
        return _in_batches(_pack_stream(rows, capacity, **options), batch_size)
    if batch_size is not None:
        raise ValueError(
            "`batch_size` is for a stream. Pass iter(rows), or batch the result with an adapter."
        )
    return _pack(rows, **options)


@tf_preprocessing_function(written_in="portable")
def _pack(rows: Any, *, width: int, strategy: str, pad_value: Any) -> dict[str, Any]:
    documents, _ = as_batch(rows, "rows")
    plan_rows = (
        _best_fit_on_host if strategy == "best_fit" and is_tf(documents.row_splits) else _PLANNERS[strategy]
    )
    return _fill(as_ids(documents.values, "rows"), plan_rows(documents.row_splits, width), width, pad_value)


def _best_fit_on_host(row_splits: Any, width: int) -> Plan:
    spec = sys.modules["tensorflow"].TensorSpec([None], "int64")
    on_host = tf_preprocessing_function(written_in="python", output_signature=Plan(spec, spec, spec))
    return on_host(planning.best_fit)(row_splits, width)


def _fill(ids: Any, plan: Plan, width: int, pad_value: Any) -> dict[str, Any]:
    """Carries a plan out. Each row is its pieces and then one run of padding, so each result is slices."""
    rows, pieces_in_row = ops.size(plan.splits) - 1, plan.splits[1:] - plan.splits[:-1]
    gaps = within_limit(width - row_sums(plan.lengths, plan.splits), rows, width)
    slots = ops.ranges(plan.splits[:-1] + ops.arange(rows), pieces_in_row)

    def runs(of_pieces: Any, of_padding: Any) -> Any:
        return ops.put(ops.repeat(gaps * 0 + of_padding, pieces_in_row + 1), slots, of_pieces)

    lengths = runs(plan.lengths, gaps)
    padding = settings.as_array("pad_value", ops.dtype(ids), pad_value).repeat(width)
    numbers = runs(ops.ranges(gaps * 0 + 1, pieces_in_row), 0)
    counting = np.concatenate([np.zeros(width, np.int32), np.arange(width, dtype=np.int32)])
    token_ids = ops.take_ranges(ops.concatenate([padding, ids]), runs(plan.starts + width, 0), lengths)
    positions = ops.take_ranges(counting, ops.minimum(numbers, 1) * width, lengths)
    next_continues = ops.concatenate([positions > 0, np.zeros(1, bool)])[1:]
    result = {
        "token_ids": token_ids,
        "segment_ids": ops.repeat(ops.cast(numbers, "int32"), lengths),
        "positions": positions,
        "loss_weights": ops.cast(next_continues, "float32"),
    }
    return {name: ops.reshape(values, [rows, width]) for name, values in result.items()}


def _is_stream(rows: Any) -> bool:
    """Whether `rows` can be iterated over, but is no array, list or column."""
    is_array = hasattr(rows, "shape") or (hasattr(rows, "__len__") and hasattr(rows, "__getitem__"))
    return isinstance(rows, Iterable) and not is_array


def _pack_dataset(dataset: Any, batch_size: int | None, capacity: int, options: dict[str, Any]) -> Any:
    """Packs a window of documents at a time, in the graph. tf.data can count documents, but not tokens."""
    rank = getattr(getattr(dataset.element_spec, "shape", None), "rank", None)
    if rank not in (1, 2):
        raise ValueError(f"`rows` has elements of {dataset.element_spec}. Map it to documents of token ids.")
    if rank == 2:  # `unbatch` leaves a ragged spec on each document, which the `map` takes off.
        dataset = dataset.unbatch().map(skip_autograph(lambda document: document))
    windows = dataset.ragged_batch(max(_MIN_DATASET_WINDOW, capacity // options["width"]))
    packed = windows.map(skip_autograph(lambda window: _pack(window, **options))).unbatch()
    return packed if batch_size is None else packed.batch(batch_size)


def _pack_stream(
    stream: Iterable[Any], capacity: int, width: int, strategy: str, pad_value: Any
) -> Iterator[dict[str, np.ndarray]]:
    """Packs a buffer at a time. The emptiest rows stay in the buffer, for later documents to fill."""
    ids: list[np.ndarray] = []
    lengths: list[int] = []
    buffered = 0

    def flush(kept_tokens: int) -> dict[str, np.ndarray]:
        values = np.concatenate(ids)
        plan = _PLANNERS[strategy](ops.splits_from_lengths(np.array(lengths)), width)
        done, kept = planning.without_emptiest(plan, width, kept_tokens)
        ids[:], lengths[:] = [ops.take_ranges(values, kept.starts, kept.lengths)], kept.lengths.tolist()
        return _fill(values, done, width, pad_value)

    for index, item in enumerate(stream):
        name = f"rows[{index}]"
        values = to_portable(item, name)
        if isinstance(values, np.ndarray) and values.ndim == 1:
            counts = [len(values)]
        else:
            documents, _ = as_batch(values, name)
            values, counts = documents.values, documents.row_lengths().tolist()
        if len(values):
            ids.append(as_ids(values, name).copy())  # A reader may use its buffer again.
            lengths += counts
            buffered += len(values)
        if buffered >= capacity:
            yield flush(capacity // 2)
            buffered = len(ids[0])
    if buffered:
        yield flush(0)


def _in_batches(windows: Iterator[dict[str, np.ndarray]], batch_size: int | None) -> Iterator[dict[str, Any]]:
    """The rows of all windows in arrays of the backend, one by one or `batch_size` at a time."""
    step = batch_size or 1
    rest: dict[str, np.ndarray] = {}
    for window in windows:
        window = (
            {name: np.concatenate([rest[name], rows]) for name, rows in window.items()} if rest else window
        )
        whole = len(window["token_ids"]) // step * step
        for first in range(0, whole, step):
            which = first if batch_size is None else slice(first, first + step)
            yield to_backend({name: rows[which].copy() for name, rows in window.items()}, "result", backend())
        rest = (
            {name: rows[whole:] for name, rows in window.items()} if whole < len(window["token_ids"]) else {}
        )
    if rest:
        yield to_backend(rest, "result", backend())
