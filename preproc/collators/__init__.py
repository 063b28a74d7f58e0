"""Collators: from rows of tokens, or from text, to the dense batches that a model trains on."""

from preproc.collators.packers import MultiSegmentPacker, StartEndPacker

__all__ = ["MultiSegmentPacker", "StartEndPacker"]
