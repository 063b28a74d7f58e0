"""The public tokenizer classes, each a way to make a spec, and `load_tokenizer`, which picks among them."""

import os
from collections.abc import Sequence
from typing import Any

from preproc.tokenizers import spec as parts
from preproc.tokenizers.readers import read_spec
from preproc.tokenizers.readers.files import FilePath, blaming, read_bytes
from preproc.tokenizers.readers.plain import Merges, Vocabulary, byte_pair_spec, word_piece_spec
from preproc.tokenizers.readers.sentencepiece_model import sentencepiece_spec
from preproc.tokenizers.spec import Spec
from preproc.tokenizers.tokenizer import Tokenizer
from preproc.tokenizers.unicode import SIZE, byte_alphabet


class WordPieceTokenizer(Tokenizer):
    """BERT's tokenizer, over a vocabulary of your own.

    Args:
        vocabulary: The tokens in order of id, a mapping to their ids, or the path of a vocab.txt.
        lowercase: Whether to lower the case of text.
        strip_accents: Whether to drop accents. By default they go when case does, as in BERT.
        split: Whether to split text at whitespace and punctuation. If not, each text is one word.
        split_on_cjk: Whether each Chinese character is a word.
        suffix_indicator: What starts the tokens that go on with a word.
        oov_token: The token for a word that cannot be spelled.
        special_tokens: Special tokens beside `oov_token` and the customary ones, such as `[CLS]`.
        max_word_characters: A longer word is unknown.
        **options: See `Tokenizer`.

    >>> tokenizer = preproc.WordPieceTokenizer(["[UNK]", "the", "cat", "##s"], lowercase=True)
    >>> tokenizer(["The cats", "dogs"])
    [[1, 2, 3], [0]]
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        lowercase: bool = False,
        strip_accents: bool | None = None,
        split: bool = True,
        split_on_cjk: bool = True,
        suffix_indicator: str = "##",
        oov_token: str = "[UNK]",
        special_tokens: Sequence[str] | None = None,
        max_word_characters: int = 100,
        **options: Any,
    ) -> None:
        spec = word_piece_spec(
            vocabulary,
            lowercase=bool(lowercase),
            strip_accents=strip_accents,
            split=split,
            split_on_cjk=split_on_cjk,
            suffix_indicator=suffix_indicator,
            oov_token=oov_token,
            special_tokens=special_tokens,
            max_word_characters=max_word_characters,
        )
        super().__init__(spec, **options)


class BytePairTokenizer(Tokenizer):
    """Byte-level BPE, as GPT-2 and its successors use it.

    Args:
        vocabulary: A mapping from tokens to ids, the tokens in order, or the path of a vocab.json.
        merges: Pairs, or texts such as `"a b"`, in order of rank, or the path of a merges.txt.
        add_prefix_space: Whether text that does not start with a space gets one.
        split_pattern: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"` or `"o200k"`.
        ignore_merges: Whether a word that is a token is taken whole, as in Llama 3.
        special_tokens: Special tokens beside the customary ones, such as `<|endoftext|>`.
        unsplittable_tokens: Tokens that are always found whole in text.
        **options: See `Tokenizer`.

    >>> preproc.BytePairTokenizer({"a": 0, "b": 1, "ab": 2, "Ġ": 3}, ["a b"])(["ab a"])
    [[2, 3, 0]]
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        merges: Merges,
        *,
        add_prefix_space: bool = False,
        split_pattern: str = "gpt2",
        ignore_merges: bool = False,
        special_tokens: Sequence[str] | None = None,
        unsplittable_tokens: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        spec = byte_pair_spec(
            vocabulary,
            merges,
            add_prefix_space=add_prefix_space,
            split_pattern=split_pattern,
            ignore_merges=bool(ignore_merges),
            special_tokens=special_tokens,
            unsplittable_tokens=unsplittable_tokens,
        )
        super().__init__(spec, **options)


class SentencePieceTokenizer(Tokenizer):
    """A SentencePiece model, Unigram or BPE.

    Args:
        proto: The path of a `.model` file, or its bytes.
        **options: See `Tokenizer`, for `add_bos` and `add_eos` among others.

    >>> tokenizer = preproc.SentencePieceTokenizer("tokenizers/python-docs-unigram/tokenizer.model")
    >>> tokenizer.replace(dtype="string", add_eos=True)("the class")
    ['▁the', '▁class', '</s>']
    """

    def __init__(self, proto: FilePath | bytes, **options: Any) -> None:
        if not isinstance(proto, str | os.PathLike | bytes):
            raise TypeError(
                f"`proto` is of type {type(proto).__name__}. Pass a `.model` file's path or bytes."
            )
        with blaming("`proto`" if isinstance(proto, bytes) else proto):
            spec = sentencepiece_spec(proto if isinstance(proto, bytes) else read_bytes(proto))
        super().__init__(spec, **options)


def _character_spec(model: parts.Model, tokens: str, lowercase: bool, form: Any) -> Spec:
    if form not in (None, "NFC", "NFD", "NFKC", "NFKD"):
        raise ValueError(f'`normalization_form` is {form!r}. Use "NFC", "NFD", "NFKC", "NFKD" or None.')
    stages = [parts.MapCharacters("lowercase")] * bool(lowercase) + [parts.NormalForm(form)] * bool(form)
    decoder = parts.Decoder("byte_level" if tokens else "join")
    return Spec(tuple(tokens), len(tokens), model, decoder, tuple(stages), roles=parts.Roles(pad=0))


class ByteTokenizer(Tokenizer):
    """Each UTF-8 byte is an id. It pads with 0, and by default changes nothing in the text.

    Args:
        lowercase: Whether to lower the case of text.
        normalization_form: `"NFC"`, `"NFD"`, `"NFKC"` or `"NFKD"`, if text should be normalized.
        **options: See `Tokenizer`.

    >>> preproc.ByteTokenizer()(["Aß"])
    [[65, 195, 159]]
    """

    def __init__(
        self, *, lowercase: bool = False, normalization_form: str | None = None, **options: Any
    ) -> None:
        model = parts.BytePair((), byte_level=True)
        super().__init__(_character_spec(model, byte_alphabet(), lowercase, normalization_form), **options)

    def get_vocabulary(self) -> list[str]:
        return list(map(chr, range(256)))


class UnicodeCodepointTokenizer(Tokenizer):
    """Each code point is an id. It pads with 0, and by default changes nothing in the text.

    Args:
        lowercase: Whether to lower the case of text.
        normalization_form: `"NFC"`, `"NFD"`, `"NFKC"` or `"NFKD"`, if text should be normalized.
        **options: See `Tokenizer`.

    >>> preproc.UnicodeCodepointTokenizer()(["Aß"])
    [[65, 223]]
    """

    def __init__(
        self, *, lowercase: bool = False, normalization_form: str | None = None, **options: Any
    ) -> None:
        super().__init__(_character_spec(parts.Codepoints(), "", lowercase, normalization_form), **options)

    def get_vocabulary(self) -> list[str]:
        return ["" if 0xD800 <= code < 0xE000 else chr(code) for code in range(SIZE)]


def load_tokenizer(source: FilePath, **options: Any) -> Tokenizer:
    """Loads a tokenizer exactly, or refuses it by the name of the part that preproc does not implement.

    Args:
        source: A name on the Hugging Face Hub, a folder, a tokenizer.json, a `.model` or a vocab.txt.
        **options: Those of `Tokenizer`. For the Hub, `revision` and `token`. For a tokenizer.json,
            `add_prefix_space`. For a vocab.txt or vocab.json, those of its class.

    >>> tokenizer = preproc.load_tokenizer("tokenizers/python-docs", dtype="string")
    >>> tokenizer("The classes")
    ['the', 'classes']
    """
    own = {name: options.pop(name) for name in list(options) if Tokenizer.has_argument(name)}
    spec = read_spec(source, **options)
    if isinstance(spec.model, parts.WordPiece):
        return WordPieceTokenizer._of(spec, **own)
    is_byte_level = isinstance(spec.model, parts.BytePair) and spec.model.byte_level
    return (BytePairTokenizer if is_byte_level else SentencePieceTokenizer)._of(spec, **own)
