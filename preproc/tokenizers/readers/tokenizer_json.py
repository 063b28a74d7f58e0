"""Specs from the tokenizer.json of Hugging Face's `tokenizers`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers import json_stages
from preproc.tokenizers.readers.companions import added_token
from preproc.tokenizers.readers.files import Unsupported
from preproc.tokenizers.readers.json_stages import Json, flattened
from preproc.tokenizers.readers.plain import roberta_template
from preproc.tokenizers.readers.vocabulary import find_roles, ids_by_token, ranked_merges, tokens_by_id
from preproc.tokenizers.spec import SCORE_SCALE, AddedToken, Spec, Template
from preproc.tokenizers.validation import validated

UNKNOWN_PENALTY = 10 * SCORE_SCALE


def json_spec(file: Json, config: Mapping[str, Any], *, add_prefix_space: bool | None = None) -> Spec:
    """The spec of a parsed tokenizer.json. `config` is its tokenizer_config.json, for the tokens' roles.

    Its truncation and padding are left out: those are the user's to set, by `sequence_length`.
    """
    if "model" not in file:
        raise ValueError('it has no "model", so it is no tokenizer.json. A vocab.json needs its merges.txt')
    normalizers = json_stages.normalizers(file.get("normalizer"))
    splitters, byte_level = json_stages.splitters(file.get("pre_tokenizer"), normalizers, add_prefix_space)
    tokens, ids, model, unknown = _model(file["model"], byte_level)
    model_size = len(tokens)
    added = _add_tokens(file.get("added_tokens") or [], tokens, ids)
    template, trim = _post_processor(file.get("post_processor"))
    if trim and add_prefix_space is not None:
        trim = parts.TrimOffsets(add_prefix_space)
    roles = find_roles(ids, {tokens[token.id]: token.id for token in added if token.special}, config)
    if roles.pad is None and file.get("padding"):
        roles = roles._replace(pad=ids.get(file["padding"]["pad_token"]))
    spec = Spec(
        tokens=tuple(tokens),
        model_size=model_size,
        model=model,
        decoder=json_stages.decoder(file.get("decoder")),
        normalizers=tuple(normalizers),
        splitters=tuple(splitters),
        added=added,
        unknown=unknown,
        trim=trim,
        template=template,
        roles=roles,
    )
    return validated(spec)


def _model_type(model: Json) -> str:
    """Older files leave the type out."""
    if "type" in model:
        return str(model["type"])
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "BPE" if "merges" in model else "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _model(model: Json, byte_level: bool) -> tuple[list[str], dict[str, int], parts.Model, int | None]:
    """The model's tokens, their ids, its part of the spec, and its unknown id."""
    kind = _model_type(model)
    if kind not in ("BPE", "Unigram", "WordPiece") or (byte_level and kind != "BPE"):
        raise Unsupported(f"the model {kind}" + " after ByteLevel" * byte_level)
    if kind == "Unigram":
        if model.get("unk_id") is None:
            raise Unsupported("a Unigram model with no unk_id")
        tokens = [token for token, _ in model["vocab"]]
        scale = float(SCORE_SCALE)  # An int would repeat a text or list that stands in a score's place.
        scores = tuple([round(score * scale) for _, score in model["vocab"]])
        unigram = parts.Unigram(scores, min(scores) - UNKNOWN_PENALTY, model.get("byte_fallback", False))
        return tokens, ids_by_token(tokens), unigram, model["unk_id"]
    ids = dict(model["vocab"])
    unknown = model.get("unk_token")
    if unknown not in ids and (kind == "WordPiece" or (unknown and not byte_level)):
        raise ValueError(f"its unknown token {unknown!r} is not in its vocabulary")
    part: parts.Model
    if kind == "WordPiece":
        part = parts.WordPiece(model["continuing_subword_prefix"], model["max_input_chars_per_word"])
    else:
        for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
            if model.get(option):
                raise Unsupported(f"BPE with {option}")
        if byte_level and model.get("byte_fallback"):
            raise Unsupported("BPE with byte_fallback after ByteLevel")
        flags = (bool(model.get(flag)) for flag in ("byte_fallback", "fuse_unk", "ignore_merges"))
        part = parts.BytePair(ranked_merges(model["merges"], ids), byte_level, *flags)
    return tokens_by_id(ids), ids, part, ids.get(unknown)


def _add_tokens(entries: list[Json], tokens: list[str], ids: dict[str, int]) -> tuple[AddedToken, ...]:
    """Extends `tokens` and `ids`. Like the reference, it numbers new tokens itself, in order."""
    added = {}
    for entry in entries:
        if not (content := entry["content"]):
            continue
        if content not in ids:
            if len(ids) < len(tokens) and "" in tokens:
                raise Unsupported("added tokens on a vocabulary with unused ids")
            ids[content] = len(tokens)
            tokens.append(content)
        added[content] = added_token(ids[content], entry)
    return tuple(added.values())


def _post_processor(processor: Json | None) -> tuple[Template, parts.TrimOffsets | None]:
    templates, trims = [], []
    for part in flattened(processor, "processors"):
        kind = part["type"]
        if kind in ("ByteLevel", "RobertaProcessing") and part.get("trim_offsets", True):
            trims.append(parts.TrimOffsets(part.get("add_prefix_space", True)))
        if kind == "RobertaProcessing":
            templates.append(roberta_template(part["cls"][1], part["sep"][1]))
        elif kind == "BertProcessing":
            templates.append(Template((part["cls"][1],), (part["sep"][1],), (part["sep"][1],)))
        elif kind == "TemplateProcessing":
            templates.append(_template(part))
        elif kind != "ByteLevel":
            raise Unsupported(f"the post-processor {kind}")
    if len(templates) > 1 or len(trims) > 1:
        raise Unsupported("a Sequence of post-processors that add tokens or trim offsets twice")
    return templates[0] if templates else Template(), trims[0] if trims else None


@dataclasses.dataclass
class _Slot:
    """A text in a template, or the run of special tokens between two."""

    ids: tuple[int, ...] = ()
    type_id: int = 0


def _slots(pieces: list[Json], special_tokens: Json, texts: str) -> list[_Slot]:
    slots, found = [_Slot()], ""
    for piece in pieces:
        if text := piece.get("Sequence"):
            found += text["id"]
            slots += [_Slot(type_id=text["type_id"]), _Slot(type_id=text["type_id"])]
            continue
        token = piece["SpecialToken"]
        if slots[-1].ids and slots[-1].type_id != token["type_id"]:
            raise Unsupported("a TemplateProcessing whose adjacent special tokens differ in type_id")
        slots[-1] = _Slot(slots[-1].ids + tuple(special_tokens[token["id"]]["ids"]), token["type_id"])
    if found != texts:
        raise Unsupported(f"a TemplateProcessing that places the texts {found} where {texts} is due")
    return slots


def _template(processor: Json) -> Template:
    start, _, end = _slots(processor["single"], processor["special_tokens"], "A")
    pair = _slots(processor["pair"], processor["special_tokens"], "AB")
    # Most files with a template for one text leave that for a pair at its default, which has no tokens at
    # all.
    return Template(start.ids, pair[2].ids, end.ids, tuple(slot.type_id for slot in pair))
