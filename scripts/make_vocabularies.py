"""Trains the small vocabularies in tokenizers/ on the documentation topics that ship with Python.

pip install tokenizers sentencepiece && python scripts/make_vocabularies.py
"""

import io
from pathlib import Path
from pydoc_data.topics import topics

import sentencepiece
from tokenizers import BertWordPieceTokenizer

ROOT = Path(__file__).parents[1] / "tokenizers"
LINES = [line for text in topics.values() for line in text.splitlines() if line.strip()]


def main():
    (ROOT / "python-docs").mkdir(exist_ok=True)
    word_piece = BertWordPieceTokenizer(lowercase=True)
    letters = [chr(code) for code in range(0x21, 0x7F) if not chr(code).isupper()]
    word_piece.train_from_iterator(LINES, vocab_size=4000, initial_alphabet=letters, show_progress=False)
    word_piece.save_model(str(ROOT / "python-docs"))

    (ROOT / "python-docs-unigram").mkdir(exist_ok=True)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=model,
        vocab_size=1500,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        pad_id=3,
        minloglevel=2,
    )
    (ROOT / "python-docs-unigram" / "tokenizer.model").write_bytes(model.getvalue())


if __name__ == "__main__":
    main()
