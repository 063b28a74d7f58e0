"""Sequence to sequence in torch: a small model learns by heart what each method of `str` does."""

import re
from pathlib import Path
from pydoc_data.topics import topics

import torch

import preproc

WIDTH = 64
entries = re.findall(r"^str\.(\w+)\(.*\n\n([^.]+)", topics["string-methods"], re.MULTILINE)
rows = [{"source": name, "target": " ".join(sentence.split())} for name, sentence in entries]

preproc.set_backend("torch")
tokenizer = preproc.load_tokenizer(Path(__file__).parents[1] / "tokenizers" / "python-docs")
preprocessor = preproc.Seq2SeqPreprocessor(tokenizer, encoder_sequence_length=8, decoder_sequence_length=16)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(tokenizer.vocabulary_size(), WIDTH)
        self.decoder = torch.nn.GRU(2 * WIDTH, WIDTH, batch_first=True)
        self.head = torch.nn.Linear(WIDTH, tokenizer.vocabulary_size())

    def forward(self, x):
        source = (self.tokens(x["encoder_token_ids"]) * x["encoder_padding_mask"][:, :, None]).sum(1, True)
        before = self.tokens(x["decoder_token_ids"])
        return self.head(self.decoder(torch.cat([before, source.expand_as(before)], 2))[0])


torch.manual_seed(0)
torch.set_num_threads(1)  # The model is too small to gain from more.
model = Model()
optimizer = torch.optim.Adam(model.parameters(), 0.02)
# The preprocessor takes a list of rows, so it is the loader's `collate_fn` as it is.
loader = torch.utils.data.DataLoader(rows, 16, shuffle=True, collate_fn=preprocessor)
for epoch in range(25):
    for x, y, weights in loader:
        loss = torch.nn.functional.cross_entropy(model(x)[weights > 0], y[weights > 0].long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if epoch % 8 == 0:
        print(f"epoch {epoch}: loss {loss.item():.2f}")

names = ["capitalize", "zfill", "isdigit"]
x = preprocessor.generate_preprocess(names)  # The decoder's rows hold the start token, and room for the rest.
ids, mask = x["decoder_token_ids"], x["decoder_padding_mask"]
with torch.no_grad():
    for index in range(1, ids.shape[1]):
        ids[:, index] = model(x)[:, index - 1].argmax(1)
        mask[:, index] = mask[:, index - 1] & (ids[:, index - 1] != tokenizer.end_token_id)
for name, text in zip(names, preprocessor.generate_postprocess(x), strict=True):
    print(f"{name}: {text}")
