"""How far the consumer of a pass has got, and the stored form of that position."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from preproc.data.order import checked_count

FORMAT_VERSION = 1


class Position(NamedTuple):
    """A batch: the epoch, and the number of that epoch's batches before it."""

    epoch: int
    step: int


class Progress:
    """One pass. `step` counts the batches of its epoch that the consumer has had, not those made ahead."""

    __slots__ = ("read_step", "start", "step", "total")

    def __init__(self, start: Position, total: int | None) -> None:
        self.start, self.step, self.total = start, start.step, total
        # A tf.data pipeline counts in its graph, and sets this to the way to ask it.
        self.read_step: Callable[[], int] | None = None

    def position(self) -> Position:
        """The next batch that the consumer has not had."""
        if self.read_step:
            self.step = max(self.step, self.read_step())
        if self.total is not None and self.step >= self.total:
            return Position(self.start.epoch + 1, 0)
        return Position(self.start.epoch, self.step)


def stored(position: Position, seed: int | None, order: dict[str, Any]) -> dict[str, Any]:
    """A position as JSON-like data. `order` has the settings without which it means other batches."""
    return {"format_version": FORMAT_VERSION, **position._asdict(), "seed": seed, "order": order}


def restored(state: Any, order: dict[str, Any]) -> tuple[Position, int | None]:
    """The position and the seed in a stored state, which must be that of an adapter with the same `order`."""
    version = state.get("format_version") if isinstance(state, Mapping) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"`state` has format version {version}, and this release of preproc reads versions up to "
            f"{FORMAT_VERSION}. Upgrade preproc."
        )
    if version is None or not {"epoch", "step", "seed", "order"} <= state.keys():
        raise ValueError("`state` is not the result of an adapter's `state_dict()`.")
    for key in {**order, **state["order"]}:
        if order.get(key) != state["order"].get(key):
            raise ValueError(
                f"`state` was saved with {key}={state['order'].get(key)!r}, but this adapter has "
                f"{key}={order.get(key)!r}, so its batches are others. Build the adapter as it was."
            )
    epoch, step = (checked_count(state[key], f"state[{key!r}]", least=0) for key in Position._fields)
    return Position(epoch, step), state["seed"]
