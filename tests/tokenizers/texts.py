"""Texts that every machine has, or can make from a seed."""

import functools
import random

from benchmarks import corpus

PIECES = (
    *"    \t\n\n\r\x0b\x0c\0\x01\x04\x1c\x7f\x85\xa0\xad",
    *"\u1680\u2003\u200b\u200d\u2028\u2581\u3000\ufeff\ufffd",
    *"aabeilstzAIZ0179.,!?'''\"`()<=>/_-#$|",
    *"éÅßſİǅǆΣςжЖ६²½ⅧªʰﬁＡｶﾞ´¨…“。，中文一䷀㐀豈한각각กำकष्িে\u09d7\u0600ﷺ™℃😀👩🇩🇪\U0001f3fd\U000e0041\U00020000",
    *"\u0301\u0308\u0323\u0327\u0334\u0338\u0344\u0345\u05b4\u0f73\u3099\ufe0f",
    *(
        "  ",
        "   ",
        "\r\n",
        "\n\n",
        " the",
        "The",
        "HELLO",
        "ing",
        "##",
        "123456",
        "''",
        "``",
        "=bbb",
        "new york",
    ),
    *(
        "'s",
        "'T",
        "'re",
        "'VE",
        "'m",
        "'ll",
        "'d",
        " n't",
        " do not",
        " слово",
        "<0x41>",
        "<0xE2>",
        "x.y",
        "aB",
    ),
    *("[MASK]", "[CLS]", "[UNK]", "<s>", "</s>", "<mask>", "<unk>", "<pad>", "<|endoftext|>", "<|im_end|>"),
    *("<extra_id_1>", "[unused1]", "<|0.02|>", "<l>", "<r>", "<w>", "<N>", "cat", "<sep>", "＜/s＞"),
)


@functools.cache
def real():
    """Python's documentation and source, in paragraphs."""
    return corpus.documentation() + corpus.source_code()


def awkward(count, seed=0):
    """Short rows of what tokenizers get wrong: odd spaces, marks, contractions and special tokens."""
    generator = random.Random(seed)
    return ["".join(generator.choices(PIECES, k=generator.randrange(14))) for _ in range(count)]


def random_unicode(count, seed=0):
    """Rows of any characters, with more from the scripts in use."""
    generator = random.Random(seed)
    codes = lambda: generator.randrange(generator.choice((0x80, 0x800, 0x3400, 0xD800, 0x110000)))  # noqa: E731
    rows = ([codes() for _ in range(generator.randrange(30))] for _ in range(count))
    return ["".join(chr(code) for code in row if not 0xD800 <= code < 0xE000) for row in rows]


def sweep(step=1):
    """Every `step`-th code point: inside a word, after a space, before a digit and before a mark."""
    codes = [code for code in range(0, 0x110000, step) if not 0xD800 <= code < 0xE000]
    rows = (codes[start : start + 8] for start in range(0, len(codes), 8))
    return ["".join(f"a{c}b {c}1{c}\u0301 " for c in map(chr, row)) for row in rows]
