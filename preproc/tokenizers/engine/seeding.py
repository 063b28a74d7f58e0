"""The words that a cache starts with.

A vocabulary holds the commonest ones, which spares a short job most misses.
"""

import re

from preproc.tokenizers import spec as parts
from preproc.tokenizers.spec import SPACE_MARK, Spec
from preproc.tokenizers.unicode import byte_alphabet

_MOST = 50_000


def seeds(spec: Spec) -> list[str]:
    """Rows of the first tokens that are whole words after a space."""
    if isinstance(spec.model, parts.WordPiece):
        return []
    tokens = "\0".join(spec.tokens[: min(spec.model_size, _MOST)])
    if isinstance(spec.model, parts.BytePair) and spec.model.byte_level:
        words = " ".join(re.findall(f"{byte_alphabet()[ord(' ')]}([A-Za-z]+)\0", tokens))
    else:
        words = " ".join(re.findall(f"{SPACE_MARK}(\\w+)\0", tokens))
    return [words]
