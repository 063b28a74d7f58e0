"""Feeding a model: arrays, tables and streams as batches for any framework."""

from preproc.data.adapter import Adapter
from preproc.data.array_adapter import ArrayAdapter
from preproc.data.dispatch import adapt
from preproc.data.epochs import EpochIterator
from preproc.data.splits import train_validation_split
from preproc.data.stream_adapters import (
    DataLoaderAdapter,
    GeneratorAdapter,
    IterableAdapter,
    PyDatasetAdapter,
    TFDatasetAdapter,
)
from preproc.data.table_adapter import TableAdapter, to_tf_dataset
from preproc.data.table_maps import on_columns

__all__ = [
    "Adapter",
    "ArrayAdapter",
    "DataLoaderAdapter",
    "EpochIterator",
    "GeneratorAdapter",
    "IterableAdapter",
    "PyDatasetAdapter",
    "TFDatasetAdapter",
    "TableAdapter",
    "adapt",
    "on_columns",
    "to_tf_dataset",
    "train_validation_split",
]
