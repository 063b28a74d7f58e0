"""Every example in a docstring runs, and every public name has one."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest

import preproc
from tests.pages import DOCTEST_OPTIONS
from tests.promises import optional_imports, promised

_NEEDED_TO_IMPORT = {
    "preproc.layers": ["keras"],
    "preproc.tokenizers.graph": ["tensorflow", "tensorflow_text"],
}


def _module_names(package):
    yield package.__name__
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if promised(*_NEEDED_TO_IMPORT.get(found.name, [])):
            yield from _module_names(importlib.import_module(found.name)) if found.ispkg else [found.name]


def _doctests():
    for name in _module_names(preproc):
        for test in doctest.DocTestFinder().find(importlib.import_module(name)):
            if test.examples:
                needs = optional_imports("".join(example.source for example in test.examples))
                yield pytest.param(test, id=test.name, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize("test", list(_doctests()))
def test_docstring(test, request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    test.globs = {"preproc": preproc, "np": np}
    runner = doctest.DocTestRunner(optionflags=DOCTEST_OPTIONS)
    assert runner.run(test).failed == 0


@pytest.mark.parametrize("name", preproc.__all__)
def test_public_name_has_an_example(name):
    assert ">>>" in getattr(preproc, name).__doc__
