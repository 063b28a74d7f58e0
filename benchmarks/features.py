"""Each public step with the kind of row that it takes, for the suites that sweep over all of them."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import preproc
from benchmarks.corpus import Corpus
from preproc.arrays.outputs import to_tensorflow
from preproc.arrays.structure import map_named
from preproc.collators.columns import as_columns

BERT, GPT2, T5 = "google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"


class Feature(NamedTuple):
    """A step, and how to make a row of its input from a text. A dense result can be fed to a model."""

    name: str
    step: Callable[[Any], Any]
    row: Callable[[str], Any] = str
    is_dense: bool = True


def features(length: int | None) -> list[Feature]:
    """The steps, with `length` as their `sequence_length`. Each tokenizer has a cache of its own."""
    bert = preproc.load_tokenizer(BERT)

    def ids(text: str) -> list[int]:
        return bert([text])[0]

    def halves(row: Any) -> tuple[Any, Any]:
        return row[: len(row) // 2], row[len(row) // 2 :]

    def word_labels(text: str) -> tuple[list[int], list[int]]:
        labels = ids(text)
        return [token // 2 for token in range(len(labels))], labels

    load, fixed = preproc.load_tokenizer, {"sequence_length": length}
    collator = preproc.PaddingCollator({"ids": 0}, length, truncate=True, return_padding_mask=True)
    masker = preproc.MaskedLMMaskGenerator(bert.vocabulary_size(), 0.15, 103, length and 20, seed=0)
    return [
        Feature("WordPiece", load(BERT, **fixed)),
        Feature("byte-level BPE", load(GPT2, **fixed)),
        Feature("Unigram", load(T5, **fixed)),
        Feature("ByteTokenizer", preproc.ByteTokenizer(**fixed)),
        Feature("UnicodeCodepointTokenizer", preproc.UnicodeCodepointTokenizer(**fixed)),
        Feature("tokenize_with_offsets", load(BERT, **fixed).tokenize_with_offsets),
        Feature("detokenize", bert.detokenize, ids, False),
        Feature("StartEndPacker", preproc.StartEndPacker(length, 101, 102), ids),
        Feature("MultiSegmentPacker", preproc.MultiSegmentPacker(length, 101, 102), lambda x: halves(ids(x))),
        Feature("PaddingCollator", collator, lambda text: {"ids": ids(text)}),
        Feature("MaskedLMMaskGenerator", masker, ids, False),
        Feature("pack_sequences", _portable(lambda rows: preproc.pack_sequences(rows, 128)), ids, False),
        Feature("align_labels", _portable(lambda pair: preproc.align_labels(*pair)), word_labels, False),
        Feature("TextPreprocessor", preproc.TextPreprocessor(load(BERT), length), halves),
        Feature("CausalLMPreprocessor", preproc.CausalLMPreprocessor(load(GPT2), length)),
        Feature("MaskedLMPreprocessor", preproc.MaskedLMPreprocessor(load(BERT), length)),
        Feature("Seq2SeqPreprocessor", preproc.Seq2SeqPreprocessor(load(T5), **fixed), halves),
    ]


def _portable(function: Callable[..., Any]) -> Callable[..., Any]:
    return preproc.tf_preprocessing_function(function, written_in="portable")


def unseen_texts(corpus: Corpus) -> Iterator[str]:
    """The rows of each source in turn. They come round again only if the corpus is small."""
    return itertools.cycle(itertools.chain.from_iterable(corpus.values()))


def batch_of(rows: list[Any]) -> Any:
    """Rows as one input of a step."""
    return as_columns(rows, "rows") if isinstance(rows[0], (tuple, dict)) else rows


def tensors_of(rows: list[Any]) -> Any:
    """The same as TF tensors."""
    return map_named(to_tensorflow, batch_of(rows), "rows")


def in_batches(examples: Any, size: int) -> list[Any]:
    """The whole batches of `size` examples."""
    return [examples[start : start + size] for start in range(0, len(examples) - size + 1, size)]


def without_reading_ahead(dataset: Any) -> Any:
    """By default, tf.data would do one contender's work while another is timed."""
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
