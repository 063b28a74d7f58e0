"""The layers' tests run on the backend that Keras has, and follow it."""

import pytest

import preproc


@pytest.fixture(autouse=True)
def keras(numpy_by_default):
    import keras

    preproc.set_backend(None)
    return keras
