"""What the decorator and the Keras wrapper add to a call, beside KerasHub's, and the time to import.

Each body returns its input, so all the time is the decorator's. For lists, the limit is unpickling them.
"""

import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "kerashub"

_IDS = np.zeros((32, 128), np.int32)


def rows(corpus: Corpus) -> Iterator[Row]:
    imports = {OURS: lambda _: _python("import preproc"), LIMIT: lambda _: _python("import numpy")}
    yield Row("start Python and import preproc", race(imports, range(8)))
    bare = float(_python("import benchmarks.decorator as suite; print(suite.overhead())"))
    yield Row("decorator's own time, portable body, no framework loaded", {OURS: bare})

    import tensorflow as tf

    with preproc.use_backend("numpy"):
        portable = overhead()
    with preproc.use_backend("tensorflow"):
        on_tensors = overhead("tensorflow", tf.constant(_IDS))
    yield Row("decorator's own time, portable body, TensorFlow loaded", {OURS: portable})
    yield Row("decorator's own time, TF body on a tensor", {OURS: on_tensors})
    yield from _on_lists(next(iter(corpus.values()))[:4096])


def _python(code: str) -> str:
    """Runs `code` as an installed program would run: with no backend chosen, and with cached bytecode."""
    unset = ("KERAS_BACKEND", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)


def _call(self: object, x: Any) -> Any:
    return x


def overhead(written_in: Any = "portable", array: Any = _IDS) -> float:
    """The seconds that the decorator adds to a call with one array in and one out."""

    def body(ids: Any) -> Any:
        return ids

    step = preproc.tf_preprocessing_function(body, written_in=written_in)
    seconds = race({OURS: step, LIMIT: body}, [array] * 50_000, rounds=50)
    return seconds[OURS] - seconds[LIMIT]


def _instance(base: type, decorator: Callable[..., Any]) -> Any:
    return type("Echo", (base,), {"__call__" if base is object else "call": decorator(_call)})()


def _on_lists(texts: list[str]) -> Iterator[Row]:
    from keras_hub.src.layers.preprocessing.preprocessing_layer import PreprocessingLayer
    from keras_hub.src.utils.tensor_utils import preprocessing_function

    functions = {
        OURS: _instance(object, preproc.tf_preprocessing_function),
        "KerasHub": _instance(object, preprocessing_function),
    }
    layers = {
        OURS: _instance(preproc.layers.PreprocessingLayer, preproc.tf_preprocessing_function),
        "KerasHub": _instance(PreprocessingLayer, preprocessing_function),
    }
    words = [text.split() for text in texts]
    ids = [[zlib.crc32(word.encode()) % 30_000 for word in row] for row in words]
    even = [(row * 50)[:50] for row in ids if row]
    for name, steps, examples, size, goal in [
        ("ragged lists of ids", functions, ids, 32, 10),
        ("ragged lists of ids", functions, ids, 1024, 10),
        ("ragged lists of words", functions, words, 32, 10),
        ("equally long lists of ids (KerasHub returns a tensor)", functions, even, 32, 10),
        ("a list of texts", functions, texts, 32, None),
        ("ragged lists of ids, as a layer", layers, ids, 32, 10),
        ("ragged lists of words, as a layer", layers, words, 32, 10),
        ("equally long lists of ids, as a layer", layers, even, 32, 10),
    ]:
        batches = [examples[start : start + size] for start in range(0, len(examples) - size + 1, size)][:64]
        pickled = {id(batch): pickle.dumps(batch) for batch in batches}
        limit = {LIMIT: lambda batch, pickled=pickled: pickle.loads(pickled[id(batch)])}
        seconds = race(steps | limit, batches, comparable=_as_lists)
        yield Row(f"TF body on {name}, {size:,} rows", seconds, goal=goal)


def _as_lists(result: Any) -> Any:
    return result if isinstance(result, list) else np.asarray(result).tolist()
