"""`on_columns`: a step as a function from a table to an Arrow table, for Ray and Hugging Face datasets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from preproc.arrays.frameworks import is_instance, require
from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import Labelled
from preproc.arrays.text import recoded
from preproc.data.batches import count_rows
from preproc.data.table_adapter import check_present
from preproc.data.table_streams import column_name
from preproc.data.tables import column_names
from preproc.data.transform import BatchFunction


def on_columns(
    step: Callable[..., Any],
    columns: str | Sequence[str],
    output: str | Sequence[str] | None = None,
    *,
    keep: Sequence[str] | None = None,
) -> Callable[[Any], Any]:
    """Makes a function for Ray's `map_batches` and for `datasets.map(batched=True)` that returns Arrow.

    Given Arrow (`batch_format="pyarrow"`, or `with_format("arrow")`), no Python object is made for a row.

    Args:
        step: A step, or any function of a batch.
        columns: Its input. A name gives it that column, a tuple gives it a tuple, and a list gives it a dict.
        output: The name of its result, or a name for each part of a tuple. A dict needs none. By default, one
            array is `"token_ids"`, and a step's own labels are `"labels"` and `"sample_weight"`.
        keep: The columns that are passed on. By default, all that the step does not read.

    >>> import pyarrow as pa
    >>> pad = preproc.on_columns(preproc.StartEndPacker(3, start_value=1), "ids", "padded")
    >>> pad(pa.table({"ids": [[5], [6, 7]], "label": [0, 1]})).to_pydict()
    {'label': [0, 1], 'padded': [[1, 5, 0], [1, 6, 7]]}
    """
    return _OnColumns(step, columns, output, keep)


class _OnColumns:
    def __init__(
        self, step: Callable[..., Any], columns: Any, output: Any, keep: Sequence[str] | None
    ) -> None:
        self._step, self._columns, self._keep = BatchFunction(step, "step"), columns, keep
        self._output = [output] if isinstance(output, str) else output
        self.__name__ = getattr(step, "__name__", type(step).__name__)  # Ray's progress bars show it.

    def __call__(self, batch: Any) -> Any:
        pa = require("pyarrow", "on_columns")
        present = column_names(batch)
        names = [self._columns] if isinstance(self._columns, str) else list(self._columns)
        kept = [name for name in present if name not in names] if self._keep is None else list(self._keep)
        check_present(names + kept, present, "The batch")
        given = {
            name: to_portable(batch[name], column_name(name), raw_text=self._step.is_step) for name in names
        }
        inputs = given[names[0]] if isinstance(self._columns, str) else given
        made = self._named(
            self._step(
                tuple(given[name] for name in names) if isinstance(self._columns, tuple) else inputs, None
            )
        )
        if (kept := [name for name in kept if name not in made]) and count_rows(made) != count_rows(given):
            raise ValueError(
                f"`step` made {count_rows(made)} rows of {count_rows(given)}, so the columns {kept} cannot "
                "be passed on beside them. Give keep=[]."
            )
        passed = {name: _passed_on(pa, batch[name], name) for name in kept}
        return pa.table(passed | {name: _to_arrow(pa, column, name) for name, column in made.items()})

    def _named(self, result: Any) -> dict[str, Any]:
        is_labelled = isinstance(result, Labelled)
        parts = result if isinstance(result, tuple) else (result,)
        names = self._output or ["token_ids", *(("labels", "sample_weight") if is_labelled else ())]
        if len(names) != len(parts):
            raise ValueError(f"`step` returned {len(parts)} results. Give `output` a name for each.")
        columns: dict[str, Any] = {}
        for name, part in zip(names, parts, strict=True):
            if part is not None:
                columns |= part if isinstance(part, Mapping) else {name: part}
        return columns


def _passed_on(pa: Any, column: Any, name: str) -> Any:
    if is_instance(column, "polars", "Series"):
        return column.to_arrow()
    return _to_arrow(pa, column, name) if isinstance(column, np.ndarray) and column.ndim > 1 else column


def _to_arrow(pa: Any, array: Any, name: str) -> Any:
    """Dense rows become lists of a fixed size, so that whoever reads them knows that they are dense."""
    array = to_portable(array, name)
    if isinstance(array, dict):
        return pa.StructArray.from_arrays(
            [_to_arrow(pa, field, name) for field in array.values()], list(array)
        )
    if isinstance(array, Ragged):
        return pa.LargeListArray.from_arrays(array.row_splits, _to_arrow(pa, array.values, name))
    if array.ndim > 1:
        values = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
        return pa.FixedSizeListArray.from_arrays(_to_arrow(pa, values, name), array.shape[1])
    return (
        pa.array(recoded(array, name, str), pa.large_string()) if array.dtype.hasobject else pa.array(array)
    )
