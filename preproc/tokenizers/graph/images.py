"""Replacing characters by their images in a table."""

import numpy as np
import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tables import CharacterTable
from preproc.tokenizers.graph.tensors import Tensor, branch, constant, ranges, scatter, take
from preproc.tokenizers.graph.text import SAME, Text
from preproc.tokenizers.unicode import CharacterMap


def host_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of these starts and lengths, laid end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def images_of(table: CharacterMap, chars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the host: the length of each character's image, and the images end to end."""
    rows = np.zeros(unicode.SIZE, np.int32)
    rows[table.keys] = np.arange(1, len(table.keys) + 1)
    rows = rows[chars] - 1
    rows = np.where(rows < 0, len(table.keys) + np.arange(len(chars)), rows)
    lengths = np.concatenate([table.lengths, np.ones_like(chars)]).astype(np.int64)
    starts = np.cumsum(lengths) - lengths
    return lengths[rows], np.concatenate([table.values, chars])[host_ranges(starts[rows], lengths[rows])]


def then(first: CharacterMap, second: CharacterMap) -> CharacterMap:
    """The table that does what two do in turn."""
    is_key = np.zeros(unicode.SIZE, bool)
    is_key[first.keys] = is_key[second.keys] = True
    keys = np.flatnonzero(is_key)
    counts, middle = images_of(first, keys)
    lengths, values = images_of(second, middle)
    totals = np.concatenate([[0], np.cumsum(lengths)])[np.cumsum(counts)]
    return CharacterMap(keys, np.diff(totals, prepend=0), values)


class Rewriter:
    """Applies a `CharacterMap`."""

    def __init__(self, table: CharacterMap) -> None:
        # Row 0 is for characters that stay, and row 1 for those that go.
        rows = np.where(table.lengths > 0, 1 + np.cumsum(table.lengths > 0), 1)
        self._rows = CharacterTable.of(table.keys, rows, 0)
        self._splits = constant(np.cumsum([0, 1, 0, *table.lengths[table.lengths > 0]]))
        self._images = constant(np.append(SAME, table.values))

    def __call__(self, text: Text) -> Text:
        rows = self._rows(text.chars)
        return branch(tf.reduce_max(rows) > 0, lambda: self._rewrite(text, rows)[0], lambda: text)

    def with_splits(self, text: Text) -> tuple[Text, Tensor]:
        """The new text, and the splits of its characters by the old."""
        return self._rewrite(text, self._rows(text.chars))

    def _rewrite(self, text: Text, rows: Tensor) -> tuple[Text, Tensor]:
        return text.rewritten(self._images, take(self._splits, rows), take(self._splits, rows + 1))


def replace_ranges(
    text: Text, starts: Tensor, ends: Tensor, at: Tensor, images: Tensor, places: Tensor
) -> tuple[Text, Tensor]:
    """Drops these ranges of characters, and writes for each its image with the span of the one at `at`.

    `images` begins with `SAME`, and `places` has the start and end of each range's image in it. Returns what
    `Text.rewritten` does.
    """
    dropped, _ = ranges(starts, ends)
    image_starts, image_ends = tf.unstack(places, 2, 1)
    every_end = scatter(tf.concat([dropped, at], 0), tf.concat([dropped * 0, image_ends], 0), text.size, 1)
    return text.rewritten(images, scatter(at, image_starts, text.size, 0), every_end)


def replace_matches(text: Text, starts: Tensor, ends: Tensor, new: np.ndarray) -> Text:
    """Replaces each range by `new`, with the span of its last character."""
    places = tf.tile([[1, 1 + len(new)]], [tf.size(starts), 1])
    return replace_ranges(text, starts, ends, ends - 1, constant(np.append(SAME, new)), places)[0]
