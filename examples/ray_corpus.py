"""Tokenizes and packs a corpus on Ray, writes it as Parquet, and trains a small language model from it.

python examples/ray_corpus.py                                   # Python's documentation, on this machine
python examples/ray_corpus.py --input s3://bucket/text --output s3://bucket/packed --address auto
"""

import argparse
import os
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import ray
import torch

import preproc

LENGTH = 128


def pack_corpus(corpus, tokenizer, output):
    with_end_token = preproc.StartEndPacker(None, end_value=tokenizer.end_token_id, return_padding_mask=True)

    @preproc.tf_preprocessing_function(written_in="portable")
    def pack(text):
        ids, mask = with_end_token(tokenizer(text))
        return preproc.pack_sequences(preproc.Ragged.from_dense(ids, mask.sum(axis=1)), LENGTH)

    # Arrow in and out: neither the text nor the ids become Python objects. Ray shows the progress bar.
    ray.data.DataContext.get_current().enable_progress_bars = True
    packed = corpus.map_batches(
        preproc.on_columns(pack, "text", keep=[]), batch_format="pyarrow", batch_size=1024
    )
    packed.write_parquet(output)


def train(path, vocabulary_size, epochs):
    model = torch.nn.Sequential(torch.nn.Embedding(vocabulary_size, 32), torch.nn.Linear(32, vocabulary_size))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    data = preproc.TableAdapter(
        path, "token_ids", weight_col="loss_weights", batch_size=16, shuffle=True, seed=0
    )
    for epoch, batches in preproc.EpochIterator(data, epochs=epochs, backend="torch", progress=True):
        losses = []
        for ids, _, weights in batches:
            logits, targets, weights = model(ids[:, :-1]), ids[:, 1:].long(), weights[:, :-1]
            each = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), targets.flatten(), reduction="none"
            )
            loss = (each * weights.flatten()).sum() / weights.sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--input", help="text files with a document a line (default: Python's documentation)")
    parser.add_argument("--output", help="an empty folder for the Parquet files (default: a temporary one)")
    parser.add_argument("--tokenizer", default=Path(__file__).parents[1] / "tokenizers" / "python-docs")
    parser.add_argument("--address", default="local", help="a running Ray cluster (default: start one here)")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(arguments.address, include_dashboard=False, ignore_reinit_error=True)
    if arguments.input:
        corpus = ray.data.read_text(arguments.input)
    else:
        paragraphs = [row for text in topics.values() for row in text.split("\n\n") if len(row) > 200]
        corpus = ray.data.from_items([{"text": row} for row in paragraphs], override_num_blocks=2)
    tokenizer = preproc.load_tokenizer(arguments.tokenizer)
    with tempfile.TemporaryDirectory() as folder:
        output = arguments.output or folder
        pack_corpus(corpus, tokenizer, output)
        train(output, tokenizer.vocabulary_size(), arguments.epochs)


if __name__ == "__main__":
    main()
