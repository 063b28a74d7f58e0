"""The base class of steps: configs, pickles and `repr`."""

import copy
import json
import pickle

import pytest

import preproc
from preproc.decorator.step import FORMAT_VERSION, Step


class Base(Step):
    def __init__(self, size=1, words=None):
        self.size, self.words = size, words


class Outer(Base):
    def __init__(self, inner, **options):
        super().__init__(**options)
        self.inner = inner


STEP = Outer(Base(words={"step": 0, "arguments": 1}), size=2)


@pytest.mark.parametrize(
    "twin",
    [
        copy.deepcopy,
        lambda step: pickle.loads(pickle.dumps(step)),
        lambda step: Outer.from_config(json.loads(json.dumps(step.get_config()))),
        lambda step: step.replace(),
    ],
)
def test_every_argument_is_kept(twin):
    assert twin(STEP).get_config() == STEP.get_config()


def test_replace_leaves_the_step_alone():
    assert (STEP.replace(size=5).size, STEP.size) == (5, 2)


def test_setting_an_argument_takes_effect_or_is_refused():
    tokenizer = preproc.ByteTokenizer()
    tokenizer.sequence_length = 3
    assert tokenizer("a").tolist() == [97, 0, 0]
    with pytest.raises(ValueError, match="sequence_length"):
        tokenizer.sequence_length = -1
    assert tokenizer.sequence_length == 3


def test_repr_shows_what_is_off_its_default_and_stays_short():
    assert repr(Outer(Base(), size=2)) == "Outer(inner=Base(), size=2)"
    assert len(repr(Base(words=["word"] * 10_000))) < 100


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(ValueError, match=f"Base was stored in format version {FORMAT_VERSION + 1}"):
        Base.from_config({"format_version": FORMAT_VERSION + 1, "added_later": 1})


def test_a_config_imports_nothing():
    with pytest.raises(ValueError, match=r"unknown class 'this\.Step'"):
        Outer.from_config({"inner": {"step": "this.Step", "arguments": {}}})
