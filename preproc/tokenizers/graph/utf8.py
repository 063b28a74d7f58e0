"""Checking, mending and measuring UTF-8."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from preproc.arrays.ragged import Ragged
from preproc.arrays.text import bad_text
from preproc.tokenizers.graph.tensors import Tensor, integers, owners_of, raw, splits_of, take
from preproc.tokenizers.graph.text import Text

MAX_BYTES = 2**28
REPLACEMENT = 0xFFFD
_VALID = r"[\x00-\x{D7FF}\x{E000}-\x{10FFFF}]*"


def is_valid(strings: Tensor) -> Tensor:
    return tf.strings.regex_full_match(strings, _VALID)


def checked(strings: Tensor, inputs: Any) -> Tensor:
    """Returns `strings`, the items of `inputs`, or fails with the first row of `inputs` that is not UTF-8."""
    valid = is_valid(strings)

    def message() -> Tensor:
        start, end = str(bad_text("text", -1, b"")).split("-1")
        return tf.strings.join([start, tf.strings.as_string(_row_of(inputs, tf.where(~valid)[0, 0])), end])

    return _failing_unless(tf.reduce_all(valid), strings, message)


def within_limit(strings: Tensor) -> Tensor:
    """Returns `strings`, or fails if their positions could overflow int32 as stages grow them."""
    fits = tf.reduce_sum(tf.cast(tf.strings.length(strings), tf.int64)) <= MAX_BYTES
    message = f"`text` has over {MAX_BYTES} bytes of text, the limit in a TF graph. Use smaller batches."
    return _failing_unless(fits, strings, lambda: tf.constant(message))


def _failing_unless(condition: Tensor, strings: Tensor, message: Callable[[], Tensor]) -> Tensor:
    def fail() -> Tensor:
        # This op's error quotes its input. `tf.Assert` is stateful, which can stop iterator checkpoints.
        return tf.ensure_shape(strings[tf.strings.to_number(message(), tf.int32) :], strings.shape)

    return tf.cond(condition, lambda: strings, fail)


def _row_of(inputs: Any, index: Tensor) -> Tensor:
    if isinstance(inputs, Ragged):
        return tf.math.count_nonzero(inputs.row_splits[1:] <= _row_of(inputs.values, index))
    return index // tf.reduce_prod(tf.shape(inputs, tf.int64)[1:])


def mended(strings: Tensor) -> Tensor:
    """As `bytes.decode(errors="replace")`."""
    valid = tf.reduce_all(is_valid(strings))
    return tf.cond(valid, lambda: strings, lambda: tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8"))


def widths(chars: Tensor) -> Tensor:
    """The number of bytes in each character."""
    return 1 + integers(chars > 0x7F) + integers(chars > 0x7FF) + integers(chars > 0xFFFF)


def bytes_of(strings: Tensor) -> Tensor:
    """The bytes of all the strings, as int32."""
    joined = raw.ReduceJoin(inputs=strings, reduction_indices=0)
    return tf.cast(tf.io.decode_raw(joined, tf.uint8), tf.int32)


def bounds_in_bytes(text: Text, starts: Tensor, ends: Tensor, exact_ends: bool) -> Tensor:
    """The `Tokens.bounds` of byte ranges. With `exact_ends`, an end inside a character is at its start."""
    offsets = splits_of(widths(text.chars))
    characters = owners_of(offsets)
    lasts = take(characters, ends - 1)
    whole = integers(tf.equal(take(offsets, lasts + 1), ends)) if exact_ends else 1
    return tf.stack([2 * take(characters, starts), 2 * lasts + whole], 1)
