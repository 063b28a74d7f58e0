"""Tokenizers: one spec, read from files, that drives a Numba engine and a graph form."""

from preproc.tokenizers.families import (
    BytePairTokenizer,
    ByteTokenizer,
    SentencePieceTokenizer,
    UnicodeCodepointTokenizer,
    WordPieceTokenizer,
    load_tokenizer,
)
from preproc.tokenizers.thread_count import get_num_threads, set_num_threads
from preproc.tokenizers.tokenizer import Tokenizer

__all__ = [
    "BytePairTokenizer",
    "ByteTokenizer",
    "SentencePieceTokenizer",
    "Tokenizer",
    "UnicodeCodepointTokenizer",
    "WordPieceTokenizer",
    "get_num_threads",
    "load_tokenizer",
    "set_num_threads",
]
