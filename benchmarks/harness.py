"""Timing contenders side by side: in turns, on the same inputs, after checking that they agree."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

OURS = "preproc"
LIMIT = "limit"


@dataclass
class Row:
    """One line of the results.

    `seconds` is the time of one call for `OURS`, for each peer by name, and optionally for `LIMIT`: the
    least that any implementation must do. With `size`, the bytes of text in a call, it is shown as MB/s.
    `goal` is the ratio to the best peer that the project aims for.
    """

    name: str
    seconds: dict[str, float] = field(default_factory=dict)
    size: float | None = None
    goal: float | None = None

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.seconds if name not in (OURS, LIMIT)]
        return min(peers, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        return self.seconds[self.best_peer] / self.seconds[OURS] if self.best_peer else None


def race(
    contenders: dict[str, Callable[[Any], Any]],
    inputs: Sequence[Any],
    *,
    comparable: Callable[[Any], Any] | None = None,
    rounds: int = 7,
) -> dict[str, float]:
    """The median seconds a call for each contender. Each sees each input once, so no cache has seen it.

    The first input warms up. If `comparable` is given, it maps each result for that input to a plain value,
    and these must be equal. The other inputs are dealt into rounds, in which the contenders take turns.
    """
    results = {name: call(inputs[0]) for name, call in contenders.items()}
    if comparable:
        expected = comparable(results[OURS])
        for name, result in results.items():
            if name != LIMIT and comparable(result) != expected:
                raise AssertionError(f"{name} and {OURS} give different results")
    rest = inputs[1:]
    rounds = min(rounds, len(rest))
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    gc.collect()
    gc.freeze()  # Or each collection walks the corpus, which no contender made.
    for turn in range(rounds):
        share = rest[turn * len(rest) // rounds : (turn + 1) * len(rest) // rounds]
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            call = contenders[name]
            start = time.perf_counter()
            for value in share:
                call(value)
            times[name].append((time.perf_counter() - start) / len(share))
    gc.unfreeze()
    return {name: statistics.median(seconds) for name, seconds in times.items()}
