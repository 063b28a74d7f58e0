"""`EpochIterator`: the epochs of a training loop, over any source."""

import warnings
from collections.abc import Generator, Iterator
from typing import Any

from preproc.data.adapter import Passes
from preproc.data.array_adapter import ArrayAdapter
from preproc.data.dispatch import adapt
from preproc.data.order import checked_count
from preproc.data.progress import Position
from preproc.decorator.backends import BACKENDS


class EpochIterator:
    """Yields `(epoch, batches)` for each epoch of a training loop.

    Args:
        x: An adapter, or anything that `adapt` takes.
        y: The labels, as for `adapt`.
        sample_weight: The weights, as for `adapt`.
        epochs: The epoch to stop before.
        initial_epoch: The epoch to start at. Its batches are those that a run from epoch 0 has there.
        steps_per_epoch: Without it, an epoch is one pass. With it, an epoch goes on where the last one
            stopped, into the next pass if need be. For arrays it also sets the default batch size.
        backend: Whose arrays the batches are: `"numpy"`, `"tensorflow"`, `"jax"` or `"torch"`.
        progress: Shows a bar for each epoch.
        **options: For `adapt`.

    Attributes:
        adapter: The adapter, whose `state_dict` holds the position.
        inferred_steps: The steps in an epoch. If the source does not know, `None` until one pass has ended.

    >>> for epoch, batches in preproc.EpochIterator(np.arange(4), batch_size=1, epochs=3, steps_per_epoch=3):
    ...     print(epoch, [int(batch[0]) for batch in batches])
    0 [0, 1, 2]
    1 [3, 0, 1]
    2 [2, 3, 0]
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        epochs: int = 1,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        backend: str = "numpy",
        progress: bool = False,
        **options: Any,
    ) -> None:
        self.epochs = checked_count(epochs, "epochs", least=0)
        self.initial_epoch = checked_count(initial_epoch, "initial_epoch", least=0)
        self.steps_per_epoch = (
            None if steps_per_epoch is None else checked_count(steps_per_epoch, "steps_per_epoch")
        )
        if backend not in BACKENDS:
            raise ValueError(f"`backend` is {backend!r}. Use one of {', '.join(BACKENDS)}.")
        if ArrayAdapter.can_handle(x):
            options = {"steps": self.steps_per_epoch, **options}
        self.adapter = adapt(x, y, sample_weight, **options)
        self.inferred_steps = self.steps_per_epoch or self.adapter.num_batches
        self._passes, self._progress = Passes(self.adapter, backend), progress
        self._pass: Generator[Any, None, None] | None = None
        self._has_run_out = False

    def __iter__(self) -> Iterator[tuple[int, Iterator[Any]]]:
        adapter, self._has_run_out = self.adapter, False
        if self.initial_epoch and adapter._position() == (0, 0) and not adapter._is_one_shot:
            steps, length = self.steps_per_epoch, adapter.num_batches
            adapter._seek(
                Position(
                    *divmod(self.initial_epoch * steps, length)
                    if steps and length
                    else (self.initial_epoch, 0)
                )
            )
        try:
            for epoch in range(self.initial_epoch, self.epochs):
                if not self.steps_per_epoch:
                    self._end_pass()
                if adapter._is_dry():
                    self._run_out("The generator has run dry")
                if self._has_run_out:
                    return
                batches = self._steps(self.steps_per_epoch) if self.steps_per_epoch else self._whole_pass()
                yield epoch, self._with_bar(batches, epoch) if self._progress else batches
        finally:
            self._end_pass()

    def __len__(self) -> int:
        return max(0, self.epochs - self.initial_epoch)

    def __repr__(self) -> str:
        return f"EpochIterator({self.adapter!r}, epochs={self.epochs}, inferred_steps={self.inferred_steps})"

    def _whole_pass(self) -> Iterator[Any]:
        self._pass = self._passes.new_pass()
        yield from self._pass
        if (progress := self.adapter._progress) and progress.total is not None:
            self.inferred_steps = progress.total

    def _steps(self, steps: int) -> Iterator[Any]:
        for _ in range(steps):
            self._pass = self._pass or self._passes.new_pass()
            while (batch := next(self._pass, None)) is None:
                length = self.adapter._progress.total  # type: ignore[union-attr]
                if self.adapter._is_one_shot:
                    return self._run_out("The generator has run dry")
                if length < steps:  # type: ignore[operator]
                    return self._run_out(
                        f"A whole pass has {length} batches, but `steps_per_epoch` is {steps}"
                    )
                self._pass = self._passes.new_pass()
            yield batch

    def _end_pass(self) -> None:
        if self._pass:
            self._pass.close()
        self._pass = None

    def _run_out(self, reason: str) -> None:
        if not self._has_run_out:
            warnings.warn(f"{reason}: the input ran out of data, so the epochs stop here.", stacklevel=3)
        self._has_run_out = True

    def _with_bar(self, batches: Iterator[Any], epoch: int) -> Iterator[Any]:
        from tqdm.auto import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # Or tqdm leaves a thread behind.

        with Bar(batches, f"Epoch {epoch + 1}/{self.epochs}", self.inferred_steps, unit="batch") as bar:
            yield from bar
