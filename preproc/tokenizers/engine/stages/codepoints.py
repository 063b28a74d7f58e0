"""The model whose ids are code points."""

from preproc.tokenizers.engine.compiling import kernel
from preproc.tokenizers.engine.memory import Words
from preproc.tokenizers.engine.stages.base import CODE, Stage, extent
from preproc.tokenizers.spec import Codepoints, Spec


def codepoints(spec: Spec, model: Codepoints, specials: bool) -> Stage:
    return Stage(function=_codepoints.address, growth=2)


@kernel
def _codepoints(stage: Stage, word: Words, out: Words, extents: int) -> int:
    for index in range(len(word)):
        out[2 * index], out[2 * index + 1] = word[index] & CODE, extent(index, index + 1, False)
    return 2 * len(word)
