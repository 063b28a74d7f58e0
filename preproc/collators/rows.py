"""A collator's input as a ragged batch, whether it came as one row, as dense rows or as ragged ones."""

from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import map_leaves

MAX_BATCH_VALUES = 2**31 - 1


def as_batch(array: Any, name: str) -> tuple[Ragged, bool]:
    """The rows of `array`, and whether it was one row with no batch axis."""
    if not hasattr(array, "shape"):
        raise TypeError(f"`{name}` is a {type(array).__name__}. Pass one row of tokens, or a batch of rows.")
    rank = ops.rank(array)
    if rank not in (1, 2):
        raise ValueError(f"`{name}` has rank {rank}. Pass one row of tokens (rank 1), or a batch (rank 2).")
    if isinstance(array, Ragged):
        return array, False
    return Ragged.from_dense(array if rank == 2 else array[None]), rank == 1


def unbatched(result: Any, single: bool) -> Any:
    """Takes the batch axis off each array of `result` if the input had none."""
    return map_leaves(lambda array: array[0], result) if single else result


def has_no_values(rows: Ragged) -> bool:
    """Whether `rows` is known to be empty. Empty lists have no dtype of their own, so they take any."""
    return isinstance(rows.values, np.ndarray) and not len(rows.values)


def same_rows(array: Any, found: Any, expected: Any, name: str, other: str) -> Any:
    """Returns `array` if `name` has as many rows as `other`."""
    message = f"`{name}` has {{}} rows, but `{other}` has {{}}. Give them one row for each example."
    return ops.checked(array, ops.equal(found, expected), message, found, expected)


def within_limit(array: Any, rows: Any, width: Any) -> Any:
    """Returns `array` if a dense batch of `rows` by `width` is not too large to make."""
    message = (
        f"A batch of {{}} rows by {{}} is over the limit of {MAX_BATCH_VALUES:,} values. Use smaller batches."
    )
    return ops.checked(array, rows * width <= MAX_BATCH_VALUES, message, rows, width)
