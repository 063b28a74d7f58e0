"""TF Text's ops, on tables of our own so that no result depends on its version of Unicode."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np
import tensorflow as tf
import tensorflow_text

from preproc.tokenizers import unicode
from preproc.tokenizers.graph.tensors import Tensor, constant, count_below, ranges, take, where
from preproc.tokenizers.spec import SPACE_MARK
from preproc.tokenizers.unicode import CharacterMap

MAX_IMAGE_BYTES = 63
_MAX_WORDPIECE_BYTES = 200
_EXACT_IN_FLOAT = 2**24
_COARSE = 256

# A unit of a double-array trie is a value, or a node: its label, whether it has a value, and its offset.
_IS_VALUE, _HAS_VALUE, _OFFSET_SHIFT = 1 << 31, 1 << 8, 10
_CHANGES, _POOL_SHIFT = 1 << 30, 6
_FAN, _CONTINUATION = 64, 0x80


def utf8_lengths(chars: np.ndarray) -> np.ndarray:
    return 1 + np.searchsorted([0x80, 0x800, 0x10000], chars, "right")


def image_bytes(table: CharacterMap) -> np.ndarray:
    """The size of each image in UTF-8."""
    return np.diff(np.append(0, np.cumsum(utf8_lengths(table.values)))[np.cumsum(table.lengths)], prepend=0)


def character_mapper(table: CharacterMap) -> tensorflow_text.FastBertNormalizer:
    """An op that applies `table`, but for images of over `MAX_IMAGE_BYTES`."""
    sizes = image_bytes(table)
    data = np.zeros(unicode.SIZE, np.int64)
    places = np.where(sizes > 0, np.cumsum(sizes) - sizes, 0)
    data[table.keys] = _CHANGES | places << _POOL_SHIFT | np.minimum(sizes, MAX_IMAGE_BYTES)
    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(_character_trie(data))
    pool = builder.CreateByteVector(table.values.astype("<i4").tobytes().decode("utf-32-le").encode())
    builder.StartObject(4)
    builder.PrependUOffsetTRelativeSlot(1, trie, 0)
    builder.PrependInt32Slot(2, int(data[0]), 0)
    builder.PrependUOffsetTRelativeSlot(3, pool, 0)
    builder.Finish(builder.EndObject())
    return tensorflow_text.FastBertNormalizer(model_buffer=constant(np.frombuffer(builder.Output(), np.uint8), np.uint8))


def _character_trie(data: np.ndarray) -> np.ndarray:
    """A double-array trie from each character's UTF-8 to its `data`.

    The root's children come first, then the values, then the distinct blocks of 64 continuation bytes.
    """
    values = np.union1d(data[data > 0], [0])
    first = 512
    units = [np.pad(_IS_VALUE | values, (0, -len(values) % 256))]
    size = first + len(units[0])

    def nodes(start: int, labels: np.ndarray, bases: np.ndarray, leaves: bool) -> np.ndarray:
        return labels | leaves * _HAS_VALUE | (bases ^ (start + np.arange(len(bases)))) << _OFFSET_SHIFT

    level = first + np.searchsorted(values, data)
    leads = np.full(256, first)
    leads[:0x80] = level[:0x80]
    for depth, lead, count in ((1, 0xC0, 32), (2, 0xE0, 16), (3, 0xF0, 5)):
        distinct: dict[bytes, int] = {}
        rows = np.pad(level, (0, -len(level) % _FAN), "edge").reshape(-1, _FAN)
        blocks = np.array([distinct.setdefault(row.tobytes(), len(distinct)) for row in rows])
        bases = np.frombuffer(b"".join(distinct), np.int64)
        units.append(nodes(size, _CONTINUATION + np.arange(len(bases)) % _FAN, bases, depth == 1))
        level = (size + blocks * _FAN) ^ _CONTINUATION
        leads[lead : lead + count] = level[:count]
        size += len(bases)
    root = np.zeros(256, np.int64)
    root[0] = 256 << _OFFSET_SHIFT
    children = nodes(256, np.arange(256), leads, False) | (np.arange(256) < 0x80) * _HAS_VALUE
    return np.concatenate([root, children, *units, np.full(256, _IS_VALUE)]).astype("<u4")


class Solved(NamedTuple):
    """Word `i` has `ids[splits[i]:splits[i + 1]]`, unless it is among the `doubts`."""

    ids: Tensor
    splits: Tensor
    doubts: Tensor


def _distinct(tokens: Sequence[str], longest: int) -> list[str | None]:
    """The tokens that an op may have, by id. Of twins, the last stays."""
    ids = {token: index for index, token in enumerate(tokens)}
    return [
        token if ids[token] == index and 0 < len(token.encode()) <= longest and "\0" not in token else None
        for index, token in enumerate(tokens)
    ]


class WordPieceOp:
    """For words with no NUL that do not begin with `prefix`. The op's limit on a word counts bytes."""

    def __init__(self, tokens: list[str], prefix: str, unknown: int, max_characters: int) -> None:
        self._limit = min(max_characters, _MAX_WORDPIECE_BYTES)
        usable = _distinct([*tokens, *[""] * (unknown + 1 - len(tokens))], self._limit + len(prefix.encode()))
        # No word has a space, so a name with one keeps an id's place.
        names = [f" {i}" if token in (None, prefix) or " " in str(token) else token for i, token in enumerate(usable)]
        self._op = tensorflow_text.FastWordpieceTokenizer(
            names, prefix, self._limit, tf.int32, names[unknown], no_pretokenization=True
        )

    def __call__(self, words: Tensor) -> Solved:
        ids = self._op.tokenize(words)
        return Solved(ids.values, tf.cast(ids.row_splits, tf.int32), where(tf.strings.length(words) > self._limit))


class UnigramOp:
    """For words with no NUL or mark, in which each character is a token or is in none.

    The op adds scores as float32, which is exact only for small integers. So each score is written as
    `255 * coarse + fine`, and the op runs on both. A path that wins both runs wins on the true scores.
    """

    def __init__(self, tokens: list[str], scores: Sequence[int], unknown: int) -> None:
        usable = _distinct([token.replace(SPACE_MARK, " ") if " " not in token else "" for token in tokens], 1 << 16)
        pieces = [token.encode() if token else b"" for token in usable]
        sizes = np.array(list(map(len, pieces)))
        exact = np.where(sizes > 0, scores, 0)
        coarse = (exact + _COARSE // 2) // _COARSE
        # Adding the same for each byte changes no winner, and keeps the totals near 0.
        rates = coarse[sizes > 0] / sizes[sizes > 0]
        shift = sizes * -int((rates.min() + rates.max()) / 2)
        both = np.stack([coarse + shift, exact - (_COARSE - 1) * coarse + shift])
        unknown_byte = 10 - min(both.min(), 0)
        self._limit = int(_EXACT_IN_FLOAT / max((np.abs(both) / np.maximum(sizes, 1)).max(), unknown_byte)) - 1
        self._ops = [tensorflow_text.FastSentencepieceTokenizer(_unigram_proto(pieces, each, unknown)) for each in both]

    def __call__(self, words: Tensor) -> Solved:
        one, other = (op.tokenize(words) for op in self._ops)
        splits, starts = one.row_splits, other.row_splits[:-1]
        # Both spell the word, so if one begins with the other they are equal.
        at, _ = ranges(starts, starts + splits[1:] - splits[:-1])
        differences = where(tf.not_equal(one.values, take(tf.concat([other.values, one.values], 0), at)))
        long = where(tf.strings.length(words) > self._limit)
        return Solved(one.values, splits, tf.concat([long, count_below(splits, differences, inclusive=True) - 1], 0))


def _unigram_proto(pieces: list[bytes], scores: np.ndarray, unknown: int) -> bytes:
    """A SentencePiece model that puts a space in front of its input and changes nothing else."""

    def varint(number: int) -> bytes:
        return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)

    def nested(field: int, data: bytes) -> bytes:
        return varint(field << 3 | 2) + varint(len(data)) + data

    def integer(field: int, number: int) -> bytes:
        return varint(field << 3) + varint(number)

    unused = nested(1, integer(3, 3))
    rows = [
        nested(1, nested(1, piece) + struct.pack("<Bf", 2 << 3 | 5, score)) if piece else unused
        for piece, score in zip(pieces, scores.tolist(), strict=True)
    ]
    no_keys = struct.pack("<I256I", 1024, *[_IS_VALUE] * 256) + b"\0"
    normalizer = nested(2, no_keys) + integer(3, 1) + integer(4, 0) + integer(5, 0)
    return b"".join([*rows, nested(2, integer(40, unknown)), nested(3, normalizer)])
