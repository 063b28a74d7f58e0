"""Sets up the peers' environments, runs each suite in its own, and writes the results into a page."""

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks import report
from benchmarks.harness import Row

ROOT = Path(__file__).parents[1]

# KerasHub runs only with an older Keras, and transformers only with an older `tokenizers`.
ENVIRONMENTS = {
    "rust": "tokenizers==1.0.1 tokie gigatoken pyarrow",
    "kerashub": "keras-hub==0.32.0 keras==3.15.1 tokenizers<1 tensorflow tensorflow-text sentencepiece",
    "frameworks": "torch==2.13.0 tensorflow tensorflow-text jax keras transformers datasets ray[data] pandas "
    "polars scipy",
}


def suites() -> dict[str, tuple[str, str]]:
    """The environment and the caption of each module that names an `ENVIRONMENT`, without importing it."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        module = ast.parse(path.read_text("utf-8"))
        for node in module.body:
            match node:
                case ast.Assign([ast.Name("ENVIRONMENT")], ast.Constant(str(environment))):
                    found[path.stem] = environment, (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def set_up(folder: Path) -> Path:
    """The Python of an environment, which is made if it is not there."""
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        print(f"Setting up {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True)
        packages = ENVIRONMENTS[folder.name].split()
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--editable", ROOT, *packages], check=True)
        (folder / "ready").touch()
    return python


def run(suite: str, python: Path, corpus: list[Path]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "rows.json"
        command = [python, "-m", "benchmarks.suite", suite, results, *(path.resolve() for path in corpus)]
        subprocess.run(command, cwd=ROOT, env={"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ}, check=True)
        return [Row(**fields) for fields in json.loads(results.read_text())]


def main() -> None:
    known = suites()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=known, default=list(known), help="by default, all")
    parser.add_argument(
        "--corpus", nargs="+", type=Path, default=[], help="JSON Lines, or text with a row a line"
    )
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md")
    parser.add_argument("--environments", type=Path, default=ROOT / ".venv-benchmarks")
    options = parser.parse_args()
    pythons = {name: set_up(options.environments.absolute() / known[name][0]) for name in options.suite}
    for name, python in pythons.items():
        rows = run(name, python, options.corpus)
        report.write_table(options.page, name, known[name][1], rows)
        if name == "tokenizing":
            report.write_chart(
                options.page.with_suffix(".svg"), [r for r in rows if "rows, padded" in r.name]
            )


if __name__ == "__main__":
    main()
