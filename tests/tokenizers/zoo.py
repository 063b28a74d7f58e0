"""The tokenizers under test: real ones from the Hub, and small ones that cover every other kind of stage.

`path(name)` gives the file, which both `preproc.load_tokenizer` and the reference library read.
"""

import functools
import io
import json
import tempfile
from pathlib import Path

import preproc
from preproc.tokenizers import patterns
from tests.tokenizers import texts

HUB = {
    "bert": ("google-bert/bert-base-uncased", "tokenizer.json"),
    "bert-cased": ("google-bert/bert-base-cased", "tokenizer.json"),
    "bert-multilingual": ("google-bert/bert-base-multilingual-cased", "tokenizer.json"),
    "gpt2": ("openai-community/gpt2", "tokenizer.json"),
    "roberta": ("FacebookAI/roberta-base", "tokenizer.json"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"),
    "modernbert": ("answerdotai/ModernBERT-base", "tokenizer.json"),
    "whisper": ("openai/whisper-tiny", "tokenizer.json"),
    "t5": ("google-t5/t5-small", "tokenizer.json"),
    "flan-t5": ("google/flan-t5-small", "tokenizer.json"),
    "xlm-r": ("FacebookAI/xlm-roberta-base", "tokenizer.json"),
    "t5.model": ("google-t5/t5-small", "spiece.model"),
    "xlm-r.model": ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
}

_RAW = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}
_SYMBOLS = ["<sep>", "\n\n", "▁▁", "cat", "Ａ", "x.y"]
TRAINED = {
    "llama.model": {"model_type": "bpe", "split_digits": True, "allow_whitespace_only_pieces": True, **_RAW},
    "gemma.model": {"model_type": "bpe", "add_dummy_prefix": False, "user_defined_symbols": _SYMBOLS, **_RAW},
    "bpe-nfkc.model": {
        "model_type": "bpe",
        "split_by_whitespace": False,
        "user_defined_symbols": _SYMBOLS[:1],
    },
    "unigram-bytes.model": {"model_type": "unigram", "split_by_unicode_script": False, **_RAW},
    "unigram-symbols.model": {"normalization_rule_name": "nmt_nfkc_cf", "user_defined_symbols": _SYMBOLS},
}


def _part(kind, **fields):
    return {"type": kind, **fields}


def _normalizers(*stages):
    return _part(
        "Sequence", normalizers=[_part(stage) if isinstance(stage, str) else stage for stage in stages]
    )


def _splitters(*stages):
    return _part("Sequence", pretokenizers=[_part(s) if isinstance(s, str) else s for s in stages])


def _replace(old, new, kind="String"):
    return _part("Replace", pattern={kind: old}, content=new)


def _byte_level(prefix=False, regex=True):
    return _part("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)


def _metaspace(scheme="always", split=True):
    return _part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def _pattern(regex):
    split = _part("Split", pattern={"Regex": regex}, behavior="Isolated", invert=False)
    return {"pre_tokenizer": _splitters(split, _byte_level(regex=False)), "decoder": _byte_level()}


_FLAGGED = [
    {"content": "<l>", "lstrip": True},
    {"content": "<r>", "rstrip": True},
    {"content": "<w>", "lstrip": True, "rstrip": True, "special": True},
    {"content": "cat", "single_word": True, "normalized": True},
    {"content": "<N>", "normalized": True},
    {"content": "new york", "normalized": True},
    {"content": "x.y"},
    {"content": "w>"},
]
_FALLBACK = [_replace("▁", " "), _part("ByteFallback"), _part("Fuse")]
_LLAMA_DECODER = _part("Sequence", decoders=[*_FALLBACK, _part("Strip", content=" ", start=1, stop=0)])
_BERT = _part(
    "BertNormalizer", clean_text=True, handle_chinese_chars=True, strip_accents=None, lowercase=True
)
_STRIP = _part("Strip", strip_left=True, strip_right=True)

# For each: the model to start from, and the rest of its tokenizer.json.
ASSEMBLED = {
    **{f"pattern-{index}": ("bytes", _pattern(regex)) for index, regex in enumerate(patterns.KNOWN)},
    "llama3": ("bytes", {**_pattern(patterns.CL100K), "model": {"ignore_merges": True}}),
    "qwen2": ("bytes", {**_pattern(patterns.QWEN2), "normalizer": _part("NFC")}),
    "bytes-flags": (
        "bytes",
        {
            "pre_tokenizer": _byte_level(prefix=True),
            "post_processor": _byte_level(prefix=True),
            "decoder": _byte_level(),
            "added_tokens": _FLAGGED,
        },
    ),
    "bytes-digits": (
        "bytes",
        {
            "normalizer": _normalizers("NFKC", "Lowercase"),
            "pre_tokenizer": _splitters(_part("Digits", individual_digits=False), _byte_level()),
        },
    ),
    "bytes-whole": ("bytes", {"pre_tokenizer": _byte_level(regex=False), "decoder": _byte_level()}),
    "llama": (
        "llama.model",
        {
            "normalizer": _normalizers(_part("Prepend", prepend="▁"), _replace(" ", "▁")),
            "decoder": _LLAMA_DECODER,
        },
    ),
    "mistral": (
        "llama.model",
        {"pre_tokenizer": _metaspace("first", False), "decoder": _LLAMA_DECODER, "added_tokens": _FLAGGED},
    ),
    "gemma": (
        "gemma.model",
        {
            "normalizer": _replace(" ", "▁"),
            "pre_tokenizer": _part(
                "Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False
            ),
            "decoder": _part("Sequence", decoders=_FALLBACK),
            "added_tokens": [{"content": symbol} for symbol in _SYMBOLS],
        },
    ),
    "bpe-unknown": (
        "bpe-nfkc.model",
        {"pre_tokenizer": _splitters("Whitespace"), "model": {"byte_fallback": False, "fuse_unk": False}},
    ),
    "albert": (
        "unigram-symbols.model",
        {
            "normalizer": _normalizers(
                *(_replace("``", '"'), _replace("''", '"'), "NFKD", "StripAccents", "Lowercase", _STRIP),
                _replace(" {2,}", "▁", "Regex"),
            ),
            "pre_tokenizer": _metaspace(),
            "decoder": _metaspace(),
        },
    ),
    "unigram-bytes": (
        "unigram-bytes.model",
        {"pre_tokenizer": _metaspace("never"), "decoder": _LLAMA_DECODER, "added_tokens": _FLAGGED},
    ),
    "wordpiece-flags": (
        "wordpiece",
        {"normalizer": _BERT, "pre_tokenizer": _part("BertPreTokenizer"), "added_tokens": _FLAGGED},
    ),
    "wordpiece-spaces": (
        "wordpiece",
        {
            "normalizer": _normalizers("NFD", "Lowercase"),
            "pre_tokenizer": _splitters("WhitespaceSplit", _part("Punctuation", behavior="Contiguous")),
            "decoder": _part("WordPiece", prefix="##", cleanup=False),
        },
    ),
}

NAMES = [*HUB, *TRAINED, *ASSEMBLED]
SHIPPED = Path(__file__).parents[2] / "tokenizers"

_folder = functools.cache(tempfile.TemporaryDirectory)


@functools.cache
def path(name):
    if name in HUB:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*HUB[name]))
    file = Path(_folder().name) / (name if name in TRAINED else f"{name}.json")
    file.write_bytes(_trained(name) if name in TRAINED else json.dumps(_assembled(name)).encode())
    return file


@functools.cache
def _loaded(name):
    return preproc.load_tokenizer(path(name))


def load(name, **options):
    """Our tokenizer. Those of one name share their tables, and so their cache."""
    return _loaded(name).replace(**options)


def _training_text():
    return texts.real()[:300] + [text.replace("\0", "") for text in texts.awkward(3000, seed=99)]


def _trained(name):
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_training_text()),
        model_writer=model,
        vocab_size=1200,
        character_coverage=0.99,
        num_threads=1,
        minloglevel=2,
        **TRAINED[name],
    )
    return model.getvalue()


def _assembled(name):
    base, fields = ASSEMBLED[name]
    model = _model(base) | fields.get("model", {})
    ids = dict(model["vocab"])
    specials = [
        {"content": t, "special": True} for t in ("<unk>", "<s>", "</s>", "[UNK]", "[MASK]") if t in ids
    ]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = [{"id": 0, **flags, **token} for token in specials + fields.get("added_tokens", [])]
    import tokenizers

    # Through the reference, which numbers the added tokens.
    file = json.dumps({"version": "1.0", **fields, "model": model, "added_tokens": added})
    return json.loads(tokenizers.Tokenizer.from_str(file).to_str())


@functools.cache
def _model(base):
    import sentencepiece
    import tokenizers

    if base == "wordpiece":
        model = tokenizers.models.WordPiece.from_file(str(SHIPPED / "python-docs" / "vocab.txt"))
        return json.loads(tokenizers.Tokenizer(model).to_str())["model"] | {"max_input_chars_per_word": 12}
    if base == "bytes":
        # Trained with no split, so that its merges cross every place where a pattern might cut.
        trained = tokenizers.Tokenizer(tokenizers.models.BPE())
        trained.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=4000, initial_alphabet=alphabet, show_progress=False
        )
        trained.train_from_iterator(_training_text(), trainer)
        model = json.loads(trained.to_str())["model"]
        return model | {"merges": [merge for rank, merge in enumerate(model["merges"]) if rank % 17]}
    source = sentencepiece.SentencePieceProcessor(str(path(base)))
    pieces = {source.id_to_piece(index): index for index in range(len(source))}
    fallback = TRAINED[base].get("byte_fallback", False)
    if TRAINED[base].get("model_type") != "bpe":
        scored = [[piece, source.get_score(index)] for piece, index in pieces.items()]
        return _part("Unigram", vocab=scored, unk_id=0, byte_fallback=fallback)
    halves = ([piece[:cut], piece[cut:]] for piece in pieces for cut in range(1, len(piece)))
    merges = [pair for pair in halves if pair[0] in pieces and pair[1] in pieces]
    return _part("BPE", vocab=pieces, merges=merges, unk_token="<unk>", fuse_unk=True, byte_fallback=fallback)
