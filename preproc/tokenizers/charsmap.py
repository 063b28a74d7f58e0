"""SentencePiece's precompiled character map: a double-array trie from UTF-8 keys to their images.

The blob is a 32-bit size, that many bytes of 32-bit trie units, and the images, each ended by a NUL.
"""

from typing import NamedTuple

import numpy as np

_BLOCK = 256
MAX_IMAGE = 256


class Charsmap(NamedTuple):
    """The trie, unpacked and checked so that no walk can leave it.

    From node `n` (the root is 0), byte `b` leads to `child = bases[n] ^ b` if `labels[child] == b`. Where a
    key ends at a node, `starts[node]` is the index of its image in `images`, and elsewhere -1. `images` holds
    code points, with a 0 after each image. `longest` is the length of the longest one.
    """

    bases: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    images: np.ndarray
    longest: int


def unpack(blob: bytes) -> Charsmap:
    """Reads a blob. An empty one has no keys."""
    if not blob:
        nowhere = np.full(_BLOCK, -1, np.int32)
        return Charsmap(np.zeros(_BLOCK, np.int32), nowhere, nowhere, np.zeros(1, np.int32), 1)
    size = int.from_bytes(blob[:4], "little")
    text = blob[4 + size :]
    if not size or size % (4 * _BLOCK) or not text.endswith(b"\0"):
        raise ValueError("its normalization trie is cut off or damaged")
    units = np.frombuffer(blob, "<u4", size // 4, 4).astype(np.int64)
    offsets = (units >> 10) << ((units & 0x200) >> 6)
    is_node = (units >> 31 == 0) & (offsets != 0)  # The rest hold a value, or are filler.
    bases = np.where(is_node, np.arange(len(units)) ^ offsets, 0)
    if not is_node[0] or bases.max() >= len(units):
        raise ValueError("its normalization trie points outside itself")
    has_image = is_node & (units & 0x100 != 0)
    positions = np.where(has_image, units[bases] & 0x7FFFFFFF, 0)
    begins_character = np.frombuffer(text, np.uint8) & 0xC0 != 0x80
    if positions.max() >= len(text) or not begins_character[positions].all():
        raise ValueError("its normalization trie points outside its replacement texts")
    images = np.frombuffer(text.decode().encode("utf-32-le"), np.int32)
    longest = int(np.diff(np.flatnonzero(images == 0), prepend=-1).max())
    if longest > MAX_IMAGE:
        raise ValueError(f"its normalization trie has a replacement of over {MAX_IMAGE} characters")
    starts = np.where(has_image, (np.cumsum(begins_character) - 1)[positions], -1)
    labels = np.where(is_node & (units & 0xFF != 0), units & 0xFF, -1)
    return Charsmap(bases.astype(np.int32), labels.astype(np.int32), starts.astype(np.int32), images, longest)


def bytes_inside_keys(charsmap: Charsmap) -> np.ndarray:
    """The bytes that occur in some key after its first."""
    nodes = np.flatnonzero(charsmap.labels >= 0)
    labels = charsmap.labels[nodes]
    return np.unique(labels[np.isin(nodes ^ labels, charsmap.bases[nodes])])


def bytes_starting_longer_keys(charsmap: Charsmap) -> np.ndarray:
    """The bytes that start a key of two or more bytes."""
    every = np.arange(_BLOCK)
    first = charsmap.bases[0] ^ every
    second = charsmap.bases[first][:, None] ^ every
    return every[(charsmap.labels[first] == every) & (charsmap.labels[second] == every).any(1)]
