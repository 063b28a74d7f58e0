"""The cache never changes a result, and never grows."""

import gc
import itertools
import string
import weakref

import numpy as np
import pytest

import preproc
from preproc.tokenizers.engine import cache
from tests.tokenizers import texts, zoo


def test_it_goes_with_its_tokenizer():
    tokenizer = preproc.WordPieceTokenizer(["[UNK]", "a"])
    assert tokenizer.detokenize(tokenizer(["a"])) == ["a"]
    slots = weakref.ref(tokenizer._forms.engine._cache[0])
    gc.disable()
    del tokenizer
    gone = slots() is None
    gc.enable()
    assert gone


def test_the_size():
    assert 4 * (cache.SLOTS * cache.SLOT + cache.SPILL) < 32 * 2**20


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
def test_hits_equal_the_path_that_has_no_cache(name):
    # Words that are alike for as long as a key is, or but for a NUL, beside each other and at a row's start.
    words = [stem * size + end for stem in "aж" for size in range(1, 40) for end in ("", "b", "\0", "\0\0")]
    rows = [*words, *(f"{a} {b}" for a, b in itertools.pairwise(words)), *texts.awkward(500, seed=3)]
    expected = zoo.load(name).tokenize_with_offsets(rows)["token_ids"]
    assert zoo.load(name)(rows) == zoo.load(name)(rows) == expected


@pytest.mark.slow
def test_a_full_cache_is_replaced_and_stays_right():
    letters = string.ascii_lowercase
    tokenizer = preproc.WordPieceTokenizer(["[UNK]", *letters, *(f"##{letter}" for letter in letters)])
    engine, generator = tokenizer._forms.engine, np.random.default_rng(0)
    short, first = engine.for_short_text(0, 0), engine._cache
    for width in [5] * 6 + [9] * 3:  # The longer words' ids spill out of their slots.
        codes = generator.integers(0, 26, (150_000, width), np.uint8)
        text = np.pad(codes + ord("a"), [(0, 0), (1, 0)], constant_values=ord(" ")).tobytes().decode()
        assert np.array_equal(tokenizer(text), (codes + np.array([1] + [27] * (width - 1))).ravel())
    assert engine._cache is not first
    assert short("ab").tolist() == [1, 28]


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5", "roberta"])
def test_a_chunk_that_was_cut_short_is_not_kept(name):
    rows = [row.replace(" ", "") for row in texts.awkward(500, seed=6)]
    expected = zoo.load(name).tokenize_with_offsets(rows)["token_ids"]
    for limit in (1, 3, 8, 999):
        assert zoo.load(name).token_ids(rows, limit=limit) == [ids[:limit] for ids in expected]
