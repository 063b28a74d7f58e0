"""Comparing parts of the graph form with the engine. Parts run eagerly here, which spares tracing them."""

import itertools

from preproc.tokenizers.matching import added_patterns
from preproc.tokenizers.spec import Decoder, Spec
from preproc.tokenizers.tokenizer import Tokenizer
from tests.tokenizers.references import COLUMNS

PASSED_ON = -1


def tokenizer_of(tokens, model, **parts):
    return Tokenizer(Spec(tuple(tokens), len(tokens), model, Decoder("join"), **parts))


def lists(values, splits):
    values, splits = values.numpy().tolist(), splits.numpy().tolist()
    return [values[start:end] for start, end in itertools.pairwise(splits)]


def assert_same(texts, found, expected):
    wrong = [case for case in zip(texts, found, expected, strict=True) if case[1] != case[2]]
    assert not wrong, f"{len(wrong)} rows differ. The shortest: {min(wrong, key=lambda case: len(case[0]))}"


def _arguments(tokenizer):
    spec, specials = tokenizer.spec, tokenizer.special_tokens_in_strings
    patterns = (added_patterns(spec, specials, late, tokenizer._forms._normalize) for late in (False, True))
    return spec, specials, *patterns


def check_general_path(tokenizer, texts):
    import tensorflow as tf

    from preproc.tokenizers.graph.encoder import Encoder

    encoder, expected = Encoder(*_arguments(tokenizer)), tokenizer.tokenize_with_offsets(texts)
    *columns, splits = encoder.offsets(tf.constant(texts))
    for name, values in zip(COLUMNS, columns, strict=True):
        assert_same(texts, lists(values, splits), expected[name])
    assert_same(texts, lists(*encoder.ids(tf.constant(texts))), expected["token_ids"])


def check_fast_path(tokenizer, texts, alone=150):
    """Checks the rows that it keeps, in one batch and the first few alone. Returns whether it kept each."""
    import tensorflow as tf

    from preproc.tokenizers.graph.fast import find_shortcut

    shortcut, expected = find_shortcut(*_arguments(tokenizer)), tokenizer(texts)

    def pass_on(strings):
        return tf.fill(tf.shape(strings), PASSED_ON), tf.range(tf.size(strings) + 1)

    def encode(rows):
        return shortcut(rows, pass_on, pass_on)

    batched = lists(*encode(tf.constant(texts)))
    one = tf.function(lambda row: encode(row[None])[0], autograph=False)
    for found in (batched, [one(tf.constant(text)).numpy().tolist() for text in texts[:alone]]):
        mended = [right if PASSED_ON in ids else ids for ids, right in zip(found, expected, strict=False)]
        assert_same(texts[: len(found)], mended, expected[: len(found)])
    return [PASSED_ON not in ids for ids in batched]
