"""A plain torch training loop, with no Keras: is a paragraph of Python's documentation prose or code?"""

from pathlib import Path
from pydoc_data.topics import topics

import torch

import preproc

paragraphs = sorted({row for text in topics.values() for row in text.split("\n\n") if len(row) > 20})
labels = [int(row.startswith("   ")) for row in paragraphs]  # Code is indented. The tokenizer drops spaces.
train, held_out = preproc.train_validation_split((paragraphs, labels), 0.2, shuffle=True, seed=0)

tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
preprocessor = preproc.TextPreprocessor(tokenizer, sequence_length=64)
data = preproc.ArrayAdapter(*train, batch_size=64, shuffle=True, seed=0, transform=preprocessor)

torch.manual_seed(0)
embedding = torch.nn.EmbeddingBag(tokenizer.vocabulary_size(), 16, padding_idx=tokenizer.pad_token_id)
model = torch.nn.Sequential(embedding, torch.nn.Linear(16, 2))
optimizer = torch.optim.Adam(model.parameters(), 0.02)

for epoch in range(4):
    for x, y in data.as_torch():  # Each pass is the next epoch, in a new order.
        loss = torch.nn.functional.cross_entropy(model(x["token_ids"]), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        batches = preproc.ArrayAdapter(*held_out, batch_size=256, transform=preprocessor).as_torch()
        right = sum((model(x["token_ids"]).argmax(1) == y).sum().item() for x, y in batches)
    print(f"epoch {epoch}: {right / len(held_out[1]):.1%} of held-out paragraphs right")
