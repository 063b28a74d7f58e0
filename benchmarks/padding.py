"""Padding and masking beside the collators of transformers, and packing documents into full rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import preproc
from benchmarks.collating import LENGTH, ROWS
from benchmarks.corpus import Corpus
from benchmarks.features import BERT, GPT2, in_batches
from benchmarks.harness import LIMIT, OURS, Row, race

ENVIRONMENT = "frameworks"

_PEER = "transformers"
_PACKED_LENGTH, _DOCUMENTS = 512, 1_000_000


def rows(corpus: Corpus) -> Iterator[Row]:
    texts = next(iter(corpus.values()))
    yield from _beside_transformers(texts[: 100 * ROWS])
    with preproc.use_backend("numpy"):
        yield from _packing(texts)


def _beside_transformers(texts: list[str]) -> Iterator[Row]:
    import transformers

    reference = transformers.AutoTokenizer.from_pretrained(BERT)
    columns = reference(texts, truncation=True, max_length=LENGTH)
    encoded = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    bare = [{"input_ids": row["input_ids"]} for row in encoded]
    labelled = [row | {"labels": row["input_ids"]} for row in encoded]
    collator = preproc.PaddingCollator(return_padding_mask=True, keys="transformers")
    cases = [
        ("ids", bare, transformers.DataCollatorWithPadding),
        ("ids, types and mask", encoded, transformers.DataCollatorWithPadding),
        ("ids, types, mask and labels", labelled, transformers.DataCollatorForTokenClassification),
    ]
    for backend, tensors in ("torch", "pt"), ("numpy", "np"):
        with preproc.use_backend(backend):
            for name, examples, theirs in cases:
                contenders = {OURS: collator, _PEER: theirs(reference, return_tensors=tensors)}
                seconds = race(contenders, in_batches(examples, ROWS), comparable=_values)
                yield Row(f"PaddingCollator, {ROWS} rows of {name}, to {backend}", seconds, goal=5)

    masker = transformers.DataCollatorForLanguageModeling(reference)
    tokenizer = preproc.load_tokenizer(BERT)
    contenders = {
        OURS: preproc.MaskedLMPreprocessor(tokenizer, LENGTH, keys="transformers", pad_to_multiple_of=1),
        _PEER: lambda batch: masker([reference(text, truncation=True, max_length=LENGTH) for text in batch]),
    }
    with preproc.use_backend("torch"):
        seconds = race(contenders, in_batches(texts, ROWS), comparable=lambda x: x["attention_mask"].tolist())
    yield Row(f"MaskedLMPreprocessor, {ROWS} texts, to torch", seconds)


def _values(batch: Any) -> dict[str, Any]:
    return {name: array.tolist() for name, array in batch.items()}


def _packing(texts: list[str]) -> Iterator[Row]:
    documents = preproc.load_tokenizer(GPT2, add_eos=True)(texts)
    lengths = np.array([len(document) for document in documents])
    for how, batches in (
        ("at once", lambda rows: [preproc.pack_sequences(rows, _PACKED_LENGTH)]),
        ("as a stream", lambda rows: list(preproc.pack_sequences(iter(rows), _PACKED_LENGTH, batch_size=32))),
    ):
        cells = sum(batch["token_ids"].size for batch in batches(documents))
        name = f"best fit of {len(texts):,} lists {how}, with {1 - lengths.sum() / cells:.2%} padding"
        yield Row(name, race({OURS: batches}, [documents] * 4))

    lengths = np.random.default_rng(0).choice(lengths, _DOCUMENTS)
    million = preproc.Ragged.from_row_lengths(np.ones(lengths.sum(), np.int32), lengths)
    for strategy in "best_fit", "concat":
        contenders = {
            OURS: lambda rows, strategy=strategy: len(preproc.pack_sequences(rows, _PACKED_LENGTH, strategy)),
            LIMIT: lambda rows: len([rows.values.copy() for _ in range(4)]),  # The result has four arrays.
        }
        name = f"{strategy} of a million documents, {lengths.sum() / 1e6:.0f} million tokens"
        yield Row(name, race(contenders, [million] * 4))
