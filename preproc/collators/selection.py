"""Picking an exact number of tokens, or of tokens in whole words, at random from each row.

Candidates are numbered across the batch. `splits` says where each row's begin, as in a `Ragged`, and `draws`
holds a random non-negative int64 for each, of which only the remainder by `DRAW_RANGE` is used.
"""

from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.collators.rows import row_sums

DRAW_RANGE = 2**31
_LAST_KEY = 2**63 - 1
_FEW_KEYS, _MOST_CELLS_A_KEY = 512, 5


def pick_count(lengths: Any, rate: float, most: int | None) -> Any:
    """`rate` of each length, rounded, but at least one and no more than `most`."""
    rounded = ops.cast(ops.cast(lengths, "float64") * rate + 0.5, "int64")
    counts = ops.maximum(rounded, ops.minimum(lengths, int(rate > 0)))
    return counts if most is None else ops.minimum(counts, most)


def pick_tokens(splits: Any, draws: Any, counts: Any) -> Any:
    """The candidates that are picked, in rising order."""
    return ops.sort(_shuffled(splits, draws, counts))


def pick_words(splits: Any, draws: Any, counts: Any, starts_word: Any, most: int | None) -> Any:
    """As `pick_tokens`, but a word is picked whole or not at all.

    Words are taken in random order while they fit the count, and one-token words fill what is left. A row
    that would get nothing gets one longer word, of no more than `most` tokens.
    """
    starts = ops.nonzero(starts_word)
    lengths = ops.concatenate([starts, splits[-1:]])[1:] - starts
    splits = ops.searchsorted(starts, splits)
    words_in_row = splits[1:] - splits[:-1]
    order = _shuffled(splits, ops.take(draws, starts), words_in_row)
    sizes = ops.take(lengths, order)

    def take_while_room(offered: Any, costs: Any, room: Any) -> tuple[Any, Any]:
        """The offered words that fit in their row's `room`, in order, and the room that is left."""
        spent = ops.splits_from_lengths(ops.where(offered, costs, 0))
        taken = offered & (spent[1:] <= ops.repeat(ops.take(spent, splits[:-1]) + room, words_in_row))
        return taken, room - row_sums(ops.where(taken, costs, 0), splits)

    first, room = take_while_room(sizes <= ops.repeat(counts, words_in_row), sizes, counts)
    fill, room = take_while_room(~first & ops.equal(sizes, 1), sizes, room)
    has_none = ops.cast(ops.equal(room, counts) & (counts > 0), "int64")
    longer, _ = take_while_room(sizes <= (most or DRAW_RANGE), ops.minimum(sizes, 1), has_none)
    words = ops.sort(ops.boolean_mask(order, first | fill | longer))
    return ops.ranges(ops.take(starts, words), ops.take(lengths, words))


def _shuffled(splits: Any, draws: Any, counts: Any) -> Any:
    """The numbers of each row's first `counts` candidates, in the order of their draws.

    One sort of plain integers does it. A key holds the row, then the draw, then the place in the row, which
    breaks ties alike in NumPy and TF and is read back as a remainder.
    """
    starts, lengths = splits[:-1], splits[1:] - splits[:-1]
    keys = (draws & (DRAW_RANGE - 1)) * ops.repeat(lengths, lengths)
    keys += ops.ranges(starts * DRAW_RANGE, lengths)
    first = ops.repeat(starts, counts)
    keys = ops.take_ranges(_sorted(keys, lengths), starts, counts) - first * DRAW_RANGE
    return first + keys % ops.repeat(lengths, counts)


def _sorted(keys: Any, lengths: Any) -> Any:
    """`ops.sort` of keys that rise from row to row. NumPy sorts short rows thrice as fast as one long one."""
    if not isinstance(keys, np.ndarray) or len(keys) < _FEW_KEYS:
        return ops.sort(keys)
    if (width := lengths.max()) * len(lengths) > _MOST_CELLS_A_KEY * len(keys):
        return ops.sort(keys)
    dense = ops.pad(keys, lengths, width, _LAST_KEY)
    dense.sort()
    return dense[dense != _LAST_KEY]
