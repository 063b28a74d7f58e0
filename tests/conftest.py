"""What all tests share: the `needs` marker, the `backend` fixture and seeded property tests."""

import importlib.util
import os

import hypothesis
import pytest

import preproc
from tests.promises import promised, promised_backends

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
pytest.register_assert_rewrite("tests.conformance")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.too_slow, hypothesis.HealthCheck.function_scoped_fixture],
)
hypothesis.settings.load_profile("seeded")


def _needs(item):
    return [module for marker in item.iter_markers("needs") for module in marker.args]


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not promised(*_needs(item))])
    items[:] = [item for item in items if promised(*_needs(item))]


def pytest_runtest_setup(item):
    for module in _needs(item):
        if importlib.util.find_spec(module.partition(".")[0]) is None:
            pytest.fail(f"{module} is promised but not installed. See tests/promises.py.", pytrace=False)


@pytest.fixture(autouse=True)
def numpy_by_default():
    """Keeps results from depending on whether an earlier test imported Keras."""
    preproc.set_backend("numpy")
    yield
    preproc.set_backend(None)


@pytest.fixture(params=promised_backends())
def backend(request, numpy_by_default):
    """Runs the test once on each promised backend, and names it."""
    preproc.set_backend(request.param)
    return request.param


@pytest.fixture(scope="session")
def tokenizer(pytestconfig):
    """The small WordPiece tokenizer that ships with the project."""
    return preproc.load_tokenizer(pytestconfig.rootpath / "tokenizers" / "python-docs")
