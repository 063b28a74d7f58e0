"""Exports preprocessing as a SavedModel that takes raw text, and serves it from a process without preproc."""

import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import tensorflow as tf

import preproc

SERVER = """
import sys

import tensorflow as tf
import tensorflow_text  # Registers the ops that the tokenizer's graph uses.

model = tf.saved_model.load(sys.argv[1])
for line in sys.stdin:
    print(model.serve([line])["token_ids"].numpy().tolist()[0])
"""

tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
preprocessor = preproc.TextPreprocessor(tokenizer, sequence_length=12)
requests = [line for line in topics["assert"].splitlines() if line.isascii() and " " in line][:3]

with tempfile.TemporaryDirectory() as path:
    preproc.export_saved_model(preprocessor, path, [tf.TensorSpec([None], tf.string, name="text")])
    command = [sys.executable, "-c", SERVER, path]
    answers = subprocess.check_output(command, input="\n".join(requests), text=True).splitlines()

with preproc.use_backend("numpy"):
    eager = preprocessor(requests)["token_ids"].tolist()
for request, answer, ids in zip(requests, answers, eager, strict=True):
    print(f"{request}\n  served: {answer}\n  eager:  {ids}")
