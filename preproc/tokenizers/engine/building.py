"""From a spec to the structs that the kernels follow."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from preproc.tokenizers import spec as parts
from preproc.tokenizers.engine import cache, cuts, pipeline, rows
from preproc.tokenizers.engine.compiling import python_kernel
from preproc.tokenizers.engine.machine import call_address
from preproc.tokenizers.engine.memory import Words
from preproc.tokenizers.engine.stages import characters, edits, precompiled, regexes, splitters
from preproc.tokenizers.engine.stages.added import find_added
from preproc.tokenizers.engine.stages.base import CODE, SPARE, Stage
from preproc.tokenizers.engine.stages.byte_pair import byte_pair
from preproc.tokenizers.engine.stages.codepoints import codepoints
from preproc.tokenizers.engine.stages.unigram import unigram
from preproc.tokenizers.engine.stages.word_piece import word_piece
from preproc.tokenizers.matching import added_patterns, byte_ids, model_tokens
from preproc.tokenizers.spec import Spec
from preproc.tokenizers.unicode import classes, code_points

_BUILDERS: dict[type, Callable[..., Stage]] = {
    parts.MapCharacters: characters.map_characters,
    parts.NormalForm: characters.normal_form,
    parts.Precompiled: precompiled.precompiled,
    parts.SentencePieceRules: precompiled.sentencepiece_rules,
    parts.Replace: edits.replace,
    parts.Prepend: edits.prepend,
    parts.Strip: edits.strip,
    parts.SplitClasses: splitters.split_classes,
    parts.Metaspace: splitters.metaspace,
    parts.SplitPattern: regexes.split_pattern,
    parts.WordPiece: word_piece,
    parts.BytePair: byte_pair,
    parts.Unigram: unigram,
    parts.Codepoints: codepoints,
}


@python_kernel
def _call_stage(stage: Stage, text: Words, out: Words, flag: int) -> int:
    return call_address(stage.function, stage, text, out, flag)


def _apply(stage: Stage, text: str, fresh: bool = False) -> str:
    out = np.empty(stage.read("growth") * (len(text) + SPARE), np.int64)
    count = _call_stage.call(stage.address, code_points(text).astype(np.int64), out, fresh)
    return (out[:count] & CODE).astype("<u4").tobytes().decode("utf-32-le")


def normalizer(spec: Spec) -> tuple[list[Stage], Callable[[str], str]]:
    """The spec's normalizers, and a function that runs them on a whole segment."""
    stages = [_BUILDERS[type(part)](part) for part in spec.normalizers]
    return stages, lambda text: functools.reduce(lambda text, stage: _apply(stage, text, True), stages, text)


def build_encoder(spec: Spec, specials: bool) -> tuple[rows.Encoder, list[Stage]]:
    """The encoder, and the stages that it knows only by address, which the caller must keep alive."""
    normalizers, normalize = normalizer(spec)
    splitters = [_BUILDERS[type(part)](part) for part in spec.splitters]
    raw, normalized = (added_patterns(spec, specials, after, normalize) for after in (False, True))
    stages = pipeline.Pipeline(
        raw_tokens=find_added(raw, spec.trim),
        normalizers=[stage.address for stage in normalizers],
        normalized_tokens=find_added(normalized, spec.trim),
        splitters=[stage.address for stage in splitters],
        model=_BUILDERS[type(spec.model)](spec, spec.model, specials),
        classes=classes(),
        caches_words=isinstance(spec.model, parts.BytePair | parts.Unigram),
        sentencepiece_offsets=spec.sentencepiece_offsets,
        encode_words=pipeline.encode_words.address,
    )
    probes = [functools.partial(_apply, stage) for stage in normalizers]
    encoder = rows.Encoder(
        pipeline=stages,
        encode_row=_row_kernel(spec).address,
        encode_text=pipeline.encode_text.address,
        cuts=cuts.safe_cuts(spec, raw + normalized, model_tokens(spec, specials), probes),
        needs_solid_end=cuts.needs_solid_end(spec, raw + normalized),
        first_kind=cache.FIRST_CHUNK if _minds_the_start(spec) else cache.CHUNK,
    )
    return encoder, normalizers + splitters


def _minds_the_start(spec: Spec) -> bool:
    kinds = parts.Prepend | parts.Strip | parts.SentencePieceRules | parts.Metaspace
    return any(isinstance(stage, kinds) for stage in (*spec.normalizers, *spec.splitters))


def _row_kernel(spec: Spec) -> Any:
    if not (spec.normalizers or spec.splitters or spec.added):
        if isinstance(spec.model, parts.Codepoints):
            return rows.encode_codepoints
        if spec.model == parts.BytePair((), byte_level=True) and (byte_ids(spec) == np.arange(256)).all():
            return rows.encode_bytes
    return rows.encode_chunks
