"""The models on random small vocabularies, where ties, long words and odd merges are common."""

import io
import random

import numpy as np
import pytest

import preproc
from preproc.tokenizers import unicode
from preproc.tokenizers.spec import (
    SCORE_SCALE,
    BytePair,
    Metaspace,
    Precompiled,
    Replace,
    SentencePieceRules,
    SplitClasses,
    Strip,
    Unigram,
    WordPiece,
)
from tests.tokenizers.graph.comparing import check_fast_path, check_general_path, tokenizer_of

pytestmark = pytest.mark.needs("tensorflow")

AT_SPACES, MARKS = SplitClasses(drop=unicode.SPACE), Metaspace("▁", "always", True)
STRIP, TO_MARK = Strip(False, True), Replace(" ", "▁", runs=True)


def strings(generator, alphabet, count, longest, shortest=1):
    lengths = (generator.randint(shortest, longest) for _ in range(count))
    return ["".join(generator.choices(alphabet, k=length)) for length in lengths]


@pytest.mark.parametrize("spread", [0, 100, SCORE_SCALE])
def test_unigram_with_scores_that_tie_or_nearly_tie(spread):
    generator = random.Random(spread)
    pieces = sorted({"a", "b", "é", *strings(generator, "abé", 40, 4)})
    tokens = ["<unk>", "▁", *pieces, *(f"▁{piece}" for piece in pieces[::3])]
    scores = tuple(-generator.randint(2, 9) * SCORE_SCALE + generator.randint(0, spread) for _ in tokens)
    splitters = AT_SPACES, MARKS
    tokenizer = tokenizer_of(tokens, Unigram(scores, -20 * SCORE_SCALE), splitters=splitters, unknown=0)
    long = [*strings(generator, "abé", 30, 250), "a" * 700, "ab" * 200]
    texts = strings(generator, "aaabbé ?", 1500, 14, 0) + long
    check_general_path(tokenizer, texts)
    assert np.mean(check_fast_path(tokenizer, long + texts)) > 0.5


@pytest.mark.needs("sentencepiece")
@pytest.mark.parametrize(
    "stages", [(), (STRIP, TO_MARK), (TO_MARK, STRIP), (Replace(" ", " ", runs=True),), "squeeze", "keep"]
)
def test_unigram_with_each_way_of_spacing(stages, tmp_path):
    charsmap = compiled_rules(tmp_path, {"\r": " ", "\n": " ", "x": "", "y": "a  b", "z": " a", "qa": "b"})
    if isinstance(stages, str):
        parts = {"normalizers": (SentencePieceRules(charsmap, (), True, stages == "squeeze"),)}
    else:
        parts = {"normalizers": (Precompiled(charsmap), *stages), "splitters": (MARKS,)}
    model = Unigram((-SCORE_SCALE,) * 5, -20 * SCORE_SCALE)
    tokenizer = tokenizer_of(["<unk>", "▁", "a", "b", "▁ab"], model, unknown=0, **parts)
    texts = strings(random.Random(0), [*"aaabbb   \r\nxyzq▁", "\r\n"], 3000, 6, 0)
    assert np.mean(check_fast_path(tokenizer, texts, alone=0)) > 0.05


def compiled_rules(folder, rules):
    import sentencepiece

    path, model = folder / "rules.tsv", io.BytesIO()
    spell = lambda text: " ".join(f"{ord(character):X}" for character in text)  # noqa: E731
    path.write_text("".join(f"{spell(key)}\t{spell(image)}\n" for key, image in rules.items()))
    options = {"vocab_size": 6, "normalization_rule_tsv": str(path), "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(["ab"]), model_writer=model, **options)
    return preproc.SentencePieceTokenizer(model.getvalue()).spec.normalizers[0].charsmap


@pytest.mark.parametrize("seed", range(3))
def test_merges_in_any_order_on_long_words(seed):
    generator = random.Random(seed)
    ids, pairs = {"a": 0, "b": 1, "é": 2}, [("a", "a")]
    ids["aa"] = 3
    while len(pairs) < 40:
        left, right = generator.choices(list(ids), k=2)
        if len(left + right) < 12:
            pairs.append((left, right))
            ids.setdefault(left + right, len(ids))
    if seed % 2:  # A merge may then make a pair of lower rank than its own.
        generator.shuffle(pairs)
    rows = [(ids[left], ids[right], ids[left + right], rank) for rank, (left, right) in enumerate(pairs)]
    tokenizer = tokenizer_of(ids, BytePair(sum(rows, ())), splitters=(AT_SPACES,))
    repeats = [unit * 50 for unit in strings(generator, "abé", 20, 4)]
    check_general_path(tokenizer, strings(generator, "aaabbé?", 100, 150, 0) + repeats)


@pytest.mark.parametrize("prefix", ["##", "#", "b", "é@"])
def test_wordpiece_with_any_prefix_and_limit(prefix):
    generator = random.Random(0)
    alphabet = "aaabbé#@中«"
    pieces = sorted({*alphabet, *strings(generator, alphabet, 60, 3)})
    tokens = ["[UNK]", *pieces, *(prefix + piece for piece in pieces[1:])]
    splitter = SplitClasses(drop=unicode.SPACE, isolate=unicode.PUNCTUATION)
    tokenizer = tokenizer_of(tokens, WordPiece(prefix, 6), splitters=(splitter,), unknown=0)
    texts = strings(generator, f"{alphabet}aé  ?ж\x01\x02\0", 3000, 10, 0)
    check_general_path(tokenizer, texts)
    assert np.mean(check_fast_path(tokenizer, texts)) > 0.3
