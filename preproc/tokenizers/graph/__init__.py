"""The graph form of a tokenizer: stateless TF and TF Text ops that follow its spec. Importing it imports TF."""

from preproc.tokenizers.graph.graph import Graph

__all__ = ["Graph"]
