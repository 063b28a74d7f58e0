"""Writes the files of the current format version, which every later release must open.

Run `python -m tests.stored.write` once on each Keras backend when the version rises. Old folders stay.
"""

import json
import lzma
import pickle
from pathlib import Path

import preproc
from preproc.decorator.step import FORMAT_VERSION
from tests.conformance import plain
from tests.every_step import IDS, TEXTS, every_step

ROWS = [[5, 6, 7], [8, 0, 0]]


def as_json(result):
    return json.loads(json.dumps(plain(result)))


def model_with_layers():
    """A model with a branch that takes text, and one that takes ids and has weights."""
    import keras

    layers = {name: make for name, (make, _) in every_step(preproc.layers).items()}
    text, ids = keras.Input((), dtype="string"), keras.Input((None,), dtype="int32")
    packed = preproc.layers.StartEndPacker(4, start_value=1)(ids)
    vectors = keras.layers.Embedding(9, 1, keras.initializers.Constant([[n] for n in range(0, 90, 10)]))(
        packed
    )
    outputs = {name: layers[name]()(text) for name in ("BytePairTokenizer", "CausalLMPreprocessor")}
    return keras.Model([text, ids], outputs | {"vectors": vectors})


def model_results(model):
    """What each branch gives. Keras runs a whole model on text on TensorFlow alone."""
    import keras
    import numpy as np

    results = {type(layer).__name__: layer for layer in model.layers if hasattr(layer, "step")}
    results = {name: layer(IDS if name == "StartEndPacker" else TEXTS) for name, layer in results.items()}
    vectors = keras.Model(model.inputs[1], model.output["vectors"]).predict(np.array(ROWS), verbose=0)
    return as_json(results | {"vectors": vectors})


def write(folder):
    import keras

    folder.mkdir(exist_ok=True)
    steps = {name: make() for name, (make, _) in every_step().items()}
    configs = {name: step.get_config() for name, step in steps.items()}
    (folder / "configs.json.xz").write_bytes(lzma.compress(json.dumps(configs).encode()))
    (folder / "steps.pickle.xz").write_bytes(lzma.compress(pickle.dumps(steps)))
    model = model_with_layers()
    model.save(folder / f"{keras.config.backend()}.keras")
    results = {name: as_json(steps[name](batch)) for name, (_, batch) in every_step().items()}
    lines = (
        f'"{name}": {json.dumps(value)}' for name, value in {**results, "model": model_results(model)}.items()
    )
    (folder / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(Path(__file__).with_name(f"v{FORMAT_VERSION}"))
