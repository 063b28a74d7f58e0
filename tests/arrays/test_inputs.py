"""Every listed kind of input, and every bad one."""

import ctypes
import importlib
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import preproc
from preproc.arrays.frameworks import require
from preproc.arrays.inputs import to_portable
from preproc.arrays.text import TextList, Utf8
from tests.conformance import plain
from tests.decorator.steps import echo

TEXT = ["a", "", "é b"]
NUMBERS = [3, -1, 2]
ROWS = [[1], [], [2, 3]]


def _maker(module, make, name=""):
    def build(values):
        return make(importlib.import_module(module), values)

    return pytest.param(build, id=f"{module} {name}".strip(), marks=pytest.mark.needs(module))


COLUMNS = [
    _maker("numpy", lambda np, values: np.fromiter(values, object), "object"),
    _maker("pandas", lambda pd, values: pd.Series(values, index=range(len(values), 0, -1), dtype=object)),
    _maker("polars", lambda pl, values: pl.Series(values)),
    _maker("pyarrow", lambda pa, values: pa.array(values)),
    _maker("pyarrow", lambda pa, values: pa.array([values[0], *values])[1:], "sliced"),
    _maker(
        "pyarrow", lambda pa, values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]), "chunks"
    ),
    _maker("datasets", lambda hf, values: hf.Dataset.from_dict({"a": values})["a"]),
    _maker(
        "datasets",
        lambda hf, v: hf.Dataset.from_dict({"a": v[::-1]}).select(range(len(v))[::-1])["a"],
        "selected",
    ),
]


@pytest.mark.parametrize("values", [TEXT, NUMBERS, ROWS, [["a"], [], ["b", "c"]]], ids=repr)
@pytest.mark.parametrize("make", COLUMNS)
def test_columns(make, values):
    assert plain(echo(make(values))) == values


@pytest.mark.parametrize("values", [["a", None], [1, None], [[1], None], [[1, 2], [None]]], ids=repr)
@pytest.mark.parametrize("make", COLUMNS)
def test_a_missing_value_in_a_column_names_its_row(make, values):
    with pytest.raises(ValueError, match=r"`x` has a missing value .* row 1"):
        echo(make(values))


@pytest.mark.parametrize(
    "make",
    [
        _maker("numpy", lambda np, text: np.array(text), "U"),
        _maker("numpy", lambda np, text: np.char.encode(text, "utf-8"), "S"),
        _maker("numpy", lambda np, text: np.array(text, np.dtypes.StringDType()), "StringDType"),
        _maker("numpy", lambda np, text: list(np.array(text)), "scalars"),
        _maker("numpy", lambda np, text: [row.encode() for row in text], "bytes"),
        _maker("tensorflow", lambda tf, text: tf.constant(text)),
        _maker("tensorflow", lambda tf, text: list(tf.constant(text)), "scalars"),
        _maker("pandas", lambda pd, text: pd.Series(text)),
        _maker("pandas", lambda pd, text: pd.Series(text, dtype="string[python]"), "python"),
        _maker("pandas", lambda pd, text: pd.Series(text, dtype="category"), "category"),
        _maker("pandas", lambda pd, text: pd.Index(text), "index"),
        _maker("pandas", lambda pd, text: pd.Series(text).values, "values"),
        _maker("polars", lambda pl, text: pl.Series(text, dtype=pl.Categorical), "category"),
        _maker("pyarrow", lambda pa, text: pa.array(text, pa.large_string()), "large"),
        _maker("pyarrow", lambda pa, text: pa.array(text, pa.string_view()), "view"),
        _maker("pyarrow", lambda pa, text: pa.array(text, pa.binary()), "binary"),
        _maker("pyarrow", lambda pa, text: pa.array(text).dictionary_encode(), "dictionary"),
    ],
)
def test_text(make):
    result = echo(make(TEXT))
    assert result == TEXT
    assert {type(row) for row in result} == {str}


@pytest.mark.parametrize(
    "make",
    [
        _maker("numpy", lambda np, array: array.astype(">i2"), "big-endian"),
        _maker("numpy", lambda np, array: array[::-1].copy()[::-1], "negative strides"),
        _maker("numpy", lambda np, array: np.broadcast_to(array, array.shape), "read-only"),
        _maker("numpy", lambda np, array: np.ma.array(array), "masked"),
        _maker("tensorflow", lambda tf, array: tf.constant(array)),
        _maker("tensorflow", lambda tf, array: tf.Variable(array), "variable"),
        _maker("jax", lambda jax, array: jax.numpy.asarray(array)),
        _maker("torch", lambda torch, array: torch.tensor(array.T).T),
        _maker("pyarrow", lambda pa, array: pa.FixedSizeListArray.from_arrays(array.ravel(), 3)),
        _maker("pyarrow", lambda pa, array: pa.FixedShapeTensorArray.from_numpy_ndarray(array), "tensor"),
    ],
)
def test_dense_numbers_keep_their_dtype(make, backend):
    result = np.asarray(echo(make(np.arange(6, dtype=np.int16).reshape(2, 3))))
    assert (result.dtype, result.tolist()) == (np.int16, [[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize(
    "make",
    [
        _maker("numpy", lambda np, rows: [np.array(row) for row in rows]),
        _maker("tensorflow", lambda tf, rows: tf.ragged.constant(rows, row_splits_dtype=tf.int32)),
        _maker("torch", lambda torch, rows: [torch.tensor(row) for row in rows]),
        _maker("numpy", lambda np, rows: [range(1, 2), range(0), range(2, 4)], "ranges"),
        _maker("jax", lambda jax, rows: [jax.numpy.array(row) for row in rows]),
    ],
)
def test_ragged_rows(make):
    result = echo(make(ROWS))
    assert result == ROWS
    assert type(result[0][0]) is int


@pytest.mark.parametrize(
    "make",
    [
        _maker("pandas", lambda pd, columns: pd.DataFrame(columns)),
        _maker("polars", lambda pl, columns: pl.DataFrame(columns)),
        _maker("pyarrow", lambda pa, columns: pa.table(columns)),
        _maker("pyarrow", lambda pa, columns: pa.table(columns).to_struct_array(), "struct"),
    ],
)
def test_a_table_is_a_dict_of_columns(make):
    columns = {"text": TEXT, "label": NUMBERS}
    assert plain(echo(make(columns))) == columns


@pytest.mark.parametrize("text", ["é\0", "é\0".encode(), np.array("é\0", object)], ids=repr)
def test_one_text(text):
    assert echo(text) == "é\0"


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 2], "int32"),
        ([1, 2**40], "int64"),
        ([1, 2**63], "uint64"),
        ([1, 0.5], "float32"),
        ([1e300], "float64"),
        ([True], "bool"),
        ([np.int64(1)], "int64"),
        ([np.float64(0.1)], "float64"),
        (range(2), "int32"),
    ],
    ids=repr,
)
def test_dtypes_of_python_numbers(values, dtype):
    assert (echo(values).dtype, echo(values).tolist()) == (dtype, list(values))


@given(
    st.sampled_from([st.integers(-(2**63), 2**63 - 1), st.text(), st.booleans()]),
    st.integers(1, 3),
    st.data(),
)
def test_nested_lists_come_back_equal(items, depth, data):
    for _ in range(depth):
        items = st.lists(items, max_size=4)
    nested = data.draw(items)
    assert plain(echo(nested)) == nested


@pytest.mark.parametrize("last", [7, 2**40, 0.5])
def test_many_rows_of_ids(last):
    rows = [list(range(length % 5)) for length in range(1000)] + [[last]]
    assert echo(rows) == rows


def _endless():
    rows = []
    rows.append(rows)
    return rows


@pytest.mark.parametrize(
    ("value", "match"),
    [
        (["ok", None], r"missing value \(None\) in row 1"),
        (["ok", float("nan")], r"missing value \(nan\) in row 1"),
        ([["a", "b"], ["c", None]], "row 1"),
        (np.array([["a", "b"], ["c", None]]), "row 1"),
        (np.ma.array([1, 2], mask=[0, 1]), "row 1"),
        (np.array(["a", None], np.dtypes.StringDType(na_object=None)), "row 1"),
        ([b"ok", b"a\xffb"], "invalid UTF-8 in row 1"),
        (["ok", 1], "a number in row 1"),
        ([1, "ok"], "text in row 1"),
        ([[1], 2], "row 1, but a list before it. Nest every row equally deep"),
        ([[1], [[2]]], "a list in row 1"),
        ([{"a": 1}], "dict in row 0"),
        ([1, 2**64], "row 1 that does not fit 64 bits"),
        ({"a": ([1], [None])}, r"`x\['a'\]\[1\]`"),
        (_endless(), "nested more than 32 deep"),
    ],
)
def test_bad_input_names_the_row(value, match):
    with pytest.raises((TypeError, ValueError), match=match):
        echo(value)


@pytest.mark.needs("tensorflow")
def test_a_lone_surrogate_never_reaches_tensorflow():
    with pytest.raises(ValueError, match="lone surrogate in row 1"):
        preproc.tf_preprocessing_function(lambda text: text)([["ok"], ["\ud800"]])


@pytest.mark.needs("pyarrow")
class TestArrowBuffers:
    def strings(self, offsets, data, shift=0):
        import pyarrow as pa

        buffer = pa.py_buffer(bytes(shift) + np.array(offsets, np.int32).tobytes())[shift:]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, buffer, pa.py_buffer(data)])

    def test_misaligned_offsets(self):
        text = to_portable(self.strings([0, 1, 3], b"abc", shift=1), "x", raw_text=True)
        assert isinstance(text, Utf8)
        assert text.offsets.flags.aligned
        assert text.to_array().tolist() == ["a", "bc"]

    def test_falling_offsets(self):
        with pytest.raises(ValueError, match="`x` is a damaged Arrow array"):
            echo(self.strings([0, 3, 1, 3], b"abc"))

    def test_a_view_that_points_past_its_buffer(self):
        import pyarrow as pa

        array = pa.array(["long enough to be kept out of line"], pa.string_view())
        ctypes.c_int32.from_address(array.buffers()[1].address + 12).value = 2**30  # The view's offset.
        with pytest.raises(ValueError, match="`x` is a damaged Arrow array"):
            echo(array)

    def test_invalid_utf8(self):
        with pytest.raises(ValueError, match="invalid UTF-8 in row 1"):
            echo(self.strings([0, 1, 2], b"a\xff"))


def test_a_list_of_ragged_arrays():
    assert echo([preproc.Ragged([1, 2], [0, 0, 2])]) == [[[], [1, 2]]]


def test_a_missing_keras_backend_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "keras.py").write_text("raise ModuleNotFoundError(name='tensorflow')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "keras", raising=False)
    monkeypatch.setattr("preproc.arrays.frameworks._imported", {})
    with pytest.raises(ImportError, match=r"backend tensorflow is not installed\. Set KERAS_BACKEND"):
        require("keras", "This")


def test_raw_text_stays_the_callers_list():
    text = to_portable(TEXT, "x", raw_text=True)
    assert isinstance(text, TextList)
    assert text.rows is TEXT


def test_a_missing_package_names_the_remedy():
    with pytest.raises(ImportError, match=r"This needs not_installed, .* pip install not_installed"):
        require("not_installed.part", "This")
