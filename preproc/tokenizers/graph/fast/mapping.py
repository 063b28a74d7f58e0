"""Replacing characters in strings by TF Text's `FastBertNormalizer`, on a table of our own."""

from collections.abc import Callable
from typing import NamedTuple

import flatbuffers
import numpy as np
import tensorflow_text

from preproc.tokenizers.graph.tables import distinct_rows
from preproc.tokenizers.graph.tensors import Tensor, constant
from preproc.tokenizers.unicode import CharacterMap

# A unit of a double-array trie is a value, or a node: its label, whether it has a value, and its offset.
IS_VALUE, HAS_VALUE, OFFSET_SHIFT = 1 << 31, 1 << 8, 10
_MAX_UNITS = 1 << 21
# A value of this op has a flag, the place of an image in its pool, and the image's size.
_CHANGES, _POOL_SHIFT, _MAX_IMAGE_BYTES = 1 << 30, 6, 63
_STAND_IN, _WARNING = _CHANGES | 1, _CHANGES | 1 << _POOL_SHIFT | 1
_BLOCK, _FAN, _CONTINUATION = 256, 64, 0x80


class Marks(NamedTuple):
    """ASCII characters that are in no token. Where text has one, its image is `stand_in`, like any such."""

    stand_in: str
    warning: str
    first_spare: str
    second_spare: str


def text_of(chars: np.ndarray) -> str:
    return chars.astype("<i4").tobytes().decode("utf-32-le")


def character_mapper(
    table: CharacterMap, alphabet: np.ndarray, unsafe: np.ndarray, marks: Marks
) -> Callable[[Tensor], Tensor] | None:
    """An op that applies `table`, and then writes `stand_in` for each character outside `alphabet`.

    It writes `warning` for an `unsafe` character, for one whose image is too long, and for invalid UTF-8.
    There is no op for a table too large for its format.
    """
    chars = np.where(alphabet[table.values], table.values, ord(marks.stand_in))
    widths = 1 + np.searchsorted([0x80, 0x800, 0x10000], chars, "right")
    offsets = 2 + np.append(0, np.cumsum(widths))[np.append(0, np.cumsum(table.lengths))]
    sizes = np.diff(offsets)
    data = np.where(alphabet, 0, _STAND_IN)
    images = _CHANGES | offsets[:-1] * (sizes > 0) << _POOL_SHIFT | sizes
    data[table.keys] = np.where(sizes > _MAX_IMAGE_BYTES, _WARNING, images)
    data[unsafe] = _WARNING
    units = _character_trie(data)
    if len(units) > _MAX_UNITS or offsets[-1] << _POOL_SHIFT >= _CHANGES:
        return None
    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(units)
    pool = builder.CreateByteVector((marks.stand_in + marks.warning + text_of(chars)).encode())
    builder.StartObject(4)
    builder.PrependUOffsetTRelativeSlot(1, trie, 0)
    builder.PrependInt32Slot(2, int(data[0]), 0)
    builder.PrependUOffsetTRelativeSlot(3, pool, 0)
    builder.Finish(builder.EndObject())
    model = constant(np.frombuffer(builder.Output(), np.uint8), np.uint8)
    return tensorflow_text.FastBertNormalizer(model_buffer=model).normalize


def _character_trie(data: np.ndarray) -> np.ndarray:
    """A double-array trie from each character's UTF-8 to its `data`, and from any shorter bytes to a warning.

    After the root and its children come the values, and then a block for each distinct set of 64 children. A
    node points at its value, and has its children in the same block.
    """
    values = np.union1d(data[data > 0], [0, _WARNING])
    first = 2 * _BLOCK
    units = [np.pad(IS_VALUE | values, (0, -len(values) % _BLOCK))]
    size = first + len(units[0])

    def nodes(places: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return places % _BLOCK | HAS_VALUE | (targets ^ places) << OFFSET_SHIFT

    level = first + np.searchsorted(values, data)
    leads = np.full(_BLOCK, first + np.searchsorted(values, _WARNING))
    leads[:_CONTINUATION] = level[:_CONTINUATION]
    for lead, count in ((0xC0, 32), (0xE0, 16), (0xF0, 5)):
        rows, kinds = distinct_rows(np.pad(level, (0, -len(level) % _FAN), "edge").reshape(-1, _FAN))
        blocks = np.full((len(rows), _BLOCK), IS_VALUE | _WARNING)
        places = size + _BLOCK * np.arange(len(rows))[:, None] + _CONTINUATION + np.arange(_FAN)
        blocks[:, _CONTINUATION : _CONTINUATION + _FAN] = nodes(places, rows)
        units.append(blocks.ravel())
        level = size + _BLOCK * kinds
        leads[lead : lead + count] = level[:count]
        size += blocks.size
    root = np.pad([_BLOCK << OFFSET_SHIFT], (0, _BLOCK - 1))
    return np.concatenate([root, nodes(_BLOCK + np.arange(_BLOCK), leads), *units]).astype("<u4")
