"""Trains a small text classifier on a labelled JSON Lines or CSV file, on any Keras backend.

KERAS_BACKEND=jax python examples/classifier.py reviews.csv google-bert/bert-base-uncased
"""

import argparse
import csv
import gzip
import json
import lzma
from collections import Counter
from pathlib import Path

import preproc


def json_records(lines):
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(
                    f"line {number} is not JSON ({error.msg}). Put one object on each line."
                ) from None
            if not isinstance(record, dict):
                raise ValueError(f"line {number} is no JSON object. Put one object on each line.")
            yield number, record


def csv_records(lines):
    header = next(lines, "")
    delimiter = max(",;\t|", key=header.count)
    names = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in reader:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ValueError(f"line {reader.line_num + 1} has more cells than the header. Quote its text.")
        if any(cell.strip() for cell in cells):
            yield reader.line_num + 1, dict(zip(names, cells, strict=False))


def field(record, name, number):
    """Names match whatever their case, and whatever spaces surround them."""
    values = {key.strip().casefold(): value for key, value in record.items()}
    if name.casefold() not in values:
        raise ValueError(f"line {number} has the columns {list(record)}, and not {name!r}. See --help.")
    return values[name.casefold()]


def read(path, text_column, label_column, encoding):
    """The texts, and the labels as text."""
    opener = {".xz": lzma.open, ".gz": gzip.open}.get(path.suffix.lower(), open)
    records = (
        json_records if {".jsonl", ".ndjson", ".json"} & {*map(str.lower, path.suffixes)} else csv_records
    )
    texts, labels = [], []
    with opener(path, "rt", encoding=encoding, newline="") as lines:
        for number, record in records(lines):
            text, label = field(record, text_column, number), field(record, label_column, number)
            # Tools write the label 1 as 1.0 too, and a missing one as NaN.
            label = str(label).strip().removesuffix(".0") if isinstance(label, str | int | float) else ""
            if not isinstance(text, str) or label.lower() in ("", "nan"):
                raise ValueError(f"line {number} lacks a text or a label. Fill it in or remove it.")
            texts.append(text)
            labels.append(label)
    if len(set(labels)) < 2:
        raise ValueError(f"a classifier needs two different labels, and it has {sorted(set(labels))}.")
    return texts, labels


def train(texts, labels, tokenizer, sequence_length, epochs):
    """The accuracy on a held-out fifth of the rows."""
    import keras

    classes = {label: index for index, label in enumerate(sorted(set(labels)))}
    ids = [classes[label] for label in labels]
    fitted, held_out = preproc.train_validation_split((texts, ids), 0.2, shuffle=True, stratify=ids, seed=0)
    prepare = preproc.TextPreprocessor(tokenizer, sequence_length)

    keras.utils.set_random_seed(0)
    dtypes = {"token_ids": "int32", "padding_mask": "bool", "segment_ids": "int32"}
    inputs = {name: keras.Input((sequence_length,), dtype=dtype, name=name) for name, dtype in dtypes.items()}
    vectors = keras.layers.Embedding(tokenizer.vocabulary_size(), 16)(inputs["token_ids"])
    mean = keras.layers.GlobalAveragePooling1D()(vectors, mask=inputs["padding_mask"])
    model = keras.Model(inputs, keras.layers.Dense(len(classes), activation="softmax")(mean))
    model.compile(keras.optimizers.Adam(0.004), "sparse_categorical_crossentropy", metrics=["accuracy"])

    data = preproc.ArrayAdapter(*fitted, batch_size=64, shuffle=True, seed=0, transform=prepare)
    model.fit(data.for_keras(), epochs=epochs, shuffle=False, verbose=2)  # The adapter shuffles.
    return model.evaluate(
        preproc.ArrayAdapter(*held_out, batch_size=256, transform=prepare).for_keras(), verbose=0
    )[1]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "file", type=Path, help=".jsonl, or .csv with the header on its first line; may be .gz or .xz"
    )
    parser.add_argument("tokenizer", help="a name on the Hugging Face Hub, a folder or a tokenizer's file")
    parser.add_argument("--text-column", default="text")
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--encoding", default="utf-8-sig")
    parser.add_argument("--sequence-length", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    try:
        texts, labels = read(options.file, options.text_column, options.label_column, options.encoding)
    except UnicodeError:
        parser.exit(1, f"{options.file} is not {options.encoding}. Name its encoding with --encoding.\n")
    except (OSError, ValueError, csv.Error) as error:
        parser.exit(1, f"{options.file}: {error}\n")
    counts = dict(sorted(Counter(labels).items()))
    if rare := [label for label, count in counts.items() if count == 1]:
        parser.exit(1, f"{options.file}: just one row has the label {rare[0]!r}. Remove it, or add more.\n")
    print(f"{len(texts):,} rows, with the labels {counts}")
    tokenizer = preproc.load_tokenizer(options.tokenizer)
    print(
        f"Held-out accuracy: {train(texts, labels, tokenizer, options.sequence_length, options.epochs):.1%}"
    )


if __name__ == "__main__":
    main()
