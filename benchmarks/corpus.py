"""The text that benchmarks run on: the user's own files, and what every Python installation has."""

import json
import lzma
import random
import sysconfig
from pathlib import Path

Corpus = dict[str, list[str]]
"""Rows of text by the name of their source. The first source is the default for suites that need just one."""


def load(paths: list[Path]) -> Corpus:
    """Reads JSON Lines files with a `text` field, or text files with a row a line. Either may be `.xz`."""
    corpus = {path.name.partition(".")[0]: _read(path) for path in paths}
    code = {"code": source_code()}
    return corpus | code if corpus else code | {"docs": documentation()}


def _read(path: Path) -> list[str]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = [line.rstrip("\n") for line in file if line.strip()]
    return [json.loads(line)["text"] for line in lines] if ".jsonl" in path.suffixes else lines


def documentation() -> list[str]:
    """The paragraphs of Python's own documentation topics."""
    from pydoc_data.topics import topics

    return _paragraphs(list(topics.values()))


def source_code() -> list[str]:
    """The blocks between blank lines in the standard library's source."""
    root = Path(sysconfig.get_path("stdlib"))
    files = [*root.glob("*.py"), *root.glob("*/*.py")]
    skipped = {"site-packages", "test", "encodings", "pydoc_data"}
    return _paragraphs([f.read_text("utf-8") for f in sorted(files) if f.parent.name not in skipped])


def _paragraphs(documents: list[str]) -> list[str]:
    rows = list(dict.fromkeys(row for text in documents for row in text.split("\n\n") if len(row) > 40))
    random.Random(0).shuffle(rows)
    return rows
