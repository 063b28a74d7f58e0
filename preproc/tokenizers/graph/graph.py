"""`Graph`: one tokenizer's traced functions."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from preproc.tokenizers.graph import utf8
from preproc.tokenizers.graph.decoder import Decoder
from preproc.tokenizers.graph.encoder import Encoder
from preproc.tokenizers.graph.tensors import Tensor
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.spec import Codepoints, Spec

_STRINGS, _IDS, _SPLITS = (tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.int64))


class Graph:
    """A tokenizer as stateless TF ops. Each method is traced once, and then serves every graph.

    Args:
        spec: The tokenizer.
        specials: Whether special tokens are found in text.
        normalize: Normalizes a string on the host, for the added tokens that are looked for in that form.
    """

    def __init__(self, spec: Spec, specials: bool, normalize: Callable[[str], str]) -> None:
        self._spec = spec
        self._encoder = functools.cache(lambda: Encoder(spec, specials, normalize))
        self._decoder = functools.cache(lambda: Decoder(spec))
        self._functions: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.Lock()

    def encode(self, text: Tensor, errors: str, limit: int | None = None) -> tuple[Tensor, Tensor]:
        """The flat ids of a rank-1 batch, and their row splits. A row may stop after `limit` ids."""
        return self._traced(self._ids, [_STRINGS], errors)(text)

    def encode_with_offsets(self, text: Tensor, errors: str) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The flat ids, starts, ends and word ids of a rank-1 batch, and their row splits."""
        return self._traced(self._offsets, [_STRINGS], errors)(text)

    def decode(self, ids: Tensor, row_splits: Tensor, skip_special: bool) -> Tensor:
        """The text of each row of ids, which must all be in range."""
        return self._traced(self._text, [_IDS, _SPLITS], skip_special)(ids, row_splits)

    def _traced(self, make: Callable[..., Callable], signature: list[tf.TensorSpec], option: Any) -> Any:
        with self._lock, tf.init_scope(), tf.device("CPU"):
            key = make.__name__, option
            if key not in self._functions:
                self._functions[key] = tf.function(
                    make(option), signature, autograph=False
                ).get_concrete_function()
            return self._functions[key]

    def _ids(self, errors: str) -> Callable:
        encoder = self._encoder()

        def encode(text: Tensor) -> tuple[Tensor, Tensor]:
            ids, splits = encoder.ids(utf8.checked(text) if errors == "strict" else text)
            return ids, tf.cast(splits, tf.int64)

        return encode

    def _offsets(self, errors: str) -> Callable:
        encoder = self._encoder()

        def encode_with_offsets(text: Tensor) -> tuple[Tensor, ...]:
            *values, splits = encoder.offsets(utf8.checked(text) if errors == "strict" else text)
            return *values, tf.cast(splits, tf.int64)

        return encode_with_offsets

    def _text(self, skip_special: bool) -> Callable:
        decoder = None if isinstance(self._spec.model, Codepoints) else self._decoder()

        def decode(ids: Tensor, splits: Tensor) -> Tensor:
            splits = tf.cast(splits, tf.int32)
            return decoder(ids, splits, skip_special) if decoder else Text(ids, None, splits, None).strings()

        return decode
