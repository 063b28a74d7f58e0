"""The normalizers, pre-tokenizers and decoders of a tokenizer.json, as parts of a spec."""

import base64
from typing import Any

from preproc.tokenizers import patterns, unicode
from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers.files import Unsupported
from preproc.tokenizers.readers.plain import BERT_SPLITTER, PREFIX_SPACE, bert_normalizers, known_pattern

Json = dict[str, Any]

_CLASS_SPLITTERS = {
    "BertPreTokenizer": BERT_SPLITTER,
    "WhitespaceSplit": parts.SplitClasses(drop=unicode.SPACE),
    "Whitespace": parts.SplitClasses(drop=unicode.SPACE, group=unicode.WORD),
}


def flattened(part: Json | None, key: str) -> list[Json]:
    """The parts in a `Sequence`, however nested, or the one part."""
    if part is None:
        return []
    return (
        [leaf for inner in part[key] for leaf in flattened(inner, key)]
        if part["type"] == "Sequence"
        else [part]
    )


def normalizers(normalizer: Json | None) -> list[parts.Normalizer]:
    """The stages of the file's normalizer."""
    return [stage for part in flattened(normalizer, "normalizers") for stage in _normalizer(part)]


def _normalizer(part: Json) -> list[Any]:
    match part["type"]:
        case "BertNormalizer":
            flags = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
            return bert_normalizers(*(part[flag] for flag in flags))
        case "NFC" | "NFD" | "NFKC" | "NFKD" as form:
            return [parts.NormalForm(form)]
        case "Lowercase":
            return [parts.MapCharacters("lowercase")]
        case "StripAccents":
            return [parts.MapCharacters("drop_marks")]
        case "Precompiled":
            return [parts.Precompiled(base64.b64decode(part["precompiled_charsmap"], validate=True))]
        case "Prepend":
            return [parts.Prepend(part["prepend"])]
        case "Strip":
            return [parts.Strip(part["strip_left"], part["strip_right"])]
        case "Replace" if "String" in part["pattern"]:
            return [parts.Replace(part["pattern"]["String"], part["content"])]
        case "Replace" if part["pattern"] == {"Regex": " {2,}"}:
            return [parts.Replace(" ", part["content"], runs=True)]
        case "Replace":
            raise Unsupported(f"the normalizer Replace with the pattern {part['pattern']}")
    raise Unsupported(f"the normalizer {part['type']}")


def splitters(
    pre_tokenizer: Json | None, before: list[parts.Normalizer], add_prefix_space: bool | None
) -> tuple[list[parts.Splitter], bool]:
    """The stages of the file's pre-tokenizer, and whether it ends by writing text as bytes."""
    sequence = flattened(pre_tokenizer, "pretokenizers")
    kinds = [part["type"] for part in sequence]
    if "ByteLevel" in kinds[:-1]:
        raise Unsupported(f"the pre-tokenizer {kinds[-1]} after ByteLevel")
    if add_prefix_space is not None and not {"ByteLevel", "Metaspace"} & set(kinds):
        raise ValueError("it has no ByteLevel or Metaspace pre-tokenizer. Leave `add_prefix_space` out")
    # Gemma splits on spaces after it has replaced them all.
    last = before[-1] if before else None
    spaceless = isinstance(last, parts.Replace) and last.old == " " and not last.runs and " " not in last.new
    if (
        spaceless
        and kinds == ["Split"]
        and sequence[0]["pattern"] == {"String": " "}
        and not sequence[0]["invert"]
    ):
        return [], False
    return [stage for part in sequence for stage in _splitter(part, add_prefix_space)], "ByteLevel" in kinds


def _splitter(part: Json, prefix: bool | None) -> list[Any]:
    match part["type"]:
        case kind if kind in _CLASS_SPLITTERS:
            return [_CLASS_SPLITTERS[kind]]
        case "Digits":
            return [
                parts.SplitClasses(**{"isolate" if part["individual_digits"] else "group": unicode.DIGIT})
            ]
        case "Punctuation" if part.get("behavior", "Isolated") == "Isolated":
            return [parts.SplitClasses(isolate=unicode.PUNCTUATION)]
        case "Punctuation" if part["behavior"] == "Contiguous":
            return [parts.SplitClasses(group=unicode.PUNCTUATION)]
        case "Metaspace":
            scheme = _prepend_scheme(part)
            if prefix is not None and prefix != (scheme != "never"):
                scheme = "always" if prefix else "never"
            return [parts.Metaspace(part["replacement"], scheme, part.get("split", True))]
        case "ByteLevel":
            stages: list[Any] = (
                [PREFIX_SPACE] if (part["add_prefix_space"] if prefix is None else prefix) else []
            )
            return [*stages, patterns.KNOWN[patterns.GPT2]] if part.get("use_regex", True) else stages
        # These patterns match every character, so keeping the matches and isolating them are the same.
        case "Split" if "Regex" in part["pattern"] and (
            part["behavior"] == "Isolated" or (part["behavior"] == "Removed" and part["invert"])
        ):
            return [known_pattern(part["pattern"]["Regex"])]
        case "Split" | "Punctuation":
            raise Unsupported(f"the pre-tokenizer {part['type']} with these settings: {part}")
    raise Unsupported(f"the pre-tokenizer {part['type']}")


def _prepend_scheme(metaspace: Json) -> Any:
    return metaspace.get("prepend_scheme", "always") if metaspace.get("add_prefix_space", True) else "never"


def decoder(part: Json | None) -> parts.Decoder:
    """The file's decoder."""
    sequence = flattened(part, "decoders")
    if part is None:
        return parts.Decoder("spaces")
    match sequence:
        case [{"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}]:
            return parts.Decoder("wordpiece", prefix, cleanup=cleanup)
        case [{"type": "ByteLevel"}]:
            return parts.Decoder("byte_level")
        case [{"type": "Metaspace", "replacement": mark} as metaspace]:
            return parts.Decoder("metaspace", mark, drop_first_mark=_prepend_scheme(metaspace) != "never")
    # What is left is Llama's sequence, or some of its parts in the same order.
    options: Json = {}
    rest = list(sequence)
    match rest:
        case [{"type": "Replace", "pattern": {"String": mark}, "content": " "}, *rest]:
            options["mark"] = mark
    match rest:
        case [{"type": "ByteFallback"}, *rest]:
            options["byte_fallback"] = True
    match rest:
        case [{"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]:
            return parts.Decoder("join", strip_space=True, **options)
        case [] | [{"type": "Fuse"}]:
            return parts.Decoder("join", **options)
    raise Unsupported(f"the decoder {' + '.join(part['type'] for part in sequence)}")
