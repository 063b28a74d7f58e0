"""Any array, column or list in its portable form: a NumPy array or a `Ragged` of them."""

import sys
from typing import Any, NoReturn

import numpy as np

from preproc.arrays.arrow import from_arrow
from preproc.arrays.frameworks import is_instance, require
from preproc.arrays.lists import from_list
from preproc.arrays.ragged import Ragged, map_values, native, row_of
from preproc.arrays.structure import map_named
from preproc.arrays.text import TextList, Utf8, bad_text, text_array


def to_portable(value: Any, name: str, raw_text: bool = False) -> Any:
    """Converts one array. A table becomes a dict of columns, and what is no array comes back as it is.

    Text becomes an array of objects. With `raw_text`, a flat batch of text may stay a `TextList` or `Utf8`,
    which spares a tokenizer the Python object for each row.
    """
    if isinstance(value, np.ndarray):
        return _from_numpy(value, name)
    if isinstance(value, list):
        if raw_text and value and isinstance(value[0], (str, bytes)):
            return TextList(value)
        return from_list(value, name)
    if isinstance(value, Ragged):
        return value
    if isinstance(value, (str, bytes)):
        return text_array([value]).reshape(())
    if isinstance(value, (int, float, np.generic)):
        return from_list([value], name).reshape(())  # type: ignore[union-attr]
    if isinstance(value, range):
        return from_list(list(value), name)
    if isinstance(value, TextList):
        return value if raw_text else from_list(value.rows, name)
    if isinstance(value, Utf8):
        return value if raw_text else value.to_array()
    if (convert := _converter_by_type.get(type(value))) is None:
        found = (convert for module, classes, convert in _CONVERTERS if is_instance(value, module, *classes))
        if (convert := next(found, None)) is None:
            return value
        _converter_by_type[type(value)] = convert
    return convert(value, name, raw_text)


def to_tokenizer_input(nest: Any, name: str) -> Any:
    """`to_portable` with `raw_text` over a nest, by the shortest way for one text or a list of them."""
    if type(nest) is list and nest and type(nest[0]) is str:
        return TextList(nest)
    if type(nest) is str:
        return np.array(nest, object)
    return map_named(lambda leaf, path: to_portable(leaf, path, True), nest, name)


def _from_numpy(array: np.ndarray, name: str) -> Any:
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            raise bad_text(name, row_of(array, int(np.ma.getmaskarray(array).argmax())), None)
        array = np.asarray(array)
    if array.dtype.kind not in "OUST":
        return native(array)
    items = array.ravel().tolist()
    kinds = set(map(type, items))
    if kinds <= {str}:
        return array.astype(object, copy=False)
    if all(issubclass(kind, (str, bytes)) for kind in kinds):
        return text_array(items).reshape(array.shape)
    if not array.ndim:
        return to_portable(items[0], name) if items[0] is not None else from_list(items, name)
    # Rows of arrays or lists are ragged. A grid of numbers keeps its shape.
    converted = from_list(array.tolist(), name, narrow=False)
    if isinstance(converted, Ragged) and len(converted.shape) == array.ndim:
        return converted.flat_values.reshape(array.shape)
    return converted


def tensorflow_arrays(tensor: Any, name: str) -> np.ndarray | Ragged:
    """The values of an eager TF tensor, with text still as bytes."""
    if hasattr(type(tensor), "row_splits"):  # A dense tensor is slow to say that it has none.
        values = tensorflow_arrays(tensor.values, name)
        splits = tensor.row_splits.numpy().astype(np.int64, copy=False)
        # TF builds ragged tensors with `validate=False` too, and kernels trust the splits.
        if not splits.size or splits[0] or splits[-1] != len(values) or (splits[1:] < splits[:-1]).any():
            raise ValueError(f"`{name}` has `row_splits` that do not rise from 0 to the number of values.")
        return Ragged.unchecked(values, splits)
    values = tensor.numpy()
    return np.asarray(values, object if isinstance(values, bytes) else None)


def _from_tensorflow(tensor: Any, name: str, raw_text: bool) -> Any:
    array = tensorflow_arrays(tensor, name)
    if not array.dtype.hasobject:
        return array
    return map_values(lambda values: text_array(values.ravel().tolist()).reshape(values.shape), array)


def _from_torch(tensor: Any, name: str, raw_text: bool) -> Any:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        return from_list(list(tensor.unbind()), name)
    if tensor.layout != torch.strided:
        return tensor
    if tensor.dtype == torch.bfloat16:
        import ml_dtypes

        return tensor.detach().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def _from_jax(array: Any, name: str, raw_text: bool) -> Any:
    if is_instance(array, "jax.core", "Tracer"):
        raise TypeError(
            f"`{name}` is being traced by JAX, but preprocessing runs on the host and needs its values. "
            "Call the step outside jax.jit, vmap and grad, and pass its result in."
        )
    return np.asarray(array)


def _from_pandas(column: Any, name: str, raw_text: bool) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_numpy(column.to_numpy(), name)
    if (missing := np.asarray(column.isna())).any():
        raise bad_text(name, int(missing.argmax()), None)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return from_arrow(sys.modules["pyarrow"].array(column), name, raw_text=raw_text)
    return _from_numpy(np.asarray(column), name)


def _from_polars(column: Any, name: str, raw_text: bool) -> Any:
    if column.dtype.is_nested():
        require("pyarrow", "Reading a nested polars column")
    if "pyarrow" in sys.modules:
        return from_arrow(column.to_arrow(), name, raw_text=raw_text)
    if column.null_count():
        raise bad_text(name, column.is_null().arg_max(), None)
    return _from_numpy(column.to_numpy(), name)


def _from_table(table: Any, name: str, raw_text: bool) -> dict[str, Any]:
    columns = table.column_names if hasattr(table, "column_names") else table.columns
    return {column: to_portable(table[column], f"{name}[{column!r}]", raw_text) for column in columns}


def _from_keras(tensor: Any, name: str, raw_text: bool) -> NoReturn:
    raise TypeError(
        f"`{name}` is a symbolic Keras tensor, which has no values. In a functional model, use the step from "
        "preproc.layers, or call yours from a preproc.layers.PreprocessingLayer."
    )


_converter_by_type: dict[type, Any] = {}
_CONVERTERS: tuple[tuple[str, tuple[str, ...], Any], ...] = (
    ("tensorflow", ("Tensor", "RaggedTensor", "Variable"), _from_tensorflow),
    ("torch", ("Tensor",), _from_torch),
    ("jax", ("Array",), _from_jax),
    ("keras", ("KerasTensor",), _from_keras),
    ("pyarrow", ("Array", "ChunkedArray"), lambda array, name, raw: from_arrow(array, name, raw_text=raw)),
    ("pyarrow", ("Scalar",), lambda scalar, name, raw: to_portable(scalar.as_py(), name)),
    ("pyarrow", ("Table", "RecordBatch"), _from_table),
    ("pandas", ("Series", "Index"), _from_pandas),
    ("pandas.api.extensions", ("ExtensionArray",), _from_pandas),
    ("pandas", ("DataFrame",), _from_table),
    ("polars", ("Series",), _from_polars),
    ("polars", ("DataFrame",), _from_table),
    ("datasets", ("Column",), lambda column, name, raw: to_portable(column[:], name, raw)),
    ("datasets", ("IterableColumn",), lambda column, name, raw: to_portable(list(column), name, raw)),
)
