"""Specs from plain vocabularies: WordPiece's vocab.txt, and byte-level BPE's vocab.json and merges.txt."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from preproc.tokenizers import patterns, unicode
from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers.files import FilePath, Unsupported, blaming, read_json, read_lines
from preproc.tokenizers.readers.vocabulary import (
    CUSTOMARY_SPECIALS,
    find_roles,
    ids_by_token,
    ranked_merges,
    tokens_by_id,
)
from preproc.tokenizers.spec import AddedToken, Spec, Template
from preproc.tokenizers.validation import validated

Vocabulary = FilePath | Mapping[str, int] | Iterable[str]
Merges = FilePath | Iterable[str | Sequence[str]]

BERT_SPLITTER = parts.SplitClasses(drop=unicode.SPACE, isolate=unicode.PUNCTUATION)


def bert_normalizers(clean: bool, chinese: bool, accents: bool | None, lowercase: bool) -> list[Any]:
    """BERT's normalization. Accents are stripped along with case unless `accents` says otherwise."""
    accents = lowercase if accents is None else accents
    stages = (
        (clean, parts.MapCharacters("bert_clean")),
        (chinese, parts.MapCharacters("pad_chinese")),
        (accents, parts.NormalForm("NFD")),
        (accents, parts.MapCharacters("drop_nonspacing")),
        (lowercase, parts.MapCharacters("lowercase")),
    )
    return [stage for wanted, stage in stages if wanted]


def word_piece_spec(
    vocabulary: Vocabulary,
    *,
    lowercase: bool | None = None,
    strip_accents: bool | None = None,
    split: bool = True,
    split_on_cjk: bool = True,
    suffix_indicator: str = "##",
    oov_token: str = "[UNK]",
    special_tokens: Sequence[str] | None = None,
    max_word_characters: int = 100,
) -> Spec:
    """BERT's tokenizer over a vocabulary. `lowercase=None` lowers text if the vocabulary has no capitals."""
    with blaming(_name(vocabulary, "vocabulary")):
        tokens = _tokens(vocabulary)
        ids = ids_by_token(tokens)
        if oov_token not in ids:
            raise ValueError(f"the unknown token {oov_token!r} is not in it. Add it, or set `oov_token`")
        specials = _specials(ids, [oov_token, *(special_tokens or ())])
        if lowercase is None:
            words = (token for token in ids if token.isascii() and token[0] + token[-1] not in ("[]", "<>"))
            lowercase = all(word == word.lower() for word in words if word not in specials)
        roles = find_roles(ids, specials, {})
        spec = Spec(
            tokens=tuple(tokens),
            model_size=len(tokens),
            model=parts.WordPiece(suffix_indicator, max_word_characters),
            decoder=parts.Decoder("wordpiece", suffix_indicator, cleanup=True),
            normalizers=tuple(bert_normalizers(True, split and split_on_cjk, strip_accents, lowercase)),
            splitters=(BERT_SPLITTER,) if split else (),
            added=tuple(AddedToken(index, special=True) for index in specials.values()),
            unknown=ids[oov_token],
            template=Template(*(() if i is None else (i,) for i in (roles.start, roles.end, roles.end))),
            roles=roles,
        )
        return validated(spec)


def byte_pair_spec(
    vocabulary: Vocabulary,
    merges: Merges,
    *,
    add_prefix_space: bool = False,
    split_pattern: str = "gpt2",
    ignore_merges: bool = False,
    special_tokens: Sequence[str] | None = None,
    unsplittable_tokens: Sequence[str] | None = None,
) -> Spec:
    """A byte-level BPE tokenizer. `split_pattern` is a name in `patterns.NAMED`, or that regex itself."""
    with blaming(_name(vocabulary, "vocabulary")):
        tokens = _tokens(vocabulary)
        ids = ids_by_token(tokens)
        specials = _specials(ids, special_tokens or ())
        whole = _ids_of(ids, unsplittable_tokens or ())
    with blaming("`split_pattern`"):
        splitter = known_pattern(patterns.NAMED.get(split_pattern, split_pattern))
    with blaming(_name(merges, "merges")):
        pairs = read_lines(merges) if isinstance(merges, str | os.PathLike) else list(merges)
        if pairs and isinstance(pairs[0], str) and pairs[0].startswith("#version"):
            del pairs[0]
        model = parts.BytePair(ranked_merges(pairs, ids), byte_level=True, ignore_merges=ignore_merges)
    roles = find_roles(ids, specials, {})
    is_roberta = {"<s>", "</s>"} <= specials.keys()
    spec = Spec(
        tokens=tuple(tokens),
        model_size=len(tokens),
        model=model,
        decoder=parts.Decoder("byte_level"),
        splitters=(*[PREFIX_SPACE] * bool(add_prefix_space), splitter),
        added=tuple(
            AddedToken(index, special=token not in whole) for token, index in (specials | whole).items()
        ),
        template=roberta_template(ids["<s>"], ids["</s>"]) if is_roberta else Template(),
        roles=roles,
    )
    with blaming(_name(vocabulary, "vocabulary")):
        return validated(spec)


PREFIX_SPACE = parts.Metaspace(" ", "always", split=False)


def known_pattern(regex: str) -> parts.SplitPattern:
    """The splitter for a model's regular expression."""
    if regex not in patterns.KNOWN:
        raise Unsupported(f"the Split pattern {regex!r}")
    return patterns.KNOWN[regex]


def roberta_template(start: int, end: int) -> Template:
    """RoBERTa doubles the separator, and has one type id."""
    return Template((start,), (end, end), (end,), (0,) * 5)


def _name(source: object, argument: str) -> object:
    return source if isinstance(source, str | os.PathLike) else f"`{argument}`"


def _tokens(vocabulary: Any) -> list[str]:
    if isinstance(vocabulary, str | os.PathLike):
        is_json = os.fspath(vocabulary).lower().endswith(".json")
        vocabulary = read_json(vocabulary) if is_json else read_lines(vocabulary)
    tokens = tokens_by_id(vocabulary) if isinstance(vocabulary, Mapping) else list(vocabulary)
    for index, token in enumerate(tokens):
        if not isinstance(token, str):
            raise ValueError(f"token {index} is {token!r}. Tokens are str")
    return list(map(str, tokens))


def _specials(ids: dict[str, int], named: Sequence[str]) -> dict[str, int]:
    return {token: ids[token] for token in CUSTOMARY_SPECIALS if token in ids} | _ids_of(ids, named)


def _ids_of(ids: dict[str, int], tokens: Sequence[str]) -> dict[str, int]:
    if absent := [token for token in tokens if token not in ids]:
        raise ValueError(f"the special token {absent[0]!r} is not in it. Add it to the vocabulary")
    return {token: ids[token] for token in tokens}
