"""The files that transformers keeps beside a tokenizer: its settings, added tokens and their roles."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preproc.tokenizers.readers.files import blaming, read_json
from preproc.tokenizers.readers.vocabulary import find_roles, ids_by_token, tokens_by_id
from preproc.tokenizers.spec import AddedToken, Spec
from preproc.tokenizers.validation import validated

Find = Callable[[str], Path | None]
"""Gives the path of one of the tokenizer's files by name, or `None` if it has no such file."""

_FLAGS = ("special", "normalized", "single_word", "lstrip", "rstrip")


def read_config(find: Find) -> dict[str, Any]:
    """The settings of both files that hold them."""
    config: dict[str, Any] = {}
    for path in filter(None, map(find, ("special_tokens_map.json", "tokenizer_config.json"))):
        with blaming(path):
            config |= {key: value for key, value in read_json(path).items() if value is not None}
    return config


def added_token(index: int, entry: dict[str, Any]) -> AddedToken:
    """From the form that tokenizer.json and tokenizer_config.json share."""
    return AddedToken(index, **{flag: entry[flag] for flag in _FLAGS})


def with_added_tokens(spec: Spec, config: dict[str, Any], find: Find) -> Spec:
    """A plain vocabulary's spec, with the tokens that were added to it later."""
    named = [value for key, value in config.items() if key.endswith("_token")]
    named += config.get("additional_special_tokens", [])
    specials = [name["content"] if isinstance(name, dict) else name for name in named]
    path = find("added_tokens.json")
    older = read_json(path) if path else {}
    entries = {
        text: AddedToken(index, special=text in specials, normalized=text not in specials)
        for text, index in older.items()
    }
    for index, entry in config.get("added_tokens_decoder", {}).items():
        entries[entry["content"]] = added_token(int(index), entry)
    known = ids_by_token(spec.tokens)
    for text, token in entries.items():
        if known.get(text, token.id) != token.id:
            raise ValueError(
                f"{text!r} has the id {known[text]} there, but {token.id} among its added tokens"
            )
    ids = known | {text: token.id for text, token in entries.items()}
    # The vocabulary's own list comes first, as it keeps a token that occurs twice.
    tokens = (*spec.tokens, *tokens_by_id(ids)[len(spec.tokens) :])
    added = {token.id: token for token in (*spec.added, *entries.values())}
    roles = find_roles(ids, {tokens[index]: index for index, token in added.items() if token.special}, config)
    return validated(dataclasses.replace(spec, tokens=tokens, added=tuple(added.values()), roles=roles))
