"""`Tokenizer`: the options, shapes and methods that every family shares, over the engine or the graph."""

import functools
import operator
from typing import Any, Literal, Self

import numpy as np

from preproc.arrays import ops
from preproc.arrays.ragged import Ragged, row_of
from preproc.arrays.text import Decoded, TextList, Utf8, bad_text, object_array
from preproc.decorator.context import SPECS_ONLY
from preproc.decorator.dispatch import plain_backend
from preproc.decorator.function import step_reading, text_step
from preproc.tokenizers import storage
from preproc.tokenizers.errors import BadRow
from preproc.tokenizers.forms import Forms
from preproc.tokenizers.id_rows import checked_ids, ids_of_tokens, is_id_batch, to_id_input, without_trailing
from preproc.tokenizers.shapes import flat_text, framed, shaped_like, split_last_axis
from preproc.tokenizers.spec import Spec
from preproc.tokenizers.vocabulary import Vocabulary

MAX_SEQUENCE_LENGTH = 2**26
MAX_OUTPUT = 2**33
_OUTSIDE = {"starts": 0, "ends": 0, "word_ids": -1}  # for padding, and for the start and end tokens


class Tokenizer(Vocabulary):
    """Turns text into ids and back. Get one from `load_tokenizer`, or from one of the subclasses.

    Args:
        spec: What defines the tokenizer, or the text that `get_config` stores it as.
        sequence_length: If set, each row is cut or padded to this length, and a batch is one dense array.
        pad_value: The id or token to pad with. By default the pad token, or else the end-of-text token.
        dtype: `"int32"`, `"int64"`, or `"string"` for the tokens themselves.
        special_tokens_in_strings: Whether text such as `"[MASK]"` is that token. By default it is plain text.
        errors: `"strict"` refuses invalid UTF-8 and lone surrogates. `"replace"` reads them as U+FFFD.
        add_bos: Whether to put the start token first.
        add_eos: Whether to put the end token last. It survives truncation.

    >>> tokenizer = preproc.ByteTokenizer(sequence_length=4)
    >>> tokenizer(["hi", "there"]).tolist()
    [[104, 105, 0, 0], [116, 104, 101, 114]]
    """

    def __init__(
        self,
        spec: Spec | str,
        *,
        sequence_length: int | None = None,
        pad_value: int | str | None = None,
        dtype: Any = "int32",
        special_tokens_in_strings: bool = False,
        errors: Literal["strict", "replace"] = "strict",
        add_bos: bool = False,
        add_eos: bool = False,
    ) -> None:
        self.spec = storage.from_text(spec) if isinstance(spec, str) else spec
        self.dtype = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
        if self.dtype not in ("int32", "int64", "string"):
            raise ValueError(f'`dtype` is {dtype!r}. Use "int32", "int64" or "string".')
        if errors not in ("strict", "replace"):
            raise ValueError(f'`errors` is {errors!r}. Use "strict" or "replace".')
        self.errors, self.add_bos, self.add_eos = errors, bool(add_bos), bool(add_eos)
        self.special_tokens_in_strings = bool(special_tokens_in_strings)
        self._before = self._role("add_bos", "start", self.start_token_id)
        self._after = self._role("add_eos", "end", self.end_token_id)
        self.pad_value = self.token_to_id(pad_value) if isinstance(pad_value, str) else pad_value
        if self.pad_value is not None:
            bounds = (0, self.spec.size - 1) if self.dtype == "string" else (-(2**31), 2**31 - 1)
            self.pad_value = _whole_number(self.pad_value, "pad_value", *bounds)
        self.sequence_length, self._limit, self._pad = sequence_length, None, 0
        if sequence_length is not None:
            extra = len(self._before + self._after)
            self.sequence_length = _whole_number(
                sequence_length, "sequence_length", max(1, extra), MAX_SEQUENCE_LENGTH
            )
            self._limit, self._pad = self.sequence_length - extra, self.pad_id
        self._is_plain = self.dtype == "int32" and not (self._before or self._after)
        self._forms = Forms.of(self.spec, self.special_tokens_in_strings)

    def _role(self, option: str, role: str, index: int | None) -> list[int]:
        if getattr(self, option) and index is None:
            raise ValueError(f"`{option}` is set, but this tokenizer has no {role} token. Leave it out.")
        return [index] if getattr(self, option) and index is not None else []

    @property
    def pad_id(self) -> int:
        """The id that pads: `pad_value`, else the pad token, else the end-of-text token."""
        for index in (self.pad_value, self.pad_token_id, self.end_token_id):
            if index is not None:
                return int(index)
        raise ValueError("This tokenizer has no pad or end-of-text token to pad with. Give it a `pad_value`.")

    def tokenize(self, text: Any, *, is_split_into_words: bool = False) -> Any:
        """The ids of each text, along a new last axis. Calling the tokenizer does the same.

        Args:
            text: Strings of any rank. In a dict or a table, the text columns are tokenized and the rest kept.
            is_split_into_words: Whether the last axis of `text` holds the words of one text.

        >>> preproc.ByteTokenizer().tokenize(["hi", "é"])
        [[104, 105], [195, 169]]
        """
        # For one short text, even the decorator would cost more than the work.
        if type(text) is str and self._is_plain and not is_split_into_words and plain_backend() == "numpy":
            ids = self._short_text(text)
            if ids is not None:
                return ids
        return self._tokenize(text, is_split_into_words=True) if is_split_into_words else self._tokenize(text)

    tokenize.written_in = "portable"  # type: ignore[attr-defined]
    __call__ = tokenize

    @functools.cached_property
    def _short_text(self) -> Any:
        return self._forms.engine.for_short_text(self._limit or 0, self._pad)

    @text_step
    def _tokenize(self, text: Any, *, is_split_into_words: bool = False) -> Any:
        kind = type(text)
        is_one = kind is np.ndarray and not text.ndim and text.dtype.hasobject
        if self._is_plain and not is_split_into_words and (is_one or kind is TextList or kind is Utf8):
            # What most calls ask for is just what the engine makes.
            if is_one and type(one := text[()]) is str and (ids := self._short_text(one)) is not None:
                return ids
            rows = [text[()]] if is_one else text if kind is Utf8 else text.rows
            try:
                if self._limit is None:
                    found = self._forms.engine.ragged(rows, self.errors, None)
                    return found.values if is_one else found
                shape = (self._limit,) if is_one else _checked_shape(text.shape[0], self._limit)
                return self._forms.engine.padded(rows, self.errors, shape, self._pad)
            except BadRow as bad:
                raise bad_text("text", bad.index, bad.value) from None
        if isinstance(text, dict | tuple):
            return self._tokenize_columns(text, is_split_into_words)
        outer, rows = self._encode(text, self._limit, is_split_into_words)
        return shaped_like(outer, self._finished(rows, "token_ids"))

    def _tokenize_columns(self, columns: Any, is_split_into_words: bool) -> Any:
        tokenize = functools.partial(self.tokenize, is_split_into_words=is_split_into_words)
        if isinstance(columns, tuple):
            return tuple(map(tokenize, columns))
        texts = {
            key: tokenize(c) for key, c in columns.items() if hasattr(c, "dtype") and ops.dtype(c) == "string"
        }
        if not texts:
            raise TypeError(f"`text` has no column of text among {list(columns)}. Pass one that has.")
        return columns | texts

    @text_step
    def token_ids(self, text: Any, *, limit: int | None = None, is_split_into_words: bool = False) -> Any:
        """Bare int32 ids, up to `limit` a text, whatever this tokenizer's length, dtype and added ends.

        >>> preproc.ByteTokenizer(sequence_length=8).token_ids(["abc", "d"], limit=2)
        [[97, 98], [100]]
        """
        limit = None if limit is None else _whole_number(limit, "limit", 0, 2**59)
        return shaped_like(*self._encode(text, limit, is_split_into_words))

    @text_step
    def tokenize_with_offsets(self, text: Any, *, is_split_into_words: bool = False) -> dict[str, Any]:
        """The `token_ids`, each token's `starts` and `ends` in characters, and its `word_ids`.

        With `is_split_into_words`, `word_ids` index the given words, and offsets count from each word's
        start. Padding and the start and end tokens have the offsets 0 and the word id -1.

        >>> found = preproc.ByteTokenizer().tokenize_with_offsets([["é", "a"]], is_split_into_words=True)
        >>> found["word_ids"], found["ends"]
        ([[0, 0, 1]], [[1, 1, 1]])
        """
        *columns, splits = self._in_either_form(text, "with_offsets", "encode_with_offsets")
        outer = text
        if is_split_into_words:
            words, outer = self._word_splits(text)
            place = ops.arange(words[-1]) - ops.repeat(words[:-1], words[1:] - words[:-1])
            columns[-1] = ops.cast(ops.repeat(place, splits[1:] - splits[:-1]), "int32")
            splits = ops.take(splits, words)
        return {
            key: shaped_like(outer, self._finished(Ragged.unchecked(values, splits), key))
            for key, values in zip(("token_ids", *_OUTSIDE), columns, strict=True)
        }

    def _in_either_form(self, text: Any, eager: str, traced: str, *arguments: Any) -> Any:
        """Calls the engine's or the graph's method on the flattened text."""
        rows = flat_text(text)
        if isinstance(rows, list | Utf8):
            try:
                return getattr(self._forms.engine, eager)(rows, self.errors, *arguments)
            except BadRow as bad:
                raise bad_text("text", row_of(text, bad.index), bad.value) from None
        tf = ops.tensorflow_for(rows).compat.v1
        if getattr(tf.get_default_graph(), "name", None) == SPECS_ONLY:  # The graph form takes seconds.
            dtypes = ["int32"] * (1 if traced == "encode" else 1 + len(_OUTSIDE)) + ["int64"]
            return tuple(tf.placeholder(dtype, [None]) for dtype in dtypes)
        if self.errors == "strict" and ops.rank(text) > 1:  # So that an error names the outer row.
            rows = self._forms.graph.checked(rows, text)
        return getattr(self._forms.graph, traced)(rows, self.errors, *arguments)

    def _encode(self, text: Any, limit: int | None, is_split_into_words: bool) -> tuple[Any, Ragged]:
        """Something with an item for each text, in their shape, and a row of ids for each."""
        rows = self._in_either_form(text, "ragged", "encode", limit)
        rows = rows if isinstance(rows, Ragged) else Ragged.unchecked(*rows)
        if is_split_into_words:
            words, text = self._word_splits(text)
            rows = rows.unchecked(rows.values, ops.take(rows.row_splits, words))
        is_cut = limit is None or (isinstance(rows.values, np.ndarray) and not is_split_into_words)
        return text, rows if is_cut else framed(rows, limit, [], [])

    @staticmethod
    def _word_splits(text: Any) -> tuple[Any, Any]:
        if not ops.rank(text):
            raise ValueError(
                "`is_split_into_words` is set, but `text` is one text. Pass a list of its words."
            )
        return split_last_axis(text)

    def _finished(self, rows: Ragged, key: str) -> Any:
        """Rows of one column, with this tokenizer's ends, length and dtype."""
        is_ids = key == "token_ids"
        if self._before or self._after:
            ends = (ids if is_ids else [_OUTSIDE[key]] * len(ids) for ids in (self._before, self._after))
            rows = framed(rows, self._limit, *ends)
        convert = self._in_dtype if is_ids else lambda values: values
        if self.sequence_length is None:
            return rows.map_values(convert)
        _checked_shape(rows.shape[0] or 0, self.sequence_length)
        return convert(rows.to_dense(self._pad if is_ids else _OUTSIDE[key], self.sequence_length))

    def _in_dtype(self, ids: Any) -> Any:
        return ops.take(self._token_array, ids) if self.dtype == "string" else ops.cast(ids, self.dtype)

    @step_reading(to_id_input)
    def detokenize(self, ids: Any, skip_special_tokens: bool = True) -> Any:
        """The text of the ids along the last axis, as the reference decodes it.

        -100, which pads labels, is left out. With `skip_special_tokens`, so are special tokens and this
        tokenizer's own padding. Bytes that form no character become U+FFFD.

        >>> preproc.ByteTokenizer().detokenize([[104, 105], [195, 169, -100]])
        ['hi', 'é']
        """
        outer, rows = (None, ids) if is_id_batch(ids) else self._id_rows(ids)
        rows = checked_ids(rows, self.spec.size, self.pad_value)
        if skip_special_tokens and self.sequence_length and self._pad not in self.special_token_ids:
            rows = without_trailing(rows, self._pad)
        arguments = rows.values, rows.row_splits, bool(skip_special_tokens)
        if isinstance(rows.values, np.ndarray):
            texts = self._forms.detokenizer.decode(*arguments)
            return Decoded(texts) if outer is None else shaped_like(outer, object_array(texts))
        return shaped_like(outer, self._forms.graph.decode(*arguments))

    def _id_rows(self, ids: Any) -> tuple[Any, Ragged]:
        """Something with an item for each text, in their shape, and a row of ids for each."""
        if not hasattr(ids, "shape"):
            raise TypeError(f"`ids` is of type {type(ids).__name__}. Pass a list or an array of ids.")
        ids = ids if ops.rank(ids) else ops.reshape(ids, [1])
        splits, outer = split_last_axis(ids)
        flat = ops.reshape(ids.flat_values if isinstance(ids, Ragged) else ids, [-1])
        if ops.dtype(flat) == "string":
            flat = ids_of_tokens(flat, self._token_array, self._ids)
        elif "int" not in ops.dtype(flat) and flat.shape[0] != 0:
            raise TypeError(f"`ids` has the dtype {ops.dtype(flat)}, where ids are due. Pass integers.")
        return outer, Ragged.unchecked(flat, splits)

    # Whatever a subclass's constructor took is in the spec, so the stored arguments are those of this class.

    @classmethod
    def _of(cls, spec: Spec | str, **options: Any) -> Self:
        tokenizer = cls.__new__(cls)
        Tokenizer.__init__(tokenizer, spec, **options)
        return tokenizer

    @classmethod
    def _parameters(cls) -> Any:  # type: ignore[override]
        return super(Tokenizer, Tokenizer)._parameters()

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters() if name != "spec"}

    def _arguments(self) -> dict[str, Any]:
        return {"spec": storage.to_text(self.spec), **self._options()}

    def replace(self, **changes: Any) -> Self:
        return self._of(self.spec, **self._options() | changes)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        plain = super(Tokenizer, Tokenizer).from_config(config)
        return cls._of(plain.spec, **plain._options())

    def __repr__(self) -> str:
        parameters = self._parameters()
        changed = (
            f", {k}={value!r}" for k, value in self._options().items() if value != parameters[k].default
        )
        return f"{type(self).__name__}(vocabulary_size={self.spec.size}{''.join(changed)})"


def _whole_number(value: Any, name: str, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not lowest <= value <= highest:
        raise ValueError(f"`{name}` is {value!r}. Use a whole number from {lowest} to {highest}.")
    return operator.index(value)


def _checked_shape(rows: int, length: int) -> tuple[int, int]:
    if rows * length > MAX_OUTPUT:
        raise ValueError(
            f"{rows} rows of `sequence_length` {length} are over the limit of {MAX_OUTPUT} ids a call. "
            "Use batches."
        )
    return rows, length
