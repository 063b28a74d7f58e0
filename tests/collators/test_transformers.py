"""`keys="transformers"` against the tokenizers and models of transformers, from the hub."""

import functools
import random
from pydoc_data.topics import topics

import pytest

import preproc
from tests.conformance import plain

pytestmark = pytest.mark.needs("transformers", "torch")

BERT, ROBERTA, T5 = "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"
GPT2 = "distilbert/distilgpt2"
_random = random.Random(0)
_words = topics["specialnames"].split()
A, B = ([" ".join(_random.sample(_words, _random.randrange(20))) for _ in range(200)] for _ in range(2))


@functools.cache
def tokenizers(name):
    import transformers

    return preproc.load_tokenizer(name), transformers.AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize("name", [BERT, ROBERTA, T5])
@pytest.mark.parametrize("texts", [(A,), (A, B)], ids=["single", "paired"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"sequence_length": 16}, {"max_length": 16, "truncation": True, "padding": "max_length"}),
        ({"sequence_length": 33}, {"max_length": 33, "truncation": True, "padding": "max_length"}),
        ({"sequence_length": None, "padding_side": "left"}, {"padding": True, "padding_side": "left"}),
        ({"pad_to_multiple_of": 8}, {"truncation": True, "padding": True, "pad_to_multiple_of": 8}),
    ],
)
def test_equals_their_tokenizer(name, texts, ours, theirs):
    tokenizer, reference = tokenizers(name)
    result = preproc.TextPreprocessor(tokenizer, keys="transformers", **ours)(texts)
    expected = dict(reference(*texts, return_tensors="np", **theirs))
    assert plain(result) == plain(expected)
    assert [result[key].dtype for key in expected] == [array.dtype for array in expected.values()]


def test_seq2seq_equals_their_tokenizer_and_collator():
    import transformers

    tokenizer, reference = tokenizers(T5)
    rows = [reference(a, text_target=b, truncation=True, max_length=16) for a, b in zip(A, B, strict=True)]
    expected = transformers.DataCollatorForSeq2Seq(reference, return_tensors="np")(rows)
    assert plain(preproc.Seq2SeqPreprocessor(tokenizer, 16, 16, keys="transformers")(A, B)) == plain(
        dict(expected)
    )


def test_gpt2_gets_an_end_token_and_on_request_a_start_token():
    tokenizer = preproc.load_tokenizer(GPT2)
    x, y, weights = plain(preproc.CausalLMPreprocessor(tokenizer, 3)("hi"))
    assert (x["token_ids"], y, weights) == ([5303, 50256, 50256], [50256] * 3, [1, 0, 0])
    assert plain(preproc.CausalLMPreprocessor(tokenizer, 2, True)("hi").x["token_ids"]) == [50256, 5303]


def test_distilgpt2_trains_on_our_batch_and_generates_from_it():
    import torch
    import transformers

    preproc.set_backend("torch")
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    step = preproc.CausalLMPreprocessor(preproc.load_tokenizer(GPT2), 12, keys="transformers")
    prompts = ["The capital of France is", "Hello"]

    def continued(texts, **options):
        batch = step.generate_preprocess(texts, **options)
        return step.generate_postprocess(model.generate(**batch, max_new_tokens=3, do_sample=False))

    assert continued(prompts, padding_side="left")[1] == continued(["Hello"], sequence_length=1)[0]

    batch = step((prompts, [" Paris.", " there, world"]))
    before = model(**batch).loss
    before.backward()
    torch.optim.SGD(model.parameters(), 1e-4).step()
    assert model(**batch).loss < before
