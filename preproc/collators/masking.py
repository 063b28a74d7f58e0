"""`MaskedLMMaskGenerator`: hiding tokens for a masked language model to predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ops.indexing import CACHED_VALUES, row_blocks
from preproc.arrays.ragged import Ragged
from preproc.collators import selection, settings
from preproc.collators.layout import Frame
from preproc.collators.randomness import RowKeys
from preproc.collators.rows import as_batch, as_ids, in_form_of, is_traced, repeats, same_lengths, unbatched
from preproc.decorator.context import Examples
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.step import Step

_INT32_MAX = 2**31 - 1
_SHARE_RANGE = 2**32


class MaskedLMMaskGenerator(Step):
    """Picks an exact share of each row's tokens, and hides them as BERT's training does.

    A call returns a dict. `token_ids` is the input with the picked tokens replaced. `mask_positions` and
    `mask_ids` say where they were and what they were, and `mask_weights` is 1 for each, and 0 for padding.

    Args:
        vocabulary_size: Random tokens are drawn from the ids below this.
        mask_selection_rate: The share of a row's selectable tokens to pick: rounded, but never to none.
        mask_token_id: The id that hides a token.
        mask_selection_length: The most to pick in a row, and the width that the `mask_` results are padded
            to. With `None` they are ragged.
        unselectable_token_ids: Ids that are neither picked nor drawn as random tokens.
        mask_token_rate: The chance that a picked token becomes `mask_token_id`.
        random_token_rate: The chance that it becomes a random token. Otherwise it stays as it is.
        seed: Makes a run repeatable. Each call still draws new masks, unless it is told which examples it
            holds, by an adapter or by `example_ids`.
        continuation_token_ids: Ids that continue a word, such as `tokenizer.continuation_ids()`. With them,
            whole words are picked.

    >>> masker = preproc.MaskedLMMaskGenerator(100, 0.4, mask_token_id=1, mask_selection_length=3, seed=0)
    >>> for name, array in masker([11, 12, 13, 14, 15, 0]).items():
    ...     print(name, array)
    token_ids [11 12 13  1  1  0]
    mask_positions [3 4 0]
    mask_ids [14 15  0]
    mask_weights [1. 1. 0.]
    """

    def __init__(
        self,
        vocabulary_size: int,
        mask_selection_rate: float,
        mask_token_id: int,
        mask_selection_length: int | None = None,
        unselectable_token_ids: Sequence[int] | None = (0,),
        mask_token_rate: float = 0.8,
        random_token_rate: float = 0.1,
        seed: int | None = None,
        *,
        continuation_token_ids: Sequence[int] | np.ndarray | None = None,
    ) -> None:
        self.vocabulary_size = settings.integer("vocabulary_size", vocabulary_size, 1, _INT32_MAX)
        self.mask_selection_rate = settings.rate("mask_selection_rate", mask_selection_rate)
        self.mask_token_id = settings.integer("mask_token_id", mask_token_id, 0, self.vocabulary_size - 1)
        self.mask_selection_length = settings.optional_length("mask_selection_length", mask_selection_length)
        self.unselectable_token_ids = settings.ids("unselectable_token_ids", unselectable_token_ids)
        self.mask_token_rate = settings.rate("mask_token_rate", mask_token_rate)
        self.random_token_rate = settings.rate("random_token_rate", random_token_rate)
        self.seed = None if seed is None else settings.integer("seed", seed, -(2**63), 2**63 - 1)
        self.continuation_token_ids = (
            None
            if continuation_token_ids is None
            else settings.ids("continuation_token_ids", continuation_token_ids)
        )
        if round(self.mask_token_rate + self.random_token_rate, 6) > 1:
            raise ValueError(
                f"`mask_token_rate` is {mask_token_rate} and `random_token_rate` is {random_token_rate}. "
                "Lower them until they add up to 1 or less."
            )
        never_drawn = {self.mask_token_id, *self.unselectable_token_ids}
        skipped = np.array(sorted(i for i in never_drawn if 0 <= i < self.vocabulary_size), np.int64)
        self._drawable = self.vocabulary_size - len(skipped)
        if self.random_token_rate and not self._drawable:
            raise ValueError(
                "`unselectable_token_ids` leaves no id to draw as a random token. Raise `vocabulary_size`, "
                "or set `random_token_rate` to 0."
            )
        self._drawable_before_skipped = skipped - np.arange(len(skipped))
        continuing = [i + 1 for i in self.continuation_token_ids or () if 0 <= i < self.vocabulary_size]
        # By id, with one more entry at each end for the ids beyond it.
        self._continues = np.zeros(max(continuing, default=0) + 2, bool)
        self._continues[continuing] = True
        self._row_keys = RowKeys(self.seed)

    @tf_preprocessing_function(written_in="portable")
    def __call__(
        self,
        inputs: Any,
        *,
        word_ids: Any = None,
        padding_mask: Any = None,
        example_ids: Any = None,
        epoch: Any = 0,
    ) -> dict[str, Any]:
        """Masks one row or a batch of ids, dense or ragged.

        Args:
            inputs: The token ids.
            word_ids: The word of each token, to pick whole words by. A negative one is never picked.
            padding_mask: False for tokens that must not be picked, whatever their id.
            example_ids: An integer that names each row. With a seed, a row's mask then depends on this and
                on `epoch`, and not on earlier calls.
            epoch: See `example_ids`.
        """
        rows, single = as_batch(inputs, "inputs")
        ids = as_ids(rows.values, "inputs")
        settings.as_array("vocabulary_size", ops.dtype(ids), self.vocabulary_size - 1)
        selectable = ~ops.isin(ids, self.unselectable_token_ids)
        if padding_mask is not None:
            selectable &= ops.cast(same_lengths(padding_mask, rows, "padding_mask", "inputs").values, "bool")
        if word_ids is not None:
            word_ids = as_ids(same_lengths(word_ids, rows, "word_ids", "inputs").values, "word_ids")
            selectable &= word_ids >= 0
        examples = None if example_ids is None else Examples(epoch, example_ids)
        row_keys = self._row_keys(rows.nrows(), examples)
        places, draws = self._pick_by_blocks(rows, selectable, word_ids, row_keys)

        hidden = ops.take(ids, places)
        masked = ops.put(ids, places, self._replacements(hidden, draws))
        splits = ops.searchsorted(places, rows.row_splits)
        counts = splits[1:] - splits[:-1]
        positions = places - ops.repeat(rows.row_splits[:-1], counts)
        picks = {"mask_positions": ops.cast(positions, "int32"), "mask_ids": hidden}
        if self.mask_selection_length is None:
            picks["mask_weights"] = ops.full([ops.size(places)], 1, "float32")
            picks = {name: x if single else Ragged.unchecked(x, splits) for name, x in picks.items()}
        else:
            frame = Frame(counts, self.mask_selection_length, "right")
            picks = {name: frame.pad(values, 0) for name, values in picks.items()}
            picks = unbatched(picks | {"mask_weights": ops.cast(frame.mask(), "float32")}, single)
        return {"token_ids": in_form_of(inputs, masked), **picks}

    def _pick_by_blocks(self, rows: Ragged, selectable: Any, word_ids: Any, row_keys: Any) -> tuple[Any, Any]:
        """`_pick`, eagerly on a few rows at a time, so that its passes and its sort stay in the cache."""
        if is_traced() or len(rows.values) <= 2 * CACHED_VALUES:
            return self._pick(rows, selectable, word_ids, row_keys)
        splits, places, draws = rows.row_splits, [], []
        for first, last in row_blocks(splits):
            span = slice(splits[first], splits[last])
            block = Ragged.unchecked(rows.values[span], splits[first : last + 1] - span.start)
            words = None if word_ids is None else word_ids[span]
            block_places, block_draws = self._pick(block, selectable[span], words, row_keys[first:last])
            places.append(block_places + span.start)
            draws.append(block_draws)
        return np.concatenate(places), np.concatenate(draws)

    def _pick(self, rows: Ragged, selectable: Any, word_ids: Any, row_keys: Any) -> tuple[Any, Any]:
        """The picked places in `rows.values`, in rising order, and the unused bits of the draw for each."""
        places = ops.nonzero(selectable)
        splits = ops.searchsorted(places, rows.row_splits)
        lengths = splits[1:] - splits[:-1]
        ids = ops.cast(ops.take(rows.values, places), "int64")
        # Counting selectable tokens alone keeps padding from changing a mask. Mixing in the id keeps copies
        # of the step, which count from the same start, from giving different texts one pattern.
        ranks = ops.ranges(lengths * 0, lengths)
        draws = ops.hash(ops.repeat(row_keys, lengths), ids * 2**31 + ranks)
        counts = selection.pick_count(lengths, self.mask_selection_rate, self.mask_selection_length)
        if word_ids is None and self.continuation_token_ids is None:
            picked = selection.pick_tokens(splits, draws, counts)
        else:
            if word_ids is None:
                entries = ops.minimum(ops.maximum(ids + 1, 0), len(self._continues) - 1)
                continues = ops.take(self._continues, entries) & repeats(places - ranks)
            else:
                continues = repeats(ops.take(word_ids, places))
            starts_word = ~continues | ops.equal(ranks, 0)
            picked = selection.pick_words(splits, draws, counts, starts_word, self.mask_selection_length)
        return ops.take(places, picked), ops.take(draws, picked) // selection.DRAW_RANGE

    def _replacements(self, hidden: Any, share: Any) -> Any:
        """What stands in for each picked token: the mask, a random token, or itself."""
        drawn = share % max(self._drawable, 1)
        drawn += ops.searchsorted(self._drawable_before_skipped, drawn, "right")
        is_changed = share < round((self.mask_token_rate + self.random_token_rate) * _SHARE_RANGE)
        is_mask = share < round(self.mask_token_rate * _SHARE_RANGE)
        changed = ops.cast(ops.where(is_mask, self.mask_token_id, drawn), ops.dtype(hidden))
        return ops.where(is_changed, changed, hidden)
