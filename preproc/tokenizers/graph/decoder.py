"""From ids to text, by `decoding.decode_table`."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from preproc.tokenizers.decoding import decode_table
from preproc.tokenizers.graph import utf8
from preproc.tokenizers.graph.tensors import (
    Tensor,
    appended,
    before,
    branch,
    constant,
    count_below,
    integers,
    marks,
    owners_of,
    raw,
    select,
    splits_of,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.spec import Spec


class Decoder:
    def __init__(self, spec: Spec, normalize: Callable[[str], str], skip_special: bool) -> None:
        self._table = table = decode_table(spec, normalize)
        self._size, every = len(table.rest), np.arange(len(table.rest))
        self._skips = skip_special and bool(table.skipped)
        self._first_differs = table.first != table.rest
        self._spellings = tf.constant(
            [*table.rest, *(table.first if self._first_differs else ()), b""], tf.string
        )
        self._shows = constant([bool(text) or not table.first_until_text for text in table.first], bool)
        self._skipped = constant(np.isin(every, table.skipped), bool)
        self._is_byte = constant(np.isin(every, table.byte_tokens), bool)

    def __call__(self, ids: Tensor, splits: Tensor) -> Tensor:
        table = self._table
        if table.byte_tokens:
            is_byte = take(self._is_byte, ids)
            follows_byte = before(is_byte, False)
        if self._skips:
            kept = where(~take(self._skipped, ids))
            ids, splits = take(ids, kept), count_below(kept, splits)
            if table.byte_tokens:
                is_byte = take(is_byte, kept)
                follows_byte = take(follows_byte, kept) if table.ends_runs else before(is_byte, False)
        if self._first_differs:
            shown = splits_of(integers(take(self._shows, ids)))
            ids += self._size * integers(tf.equal(shown[:-1], take(take(shown, splits), owners_of(splits))))
        pieces = tf.gather(self._spellings, ids)
        if table.byte_tokens:
            starts = where(~(is_byte & follows_byte) | marks(splits, tf.size(ids) + 1)[:-1])
            pieces, splits = (
                self._judged(_joined(pieces, appended(starts, tf.size(ids)))),
                count_below(starts, splits),
            )
        text = utf8.mended(_joined(pieces, splits))
        return tf.strings.regex_replace(text, r"\A ", "", replace_global=False) if table.strip_space else text

    def _judged(self, runs: Tensor) -> Tensor:
        """Puts U+FFFD for each bad byte."""
        valid = utf8.is_valid(runs)

        def replace_runs() -> Tensor:
            splits = splits_of(tf.strings.length(runs))
            return select(
                valid, runs, Text(tf.fill(splits[-1:], utf8.REPLACEMENT), None, splits, None).strings()
            )

        def replace_bytes() -> Tensor:
            splits, chars, starts = raw.UnicodeDecodeWithOffsets(
                input=runs, input_encoding="UTF-8", Tsplits=tf.int32
            )
            data, offsets = utf8.bytes_of(runs), splits_of(tf.strings.length(runs))
            starts = tf.cast(starts, tf.int32) + take(offsets, owners_of(splits))
            sizes = appended(starts, tf.size(data))[1:] - starts
            genuine = tf.equal(sizes, 3) & tf.equal(take(data, starts), 0xEF)
            copies = splits_of(select(tf.equal(chars, utf8.REPLACEMENT) & ~genuine, sizes, 1))
            return Text(take(chars, owners_of(copies)), None, take(copies, splits), None).strings()

        return branch(
            tf.reduce_all(valid),
            lambda: runs,
            replace_runs if self._table.bad_bytes == "run" else replace_bytes,
        )


def _joined(pieces: Tensor, splits: Tensor) -> Tensor:
    """One string for each part of `splits`."""
    offsets = take(splits_of(tf.strings.length(pieces)), splits)
    return tf.strings.substr(
        raw.ReduceJoin(inputs=pieces, reduction_indices=0), offsets[:-1], offsets[1:] - offsets[:-1]
    )
