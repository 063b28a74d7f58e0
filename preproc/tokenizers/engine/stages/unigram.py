"""The Unigram model: the best path through a word, by Viterbi's algorithm."""

import numpy as np

from preproc.tokenizers.engine.compiling import inline, kernel
from preproc.tokenizers.engine.machine import part
from preproc.tokenizers.engine.memory import Ints, Words
from preproc.tokenizers.engine.pairs import ROOT, find, trie
from preproc.tokenizers.engine.stages.base import CODE, Stage, extent
from preproc.tokenizers.engine.utf8 import byte_of, width
from preproc.tokenizers.matching import byte_ids, model_tokens
from preproc.tokenizers.spec import Spec, Unigram

_SCORE = 24  # the shift, above an id + 1
_ID = (1 << _SCORE) - 1
_WORST = -(2**62)


class UnigramStage(Stage):
    tokens: Words  # a trie of scores and ids
    unknown: int
    unknown_score: int
    byte_ids: Ints  # empty without byte fallback
    bytes_span_run: int


def unigram(spec: Spec, model: Unigram, specials: bool) -> Stage:
    values = np.array(model.scores, np.int64) << _SCORE | np.arange(1, spec.model_size + 1)
    return UnigramStage(
        function=_unigram.address,
        growth=2 + (8 if model.byte_fallback else 2),
        tokens=trie(model_tokens(spec, specials), values),
        unknown=spec.unknown,
        unknown_score=model.unknown_score,
        byte_ids=byte_ids(spec) if model.byte_fallback else np.zeros(0),
        bytes_span_run=not spec.sentencepiece_offsets,
    )


@kernel
def _unigram(stage: UnigramStage, word: Words, out: Words, extents: int) -> int:
    size = len(word)
    scratch = (stage.growth - 2) * size
    # For each position: the best score of the text before it, and where that path's last token starts, with
    # its id.
    scores, steps = (
        part(out, scratch, scratch + size + 1),
        part(out, scratch + size + 1, scratch + 2 * size + 2),
    )
    _best_paths(stage, word, scores, steps)
    # The scores have served, and make way for the path's links from start to end.
    end = size
    while end:
        scores[steps[end] >> _SCORE] = end
        end = steps[end] >> _SCORE
    start = count = 0
    while start < size:
        end = scores[start]
        token = steps[end] & _ID
        while token == stage.unknown and end < size and steps[scores[end]] & _ID == token:
            end = scores[end]
        if token == stage.unknown and len(stage.byte_ids):
            count = _write_bytes(stage, word, start, end, out, count)
        else:
            out[count], out[count + 1] = token, extent(start, end, False)
            count += 2
        start = end
    return count


@inline
def _best_paths(stage: UnigramStage, word: Words, scores: Words, steps: Words) -> None:
    tokens = stage.tokens
    for index in range(len(scores)):
        scores[index], steps[index] = _WORST if index else 0, 0
    for start in range(len(word)):
        so_far, node = scores[start], find(tokens, ROOT, word[start] & CODE)
        value = tokens[node + 1] or stage.unknown_score << _SCORE | stage.unknown + 1
        end = start + 1
        while True:
            score = so_far + (value >> _SCORE) if value else _WORST
            better = score > scores[end]
            steps[end] = start << _SCORE | (value & _ID) - 1 if better else steps[end]
            scores[end] = max(score, scores[end])
            if end == len(word):
                break
            node = find(tokens, node, word[end] & CODE)
            if not tokens[node]:
                break
            value, end = tokens[node + 1], end + 1


@inline
def _write_bytes(stage: UnigramStage, word: Words, start: int, end: int, out: Words, count: int) -> int:
    for index in range(start, end):
        code = word[index] & CODE
        size = width(code)
        for step in range(size):
            token = stage.byte_ids[byte_of(code, size, step)]
            out[count] = token if token >= 0 else stage.unknown
            own = extent(index, index + 1, step < size - 1)
            out[count + 1] = extent(start, end, False) if stage.bytes_span_run else own
            count += 2
    return count
