"""Writes the SentencePiece models that `UnigramOp` runs."""

import numpy as np

from preproc.tokenizers.graph.fast.mapping import HAS_VALUE, IS_VALUE, OFFSET_SHIFT

# Field numbers in sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_TEXT, _SCORE, _TYPE = 1, 2, 3
_UNKNOWN_ID = 40
_CHARSMAP, _ADD_PREFIX, _SQUEEZE, _WRITE_MARKS = 2, 3, 4, 5
_CONTROL = 3
_FLOAT, _LENGTH_DELIMITED = 5, 2


def protos(pieces: list[str], scores: np.ndarray, stand_in: str) -> list[bytes]:
    """A model with no unknown token for each row of `scores`. An empty piece only keeps an id's place.

    Each puts a space in front of its input, makes a run of `stand_in` one, and changes nothing else.
    """
    flags = _integer(_ADD_PREFIX, True) + _integer(_SQUEEZE, False) + _integer(_WRITE_MARKS, False)
    tail = _nested(_TRAINER, _integer(_UNKNOWN_ID, -1))
    tail += _nested(_NORMALIZER, _nested(_CHARSMAP, _run_charsmap(stand_in)) + flags)
    unused, blank_score = _integer(_TYPE, _CONTROL), bytes([_SCORE << 3 | _FLOAT, 0, 0, 0, 0])
    rows = [_nested(_PIECES, (_nested(_TEXT, p.encode()) if p else unused) + blank_score) for p in pieces]
    proto = np.frombuffer(bytearray(b"".join([*rows, tail])), np.uint8)
    places = np.cumsum(list(map(len, rows)))[:, None] + np.arange(-4, 0)
    models = []
    for row in scores:
        proto[places] = row.astype("<f4").view(np.uint8).reshape(-1, 4)
        models.append(proto.tobytes())
    return models


def _run_charsmap(character: str) -> bytes:
    """A character map whose trie has one node, which leads back to itself."""
    base, label, trie = 128, ord(character), np.full(256, IS_VALUE, "<u4")
    trie[0] = base << OFFSET_SHIFT
    trie[base ^ label] = label | HAS_VALUE | label << OFFSET_SHIFT
    return trie.nbytes.to_bytes(4, "little") + trie.tobytes() + f"{character}\0".encode()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _nested(field: int, data: bytes) -> bytes:
    return bytes([field << 3 | _LENGTH_DELIMITED]) + _varint(len(data)) + data


def _integer(field: int, number: int) -> bytes:
    return _varint(field << 3) + _varint(number % 2**64)
