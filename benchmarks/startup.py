"""Starting up, and the worst texts: the time of one call, with the most that it may take in brackets."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import preproc
from benchmarks.corpus import Corpus
from benchmarks.harness import OURS, Row, race
from benchmarks.tokenizing import MODELS

ENVIRONMENT = "rust"

_WORST = {"one word": "ab", "spaces": " ", "combining marks": "\u0301\u0323"}


def rows(corpus: Corpus) -> Iterator[Row]:
    import tokenizers
    from huggingface_hub import hf_hub_download

    for family, model in MODELS.items():
        path = hf_hub_download(model, "tokenizer.json")
        loads = {
            OURS: preproc.load_tokenizer,
            "tokenizers": lambda p: tokenizers.Tokenizer.from_file(p).compile(),
        }
        most = {"BPE": " (0.3 s)", "Unigram XLM-R": " (1.5 s)"}.get(family, "")
        yield Row(f"{family}, load{most}", race(loads, [path] * 4))
        yield Row(
            f"{family}, load and first call",
            race({OURS: lambda p: preproc.load_tokenizer(p)(["hi"])}, [path] * 4),
        )
        if family == "Unigram XLM-R":
            continue
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (_start_to_first_token(path, cache) for _ in range(4))
        yield Row(f"{family}, new process to first token, compiling (15 s)", {OURS: first})
        yield Row(f"{family}, new process to first token (1.5 s)", {OURS: sorted(later)[1]})
        tokenizer = preproc.load_tokenizer(path)
        for name, piece in _WORST.items():
            text = "a" + piece * (10**6 // len(piece))
            yield Row(f"{family}, a million characters: {name} (1 s)", race({OURS: tokenizer}, [text] * 4))


def _start_to_first_token(path: str, cache: str) -> float:
    code = "import sys, time, preproc; preproc.load_tokenizer(sys.argv[1])(['hi']); print(time.time())"
    start = time.time()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", code, path], env=environment)) - start
