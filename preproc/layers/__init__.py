"""Each step as a Keras layer of the same name, and the base class for layers of your own."""

from typing import Any

from preproc import collators, tokenizers
from preproc.layers.base import PreprocessingLayer
from preproc.layers.wrapper import StepLayer, layer_class

Tokenizer = layer_class(tokenizers.Tokenizer)
WordPieceTokenizer = layer_class(tokenizers.WordPieceTokenizer)
BytePairTokenizer = layer_class(tokenizers.BytePairTokenizer)
SentencePieceTokenizer = layer_class(tokenizers.SentencePieceTokenizer)
ByteTokenizer = layer_class(tokenizers.ByteTokenizer)
UnicodeCodepointTokenizer = layer_class(tokenizers.UnicodeCodepointTokenizer)

StartEndPacker = layer_class(collators.StartEndPacker)
MultiSegmentPacker = layer_class(collators.MultiSegmentPacker)
PaddingCollator = layer_class(collators.PaddingCollator)
MaskedLMMaskGenerator = layer_class(collators.MaskedLMMaskGenerator)

TextPreprocessor = layer_class(collators.TextPreprocessor)
CausalLMPreprocessor = layer_class(collators.CausalLMPreprocessor)
MaskedLMPreprocessor = layer_class(collators.MaskedLMPreprocessor)
Seq2SeqPreprocessor = layer_class(collators.Seq2SeqPreprocessor)


def load_tokenizer(source: Any, *, name: str | None = None, **options: Any) -> StepLayer:
    """`preproc.load_tokenizer`, as a layer called `name`.

    >>> layer = preproc.layers.load_tokenizer("tokenizers/python-docs")
    >>> layer.detokenize(layer(["The class"]))
    ['the class']
    """
    tokenizer = tokenizers.load_tokenizer(source, **options)
    return globals()[type(tokenizer).__name__](tokenizer, name=name)


__all__ = [
    "BytePairTokenizer",
    "ByteTokenizer",
    "CausalLMPreprocessor",
    "MaskedLMMaskGenerator",
    "MaskedLMPreprocessor",
    "MultiSegmentPacker",
    "PaddingCollator",
    "PreprocessingLayer",
    "SentencePieceTokenizer",
    "Seq2SeqPreprocessor",
    "StartEndPacker",
    "TextPreprocessor",
    "Tokenizer",
    "UnicodeCodepointTokenizer",
    "WordPieceTokenizer",
    "load_tokenizer",
]
