"""The main job, with nothing to download: text, a tokenizer, a packer, batches and a Keras model.

It learns which topic of Python's own documentation a paragraph comes from, on whichever backend
`KERAS_BACKEND` names.
"""

from pathlib import Path
from pydoc_data.topics import topics

import keras

import preproc

TOPICS = ["compound", "debugger", "string-methods"]
rows = [
    (text, label)
    for label, topic in enumerate(TOPICS)
    for text in topics[topic].split("\n\n")
    if len(text) > 80
]
texts, labels = map(list, zip(*rows, strict=True))
train, held_out = preproc.train_validation_split((texts, labels), 0.2, shuffle=True, seed=0)

tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
packer = preproc.StartEndPacker(64, start_value=tokenizer.start_token_id, end_value=tokenizer.end_token_id)


@preproc.tf_preprocessing_function(written_in="portable")
def prepare(text):
    return packer(tokenizer(text))


preproc.show(tokenizer, "Set a breakpoint before unpickling.")

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.layers.Embedding(tokenizer.vocabulary_size(), 32, mask_zero=True),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(len(TOPICS), activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy", metrics=["accuracy"])
data = preproc.ArrayAdapter(*train, batch_size=32, shuffle=True, seed=0, transform=prepare)
model.fit(data.for_keras(), epochs=4, shuffle=False, verbose=2)  # The adapter shuffles.

_, accuracy = model.evaluate(preproc.ArrayAdapter(*held_out, transform=prepare).for_keras(), verbose=0)
print(f"{accuracy:.0%} of {len(held_out[0])} held-out paragraphs are right, on {keras.config.backend()}.")
