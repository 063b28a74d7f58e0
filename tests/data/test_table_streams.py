"""Tables that are read in order: the shuffle buffer, and Parquet files."""

import itertools

import numpy as np
import pytest

from preproc import TableAdapter
from preproc.data import table_readers
from tests.data.samples import flat, read

pytestmark = pytest.mark.needs("pyarrow")


def write(path, row_group_size=None, **columns):
    import pyarrow as pa
    import pyarrow.parquet as pq

    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size)
    return path


def rows(source, columns="n", **options):
    return flat(read(TableAdapter(source, columns, **{"batch_size": 3, "shuffle": False, **options})))


@pytest.mark.needs("datasets")
def test_the_buffer_is_bounded_and_seeded_on_an_endless_stream():
    import datasets

    source = datasets.IterableDataset.from_generator(
        lambda: ({"n": n, "unread": object()} for n in itertools.count())
    )

    def start(seed):
        adapter = TableAdapter(source, "n", batch_size=10, shuffle=True, seed=seed, shuffle_buffer=100)
        return flat(batch.tolist() for batch in itertools.islice(adapter, 100))

    order = start(0)
    assert order == start(0) != start(1) and len(set(order)) == 1000
    assert all(n < place + 100 for place, n in enumerate(order)) and max(order[:10]) > 20


def test_the_default_buffer_is_bounded_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(table_readers, "MAX_WINDOW_BYTES", 8000)
    order = rows(write(tmp_path / "a.parquet", n=np.arange(20_000)), batch_size=50, shuffle=True)
    assert sorted(order) == list(range(20_000)) != order
    assert all(n < place + 1200 for place, n in enumerate(order))


def test_sorted_row_groups_are_mixed(tmp_path):
    path = write(tmp_path / "a.parquet", 50_000, n=np.arange(200_000) // 50_000)
    assert set(next(iter(TableAdapter(path, "n", batch_size=64, shuffle=True, shuffle_buffer=40_000)))) == {
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize("shuffle", [False, True, "batch"])
def test_buckets_in_a_stream(shuffle, tmp_path):
    lengths = np.random.default_rng(0).integers(1, 50, 1001)
    path = write(tmp_path / "a.parquet", ids=[[1] * n for n in lengths])
    batches = read(TableAdapter(path, "ids", batch_size=8, shuffle=shuffle, bucket_by_length="ids"))
    assert sorted(map(len, flat(batches))) == sorted(lengths)
    assert sum(len(batch) * max(map(len, batch)) for batch in batches) < 1.05 * lengths.sum()


def test_ways_to_name_files(tmp_path):
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    first = write(tmp_path / "year=2020" / "a.parquet", n=np.int32([0, 1]))
    second = write(tmp_path / "year=2021" / "b.parquet", n=[2**40])
    for source in (tmp_path, str(tmp_path), [first, str(second)], f"{tmp_path}/**/*.parquet"):
        assert rows(source) == [0, 1, 2**40]
    for source in (
        first,
        first.as_uri(),
        pq.ParquetFile(first),
        ds.dataset(first),
        pq.read_table(first).to_batches()[0],
    ):
        assert rows(source) == [0, 1]
    assert rows(tmp_path, "year") == [2020, 2020, 2021]
    assert rows(ds.dataset(first).filter(ds.field("n") > 0)) == [1]
    assert rows(write(tmp_path / "empty.parquet", n=np.zeros(0))) == []


def test_only_the_named_columns_are_read(tmp_path):
    import pyarrow.parquet as pq

    path = write(tmp_path / "a.parquet", n=[1, 2], other=["a", "b"])
    with open(path, "r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(1).dictionary_page_offset)
        file.write(b"\xff" * 20)
    assert rows(path) == [1, 2]
    with pytest.raises(OSError):
        rows(path, "other")


def test_a_list_is_dense_only_if_all_files_agree(tmp_path):
    first = write(tmp_path / "a.parquet", ids=[[1, 2]] * 9000)
    second = write(tmp_path / "b.parquet", ids=[[1], [1, 2, 3]])
    assert isinstance(next(iter(TableAdapter(first, "ids", batch_size=2, shuffle=False))), np.ndarray)
    assert isinstance(next(iter(TableAdapter([first, second], "ids", batch_size=2, shuffle=False))), list)


def test_bad_files_are_refused_by_name(tmp_path):
    good = write(tmp_path / "good.parquet", n=[1, 2], m=[1, 2])
    (tmp_path / "cut.parquet").write_bytes(good.read_bytes()[:-9])
    for source, message in (
        (tmp_path / "absent.parquet", "absent.parquet.*no Parquet file"),
        ([good, tmp_path / "cut.parquet"], "cut.parquet.*cannot be read"),
        ([good, write(tmp_path / "text.parquet", n=["a"])], "disagree"),
        ([good, write(tmp_path / "other.parquet", m=[1])], r"source\['n'\].*other.parquet"),
        ([good, write(tmp_path / "null.parquet", n=[1, None])], r"source\['n'\].*row 3"),
    ):
        with pytest.raises((OSError, ValueError), match=message):
            rows(source, shuffle=True)


def test_a_tensor_column(tmp_path):
    import pyarrow as pa

    tensors = np.arange(12.0).reshape(2, 2, 3)
    path = write(tmp_path / "a.parquet", n=pa.FixedShapeTensorArray.from_numpy_ndarray(tensors))
    assert sorted(rows(path, shuffle=True)) == tensors.tolist()
