"""A million mixed calls leave memory flat. They get a new process, where nothing else frees any."""

import gc
import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import preproc
from tests.decorator.steps import add, portable
from tests.every_step import IDS, TOKENIZERS, every_step


def _memory():
    """The resident bytes, and the number of Python's allocations."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096, sys.getallocatedblocks()


def _growth():
    """What the last 800,000 of a million calls add to `_memory`."""
    tokenizer = preproc.load_tokenizer(TOKENIZERS / "python-docs")
    packer, numbers = preproc.StartEndPacker(8, start_value=1), itertools.count()
    prepare = portable(lambda text: packer(tokenizer(text)))
    python = preproc.tf_preprocessing_function(written_in="python")(lambda text: text.split())
    cases = [(make(), batch) for make, batch in every_step().values()]

    def thousand_calls():
        for number in itertools.islice(numbers, 161):
            text = f"word{number} é{number:x}"  # New words, which fill the tokenizer's cache.
            tokenizer.detokenize(tokenizer([text, text]))
            tokenizer(text), python(text), prepare([text]), add([[number], []])
        for step, batch in cases:
            step(batch)
        list(preproc.ArrayAdapter([text] * 20, batch_size=1, transform=prepare).as_numpy())
        pickle.loads(pickle.dumps(packer))(IDS)
        for bad in ([text, None], [text.encode("utf-16")]):
            with pytest.raises(ValueError, match="row"):
                prepare(bad)

    for thousands in range(1000):
        if thousands == 200:
            before = _memory()
        thousand_calls()
    return [now - then for now, then in zip(_memory(), before, strict=True)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory from /proc")
def test_a_million_mixed_calls(pytestconfig):
    output = subprocess.check_output([sys.executable, "-m", "tests.test_memory"], cwd=pytestconfig.rootpath)
    resident_bytes, allocations = json.loads(output)
    assert resident_bytes < 4 * 2**20
    assert allocations < 4000


if __name__ == "__main__":
    print(_growth())
