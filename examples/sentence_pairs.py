"""Sentence pairs from pandas: are two passages of Python's documentation halves of one paragraph?"""

from pathlib import Path
from pydoc_data.topics import topics

import keras
import pandas as pd

import preproc

paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if len(row) > 200})
halves = [(row[: len(row) // 2], row[len(row) // 2 :]) for row in paragraphs]
true = pd.DataFrame(halves, columns=["first", "second"]).assign(label=1)
false = true.assign(second=true["second"].sample(frac=1, random_state=0).to_numpy(), label=0)
frame = pd.concat([true, false], ignore_index=True).sample(frac=1, random_state=0)

# Each row becomes [CLS] first [SEP] second [SEP]. Where that is too long, the two take turns to keep a token.
tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
preprocessor = preproc.TextPreprocessor(tokenizer, 96, columns=["first", "second"])


def batches(rows, **options):
    return preproc.TableAdapter(
        rows, ["first", "second"], "label", transform=preprocessor, **options
    ).for_keras()


keras.utils.set_random_seed(0)
inputs = {
    "token_ids": keras.Input((96,), dtype="int32", name="token_ids"),
    "padding_mask": keras.Input((96,), dtype="bool", name="padding_mask"),
    "segment_ids": keras.Input((96,), dtype="int32", name="segment_ids"),
}
vectors = keras.layers.Embedding(tokenizer.vocabulary_size(), 256)(inputs["token_ids"])
masks = [
    keras.ops.logical_and(inputs["padding_mask"], keras.ops.equal(inputs["segment_ids"], n)) for n in (0, 1)
]
means = [keras.layers.GlobalAveragePooling1D()(vectors, mask=mask) for mask in masks]
likeness = keras.layers.Dot(1, normalize=True)(means)
model = keras.Model(inputs, keras.layers.Rescaling(8, offset=-4)(likeness))
loss = keras.losses.BinaryCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(0.002), loss, metrics=[keras.metrics.BinaryAccuracy(threshold=0)])

model.fit(batches(frame[200:], batch_size=64, shuffle=True, seed=0), epochs=1, shuffle=False, verbose=2)
_, accuracy = model.evaluate(batches(frame[:200], batch_size=200, shuffle=False), verbose=0)
print(f"{accuracy:.0%} of 200 held-out pairs are right.")
