"""SentencePiece's precompiled character maps, as `tokenizers` and as `sentencepiece` apply them."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from preproc.tokenizers import charsmap
from preproc.tokenizers import spec as parts
from preproc.tokenizers.graph.finder import Finder
from preproc.tokenizers.graph.graphemes import Graphemes
from preproc.tokenizers.graph.images import host_ranges, replace_ranges
from preproc.tokenizers.graph.tables import Strings
from preproc.tokenizers.graph.tensors import (
    Tensor,
    after,
    appended,
    before,
    branch,
    constant,
    count_below,
    integers,
    latest,
    marks,
    owners_of,
    ranges,
    scatter,
    select,
    splits_of,
    take,
    where,
)
from preproc.tokenizers.graph.text import SAME, Text
from preproc.tokenizers.graph.utf8 import widths
from preproc.tokenizers.spec import SPACE_MARK

SPACE, MARK = ord(" "), ord(SPACE_MARK)
WHOLE_GRAPHEME_BYTES = 6
"""`tokenizers` looks up a grapheme whole if it is shorter than this."""
_MAX_KEY_BYTES = 1 << 26


class Rules(NamedTuple):
    """A character map in which key `i` becomes `images[places[i, 0]:places[i, 1]]`. `images[0]` is `SAME`."""

    keys: Strings
    images: np.ndarray
    places: np.ndarray


def read_rules(blob: bytes, protected: tuple[str, ...] = ()) -> Rules:
    """Lists the keys of a blob, and then the `protected` strings, which are their own images."""
    trie = charsmap.unpack(blob)
    nodes = np.flatnonzero(trie.labels >= 0)
    nodes = nodes[np.argsort(nodes ^ trie.labels[nodes], kind="stable")]
    bases = nodes ^ trie.labels[nodes]  # Those of their parents.
    level, paths = np.zeros(1, np.int64), np.zeros((1, 0), np.uint8)
    keys, starts, total = [], [], 0
    while len(level):
        first, last = (np.searchsorted(bases, trie.bases[level], side) for side in ("left", "right"))
        total += (last - first).sum() * (paths.shape[1] + 1)
        if total > _MAX_KEY_BYTES:
            raise ValueError(
                "The tokenizer's normalization trie has too many keys for a TF graph, or a loop."
            )
        level = nodes[host_ranges(first, last - first)]
        paths = np.column_stack([np.repeat(paths, last - first, 0), trie.labels[level].astype(np.uint8)])
        ending = trie.starts[level] >= 0
        keys.append(np.pad(paths[ending], [(0, 0), (0, 1)]).tobytes())
        starts.append(trie.starts[level[ending]])
    chars = np.frombuffer(b"".join(keys).decode().encode("utf-32-le"), np.int32)
    lengths = np.diff(np.flatnonzero(chars == 0), prepend=-1) - 1
    image_starts, stops = np.concatenate(starts), np.flatnonzero(trie.images == 0)
    places = np.stack([image_starts, stops[np.searchsorted(stops, image_starts)]], 1)
    own = Strings.of(protected)
    own_places = len(trie.images) + np.stack([own.starts, own.starts + own.lengths], 1)
    return Rules(
        Strings(np.append(chars[chars != 0], own.chars), np.append(lengths, own.lengths)),
        np.concatenate([[SAME], trie.images, own.chars]),
        1 + np.concatenate([places, own_places]),
    )


class Precompiled:
    def __init__(self, stage: parts.Precompiled) -> None:
        keys, images, places = read_rules(stage.charsmap)
        self._images, self._places = constant(images), constant(places)
        self._graphemes = Graphemes()
        self._finder = Finder(keys)
        shortest = np.arange(len(keys.lengths))
        while ((shorter := self._finder.trie.shorter[shortest]) >= 0).any():
            shortest = np.where(shorter >= 0, shorter, shortest)
        self._shortest = constant(np.append(-1, shortest))

    def __call__(self, text: Text) -> Text:
        candidates = self._finder.candidates(text)
        return branch(tf.size(candidates) > 0, lambda: self._apply(text, candidates), lambda: text)

    def _apply(self, source: Text, at: Tensor) -> Text:
        starts, ends, keys = self._matches(source, at)
        bare = source._replace(spans=None)
        text, splits = replace_ranges(bare, starts, ends, starts, self._images, take(self._places, keys))
        if source.spans is None:
            return text
        replaced = scatter(starts, ends - starts, source.size, 1)
        within, _ = ranges(tf.zeros_like(replaced), splits[1:] - splits[:-1])
        consumed = integers(within < take(replaced, owners_of(splits)))
        written = take(splits, starts + 1)
        left_over = tf.maximum(ends - starts - (written - take(splits, starts)), 0)
        last = select(written > take(text.starts, source.pieces_at(starts)), written - 1, -1)
        return text.dealt_from(source, consumed + tf.math.unsorted_segment_sum(left_over, last, text.size))

    def _matches(self, text: Text, at: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The ranges to replace among those that start at `at`, and their keys."""
        firsts = self._graphemes.firsts(text)
        boundaries = appended(where(firsts), text.size)
        ends = take(boundaries, count_below(boundaries, at, inclusive=True))
        offsets = splits_of(widths(text.chars))
        short = take(firsts, at) & (take(offsets, ends) - take(offsets, at) < WHOLE_GRAPHEME_BYTES)
        ends = select(short, ends, at + 1)
        whole = take(self._shortest, self._finder.trie.longest(text.chars, at, ends) + 1)
        found = where(whole >= 0)
        starts, ends, keys = take(at, found), take(ends, found), take(whole, found)
        inside = marks(ranges(starts + 1, ends)[0], text.size)
        free = where(~take(inside, starts))
        return take(starts, free), take(ends, free), take(keys, free)


class SentencePieceRules:
    def __init__(self, stage: parts.SentencePieceRules) -> None:
        self._stage = stage
        keys, images, places = read_rules(stage.charsmap, stage.protected)
        self._images, self._places = constant(images), constant(places)
        self._finder = Finder(keys, preferred=len(stage.protected))

    def __call__(self, source: Text) -> Text:
        candidates = self._finder.candidates(source)

        def replace() -> tuple[Text, Tensor]:
            starts, ends, keys = self._finder.find(source, candidates)
            return replace_ranges(source, starts, ends, starts, self._images, take(self._places, keys))

        text, splits = branch(tf.size(candidates) > 0, replace, lambda: (source, tf.range(source.size + 1)))
        leaders = source.starts
        if self._stage.squeeze:
            leaders = _past_spaces(source, text, splits)
            text = _squeezed(text, splits)
        text = text._replace(chars=select(tf.equal(text.chars, SPACE), MARK, text.chars))
        if self._stage.add_prefix:
            pieces = where(leaders < source.ends)
            text = text.prefixed([MARK], pieces, source.spans_at(take(leaders, pieces)))
        if text.spans is not None:
            origins = text.spans[:, 0]
            filled = where(text.lengths > 0)
            lasts, source_lasts = take(text.ends, filled) - 1, take(source.ends, filled) - 1
            tails = scatter(lasts, take(source.spans, source_lasts)[:, 1], text.size, -1)
            text = text._replace(spans=tf.stack([origins, select(tails < 0, after(origins, 0), tails)], 1))
        return text.stripped(tf.equal(text.chars, MARK), False, True) if self._stage.squeeze else text


def _past_spaces(source: Text, text: Text, splits: Tensor) -> Tensor:
    """For each piece of `source`, its first character whose image in `text` is not just a space."""
    lengths = splits[1:] - splits[:-1]
    others = where(tf.not_equal(lengths, 1) | tf.not_equal(take(appended(text.chars, 0), splits[:-1]), SPACE))
    return take(appended(others, source.size), count_below(others, source.starts))


def _squeezed(text: Text, splits: Tensor) -> Text:
    """Drops the spaces that begin an image, at the start of a piece and after a space."""
    space = tf.equal(text.chars, SPACE)
    opening = text.firsts() | before(space, False)

    def squeeze() -> Text:
        image_starts = take(splits, owners_of(splits))
        return text.only(~((latest(~space) < image_starts) & take(opening, image_starts)))

    return branch(tf.reduce_any(space & opening), squeeze, lambda: text)
