"""Arrow arrays as NumPy arrays and `Ragged`, read from their buffers."""

import sys
from typing import Any

import numpy as np

from preproc.arrays.ragged import Ragged
from preproc.arrays.text import Utf8, bad_text, text_array


def from_arrow(array: Any, name: str, *, raw_text: bool = False) -> Any:
    """Converts an Arrow array, chunked or not. With `raw_text`, a text column stays in its buffers."""
    pa = sys.modules["pyarrow"]
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else _joined(pa, array)
    return _convert(pa, array, name, raw_text, lambda index: index)


def _joined(pa: Any, chunked: Any) -> Any:
    # 32-bit offsets overflow when the chunks add up to more than 2 GiB.
    wide = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(chunked.type)
    return (chunked.cast(wide) if wide else chunked).combine_chunks()


def _convert(pa: Any, array: Any, name: str, raw_text: bool, row: Any) -> Any:
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        values = _convert(pa, array.storage, name, raw_text, row)
        return array.to_numpy_ndarray() if isinstance(kind, pa.FixedShapeTensorType) else values
    if types.is_dictionary(kind):
        return _convert(pa, array.dictionary_decode(), name, raw_text, row)
    if array.null_count:
        raise bad_text(name, row(array.is_null().index(True).as_py()), None)
    if types.is_null(kind):
        return np.zeros(0, np.int32)
    if types.is_struct(kind):
        fields = zip(kind, array.flatten(), strict=True)
        return {f.name: _convert(pa, child, f"{name}[{f.name!r}]", raw_text, row) for f, child in fields}
    if types.is_fixed_size_list(kind):
        width = kind.list_size
        values = _convert(pa, array.flatten(), name, False, lambda index: row(index // width))
        if isinstance(values, np.ndarray):
            return values.reshape(len(array), width, *values.shape[1:])
        return _in_rows(values, np.arange(len(array) + 1) * width)
    if types.is_list(kind) or types.is_large_list(kind):
        offsets = _offsets(array, types.is_large_list(kind), len(array.values), name)
        splits = offsets - offsets[0]
        inner = array.values[offsets[0] : offsets[-1]]
        values = _convert(pa, inner, name, False, lambda i: row(int(np.searchsorted(splits, i, "right")) - 1))
        return _in_rows(values, splits)
    if types.is_string_view(kind) or types.is_binary_view(kind) or types.is_fixed_size_binary(kind):
        return _convert(pa, _copied_text(pa, array, name), name, raw_text, row)
    large = types.is_large_string(kind) or types.is_large_binary(kind)
    if large or types.is_string(kind) or types.is_binary(kind):
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
        text = Utf8(data, _offsets(array, large, len(data), name))
        return text if raw_text else _strings(array, text)
    values = array.to_numpy(zero_copy_only=False)
    if values.dtype == object:
        raise TypeError(f"`{name}` has the Arrow type {kind}. Cast it to numbers, text or lists of them.")
    return values


def _copied_text(pa: Any, array: Any, name: str) -> Any:
    """Text of another layout as offsets and data. Arrow's cast trusts each view to point into its buffers."""
    try:
        (array.cast(pa.binary_view()) if array.type == pa.string_view() else array).validate(full=True)
    except pa.ArrowException as error:
        raise ValueError(f"`{name}` is a damaged Arrow array: {error}") from None
    return array.cast(pa.large_binary())


def _in_rows(values: Any, splits: np.ndarray) -> Any:
    if isinstance(values, dict):
        return {key: _in_rows(field, splits) for key, field in values.items()}
    return Ragged.unchecked(values, splits)


def _strings(array: Any, text: Utf8) -> np.ndarray:
    try:
        rows = array.to_numpy(zero_copy_only=False)
    except sys.modules["pyarrow"].ArrowException:  # A string array that holds invalid UTF-8.
        return text.to_array()
    return text_array(rows.tolist()) if len(rows) and isinstance(rows[0], bytes) else rows


def _offsets(array: Any, large: bool, limit: int, name: str) -> np.ndarray:
    """An aligned int64 copy of the offsets, checked because kernels trust them."""
    if not len(array):
        return np.zeros(1, np.int64)
    dtype = np.dtype(np.int64 if large else np.int32)
    offsets = np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * dtype.itemsize)
    offsets = offsets.astype(np.int64)
    if offsets[0] < 0 or offsets[-1] > limit or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"`{name}` is a damaged Arrow array: its offsets fall, or point outside its data.")
    return offsets
