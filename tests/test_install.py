"""A wheel and a git URL, each installed with no extras in an environment of its own, tokenize and batch."""

import os
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.pages import ROOT

pytestmark = pytest.mark.slow

_USE = """
import pydoc
import sys

class NoFrameworks:
    def find_spec(self, name, path=None, target=None):
        assert name not in ("tensorflow", "keras", "jax", "torch"), f"{name} was asked for"

sys.meta_path.insert(0, NoFrameworks())
import preproc

assert "load_tokenizer" in pydoc.render_doc(preproc)
assert preproc.__file__.startswith(sys.prefix)
tokenizer = preproc.WordPieceTokenizer(["[PAD]", "[UNK]", "the", "cat", "##s"], lowercase=True)
prepare = preproc.tf_preprocessing_function(written_in="portable")(
    lambda text: preproc.StartEndPacker(3)(tokenizer(text))
)
data = preproc.ArrayAdapter(["The cats", "dogs", "cät"], [0, 1, 0], batch_size=2, transform=prepare)
print([(x.tolist(), y.tolist()) for x, y in data.as_numpy()])
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """A repository with what git would keep of the working tree."""
    repository = tmp_path_factory.mktemp("repository")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(*git, "init")
    run(*git, "--work-tree", ROOT, "add", "--all")
    run(*git, "commit", "--no-verify", "--message", "Everything")
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def wheel(git_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, git_url)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_alone(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"preproc"}
    assert "preproc/py.typed" in names


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_install_tokenizes_and_batches_with_no_framework(source, request, tmp_path):
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", request.getfixturevalue(source))
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    output = run(python, "-I", "-c", _USE, cwd=tmp_path, env=environment)
    assert output.strip() == "[([[2, 3, 4], [1, 0, 0]], [0, 1]), ([[3, 0, 0]], [0])]"
