"""The outside references behind one interface, and the comparison with them."""

import functools
import json

from tests.tokenizers import zoo

COLUMNS = ("token_ids", "starts", "ends", "word_ids")


class HuggingFace:
    def __init__(self, path, specials):
        import tokenizers

        file = json.loads(path.read_text("utf-8"))
        if not specials:
            _hide_special_tokens(file)
        self._encoder = tokenizers.Tokenizer.from_str(
            json.dumps(file | {"padding": None, "truncation": None})
        )
        self._encoder.encode_special_tokens = not specials
        self._decoder = tokenizers.Tokenizer.from_file(str(path))

    def encode(self, texts, **options):
        encodings = self._encoder.encode_batch(texts, add_special_tokens=False, **options)
        return [
            (e.ids, [s for s, _ in e.offsets], [end for _, end in e.offsets], e.word_ids) for e in encodings
        ]

    def decode(self, rows, skip_special_tokens=True):
        return self._decoder.decode_batch(rows, skip_special_tokens)


def _hide_special_tokens(file):
    """The reference's models can spell "</s>" from plain text. Ours must not, so it is kept from them."""
    model = file["model"]
    special = [token for token in file["added_tokens"] if token["special"]]
    names = {token["content"]: f"\U0010fffe{token['content']}" for token in special}
    if isinstance(model["vocab"], list):
        model["vocab"] = [[names.get(piece, piece), score] for piece, score in model["vocab"]]
        renamed = [
            token | {"content": names.get(token["content"], token["content"])}
            for token in file["added_tokens"]
        ]
        file["added_tokens"] = renamed + special
    elif "merges" in model:
        model["merges"] = [pair for pair in model["merges"] if "".join(pair).replace(" ", "") not in names]


class SentencePiece:
    def __init__(self, path, specials):
        import sentencepiece

        self._model = sentencepiece.SentencePieceProcessor(str(path))

    def encode(self, texts):
        found = self._model.encode(texts, return_type="offset_mapping")
        return [
            (f["ids"], [start for start, _ in f["offsets"]], [end for _, end in f["offsets"]]) for f in found
        ]

    def decode(self, rows):
        return [self._model.decode(row) if row else "" for row in rows]


@functools.cache
def reference(name, specials=False):
    return (SentencePiece if name.endswith(".model") else HuggingFace)(zoo.path(name), specials)


def differences(name, texts, specials=False):
    """The texts whose ids, offsets or decoded text are not the reference's, and how many Unigram ties."""
    tokenizer, theirs = zoo.load(name, special_tokens_in_strings=specials), reference(name, specials)
    ids, tracked = tokenizer(texts), tokenizer.tokenize_with_offsets(texts)
    wrong, ties = [], 0
    for row, (text, expected) in enumerate(zip(texts, theirs.encode(texts), strict=True)):
        found = tuple(tracked[key][row] for key in COLUMNS)[: len(expected)]
        if ids[row] == found[0] != expected[0] and _is_tie(name, tokenizer, ids[row], expected[0]):
            ties += 1
        elif found != expected or ids[row] != expected[0]:
            wrong.append((text, ids[row], found, expected))
    decoded = zip(ids, tokenizer.detokenize(ids), theirs.decode(ids), strict=True)
    return wrong + [case for case in decoded if case[1] != case[2]], ties


def _is_tie(name, tokenizer, ours, theirs):
    """Whether two segmentations of one text have the same score, as far as the reference can tell."""
    model, spec = tokenizer.spec.model, tokenizer.spec
    if not hasattr(model, "scores") or tokenizer.detokenize(ours, False) != tokenizer.detokenize(
        theirs, False
    ):
        return False
    scores = lambda ids: sum(model.scores[index] for index in ids if index < spec.model_size)  # noqa: E731
    # sentencepiece adds up a whole row in float32.
    rounding = abs(scores(ours)) * 2**-22 if name.endswith(".model") else 0
    return 0 <= scores(ours) - scores(theirs) <= rounding
