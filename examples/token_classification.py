"""Token classification in Keras: which words of Python's documentation are code?"""

from pathlib import Path
from pydoc_data.topics import topics

import keras

import preproc

# The documentation puts code in double quotes. They give each word its label, and the model never sees them.
paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if '"' in row})
words = [[word.replace('"', "") for word in row.split()] for row in paragraphs]
tags = [[int('"' in word) for word in row.split()] for row in paragraphs]

path = Path(__file__).parents[1] / "tokenizers" / "python-docs"
tokenizer = preproc.load_tokenizer(path, sequence_length=48, add_bos=True, add_eos=True)
with preproc.use_backend("numpy"):
    tokens = tokenizer.tokenize_with_offsets(words, is_split_into_words=True)
    # A word's first token gets its tag. Its other tokens, [CLS], [SEP] and the padding get -100.
    labels = preproc.align_labels(tokens["word_ids"], tags)
train, (ids, wanted) = preproc.train_validation_split(
    (tokens["token_ids"], labels), 0.2, shuffle=True, seed=0
)

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.layers.Embedding(tokenizer.vocabulary_size(), 16),
        keras.layers.Conv1D(2, 5, padding="same"),
    ]
)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-100)
model.compile(keras.optimizers.Adam(0.02), loss)
data = preproc.ArrayAdapter(*train, batch_size=32, shuffle=True, seed=0, drop_remainder=True)
model.fit(data.for_keras(), epochs=3, shuffle=False, verbose=2)  # The adapter shuffles.

found = model.predict_on_batch(ids).argmax(2)
print(f"{found[wanted == 1].mean():.0%} of held-out code words are found.")
print(f"{found[wanted == 0].mean():.0%} of the other words are taken for code.")
