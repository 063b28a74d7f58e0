"""Arrow columns of each type, against Arrow's own `to_pylist`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preproc import ArrayAdapter, TableAdapter
from tests.data.samples import flat, read

pytestmark = pytest.mark.needs("pyarrow")

SMALL = st.integers(0, 100)


def fixed(items, size):
    return st.lists(items, min_size=size, max_size=size)


TYPES = {
    "uint8": (lambda pa: pa.uint8(), SMALL),
    "float32": (lambda pa: pa.float32(), SMALL),
    "bool": (lambda pa: pa.bool_(), st.booleans()),
    "string": (lambda pa: pa.string(), st.text(max_size=3)),
    "large_string": (lambda pa: pa.large_string(), st.text(max_size=3)),
    "string_view": (lambda pa: pa.string_view(), st.text(max_size=20)),
    "dictionary": (lambda pa: pa.dictionary(pa.int8(), pa.string()), st.sampled_from("abc")),
    "list": (lambda pa: pa.list_(pa.int16()), st.lists(SMALL, max_size=2)),
    "even list": (lambda pa: pa.large_list(pa.int16()), fixed(SMALL, 2)),
    "fixed list": (lambda pa: pa.list_(pa.int32(), 3), fixed(SMALL, 3)),
    "fixed of fixed": (lambda pa: pa.list_(pa.list_(pa.int8(), 2), 3), fixed(fixed(SMALL, 2), 3)),
    "list of fixed": (lambda pa: pa.list_(pa.list_(pa.int32(), 2)), st.lists(fixed(SMALL, 2), max_size=2)),
    "fixed of list": (lambda pa: pa.list_(pa.list_(pa.int32()), 2), fixed(st.lists(SMALL, max_size=2), 2)),
    "list of list": (
        lambda pa: pa.list_(pa.list_(pa.int64())),
        st.lists(st.lists(SMALL, max_size=2), max_size=2),
    ),
    "list of text": (lambda pa: pa.list_(pa.string()), st.lists(st.text(max_size=2), max_size=2)),
}


@pytest.mark.parametrize("name", TYPES)
@given(data=st.data())
def test_sliced_chunks_in_any_order(name, data):
    import pyarrow as pa

    make, values = TYPES[name]
    chunks = data.draw(st.lists(st.lists(values, max_size=5), max_size=3))
    column = pa.chunked_array([pa.array(chunk, make(pa))[1:] for chunk in chunks], make(pa))
    rows = column.to_pylist()
    for x, numbers in read(ArrayAdapter(column, np.arange(len(rows)), batch_size=3, shuffle=True)):
        assert x == [rows[i] for i in numbers]


@pytest.mark.parametrize("chunk", [2, 5])
def test_tensor_and_struct_columns(chunk, backend):
    import pyarrow as pa

    tensors = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
    table = pa.table(
        {
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors),
            "permuted": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors.transpose(0, 2, 1)),
            "struct": [{"n": i, "ids": [i] * i} for i in range(5)],
            "spans": [[{"start": i}] * i for i in range(5)],
        }
    )
    adapter = TableAdapter(pa.Table.from_batches(table.to_batches(chunk)), None, batch_size=5, shuffle=False)
    ragged = [[i] * i for i in range(5)]
    assert read(adapter, backend) == [
        {
            "tensor": tensors.tolist(),
            "permuted": tensors.transpose(0, 2, 1).tolist(),
            "struct": {"n": list(range(5)), "ids": ragged},
            "spans": {"start": ragged},
        }
    ]


@pytest.mark.needs("datasets")
def test_a_datasets_arrays_and_the_lengths_of_the_rows_that_it_kept():
    import datasets

    features = datasets.Features(
        image=datasets.Array2D((2, 2), "uint8"), ids=datasets.List(datasets.Value("int32"))
    )
    images = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    dataset = datasets.Dataset.from_dict({"image": images, "ids": [[1, 2], [3], [4, 5]]}, features).select(
        [2, 0]
    )
    (batch,) = TableAdapter(dataset, None, batch_size=2, shuffle=False)
    assert batch["image"].dtype == np.uint8 and (batch["image"] == images[[2, 0]]).all()
    assert batch["ids"].dtype == np.int32 and batch["ids"].tolist() == [[4, 5], [1, 2]]
    (batch,) = TableAdapter(dataset.to_iterable_dataset(), "image", batch_size=2, shuffle=False)
    assert (batch == images[[2, 0]]).all()


def test_chunks_are_never_joined():
    import pyarrow as pa

    chunk = pa.table({"text": ["a" * 100] * 1000, "ids": [[1] * (i % 50) for i in range(1000)]})
    pool, table = pa.proxy_memory_pool(default := pa.default_memory_pool()), pa.concat_tables([chunk] * 100)
    pa.set_memory_pool(pool)
    try:
        next(TableAdapter(table, None, batch_size=64, shuffle=True).as_numpy())
    finally:
        pa.set_memory_pool(default)
    assert pool.max_memory() < chunk.nbytes


@pytest.mark.parametrize(
    ("column", "fill", "expected"),
    [
        ([[1], None], [7, 8], [[1], [7, 8]]),
        ([[[1, None]], [None]], 0, [[[1, 0]], [[]]]),
        ([None, None], "x", ["x", "x"]),
        ([True, None], False, [True, False]),
    ],
)
def test_fill_values(column, fill, expected):
    import pyarrow as pa

    table = pa.table({"c": column})
    assert flat(read(TableAdapter(table, "c", batch_size=1, shuffle=False, fill_value=fill))) == expected


def test_bad_columns_are_refused_by_name():
    import pyarrow as pa

    def refused(column, message, **options):
        with pytest.raises((TypeError, ValueError), match=message):
            list(TableAdapter(pa.table({"c": column}), "c", batch_size=1, shuffle=False, **options))

    refused(pa.chunked_array([[[[1]]], [[[2]], [[], [3, None]]]]), r"source\['c'\].*row 2")
    refused([1, None], r"0\.5.*source\['c'\]", fill_value=0.5)
    refused([1, None], "'none'.*int64", fill_value="none")
    refused(pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), r"source\['c'\].*map")
    falling = pa.py_buffer(np.int32([0, 3, 1, 4]))
    refused(pa.Array.from_buffers(pa.string(), 3, [None, falling, pa.py_buffer(b"abcd")]), "damaged")
