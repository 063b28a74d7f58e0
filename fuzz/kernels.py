"""Feeds the kernels any text, bytes and ids, and compares them with the references.

atheris sees no branch inside a kernel, so the input is built from pieces that are known to matter.
"""

import atheris

with atheris.instrument_imports(include=["preproc"], exclude=["preproc.tokenizers.engine"]):
    import preproc.tokenizers

from fuzz import run
from tests.tokenizers import references, texts, zoo

PIECES = list(texts.PIECES)
NAMES = ["bert", "gpt2", "modernbert", "t5", "t5.model", *zoo.TRAINED, *zoo.ASSEMBLED]


def text(data):
    pieces = (data.PickValueInList(PIECES) for _ in range(data.ConsumeIntInRange(0, 12)))
    return "".join(piece * data.PickValueInList([1] * 9 + [2, 3, 40, 300]) for piece in pieces)


@atheris.instrument_func
def test_one_input(data):
    name = data.PickValueInList(NAMES)
    tokenizer = zoo.load(name, errors="replace")
    preproc.set_num_threads(data.ConsumeIntInRange(1, 3))
    rows = [text(data) for _ in range(data.ConsumeIntInRange(1, 3))]
    wrong, _ = references.differences(name, rows)
    assert not wrong, (name, wrong)

    any_bytes, length = data.ConsumeBytes(20), data.ConsumeIntInRange(1, 9)
    ids = tokenizer([any_bytes.decode(errors="replace")])[0]
    padded = tokenizer.replace(sequence_length=length, pad_value=0)([any_bytes])
    assert padded.tolist() == [(ids + [0] * length)[:length]]
    any_ids = [data.ConsumeIntListInRange(6, 0, tokenizer.vocabulary_size() - 1)]
    assert tokenizer.detokenize(any_ids) == references.reference(name).decode(any_ids), (name, any_ids)


if __name__ == "__main__":
    run(test_one_input)
