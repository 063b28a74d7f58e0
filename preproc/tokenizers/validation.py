"""The checks that make a `Spec` safe to hand to kernels, which trust it."""

import dataclasses
import typing
from typing import Any

import numpy as np

from preproc.tokenizers import charsmap
from preproc.tokenizers import spec as parts
from preproc.tokenizers.matching import byte_ids
from preproc.tokenizers.spec import Spec

MAX_IDS = 2**22
MAX_TOKEN_CHARACTERS = 4096
MAX_STAGES = 32
MAX_SCORE = 2**15 * parts.SCORE_SCALE
MAX_GROWTH = 2**16


def validated(spec: Spec) -> Spec:
    """Returns `spec`, or raises a `ValueError` that says what is wrong with it."""
    stages = (*spec.normalizers, *spec.splitters)
    if len(stages) > MAX_STAGES:
        raise ValueError(f"it has over {MAX_STAGES} normalizers and pre-tokenizers")
    for part in (spec, spec.model, spec.decoder, *stages, *spec.added, *filter(None, [spec.trim])):
        _check_types(part)
    _check_tokens(spec)
    _check_model(spec)
    growth = 1
    for stage in stages:
        growth *= _checked_growth(stage)
    if growth > MAX_GROWTH:
        raise ValueError(f"its normalizers could make text over {MAX_GROWTH} times longer")
    return spec


_hints: dict[type, dict[str, Any]] = {}


def _check_types(part: Any) -> None:
    if type(part) not in _hints:
        _hints[type(part)] = {field.name: field.type for field in dataclasses.fields(part)}
    for name, hint in _hints[type(part)].items():
        value, origin, arguments = getattr(part, name), typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Literal:
            valid = value in arguments
        elif origin is tuple:
            valid = type(value) is tuple and all(issubclass(t, arguments[0]) for t in set(map(type, value)))
        else:
            valid = isinstance(value, hint)
        if not valid:
            raise ValueError(f"`{name}` of its {type(part).__name__} has a value of the wrong type")


def _check_tokens(spec: Spec) -> None:
    if not 0 <= spec.model_size <= len(spec.tokens) <= MAX_IDS:
        raise ValueError(f"it has over {MAX_IDS} ids")
    if not any(spec.tokens) and not isinstance(spec.model, parts.Codepoints):
        raise ValueError("its vocabulary is empty")
    if max(map(len, spec.tokens), default=0) > MAX_TOKEN_CHARACTERS:
        raise ValueError(f"it has a token of over {MAX_TOKEN_CHARACTERS} characters. Is it one token a line")
    _check_text("".join((*spec.tokens, spec.decoder.mark, spec.decoder.unknown_text)))
    *template, segment_ids = spec.template
    if len(segment_ids) != 5 or any(
        type(index) is not int or not 0 <= index < MAX_IDS for index in segment_ids
    ):
        raise ValueError("its template has bad type ids")
    named = [index for index in (spec.unknown, *spec.roles) if index is not None]
    for index in (*named, *spec.hidden, *(token.id for token in spec.added), *sum(template, ())):
        if type(index) is not int or not 0 <= index < spec.size:
            raise ValueError(f"it names the id {index!r}, but its ids go from 0 to {spec.size - 1}")


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("it holds a lone surrogate, which is not valid Unicode") from None


def _check_model(spec: Spec) -> None:
    model = spec.model
    if isinstance(model, parts.WordPiece | parts.Unigram) and spec.unknown is None:
        raise ValueError("it has no unknown token")
    if isinstance(model, parts.WordPiece):
        _check_text(model.prefix)
        if not 0 <= model.max_characters < 2**62:
            raise ValueError("its longest word is out of range")
    if isinstance(model, parts.Unigram):
        scores = (*model.scores, model.unknown_score)
        if len(model.scores) != spec.model_size or max(max(scores), -min(scores)) >= MAX_SCORE:
            raise ValueError("it lacks scores, or has one beyond ±32768")
    if isinstance(model, parts.BytePair):
        merges = np.array(model.merges, np.int64).reshape(-1, 4)
        if (merges < 0).any() or (merges >= [*[spec.model_size] * 3, 2**30]).any():
            raise ValueError("its merges name ids that are out of range")
    if getattr(model, "byte_fallback", False):
        # Gemma has a token for the tab in place of <0x09>.
        for byte in np.flatnonzero(byte_ids(spec) < 0).tolist():
            if byte > 0x7F or chr(byte) not in spec.tokens[: spec.model_size]:
                raise ValueError(f"it has byte fallback, but no token <0x{byte:02X}>")


def _checked_growth(stage: Any) -> int:
    """Checks a stage, and returns a bound on how many times longer its own texts can make a row."""
    for field in dataclasses.fields(stage):
        value = getattr(stage, field.name)
        if isinstance(value, int) and not 0 <= value < 2**16:
            raise ValueError(f"`{field.name}` of its {type(stage).__name__} is out of range")
        _check_text("".join(value) if isinstance(value, str | tuple) else "")
    if isinstance(stage, parts.Precompiled | parts.SentencePieceRules):
        return charsmap.unpack(stage.charsmap).longest
    if isinstance(stage, parts.Replace):
        if not stage.old or (stage.runs and len(stage.old) != 1):
            raise ValueError("it replaces an empty text")
        return max(1, len(stage.new))
    if isinstance(stage, parts.Metaspace) and len(stage.mark) != 1:
        raise ValueError("its Metaspace replacement is not one character")
    return len(stage.text) + 1 if isinstance(stage, parts.Prepend) else 1
