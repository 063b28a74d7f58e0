"""`StartEndPacker` and `MultiSegmentPacker`: special tokens, truncation and padding around rows of tokens."""

import functools
from collections.abc import Sequence
from typing import Any

from preproc.arrays import ops
from preproc.arrays.frameworks import is_tf
from preproc.arrays.ragged import Ragged
from preproc.collators import settings
from preproc.collators.layout import Layout, Part, rounded_up
from preproc.collators.rows import FIT_INT64, as_batch, beside, has_no_values, is_traced, unbatched
from preproc.collators.settings import Token
from preproc.collators.truncation import STRATEGIES, kept_lengths
from preproc.decorator.function import tf_preprocessing_function
from preproc.decorator.step import Step


def checked_width(sequence_length: Any, special_tokens: int, name: str = "sequence_length") -> Any:
    """`sequence_length` if it has room for the special tokens. It may be `None`, or a tensor in a graph."""
    message = f"`{name}` is {{}}, too short for {special_tokens} special tokens. Raise it."
    if is_traced() and is_tf(sequence_length):
        width = ops.reshape(ops.cast(sequence_length, "int64"), [])
    elif (width := settings.optional_length(name, sequence_length)) is None:
        return None
    return ops.checked(width, width >= special_tokens, message, width)


def pack_segments(
    named: dict[str, Ragged],
    specials: tuple[Sequence[Token], Sequence[Token], Sequence[Token]],
    sequence_length: Any,
    truncate: str,
    padding_side: str,
    multiple: int | None = None,
    spare: int = 0,
) -> Layout:
    """Lays out rows whose parts are: start, first segment, separator, second segment, ..., end.

    With `multiple`, rows are padded only to the multiple that holds the longest, up to `sequence_length`.
    They get `spare` more columns than that, for the caller to cut off.
    """
    (first_name, first), *others = named.items()
    segments = [first, *[beside(rows, first, name, first_name) for name, rows in others]]
    start, separator, end = _fixed_parts(ops.dtype(first.values), *map(tuple, specials))
    reserved = start.lengths + separator.lengths * (len(segments) - 1) + end.lengths
    most = checked_width(sequence_length, reserved - spare)
    kept = [rows.row_lengths() for rows in segments]
    if most is not None:
        kept = kept_lengths(kept, most + (spare - reserved), truncate)
    lengths = sum(kept[1:], kept[0]) + reserved
    width = most
    if most is None or multiple:
        needed = rounded_up(ops.max(lengths, initial=spare) - spare, multiple or 1)
        width = needed if most is None else ops.minimum(needed, most)
    parts = [start]
    for segment, segment_lengths in zip(segments, kept, strict=True):
        parts += [Part(segment.values, segment.row_splits[:-1], segment_lengths), separator]
    return Layout([*parts[:-1], end], lengths, width + spare, padding_side)


@functools.lru_cache(maxsize=64)
def _fixed_parts(dtype: str, *specials: Sequence[Token]) -> list[Part]:
    """The start, the separator and the end, which are the same in every row."""
    names = ("start_value", "sep_value", "end_value")
    return [
        Part(settings.as_array(name, dtype, *tokens), 0, len(tokens))
        for name, tokens in zip(names, specials, strict=True)
    ]


class _Packer(Step):
    """What the two packers share: all but their signatures."""

    def _configure(self, sequence_length: Any, padding_side: str, **values: Any) -> None:
        self.start_value = settings.special("start_value", values["start_value"])
        self.end_value = settings.special("end_value", values["end_value"])
        self.pad_value = (
            None if values["pad_value"] is None else settings.token("pad_value", values["pad_value"])
        )
        self.padding_side = settings.choice("padding_side", padding_side, settings.SIDES)
        self._tokens = {name: settings.tokens(name, value) for name, value in values.items()}
        settings.same_kind(**self._tokens)
        reserved = len(self._tokens["start_value"]) + len(self._tokens["end_value"])
        self.sequence_length = checked_width(sequence_length, reserved)

    def _pack(
        self, segments: list[Ragged], sequence_length: Any, add_start: bool, add_end: bool, truncate: str
    ) -> tuple[Any, Layout]:
        """The packed tokens and their layout."""
        dtype = self._common_dtype(segments)
        named = {
            f"inputs[{n}]": Ragged.unchecked(ops.cast(rows.values, dtype), rows.row_splits)
            for n, rows in enumerate(segments)
        }
        start, end = self._tokens["start_value"], self._tokens["end_value"]
        specials = (start if add_start else [], self._tokens.get("sep_value", []), end if add_end else [])
        width = self.sequence_length if sequence_length is None else sequence_length
        layout = pack_segments(named, specials, width, truncate, self.padding_side)
        pad_value = self._tokens["pad_value"] or ["" if dtype == "string" else 0]
        return layout.values(settings.as_array("pad_value", dtype, *pad_value)[0]), layout

    def _common_dtype(self, segments: list[Ragged]) -> str:
        dtypes = {ops.dtype(rows) for rows in segments if not has_no_values(rows)}
        if not dtypes:
            is_text = any(isinstance(token, str) for tokens in self._tokens.values() for token in tokens)
            return "string" if is_text else ops.dtype(segments[0])
        if len(dtypes) > 1 and not dtypes <= FIT_INT64:
            raise ValueError(f"`inputs` mixes the dtypes {sorted(dtypes)}. Give every segment the same one.")
        return dtypes.pop() if len(dtypes) == 1 else "int64"


class StartEndPacker(_Packer):
    """Adds start and end tokens to each row, and cuts or pads it to one length.

    Truncation takes tokens from the end of the row's content, so the end token always stays.

    Args:
        sequence_length: The length of each result row. `None` pads to the batch's longest row.
        start_value: A token or a list of tokens to put first: ids or strings, as the rows are.
        end_value: A token or a list of tokens to put last.
        pad_value: The token that fills the rest. By default 0, or `""` for strings.
        return_padding_mask: Whether to return `(tokens, mask)`, where `mask` is false at padding.
        padding_side: `"right"` or `"left"`.

    >>> packer = preproc.StartEndPacker(5, start_value=1, end_value=2)
    >>> packer([[5], [5, 6, 7, 8]])
    array([[1, 5, 2, 0, 0],
           [1, 5, 6, 7, 2]], dtype=int32)
    >>> packer([5, 6], sequence_length=4, add_end_value=False)
    array([1, 5, 6, 0], dtype=int32)
    """

    def __init__(
        self,
        sequence_length: int | None = None,
        start_value: Any = None,
        end_value: Any = None,
        pad_value: Any = None,
        return_padding_mask: bool = False,
        padding_side: str = "right",
    ) -> None:
        self._configure(
            sequence_length, padding_side, start_value=start_value, end_value=end_value, pad_value=pad_value
        )
        self.return_padding_mask = settings.flag("return_padding_mask", return_padding_mask)

    @tf_preprocessing_function(written_in="portable")
    def __call__(
        self,
        inputs: Any,
        *,
        sequence_length: Any = None,
        add_start_value: bool = True,
        add_end_value: bool = True,
    ) -> Any:
        """Packs one row or a batch. `sequence_length`, if given, replaces the packer's own for this call."""
        rows, single = as_batch(inputs, "inputs")
        tokens, layout = self._pack([rows], sequence_length, add_start_value, add_end_value, "waterfall")
        return unbatched((tokens, layout.mask()) if self.return_padding_mask else tokens, single)


class MultiSegmentPacker(_Packer):
    """Joins several segments into one row, with special tokens, and cuts or pads it to one length.

    A call takes a tuple of segments and returns `(token_ids, segment_ids)`. The start token belongs to
    segment 0, a separator or the end token to the segment before it, and padding has segment id 0.

    Args:
        sequence_length: The length of each result row. `None` pads to the batch's longest row.
        start_value: A token or a list of tokens to put first: ids or strings, as the rows are.
        end_value: A token or a list of tokens to put last.
        sep_value: A token or a list of tokens to put between segments. By default `end_value`.
        pad_value: The token that fills the rest. By default 0, or `""` for strings.
        truncate: How segments share a row that is too short. `"round_robin"` gives each a token in turn.
            `"waterfall"` fills them in order. `"longest_first"` cuts the longest, as transformers does.
        padding_side: `"right"` or `"left"`.

    >>> packer = preproc.MultiSegmentPacker(6, start_value=1, end_value=2)
    >>> packer(([5, 6, 7, 8], [9, 10, 11]))
    (array([1, 5, 6, 2, 9, 2], dtype=int32), array([0, 0, 0, 0, 1, 1], dtype=int32))
    """

    def __init__(
        self,
        sequence_length: int | None = None,
        start_value: Any = None,
        end_value: Any = None,
        sep_value: Any = None,
        pad_value: Any = None,
        truncate: str = "round_robin",
        padding_side: str = "right",
    ) -> None:
        self.sep_value = settings.special("sep_value", sep_value)
        self.truncate = settings.choice("truncate", truncate, STRATEGIES)
        values = {"start_value": start_value, "end_value": end_value, "pad_value": pad_value}
        self._configure(
            sequence_length, padding_side, **values, sep_value=end_value if sep_value is None else sep_value
        )

    @tf_preprocessing_function(written_in="portable")
    def __call__(
        self,
        inputs: Any,
        *others: Any,
        sequence_length: Any = None,
        add_start_value: bool = True,
        add_end_value: bool = True,
    ) -> tuple[Any, Any]:
        """Packs a tuple of segments, each one row or a batch. Anything but a tuple is a single segment.

        The segments may also come one after the other, as `tf.data` passes a tuple.
        """
        segments, single = _as_segments((inputs, *others) if others else inputs, "inputs")
        tokens, layout = self._pack(segments, sequence_length, add_start_value, add_end_value, self.truncate)
        segment_ids = [0, *(index for index in range(len(segments)) for _ in range(2))]
        return unbatched((tokens, layout.marks(segment_ids, "int32")), single)


def _as_segments(inputs: Any, name: str) -> tuple[list[Ragged], bool]:
    """The segments in `inputs` as batches, and whether they had no batch axis."""
    if not isinstance(inputs, tuple):
        rows, single = as_batch(inputs, name)
        return [rows], single
    batches = [as_batch(segment, f"{name}[{index}]") for index, segment in enumerate(inputs)]
    if len({single for _, single in batches}) != 1:
        ranks = [ops.rank(segment) for segment in inputs]
        raise ValueError(f"`{name}` has segments of ranks {ranks}. Pass one or more, all of the same rank.")
    return [rows for rows, _ in batches], batches[0][1]
