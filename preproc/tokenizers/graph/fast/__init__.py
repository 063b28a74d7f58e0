"""A faster way to the ids of WordPiece and Unigram, through TF Text's ops, where it is sure to be right."""

from preproc.tokenizers.graph.fast.shortcut import Shortcut, find_shortcut

__all__ = ["Shortcut", "find_shortcut"]
