"""Masked language modelling in Keras: filling in hidden words of Python's documentation."""

from pathlib import Path
from pydoc_data.topics import topics

import keras

import preproc

LENGTH, HIDDEN = 48, 8
paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if len(row) > 250})
tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")

# The preprocessor makes the labels and their weights. Each epoch hides other words.
preprocessor = preproc.MaskedLMPreprocessor(
    tokenizer, LENGTH, mask_selection_length=HIDDEN, whole_words=True, return_segment_ids=False, seed=0
)
data = preproc.ArrayAdapter(
    paragraphs, batch_size=32, shuffle=True, seed=0, drop_remainder=True, transform=preprocessor
)

keras.utils.set_random_seed(0)
inputs = {
    "token_ids": keras.Input((LENGTH,), dtype="int32", name="token_ids"),
    "padding_mask": keras.Input((LENGTH,), dtype="bool", name="padding_mask"),
    "mask_positions": keras.Input((HIDDEN,), dtype="int32", name="mask_positions"),
}
vectors = keras.layers.Embedding(tokenizer.vocabulary_size(), 32)(inputs["token_ids"])
vectors = keras.ops.where(inputs["padding_mask"][:, :, None], vectors, 0.0)
context = keras.layers.Conv1D(64, 5, padding="same")(vectors)
at_masks = keras.ops.matmul(keras.ops.one_hot(inputs["mask_positions"], LENGTH), context)
model = keras.Model(inputs, keras.layers.Dense(tokenizer.vocabulary_size())(at_masks))
model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
losses = model.fit(data.for_keras(), epochs=2, shuffle=False, verbose=2).history["loss"]
print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.")

x, hidden, weights = next(iter(data.as_numpy()))
guesses, counted = model.predict_on_batch(x).argmax(2), weights[0] > 0
print(tokenizer.detokenize(x["token_ids"][0][x["padding_mask"][0]], skip_special_tokens=False))
print("hidden: ", tokenizer.detokenize(hidden[0][counted]))
print("guessed:", tokenizer.detokenize(guesses[0][counted]))
