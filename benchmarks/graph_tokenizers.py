"""Tokenizers in `tf.data.map`, with its default options, beside KerasHub's.

Results are dropped inside the pipeline, since fetching one into Python takes longer than tokenizing a row.
The limit is the same pipeline with a map that only measures its strings.
"""

import functools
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
ROUNDS = 6
# For each number of rows a call: the goal, and the most calls in a round.
SIZES = {256: (2, 8), 32: (None, 24), 1: (1, 256)}

Steps = dict[str, Callable[[Any], Any]]


def rows(corpus: Corpus) -> Iterator[Row]:
    import tensorflow as tf
    from huggingface_hub import hf_hub_download

    first = next(iter(corpus))
    for family, (model, file) in MODELS.items():
        path = Path(hf_hub_download(model, file))
        ours = preproc.load_tokenizer(model if family == "WordPiece" else path)
        steps = {OURS: ours, PEER: _peer(family, path), CALLBACK: _callback(ours)}
        seconds = _first_batch(steps, corpus[first][:64])
        yield Row(f"{family}, trace and first batch", {name: seconds[name] for name in (OURS, PEER)})
        steps[LIMIT] = tf.strings.length
        unused = {source: texts[64:] for source, texts in corpus.items()}
        for size, (goal, calls) in SIZES.items():
            # No row comes twice, since KerasHub caches words. A size takes at most half of what is left.
            spare = min(map(len, unused.values())) // (2 * size)
            if spare < 2:
                continue
            # KerasHub's BPE takes up to a second a batch.
            rounds, calls = min(ROUNDS, spare), max(1, min(calls // (1 + (family == "BPE")), spare // ROUNDS))
            pipelines = {name: _pipeline(step, size, calls) for name, step in steps.items()}
            for source, texts in unused.items():
                taken, unused[source] = texts[: rounds * calls * size], texts[rounds * calls * size :]
                shares = list(tf.reshape(taken, [rounds, calls, size] if size > 1 else [rounds, calls]))
                seconds = {name: total / calls for name, total in race(pipelines, shares).items()}
                name = f"{family}, {source}, {f'{size} rows' if size > 1 else 'per row'}"
                callback, nbytes = seconds.pop(CALLBACK), len("".join(taken).encode()) / (rounds * calls)
                yield Row(name, seconds, nbytes, goal)
                if source == first:
                    name += ', engine through written_in="python"'
                    yield Row(name, seconds | {OURS: callback}, nbytes)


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

    decorate = functools.partial(preproc.tf_preprocessing_function, written_in="python")
    by_rank = [
        decorate(lambda text: tokenizer(text), output_signature=signature)
        for signature in (tf.TensorSpec([None], tf.int32), tf.RaggedTensorSpec([None, None], tf.int32))
    ]
    return lambda text: by_rank[text.shape.rank](text)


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
        if same < (0.5 if name == PEER else 1):
            raise AssertionError(f"{name} agrees with the engine on only {same:.0%} of the rows")
    return seconds


def _pipeline(step: Callable[[Any], Any], size: int, calls: int) -> Callable[[Any], Any]:
    """A function that maps `calls` batches. They come through a queue, so none runs in another's turn."""
    import tensorflow as tf

    queue = tf.queue.FIFOQueue(1, tf.string, [(calls, size) if size > 1 else (calls,)])
    slices = tf.data.Dataset.from_tensor_slices
    source = tf.data.Dataset.counter().flat_map(lambda turn: slices(queue.dequeue()))
    results = iter(source.map(step).shard(calls, calls - 1))
    return lambda batches: (queue.enqueue(batches), next(results))
