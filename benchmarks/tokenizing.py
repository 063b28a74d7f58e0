"""Eager tokenizers beside gigatoken, tokie and tokenizers 1.0, each through its fastest call.

Every row loads each contender anew, so all caches start empty, and then passes over the corpus once.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "rust"

MODELS = {
    "WordPiece": "google-bert/bert-base-uncased",
    "BPE": "openai-community/gpt2",
    "Unigram": "google-t5/t5-small",
    "Unigram XLM-R": "FacebookAI/xlm-roberta-base",
}
LENGTH = 128
_SCRIPTS = {"Chinese": "[\u4e00-\u9fff]", "Russian": "[\u0400-\u04ff]"}
_PLAIN = {"add_special_tokens": False}

Calls = dict[str, Callable[[Any], Any]]


def rows(corpus: Corpus) -> Iterator[Row]:
    first = next(iter(corpus))
    for family, model in MODELS.items():
        for source, texts in (corpus | by_script(corpus)).items():
            if family == "Unigram XLM-R" and source in (first, "code"):
                continue
            for size in (32, 1024):
                yield measure(
                    f"{family}, {source}, {size} rows, padded", padded(model), batches(texts, size), 2
                )
        if family == "Unigram XLM-R":
            continue
        texts, name = corpus[first], f"{family}, {first}"
        yield measure(f"{name}, one short text", single(model), [text[:60] for text in texts[:20_000]], 1)
        for size in (32, 1024):
            yield measure(f"{name}, {size} rows, lists", lists(model), batches(texts, size), 1)
        yield arrow(f"{name}, 1024 rows of Arrow, padded", model, batches(texts, 1024))
        document = "\n\n".join(texts)
        yield measure(f"{name}, one document", single(model), [document[-(10**5) :], document[: 10**7]], 1)
        for size in (32, 1024):
            yield detokenize(f"{name}, {size} rows, detokenize", model, batches(texts[:20_000], size))


def by_script(corpus: Corpus) -> Corpus:
    """The rows that are mostly Chinese, and mostly Russian, where there are enough to time."""
    texts = [text for source in corpus.values() for text in source if not text.isascii()]
    found = {
        script: [text for text in texts if 4 * len(re.findall(letters, text)) > len(text)]
        for script, letters in _SCRIPTS.items()
    }
    return {script: texts for script, texts in found.items() if len(texts) > 1100}


def batches(texts: list[str], size: int) -> list[list[str]]:
    """A small batch to warm up on, then whole batches of the rest."""
    return [texts[:32], *(texts[start : start + size] for start in range(32, len(texts) - size + 1, size))]


def measure(name: str, calls: Calls, inputs: list[Any], goal: float) -> Row:
    _check_agreement(calls, inputs[0])
    size = np.mean([len("".join(value).encode()) for value in inputs[1:]])
    return Row(name, race(calls, inputs), size, goal)


def _check_agreement(calls: Calls, batch: Any) -> None:
    """Peers break Unigram's ties in their own ways, so a few rows may differ."""
    results = {name: _id_rows(call(batch), isinstance(batch, str)) for name, call in calls.items()}
    for name, found in results.items():
        same = np.mean([a == b for a, b in zip(found, results[OURS], strict=True)])
        if same < 0.8 and len(found) > 1:
            raise AssertionError(f"{name} agrees with {OURS} on only {same:.0%} of the rows")


def _id_rows(result: Any, is_one: bool) -> list[list[int]]:
    if isinstance(result, tuple):  # the ids, padded or flat, and their lengths
        ids, lengths = result
        result = ids if ids.ndim == 2 else np.split(ids, np.cumsum(lengths[:-1], dtype=np.int64))
    rows = [getattr(row, "ids", row) for row in ([result] if is_one else result)]
    return [np.trim_zeros(np.asarray(row), "b").tolist() for row in rows]


def _load(model: str, **options: Any) -> tuple[Any, Any, Any, Any]:
    """Ours, tokie, tokenizers and, for BPE, gigatoken."""
    import gigatoken
    import tokenizers
    import tokie
    from huggingface_hub import hf_hub_download

    path = hf_hub_download(model, "tokenizer.json")
    ours = preproc.load_tokenizer(path, **options)
    giga = gigatoken.Tokenizer(path) if isinstance(ours, preproc.BytePairTokenizer) else None
    return ours, tokie.Tokenizer.from_json(path), tokenizers.Tokenizer.from_file(path).compile(), giga


def padded(model: str) -> Calls:
    """tokie's fastest call truncates but does not pad, which favours it."""
    import tokenizers

    ours, fast, compiled, giga = _load(model, sequence_length=LENGTH, pad_value=0)
    fast.enable_truncation(LENGTH)
    shape = {"padding": tokenizers.Padding(length=LENGTH), "truncation": tokenizers.Truncation(LENGTH)}
    calls = {
        OURS: ours,
        "tokie": lambda batch: fast.encode_batch_flat(batch, False),
        "tokenizers": lambda batch: compiled.encode_batch(batch, **_PLAIN, **shape),
    }
    return calls | (
        {"gigatoken": lambda batch: giga.encode_batch_padded(batch, 0, LENGTH, True, True)} if giga else {}
    )


def lists(model: str) -> Calls:
    ours, fast, compiled, giga = _load(model)
    calls = {
        OURS: ours,
        "tokie": lambda batch: [row.ids for row in fast.encode_batch(batch, False)],
        "tokenizers": lambda batch: [row.ids for row in compiled.encode_batch(batch, **_PLAIN)],
    }
    return calls | ({"gigatoken": giga.encode_batch_list} if giga else {})


def single(model: str) -> Calls:
    ours, fast, compiled, giga = _load(model)
    calls = {
        OURS: ours,
        "tokie": lambda text: (
            fast.encode(text, False).ids if len(text) < 1000 else fast.encode_batch_flat([text], False)[0]
        ),
        "tokenizers": lambda text: compiled.encode(text, add_special_tokens=False).ids,
    }
    return calls | ({"gigatoken": giga.encode} if giga else {})


def arrow(name: str, model: str, inputs: list[list[str]]) -> Row:
    """The peers take no Arrow array, so they get the same text as a list, made beforehand."""
    import pyarrow

    columns = {id(batch): pyarrow.array(batch) for batch in inputs}
    calls = padded(model)
    ours = calls[OURS]
    return measure(name, calls | {OURS: lambda batch: ours(columns[id(batch)])}, inputs, 2)


def detokenize(name: str, model: str, inputs: list[list[str]]) -> Row:
    """From lists of ids. The limit is reading each id once."""
    ours, _, compiled, _ = _load(model)
    calls = {
        OURS: ours.detokenize,
        "tokenizers": lambda batch: [compiled.decode(row) for row in batch],
        LIMIT: lambda batch: list(map(sum, batch)),
    }
    size = np.mean([len("".join(batch).encode()) for batch in inputs[1:]])
    return Row(name, race(calls, list(map(ours, inputs)), comparable=list), size, 2)
