"""Which rows make up each batch: a function of the seed and the epoch, whatever the source and the output."""

import warnings
from collections.abc import Iterator
from itertools import chain, pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np

Shuffle = bool | Literal["batch"]

DEFAULT_BATCH_SIZE = 32
# Rows are sorted by length among this many batches: enough to pad little, and few enough that a row has
# other neighbours in each epoch.
BATCHES_IN_A_POOL = 64


def checked_count(value: Any, name: str, least: int = 1) -> int:
    """`value` as an `int`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` is {value!r}. Give an integer of at least {least}.")
    return int(value)


def checked_shard(shard: Any) -> tuple[int, int]:
    """`shard` as `(index, count)`, where `None` is the only shard of one."""
    match (0, 1) if shard is None else shard:
        case (Integral() as index, Integral() as count) if 0 <= int(index) < int(count):
            return int(index), int(count)
    raise ValueError(f"`shard` is {shard!r}. Give (index, count), with 0 <= index < count.")


def seed_or_random(seed: int | None) -> int:
    """The seed, or one from NumPy's global generator, which `keras.utils.set_random_seed` sets too."""
    return int(np.random.randint(2**31 - 1)) if seed is None else checked_count(seed, "seed", least=0)


def random_state(*key: int) -> np.random.RandomState:
    """A generator for `key`. NumPy freezes the draws of `RandomState`, so a saved position stays valid."""
    return np.random.RandomState(np.random.PCG64(key))


class BatchOrder:
    """Cuts rows into shards and batches. The row count is an argument, so streams use it by the window."""

    def __init__(
        self,
        rows: int | None,
        *,
        batch_size: int | None,
        steps: int | None,
        shuffle: Shuffle,
        seed: int | None,
        drop_remainder: bool,
        shard: tuple[int, int] | None,
    ) -> None:
        if shuffle not in (True, False, "batch"):
            raise ValueError(f'`shuffle` is {shuffle!r}. Use True, False or "batch".')
        self.shuffle = shuffle if isinstance(shuffle, str) else bool(shuffle)
        self.drop_remainder = bool(drop_remainder)
        self.index, self.count = checked_shard(shard)
        # Shards are disjoint only if all of them draw the same order.
        self.seed = seed_or_random(0 if seed is None and (self.count > 1 or not shuffle) else seed)
        steps = None if steps is None else checked_count(steps, "steps")
        if batch_size is not None or steps is None:
            self.batch_size = checked_count(
                DEFAULT_BATCH_SIZE if batch_size is None else batch_size, "batch_size"
            )
        elif rows is None:
            raise ValueError(
                "`steps` needs the number of rows, which this source does not know. Give `batch_size`."
            )
        else:
            self.batch_size = max(1, -(-rows // (self.count * steps)))

    def sizes(self, rows: int) -> tuple[int, list[int]]:
        """The number of full batches in this shard, and the sizes of the smaller ones after them."""
        least, extra = divmod(rows, self.count)
        steps = -(-(least + bool(extra)) // self.batch_size)
        if self.drop_remainder or least < steps:
            return least // self.batch_size, []
        full, rest = divmod(least + (self.index < extra), self.batch_size)
        if (
            full + bool(rest) < steps
        ):  # Another shard has one more row, in a step of its own. Match that step.
            return full - 1, [self.batch_size - 1, 1]
        return full, [rest] if rest else []

    def batches(
        self, rows: int, random: np.random.RandomState, lengths: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """The row indices of each batch of this shard. With `lengths`, rows of similar length go together."""
        size, (full, smaller) = self.batch_size, self.sizes(rows)
        least, extra = divmod(rows, self.count)
        if extra and not self.drop_remainder and (size == 1 or not least):
            warnings.warn(
                f"{extra} rows are left out of each epoch, so that {self.count} shards take equally many "
                "steps. Use a larger `batch_size` or fewer shards, or pass drop_remainder=True.",
                stacklevel=2,
            )
        order = np.arange(rows, dtype=np.int64)
        if self.shuffle is True:
            random.shuffle(order)
        order = order[self.index * least + min(self.index, extra) :][: full * size + sum(smaller)]
        if lengths is not None:
            self._bucket(order, lengths, full, random)
        for start, stop in pairwise(chain(range(0, full * size + 1, size), full * size + np.cumsum(smaller))):
            if self.shuffle == "batch":
                random.shuffle(order[start:stop])
            yield order[start:stop]

    def _bucket(
        self, order: np.ndarray, lengths: np.ndarray, full: int, random: np.random.RandomState
    ) -> None:
        pool_size = BATCHES_IN_A_POOL * self.batch_size
        for start in range(0, len(order), pool_size):
            pool = order[start : start + pool_size]
            pool[:] = pool[np.argsort(lengths[pool], kind="stable")]
        if self.shuffle is True:
            batches = order[: full * self.batch_size].reshape(full, self.batch_size)
            batches[:] = batches[random.permutation(full)]
