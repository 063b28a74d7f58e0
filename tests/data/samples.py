"""Sources of every kind, whose rows each tell their own number, and ways to read any batch back."""

import numpy as np
import pytest

from preproc import Ragged
from preproc.arrays.structure import map_leaves
from tests.conformance import plain

ROWS = 11
DENSE = np.arange(ROWS, dtype=np.float32)[:, None] * np.float32([1, 0, 2]) + np.float32([1, 0, 0])
TEXT = [f"row é {i}" for i in range(ROWS)]
RAGGED = [[i] * (i % 3) for i in range(ROWS)]
NUMBERS = list(range(ROWS))


class Indexable:
    """Reads as an HDF5 dataset does, and notes how many rows each read asks for."""

    def __init__(self, array):
        self._array, self.shape, self.reads = array, array.shape, []

    def __getitem__(self, rows):
        assert isinstance(rows, slice) or (np.diff(rows) > 0).all()
        self.reads.append(len(self._array[rows]))
        return self._array[rows]


class Sequence:
    """Gives one row at a time."""

    def __len__(self):
        return ROWS

    def __getitem__(self, row):
        return DENSE[int(row)]


def _memmap(folder):
    np.save(folder / "rows.npy", DENSE)
    return np.load(folder / "rows.npy", mmap_mode="r")


def _hdf5(h5py, folder, rows):
    return h5py.File(folder / "rows.h5", "w").create_dataset("rows", data=rows)


def _shuffled_sparse(tf):
    sparse = tf.sparse.from_dense(DENSE)
    return tf.SparseTensor(sparse.indices[::-1], sparse.values[::-1], sparse.dense_shape)


def _in_chunks(pa, rows, kind=None):
    return pa.chunked_array(
        [pa.array([rows[0], *rows[:4]], kind)[1:], rows[4:4], rows[4:]], kind or pa.array(rows).type
    )


_BACKWARDS = NUMBERS[::-1]
_SCIPY_FORMATS = ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")

# name: the module that it needs, a function of that module and a folder, and the rows that it holds
SOURCES = {
    "list of numbers": ("numpy", lambda *_: NUMBERS, NUMBERS),
    "list of rows": ("numpy", lambda *_: DENSE.tolist(), DENSE),
    "list of text": ("numpy", lambda *_: TEXT, TEXT),
    "ragged list": ("numpy", lambda *_: RAGGED, RAGGED),
    "ragged text": ("numpy", lambda *_: [t.split()[i % 2 :] for i, t in enumerate(TEXT)], None),
    "range": ("numpy", lambda *_: range(ROWS), NUMBERS),
    "Ragged": (
        "numpy",
        lambda *_: Ragged.from_row_lengths(np.concatenate(RAGGED).astype(int), list(map(len, RAGGED))),
        RAGGED,
    ),
    "numpy": ("numpy", lambda *_: DENSE, DENSE),
    "numpy, strided and big-endian": ("numpy", lambda *_: DENSE[::-1].astype(">f4", order="F")[::-1], DENSE),
    "numpy U": ("numpy", lambda *_: np.array(TEXT), TEXT),
    "numpy S": ("numpy", lambda *_: np.array([t.encode() for t in TEXT]), TEXT),
    "numpy StringDType": ("numpy", lambda *_: np.array(TEXT, "T"), TEXT),
    "numpy objects": ("numpy", lambda *_: np.array([np.array(r, int) for r in RAGGED], object), RAGGED),
    "memmap": ("numpy", lambda _, folder: _memmap(folder), DENSE),
    "indexable": ("numpy", lambda *_: Indexable(DENSE), DENSE),
    "sequence": ("numpy", lambda *_: Sequence(), DENSE),
    "h5py": ("h5py", lambda h5py, folder: _hdf5(h5py, folder, DENSE), DENSE),
    "h5py text": ("h5py", lambda h5py, folder: _hdf5(h5py, folder, TEXT), TEXT),
    "tf": ("tensorflow", lambda tf, _: tf.constant(DENSE), DENSE),
    "tf text": ("tensorflow", lambda tf, _: tf.constant(TEXT), TEXT),
    "tf ragged": ("tensorflow", lambda tf, _: tf.ragged.constant(RAGGED, row_splits_dtype="int32"), RAGGED),
    "tf sparse": ("tensorflow", lambda tf, _: _shuffled_sparse(tf), DENSE),
    "jax": ("jax.numpy", lambda jnp, _: jnp.asarray(DENSE), DENSE),
    "BCOO, padded": (
        "jax.experimental.sparse",
        lambda sparse, _: sparse.BCOO.fromdense(DENSE, nse=30),
        DENSE,
    ),
    "BCOO, batched": (
        "jax.experimental.sparse",
        lambda sparse, _: sparse.BCOO.fromdense(DENSE, n_batch=1),
        DENSE,
    ),
    "BCSR": ("jax.experimental.sparse", lambda sparse, _: sparse.BCSR.fromdense(DENSE), DENSE),
    "torch": ("torch", lambda torch, _: torch.tensor(DENSE, requires_grad=True), DENSE),
    "torch COO": ("torch", lambda torch, _: torch.tensor(DENSE).to_sparse(), DENSE),
    "torch COO, hybrid": ("torch", lambda torch, _: torch.tensor(DENSE).to_sparse(1), DENSE),
    "torch CSR": ("torch", lambda torch, _: torch.tensor(DENSE).to_sparse_csr(), DENSE),
    "torch nested": (
        "torch",
        lambda torch, _: torch.nested.nested_tensor(
            [torch.tensor(r, dtype=int) for r in RAGGED], layout=torch.jagged
        ),
        RAGGED,
    ),
    **{
        f"scipy {name}": ("scipy.sparse", lambda scipy, _, name=name: getattr(scipy, name)(DENSE), DENSE)
        for name in (*(f"{f}_matrix" for f in _SCIPY_FORMATS), "csr_array", "coo_array")
    },
    "frame": ("pandas", lambda pd, _: pd.DataFrame(DENSE, index=_BACKWARDS), DENSE),
    "frame of mixed dtypes": (
        "pandas",
        lambda pd, _: pd.DataFrame(DENSE).astype({0: "Int16", 2: "int8[pyarrow]"}),
        DENSE,
    ),
    "series": ("pandas", lambda pd, _: pd.Series(NUMBERS, _BACKWARDS), NUMBERS),
    "series, nullable": ("pandas", lambda pd, _: pd.Series(NUMBERS, _BACKWARDS, "Int32"), NUMBERS),
    "series of text": ("pandas", lambda pd, _: pd.Series(TEXT, _BACKWARDS, "string[pyarrow]"), TEXT),
    "series of objects": ("pandas", lambda pd, _: pd.Series(TEXT, _BACKWARDS, object), TEXT),
    "series of categories": ("pandas", lambda pd, _: pd.Series(TEXT, _BACKWARDS, "category"), TEXT),
    "series of lists": ("pandas", lambda pd, _: pd.Series(RAGGED, _BACKWARDS), RAGGED),
    "arrow": ("pyarrow", lambda pa, _: _in_chunks(pa, RAGGED), RAGGED),
    "polars": ("polars", lambda pl, _: pl.Series(TEXT), TEXT),
    "datasets column": (
        "datasets",
        lambda hf, _: hf.Dataset.from_dict({"t": TEXT[::-1]}).select(_BACKWARDS)["t"],
        TEXT,
    ),
}
SPARSE = [name for name in SOURCES if any(word in name for word in ("sparse", "BC", "COO", "CSR", "scipy"))]


def needing(value, *modules):
    return pytest.param(value, marks=pytest.mark.needs(*modules), id=str(value))


def sources(names=SOURCES):
    return [needing(name, SOURCES[name][0], *["scipy"] * (name in SPARSE)) for name in names]


def build(name, folder):
    """A source, and its rows as lists."""
    module, make, rows = SOURCES[name]
    source = make(__import__(module, fromlist=["*"]), folder)
    return source, source if rows is None else np.asarray(rows).tolist() if rows is DENSE else rows


def batches_of(adapter, backend):
    """The adapter's output for a backend."""
    return adapter.as_tf_dataset() if backend == "tensorflow" else getattr(adapter, f"as_{backend}")()


def _dense(array):
    if hasattr(array, "dense_shape"):
        return __import__("tensorflow").sparse.to_dense(array)
    if hasattr(array, "todense"):
        return np.asarray(array.todense())
    return array.to_dense() if "sparse" in str(getattr(array, "layout", "")) else array


def as_lists(batch):
    """Any batch with each array, sparse ones too, as nested lists."""
    return plain(map_leaves(_dense, batch))


def read(adapter, backend="numpy"):
    """One pass as lists."""
    return [as_lists(batch) for batch in batches_of(adapter, backend)]


def flat(batches):
    return [row for batch in batches for row in batch]
