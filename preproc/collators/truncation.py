"""How many tokens each segment keeps when a row has room for `budget` of them.

Each strategy maps int64 lengths of shape (rows, segments) to the lengths that are kept.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from preproc.arrays import ops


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


STRATEGIES: dict[str, Callable[[Any, Any], Any]] = {
    "round_robin": round_robin,
    "waterfall": waterfall,
    "longest_first": longest_first,
}
