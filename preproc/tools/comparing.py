"""Finding the first place where two results of a step differ."""

import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_backend
from preproc.arrays.structure import map_named

_short = reprlib.Repr()
_short.maxstring, _short.maxlist, _short.maxother = 50, 12, 50
brief = _short.repr

Parts = dict[str, Any]
"""The leaves of a result by their path: NumPy arrays, and lists for ragged rows and text."""


class Difference(NamedTuple):
    """How a result differs, and in which row if in one."""

    row: int | None
    detail: str


def parts(result: Any) -> Parts:
    """A result of any mode in the form in which results are compared. It shares no memory with the result."""
    found: Parts = {}
    map_named(lambda leaf, path: found.update({path: leaf}), to_backend(result, "result", "numpy"), "result")
    return {path: leaf.copy() if isinstance(leaf, np.ndarray) else leaf for path, leaf in found.items()}


def has_rows(result: Parts, count: int) -> bool:
    """Whether each part of a batch's result has one row for each of `count` examples."""
    return all(isinstance(part := _plain(leaf), list) and len(part) == count for leaf in result.values())


def ranks(result: Parts) -> list[int]:
    """The number of axes of each part."""
    return [len(getattr(to_portable(leaf, path), "shape", ())) for path, leaf in result.items()]


def batch_difference(found: Parts, expected: Parts, *, narrowed: bool = False) -> Difference | None:
    """Compares the results for one batch. JAX may have `narrowed` 64-bit numbers."""
    if detail := _type_difference(found, expected, narrowed):
        return Difference(None, detail)
    differences = []
    for path in expected:
        ours, theirs = _plain(found[path]), _plain(expected[path])
        if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            if (row := _first_unequal(ours, theirs)) is not None:
                differences.append(Difference(row, _value_difference(path, ours[row], theirs[row])))
        elif not _same(ours, theirs):
            return Difference(None, _value_difference(path, ours, theirs))
        if not differences and (shape := getattr(found[path], "shape", None)) != getattr(
            expected[path], "shape", None
        ):
            return Difference(None, f"{path} has the shape {shape}, not {expected[path].shape}")
    return min(differences, default=None)


def row_difference(found: Parts, expected: Parts, row: int) -> Difference | None:
    """Compares the result for one example with its row of a batch, which may have more padding."""
    if found.keys() != expected.keys():
        return Difference(row, f"the result has {list(found)}, not {list(expected)}")
    for path, batch in expected.items():
        ours, theirs = _plain(found[path]), _plain(batch[row])
        is_dense = isinstance(batch, np.ndarray)
        if is_dense and (detail := _type_difference({path: np.asarray(found[path])}, {path: batch}, False)):
            return Difference(row, detail)
        if not (_same(ours, theirs) or (is_dense and _is_padded(ours, theirs))):
            return Difference(row, _value_difference(path, ours, theirs))
    return None


def _type_difference(found: Parts, expected: Parts, narrowed: bool) -> str | None:
    if found.keys() != expected.keys():
        return f"the result has {list(found)}, not {list(expected)}"
    for path in expected:
        ours, theirs = _type(found[path]), _type(expected[path])
        if ours != theirs and not (narrowed and ours == theirs.replace("64", "32")):
            return f"{path} is {ours}, not {theirs}"
    return None


def _type(leaf: Any) -> str:
    if isinstance(leaf, (np.ndarray, np.generic)):
        return f"dense {leaf.dtype}"
    return "ragged or text" if isinstance(leaf, list) else type(leaf).__name__


def _value_difference(path: str, ours: Any, theirs: Any) -> str:
    # Long rows are shown from where they part.
    if isinstance(ours, (list, str)) and isinstance(theirs, type(ours)):
        start = _first_unequal(ours, theirs)
        if (start := min(len(ours), len(theirs)) if start is None else start) >= 10:
            path, ours, theirs = f"{path} from position {start}", ours[start:], theirs[start:]
    return f"{path} is {brief(ours)}, not {brief(theirs)}"


def _plain(leaf: Any) -> Any:
    return leaf.tolist() if isinstance(leaf, (np.ndarray, np.generic)) else leaf


def _first_unequal(ours: Any, theirs: Any) -> int | None:
    return next((index for index, same in enumerate(map(_same, ours, theirs)) if not same), None)


def _same(ours: Any, theirs: Any) -> bool:
    """Equality, but for the rounding in which NumPy's and TF's floats differ."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-5, abs_tol=1e-7) or (ours != ours and theirs != theirs)
    return type(ours) is type(theirs) and bool(ours == theirs)


def _is_padded(short: Any, long: Any) -> bool:
    """Whether `long` is `short` with one value repeated before it or after it."""
    if not (isinstance(short, list) and isinstance(long, list) and len(short) < len(long)):
        return False
    extra = len(long) - len(short)
    cuts = (long[: len(short)], long[len(short) :]), (long[extra:], long[:extra])
    return any(_same(short, kept) and padding == padding[:1] * extra for kept, padding in cuts)
