"""`adapt`: picks the adapter for any input."""

from typing import Any

from preproc.data.adapter import Adapter
from preproc.data.array_adapter import ArrayAdapter
from preproc.data.stream_adapters import (
    DataLoaderAdapter,
    GeneratorAdapter,
    IterableAdapter,
    PyDatasetAdapter,
    TFDatasetAdapter,
)
from preproc.data.table_adapter import TableAdapter

_STREAM_ADAPTERS = (TFDatasetAdapter, PyDatasetAdapter, DataLoaderAdapter, GeneratorAdapter, IterableAdapter)


def adapt(x: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Adapter:
    """The adapter for arrays, a table, or a stream of batches, built with `options`.

    A stream is a `tf.data.Dataset`, a `keras.utils.PyDataset`, a torch `DataLoader`, a generator, or a
    function that makes one. For a table, `y` and `sample_weight` name columns, and `columns` the inputs.
    A pandas frame is a table if any column is named, and a matrix if not. An adapter is returned as it is.

    >>> preproc.adapt(np.zeros((50, 3), "float32"), steps=4)
    ArrayAdapter(x=float32[3], rows=50, batch_size=13, num_batches=4)
    >>> preproc.adapt(np.ones(2) for _ in range(3))
    GeneratorAdapter(x=generator)
    """
    if isinstance(x, Adapter):
        if given := [
            name
            for name, value in dict(y=y, sample_weight=sample_weight, **options).items()
            if value is not None
        ]:
            raise ValueError(f"`x` is an adapter already, so `{given[0]}` belongs where it is built.")
        return x
    names_columns = isinstance(y, str) or bool({"columns", "label_cols"} & options.keys())
    if names_columns or (TableAdapter.can_handle(x) and not ArrayAdapter.can_handle(x)):
        return _table_adapter(x, {"label_cols": y, "weight_col": sample_weight}, options)
    for adapter in _STREAM_ADAPTERS:
        if adapter.can_handle(x):
            return adapter(x, y, sample_weight, **options)
    return ArrayAdapter(x, y, sample_weight, **options)


def _table_adapter(source: Any, named: dict[str, Any], options: dict[str, Any]) -> TableAdapter:
    for (option, names), argument in zip(named.items(), ("y", "sample_weight"), strict=True):
        is_names = isinstance(names, (str, list, tuple)) and all(isinstance(name, str) for name in names)
        if names is not None and (not is_names or option in options):
            raise ValueError(f"`{argument}` cannot be given beside a table. Name its column in `{option}`.")
    return TableAdapter(source, **{"columns": None, "batch_size": None, "shuffle": False, **named, **options})
