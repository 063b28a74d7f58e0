"""The spec: everything that decides a tokenizer's results. The engine and the graph form both follow it.

A row of text goes through these stages:

1. The added tokens that are not `normalized` cut it into segments.
2. Each segment goes through the `normalizers`, in order.
3. The `normalized` added tokens cut it further. Empty segments are dropped.
4. Each of the `splitters` in turn cuts each word so far, starting from the whole segment.
5. The `model` turns each word into ids.

For offsets, each character carries an *origin*: the index of one character of the row. A token spans from the
origin of its first character to just past the origin of its last. A token that holds part of a character's
bytes holds that character. Each word and each added token counts as one in `word_ids`.

Where a stage says that a character *consumes* n characters of its input, origins are dealt out in order: it
takes the origin of the next unconsumed one or, if n is 0, of the last consumed one.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SPACE_MARK = "\u2581"
SCORE_SCALE = 2**24
"""Unigram scores are added as integers in these units, so a tie is exact and breaks the same way anywhere."""


@dataclass(frozen=True)
class MapCharacters:
    """Replaces each character by its image in `unicode.character_map(table)`, which keeps its origin."""

    table: Literal["bert_clean", "pad_chinese", "lowercase", "drop_nonspacing", "drop_marks"]


@dataclass(frozen=True)
class NormalForm:
    """A Unicode normal form, by the tables in `unicode`.

    The first character of a decomposition consumes one and the others none. These counts move with the marks
    as they are reordered, and add up when characters compose.
    """

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]


@dataclass(frozen=True)
class Precompiled:
    """A SentencePiece character map (see `charsmap`), as `tokenizers` applies it.

    A grapheme of under six bytes that starts with a key is replaced whole by the image of the shortest such
    key. In any other grapheme each character is looked up alone. Each character of an image consumes one,
    while the replaced text lasts. What is left over is consumed by the last character written, if any.
    """

    charsmap: bytes


@dataclass(frozen=True)
class SentencePieceRules:
    """All of the normalization of `sentencepiece`, with spaces written as `SPACE_MARK`.

    At each position, the longest of `protected` is copied, or else the longest key of `charsmap` is replaced,
    or else one character is copied. The output has the position as its origin. With `squeeze`, spaces that
    begin an image are dropped at the start and after a space, and so are marks at the end. With `add_prefix`,
    a mark goes in front of text that is not empty. A token ends at the origin of the character after it: at
    the end, that of the first dropped mark, or the end of the segment. One that ends inside a character ends
    at that character's origin.
    """

    charsmap: bytes
    protected: tuple[str, ...]
    add_prefix: bool
    squeeze: bool


@dataclass(frozen=True)
class Replace:
    """Replaces `old`, or with `runs` two or more of the character `old`.

    `new` takes the last one's origin.
    """

    old: str
    new: str
    runs: bool = False


@dataclass(frozen=True)
class Prepend:
    """Puts `text` in front of a segment that is not empty, with the origin of its first character."""

    text: str


@dataclass(frozen=True)
class Strip:
    """Drops `unicode.SPACE` characters at either end."""

    left: bool
    right: bool


@dataclass(frozen=True)
class SplitClasses:
    """Cuts by `unicode` class bits: `drop` goes, each of `isolate` stands alone, runs of `group` do too."""

    drop: int = 0
    isolate: int = 0
    group: int = 0


@dataclass(frozen=True)
class SplitPattern:
    """Cuts into the matches of a model's regular expression (see `patterns`).

    `max_digits` is the longest run of numbers, with 0 for any. With `whole_tail`, whitespace that reaches the
    end is one word even if it has line breaks.
    """

    family: Literal["gpt2", "cl100k", "o200k"]
    max_digits: int = 0
    whole_tail: bool = False


@dataclass(frozen=True)
class Metaspace:
    """Writes spaces as `mark`, puts one in front of a word that has none, and may cut before each.

    With `prepend="first"`, only a word whose first origin is 0 gets one. It takes the first one's origin.
    A byte-level prefix space is this with a space for `mark`.
    """

    mark: str
    prepend: Literal["always", "first", "never"]
    split: bool


@dataclass(frozen=True)
class WordPiece:
    """Takes the longest token again and again, with `prefix` after the first.

    A word that cannot be finished, or that has over `max_characters`, is the unknown token.
    """

    prefix: str
    max_characters: int


@dataclass(frozen=True)
class BytePair:
    """Joins the adjacent pair of lowest rank, leftmost first, until none is left.

    `merges` is flat: the left id, right id, joined id and rank of each. A word starts as its bytes, by
    `unicode.byte_alphabet`, if `byte_level`, and else as its characters. A symbol that is not a token becomes
    the `<0xAB>` tokens of its bytes with `byte_fallback`, or else the unknown token (one for a run with
    `fuse_unknown`). With no unknown token it is dropped, and the later tokens' offsets move left by its
    bytes. With `ignore_merges`, a word that is a token is that token.
    """

    merges: tuple[int, ...] = field(repr=False)
    byte_level: bool = False
    byte_fallback: bool = False
    fuse_unknown: bool = False
    ignore_merges: bool = False


@dataclass(frozen=True)
class Unigram:
    """Takes the segmentation with the highest total score. On a tie, the longer last token wins, and so on.

    `scores`, one for each token of the model, and `unknown_score` are in units of `1 / SCORE_SCALE`. A
    character that is not a token may stand as the unknown token, and a run of those becomes one. With
    `byte_fallback` the run becomes `<0xAB>` tokens instead, each of which spans the whole run, or under
    `SentencePieceRules` its own byte.
    """

    scores: tuple[int, ...] = field(repr=False)
    unknown_score: int
    byte_fallback: bool = False


@dataclass(frozen=True)
class Codepoints:
    """Each character is its code point, and there is no list of tokens."""


@dataclass(frozen=True)
class AddedToken:
    """A token that is found in the text whole: leftmost, then longest, with no overlap.

    A `special` one is text unless the user asks otherwise. A match that touches a `unicode.WORD` character is
    passed over if `single_word`. `lstrip` and `rstrip` take in the whitespace beside it. A `normalized` one
    is looked for after normalizing, in its normalized form unless it is `verbatim`.
    """

    id: int
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    verbatim: bool = False


@dataclass(frozen=True)
class Decoder:
    """How tokens become text again. `decoding.decode_table` spells out each kind."""

    kind: Literal["spaces", "join", "wordpiece", "byte_level", "metaspace", "sentencepiece"]
    mark: str = ""
    cleanup: bool = False
    drop_first_mark: bool = False
    byte_fallback: bool = False
    strip_space: bool = False
    unknown_text: str = ""


@dataclass(frozen=True)
class TrimOffsets:
    """Moves a token's offsets in past the whitespace at its ends, but never across each other.

    With `keep_prefix`, one leading space stays on a token that is first or that starts at 0.
    """

    keep_prefix: bool


class Template(NamedTuple):
    """The ids that a model expects around one text or a pair.

    `segment_ids` has the type ids, in a pair, of the start, first text, separator, second text and end.
    """

    start: tuple[int, ...] = ()
    separator: tuple[int, ...] = ()
    end: tuple[int, ...] = ()
    segment_ids: tuple[int, ...] = (0, 0, 0, 1, 1)


class Roles(NamedTuple):
    """The ids of the tokens that have a part to play."""

    pad: int | None = None
    start: int | None = None
    end: int | None = None
    mask: int | None = None


Normalizer = MapCharacters | NormalForm | Precompiled | SentencePieceRules | Replace | Prepend | Strip
Splitter = SplitClasses | SplitPattern | Metaspace
Model = WordPiece | BytePair | Unigram | Codepoints


@dataclass(frozen=True, eq=False, repr=False)
class Spec:
    """A whole tokenizer.

    `tokens` has each token by id, with `""` for an id that has none. The model knows the first `model_size`,
    but for those in `hidden`, which text never matches. `unknown` is the id of the unknown token.
    """

    tokens: tuple[str, ...]
    model_size: int
    model: Model
    decoder: Decoder
    normalizers: tuple[Normalizer, ...] = ()
    splitters: tuple[Splitter, ...] = ()
    added: tuple[AddedToken, ...] = ()
    hidden: tuple[int, ...] = ()
    unknown: int | None = None
    trim: TrimOffsets | None = None
    template: Template = field(default_factory=Template)
    roles: Roles = field(default_factory=Roles)

    @property
    def size(self) -> int:
        """The number of ids."""
        return 0x110000 if isinstance(self.model, Codepoints) else len(self.tokens)

    @property
    def special_ids(self) -> tuple[int, ...]:
        return tuple(sorted(token.id for token in self.added if token.special))

    @property
    def sentencepiece_offsets(self) -> bool:
        """Whether offsets follow `SentencePieceRules`.

        Each token that starts with a mark then starts a word.
        """
        return any(isinstance(normalizer, SentencePieceRules) for normalizer in self.normalizers)
