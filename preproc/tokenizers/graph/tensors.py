"""Index arithmetic on flat int32 tensors, and control flow, each in the form that TF runs fastest."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
import tensorflow as tf

Tensor: TypeAlias = tf.Tensor
Rows = tuple[Tensor, Tensor]
"""Flat values, and the splits that cut them into rows."""
Encode = Callable[[Tensor], Rows]
"""From strings to a row of ids for each."""
State = TypeVar("State")
raw = tf.raw_ops


def constant(array: Any, dtype: Any = np.int32) -> Tensor:
    """A table. Made eagerly, it is an input of the graphs that use it, so optimizers never copy it."""
    return tf.constant(np.asarray(array, dtype))


def integers(mask: Tensor) -> Tensor:
    return tf.cast(mask, tf.int32)


def take(values: Tensor, at: Tensor) -> Tensor:
    """`values[at]`. On single numbers this is twice as fast as `tf.gather`."""
    return raw.GatherNd(params=values, indices=tf.expand_dims(at, -1))


def where(mask: Tensor) -> Tensor:
    """The indices at which `mask` holds."""
    return tf.cast(tf.squeeze(raw.Where(condition=mask), 1), tf.int32)


def select(mask: Tensor, yes: Any, no: Any) -> Tensor:
    """`tf.where` with three arguments, which is slow when it has to broadcast."""
    yes, no = (
        value if len(getattr(value, "shape", ())) else tf.fill(tf.shape(mask), value) for value in (yes, no)
    )
    return raw.Select(condition=mask, x=yes, y=no)


def scatter(at: Tensor, values: Any, size: Tensor, default: Any) -> Tensor:
    """`size` defaults, with `values` (or one value) at `at`. Of two values for a place, the later stays."""
    placed = raw.SparseToDense(
        sparse_indices=at,
        output_shape=[size],
        sparse_values=values,
        default_value=default,
        validate_indices=False,
    )
    placed.set_shape([None])
    return placed


def marks(at: Tensor, size: Tensor) -> Tensor:
    """A mask that holds at `at`."""
    return scatter(at, True, size, False)


def before(values: Tensor, fill: Any) -> Tensor:
    """Each value's left neighbour."""
    return tf.concat([[fill], values], 0)[:-1]


def after(values: Tensor, fill: Any, distance: int = 1) -> Tensor:
    """Each value's right neighbour at that distance."""
    return tf.concat([values, [fill] * distance], 0)[distance:]


def appended(values: Tensor, last: Any) -> Tensor:
    return tf.concat([values, [last]], 0)


def count_below(ordered: Tensor, values: Tensor, inclusive: bool = False) -> Tensor:
    """For each value, how many of `ordered` are less, or with `inclusive` no greater."""
    search = raw.UpperBound if inclusive else raw.LowerBound
    return tf.squeeze(search(sorted_inputs=tf.expand_dims(ordered, 0), values=tf.expand_dims(values, 0)), 0)


def ranges(starts: Tensor, ends: Tensor) -> Rows:
    """The ranges from each start to its end, laid end to end, and their splits."""
    splits, values = raw.RaggedRange(starts=starts, limits=ends, deltas=1, Tsplits=tf.int32)
    return values, splits


def splits_of(lengths: Tensor) -> Tensor:
    return tf.concat([[0], tf.cumsum(lengths)], 0)


def owners_of(splits: Tensor) -> Tensor:
    """For each item, the index of the part of `splits` that holds it."""
    offsets = splits[:-1]
    index = tf.range(tf.size(offsets))
    counted, _ = ranges(index, index + splits[1:] - offsets)
    within, _ = ranges(tf.zeros_like(offsets), splits[1:] - offsets)
    return counted - within


def picked(rows: Rows, at: Tensor) -> Rows:
    """The rows at `at`, of rows that are given as their values and splits."""
    values, splits = rows
    places, new_splits = ranges(take(splits, at), take(splits, at + 1))
    return take(values, places), new_splits


def replaced(rows: Rows, mask: Tensor, others: Rows) -> Rows:
    """The rows of `others` where `mask` holds, and elsewhere those of `rows`."""
    both = tf.concat([rows[0], others[0]], 0), tf.concat([rows[1][:-1], others[1] + tf.size(rows[0])], 0)
    return picked(both, tf.range(tf.size(mask)) + tf.size(mask) * integers(mask))


def matches(strings: Tensor, pattern: str) -> Tensor:
    """Whether each string has a match of `pattern` in it."""
    return tf.strings.regex_full_match(strings, f"(?s).*(?:{pattern}).*")


def latest(mask: Tensor) -> Tensor:
    """For each index, the last one up to it at which `mask` holds, or -1."""
    return take(tf.concat([[-1], where(mask)], 0), tf.cumsum(integers(mask)))


def earliest(mask: Tensor) -> Tensor:
    """For each index, the first one from it on at which `mask` holds, or the size."""
    return take(appended(where(mask), tf.size(mask)), tf.cumsum(integers(mask), exclusive=True))


def follow(successors: Tensor, starts: Tensor) -> Tensor:
    """Every index on the paths from `starts`, in order. A path ends where its successor is the size.

    The stride doubles in each round, so a path of a million steps takes twenty.
    """
    size = tf.size(successors)

    def extend(_: Tensor, visited: Tensor, jumps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        reached = take(jumps, visited)
        reached = take(reached, where(reached < size))
        return tf.size(reached), tf.concat([visited, reached], 0), take(jumps, jumps)

    _, visited, _ = repeat_while(
        lambda new, *_: new > 0, extend, tf.size(starts), starts, appended(successors, size)
    )
    return where(marks(visited, size))


def branch(condition: Tensor, yes: Callable[[], State], no: Callable[[], State]) -> State:
    """`tf.cond`, as one op. TF inlines both sides of a `cond`, and then pays for each op that it skips."""
    return tf.switch_case(integers(condition), [no, yes])


def rarely(condition: Tensor, mend: Callable[..., State], inputs: list[Tensor], value: State) -> State:
    """`mend(*inputs, value)` if `condition` holds, and else `value`.

    Around a large `mend`, this is far cheaper than `branch`, and TF prepares `mend` only once it is needed.
    """
    function = tf.function(mend, autograph=False, experimental_attributes={"_noinline": True})
    # Calling a new `tf.function` for each graph would set off TF's warning about retracing.
    traced = function.get_concrete_function(*inputs, value)
    return tf.cond(condition, lambda: traced(*inputs, value), lambda: value)


def repeat_while(condition: Callable[..., Tensor], step: Callable[..., Any], *state: Any) -> Any:
    """`tf.while_loop` over tensors whose sizes may change."""
    tensors = tuple(map(tf.convert_to_tensor, state))
    shapes = tuple(tf.TensorShape([None] * tensor.shape.rank) for tensor in tensors)

    def body(*values: Tensor) -> tuple[Tensor, ...]:
        return tuple(step(*values))

    return tf.while_loop(condition, body, tensors, shape_invariants=shapes, parallel_iterations=1)
