"""The WordPiece model."""

import numpy as np

from preproc.tokenizers.engine.compiling import kernel
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.pairs import ROOT, find, longest_match, trie
from preproc.tokenizers.engine.stages.base import CODE, Stage, extent
from preproc.tokenizers.matching import model_tokens
from preproc.tokenizers.spec import Spec, WordPiece
from preproc.tokenizers.unicode import code_points


class WordPieceStage(Stage):
    tokens: Words  # a trie of each id + 1
    prefix: Ints
    max_characters: int
    unknown: int


def word_piece(spec: Spec, model: WordPiece, specials: bool) -> Stage:
    # The prefix goes in first, with no id, so that the trie has its node even if no token starts with it.
    tokens = [model.prefix, *model_tokens(spec, specials)]
    return WordPieceStage(
        function=_word_piece.address,
        growth=2,
        tokens=trie(tokens, np.arange(len(tokens))),
        prefix=code_points(model.prefix),
        max_characters=model.max_characters,
        unknown=spec.unknown,
    )


@kernel
def _word_piece(stage: WordPieceStage, word: Words, out: Words, extents: int) -> int:
    node, start, count = ROOT, 0, 0
    while len(word) <= stage.max_characters:
        value, end = longest_match(stage.tokens, node, word, start, CODE)
        if not value:
            break
        out[count], out[count + 1] = value - 1, extent(start, end, False)
        count += 2
        if end == len(word):
            return count
        if start == 0:
            for index in range(len(stage.prefix)):
                node = find(stage.tokens, node, stage.prefix[index])
        start = end
    out[0], out[1] = stage.unknown, extent(0, len(word), False)
    return 2
