"""Specs from SentencePiece's `.model` files."""

import functools
from itertools import chain
from typing import Any

from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers.files import Unsupported
from preproc.tokenizers.readers.tokenizer_json import UNKNOWN_PENALTY
from preproc.tokenizers.readers.vocabulary import find_roles, ids_by_token
from preproc.tokenizers.spec import SCORE_SCALE, SPACE_MARK, AddedToken, Spec, Template
from preproc.tokenizers.validation import MAX_TOKEN_CHARACTERS, validated

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE = 1, 2
_USER_DEFINED_BONUS = 0.1  # for each byte after the first

# The fields that we read, as (number, type, default).
_MESSAGES: dict[str, dict[str, tuple[int, str, str | None]]] = {
    "Piece": {"piece": (1, "bytes", None), "score": (2, "float", None), "type": (3, "int32", "1")},
    "Trainer": {
        "model_type": (3, "int32", "1"),
        "treat_whitespace_as_suffix": (24, "bool", None),
        "byte_fallback": (35, "bool", None),
        "unk_surface": (44, "string", " \u2047 "),
        "bos_piece": (46, "string", "<s>"),
        "eos_piece": (47, "string", "</s>"),
        "pad_piece": (48, "string", "<pad>"),
    },
    "Normalizer": {
        "precompiled_charsmap": (2, "bytes", None),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
    "Model": {
        "pieces": (1, "Piece", None),
        "trainer": (2, "Trainer", None),
        "normalizer": (3, "Normalizer", None),
        "denormalizer": (5, "Normalizer", None),
    },
}


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="preproc_sentencepiece.proto", package="preproc")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind, default) in fields.items():
            typed = (
                {"type_name": f".preproc.{kind}"} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            )
            label = "LABEL_REPEATED" if field == "pieces" else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, default_value=default, **typed)
    return message_factory.GetMessages([file])["preproc.Model"]


def _parse(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        model = _model_class().FromString(data)
    except DecodeError:
        model = None
    if model is None or not model.pieces or not model.HasField("normalizer"):
        raise ValueError("it is cut off, or is no SentencePiece model. Fetch it again")
    refused = {
        "a word or char model": model.trainer.model_type not in (UNIGRAM, BPE),
        "treat_whitespace_as_suffix": model.trainer.treat_whitespace_as_suffix,
        "escape_whitespaces=false": not model.normalizer.escape_whitespaces,
        "denormalization rules": model.denormalizer.precompiled_charsmap,
    }
    for part, present in refused.items():
        if present:
            raise Unsupported(part)
    return model


def sentencepiece_spec(data: bytes) -> Spec:
    """The spec of a serialized model."""
    proto = _parse(data)
    trainer, rules = proto.trainer, proto.normalizer
    tokens, scores, types = zip(*[(p.piece.decode(), p.score, p.type) for p in proto.pieces], strict=True)
    others = {index: kind for index, kind in enumerate(types) if kind != NORMAL}
    if list(others.values()).count(UNKNOWN) != 1 or "" in tokens:
        raise ValueError("it is damaged: it needs one unknown piece, and no empty one")
    user_defined = [index for index, kind in others.items() if kind == USER_DEFINED]
    specials = {tokens[index]: index for index, kind in others.items() if kind in (UNKNOWN, CONTROL)}
    added = [AddedToken(index, special=True) for index in specials.values()]
    model: parts.Model
    if trainer.model_type == UNIGRAM:
        model = _unigram(tokens, scores, others, trainer.byte_fallback)
    else:
        model = parts.BytePair(
            _merges(tokens, scores, types), False, trainer.byte_fallback, fuse_unknown=True
        )
        added += [AddedToken(index, normalized=True, verbatim=True) for index in user_defined]
    names = {"bos_token": trainer.bos_piece, "eos_token": trainer.eos_piece, "pad_token": trainer.pad_piece}
    roles = find_roles(specials, specials | {tokens[index]: index for index in user_defined}, names)
    squeeze = rules.remove_extra_whitespaces
    protected = tuple(tokens[index] for index in user_defined)
    spec = Spec(
        tokens=tokens,
        model_size=len(tokens),
        model=model,
        decoder=parts.Decoder(
            "sentencepiece",
            SPACE_MARK,
            drop_first_mark=rules.add_dummy_prefix or squeeze,
            byte_fallback=trainer.byte_fallback,
            unknown_text=trainer.unk_surface,
        ),
        normalizers=(
            parts.SentencePieceRules(rules.precompiled_charsmap, protected, rules.add_dummy_prefix, squeeze),
        ),
        added=tuple(added),
        hidden=tuple(index for index, kind in others.items() if kind != USER_DEFINED),
        unknown=types.index(UNKNOWN),
        template=Template(*(() if i is None else (i,) for i in (roles.start, roles.end, roles.end))),
        roles=roles,
    )
    return validated(spec)


def _unigram(tokens: Any, scores: Any, others: dict[int, int], byte_fallback: bool) -> parts.Unigram:
    scaled = [0 if index in others else round(score * SCORE_SCALE) for index, score in enumerate(scores)]
    lowest = min(scaled)
    for index, kind in others.items():
        if kind == USER_DEFINED:
            scaled[index] = round(_USER_DEFINED_BONUS * (len(tokens[index].encode()) - 1) * SCORE_SCALE)
    return parts.Unigram(tuple(scaled), lowest - UNKNOWN_PENALTY, byte_fallback)


def _merges(tokens: Any, scores: Any, types: Any) -> tuple[int, ...]:
    """SentencePiece joins any two neighbours that make a piece, by that piece's score."""
    if UNUSED in types:
        raise Unsupported("a BPE model with unused pieces")
    ids = ids_by_token(token if kind == NORMAL else "" for token, kind in zip(tokens, types, strict=True))
    if max(map(len, ids), default=0) > MAX_TOKEN_CHARACTERS:
        raise ValueError(f"it has a piece of over {MAX_TOKEN_CHARACTERS} characters")
    if missing := set("".join(ids)).difference(tokens):
        raise Unsupported(f"a BPE model that joins the character {min(missing)!r}, but has no piece for it")
    ranks = {score: rank for rank, score in enumerate(sorted(set(scores), reverse=True))}
    rows = (
        (ids[token[:cut]], ids[token[cut:]], index, ranks[scores[index]])
        for token, index in ids.items()
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    )
    return tuple(chain.from_iterable(rows))
