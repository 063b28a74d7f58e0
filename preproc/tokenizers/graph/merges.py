"""Byte-pair merges, in all words at once.

Symbols stay in place: a token's id stands where its first symbol did, with `JOINED` for the others.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from preproc.tokenizers.graph.tables import PairTable
from preproc.tokenizers.graph.tensors import (
    Tensor,
    after,
    appended,
    before,
    branch,
    constant,
    count_below,
    integers,
    latest,
    marks,
    owners_of,
    ranges,
    repeat_while,
    scatter,
    select,
    take,
    where,
)

JOINED = -1
_NEVER = 1 << 30  # The rank of a pair that has no merge.
_SHORT = 32  # A word of up to this many symbols takes one merge a round.
_CHUNK = 24
_WIDENING = 4


class Merges:
    def __init__(self, rows: np.ndarray) -> None:
        """`rows` are those of `matching.merges`."""
        self._pairs = PairTable(rows[:, 0], rows[:, 1])
        self._joined = constant(np.append(0, rows[:, 2]))
        self._ranks = constant(np.append(_NEVER, rows[:, 3]))

    def __call__(self, symbols: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Merges each of these ranges of `symbols` as a word."""
        long = ends - starts > _SHORT
        short = where(~long)
        ids = self._merge(symbols, symbols, take(starts, short), take(ends, short), self._leftmost)
        long = where(long)
        return branch(
            tf.size(long) > 0,
            lambda: self._merge_long(ids, take(starts, long), take(ends, long)),
            lambda: ids,
        )

    def _merge(self, symbols: Tensor, ids: Tensor, starts: Tensor, ends: Tensor, choose: Callable) -> Tensor:
        """Returns `ids` with each range replaced by what its `symbols` merge into."""

        def step(
            at: Tensor, current: Tensor, words: Tensor, places: Tensor, values: Tensor
        ) -> tuple[Tensor, ...]:
            rows = self._pairs(current, after(current, 0))
            rows *= integers(tf.equal(words, after(words, -1)))
            ranks = take(self._ranks, rows)
            lowest = take(tf.math.unsorted_segment_min(ranks, words, tf.size(starts)), words)
            going = lowest < _NEVER
            lefts = choose(where(going & tf.equal(ranks, lowest)), current, words, rows)
            joined, size = take(self._joined, take(rows, lefts)), tf.size(at)
            changed, news = (
                tf.concat([lefts, lefts + 1], 0),
                tf.concat([joined, tf.fill(tf.shape(lefts), JOINED)], 0),
            )
            current = select(marks(changed, size), scatter(changed, news, size, 0), current)
            kept = where(going & (current > JOINED))
            history = tf.concat([places, take(at, changed)], 0), tf.concat([values, news], 0)
            return take(at, kept), take(current, kept), take(words, kept), *history

        at, splits = ranges(starts, ends)
        current = take(symbols, at)
        none = tf.zeros([0], tf.int32)
        state = at, current, owners_of(splits), none, none
        *_, places, values = repeat_while(lambda at, *_: tf.size(at) > 0, step, *state)
        merged = scatter(
            tf.concat([at, places], 0), tf.concat([current, values], 0), tf.size(ids), JOINED - 1
        )
        return select(merged < JOINED, ids, merged)

    @staticmethod
    def _leftmost(lefts: Tensor, current: Tensor, words: Tensor, rows: Tensor) -> Tensor:
        """Of the pairs of lowest rank, the first in each word."""
        words = take(words, lefts)
        return take(lefts, where(tf.not_equal(words, before(words, -1))))

    def _all_that_come_next(self, lefts: Tensor, current: Tensor, words: Tensor, rows: Tensor) -> Tensor:
        """Of the pairs of lowest rank, each that would be merged before any pair that these merges make."""
        index = tf.range(tf.size(lefts))
        overlapped = (index - latest(tf.not_equal(lefts, before(lefts, -2) + 1))) % 2
        lefts = take(lefts, where(tf.equal(overlapped, 0)))
        rows, own = take(rows, lefts), take(words, lefts)
        joined, rank = take(self._joined, rows), take(self._ranks, rows)
        padded, padded_words = (tf.concat([[-1], values, [-1]], 0) for values in (current, words))
        adjacent = tf.equal(lefts, before(lefts, -3) + 2)
        previous = select(adjacent, before(joined, 0), take(padded, lefts))

        def overtakes(left: Tensor, right: Tensor, neighbour: Tensor) -> Tensor:
            return (take(self._ranks, self._pairs(left, right)) <= rank) & tf.equal(
                take(padded_words, neighbour), own
            )

        stops = overtakes(previous, joined, lefts) | overtakes(joined, take(padded, lefts + 3), lefts + 3)
        last_stop = before(latest(stops), -1)
        return take(lefts, where(last_stop < latest(tf.not_equal(own, before(own, -1)))))

    def _merge_long(self, symbols: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Merges chunks of each word, and then windows around the seams until they hold.

        Tokens are right for a word if each two neighbours are right for their own text. That is so inside a
        window, and stays so at its edge if the token there comes out as it was. Other edges are new seams.
        """
        size = tf.size(symbols)
        firsts = marks(tf.concat([starts, ends], 0), size + 1)

        def step(ids: Tensor, lows: Tensor, highs: Tensor, reach: Tensor) -> tuple[Tensor, ...]:
            merged = self._merge(symbols, ids, lows, highs, self._all_that_come_next)
            old, new = (appended(where(values > JOINED), size) for values in (ids, merged))

            def moved(edges: Tensor, side: int) -> Tensor:
                differs = tf.not_equal(
                    take(old, count_below(old, edges) + side), take(new, count_below(new, edges) + side)
                )
                return take(edges, where((differs | tf.equal(reach, 1)) & ~take(firsts, edges)))

            seams = where(marks(tf.concat([moved(lows, 1), moved(highs, -1)], 0), size))
            words, at = count_below(ends, seams), count_below(new, seams)
            lows = tf.maximum(take(new, tf.maximum(at - reach, 0)), take(starts, words))
            highs = tf.minimum(take(new, tf.minimum(at + reach, tf.size(new) - 1)), take(ends, words))
            opens = (lows > before(highs, -1)) | take(firsts, lows) & tf.not_equal(words, before(words, -1))
            return merged, take(lows, where(opens)), take(highs, where(after(opens, True))), reach * _WIDENING

        chunks = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=_CHUNK).rt_dense_values
        limits = tf.minimum(chunks + _CHUNK, take(ends, count_below(ends, chunks, inclusive=True)))
        return repeat_while(lambda _, lows, *__: tf.size(lows) > 0, step, symbols, chunks, limits, 1)[0]
