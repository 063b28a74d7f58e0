"""Tokenizers in `tf.data.map`, one batch at a time, beside KerasHub's.

Results are dropped inside the pipeline, since fetching one into Python takes longer than tokenizing a row. The
limit is the same pipeline with a map that only measures its strings.
"""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "kerashub"

MODELS = {
    "WordPiece": ("google-bert/bert-base-uncased", "vocab.txt"),
    "BPE": ("openai-community/gpt2", "tokenizer.json"),
    "Unigram": ("google-t5/t5-small", "spiece.model"),
}
PEER = "KerasHub"
CALLBACK = "callback"
ROUNDS = 7
# For each number of rows a call: the goal, and the most calls in a round.
SIZES = {1: (1, 256), 32: (None, 16), 256: (2, 4)}

Steps = dict[str, Callable[[Any], Any]]


def rows(corpus: Corpus) -> Iterator[Row]:
    import tensorflow as tf
    from huggingface_hub import hf_hub_download

    first = next(iter(corpus))
    for family, (model, file) in MODELS.items():
        path = Path(hf_hub_download(model, file))
        ours = preproc.load_tokenizer(model if family == "WordPiece" else path)
        steps = {OURS: ours, PEER: _peer(family, path)}
        yield Row(f"{family}, trace and first batch", _first_batch(steps, corpus[first][:64]))
        steps |= {CALLBACK: _callback(ours), LIMIT: tf.strings.length}
        # The last size, which has the firm goal, takes its rows first. No row comes twice.
        unused = {source: texts[64:] for source, texts in corpus.items()}
        for size, (goal, calls) in reversed(SIZES.items()):
            calls = max(1, min(calls, *(len(texts) // ((ROUNDS + 1) * size) for texts in unused.values())))
            rounds = min(ROUNDS + 1, *(len(texts) // (2 * calls * size) for texts in unused.values()))
            count = rounds * calls * size
            taken = {source: texts[:count] for source, texts in unused.items()}
            unused = {source: texts[count:] for source, texts in unused.items()}
            every = [text for texts in taken.values() for text in texts]
            pipelines = {name: _pipeline(step, every, size, calls) for name, step in steps.items()}
            for source, texts in taken.items():
                seconds = {name: total / calls for name, total in race(pipelines, range(rounds)).items()}
                name = f"{family}, {source}, {size} rows" if size > 1 else f"{family}, {source}, per row"
                callback, nbytes = seconds.pop(CALLBACK), len("".join(texts).encode()) / count * size
                yield Row(name, seconds, nbytes, goal)
                if source == first:
                    yield Row(
                        f'{name}, engine through written_in="python"', seconds | {OURS: callback}, nbytes
                    )


def _peer(family: str, path: Path) -> Any:
    from keras_hub import tokenizers

    if family == "WordPiece":
        vocabulary = path.read_text("utf-8").split("\n")[:-1]
        return tokenizers.WordPieceTokenizer(vocabulary, lowercase=True, strip_accents=True)
    if family == "BPE":
        model = json.loads(path.read_bytes())["model"]
        return tokenizers.BytePairTokenizer(model["vocab"], model["merges"])
    return tokenizers.SentencePieceTokenizer(path.read_bytes())


def _callback(tokenizer: Any) -> Callable[[Any], Any]:
    import tensorflow as tf

    def step(text: Any) -> Any:
        signature = (
            tf.RaggedTensorSpec([None, None], tf.int32)
            if text.shape.rank
            else tf.TensorSpec([None], tf.int32)
        )
        return preproc.tf_preprocessing_function(
            lambda text: tokenizer(text), written_in="python", output_signature=signature
        )(text)

    return step


def _first_batch(steps: Steps, texts: list[str]) -> dict[str, float]:
    """The seconds from `map` to its first result, which is checked against the engine's."""
    import tensorflow as tf

    expected, seconds = steps[OURS](texts), {}
    for name, step in steps.items():
        start = time.perf_counter()
        found = next(iter(tf.data.Dataset.from_tensors(texts).map(step))).to_list()
        seconds[name] = time.perf_counter() - start
        # KerasHub splits some punctuation and whitespace otherwise than the models do.
        same = np.mean([a == b for a, b in zip(found, expected, strict=True)])
        if same < (1 if name == OURS else 0.25):
            raise AssertionError(f"{name} agrees with the engine on only {same:.0%} of the rows")
    return seconds


def _pipeline(step: Callable[[Any], Any], texts: list[str], size: int, calls: int) -> Callable[[Any], Any]:
    """A function that maps the next `calls` batches. Nothing runs ahead, into another contender's turn."""
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    dataset = tf.data.Dataset.from_tensor_slices(
        np.array(texts, object).reshape(-1, size) if size > 1 else texts
    )
    batches = iter(dataset.map(step).shard(calls, calls - 1).with_options(options))
    return lambda _: next(batches)
