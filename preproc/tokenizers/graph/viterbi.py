"""The best path through a lattice of tokens, in integers, for many stretches of text in step."""

from typing import NamedTuple

import tensorflow as tf

from preproc.tokenizers.graph.tensors import (
    Tensor,
    appended,
    branch,
    count_below,
    raw,
    repeat_while,
    scatter,
    take,
    where,
)

NO_EDGE = -(1 << 60)
_SHORTEST_LANE = 64


class Lattice(NamedTuple):
    """`scores[rows[i], n]` is the score of the token of `n + 1` characters that ends with character `i`.

    It is `NO_EDGE` where there is none, which is never so for `n = 0`.
    """

    rows: Tensor
    scores: Tensor

    def edges(self, at: Tensor) -> Tensor:
        return take(self.scores, take(self.rows, at))


def best_lengths(lattice: Lattice, starts: Tensor) -> Tensor:
    """For each character, the length of the last token on the best path up to it.

    `starts` has each position that no token crosses. The stretches between them are lanes that advance
    together, and a long one is cut into several. The state of a lane is the best totals of the last few
    positions, the latest first.
    """
    size, width = tf.size(lattice.rows), tf.shape(lattice.scores)[1]
    longest = tf.maximum(_SHORTEST_LANE, tf.cast(tf.sqrt(tf.cast(size, tf.float32)), tf.int32))
    ends = appended(starts, size)[1:]
    lanes = raw.RaggedRange(starts=starts, limits=ends, deltas=longest).rt_dense_values
    fresh = tf.zeros([tf.size(lanes), width], tf.int64)
    states = branch(
        tf.size(lanes) > tf.size(starts),
        lambda: _entry_states(lattice, lanes, starts, longest),
        lambda: fresh,
    )
    lengths = tf.range(1, width + 1)

    def step(
        at: Tensor, limits: Tensor, states: Tensor, places: Tensor, chosen: Tensor
    ) -> tuple[Tensor, ...]:
        totals = states + lattice.edges(at)
        best = tf.reduce_max(totals, 1, keepdims=True)
        choice = tf.reduce_max(tf.cast(tf.equal(totals, best), tf.int32) * lengths, 1)
        history = tf.concat([places, at], 0), tf.concat([chosen, choice], 0)
        going = where(at + 1 < limits)
        return (
            take(at, going) + 1,
            take(limits, going),
            take(tf.concat([best, states[:, :-1]], 1), going),
            *history,
        )

    none = tf.zeros([0], tf.int32)
    state = lanes, appended(lanes, size)[1:], states, none, none
    *_, places, chosen = repeat_while(lambda at, *_: tf.size(at) > 0, step, *state)
    return scatter(places, chosen, size, 0)


def _entry_states(lattice: Lattice, lanes: Tensor, starts: Tensor, length: Tensor) -> Tensor:
    """The state in which each lane begins, up to a constant.

    A full lane acts on its state as a matrix in (max, +) arithmetic. These matrices are worked out side by
    side, and then applied in turn.
    """
    width = tf.shape(lattice.scores)[1]
    later = where(tf.not_equal(take(appended(starts, -1), count_below(starts, lanes)), lanes))
    count, firsts = tf.size(later), take(lanes, later - 1)

    def advance(offset: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        edges = tf.transpose(lattice.edges(firsts + offset))[:, None]
        best = tf.maximum(tf.reduce_max(matrices + edges, 0, keepdims=True), NO_EDGE)
        return offset + 1, tf.concat([best, matrices[:-1]], 0)

    identity = (1 - tf.eye(width, dtype=tf.int64)) * NO_EDGE
    _, matrices = repeat_while(
        lambda offset, _: offset < length, advance, 0, tf.tile(identity[..., None], [1, 1, count])
    )

    def carry(lane: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        state = tf.reduce_max(matrices[:, :, lane] + states[-1], 1)
        return lane + 1, tf.concat([states, [state - state[0]]], 0)

    _, states = repeat_while(lambda lane, _: lane < count, carry, 0, tf.zeros([1, width], tf.int64))
    return take(states, scatter(later, tf.range(1, count + 1), tf.size(lanes), 0))
