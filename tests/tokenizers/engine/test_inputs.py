"""Text of every form and size on its way into the kernels, and ids on their way out."""

import gc
import sys

import numpy as np
import pytest
from hypothesis import given, strategies

import preproc
from preproc.tokenizers.engine.id_lists import IdRows, read_lists
from tests.tokenizers import texts, zoo

BYTES = preproc.ByteTokenizer()
EDGES = [
    bytes([byte]) for byte in b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf3\xf4\xf5"
]


def test_every_code_point_is_encoded_as_python_encodes_it():
    text = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    for row in (text, text[:256] * 50, "a" * 5000 + "é"):
        assert BYTES(row).astype(np.uint8).tobytes() == row.encode()


def test_utf8_is_judged_as_python_judges_it():
    tokenizer, generator = preproc.ByteTokenizer(errors="replace"), np.random.default_rng(0)
    for _ in range(5000):
        middle = b"".join(
            EDGES[index] for index in generator.integers(len(EDGES), size=generator.integers(5))
        )
        data = b"a" * generator.integers(70) + middle + b"a" * generator.choice([0, 1, 40])
        assert tokenizer([data]) == [list(data.decode(errors="replace").encode())]


def test_no_copy_is_left_on_the_callers_strings():
    text = "ж" * int("1000")
    size, references = sys.getsizeof(text), sys.getrefcount(text)
    BYTES([text])
    assert (sys.getsizeof(text), sys.getrefcount(text)) == (size, references)


def test_subclasses_of_str():
    assert BYTES([np.str_("é"), np.bytes_(b"a")]) == [[195, 169], [97]]


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
def test_the_short_way_gives_what_a_batch_gives(name):
    rows, tokenizer = texts.awkward(300, seed=4), zoo.load(name)
    free, padded = (tokenizer._forms.engine.for_short_text(length, 9) for length in (0, 5))
    assert [free(row).tolist() for row in rows] == tokenizer(rows)
    assert [padded(row).tolist() for row in rows] == [[*ids, *[9] * 5][:5] for ids in tokenizer(rows)]
    assert free("\ud800") is free("a" * 5000) is None
    assert (free("a").dtype, free("a").flags.owndata, free("a").flags.writeable) == (np.int32, True, True)


@given(
    strategies.lists(strategies.lists(strategies.integers(-(2**31), 2**31 - 1) | strategies.integers(0, 9)))
)
def test_lists_of_ids_there_and_back(rows):
    flat = [index for row in rows for index in row]
    assert (
        IdRows.from_row_lengths(np.array(flat, np.int32), np.array(list(map(len, rows)), int)).to_list()
        == rows
    )
    assert gc.isenabled()
    if flat and -1 not in flat:
        assert read_lists(rows).to_list() == rows


@pytest.mark.parametrize("rows", [[[1], [2**31]], [[2**70]], [[1.0]], [[True]], [[1], 2], [[[1]]], [[]]])
def test_other_lists_are_left_to_the_general_reader(rows):
    assert read_lists(rows) is None


@pytest.mark.needs("pyarrow")
def test_arrow_that_is_sliced_chunked_or_misaligned():
    import pyarrow as pa

    rows = ["é", "", "abc", "ж b"]
    _, offsets, data = pa.array(rows).buffers()
    shifted = [None, *(pa.py_buffer(b"x" + buffer.to_pybytes())[1:] for buffer in (offsets, data))]
    for column in (
        pa.array(["x", *rows, "y"])[1:-1],
        pa.array(["x", *rows], pa.large_string())[1:],
        pa.chunked_array([rows[:1], [], rows[1:]], pa.string()),
        pa.Array.from_buffers(pa.string(), len(rows), shifted),
    ):
        assert BYTES(column) == BYTES(rows)
    with pytest.raises(ValueError, match="invalid UTF-8 in row 1"):
        BYTES(pa.array([b"a", b"\xc3", b"\xa9"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "gpt2", "t5", "modernbert"])
@pytest.mark.parametrize("piece", ["a", " ", "\u0301\u0323", "中"])
def test_a_million_characters_with_no_cut(name, piece):
    text = "a" + piece * (10**6 // len(piece))
    ids = zoo.load(name)(text)
    assert 0 < len(ids) <= len(text.encode()) + 1
    if name == "gpt2":
        assert zoo.load(name).detokenize(ids) == text


@pytest.mark.slow
def test_over_two_gib_in_a_call(tokenizer):
    short = tokenizer.replace(sequence_length=2)
    ids = short(["the class " * 2**20] * 210 + ["if not"])
    assert ids.tolist() == short(["the class"] * 210 + ["if not"]).tolist()


@pytest.mark.slow
def test_a_row_over_the_limit(tokenizer):
    with pytest.raises(ValueError, match="over 1 GiB"):
        tokenizer([bytes(2**30 + 1)])
