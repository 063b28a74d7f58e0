"""Calling a user's `transform` or `collate_fn` on a batch, in the containers that it expects."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from preproc.arrays.structure import Labelled, map_named
from preproc.data.batches import Batch, accelerator_framework, count_rows, for_python, taken_in, unpacked
from preproc.data.signature import UNKNOWN, traced_specs
from preproc.data.sparse import Sparse
from preproc.data.weights import multiplied
from preproc.decorator.context import Examples, inside
from preproc.decorator.function import is_step
from preproc.decorator.step import Step


class BatchFunction:
    """A function of a batch. A step gets arrays as they are; any other function, NumPy arrays and lists."""

    def __init__(
        self, function: Callable[..., Any], name: str, options: Mapping[str, Any] | None = None
    ) -> None:
        if not callable(function):
            raise TypeError(f"`{name}` is {function!r}. Give a step or a function of a batch.")
        self.function, self.name, self.options = function, name, dict(options or {})
        self.is_step = is_step(function)

    def __call__(self, batch: Any, examples: Examples | None) -> Any:
        try:
            batch = map_named(self._argument, batch, "x")
            with inside("portable" if self.is_step else "python", examples=examples):
                result = self.function(batch, **self.options)
        except Exception as error:
            if examples:  # A step counts rows from the start of the batch, which the user has not seen.
                rows = np.array2string(examples.indices, threshold=256, separator=", ", max_line_width=110)
                error.add_note(f"`{self.name}` was given these rows of the source, in this order: {rows}")
            raise
        if result is None:
            raise TypeError(f"`{self.name}` returned None. It must return the batch.")
        return result if isinstance(self.function, Step) else taken_in(result, f"{self.name}(x)", copy=True)

    def _argument(self, value: Any, name: str) -> Any:
        if self.is_step and type(value) is np.ndarray and value.dtype.hasobject and value.ndim == 1:
            return value.tolist() or value  # A tokenizer reads a list fastest.
        is_ready = self.is_step or isinstance(value, list) or accelerator_framework(value)
        return value if is_ready and not isinstance(value, Sparse) else for_python(value, name)

    def specs(self, tf: Any, given: Any) -> Any:
        """The TF specs of the result for inputs of the `given` specs, or `UNKNOWN`."""
        if not self.is_step or given is UNKNOWN:
            return UNKNOWN
        return traced_specs(tf, lambda batch: self.function(batch, **self.options), given)


class Transform(BatchFunction):
    """An adapter's `transform`. It gets `x`, and may return labels and weights as well."""

    def apply(self, batch: Batch, examples: Examples) -> Batch:
        """The batch with `x` transformed."""
        x, y, sample_weight = batch
        result = self(x, examples)
        if self._has_labels(result, y):
            x, y, weights = unpacked(result)
        else:
            x, weights = result, None
        given = batch[1:]
        if (rows := count_rows(given)) is not None and count_rows(x) not in (rows, None):
            raise ValueError(
                f"`{self.name}` made {count_rows(x)} rows of {rows}, so they no longer line up with the "
                "labels and weights. Return one row for each."
            )
        return x, y, multiplied(weights, sample_weight)

    def declare(self, tf: Any, specs: Batch) -> Batch:
        """What `apply` makes of the specs of a batch."""
        x, y, sample_weight = specs
        result = self.specs(tf, x)
        if result is UNKNOWN:
            return (result, UNKNOWN, UNKNOWN) if y is None else (result, y, sample_weight)
        if not self._has_labels(result, None if y is UNKNOWN else y):
            return result, y, sample_weight
        x, y, weights = unpacked(result)
        return x, y, weights if sample_weight is None else UNKNOWN

    def _has_labels(self, result: Any, y: Any) -> bool:
        if isinstance(result, Labelled) and y is not None:
            raise ValueError(
                f"`{self.name}` makes its own labels, so the adapter's would be lost. Give it none."
            )
        # A built-in step marks its labels. From a user's function, a tuple is read as Keras would read it.
        is_plain_tuple = (
            type(result) is tuple and 1 <= len(result) <= 3 and not isinstance(self.function, Step)
        )
        return isinstance(result, Labelled) or (is_plain_tuple and y is None)
