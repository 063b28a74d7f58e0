"""Compares the real tokenizers with their references on far more text than the tests do, and prints a table.

python -m scripts.check_parity [CORPUS ...]
"""

import sys
import sysconfig
from pathlib import Path

from benchmarks import corpus
from tests.tokenizers import references, texts, zoo


def standard_library() -> list[str]:
    """Every block between blank lines in the standard library's own source."""
    root = Path(sysconfig.get_path("stdlib"))
    files = (
        file for file in root.rglob("*.py") if not {"site-packages", "test"} & {*file.relative_to(root).parts}
    )
    return [block for file in sorted(files) for block in file.read_text("utf-8", "replace").split("\n\n")]


def main() -> None:
    sources = corpus.load(list(map(Path, sys.argv[1:]))) | {
        "code": standard_library(),
        "random": texts.random_unicode(20_000) + texts.awkward(20_000),
        "sweep": texts.sweep(),
    }
    print("| Rows that differ / ties |", *(f"{name} ({len(rows):,}) |" for name, rows in sources.items()))
    print("|---|" + "--:|" * len(sources))
    for name in zoo.HUB:
        cells = []
        for rows in sources.values():
            wrong = ties = 0
            for start in range(0, len(rows), 2000):
                found, tied = references.differences(name, rows[start : start + 2000])
                wrong, ties = wrong + len(found), ties + tied
                for case in found[:1]:
                    print(name, ascii(case), file=sys.stderr)
            cells.append(f"{wrong:,} / {ties:,} |")
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
