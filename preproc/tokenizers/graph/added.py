"""Added tokens: cutting them out of text, and putting them back between the tokens of what is left."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.finder import Finder, Matches
from preproc.tokenizers.graph.tables import Strings, class_table, has
from preproc.tokenizers.graph.tensors import (
    Tensor,
    appended,
    before,
    branch,
    constant,
    count_below,
    ranges,
    select,
    take,
    where,
)
from preproc.tokenizers.graph.text import Text
from preproc.tokenizers.matching import Pattern


class Words(NamedTuple):
    """Tokenized words. Word `i` has `ids[splits[i]:splits[i + 1]]`, and came from the piece `owners[i]`.

    `offsets`, if wanted, has a row for each token: its start, its end, and the numbers of spaces that it
    took in on the left and on the right.
    """

    ids: Tensor
    offsets: Tensor | None
    splits: Tensor
    owners: Tensor


class AddedTokens:
    def __init__(self, patterns: list[Pattern]) -> None:
        self._finder = Finder(Strings.of([pattern.text for pattern in patterns]))
        self._classes = class_table()
        self._ids = constant([pattern.token.id for pattern in patterns])
        self._active = constant([pattern.active for pattern in patterns], bool)
        flags = {
            name: [getattr(pattern.token, name) and pattern.active for pattern in patterns]
            for name in ("single_word", "lstrip", "rstrip")
        }
        self._flags = {name: constant(values, bool) for name, values in flags.items() if any(values)}

    def around(self, text: Text, encode: Callable[[Text], Words]) -> Words:
        """Encodes the text between the added tokens. The owners of its pieces must be 0, 1, 2 and so on."""
        candidates = self._finder.candidates(text)
        none = tf.zeros([0], tf.int32)
        nothing = none, None if text.spans is None else tf.zeros([0, 4], tf.int32)
        rest, parents, gaps, ids, offsets = branch(
            tf.size(candidates) > 0,
            lambda: self._cut(text, candidates),
            lambda: (text, text.owners, none, *nothing),
        )
        words = encode(rest)

        def interleave() -> Words:
            count, size = tf.size(ids), tf.size(words.ids)
            places = [
                tf.range(tf.size(words.owners)) + count_below(gaps, words.owners),
                tf.range(count) + count_below(words.owners, gaps, inclusive=True),
            ]
            own = size + tf.range(count)
            starts = tf.dynamic_stitch(places, [words.splits[:-1], own])
            at, splits = ranges(starts, tf.dynamic_stitch(places, [words.splits[1:], own + 1]))
            every_offset = None if offsets is None else take(tf.concat([words.offsets, offsets], 0), at)
            owners = take(parents, tf.dynamic_stitch(places, [words.owners, gaps]))
            return Words(take(tf.concat([words.ids, ids], 0), at), every_offset, splits, owners)

        return branch(tf.size(parents) > tf.size(text.owners), interleave, lambda: words)

    def _cut(self, text: Text, candidates: Tensor) -> tuple[Text, Tensor, Tensor, Tensor, Tensor | None]:
        """The gaps around the tokens, the piece of each gap, and each token's gap, id and offsets."""
        found = self._accepted(text, self._finder.find(text, candidates))
        pieces = text.pieces_at(found.starts)
        starts, ends = self._stripped(text, found, pieces)
        gaps = tf.range(tf.size(pieces)) + pieces
        first_gaps, last_gaps = (
            text.owners + count_below(pieces, text.owners, side) for side in (False, True)
        )
        rest = text.sliced(
            tf.dynamic_stitch([first_gaps, gaps + 1], [text.starts, ends]),
            tf.dynamic_stitch([last_gaps, gaps], [text.ends, starts]),
        )
        parents = tf.dynamic_stitch([last_gaps, gaps], [text.owners, pieces])
        kept = where(starts < ends)
        starts, ends, found = take(starts, kept), take(ends, kept), found.at(kept)
        offsets = None
        if text.spans is not None:
            span = take(text.spans, starts)[:, 0], take(text.spans, ends - 1)[:, 1]
            offsets = tf.stack([*span, found.starts - starts, ends - found.ends], 1)
        rest = rest._replace(owners=tf.range(tf.size(parents)))
        return rest, parents, take(gaps, kept), take(self._ids, found.keys), offsets

    def _accepted(self, text: Text, found: Matches) -> Matches:
        accepted = take(self._active, found.keys)
        if "single_word" in self._flags:
            word = has(self._classes(text.chars), unicode.WORD)
            inside = ~text.firsts()
            touches = take(before(word, False) & inside, found.starts) | take(
                appended(word & inside, False), found.ends
            )
            accepted &= ~(touches & take(self._flags["single_word"], found.keys))
        return found.at(where(accepted))

    def _stripped(self, text: Text, found: Matches, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """The matches' ranges with the whitespace that they take in."""
        starts, ends = found.starts, found.ends
        if not {"lstrip", "rstrip"} & set(self._flags):
            return starts, ends
        solid = where(~has(self._classes(text.chars), unicode.SPACE))
        if "rstrip" in self._flags:
            reach = tf.minimum(
                take(appended(solid, text.size), count_below(solid, ends)), take(text.ends, pieces)
            )
            ends = select(take(self._flags["rstrip"], found.keys), reach, ends)
        if "lstrip" in self._flags:
            floor = tf.maximum(before(ends, 0), take(text.starts, pieces))
            reach = tf.maximum(take(tf.concat([[0], solid + 1], 0), count_below(solid, starts)), floor)
            starts = select(take(self._flags["lstrip"], found.keys), reach, starts)
        return starts, ends
