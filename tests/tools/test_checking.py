"""`check` passes sound steps, and finds the fault in steps that are broken on purpose."""

import itertools
import threading

import numpy as np
import pytest

import preproc
from preproc.tools.checking import AWKWARD_TEXTS
from tests.decorator import steps
from tests.decorator.steps import portable
from tests.promises import promised

IDS = [[5, 6, 7], [8], []]
MASKER = preproc.MaskedLMMaskGenerator(50, 0.5, 1, 2, seed=3)
python = preproc.tf_preprocessing_function(written_in="python")


def masked_with_labels(ids, labels):
    return MASKER(ids), steps.echo(labels)


def modes(outcomes):
    return {outcome.mode for outcome in outcomes}


@pytest.mark.parametrize(
    ("step", "examples"),
    [
        (preproc.StartEndPacker(None, start_value=1, padding_side="left"), IDS),
        (MASKER, IDS),
        (preproc.PaddingCollator(pad_values={"ids": 0}), [{"ids": [1], "y": 0.5}, {"ids": [2, 3], "y": 1.0}]),
        (steps.echo, (["a", "b"], np.arange(2))),
        (masked_with_labels, (IDS, [0, 1, 0])),
    ],
    ids=["packer", "masker", "collator", "echo", "a seeded step within a function of x and y"],
)
def test_sound_steps_pass_every_mode_that_can_run(step, examples):
    report = preproc.check(step, examples, raise_on_failure=True)
    assert report
    for outcome in report.not_run:
        assert not promised(outcome.detail.removesuffix(" is not installed")) or "per row" in outcome.mode


@pytest.mark.needs("tensorflow")
def test_twins_that_part_on_awkward_text():
    import tensorflow as tf

    @portable
    def lower(text):
        return tf.strings.lower(text) if tf.is_tensor(text) else np.vectorize(str.lower, [object])(text)

    report = preproc.check(lower, ["Fine"])
    assert modes(report.failures) == {"tf.data, batched", "tf.data, per row", "SavedModel"}
    assert {AWKWARD_TEXTS[failure.row - 1] for failure in report.failures} == {"Straße İstanbul ΟΔΟΣ"}
    assert preproc.check(lower, ["Fine"], awkward=False).ok


@pytest.mark.needs("tensorflow")
def test_a_dtype_that_differs_in_a_graph():
    step = portable(lambda x: x if isinstance(x, np.ndarray) else preproc.ops.cast(x, "int64"))
    assert "result is dense int64, not dense int32" in preproc.check(step, [1, 2]).failures[0].detail


@pytest.mark.needs("tensorflow")
def test_a_python_body_is_sound_but_has_no_saved_model():
    report = preproc.check(steps.code_points(), ["a"])
    assert report.ok
    assert (
        "cannot hold Python code"
        in {outcome.mode: outcome.detail for outcome in report.not_run}["SavedModel"]
    )


def test_a_result_that_depends_on_the_other_rows():
    report = preproc.check(python(lambda x: x - x.min(initial=9)), [1, 1, 2])
    assert [(failure.mode, failure.row) for failure in report.failures] == [("eager, per row", 2)]


def test_a_crash_on_one_row():
    report = preproc.check(python(lambda texts: [text[0] for text in texts]), ["a", "b"])
    assert report.failures == [
        ("eager on numpy", "FAILED", 2, "for '', it raised IndexError: string index out of range")
    ]
    with pytest.raises(AssertionError, match="IndexError"):
        preproc.check(python(lambda texts: [text[0] for text in texts]), ["a"], raise_on_failure=True)


def test_a_crash_on_an_empty_batch():
    assert "empty batch" in modes(preproc.check(python(lambda x: x + 0 * x.max()), [1]).failures)


def test_a_step_that_writes_to_its_input():
    (failure,) = preproc.check(portable(lambda x: x.__iadd__(1)), np.arange(2)).failures
    assert "wrote to its input" in failure.detail


def test_a_step_that_keeps_state():
    calls = itertools.count()
    assert modes(preproc.check(python(lambda x: x + next(calls)), [1]).failures) == {"called again"}


class Forgetful:
    def __init__(self, amount=0):
        self.amount = amount

    def __reduce__(self):
        return Forgetful, ()

    @python
    def __call__(self, x):
        return x + self.amount


class Locked(Forgetful):
    def __reduce__(self):
        return Locked, (threading.Lock(),)


@pytest.mark.parametrize("step", [Forgetful(1), Locked(1)], ids=["loses an option", "cannot be pickled"])
def test_a_step_that_pickling_breaks(step):
    assert modes(preproc.check(step, [1]).failures) == {"pickled"}


def test_the_report_keeps_text_as_text():
    def step(texts):
        raise ValueError("<script>\x1b[2J")

    report = preproc.check(step, ["a"])
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in repr(report) + report._repr_html_()
    assert repr(report).splitlines()[0].split() == ["mode", "result", "row", "detail"]


@pytest.mark.parametrize("examples", [[], 3, (["a"], [1, 2])], ids=repr)
def test_examples_must_be_a_batch(examples):
    with pytest.raises(ValueError, match="`examples` must be a batch"):
        preproc.check(steps.echo, examples)
