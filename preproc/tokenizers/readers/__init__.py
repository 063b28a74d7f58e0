"""Readers that turn a tokenizer's files into a `Spec`, and refuse what they cannot turn exactly."""

from preproc.tokenizers.readers.sources import read_spec

__all__ = ["read_spec"]
