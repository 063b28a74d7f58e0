"""Run by test_pipelines: uses each collator here on each backend, and then in the workers of a DataLoader."""

import functools
import sys
from pathlib import Path

import numpy as np
import torch

import preproc
from preproc.arrays.structure import leaves

TEXTS = [f"the list of {n} is a class " * n for n in range(1, 5)]
IDS = [list(range(5, 5 + n)) for n in (3, 9, 4, 6)]


def collate(steps, indices):
    texts, ids = [TEXTS[i] for i in indices], [IDS[i] for i in indices]
    return (
        steps["start_end"](ids),
        steps["segments"]((ids, ids)),
        steps["padding"]([{"ids": row} for row in ids]),
        steps["masker"](ids, example_ids=indices),
        steps["text"]([(text, 1) for text in texts]),
        steps["causal"](texts),
        steps["masked"](texts, example_ids=indices),
        steps["seq2seq"](texts, texts),
        preproc.pack_sequences(ids, 8),
        preproc.align_labels([[0, 0]] * len(ids), ids),
    )


def on_each_backend(backends, steps, indices):
    results = []
    for backend in backends:
        with preproc.use_backend(backend):
            results.append(collate(steps, indices))
    return results


def listed(results):
    return [x if isinstance(x, list) else np.asarray(x).tolist() for x in leaves(tuple(results))]


def main(backends):
    tokenizer = preproc.load_tokenizer(Path(__file__).parents[2] / "tokenizers" / "python-docs")
    steps = {
        "start_end": preproc.StartEndPacker(8, 1, 2),
        "segments": preproc.MultiSegmentPacker(8, 1, 2),
        "padding": preproc.PaddingCollator(),
        "masker": preproc.MaskedLMMaskGenerator(99, 0.3, 1, 20, seed=0),
        "text": preproc.TextPreprocessor(tokenizer, 8),
        "causal": preproc.CausalLMPreprocessor(tokenizer, 8),
        "masked": preproc.MaskedLMPreprocessor(tokenizer, 8, seed=0),
        "seq2seq": preproc.Seq2SeqPreprocessor(tokenizer, 8, 8),
    }
    collate_fn = functools.partial(on_each_backend, backends, steps)
    expected = [listed(collate_fn(indices)) for indices in ([0, 1], [2, 3])]
    for start_method, workers in ("fork", 2), ("spawn", 1):
        options = {"num_workers": workers, "multiprocessing_context": start_method, "timeout": 100}
        loader = torch.utils.data.DataLoader(range(4), 2, collate_fn=collate_fn, **options)
        assert list(map(listed, loader)) == expected, start_method

    rows = [list(range(5, 85))] * 4
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 100}
    loader = torch.utils.data.DataLoader(rows, 1, collate_fn=steps["masker"], **options)
    masks = {str(batch["mask_positions"].tolist()) for _ in range(2) for batch in loader}
    assert len(masks) == 8, "workers or epochs repeat a mask"


if __name__ == "__main__":
    main(sys.argv[1:])
