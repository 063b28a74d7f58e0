"""A batch of text as flat code points, and the ways in which stages cut and rewrite it."""

from typing import NamedTuple

import tensorflow as tf

from preproc.tokenizers.graph.tensors import (
    Tensor,
    appended,
    count_below,
    integers,
    marks,
    owners_of,
    ranges,
    raw,
    scatter,
    select,
    splits_of,
    take,
    where,
)

SAME = -1
"""In an image, the character that is being replaced."""


class Text(NamedTuple):
    """Pieces of text: rows, then segments, then words. Piece `i` is `chars[splits[i]:splits[i + 1]]`.

    `spans` has a row for each character: its origin, and where a token that ends with it ends. It is `None`
    when nothing needs them. `owners` has, for each piece, the index of the row or segment that it came from.
    """

    chars: Tensor
    spans: Tensor | None
    splits: Tensor
    owners: Tensor

    @classmethod
    def of(cls, strings: Tensor, with_spans: bool = False) -> "Text":
        """One piece for each string. Bytes that are not UTF-8 become U+FFFD."""
        splits, chars = raw.UnicodeDecode(input=strings, input_encoding="UTF-8", Tsplits=tf.int32)
        text = cls(chars, None, splits, tf.range(tf.size(strings)))
        if not with_spans:
            return text
        origins, _ = ranges(tf.zeros_like(text.owners), text.lengths)
        return text._replace(spans=tf.stack([origins, origins + 1], 1))

    def strings(self) -> Tensor:
        return raw.UnicodeEncode(input_values=self.chars, input_splits=self.splits, output_encoding="UTF-8")

    @property
    def size(self) -> Tensor:
        return tf.size(self.chars)

    @property
    def starts(self) -> Tensor:
        return self.splits[:-1]

    @property
    def ends(self) -> Tensor:
        return self.splits[1:]

    @property
    def lengths(self) -> Tensor:
        return self.ends - self.starts

    def firsts(self) -> Tensor:
        """Whether each character begins a piece."""
        return marks(self.splits, self.size + 1)[:-1]

    def pieces_at(self, at: Tensor) -> Tensor:
        """The piece of each of these characters."""
        return count_below(self.ends, at, inclusive=True)

    def spread(self, values: Tensor) -> Tensor:
        """For each character, the value of its piece."""
        return take(values, owners_of(self.splits))

    def spans_at(self, at: Tensor) -> Tensor | None:
        return None if self.spans is None else take(self.spans, at)

    def picked(self, at: Tensor, splits: Tensor) -> "Text":
        """The characters at `at`, in pieces with these splits."""
        return Text(take(self.chars, at), self.spans_at(at), splits, self.owners)

    def sliced(self, starts: Tensor, ends: Tensor) -> "Text":
        """A piece for each range, which is empty if it ends before it starts."""
        return self.picked(*ranges(starts, ends))

    def only(self, mask: Tensor) -> "Text":
        """The characters at which `mask` holds. Pieces may be left empty."""
        kept = where(mask)
        return self.picked(kept, count_below(kept, self.splits))

    def cut(self, starts: Tensor) -> "Text":
        """New pieces that begin at `starts`, among which is the start of each piece that has characters."""
        owners = take(self.owners, self.pieces_at(starts))
        return Text(self.chars, self.spans, appended(starts, self.size), owners)

    def rewritten(self, images: Tensor, starts: Tensor, ends: Tensor) -> tuple["Text", Tensor]:
        """Replaces character `i` by `images[starts[i]:ends[i]]`, which keeps its span.

        Also returns the splits of the new characters by the old.
        """
        at, splits = ranges(starts, ends)
        text = self.picked(owners_of(splits), take(splits, self.splits))
        chars = take(images, at)
        return text._replace(chars=select(tf.equal(chars, SAME), text.chars, chars)), splits

    def prefixed(self, prefix: list[int], pieces: Tensor, spans: Tensor | None) -> "Text":
        """Puts `prefix` in front of these pieces, with one of `spans` for each."""
        room = scatter(pieces, len(prefix), tf.size(self.owners), 0)
        at, splits = ranges(self.starts - room, self.ends)
        opened = take(splits, pieces)
        holes, _ = ranges(opened, opened + len(prefix))
        new = scatter(holes, self.size + tf.range(tf.size(holes)), tf.size(at), -1)
        chars = tf.concat([self.chars, tf.tile(tf.constant(prefix, tf.int32), tf.shape(pieces))], 0)
        if spans is not None:
            spans = tf.concat([self.spans, tf.reshape(tf.tile(spans, [1, len(prefix)]), [-1, 2])], 0)
        return self._replace(chars=chars, spans=spans).picked(tf.maximum(at, new), splits)

    def stripped(self, blank: Tensor, left: bool, right: bool) -> "Text":
        """Drops the `blank` characters at the ends of each piece."""
        solid = where(~blank)
        starts, ends = self.starts, self.ends
        if left:
            starts = take(appended(solid, self.size), count_below(solid, starts))
        if right:
            ends = take(tf.concat([[0], solid + 1], 0), count_below(solid, ends))
        return self.sliced(starts, ends)

    def dealt_from(self, source: "Text", consumed: Tensor) -> "Text":
        """Deals out the spans of `source`, given how many of its characters each of these consumes."""
        used = splits_of(consumed)
        at = (
            used[:-1] + self.spread(source.starts - take(used, self.starts)) - integers(tf.equal(consumed, 0))
        )
        return self._replace(spans=take(source.spans, at))


class Tokens(NamedTuple):
    """What a model makes of words. Word `i` has `ids[splits[i]:splits[i + 1]]`.

    `bounds` has a row for each token: the indices of its start and end in the text's flattened `spans`.
    """

    ids: Tensor
    splits: Tensor
    bounds: Tensor


def bounds_of(starts: Tensor, ends: Tensor) -> Tensor:
    """The `Tokens.bounds` of tokens that hold these ranges of characters."""
    return tf.stack([2 * starts, 2 * ends - 1], 1)
