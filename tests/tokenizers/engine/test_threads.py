"""Threads, forks and places where nothing can be written."""

import concurrent.futures
import os
import subprocess
import sys

import pytest

import preproc
from tests.tokenizers import texts, zoo


@pytest.fixture(autouse=True)
def default_threads():
    yield
    preproc.set_num_threads(None)


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=200).strip()


@pytest.mark.parametrize("name", ["bert", "gpt2", "roberta", "t5", "t5.model"])
def test_the_number_of_threads_changes_nothing(name):
    rows = texts.real()[:300] + texts.awkward(3000, seed=5)
    batch, tokenizer = [*rows, "\n".join(rows), "", " \u3000".join(rows)], zoo.load(name)
    preproc.set_num_threads(1)
    expected = tokenizer.tokenize_with_offsets(batch)
    for count in (2, 7):
        preproc.set_num_threads(count)
        assert tokenizer(batch) == expected["token_ids"]
        assert tokenizer.tokenize_with_offsets(batch) == expected
        dense = tokenizer.replace(sequence_length=4, pad_value=-1)(batch)
        assert dense.tolist() == [(ids + [-1] * 4)[:4] for ids in expected["token_ids"]]


@pytest.mark.parametrize("count", [0, 2.0, 10**6])
def test_a_bad_count(count):
    with pytest.raises(ValueError, match="`count`"):
        preproc.set_num_threads(count)


def test_threads_share_a_tokenizer_that_has_never_run():
    path = zoo.SHIPPED / "python-docs-unigram"
    batches = [texts.real()[start : start + 200] for start in range(0, 1600, 100)]
    cold, other = preproc.load_tokenizer(path), preproc.load_tokenizer(path)

    def work(tokenizer, batch):
        return tokenizer(batch), tokenizer(batch[0]).tolist(), tokenizer.detokenize(tokenizer(batch))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [cold] * len(batches), batches)) == [
            work(other, batch) for batch in batches
        ]


FORKS = """
import os, sys, threading, time, warnings, preproc
warnings.simplefilter("ignore")
preproc.set_num_threads(2)
rows, done = ["the class of objects"] * 20_000, False
def keep_building_and_calling():
    while not done:
        preproc.load_tokenizer(sys.argv[1])(rows)
tokenizer = preproc.load_tokenizer(sys.argv[1])
expected = tokenizer(rows)
before = len(os.listdir("/proc/self/task"))
thread = threading.Thread(target=keep_building_and_calling)
thread.start()
codes = []
for _ in range(20):
    if not (child := os.fork()):
        os._exit(tokenizer(rows) != expected or preproc.load_tokenizer(sys.argv[1])(rows) != expected)
    codes.append(os.waitpid(child, 0)[1])
done = True
thread.join()
while len(os.listdir("/proc/self/task")) >= before:  # The helper ends when it has been idle for a moment.
    time.sleep(0.05)
print(set(codes))
"""


@pytest.mark.slow
def test_forks_during_calls_and_no_thread_left_behind():
    assert python(FORKS, zoo.SHIPPED / "python-docs", OPENBLAS_NUM_THREADS="1") == "{0}"


READ_ONLY = """
import errno, sys
def refuse(event, arguments):
    writes = event == "open" and isinstance(arguments[2], int) and arguments[2] & 3
    if writes or event == "os.mkdir":
        raise OSError(errno.EROFS, "Read-only file system")
sys.addaudithook(refuse)
import preproc
print(preproc.ByteTokenizer()(["hi"]))
"""


@pytest.mark.slow
def test_nowhere_to_keep_compiled_kernels():
    assert python(READ_ONLY) == "[[104, 105]]"
