import numpy as np
import pytest

from preproc import PaddingCollator
from tests.collators.graphs import check_all, modes, ragged, runner, token_rows
from tests.conformance import assert_conforms, assert_refuses, plain

ROWS = [
    {"input_ids": [5, 6, 7], "labels": [1], "weight": 0.5, "name": "é"},
    {"input_ids": [8], "labels": [1, 2], "weight": 2.0, "name": "b"},
]


@pytest.mark.parametrize("pad_values", [None, {}, {"labels": -100}])
def test_labels_get_minus_100(pad_values):
    expected = {"labels": [[1, -100], [1, 2]]}
    assert_conforms(PaddingCollator(pad_values), {"labels": [[1], [1, 2]]}, expected=expected, per_row=False)


def test_rows_and_columns_give_the_same(backend):
    collator = PaddingCollator({"input_ids": 9}, return_padding_mask=True)
    expected = {
        "input_ids": [[5, 6, 7], [8, 9, 9]],
        "labels": [[1, -100], [1, 2]],
        "weight": [0.5, 2.0],
        "name": ["é", "b"],
        "padding_mask": [[1, 1, 1], [1, 0, 0]],
    }
    assert plain(collator(ROWS)) == expected
    assert plain(collator({name: [row[name] for row in ROWS] for name in ROWS[0]})) == expected


def test_other_columns_are_untouched():
    batch = {
        "ids": [[5], []],
        "tags": [[1], [2, 3]],
        "labels": np.array([1, 0], np.uint8),
        "name": ["a", "b"],
    }
    collator = PaddingCollator({"ids": 0}, 2, padding_side="left")
    assert_conforms(collator, batch, expected=plain(batch) | {"ids": [[0, 5], [0, 0]]})
    assert collator(batch)["labels"].dtype == np.uint8


def test_rows_may_hold_any_object():
    rows = [{"ids": [5], "note": None, "meta": {"page": 1}}, {"ids": [], "note": "a", "meta": {"page": 2}}]
    result = PaddingCollator()(rows)
    assert (result["note"], result["meta"]) == ([None, "a"], [{"page": 1}, {"page": 2}])


def test_other_columns_keep_their_objects():
    rows = [{"ids": [5], "scores": [0.1], "spans": [(0, 1)], "image": np.ones(2)}] * 2
    collator = PaddingCollator({"ids": 0})
    for batch in collator(rows), collator({name: [value] * 2 for name, value in rows[0].items()}):
        assert list(batch) == list(rows[0])
        assert all(batch[name][0] is rows[0][name] for name in ("scores", "spans", "image"))


def test_labels_can_be_left_alone():
    result = PaddingCollator({"ids": 0, "labels": None}, 3)({"ids": [[5]], "labels": np.ones((1, 2))})
    assert result["labels"].shape == (1, 2)


def test_strings_floats_and_deeper_lists():
    batch = {"words": [["a"], []], "scores": [[], [0.5]], "boxes": [[[1, 2]], [[3, 4], [5, 6]]]}
    expected = {"words": [["a"], [""]], "scores": [[0], [0.5]], "boxes": [[[1, 2], [0, 0]], [[3, 4], [5, 6]]]}
    assert_conforms(PaddingCollator(), batch, expected=expected, per_row=False)


def test_empty_lists_take_the_type_of_the_pad_value():
    result = PaddingCollator({"words": "-", "scores": 0.5}, 1)([{"words": [], "scores": []}])
    assert plain(result) == {"words": [["-"]], "scores": [[0.5]]}
    assert PaddingCollator({"ids": 0}, 4)([])["ids"].shape == (0, 4)


def test_transformers_keys():
    collator = PaddingCollator({"input_ids": 9}, return_padding_mask=True, keys="transformers")
    result = collator([{"input_ids": [5], "labels": 1}, {"input_ids": [6, 7], "labels": 0}])
    assert plain(result["attention_mask"]) == [[1, 0], [1, 1]]
    assert {array.dtype.name for array in result.values()} == {"int64"}
    given = collator({"input_ids": [[5], [6, 7]], "attention_mask": [[1], [0, 1]]})
    assert plain(given["attention_mask"]) == [[1, 0], [0, 1]]
    assert plain(collator([{"input_ids": [5], "label": 1}]))["labels"] == [1]


@modes
@pytest.mark.parametrize(
    ("options", "width_for"),
    [
        ({}, lambda longest: longest),
        ({"pad_to_multiple_of": 4, "padding_side": "left"}, lambda longest: -(-longest // 4) * 4),
        ({"sequence_length": 5, "pad_to_multiple_of": 3, "truncate": True}, lambda longest: 6),
        ({"bucket_widths": [9, 2, 5]}, lambda longest: min(n for n in (2, 5, 9) if n >= longest)),
    ],
)
def test_against_a_loop(mode, options, width_for):
    run = runner(mode, PaddingCollator({"ids": 1}, return_padding_mask=True, **options))

    def check(rows):
        width = width_for(max(map(len, rows), default=0))

        def pad(row, value):
            gap = [value] * (width - len(row))
            return gap + row if "padding_side" in options else row[:width] + gap

        assert run({"ids": ragged(rows), "labels": ragged(rows)}) == {
            "ids": [pad(row, 1) for row in rows],
            "labels": [pad(row, -100) for row in rows],
            "padding_mask": [pad([True] * len(row), False) for row in rows],
        }

    check_all(token_rows(), check)


@pytest.mark.parametrize(
    "options",
    [
        {"pad_values": 0},
        {"pad_values": {"ids": [0]}},
        {"pad_to_multiple_of": 0},
        {"padding_side": "lefft"},
        {"bucket_widths": []},
        {"bucket_widths": [8], "sequence_length": 8},
        {"keys": "torch"},
    ],
)
def test_impossible_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        PaddingCollator(**options)


@pytest.mark.parametrize(
    ("collator", "batch", "match"),
    [
        (PaddingCollator(sequence_length=2), {"ids": [[5], [5, 6, 7]]}, "`ids` is longer than 2 in row 1"),
        (PaddingCollator(bucket_widths=[1, 2]), {"ids": [[5, 6, 7]]}, "longer than 2 in row 0"),
        (PaddingCollator({"idz": 0}), {"ids": [[5]]}, "has the columns"),
        (PaddingCollator({"ids": 0, "n": 0}), {"ids": [[5]], "n": [1]}, "`n` holds no sequences"),
        (PaddingCollator(), {"a": [[5]], "b": [[5], [6]]}, "has 2 rows"),
        (PaddingCollator(), {"labels": np.ones((1, 2), np.uint8)}, "uint8 cannot hold"),
        (PaddingCollator(), [[5]], "dict of columns"),
        (PaddingCollator(sequence_length=4), {"ids": [5, 6]}, "Batch the rows first"),
    ],
)
def test_bad_input(collator, batch, match):
    assert_refuses(collator, batch, match=match)


def test_rows_with_different_columns():
    with pytest.raises(ValueError, match=r"\['b'\] in row 1"):
        PaddingCollator()([{"a": [1]}, {"b": [1]}])


@pytest.mark.needs("transformers", "torch")
@pytest.mark.parametrize("side", ["left", "right"])
def test_equals_the_collator_of_transformers(side):
    import transformers

    tokenizer = transformers.BertTokenizer(vocab={"[PAD]": 0, "[UNK]": 1}, padding_side=side)
    rows = [{"input_ids": row["input_ids"], "labels": row["labels"]} for row in ROWS]
    theirs = transformers.DataCollatorForSeq2Seq(tokenizer, pad_to_multiple_of=4)(rows)
    ours = PaddingCollator(None, None, 4, side, return_padding_mask=True, keys="transformers")(rows)
    assert plain(ours) == plain(dict(theirs))


@pytest.mark.needs("datasets", "tensorflow")
def test_as_collate_fn_of_datasets():
    import datasets

    collator = PaddingCollator({"input_ids": 0}, return_padding_mask=True)
    (batch,) = datasets.Dataset.from_list(ROWS).to_tf_dataset(batch_size=2, collate_fn=collator)
    assert plain(batch) == plain(collator(ROWS))
