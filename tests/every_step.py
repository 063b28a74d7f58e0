"""One of each built-in step, with its options off their defaults, and a batch for it."""

import functools
from pathlib import Path

import preproc

TOKENIZERS = Path(__file__).parents[1] / "tokenizers"
TEXTS = ["The cats sat", "", "é [SEP] b"]
IDS = [[5, 6, 7, 8, 9], [], [7]]
_WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "the",
    "cat",
    "##s",
    "sat",
    "e",
    "class_name",
    "config",
]
_BYTE_PAIRS = {token: index for index, token in enumerate([*"Thecatsb[]SEPĠÃ©", "at", "<|endoftext|>"])}


def every_step(module=preproc):
    """`{name: (a function that makes the step, a batch)}`, from `preproc` or `preproc.layers`."""

    def words(**options):
        return module.WordPieceTokenizer(_WORDS, lowercase=True, **options)

    pairs = TEXTS, TEXTS[::-1]
    makers = {
        "WordPieceTokenizer": (
            lambda _: words(sequence_length=6, dtype="int64", special_tokens_in_strings=True),
            TEXTS,
        ),
        "BytePairTokenizer": (
            lambda cls: cls(_BYTE_PAIRS, ["a t"], add_prefix_space=True, dtype="string"),
            TEXTS,
        ),
        "SentencePieceTokenizer": (
            lambda cls: cls(TOKENIZERS / "python-docs-unigram" / "tokenizer.model", add_eos=True),
            TEXTS,
        ),
        "ByteTokenizer": (lambda cls: cls(lowercase=True, errors="replace"), TEXTS),
        "UnicodeCodepointTokenizer": (
            lambda cls: cls(normalization_form="NFD", sequence_length=4, pad_value=7),
            TEXTS,
        ),
        "StartEndPacker": (
            lambda cls: cls(5, [1, 3], 2, 4, return_padding_mask=True, padding_side="left"),
            IDS,
        ),
        "MultiSegmentPacker": (lambda cls: cls(7, 1, 2, sep_value=3, truncate="waterfall"), (IDS, IDS[::-1])),
        "PaddingCollator": (lambda cls: cls(pad_values={"ids": 3}, pad_to_multiple_of=4), {"ids": IDS}),
        "MaskedLMMaskGenerator": (lambda cls: cls(20, 0.5, 1, 3, unselectable_token_ids=[0, 5], seed=7), IDS),
        "TextPreprocessor": (lambda cls: cls(words(), 8, keys="transformers"), pairs),
        "CausalLMPreprocessor": (lambda cls: cls(words(), 6), TEXTS),
        "MaskedLMPreprocessor": (lambda cls: cls(words(), 8, mask_selection_rate=0.5, seed=7), TEXTS),
        "Seq2SeqPreprocessor": (lambda cls: cls(words(), 6, 5), pairs),
    }
    return {
        name: (functools.partial(make, getattr(module, name)), batch)
        for name, (make, batch) in makers.items()
    }


NAMES = list(every_step())
