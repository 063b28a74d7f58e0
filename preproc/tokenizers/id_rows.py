"""Getting rows of ids ready to decode: checked, and without their padding. The same in both forms."""

from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.inputs import to_portable
from preproc.arrays.ragged import Ragged
from preproc.arrays.structure import map_named

LABEL_PADDING = -100


def to_id_input(nest: Any, name: str) -> Any:
    """The portable form of an eager input, by the shortest way for lists of ids."""
    if type(nest) is list and nest and type(nest[0]) is list:
        from preproc.tokenizers.engine.id_lists import read_lists

        if (rows := read_lists(nest)) is not None:
            return rows
    return map_named(to_portable, nest, name)


def is_id_batch(inputs: Any) -> bool:
    """Whether `inputs` is what the engine decodes: at least one eager row of int32."""
    ids = inputs.values if isinstance(inputs, Ragged) else None
    return type(ids) is np.ndarray and ids.ndim == 1 and ids.dtype == np.int32 and len(ids) > 0


def checked_ids(rows: Ragged, size: int, pad_value: int | None) -> Ragged:
    """The rows as int32, without -100 or a pad value that is no id.

    Any other id outside `size` is an error.
    """
    ids, splits = rows.values, rows.row_splits
    # `argmax` has a third of the fixed cost of `max`.
    if isinstance(ids, np.ndarray) and (
        not ids.size or (ids[ids.argmin()] >= 0 and ids[ids.argmax()] < size)
    ):
        return Ragged.unchecked(ids.astype(np.int32, copy=False), splits)
    wide = ops.cast(ids, "int64")
    known = (wide >= 0) & (wide < size)
    padding = ops.equal(wide, LABEL_PADDING) | ops.equal(
        wide, LABEL_PADDING if pad_value is None else pad_value
    )
    first_bad = ops.concatenate([ops.nonzero(~(known | padding)), ops.full([1], ops.size(wide), "int64")])[:1]
    wide = ops.checked(
        wide,
        ops.all(known | padding),
        f"`ids` has the id {{}} in row {{}}, but ids go from 0 to {size - 1}. "
        "Use the tokenizer that made them.",
        ops.take(ops.concatenate([wide, np.zeros(1, np.int64)]), first_bad)[0],
        ops.searchsorted(splits, first_bad, "right")[0] - 1,
    )
    kept = ops.take(ops.splits_from_lengths(known), splits)
    return Ragged.unchecked(ops.cast(ops.boolean_mask(wide, known), "int32"), kept)


def without_trailing(rows: Ragged, pad_id: int) -> Ragged:
    """The rows without the run of `pad_id` at the end of each."""
    others = ops.nonzero(~ops.equal(rows.values, pad_id))
    starts = rows.row_splits[:-1]
    last = ops.take(ops.concatenate([np.full(1, -1), others]), ops.searchsorted(others, rows.row_splits[1:]))
    lengths = ops.maximum(last + 1 - starts, 0)
    return Ragged.unchecked(ops.take_ranges(rows.values, starts, lengths), ops.splits_from_lengths(lengths))


def ids_of_tokens(tokens: Any, vocabulary: np.ndarray, ids: dict[str, int]) -> Any:
    """The ids of rank-1 string tokens. One that is not in the vocabulary is an error."""
    if tf := ops.tensorflow_for(tokens):
        # By hash, since a lookup table would have to be tracked for export. The check below makes it exact.
        hashes = tf.strings.to_hash_bucket_fast(list(ids), 2**62)
        order = tf.argsort(hashes)
        places = tf.searchsorted(tf.gather(hashes, order), tf.strings.to_hash_bucket_fast(tokens, 2**62))
        found = tf.gather(tf.gather(list(ids.values()), order), tf.minimum(places, len(ids) - 1))
    else:
        found = np.array([ids.get(token, 0) for token in tokens.tolist()], np.int32)
    absent = ops.boolean_mask(tokens, ~ops.equal(ops.take(vocabulary, found), tokens))
    message = "`ids` has the token {}, which is not in the vocabulary. Pass ids or tokens, not text."
    return ops.checked(found, ops.equal(ops.size(absent), 0), message, absent[:1])
