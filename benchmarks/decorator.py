"""What the decorator and the Keras wrapper add to a call, beside KerasHub's, and the time to import."""

import os
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "kerashub"

_RESULT = np.zeros((32, 128), np.int32)


def rows(corpus: Corpus) -> Iterator[Row]:
    yield Row(
        "import preproc",
        race({OURS: lambda _: _python("import preproc"), LIMIT: lambda _: _python("import numpy")}, range(6)),
    )
    bare = float(_python("import benchmarks.decorator as suite; print(suite.overhead())"))
    yield Row("decorator's own time, no framework loaded", {OURS: bare})
    yield from _tensorflow_bodies(next(iter(corpus.values())))
    with preproc.use_backend("numpy"):
        loaded = overhead()
    yield Row("decorator's own time, TensorFlow loaded", {OURS: loaded})


def _python(code: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def overhead() -> float:
    """The seconds that the decorator adds to a call with one array in and one out."""

    def body(ids: np.ndarray) -> np.ndarray:
        return _RESULT

    step = preproc.tf_preprocessing_function(body, written_in="portable")
    seconds = race({OURS: step, LIMIT: body}, [_RESULT] * 50_000, rounds=50)
    return seconds[OURS] - seconds[LIMIT]


def _tensorflow_bodies(texts: list[str]) -> Iterator[Row]:
    import keras
    from keras_hub.src.layers.preprocessing.preprocessing_layer import PreprocessingLayer
    from keras_hub.src.utils.tensor_utils import preprocessing_function

    # The body does nothing, so that all the time is the decorator's.
    def call(self: object, x: object) -> object:
        return x

    def contenders(ours: type, theirs: type) -> dict[str, object]:
        return {
            OURS: type(
                "Ours",
                (ours,),
                {"__call__" if ours is object else "call": preproc.tf_preprocessing_function(call)},
            )(),
            "KerasHub": type(
                "Theirs",
                (theirs,),
                {"__call__" if theirs is object else "call": preprocessing_function(call)},
            )(),
        }

    def as_lists(result: object) -> object:
        return result if isinstance(result, list) else keras.ops.convert_to_numpy(result).tolist()

    functions, layers = (
        contenders(object, object),
        contenders(preproc.layers.PreprocessingLayer, PreprocessingLayer),
    )
    ids = [[hash(word) % 30_000 for word in text.split()] for text in texts[:4096]]
    cases = [
        ("ragged lists of ids", functions, ids, 32, 10),
        ("ragged lists of ids", functions, ids, 1024, 10),
        ("ragged lists of words", functions, [text.split() for text in texts[:4096]], 32, 10),
        ("equally long lists of ids", functions, [(row * 50)[:50] for row in ids if row], 32, 10),
        ("a list of texts", functions, texts[:4096], 32, None),
        ("ragged lists of ids, as a layer", layers, ids, 32, 10),
    ]
    for name, steps, examples, size, goal in cases:
        batches = [examples[start : start + size] for start in range(0, len(examples) - size + 1, size)][:64]
        yield Row(f"TF body on {name}, {size:,} rows", race(steps, batches, comparable=as_lists), goal=goal)
