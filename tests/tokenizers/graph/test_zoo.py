"""Each path of the graph form gives the engine's results, for every kind of stage."""

import functools
import random

import pytest

from tests.tokenizers import texts, zoo
from tests.tokenizers.graph.comparing import assert_same, check_fast_path, check_general_path

pytestmark = pytest.mark.needs("tensorflow", "tokenizers", "sentencepiece")

# These have the stages of another in the zoo.
TWINS = {"bert-cased", "bert-multilingual", "whisper", "xlm-r", "xlm-r.model"}
TWINS |= {f"pattern-{index}" for index in (0, 1, 2, 4, 6)}
NAMES = [name for name in zoo.NAMES if name not in TWINS]
FAST = ["bert", "bert-cased", "wordpiece-flags", "t5", "flan-t5", "t5.model", "unigram-bytes.model"]


@functools.cache
def mixed():
    return (
        texts.awkward(1200, seed=1)
        + texts.random_unicode(150, seed=1)
        + [text[:150] for text in texts.real()[:30]]
    )


@pytest.mark.parametrize("name", NAMES)
def test_general_path(name):
    check_general_path(zoo.load(name, special_tokens_in_strings=True), mixed())


@pytest.mark.parametrize("name", ["roberta", "t5", "mistral", "wordpiece-flags"])
def test_general_path_reads_special_tokens_as_text(name):
    check_general_path(zoo.load(name), mixed())


@pytest.mark.parametrize("name", FAST)
def test_fast_path_is_right_and_takes_most_real_text(name):
    tokenizer = zoo.load(name, special_tokens_in_strings=name in ("bert-cased", "t5"))
    real = [" ".join(text.split()[:12]) for text in texts.real()[:500]]
    kept = check_fast_path(tokenizer, [*texts.awkward(6000, seed=2), *texts.sweep(211), *real])
    assert sum(kept[-len(real) :]) > 0.5 * len(real)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("pattern")])
def test_decoding_any_ids(name):
    import tensorflow as tf

    from preproc.tokenizers.graph.decoder import Decoder

    tokenizer, generator = zoo.load(name, special_tokens_in_strings=True), random.Random(0)
    # Low ids are bytes and special tokens, and high ones are added tokens.
    size = tokenizer.vocabulary_size()
    pools = [range(size), range(300), range(size - 10, size), tokenizer.special_token_ids or [0]]
    rows = [[generator.choice(generator.choice(pools)) for _ in range(n % 7)] for n in range(500)]
    rows += tokenizer(mixed()[:300])
    ids = tf.ragged.constant(rows, tf.int32, row_splits_dtype=tf.int32)
    for skip in (True, False):
        found = Decoder(tokenizer.spec, tokenizer._forms._normalize, skip)(ids.values, ids.row_splits)
        assert_same(rows, [text.decode() for text in found.numpy()], tokenizer.detokenize(rows, skip))
