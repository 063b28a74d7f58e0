"""A causal language model in torch: packed paragraphs of Python's documentation, then generation."""

from pathlib import Path
from pydoc_data.topics import topics

import torch

import preproc

LENGTH, WIDTH = 64, 48
path = Path(__file__).parents[1] / "tokenizers" / "python-docs"
tokenizer = preproc.load_tokenizer(path, add_bos=True, add_eos=True)
paragraphs = [row for row in topics["string-methods"].split("\n\n") if len(row) > 60]

preproc.set_backend("torch")
packed = preproc.pack_sequences(tokenizer(paragraphs), LENGTH)
padding = (packed["segment_ids"] == 0).float().mean()
print(f"{len(paragraphs)} paragraphs fill {len(packed['token_ids'])} rows, with {padding:.1%} padding.")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(tokenizer.vocabulary_size(), WIDTH)
        self.positions = torch.nn.Embedding(LENGTH, WIDTH)
        self.block = torch.nn.TransformerEncoderLayer(WIDTH, 1, 2 * WIDTH, dropout=0, batch_first=True)
        self.head = torch.nn.Linear(WIDTH, tokenizer.vocabulary_size())

    def forward(self, token_ids, segment_ids, positions):
        # A token sees those before it in its own document, and nothing of the others in its row.
        visible = (segment_ids[:, :, None] == segment_ids[:, None, :]).tril()
        return self.head(self.block(self.tokens(token_ids) + self.positions(positions), ~visible))


torch.manual_seed(0)
torch.set_num_threads(1)  # The model is too small to gain from more.
model = Model()
optimizer = torch.optim.Adam(model.parameters(), 0.02)
data = preproc.ArrayAdapter(packed, batch_size=8, shuffle=True, seed=0)
for epoch in range(5):
    for batch in data.as_torch():
        ids, weights = batch["token_ids"], batch["loss_weights"].flatten()
        logits = model(ids, batch["segment_ids"], batch["positions"]).flatten(0, 1)
        # The weights are 0 where the next token is padding or another document's.
        losses = torch.nn.functional.cross_entropy(logits, ids.roll(-1, 1).flatten().long(), reduction="none")
        loss = losses @ weights / weights.sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.2f}")

# Padding on the left puts the end of every prompt in the last column, where the new tokens go.
preprocessor = preproc.CausalLMPreprocessor(tokenizer, sequence_length=None)
prompts = preprocessor.generate_preprocess(["Return a copy of", "Return"], padding_side="left")
ids, mask = prompts["token_ids"], prompts["padding_mask"]
with torch.no_grad():
    for _ in range(10):
        following = model(ids, mask, (mask.cumsum(1) - 1).clamp(min=0))[:, -1:].argmax(2)
        is_unfinished = mask[:, -1:] & (ids[:, -1:] != tokenizer.end_token_id)
        ids, mask = torch.cat([ids, following], 1), torch.cat([mask, is_unfinished], 1)
print(*preprocessor.generate_postprocess({"token_ids": ids, "padding_mask": mask}), sep="\n")
