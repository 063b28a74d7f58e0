"""Every example runs, wherever the packages that it imports are promised."""

import csv
import json
import re
import runpy
import sys
from pathlib import Path
from pydoc_data.topics import topics

import pytest

import preproc
from tests.every_step import TOKENIZERS
from tests.promises import optional_imports

EXAMPLES = Path(__file__).parents[1] / "examples"
ROWS = [(text, topic) for topic in ("debugger", "string-methods") for text in topics[topic].split("\n\n")]
# These have tests of their own: below, and for Ray beside the fixture that starts a cluster.
_TESTED_APART = ("classifier", "export_and_serve", "quickstart")


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def run(name, *arguments):
        path = str(EXAMPLES / f"{name}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [path, *map(str, arguments)])
        preproc.set_backend(None)
        runpy.run_path(path, run_name="__main__")
        return capsys.readouterr().out

    return run


def _examples():
    paths = sorted(EXAMPLES.glob("*.py"))
    for path in paths:
        needs = set(optional_imports(path.read_text("utf-8"))) - {sibling.stem for sibling in paths}
        is_imported = any(
            re.search(rf"(?m)^(from|import) {path.stem}\b", other.read_text("utf-8")) for other in paths
        )
        if path.stem not in _TESTED_APART and "ray" not in needs and not is_imported:
            yield pytest.param(path.stem, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize("name", list(_examples()))
def test_example(name, run):
    assert run(name)


@pytest.mark.needs("keras")
def test_the_quickstart_learns(run):
    assert int(re.search(r"(\d+)% of", run("quickstart"))[1]) >= 75


@pytest.mark.needs("tensorflow", "tensorflow_text")
def test_served_ids_equal_eager_ids(run):
    output = run("export_and_serve")
    assert re.findall("served: +(.*)", output) == re.findall("eager: +(.*)", output) != []


@pytest.mark.needs("keras")
def test_the_classifier_learns(run, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in ROWS))
    output = run("classifier", path, TOKENIZERS / "python-docs", "--epochs", 12)
    assert float(re.search(r"accuracy: ([\d.]+)%", output)[1]) > 70


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_the_classifier_reads_csv_as_spreadsheets_save_it(delimiter, tmp_path):
    rows = [('a, "b";\nc', "é"), ("NA", "0")]
    with open(tmp_path / "rows.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("Text", "Label "), *rows, ("", ""), ()])
    read = runpy.run_path(str(EXAMPLES / "classifier.py"))["read"]
    assert list(zip(*read(tmp_path / "rows.csv", "text", "label", "utf-8-sig"), strict=True)) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"review,label\na,0\n", r"line 2 has the columns \['review', 'label'\], and not 'text'"),
        ("a.csv", b"text,label\na,0\nb, c,1\n", "line 3 has more cells"),
        ("a.csv", b"text,label\na,0\nb,\n", "line 3 lacks a text or a label"),
        ("a.csv", b"text,label\na,0\nb,0.0\nc,1\nd,1\nTotal,2\n", "one row has the label '2'"),
        ("a.jsonl", b'{"text": "a", "label": NaN}', "line 1 lacks a text or a label"),
        ("a.csv", b"text,label\n\xe9,0\n", "--encoding"),
        ("a.jsonl", b'{"text": "a", "label": 0}\n{"text"\n', "line 2 is not JSON"),
    ],
)
def test_the_classifier_names_the_line_that_it_cannot_read(name, content, message, run, tmp_path, capsys):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit):
        run("classifier", name, "unused")
    assert re.search(message, capsys.readouterr().err)
