import functools
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import preproc
from preproc import CausalLMPreprocessor, MaskedLMPreprocessor, Seq2SeqPreprocessor, TextPreprocessor
from preproc.arrays.structure import Labelled, leaves
from tests.collators.graphs import check_all, modes
from tests.collators.test_packers import naive_pack
from tests.conformance import assert_conforms, assert_refuses, plain

A, B = ["the list is a class of the module", "é"], ["a name", ""]
sentences = st.lists(st.sampled_from(["the", "list", "unpicklable", "é", "[SEP]"]), max_size=7).map(" ".join)
pairs = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=3)


@functools.cache
def load(name="python-docs", **options):
    return preproc.load_tokenizer(Path(__file__).parents[2] / "tokenizers" / name, **options)


@pytest.fixture
def tokenizer():
    return load()


def on_pairs(mode, step):
    """`step` as a function of a list of text pairs that gives lists."""
    if mode == "graph":
        import tensorflow as tf

        step = tf.function(step, input_signature=[tf.TensorSpec([None], tf.string)] * 2, autograph=False)
    return lambda rows: plain(step(*map(list, zip(*rows, strict=True))))


def padded(row, width, value):
    return row + [value] * (width - len(row))


def test_text_conforms(tokenizer):
    result = assert_conforms(TextPreprocessor(tokenizer, 8), (A, B))
    assert tokenizer.detokenize(result["token_ids"][0], False) == "[CLS] the list is [SEP] a name [SEP]"
    assert result["segment_ids"][0] == [0] * 5 + [1] * 3


def test_a_second_text_is_never_the_label(tokenizer):
    step = TextPreprocessor(tokenizer, 8)
    expected = plain(step((A, B)))
    assert_conforms(step, A, B, expected=expected, per_row=False, empty=False)
    for rows in [
        list(zip(A, B, strict=True)),
        [{"text_pair": b, "text": a} for a, b in zip(A, B, strict=True)],
    ]:
        assert plain(step(rows)) == expected
    assert plain(step(A, y=B)) == (plain(step(A)), B)


def test_labels_and_weights_in_every_form(tokenizer):
    step, y, weights = TextPreprocessor(tokenizer, 8), [1, 0], [0.5, 2.0]
    for x, rows in (A, A), ((A, B), list(zip(A, B, strict=True))), ({"text": A}, [{"text": a} for a in A]):
        expected = (plain(step(x)), y, weights)
        assert plain(step(x, y, weights)) == plain(step(x, sample_weight=weights, y=y)) == expected
        assert (
            plain(step((x, y, weights))) == plain(step(list(zip(rows, y, weights, strict=True)))) == expected
        )
        assert plain(step(x, y)) == expected[:2]
    assert plain(step(A, B, y)) == (plain(step((A, B))), y)
    assert plain(step(A[0], 1)) == (plain(step(A[0])), 1)


def test_columns(tokenizer):
    step = TextPreprocessor(tokenizer, 8, keys="transformers")
    result = step([{"review": a, "label": 1} for a in A])
    assert plain(result) == plain(step(A)) | {"labels": [1, 1]}
    assert {array.dtype.name for array in result.values()} == {"int64"}
    named = TextPreprocessor(tokenizer, 8, keys="transformers", columns=["b", "a"])
    assert plain(named({"a": A, "b": B, "c": B})) == plain(step((B, A))) | {"c": B}


def test_widths(tokenizer):
    def width(*arguments, **options):
        return TextPreprocessor(tokenizer, *arguments, **options)(A)["token_ids"].shape[1]

    assert [width(None), width(64, pad_to_multiple_of=4), width(11, pad_to_multiple_of=4)] == [10, 12, 11]
    assert TextPreprocessor(tokenizer, 4)(A, sequence_length=6)["token_ids"].shape == (2, 6)
    assert CausalLMPreprocessor(tokenizer, None, pad_to_multiple_of=3)(A).y.shape == (2, 9)


def test_the_tokenizers_own_length_and_dtype_do_not_matter(tokenizer):
    assert plain(TextPreprocessor(load(sequence_length=3, dtype="string"), 8)(A)) == plain(
        TextPreprocessor(tokenizer, 8)(A)
    )


def test_three_segments(tokenizer):
    assert plain(TextPreprocessor(tokenizer, 8)(("a", "a", "a")))["segment_ids"] == [0, 0, 0, 1, 1, 2, 2, 0]


@modes
def test_text_against_a_loop(mode, tokenizer):
    start, end = [tokenizer.start_token_id], [tokenizer.end_token_id]
    strategies = ["round_robin", "longest_first"]
    steps = [TextPreprocessor(tokenizer, 8, truncate, padding_side="left") for truncate in strategies]
    run = on_pairs(mode, lambda *texts: tuple(step(texts) for step in steps))

    def check(rows):
        segments = [tokenizer(list(texts)) for texts in zip(*rows, strict=True)]
        for result, truncate in zip(run(rows), strategies, strict=True):
            ids, segment_ids, mask = naive_pack(segments, 8, start, end, end, truncate, "left")
            assert result["token_ids"] == np.where(mask, ids, tokenizer.pad_id).tolist()
            assert (result["segment_ids"], result["padding_mask"]) == (segment_ids, mask)

    check_all(pairs, check)


@modes
def test_causal_against_a_loop(mode, tokenizer):
    start, end, pad = tokenizer.start_token_id, tokenizer.end_token_id, tokenizer.pad_id
    steps = [CausalLMPreprocessor(tokenizer, 7), CausalLMPreprocessor(tokenizer, 8, keys="transformers")]
    run = on_pairs(mode, lambda *texts: tuple(step(texts) for step in steps))

    def check(rows):
        (x, y, weights), theirs = run(rows)
        for index, (prompt, response) in enumerate(rows):
            prompt, response = tokenizer([prompt, response])
            ids = [start, *(prompt + response)[:6], end]
            counted = [position > min(len(prompt), 6) for position in range(len(ids))]
            assert x["token_ids"][index] == padded(ids, 8, pad)[:-1]
            assert x["padding_mask"][index] == padded([True] * len(ids), 8, False)[:-1]
            assert (y[index], weights[index]) == (padded(ids, 8, pad)[1:], padded(counted, 8, 0)[1:])
            labels = [token if counts else -100 for token, counts in zip(ids, counted, strict=True)]
            assert theirs["input_ids"][index] == padded(ids, 8, pad)
            assert theirs["labels"][index] == padded(labels, 8, -100)

    check_all(pairs, check)


def test_causal_conforms(tokenizer):
    step = CausalLMPreprocessor(tokenizer, 4, padding_side="left")
    _, _, weights = assert_conforms(step, ["the list is a class", "a"], [7, 7], [2.0, 3.0])
    assert weights == [[2, 2, 2, 2], [0, 0, 3, 3]]
    assert isinstance(step(A), Labelled)
    labels = CausalLMPreprocessor(tokenizer, 4, padding_side="left", keys="transformers")("a")["labels"]
    assert (labels != -100).tolist() == [False, False, True, True]


@pytest.mark.parametrize("keys", ["keras", "transformers"])
@pytest.mark.parametrize(
    "kind", [TextPreprocessor, CausalLMPreprocessor, MaskedLMPreprocessor, Seq2SeqPreprocessor]
)
def test_results_share_no_memory(tokenizer, kind, keys):
    step = kind(tokenizer, sequence_length=8, keys=keys)
    for first, second in itertools.combinations(leaves((step(A, B), step(A, B))), 2):
        assert not np.shares_memory(first, second)


def test_causal_options(tokenizer):
    step = CausalLMPreprocessor(tokenizer, 3, False, False, mask_prompt=False)
    _, y, weights = step({"prompt": "the list", "completion": "is"})
    assert (tokenizer.detokenize(y, False), weights.tolist()) == ("list is [PAD]", [1, 1, 0])
    step = CausalLMPreprocessor(tokenizer, 3, truncate="round_robin")
    assert tokenizer.detokenize(step((A[0], B[0])).y, False) == "the a [SEP]"


@pytest.mark.parametrize("keys", ["keras", "transformers"])
def test_generation(tokenizer, keys):
    step = CausalLMPreprocessor(tokenizer, 3, keys=keys)
    result = assert_conforms(step.generate_preprocess, B, sequence_length=4, padding_side="left")
    ids, mask = result.values()
    assert tokenizer.detokenize(ids, False) == ["[PAD] [CLS] a name", "[PAD] [PAD] [PAD] [CLS]"]
    assert mask == [[0, 1, 1, 1], [0, 0, 0, 1]]
    ids[0][0] = ids[0][-1]
    assert_conforms(step.generate_postprocess, result, expected=B)
    assert step.generate_postprocess(np.array(ids)) == ["name a name", ""]


@modes
def test_seq2seq_against_a_loop(mode):
    tokenizer = load("python-docs-unigram")
    start, end, pad = tokenizer.start_token_id, tokenizer.end_token_id, tokenizer.pad_id
    steps = [Seq2SeqPreprocessor(tokenizer, 6, 4, keys=keys) for keys in ("keras", "transformers")]
    run = on_pairs(mode, lambda *texts: tuple(step(*texts) for step in steps))

    def check(rows):
        (x, y, weights), theirs = run(rows)
        for index, row in enumerate(rows):
            source, target = tokenizer(list(row))
            source, labels, target = [start, *source[:4], end], [start, *target[:2], end], [*target[:3], end]
            assert x["encoder_token_ids"][index] == theirs["input_ids"][index] == padded(source, 6, pad)
            assert x["encoder_padding_mask"][index] == padded([True] * len(source), 6, False)
            assert x["decoder_token_ids"][index] == padded([start, *target], 5, pad)[:-1]
            assert x["decoder_padding_mask"][index] == padded([True] * (1 + len(target)), 5, False)[:-1]
            assert (y[index], weights[index]) == (padded(target, 4, pad), padded([1] * len(target), 4, 0))
            assert theirs["labels"][index] == padded(labels, 4, -100)

    check_all(pairs, check)


def test_seq2seq_conforms(tokenizer):
    step = Seq2SeqPreprocessor(tokenizer, sequence_length=5, decoder_start_token_id=tokenizer.end_token_id)
    result = assert_conforms(step, {"decoder_text": B, "encoder_text": A})
    assert tokenizer.detokenize(result.x["decoder_token_ids"][0], False) == "[SEP] [CLS] a name [SEP]"
    assert plain(step(A, y=B)) == result
    prompts = assert_conforms(step.generate_preprocess, A, decoder_sequence_length=3)
    assert tokenizer.detokenize(prompts["decoder_token_ids"], False) == ["[SEP] [CLS] [PAD]"] * 2
    assert step.generate_postprocess(step.generate_preprocess((A, B))) == B


def test_masked_conforms(tokenizer):
    step = MaskedLMPreprocessor(tokenizer, 12, mask_selection_length=3, seed=0, whole_words=True)
    x, _, _ = assert_conforms(lambda text, names: step(text, example_ids=names), A, [0, 1])
    assert list(x) == ["token_ids", "padding_mask", "segment_ids", "mask_positions"]
    assert type(step).from_config(step.get_config()).get_config() == step.get_config()


@modes
def test_masking_spares_special_tokens_and_padding(mode):
    tokenizer = load(special_tokens_in_strings=True, pad_value=200)
    plainly = TextPreprocessor(tokenizer, 12, "waterfall")
    steps = [
        MaskedLMPreprocessor(tokenizer, 12, "waterfall", 1.0, seed=0, keys=keys)
        for keys in ("keras", "transformers")
    ]
    run = on_pairs(mode, lambda *texts: (plainly(texts), *(step(texts) for step in steps)))

    def check(rows):
        original, (x, y, weights), theirs = run(rows)
        assert x["token_ids"] == theirs["input_ids"]
        for index, (ids, mask) in enumerate(
            zip(original["token_ids"], original["padding_mask"], strict=True)
        ):
            picked = [i for i in range(12) if mask[i] and ids[i] not in tokenizer.special_token_ids]
            assert x["mask_positions"][index] == padded(picked, 96, 0)
            assert y[index] == padded([ids[i] for i in picked], 96, 0)
            assert weights[index] == padded([1] * len(picked), 96, 0)
            assert theirs["labels"][index] == [ids[i] if i in picked else -100 for i in range(12)]
            assert all(theirs["input_ids"][index][i] == ids[i] for i in range(12) if i not in picked)

    check_all(pairs, check)


@pytest.mark.parametrize("sequence_length", [1002, None])
def test_long_rows_keep_the_rate(tokenizer, sequence_length):
    assert MaskedLMPreprocessor(tokenizer, sequence_length)("the " * 1000).sample_weight.sum() == 150


def test_under_an_adapter_a_mask_depends_on_the_example_and_the_epoch(tokenizer):
    def epochs(**options):
        step = MaskedLMPreprocessor(tokenizer, None, mask_selection_length=6, padding_side="right", seed=1)
        texts = [A[0] * 5] * 6
        adapter = preproc.ArrayAdapter(texts, transform=step, **options)
        return [
            [tuple(row) for x, _, _ in adapter.as_numpy() for row in x["mask_positions"]] for _ in range(2)
        ]

    first, second = epochs(batch_size=2)
    assert len({*first, *second}) == 12
    assert epochs(batch_size=5) == [first, second]
    assert [sorted(masks) for masks in epochs(batch_size=3, shuffle=True)] == [sorted(first), sorted(second)]


@pytest.mark.parametrize(
    ("make", "match"),
    [
        (lambda tokenizer: TextPreprocessor(tokenizer, 1), "too short"),
        (lambda tokenizer: TextPreprocessor(tokenizer, truncate="last"), "truncate"),
        (lambda tokenizer: TextPreprocessor(tokenizer, keys="torch"), "keys"),
        (lambda tokenizer: TextPreprocessor("bert-base-uncased"), "load_tokenizer"),
        (lambda tokenizer: CausalLMPreprocessor(tokenizer, padding_side="lefft"), "padding_side"),
        (lambda tokenizer: MaskedLMPreprocessor(tokenizer, mask_selection_rate=2), "mask_selection_rate"),
        (lambda tokenizer: MaskedLMPreprocessor(preproc.ByteTokenizer()), "no mask token"),
        (lambda tokenizer: Seq2SeqPreprocessor(tokenizer, 1), "encoder_sequence_length"),
    ],
)
def test_impossible_settings(tokenizer, make, match):
    with pytest.raises((TypeError, ValueError), match=match):
        make(tokenizer)


@pytest.mark.parametrize(
    ("kind", "inputs", "match"),
    [
        (TextPreprocessor, ([["a", "b"]],), "flat batch"),
        (TextPreprocessor, ((A, B[:1]),), "has 1 rows"),
        (TextPreprocessor, ({"a": A, "b": B},), "with `columns`"),
        (CausalLMPreprocessor, (A, [0, 0], [1.0]), "`sample_weight` has 1 values"),
        (Seq2SeqPreprocessor, (A,), "source and a target"),
        (Seq2SeqPreprocessor, (A, B[:1]), "has 1 rows"),
    ],
)
def test_bad_input(tokenizer, kind, inputs, match):
    assert_refuses(kind(tokenizer, 8), *inputs, match=match)


def test_a_missing_text_is_named(tokenizer):
    with pytest.raises(ValueError, match="row 1"):
        TextPreprocessor(tokenizer)([{"text": "a"}, {"text": None}])


@pytest.mark.parametrize(
    ("x", "match"),
    [((A, ["a", None]), r"`x\[1\]`"), ({"text": A, "text_pair": ["a", b"\xff"]}, "text_pair")],
)
def test_a_bad_segment_is_named(tokenizer, x, match):
    with pytest.raises(ValueError, match=f"{match}.* row 1"):
        TextPreprocessor(tokenizer)(x)


@pytest.mark.parametrize("name", ["text", "review"])
def test_rows_may_hold_any_object(tokenizer, name):
    rows = [{name: "a", "meta": {"page": 1}, "note": None}, {name: "b", "meta": {}, "note": 2}]
    causal = CausalLMPreprocessor(tokenizer, 4)
    for x in TextPreprocessor(tokenizer, 4)(rows), causal(rows).x, causal.generate_preprocess(rows):
        assert (x["meta"], x["note"]) == ([{"page": 1}, {}], [None, 2])
        assert tokenizer.detokenize(x["token_ids"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("kind", "names", "columns"),
    [
        (CausalLMPreprocessor, ["prompt", "response"], None),
        (CausalLMPreprocessor, ["question", "answer"], ["question", "answer"]),
        (Seq2SeqPreprocessor, ["source", "target"], None),
        (Seq2SeqPreprocessor, ["en", "de"], ["en", "de"]),
    ],
)
def test_generation_never_shows_the_model_a_column_of_answers(tokenizer, kind, names, columns):
    step, batch = kind(tokenizer, sequence_length=16, columns=columns), dict(zip(names, (A, B), strict=True))
    assert plain(step(batch)) == plain(step(A, B))
    expected = plain(step.generate_preprocess(A))
    assert plain(step.generate_preprocess(batch)) == expected | {names[1]: B}
    assert plain(step.generate_preprocess({names[0]: A})) == expected


def test_a_transform_may_change_the_number_of_rows_before_it_masks(tokenizer):
    masker = preproc.MaskedLMMaskGenerator(tokenizer.vocabulary_size(), 0.3, 4, 20, seed=0)

    @preproc.tf_preprocessing_function(written_in="portable")
    def prepare(texts):
        return masker(preproc.pack_sequences(tokenizer(texts), 40)["token_ids"])["mask_positions"]

    def masks():
        adapter = preproc.ArrayAdapter(["the " * 120] * 4, batch_size=2, transform=prepare)
        return [tuple(row) for _ in range(2) for batch in adapter.as_numpy() for row in batch.tolist()]

    assert len(set(masks())) == 24
    assert masks() == masks()
