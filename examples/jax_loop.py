"""A plain JAX training loop, with no Keras: a model of the next token in Python's documentation."""

from pathlib import Path
from pydoc_data.topics import topics

import jax
import jax.numpy as jnp

import preproc

paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if len(row) > 200})
tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
size = tokenizer.vocabulary_size()

# The preprocessor makes the labels and weights. With one length and only full batches, JAX compiles once.
preprocessor = preproc.CausalLMPreprocessor(tokenizer, sequence_length=32)
data = preproc.ArrayAdapter(
    paragraphs, batch_size=16, shuffle=True, seed=0, drop_remainder=True, transform=preprocessor
)


def loss_of(weights, x, y, sample_weight):
    logits = weights["embedding"][x["token_ids"]] @ weights["output"]
    each = -jnp.take_along_axis(jax.nn.log_softmax(logits), y[..., None], axis=-1)[..., 0]
    return (each * sample_weight).sum() / sample_weight.sum()


@jax.jit
def train_step(weights, batch):
    loss, gradients = jax.value_and_grad(loss_of)(weights, *batch)
    return jax.tree.map(lambda weight, gradient: weight - 5 * gradient, weights, gradients), loss


weights = {"embedding": jax.random.normal(jax.random.key(0), (size, 16)), "output": jnp.zeros((16, size))}
for epoch, batches in preproc.EpochIterator(data, epochs=3, steps_per_epoch=25, backend="jax"):
    losses = []
    for batch in batches:
        weights, loss = train_step(weights, batch)
        losses.append(loss)
    print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")

print("to resume from here, save:", data.state_dict())
