"""`check`: runs a step in every mode, and reports where the results part."""

import copy
import functools
import importlib.util
import inspect
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from preproc.arrays import ops
from preproc.arrays.frameworks import require
from preproc.arrays.inputs import to_portable
from preproc.arrays.outputs import to_backend, to_tensorflow
from preproc.arrays.ragged import Ragged, map_values
from preproc.arrays.structure import leaves, map_leaves, map_named, with_leaves
from preproc.decorator.backends import BACKENDS, use_backend
from preproc.decorator.context import Examples, inside
from preproc.decorator.tf_internals import skip_autograph
from preproc.tools.comparing import (
    Difference,
    Parts,
    batch_difference,
    brief,
    has_rows,
    parts,
    ranks,
    row_difference,
)
from preproc.tools.export import export_saved_model
from preproc.tools.report import Outcome, Report

AWKWARD_TEXTS = (
    "",
    " ",
    "  two  spaces\tand a tab ",
    "line\r\nbreaks\n\n",
    "Straße İstanbul ΟΔΟΣ",
    "é and e\u0301",
    "no\xa0break zero\u200bwidth",
    "中文、日本語と한국어",
    "مرحبا नमस्ते",
    "👩\u200d👩\u200d👧 🇩🇪",
    "a\0b\0",
    "ﬁ ² … ＡＢ",
    "[CLS] </s> <|endoftext|>",
    "long" * 60,
)


class _NotRun(Exception):
    """A mode that cannot run here, or that does not apply to the step."""


def check(
    step: Callable[..., Any], examples: Any, *, awkward: bool = True, raise_on_failure: bool = False
) -> Report:
    """Runs `step` in every mode, and compares each result with the eager one in NumPy.

    The modes are each installed backend, `tf.data` batched and per row, a SavedModel and a pickled copy.

    Args:
        step: A step, a layer or any function of a batch. If it needs several arguments, pass a tuple.
        examples: A batch: a list, array or column, a tuple or dict of them, or a list of row dicts.
        awkward: Whether to try an empty batch too, and for text `AWKWARD_TEXTS`.
        raise_on_failure: Whether to raise an `AssertionError` with the report if a mode fails.

    Returns:
        A report that displays as a table, and has `ok`, `failures` and `not_run`.

    >>> report = preproc.check(preproc.StartEndPacker(4, start_value=1), [[5, 6], [7]])
    >>> report.ok
    True
    >>> print(report)
    mode                   result   row  detail
    eager on numpy         ok
    ...
    """
    with use_backend("numpy"):
        report = Report(list(_Checker(step, *_batch(examples, awkward)).outcomes(awkward)))
    if raise_on_failure and not report.ok:
        raise AssertionError(f"The step does not give the same results everywhere.\n{report}")
    return report


def _batch(examples: Any, awkward: bool) -> tuple[Any, int]:
    """The examples as lists and NumPy arrays, followed by the awkward texts, and the number of rows."""
    if isinstance(examples, (str, bytes)):
        examples = [examples]
    if isinstance(examples, list) and examples and isinstance(examples[0], Mapping):
        examples = {key: [row[key] for row in examples] for key in examples[0]}
    batch = to_backend(examples, "examples", "numpy")
    counts = {len(leaf) if isinstance(leaf, list) or np.ndim(leaf) else 0 for leaf in leaves(batch)}
    if len(counts) != 1 or counts == {0} or any(isinstance(leaf, str) for leaf in leaves(batch)):
        raise ValueError("`examples` must be a batch of at least one row, with as many rows in each column.")
    (count,) = counts
    if not (awkward and any(isinstance(leaf[0], str) for leaf in leaves(batch))):
        return batch, count

    def extended(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return leaf[[*range(count), *[0] * len(AWKWARD_TEXTS)]]
        return leaf + (list(AWKWARD_TEXTS) if isinstance(leaf[0], str) else leaf[:1] * len(AWKWARD_TEXTS))

    return map_leaves(extended, batch), count + len(AWKWARD_TEXTS)


class _Checker:
    """Each mode is a method that returns the first difference, or raises."""

    def __init__(self, step: Callable[..., Any], batch: Any, count: int) -> None:
        self.step, self.batch, self.count = step, batch, count
        self.portable = map_named(to_portable, batch, "examples")
        self.expected: Parts = {}
        self.unpacks = isinstance(batch, tuple) and _needs_several_arguments(step)

    def outcomes(self, awkward: bool) -> Iterator[Outcome]:
        modes: dict[str, Callable[[], Difference | None]] = {
            "eager on numpy": self.reference,
            "called again": self.again,
            **{f"eager on {name}": functools.partial(self.on_backend, name) for name in BACKENDS[1:]},
            "eager, per row": self.per_row,
            "tf.data, batched": self.dataset_batched,
            "tf.data, per row": self.dataset_per_row,
            "SavedModel": self.saved_model,
            "pickled": self.pickled,
            **({"empty batch": self.empty} if awkward else {}),
        }
        blocked = ""
        for mode, run in modes.items():
            outcome = Outcome(mode, "not run", detail=blocked) if blocked else self._outcome(mode, run)
            if outcome.status != "ok" and run in (self.reference, self.again):
                blocked = "there is no one eager result to compare with"
            yield outcome

    def _outcome(self, mode: str, run: Callable[[], Difference | None]) -> Outcome:
        try:
            difference = run()
        except Exception as error:
            if _prevents_running(error):
                return Outcome(mode, "not run", detail=_message(error))
            difference = _raised(None, error)
        if difference is None:
            return Outcome(mode, "ok")
        row, detail = difference
        if row is not None:
            example = map_leaves(lambda leaf: np.asarray(leaf[row], object).tolist(), self.batch)
            detail = f"for {brief(example)}, {detail}"
        return Outcome(mode, "FAILED", row, detail)

    def call(self, batch: Any, row: Any = None, step: Callable[..., Any] | None = None) -> Any:
        """The result for a batch, or for the example `row`. Seeded steps draw by the examples' numbers."""
        indices = ops.arange(_count(batch)) if row is None else ops.reshape(ops.cast(row, "int64"), [1])
        with inside(examples=Examples(0, indices)):
            return (self.step if step is None else step)(*(batch if self.unpacks else [batch]))

    def rows(self, start: int, stop: int) -> Any:
        return to_backend(
            map_leaves(lambda array: _rows(array, start, stop), self.portable), "examples", "numpy"
        )

    def row(self, index: int) -> Any:
        row = map_leaves(lambda array: _first_row(_rows(array, index, index + 1)), self.portable)
        return to_backend(row, "examples", "numpy")

    def _compare(self, run: Callable[[Any], Any], narrowed: bool = False) -> Difference | None:
        """Compares the result for the whole batch. After an error, it looks for the row that causes it."""
        try:
            return batch_difference(parts(run(copy.deepcopy(self.batch))), self.expected, narrowed=narrowed)
        except Exception as error:
            if _prevents_running(error):
                raise
            failing = [row for row in range(self.count) if _fails(run, self.rows(row, row + 1))]
            return _raised(failing[0] if 0 < len(failing) < self.count else None, error)

    def _compare_rows(self, results: Iterator[Any]) -> Difference | None:
        for row in range(self.count):
            try:
                result = parts(next(results))
            except Exception as error:
                return _raised(row, error)
            if difference := row_difference(result, self.expected, row):
                return difference
        return None

    def reference(self) -> Difference | None:
        given = copy.deepcopy(self.batch)
        try:
            self.expected = parts(self.call(given))
        except Exception:
            return self._compare(self.call)
        changed = batch_difference(parts(given), parts(self.batch))
        return changed and Difference(changed.row, "the step wrote to its input")

    def again(self) -> Difference | None:
        difference = self._compare(self.call)
        return difference and Difference(difference.row, f"{difference.detail}. Is it random, with no seed?")

    def on_backend(self, name: str) -> Difference | None:
        _installed(name)
        with use_backend(name):
            return self._compare(self.call, narrowed=name == "jax")

    def _takes_one_row(self) -> bool:
        if not has_rows(self.expected, self.count):
            raise _NotRun("the result has no row for each example")
        try:
            single = parts(self.call(self.row(0), 0))
        except Exception:
            return False
        # Python code that is meant for a list of texts takes one text for a list of characters.
        return ranks(single) != ranks(self.expected)

    def per_row(self) -> Difference | None:
        """Shows a row's result depending on its neighbours. A step for batches alone gets batches of one."""
        if self._takes_one_row():
            return self._compare_rows(self.call(self.row(row), row) for row in range(self.count))
        results = (self.call(self.rows(row, row + 1), row) for row in range(self.count))
        return self._compare_rows(map_leaves(lambda leaf: leaf[0], result) for result in results)

    def _tensors(self, batch: Any) -> Any:
        """Rows as tensors. Empty ones take the dtype of the whole batch, which lists do not show."""

        def typed(rows: Any, whole: Any) -> Any:
            return map_values(lambda values: values.astype(whole.dtype), to_portable(rows, "examples"))

        arrays = with_leaves(batch, map(typed, leaves(batch), leaves(self.portable)))
        return map_named(to_tensorflow, arrays, "examples")

    def _specs(self, tf: Any) -> Any:
        """The specs of a batch of any size."""
        dataset = tf.data.Dataset.from_tensor_slices(self._tensors(self.batch))
        return dataset.batch(2).element_spec

    def dataset_batched(self) -> Difference | None:
        tf = _installed("tensorflow")
        return self._compare(self._in_dataset(tf))

    def _in_dataset(self, tf: Any) -> Callable[[Any], Any]:
        """A function that sends one batch through `map`, which is traced once for batches of any size."""
        pending: list[Any] = []
        source = tf.data.Dataset.from_generator(lambda: iter(pending), output_signature=self._specs(tf))
        mapped = source.map(lambda *nest: self.call(nest if isinstance(self.batch, tuple) else nest[0]))

        def run(batch: Any) -> Any:
            pending[:] = [self._tensors(batch)]
            return next(iter(mapped))

        return run

    def dataset_per_row(self) -> Difference | None:
        tf = _installed("tensorflow")
        if not self._takes_one_row():
            raise _NotRun("the step takes batches alone, eagerly too")
        rows = tf.data.Dataset.from_tensor_slices(self._tensors(self.batch)).enumerate()
        return self._compare_rows(iter(rows.map(lambda row, example: self.call(example, row))))

    def saved_model(self) -> Difference | None:
        tf = _installed("tensorflow")
        with tempfile.TemporaryDirectory() as path:
            export_saved_model(self.call, path, [self._specs(tf)])
            loaded = tf.saved_model.load(path)
            return self._compare(lambda batch: loaded.serve(self._tensors(batch)))

    def pickled(self) -> Difference | None:
        step = self.step
        if "<" in getattr(step, "__qualname__", ""):
            raise _NotRun("pickle cannot name a lambda or a local function")
        # pickle cannot name a local class either, but a deep copy keeps and restores the same state.
        is_local = "<" in type(step).__qualname__
        twin = copy.deepcopy(step) if is_local else pickle.loads(pickle.dumps(step))
        return self._compare(functools.partial(self.call, step=twin))

    def empty(self) -> Difference | None:
        nothing = self.rows(0, 0)
        expected = parts(self.call(nothing))
        if importlib.util.find_spec("tensorflow") is None:
            return None
        return batch_difference(parts(self._in_dataset(_installed("tensorflow"))(nothing)), expected)


def _rows(array: Any, start: int, stop: int) -> Any:
    if not isinstance(array, Ragged):
        return array[start:stop].copy()
    splits = array.row_splits[start : stop + 1]
    return Ragged(_rows(array.values, splits[0], splits[-1]), splits - splits[0])


def _first_row(array: Any) -> Any:
    return array.values if isinstance(array, Ragged) else array[0, ...]


@skip_autograph
def _count(batch: Any) -> Any:
    first = leaves(batch)[0]
    if isinstance(first, list):
        return len(first)
    return first.nrows() if hasattr(first, "row_splits") else ops.size(first)


def _needs_several_arguments(step: Callable[..., Any]) -> bool:
    """Whether `step` is a function of `(x, y)`, as `tf.data` would call it, and not of one tuple."""
    try:
        inspect.signature(getattr(step, "call", step)).bind(None)
    except (TypeError, ValueError):
        return True
    return False


def _installed(module: str) -> Any:
    if importlib.util.find_spec(module) is None:
        raise _NotRun(f"{module} is not installed")
    return require(module, "check")


def _fails(run: Callable[[Any], Any], batch: Any) -> bool:
    try:
        run(batch)
    except Exception:
        return True
    return False


def _prevents_running(error: Exception) -> bool:
    """Whether the error is a missing package, or the decorator's refusal of a Python body in a graph."""
    return isinstance(error, (_NotRun, ImportError)) or 'is written_in="python", ' in str(error)


def _raised(row: int | None, error: Exception) -> Difference:
    return Difference(row, f"it raised {type(error).__name__}: {_message(error)}")


def _message(error: Exception) -> str:
    """The message on one line, without the call stacks and node names that TensorFlow adds."""
    text = re.sub(r"(?s)^.*\n\s*\n\s+\w+(Error|Exception): ", "", str(error))
    text = re.sub(r"Unable to save function .*:|\{\{.*?\}\}|\[\[.*?\]\]+ \[Op:.*", "", text)
    text = " ".join(text.split())
    return text if len(text) <= 240 else f"{text[:240]}..."
