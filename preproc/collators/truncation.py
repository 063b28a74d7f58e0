"""How many tokens each segment keeps when a row has room for `budget` of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from preproc.arrays import ops


def kept_lengths(lengths: Sequence[Any], budget: Any, strategy: str) -> list[Any]:
    """For the int64 lengths of each segment's rows, those that are kept."""
    if len(lengths) == 1:
        return [ops.minimum(lengths[0], budget)]
    if len(lengths) == 2:
        return _pair(*lengths, budget, strategy)  # type: ignore[call-arg]
    table = STRATEGIES[strategy](ops.stack(lengths, 1), budget)
    return [table[:, index] for index in range(len(lengths))]


def _pair(first: Any, second: Any, budget: Any, strategy: str) -> list[Any]:
    """The usual case needs no table and no sort: the first segment gets its share, or all that is left."""
    if strategy == "longest_first":
        share = (budget + ops.cast(first > second, "int64")) // 2
    else:
        share = budget if strategy == "waterfall" else (budget + 1) // 2
    kept = ops.minimum(first, ops.maximum(budget - second, share))
    return [kept, ops.minimum(second, budget - kept)]


def waterfall(lengths: Any, budget: Any) -> Any:
    """Fills the segments in order, so the last ones lose their tokens first."""
    room = budget - (ops.cumsum(lengths, 1) - lengths)
    return ops.minimum(lengths, ops.maximum(room, 0))


def round_robin(lengths: Any, budget: Any) -> Any:
    """Deals out a token to each segment in turn, starting from the first."""
    kept, spare = _level(lengths, budget)
    wanting = lengths > kept
    return kept + ops.cast(wanting & (ops.cumsum(wanting, 1) <= spare), "int64")


def longest_first(lengths: Any, budget: Any) -> Any:
    """Cuts the longest segment first. As in `tokenizers`, an odd token goes to the longer, then the later."""
    kept, spare = _level(lengths, budget)
    count = lengths.shape[1]
    priority = lengths * count + np.arange(count)
    ahead = ops.sum(priority[:, None, :] > priority[:, :, None], 2)
    return kept + ops.cast((lengths > kept) & (ahead < spare), "int64")


def _level(lengths: Any, budget: Any) -> tuple[Any, Any]:
    """Cuts all segments at the highest common length that fits. Returns them, and the room that is left.

    If the k shortest segments stay whole, the others can share what remains. The best k gives the level.
    """
    ascending = ops.sort(lengths)
    shorter = ops.cumsum(ascending, 1) - ascending
    shares = (budget - shorter) // np.arange(lengths.shape[1], 0, -1)
    kept = ops.minimum(lengths, ops.max(shares, 1, initial=0)[:, None])
    return kept, (budget - ops.sum(kept, 1))[:, None]


# Each maps lengths of shape (rows, segments) to those that are kept.
STRATEGIES: dict[str, Callable[[Any, Any], Any]] = {
    "round_robin": round_robin,
    "waterfall": waterfall,
    "longest_first": longest_first,
}
