"""`TableAdapter` and `to_tf_dataset` on every source but Ray's."""

from itertools import islice

import numpy as np
import pytest

import preproc
from preproc import ArrayAdapter, TableAdapter, adapt
from preproc.arrays.structure import map_leaves
from tests.data.samples import as_lists, flat, read
from tests.data.tables import COLUMNS, ROWS, UNSIZED, build, tables

IN_ORDER = {"batch_size": 4, "shuffle": False}


@pytest.mark.parametrize("name", tables())
def test_each_source_gives_each_row_once_an_epoch(name, backend, tmp_path):
    source = build(name, tmp_path)
    adapter = TableAdapter(source, list(COLUMNS), "n", batch_size=4, shuffle=True, seed=0, shuffle_buffer=10)
    assert adapter.num_batches == (None if name in UNSIZED else 6)
    epochs = read(adapter, backend), read(adapter, backend)
    for batches in epochs:
        assert [len(y) for _, y in batches] == [4] * 5 + [3]
        assert sorted(flat(y for _, y in batches)) == COLUMNS["n"]
        assert all(x == {key: [rows[i] for i in y] for key, rows in COLUMNS.items()} for x, y in batches)
    assert epochs[0] != epochs[1]
    assert flat(read(TableAdapter(source, "text", **IN_ORDER))) == COLUMNS["text"]


@pytest.mark.parametrize("name", tables("parquet", *UNSIZED))
def test_a_table_that_can_be_indexed_has_the_order_of_an_array(name, tmp_path):
    options = {"batch_size": 4, "shuffle": True, "seed": 3, "shard": (1, 2), "bucket_by_length": True}
    table = TableAdapter(build(name, tmp_path), "ragged", **options)
    assert read(table) == read(ArrayAdapter(COLUMNS["ragged"], **options))


@pytest.mark.parametrize("name", tables())
def test_it_resumes_and_shards(name, tmp_path):
    source, options = build(name, tmp_path), {"batch_size": 2, "shuffle": True, "shuffle_buffer": 9}
    first, resumed = (TableAdapter(source, "n", **options) for _ in range(2))
    read(first)
    batches = iter(first)
    list(islice(batches, 5))
    resumed.load_state_dict(first.state_dict())
    assert read(resumed) == list(map(as_lists, batches))
    shards = [read(TableAdapter(source, "n", shard=(index, 5), **options)) for index in range(5)]
    assert list(map(len, shards)) == [3] * 5 and sorted(flat(flat(shards))) == COLUMNS["n"]


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("name", tables())
def test_the_signature_has_what_is_certain(name, tmp_path):
    import tensorflow as tf

    columns, source = ["n", "text", "ragged", "pair", "nested"], build(name, tmp_path)
    dataset = preproc.to_tf_dataset(source, columns, drop_remainder=True, **IN_ORDER)
    assert dataset.element_spec == {
        "n": tf.TensorSpec([4], tf.int64),
        "text": tf.TensorSpec([4], tf.string),
        "ragged": tf.RaggedTensorSpec([4, None], tf.int64),
        "pair": tf.RaggedTensorSpec([4, None], tf.int64)
        if name in UNSIZED
        else tf.TensorSpec([4, 2], tf.int64),
        "nested": tf.RaggedTensorSpec([4, None, None], tf.int64),
    }
    assert dataset.cardinality() == (tf.data.UNKNOWN_CARDINALITY if name in UNSIZED else 5)
    dense = tf.TensorSpec([None, 2], tf.int32)
    assert next(iter(preproc.to_tf_dataset(source, "pair", output_signature=dense, **IN_ORDER))).shape == (
        4,
        2,
    )


@pytest.mark.parametrize("name", tables("dict", "generated dataset"))
def test_dtypes_are_kept_and_columns_stay_apart(name, tmp_path):
    source = build(name, tmp_path, {"real": np.float64([16777217.0]), "byte": np.uint8([7])})
    ((x, y, weight),) = TableAdapter(source, ["real"], ["byte"], weight_col="byte", **IN_ORDER)
    assert (x["real"].dtype, y["byte"].dtype, weight.shape) == (np.float64, np.uint8, (1,))
    assert as_lists((x, y)) == ({"real": [16777217.0]}, {"byte": [7]})


@pytest.mark.parametrize("name", tables())
def test_nulls_and_missing_columns(name, tmp_path):
    source = build(
        name, tmp_path, {"n": [1, None], "text": [None, "a"], "ids": [[1, None], None], "ok": [1, 2]}
    )
    assert read(TableAdapter(source, "ok", **IN_ORDER)) == [[1, 2]]
    for column, row in (("n", 1), ("text", 0)):
        with pytest.raises(ValueError, match=rf"source\['{column}'\].*missing.*row {row}"):
            read(TableAdapter(source, column, **IN_ORDER))
    filled = TableAdapter(
        source, ["n", "text", "ids"], fill_value={"n": -1, "text": "", "ids": 0}, **IN_ORDER
    )
    assert read(filled) == [{"n": [1, -1], "text": ["", "a"], "ids": [[1, 0], []]}]
    with pytest.raises(ValueError, match=r"no column 'txet'.*\['n', 'text', 'ids', 'ok'\]"):
        TableAdapter(source, "txet", **IN_ORDER)


def test_batch_size_and_shuffle_are_required():
    for function in (TableAdapter, preproc.to_tf_dataset):
        with pytest.raises(TypeError, match="'batch_size' and 'shuffle'"):
            function(COLUMNS, "n")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (3, {}, "`source` is of type int"),
        ({"a": [1], "b": [1, 2]}, {"columns": ["a", "b"]}, "has 1.*has 2"),
        (COLUMNS, {"columns": []}, "`columns` is empty"),
        (COLUMNS, {"fill_value": {"typo": 0}}, "no column 'typo'"),
        (COLUMNS, {"collate_fn_args": {"a": 1}}, "no `collate_fn`"),
        (COLUMNS, {"class_weight": {0: 1}}, "label_cols"),
        (COLUMNS, {"label_cols": "n", "class_weight": {0: 1}}, "label 1"),
        (
            COLUMNS,
            {"columns": "made", "collate_fn": lambda rows: {"other": [1]}},
            r"collate_fn.*no column 'made'",
        ),
        (COLUMNS, {"label_cols": "n", "collate_fn": lambda rows: {"n2": [1]}}, "number of rows"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(TableAdapter(source, **{"columns": "n", **IN_ORDER, **options}))


@pytest.mark.parametrize("name", tables("dict"))
def test_adapt_takes_tables(name, tmp_path):
    source = build(name, tmp_path, {"text": ["a"], "label": [1]})
    assert TableAdapter.can_handle(source) and ArrayAdapter.can_handle(source) is (name == "pandas")
    assert read(adapt(source, "label")) == [({"text": ["a"]}, [1])]
    assert read(adapt(source, columns="text", label_cols="label", class_weight={1: 2})) == [(["a"], [1], [2])]
    assert repr(adapt(source, columns="text")).startswith(
        f"TableAdapter(source={type(source).__name__}, columns='text'"
    )
    with pytest.raises(ValueError, match="`y` cannot be given beside a table"):
        adapt(source, np.zeros(1), columns="text")


TOKENS = {"input_ids": [[5], [6, 7]], "labels": [[1], [1, 2]], "text": ["a", "b"], "id": [0, 1]}


def test_our_collator_gets_columns(backend):
    adapter = TableAdapter(
        TOKENS, ["input_ids"], "labels", collate_fn=preproc.PaddingCollator({"input_ids": 0}), **IN_ORDER
    )
    assert read(adapter, backend) == [({"input_ids": [[5, 0], [6, 7]]}, [[1, -100], [1, 2]])]


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("length", [None, 3])
def test_our_collator_declares_its_width(length):
    collator = preproc.PaddingCollator({"input_ids": 0}, sequence_length=length)
    dataset = preproc.to_tf_dataset(TOKENS, "input_ids", "id", collate_fn=collator, **IN_ORDER)
    assert map_leaves(lambda spec: spec.shape.as_list(), dataset.element_spec) == ([None, length], [None])


def test_another_collator_gets_rows_and_may_add_or_rename_columns(backend):
    def collate(rows, *, name):
        seen.append(rows)
        return {name: np.array([len(row["input_ids"]) for row in rows])}

    def run(columns, name="length", **options):
        options |= {"collate_fn": collate, "collate_fn_args": {"name": name}}
        return read(TableAdapter(TOKENS, columns, "id", **IN_ORDER, **options), backend)

    seen = []
    assert run(["input_ids"]) == [({"length": [1, 2]}, [0, 1])]
    assert seen == [[{"input_ids": [5], "id": 0}, {"input_ids": [6, 7], "id": 1}]]
    assert run("length") == run("length", read_columns=["input_ids", "id"]) == [([1, 2], [0, 1])]
    assert run(["text", "length"]) == [({"text": ["a", "b"], "length": [1, 2]}, [0, 1])]


@pytest.mark.needs("transformers", "datasets", "torch")
@pytest.mark.parametrize("label", ["label", "labels"])
def test_transformers_collator(label, backend):
    import datasets
    import transformers

    tokenizer = transformers.BertTokenizer(
        {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "[MASK]": 4, "a": 5}
    )
    texts = ["a", "a a a"]
    dataset = datasets.Dataset.from_dict({"text": texts, "label": [0, 1], **tokenizer(texts)})
    columns, collator = ["input_ids", "attention_mask"], transformers.DataCollatorWithPadding(tokenizer)
    expected = {key: tokenizer(texts, padding=True)[key] for key in columns}
    assert read(TableAdapter(dataset, columns, label, collate_fn=collator, **IN_ORDER), backend) == [
        (expected, [0, 1])
    ]


@pytest.mark.parametrize("name", tables("pandas", "polars", "dict"))
def test_an_examples_mask_does_not_depend_on_its_batch(name, tmp_path):
    source = build(name, tmp_path, {"ids": [[i + 10] * 20 for i in range(ROWS)], "n": COLUMNS["n"]})
    masker = preproc.MaskedLMMaskGenerator(100, 0.3, 1, mask_selection_length=6, seed=0)

    def masks(**options):
        batches = read(TableAdapter(source, "ids", "n", transform=masker, **options))
        return dict(flat(zip(y, x["mask_positions"], strict=True) for x, y in batches))

    assert masks(**IN_ORDER) == masks(batch_size=7, shuffle=True, shuffle_buffer=10)


@pytest.mark.needs("datasets")
def test_a_datasets_own_transform_is_applied():
    import datasets

    dataset = datasets.Dataset.from_dict({"n": [1, 2]})
    computed = dataset.with_transform(lambda batch: dict.fromkeys("ab", np.random.rand(len(batch["n"]))))
    ((a, b),) = read(TableAdapter(computed, "a", "b", **IN_ORDER))
    assert a == b and len(a) == 2
    with pytest.raises(TypeError, match="splits"):
        TableAdapter(datasets.DatasetDict(train=dataset), "n", **IN_ORDER)


@pytest.mark.needs("pandas", "pyarrow")
def test_columns_by_number_in_a_tuple_and_of_dicts():
    import pandas as pd

    frame = pd.DataFrame({0: [1], 1: [2], 2: [{"a": 3}]})
    assert read(TableAdapter(frame, (1, 2), 0, **IN_ORDER)) == [(([2], {"a": [3]}), [1])]


@pytest.mark.parametrize("name", tables("pandas", "dict"))
def test_a_binary_column_stays_bytes(name, tmp_path):
    rows = [b"\xff\x00", b"text"]
    source = build(name, tmp_path, {"image": rows})
    assert list(TableAdapter(source, "image", **IN_ORDER)) == [rows]
    sizes = TableAdapter(
        source, "image", collate_fn=lambda rows: [row["image"][0] for row in rows], **IN_ORDER
    )
    assert read(sizes) == [[255, ord("t")]]


def test_dates_are_refused_by_name_unless_a_transform_makes_numbers_of_them(backend):
    source = {"day": np.array(["1970-01-03"], "datetime64[D]")}
    assert read(TableAdapter(source, "day", transform=lambda day: day.astype(int), **IN_ORDER), backend) == [
        [2]
    ]
    if backend != "numpy":
        with pytest.raises(TypeError, match=r"x\['day'\]` has the dtype datetime64"):
            read(TableAdapter(source, ["day"], **IN_ORDER), backend)


@pytest.mark.needs("datasets")
def test_only_selected_rows_count_for_a_lists_length_even_if_they_repeat():
    import datasets

    dataset = datasets.Dataset.from_dict({"ids": [[1, 2], [3, 4], [5]]}).select([1, 0, 0])
    assert next(iter(TableAdapter(dataset, "ids", **IN_ORDER))).tolist() == [[3, 4], [1, 2], [1, 2]]
