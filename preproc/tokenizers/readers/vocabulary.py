"""What every format shares: tokens by id, merges by name, and the tokens that play a part."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from preproc.tokenizers.spec import Roles
from preproc.tokenizers.validation import MAX_IDS

_ROLES = {
    "pad": (("pad_token",), ("[PAD]", "<pad>", "<|padding|>")),
    "start": (("bos_token", "cls_token"), ("[CLS]", "<s>", "<bos>", "<|begin_of_text|>", "<|endoftext|>")),
    "end": (("eos_token", "sep_token"), ("[SEP]", "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>")),
    "mask": (("mask_token",), ("[MASK]", "<mask>")),
}
CUSTOMARY_SPECIALS = ("[UNK]", "<unk>", *(name for _, names in _ROLES.values() for name in names))


def tokens_by_id(ids: Mapping[str, int]) -> list[str]:
    """A mapping from tokens to ids as a list, with `""` for an id that is not used."""
    if list(ids.values()) == list(range(len(ids))):
        return list(ids)
    for token, index in ids.items():
        if type(index) is not int or not 0 <= index < MAX_IDS:
            raise ValueError(f"the token {token!r} has the id {index!r}. Ids go from 0 to {MAX_IDS - 1}")
    tokens = [""] * (max(ids.values()) + 1)
    for token, index in ids.items():
        if tokens[index]:
            raise ValueError(f"the tokens {tokens[index]!r} and {token!r} both have the id {index}")
        tokens[index] = token
    return tokens


def ids_by_token(tokens: Iterable[str]) -> dict[str, int]:
    """The id of each token. Of twins, the last counts, as it does in the references."""
    return {token: index for index, token in enumerate(tokens) if token}


def ranked_merges(merges: Sequence[str | Sequence[str]], ids: Mapping[str, int]) -> tuple[int, ...]:
    """`BytePair.merges` from pairs, or from texts such as `"a b"`, in order of rank."""
    rows = []
    for rank, merge in enumerate(merges):
        try:
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            rows.append((ids[left], ids[right], ids[left + right], rank))
        except KeyError as error:
            raise ValueError(
                f"merge {rank + 1}, {merge!r}, needs the token {error}, which is not in the vocabulary. "
                "Use the vocabulary and merges of one model"
            ) from None
        except ValueError:
            raise ValueError(f"merge {rank + 1}, {merge!r}, is not two tokens and a space") from None
    return tuple(chain.from_iterable(rows))


def find_roles(ids: Mapping[str, int], specials: Mapping[str, int], config: Mapping[str, Any]) -> Roles:
    """Each role's token: the one that tokenizer_config.json names, else a special one of a customary name."""
    found = {}
    for role, (keys, customary) in _ROLES.items():
        given = (config[key] for key in keys if key in config)
        named = (name["content"] if isinstance(name, dict) else name for name in given)
        candidates = [*(ids.get(name) for name in named), *map(specials.get, customary)]
        found[role] = next((index for index in candidates if index is not None), None)
    return Roles(**found)
