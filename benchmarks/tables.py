"""Tables to `tf.data` in shuffled batches of 64 rows, beside the tables' own converters: the time a batch."""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

import preproc
from benchmarks.adapters import BATCH_SIZE, FEATURES, idle_dataset, in_child, per_batch
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race
from tests.data.loopback import isolated

ENVIRONMENT = "frameworks"

BERT, BATCHES, ROUNDS = "google-bert/bert-base-uncased", 800, 3
_BERT_COLUMNS = ["input_ids", "attention_mask"]


def rows(corpus: Corpus) -> Iterator[Row]:
    import datasets
    import transformers

    datasets.disable_progress_bars()
    texts, tokenizer = next(iter(corpus.values())), transformers.AutoTokenizer.from_pretrained(BERT)
    with tempfile.TemporaryDirectory() as folder:
        dense = _on_disk(_dense_table(), Path(folder, "dense"))
        yield Row("a dataset of 32 floats a row", _beside_datasets(dense, ["x"]), goal=10)
        ids = tokenizer(texts[:4096], truncation=True, max_length=128)["input_ids"]
        ids = list(islice(cycle(ids), BATCHES * BATCH_SIZE))
        tokens = {"input_ids": ids, "attention_mask": [[1] * len(row) for row in ids]}
        ragged = _on_disk(tokens | {"labels": np.arange(len(ids)) % 2}, Path(folder, "ragged"))
        theirs = transformers.DataCollatorWithPadding(tokenizer, return_tensors="np")
        seconds = _beside_datasets(ragged, _BERT_COLUMNS, preproc.PaddingCollator(), theirs)
        yield Row("a dataset of token ids, padded by each side's collator", seconds, goal=10)
    yield Row("raw text to BERT batches, from a new pipeline", _raw_text(texts, tokenizer, theirs), goal=10)
    yield Row(
        "a Ray dataset of 32 floats a row", in_child(isolated(sys.executable, "-m", __spec__.name)), goal=5
    )


def _dense_table() -> dict[str, np.ndarray]:
    count = BATCHES * BATCH_SIZE
    return {"x": np.random.default_rng(0).random((count, FEATURES), np.float32), "labels": np.arange(count)}


def _on_disk(columns: dict[str, Any], folder: Path) -> Any:
    import datasets

    datasets.Dataset.from_dict(columns).save_to_disk(folder)
    return datasets.load_from_disk(folder)


def _first_batch(*contenders: Any) -> Any:
    """Ours, if all the datasets begin with the same values."""
    import tensorflow as tf

    batches = [next(iter(dataset)) for dataset in contenders]
    ours, theirs = ([tensor.numpy().tolist() for tensor in tf.nest.flatten(batch)] for batch in batches)
    if ours != theirs:
        raise AssertionError(f"The peer and {OURS} give different batches")
    return batches[0]


def _beside_datasets(
    dataset: Any, columns: list[str], ours: Any = None, theirs: Any = None
) -> dict[str, float]:
    def both(shuffle: bool) -> tuple[Any, Any]:
        options = {"batch_size": BATCH_SIZE, "shuffle": shuffle}
        return (
            preproc.to_tf_dataset(dataset, columns, "labels", collate_fn=ours, **options),
            dataset.to_tf_dataset(columns=columns, label_cols="labels", collate_fn=theirs, **options),
        )

    batches = len(dataset) // BATCH_SIZE
    idle, (mine, peer) = idle_dataset(_first_batch(*both(shuffle=False)), batches), both(shuffle=True)
    return per_batch({OURS: lambda: mine, "datasets": lambda: peer, LIMIT: lambda: idle}, batches, ROUNDS)


def _raw_text(texts: list[str], tokenizer: Any, collator: Any) -> dict[str, float]:
    """Each side builds its pipeline and makes one pass, over text that it has not seen."""
    import datasets

    preprocessor = preproc.TextPreprocessor(
        preproc.load_tokenizer(BERT), 128, keys="transformers", pad_to_multiple_of=1
    )

    def ours(dataset: Any, shuffle: bool = True) -> Any:
        options = {"batch_size": BATCH_SIZE, "shuffle": shuffle}
        return preproc.to_tf_dataset(dataset, "text", "labels", transform=preprocessor, **options)

    def theirs(dataset: Any, shuffle: bool = True) -> Any:
        mapped = dataset.map(
            lambda batch: tokenizer(batch["text"], truncation=True, max_length=128), batched=True
        )
        columns = [*_BERT_COLUMNS, "token_type_ids"]
        return mapped.to_tf_dataset(BATCH_SIZE, columns, shuffle, collator, label_cols="labels")

    whole = datasets.Dataset.from_dict({"text": texts, "labels": np.arange(len(texts)) % 2})
    warm_up = min(1024, len(texts) // 4)
    size = min((len(texts) - warm_up) // 2, BATCHES * BATCH_SIZE // 2)
    parts = [
        whole.select(range(*ends)) for ends in pairwise([0, warm_up, warm_up + size, warm_up + 2 * size])
    ]
    _first_batch(ours(parts[0], shuffle=False), theirs(parts[0], shuffle=False))
    calls = {
        OURS: lambda part: sum(1 for _ in ours(part)),
        "datasets": lambda part: sum(1 for _ in theirs(part)),
    }
    return {name: seconds * BATCH_SIZE / size for name, seconds in race(calls, parts, comparable=int).items()}


def _beside_ray() -> dict[str, float]:
    import ray

    ray.init("local", num_cpus=2, include_dashboard=False, log_to_driver=False)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars, context.execution_options.preserve_order = False, True
    x = _dense_table()["x"]
    numbers = ray.data.range(len(x), override_num_blocks=4)
    dataset = numbers.map_batches(lambda batch: {"x": x[batch["id"]], "labels": batch["id"]}).materialize()

    def both(buffer: int | None) -> tuple[Any, Any]:
        return (
            preproc.to_tf_dataset(dataset, "x", "labels", batch_size=BATCH_SIZE, shuffle=bool(buffer)),
            dataset.to_tf("x", "labels", batch_size=BATCH_SIZE, local_shuffle_buffer_size=buffer),
        )

    idle, (mine, peer) = idle_dataset(_first_batch(*both(None)), BATCHES), both(10_000)
    return per_batch({OURS: lambda: mine, "Ray": lambda: peer, LIMIT: lambda: idle}, BATCHES, ROUNDS)


if __name__ == "__main__":
    print(json.dumps(_beside_ray()))
