"""The graph form of a tokenizer: stateless TF and TF Text ops that follow its spec.

`encoder` is the general path, which runs any spec's stages over flat code points. `fast` takes those rows of
WordPiece and Unigram on which TF Text's ops are exact. Importing this package imports TF.
"""

from preproc.tokenizers.graph.graph import Graph

__all__ = ["Graph"]
