"""Sparse token counts with a stratified validation split: is a paragraph of Python's documentation code?"""

from pathlib import Path
from pydoc_data.topics import topics

import keras
import numpy as np
import scipy.sparse

import preproc

paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if len(row) > 20})
labels = np.array([int(row.startswith("   ")) for row in paragraphs])  # The tokenizer drops the indent.
tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")


@preproc.tf_preprocessing_function(written_in="portable")
def flat_ids(text):
    ids = tokenizer(text)
    return ids.values, ids.row_splits


# Ragged ids are a CSR matrix already. The adapter adds up the entries of a token that a row has twice.
with preproc.use_backend("numpy"):
    ids, row_splits = flat_ids(paragraphs)
shape = len(paragraphs), tokenizer.vocabulary_size()
counts = scipy.sparse.csr_array((np.ones(len(ids), "float32"), ids, row_splits), shape)

train, held_out = preproc.train_validation_split((counts, labels), 0.2, shuffle=True, stratify=labels, seed=0)
class_weight = dict(enumerate(len(train[1]) / (2 * np.bincount(train[1]))))

# Batches stay sparse on TensorFlow and JAX. Keras has no sparse tensors on torch, so there they are dense.
features = keras.Input(shape[1:], sparse=keras.config.backend() != "torch")
model = keras.Model(features, keras.layers.Dense(1, activation="sigmoid")(features))
model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
model.fit(
    preproc.ArrayAdapter(*train, batch_size=128, shuffle=True, seed=0, class_weight=class_weight).for_keras(),
    validation_data=preproc.ArrayAdapter(*held_out, batch_size=128).for_keras(),
    epochs=3,
    shuffle=False,  # The adapter shuffles.
    verbose=2,
)
