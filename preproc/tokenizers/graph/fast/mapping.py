"""Replacing characters in strings by TF Text's `FastBertNormalizer`, on a table of our own."""

import flatbuffers
import numpy as np
import tensorflow_text

from preproc.tokenizers.graph.tensors import constant
from preproc.tokenizers.unicode import CharacterMap

# A unit of a double-array trie is a value, or a node: its label, whether it has a value, and its offset.
IS_VALUE, HAS_VALUE, OFFSET_SHIFT = 1 << 31, 1 << 8, 10
# A value of this op has a flag, the place of an image in its pool, and the image's size.
_CHANGES, _POOL_SHIFT, _MAX_IMAGE_BYTES = 1 << 30, 6, 63
_FAN, _CONTINUATION = 64, 0x80


def _image_bytes(table: CharacterMap) -> np.ndarray:
    widths = 1 + np.searchsorted([0x80, 0x800, 0x10000], table.values, "right")
    return np.diff(np.append(0, np.cumsum(widths))[np.cumsum(table.lengths)], prepend=0)


def fits(table: CharacterMap) -> np.ndarray:
    """Whether each image is short enough for the op."""
    return _image_bytes(table) <= _MAX_IMAGE_BYTES


def character_mapper(
    table: CharacterMap, alphabet: np.ndarray, stand_in: str
) -> tensorflow_text.FastBertNormalizer:
    """An op that applies `table`, and then writes the ASCII `stand_in` for each character outside `alphabet`."""
    table = table._replace(values=np.where(alphabet[table.values], table.values, ord(stand_in)))
    sizes = _image_bytes(table)
    data = np.where(alphabet, 0, _CHANGES | 1)
    places = np.where(sizes > 0, 1 + np.cumsum(sizes) - sizes, 0)
    data[table.keys] = _CHANGES | places << _POOL_SHIFT | np.minimum(sizes, _MAX_IMAGE_BYTES)
    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(_character_trie(data))
    pool = builder.CreateByteVector((stand_in + text_of(table.values)).encode())
    builder.StartObject(4)
    builder.PrependUOffsetTRelativeSlot(1, trie, 0)
    builder.PrependInt32Slot(2, int(data[0]), 0)
    builder.PrependUOffsetTRelativeSlot(3, pool, 0)
    builder.Finish(builder.EndObject())
    model = constant(np.frombuffer(builder.Output(), np.uint8), np.uint8)
    return tensorflow_text.FastBertNormalizer(model_buffer=model)


def text_of(chars: np.ndarray) -> str:
    return chars.astype("<i4").tobytes().decode("utf-32-le")


def _character_trie(data: np.ndarray) -> np.ndarray:
    """A double-array trie from each character's UTF-8 to its `data`.

    The root's children come first, then the values, then the distinct blocks of 64 continuation bytes.
    """
    values = np.union1d(data[data > 0], [0])
    first = 512
    units = [np.pad(IS_VALUE | values, (0, -len(values) % 256))]
    size = first + len(units[0])

    def nodes(start: int, labels: np.ndarray, bases: np.ndarray, leaves: bool) -> np.ndarray:
        return labels | leaves * HAS_VALUE | (bases ^ (start + np.arange(len(bases)))) << OFFSET_SHIFT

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
    root[0] = 256 << OFFSET_SHIFT
    children = nodes(256, np.arange(256), leads, False) | (np.arange(256) < 0x80) * HAS_VALUE
    return np.concatenate([root, children, *units, np.full(256, IS_VALUE)]).astype("<u4")
