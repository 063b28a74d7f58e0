"""The split patterns of byte-level models, in each spelling that their files use."""

from preproc.tokenizers.spec import SplitPattern

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s+(?!\S)|\s+"
_LEAD = r"[^\r\n\p{L}\p{N}]"
_SYMBOL = r"[^\s\p{L}\p{N}]"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+| ?{_SYMBOL}+|{_SPACES}"
CL100K = rf"{_CONTRACTION}|{_LEAD}?\p{{L}}+|\p{{N}}{{1,3}}| ?{_SYMBOL}+[\r\n]*|\s*[\r\n]+|{_SPACES}"
QWEN2 = CL100K.replace("{1,3}", "")
O200K = (
    rf"{_LEAD}?{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}?{_UPPER}+{_LOWER}*{_CONTRACTION}?|\p{{N}}{{1,3}}"
    rf"| ?{_SYMBOL}+[\r\n/]*|\s*[\r\n]+|{_SPACES}"
)

NAMED = {"gpt2": GPT2, "cl100k": CL100K, "llama3": CL100K, "qwen2": QWEN2, "o200k": O200K}

_SHORT = rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}?+\p{{L}}+"
KNOWN = {
    GPT2: SplitPattern("gpt2"),
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}+| ?\p{{N}}+| ?{_SYMBOL}+|{_SPACES}": SplitPattern("gpt2"),
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}++| ?\p{{N}}++| ?{_SYMBOL}++|\s++$|\s+(?!\S)|\s": SplitPattern("gpt2"),
    CL100K: SplitPattern("cl100k", 3),
    rf"{_SHORT}|\p{{N}}{{1,3}}| ?{_SYMBOL}++[\r\n]*|\s*[\r\n]|{_SPACES}": SplitPattern("cl100k", 3),
    # The regex engine of `tokenizers` reads {1,3}+ as "one or more groups", not as possessive.
    rf"{_SHORT}+|\p{{N}}{{1,3}}+| ?{_SYMBOL}++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s": SplitPattern(
        "cl100k", 0, whole_tail=True
    ),
    QWEN2: SplitPattern("cl100k", 1),
    O200K: SplitPattern("o200k", 3),
}
