"""Feeding a model: arrays, tables and streams as batches for any framework."""

from preproc.data.adapter import Adapter
from preproc.data.array_adapter import ArrayAdapter

__all__ = ["Adapter", "ArrayAdapter"]
