"""What stages share: their signature, and the form of text between them.

A stage is a kernel `(stage, text, out, flag) -> count`. Text is a span of *units*, each of which holds a code
point, its origin (see `spec`) and whether a word starts there. `out` has room for `growth` words for each
unit of the text and `SPARE` more units. For a normalizer, `flag` says that the text starts a segment.

A model gets one word, and writes two numbers for each token: its id and, if `flag` is set, its `extent`.
"""

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.memory import Struct, Words

CODE = 0x1FFFFF
WORD_START = 1 << 21
ORIGIN = 24  # the shift
SPARE = 2


class Stage(Struct):
    function: int
    growth: int
    keeps_ascii: int  # whether it changes nothing in text that is all printable ASCII


@inline
def recoded(unit: int, code: int) -> int:
    """Another character with the origin of `unit`."""
    return unit >> ORIGIN << ORIGIN | code


@inline
def word_end(text: Words, start: int) -> int:
    end = start + 1
    while end < len(text) and not text[end] & WORD_START:
        end += 1
    return end


@inline
def extent(first: int, end: int, ends_inside: bool) -> int:
    """The units that a token holds all or part of, and whether it stops inside the last."""
    return first << 32 | end << 1 | ends_inside


@inline
def deal_origins(text: Words, out: Words, count: int) -> None:
    """Turns what each unit of `out` consumes, which stands in the place of its origin, into its origin."""
    position = 0
    for index in range(count):
        consumed = out[index] >> ORIGIN
        source = position if consumed else max(position - 1, 0)
        out[index] = recoded(text[min(source, len(text) - 1)], out[index] & CODE)
        position += consumed
