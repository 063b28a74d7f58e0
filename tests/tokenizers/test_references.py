"""Ids, offsets, word ids and decoded text against `tokenizers` and `sentencepiece`."""

import random

import pytest
from hypothesis import given, strategies

from tests.tokenizers import references, texts, zoo

pytestmark = [pytest.mark.needs("tokenizers", "sentencepiece"), pytest.mark.slow]

FROM_JSON = [name for name in zoo.NAMES if not name.endswith(".model")]


@pytest.mark.parametrize("name", zoo.NAMES)
def test_text_of_every_kind(name):
    rows = texts.awkward(600) + texts.random_unicode(100) + texts.real()[::150] + texts.sweep(997)
    wrong, ties = references.differences(name, rows)
    assert wrong == []
    assert ties < len(rows) // 20


@pytest.mark.parametrize("name", ["bert", "roberta", "modernbert", "whisper", "t5", "mistral", "bytes-flags"])
def test_special_tokens_in_strings(name):
    assert references.differences(name, texts.awkward(500, seed=1), specials=True)[0] == []


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5", "t5.model", "pattern-7", "llama.model"])
@given(rows=strategies.lists(strategies.text(), max_size=4))
def test_any_text(name, rows):
    assert references.differences(name, rows)[0] == []


@pytest.mark.parametrize("name", ["bert", "gpt2", "roberta", "mistral", "wordpiece-flags"])
def test_lists_of_words(name):
    rows = [text.split(" ") for text in texts.awkward(300, seed=2)]
    found = zoo.load(name).tokenize_with_offsets(rows, is_split_into_words=True)
    expected = references.reference(name).encode(rows, is_pretokenized=True)
    assert found["token_ids"] == zoo.load(name)(rows, is_split_into_words=True) == [e[0] for e in expected]
    assert found["word_ids"] == [e[3] for e in expected]
    if zoo.load(name).spec.trim is None:
        assert list(zip(found["starts"], found["ends"], strict=True)) == [e[1:3] for e in expected]


@pytest.mark.parametrize("name", ["bert", "gpt2", "whisper", "t5", "llama", "t5.model", "llama.model"])
def test_any_ids_decode_as_the_reference_decodes_them(name):
    tokenizer, reference, generator = zoo.load(name), references.reference(name), random.Random(0)
    size = tokenizer.vocabulary_size()
    pool = [*range(300), *range(size - 300, size), *generator.sample(range(size), 300)]
    rows = [generator.choices(pool, k=generator.randrange(8)) for _ in range(1000)]
    assert tokenizer.detokenize(rows) == reference.decode(rows)
    if name in FROM_JSON:
        assert tokenizer.detokenize(rows, skip_special_tokens=False) == reference.decode(rows, False)


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
def test_the_vocabulary(name):
    import tokenizers

    ids, tokenizer = tokenizers.Tokenizer.from_file(str(zoo.path(name))).get_vocab(), zoo.load(name)
    assert tokenizer.vocabulary_size() == len(ids)
    assert tokenizer.get_vocabulary() == sorted(ids, key=ids.get)
    assert all(tokenizer.token_to_id(token) == index for token, index in ids.items())
    assert all(tokenizer.id_to_token(index) == token for token, index in ids.items())
