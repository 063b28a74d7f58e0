"""`Graph`: one tokenizer's traced functions."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from preproc.tokenizers.graph import utf8
from preproc.tokenizers.graph.decoder import Decoder
from preproc.tokenizers.graph.encoder import Encoder
from preproc.tokenizers.graph.fast import Shortcut, find_shortcut
from preproc.tokenizers.graph.tensors import Encode, Rows, Tensor, splits_of
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.matching import added_patterns, byte_ids
from preproc.tokenizers.spec import BytePair, Codepoints, Spec

_STRINGS, _IDS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)


def _built_once(build: Callable[..., Any]) -> Callable[..., Any]:
    """Caches a method's result for each of its arguments, and keeps its tensors out of the graph in hand."""

    @functools.wraps(build)
    def get(self: "Graph", *options: Any) -> Any:
        key = build.__name__, *options
        with self._lock, tf.init_scope(), tf.device("CPU"):
            if key not in self._built:
                self._built[key] = build(self, *options)
            return self._built[key]

    return get


def _traced(function: Callable[..., Any], *signature: tf.TensorSpec) -> Any:
    return tf.function(function, signature, autograph=False).get_concrete_function()


def _code_points(strings: Tensor) -> Rows:
    text = Text.of(strings)
    return text.chars, text.splits


def _reading(encode: Callable[[Tensor], Any], errors: str) -> Any:
    """Traces a function of text. Decoding text already puts U+FFFD for what is not UTF-8."""
    return _traced(lambda text: encode(utf8.checked(text, text) if errors == "strict" else text), _STRINGS)


class Graph:
    """A tokenizer as stateless TF ops. Its general path is traced once, and then serves every graph.

    Args:
        spec: The tokenizer.
        specials: Whether special tokens are found in text.
        normalize: Normalizes a string on the host, for the added tokens that are looked for in that form.
    """

    def __init__(self, spec: Spec, specials: bool, normalize: Callable[[str], str]) -> None:
        self._spec, self._specials, self._normalize = spec, specials, normalize
        self._built: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    checked = staticmethod(utf8.checked)

    def encode(self, text: Tensor, errors: str, limit: int | None = None) -> Rows:
        """The flat ids of a rank-1 batch, and their row splits. Rows are whole, whatever the `limit`."""
        with tf.device("CPU"):
            text = text if text.shape == [1] else utf8.within_limit(text)
            if plain := self._plain():
                ids, splits = plain(utf8.checked(text, text) if errors == "strict" else utf8.mended(text))
            elif shortcut := self._shortcut():
                ids, splits = shortcut(text, self._ids(errors), lambda words: self._words()(words))
            else:
                ids, splits = self._ids(errors)(text)
            return ids, tf.cast(splits, tf.int64)

    def encode_with_offsets(self, text: Tensor, errors: str) -> tuple[Tensor, ...]:
        """The flat ids, starts, ends and word ids of a rank-1 batch, and their row splits."""
        with tf.device("CPU"):
            *values, splits = self._offsets(errors)(utf8.within_limit(text))
            return *values, tf.cast(splits, tf.int64)

    def decode(self, ids: Tensor, row_splits: Tensor, skip_special: bool) -> Tensor:
        """The text of each row of ids, which must all be in range."""
        with tf.device("CPU"):
            return self._text(skip_special)(ids, tf.cast(row_splits, tf.int32))

    @_built_once
    def _patterns(self) -> Any:
        return [
            added_patterns(self._spec, self._specials, normalized, self._normalize)
            for normalized in (False, True)
        ]

    @_built_once
    def _encoder(self) -> Encoder:
        return Encoder(self._spec, self._specials, *self._patterns())

    @_built_once
    def _plain(self) -> Encode | None:
        """Reads valid text, if its code points or bytes are the ids."""
        spec = self._spec
        if spec.normalizers or spec.splitters or spec.added:
            return None
        if isinstance(spec.model, Codepoints):
            return _code_points
        if spec.model == BytePair((), byte_level=True) and byte_ids(spec).tolist() == list(range(256)):
            return lambda text: (utf8.bytes_of(text), splits_of(tf.strings.length(text)))
        return None

    @_built_once
    def _shortcut(self) -> Shortcut | None:
        return find_shortcut(self._spec, self._specials, *self._patterns())

    @_built_once
    def _ids(self, errors: str) -> Any:
        return _reading(self._encoder().ids, errors)

    @_built_once
    def _words(self) -> Any:
        return _traced(self._encoder().ids_of_words, _STRINGS)

    @_built_once
    def _offsets(self, errors: str) -> Any:
        return _reading(self._encoder().offsets, errors)

    @_built_once
    def _text(self, skip_special: bool) -> Any:
        if isinstance(self._spec.model, Codepoints):
            return lambda ids, splits: Text(ids, None, splits, None).strings()
        decoder = Decoder(self._spec, self._normalize, skip_special)
        return _traced(decoder.__call__, _IDS, _IDS)
