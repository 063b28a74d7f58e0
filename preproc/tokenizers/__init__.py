"""Tokenizers: one spec, read from files, that drives a Numba engine and a graph form."""
