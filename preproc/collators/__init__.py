"""Collators: from rows of tokens, or from text, to the dense batches that a model trains on."""

from preproc.collators.decoders import CausalLMPreprocessor, Seq2SeqPreprocessor
from preproc.collators.encoders import MaskedLMPreprocessor, TextPreprocessor
from preproc.collators.labels import align_labels
from preproc.collators.masking import MaskedLMMaskGenerator
from preproc.collators.packers import MultiSegmentPacker, StartEndPacker
from preproc.collators.packing import pack_sequences
from preproc.collators.padding import PaddingCollator

__all__ = [
    "CausalLMPreprocessor",
    "MaskedLMMaskGenerator",
    "MaskedLMPreprocessor",
    "MultiSegmentPacker",
    "PaddingCollator",
    "Seq2SeqPreprocessor",
    "StartEndPacker",
    "TextPreprocessor",
    "align_labels",
    "pack_sequences",
]
