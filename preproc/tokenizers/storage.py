"""A `Spec` as one JSON text, which is how configs, pickles and `.keras` files hold a tokenizer."""

import base64
import dataclasses
import functools
import json
import typing
import weakref
from typing import Any

from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers.files import blaming
from preproc.tokenizers.spec import Spec
from preproc.tokenizers.validation import validated

_PARTS: dict[str, Any] = {
    part.__name__: part
    for part in (
        *typing.get_args(parts.Normalizer | parts.Splitter | parts.Model),
        *(Spec, parts.AddedToken, parts.Decoder, parts.TrimOffsets, parts.Template, parts.Roles),
    )
}
_texts: weakref.WeakKeyDictionary[Spec, str] = weakref.WeakKeyDictionary()


def to_text(spec: Spec) -> str:
    """The stored form. Equal specs give equal texts."""
    if spec not in _texts:
        named = {"template": _tagged(spec.template), "roles": _tagged(spec.roles)}
        _texts[spec] = json.dumps(_tagged(spec) | named, default=_tagged, separators=(",", ":"))
    return _texts[spec]


@functools.lru_cache(maxsize=4)
def from_text(text: str) -> Spec:
    """Reads the stored form. A worker that unpickles one tokenizer for each task builds it just once."""
    with blaming("the stored tokenizer"):
        spec = validated(json.loads(text, object_hook=_restored))
    _texts[spec] = text
    return spec


def _tagged(part: Any) -> dict[str, Any]:
    if isinstance(part, bytes):
        return {"part": "bytes", "base64": base64.b64encode(part).decode()}
    names = getattr(part, "_fields", None) or [field.name for field in dataclasses.fields(part)]
    return {"part": type(part).__name__} | {name: getattr(part, name) for name in names}


def _restored(fields: dict[str, Any]) -> Any:
    if (name := fields.pop("part")) == "bytes":
        return base64.b64decode(fields["base64"])
    return _PARTS[name](**{key: tuple(item) if type(item) is list else item for key, item in fields.items()})
