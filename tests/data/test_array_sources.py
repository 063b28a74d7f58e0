"""Every source reaches every output in one order, in its own dtype and sparsity, and is not copied."""

import tracemalloc

import numpy as np
import pytest

from preproc import ArrayAdapter, Ragged
from preproc.data import array_sources
from tests.data.samples import (
    DENSE,
    ROWS,
    SPARSE,
    Indexable,
    as_lists,
    batches_of,
    build,
    flat,
    read,
    sources,
)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("name", sources())
def test_each_source_output_and_shuffle_is_aligned_and_in_the_same_order(name, backend, tmp_path):
    source, rows = build(name, tmp_path)
    numbers = np.arange(ROWS)
    for shuffle in (False, True, "batch"):
        options = {"batch_size": 4, "shuffle": shuffle, "seed": 7}
        expected = [
            ({"rows": [rows[i] for i in batch]}, batch, [i / 2 for i in batch])
            for batch in read(ArrayAdapter(numbers, **options))
        ]
        assert read(ArrayAdapter({"rows": source}, numbers, numbers / 2, **options), backend) == expected


@pytest.mark.parametrize("name", sources(["scipy csc_matrix", "tf sparse", "BCOO, padded", "torch COO"]))
def test_sparse_stays_sparse(name, backend, tmp_path):
    assert name in SPARSE
    batches = batches_of(ArrayAdapter(build(name, tmp_path)[0], batch_size=4), backend)
    batch = next(iter(batches))
    kind = {"numpy": "csr_array", "tensorflow": "SparseTensor", "jax": "BCOO", "torch": "Tensor"}[backend]
    assert type(batch).__name__ == kind and tuple(batch.shape) == (4, 3) and "float32" in str(batch.dtype)
    assert backend != "torch" or batch.is_sparse
    assert backend != "tensorflow" or batches.element_spec.shape.as_list() == [None, 3]


@pytest.mark.needs("jax", "scipy")
def test_sparse_batches_compile_once_in_jax():
    import jax
    import scipy.sparse

    matrix = scipy.sparse.random(64, 20, density=0.2, format="csr", dtype=np.float32, random_state=0)
    traces = []

    @jax.jit
    def row_sums(batch):
        traces.append(batch.nse)
        return batch @ np.ones(20, np.float32)

    adapter = ArrayAdapter(matrix, np.arange(64), batch_size=8, shuffle=True)
    for batch, rows in [*adapter.as_jax(), *adapter.as_jax()]:
        np.testing.assert_allclose(row_sums(batch), matrix.toarray()[np.asarray(rows)].sum(1), rtol=1e-5)
    assert len(traces) == 1


@pytest.mark.needs("scipy")
def test_duplicate_entries_are_summed_without_writing_to_the_source(backend):
    import scipy.sparse

    matrix = scipy.sparse.csr_matrix(([1, 2, 4], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert read(ArrayAdapter(matrix, batch_size=1), backend) == [[[2, 5]], [[0, 0]]]
    assert matrix.indices.tolist() == [1, 0, 1]


@pytest.mark.needs("torch", "scipy")
@pytest.mark.parametrize("shape", [(6,), (6, 2, 3)])
def test_sparse_arrays_of_any_rank(shape, backend):
    import torch

    dense = torch.arange(np.prod(shape)).reshape(shape) % 3
    assert flat(read(ArrayAdapter(dense.to_sparse(), batch_size=4), backend)) == dense.tolist()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int32", "float16", "float32"])
def test_dtypes_are_kept(dtype, backend):
    batch = next(iter(batches_of(ArrayAdapter(np.ones((3, 2), dtype)), backend)))
    assert str(getattr(batch.dtype, "name", batch.dtype)).removeprefix("torch.") == dtype


def test_wide_numbers_are_kept_or_refused(backend):
    adapter = ArrayAdapter({"id": np.array([1, 2**40 + 5]), "real": [16777217.0, 0.5]})
    if backend == "jax":
        with pytest.raises(ValueError, match=r"x\['id'\].*1099511627781.*jax_enable_x64"):
            read(adapter, backend)
    else:
        assert read(adapter, backend) == [{"id": [1, 2**40 + 5], "real": [16777217.0, 0.5]}]


def test_a_list_is_dense_only_if_all_its_rows_have_one_length():
    assert next(ArrayAdapter([[1, 2]] * 5, batch_size=2).as_numpy()).shape == (2, 2)
    assert next(ArrayAdapter([[1, 2]] * 5 + [[3]], batch_size=2).as_numpy()) == [[1, 2], [1, 2]]
    assert next(ArrayAdapter(Ragged([1, 2], [0, 1, 2])).as_numpy()) == [[1], [2]]


@pytest.mark.needs("pandas")
def test_frames():
    import pandas as pd

    (batch,) = ArrayAdapter(pd.DataFrame({"a": np.int8([1, 2]), "b": np.float32([0.5, 1])}))
    assert batch.dtype == np.float32 and batch.tolist() == [[1, 0.5], [2, 1]]
    assert read(ArrayAdapter(pd.DataFrame({"text": ["a"], "n": [1]}))) == [{"text": ["a"], "n": [1]}]
    assert read(ArrayAdapter(pd.DataFrame({"a": ["a"], "b": ["b"]}))) == [[["a", "b"]]]
    with pytest.raises(ValueError, match=r"x\['id'\].*dict\(frame\)"):
        ArrayAdapter(pd.DataFrame({"id": [2**53 + 1], "real": [0.5]}))
    for dtype in ("Int64", "int64[pyarrow]", object):
        with pytest.raises(ValueError, match=r"x\['n'\].*missing.*row 1"):
            ArrayAdapter(pd.DataFrame({"n": pd.Series([1, None], dtype=dtype)}))


def test_what_can_only_be_indexed_is_read_a_batch_at_a_time(backend):
    source = Indexable(DENSE)
    assert sorted(flat(read(ArrayAdapter(source, batch_size=4, shuffle=True), backend))) == DENSE.tolist()
    assert max(source.reads) == 4 and sum(source.reads) <= ROWS + 1


@pytest.mark.needs("torch")
def test_a_tensor_on_another_device_is_sliced_there():
    import torch

    batches = list(ArrayAdapter(torch.empty(5, 3, device="meta"), batch_size=4, shuffle=True).as_torch())
    assert [(batch.device.type, *batch.shape) for batch in batches] == [("meta", 4, 3), ("meta", 1, 3)]


@pytest.mark.parametrize("name", sources(["tf", "tf ragged", "jax", "torch"]))
def test_each_frameworks_own_gather_gives_the_same_rows(name, backend, tmp_path, monkeypatch):
    source, rows = build(name, tmp_path)
    monkeypatch.setattr(array_sources, "accelerator_framework", lambda value: "any")
    adapter = ArrayAdapter(source, np.arange(ROWS), batch_size=4, shuffle=True)
    for batch, numbers in map(as_lists, batches_of(adapter, backend)):
        assert batch == [rows[i] for i in numbers]


_VIEWS = {
    "numpy": lambda module, array: array,
    "numpy.ma": lambda module, array: module.asarray(array.T).T[::2],
    "tensorflow": lambda tf, array: tf.constant(array),
    "jax.numpy": lambda jnp, array: jnp.asarray(array),
    "torch": lambda torch, array: torch.from_numpy(array),
    "pandas": lambda pd, array: pd.DataFrame(array).astype({0: "float64"}),
}


@pytest.mark.parametrize("module", [pytest.param(name, marks=pytest.mark.needs(name)) for name in _VIEWS])
def test_a_source_is_not_copied(module):
    source = _VIEWS[module](__import__(module, fromlist=["*"]), np.ones((50_000, 200), np.float32))
    tracemalloc.start()
    next(ArrayAdapter(source, shuffle=True).as_numpy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_batches_are_the_consumers_own(backend):
    source = DENSE.copy()
    kept = list(batches_of(ArrayAdapter(source, batch_size=4), backend))
    if backend in ("numpy", "torch"):
        kept.pop()[:] = -1
    assert (source == DENSE).all()
    source[:] = -1
    assert as_lists(kept[0]) == DENSE[:4].tolist()
