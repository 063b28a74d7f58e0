"""Runs one suite in this environment: `python -m benchmarks.suite NAME RESULTS.json [CORPUS ...]`."""

import dataclasses
import importlib
import json
import sys
from pathlib import Path

from benchmarks import corpus, report

if __name__ == "__main__":
    name, results, *paths = sys.argv[1:]
    rows = []
    for row in importlib.import_module(f"benchmarks.{name}").rows(corpus.load(list(map(Path, paths)))):
        print(report.line(row), flush=True)
        rows.append(dataclasses.asdict(row))
    Path(results).write_text(json.dumps(rows, default=float))
