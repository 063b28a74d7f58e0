"""`align_labels`: from a label for each word to a label for each token."""

from typing import Any

from preproc.arrays import ops
from preproc.collators import settings
from preproc.collators.rows import as_batch, as_ids, beside, first_false, in_form_of, repeats
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.tf_internals import skip_autograph


@skip_autograph
def align_labels(
    word_ids: Any, labels: Any, label_all_tokens: bool = False, ignore_value: Any = settings.IGNORED_LABEL
) -> Any:
    """Gives each word's label to its first token, and `ignore_value` to every other token.

    Args:
        word_ids: The word of each token, as `tokenize_with_offsets` gives it: one row or a batch, dense or
            ragged. A negative id or `None` marks a special token or padding.
        labels: A label for each word, in as many rows.
        label_all_tokens: Whether the later tokens of a word get its label too.
        ignore_value: The label that the loss leaves out.

    >>> preproc.align_labels([[0, 1, 1, 2], [None, 0, None]], [[3, 4, 5], [6]])
    [[3, 4, -100, 5], [-100, 6, -100]]
    """
    label_all_tokens = settings.flag("label_all_tokens", label_all_tokens)
    ignore_value = settings.token("ignore_value", ignore_value)
    return _align(_without_none(word_ids), labels, every_token=label_all_tokens, ignore_value=ignore_value)


def _without_none(word_ids: Any) -> Any:
    """transformers marks a special token with `None`, which no array can hold."""
    if type(word_ids) is not list or not word_ids:
        return word_ids
    if isinstance(word_ids[0], list):
        return [_without_none(row) if isinstance(row, list) and None in row else row for row in word_ids]
    return [-1 if word is None else word for word in word_ids]


@tf_preprocessing_function(written_in="portable")
def _align(word_ids: Any, labels: Any, *, every_token: bool, ignore_value: Any) -> Any:
    (tokens, single), (words, single_row_of_labels) = (
        as_batch(word_ids, "word_ids"),
        as_batch(labels, "labels"),
    )
    if single != single_row_of_labels:
        raise ValueError("`word_ids` and `labels` differ in rank. Pass one row of each, or a batch of each.")
    tokens = beside(tokens, words, "word_ids", "labels")
    lengths = tokens.row_lengths()
    word = ops.cast(as_ids(tokens.values, "word_ids"), "int64")
    is_labelled = word < ops.repeat(words.row_lengths(), lengths)
    row = ops.searchsorted(tokens.row_splits[1:], first_false(is_labelled), "right")[0]
    message = "`labels` has fewer labels than words in row {}. Tokenize the same words that were labelled."
    word = ops.checked(word, ops.all(is_labelled), message, row)
    # Label 0 is the ignored one, which comes before all others.
    index = (word + ops.repeat(words.row_splits[:-1] + 1, lengths)) * ops.cast(word >= 0, "int64")
    if not every_token:
        index = ops.where(repeats(index), 0, index)
    ignored = settings.as_array("ignore_value", ops.dtype(words), ignore_value)
    return in_form_of(word_ids, ops.take(ops.concatenate([ignored, words.values]), index))
