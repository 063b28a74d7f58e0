"""Array primitives with a NumPy and a TF form, for steps that are written once.

Each function runs in TF if an argument is a TF tensor, and in NumPy if not. Both forms give the same values
and dtypes. Sizes and indices are int64, and dtypes are named by strings. Arithmetic, comparisons, `&`, `|`,
`~` and slicing work on both kinds of array as they are, but TF does not mix dtypes: `cast` first.

>>> @preproc.tf_preprocessing_function(written_in="portable")
... def clip(ids):
...     return ids.with_values(preproc.ops.minimum(ids.values, 6))
>>> clip([[5, 9], [7]])
[[5, 6], [6]]
"""

from preproc.arrays.ops.arithmetic import all, checked, cumsum, equal, hash, max, maximum, minimum, sum, where
from preproc.arrays.ops.forms import tensorflow_for
from preproc.arrays.ops.indexing import (
    boolean_mask,
    isin,
    nonzero,
    pad,
    padding_mask,
    put,
    ranges,
    repeat,
    searchsorted,
    sort,
    splits_from_lengths,
    take,
    take_ranges,
)
from preproc.arrays.ops.shapes import (
    arange,
    asarray,
    broadcast_to,
    cast,
    concatenate,
    dtype,
    full,
    rank,
    reshape,
    size,
    stack,
)

__all__ = [
    "all",
    "arange",
    "asarray",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "checked",
    "concatenate",
    "cumsum",
    "dtype",
    "equal",
    "full",
    "hash",
    "isin",
    "max",
    "maximum",
    "minimum",
    "nonzero",
    "pad",
    "padding_mask",
    "put",
    "ranges",
    "rank",
    "repeat",
    "reshape",
    "searchsorted",
    "size",
    "sort",
    "splits_from_lengths",
    "stack",
    "sum",
    "take",
    "take_ranges",
    "tensorflow_for",
    "where",
]
