"""`show`: a text's tokens in colour, over their ids."""

import os
import shutil
import sys
from typing import Any

from preproc.decorator.backends import use_backend
from preproc.tokenizers import Tokenizer
from preproc.tokenizers.decoding import token_bytes
from preproc.tools.display import markup, padded, visible, width

MAX_TOKENS = 2000
_SPACE = "␣"
# Pale backgrounds under black text, which read on light and dark pages: as xterm colours and as CSS.
_COLOURS = ((153, "#afd7ff"), (223, "#ffd7af"), (157, "#afffaf"), (218, "#ffafd7"), (189, "#d7d7ff"))
_TOKEN_STYLE = "color:#000;border-radius:4px;padding:2px 5px;text-align:center;white-space:pre"


class TokenView:
    """What `show` returns. `rows` has the `(token, id)` pairs of each text."""

    def __init__(self, rows: list[list[tuple[str, int]]], counts: list[int]) -> None:
        self.rows, self._counts = rows, counts

    def _captions(self) -> list[str]:
        return [
            f"{count:,} token{'s' * (count != 1)}"
            + f", of which the first {len(row):,} are shown" * (count > len(row))
            for row, count in zip(self.rows, self._counts, strict=True)
        ]

    def __repr__(self) -> str:
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        blocks = zip(self.rows, self._captions(), strict=True)
        return "\n\n".join("\n".join([*_lines(row, coloured), caption]) for row, caption in blocks)

    def _repr_html_(self) -> str:
        blocks = []
        for row, caption in zip(self.rows, self._captions(), strict=True):
            cells = "".join(
                f'<span style="background:{_COLOURS[index % len(_COLOURS)][1]};{_TOKEN_STYLE}">'
                f"<bdi>{markup(token.replace(' ', _SPACE))}</bdi><br>"
                f'<small style="color:#444">{token_id}</small></span>'
                for index, (token, token_id) in enumerate(row)
            )
            blocks.append(
                f'<div style="display:flex;flex-wrap:wrap;gap:3px;font-family:monospace">{cells}</div>'
                f'<div style="margin:4px 0 12px;font:small sans-serif;opacity:.7">{caption}</div>'
            )
        return "".join(blocks)


def _lines(row: list[tuple[str, int]], coloured: bool) -> list[str]:
    """A line of tokens over a line of ids, as often as the terminal's width needs."""
    limit = shutil.get_terminal_size().columns
    lines: list[str] = []
    used = limit
    for index, (token, token_id) in enumerate(row):
        token = visible(token.replace(" ", _SPACE))
        columns = max(width(token), len(str(token_id)))
        if used + columns >= limit:
            lines, used = [*lines, "", ""], 0
        cell = padded(token, columns)
        lines[-2] += (
            f"\x1b[30;48;5;{_COLOURS[index % len(_COLOURS)][0]}m{cell}\x1b[0m " if coloured else f"{cell} "
        )
        lines[-1] += f"{token_id:<{columns}} "
        used += columns + 1
    return [line.rstrip() for line in lines]


def _spellings(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    """The tokens. Byte-level ones are stored in an alphabet of their own, and shown as their text."""
    if tokenizer.spec.decoder.kind != "byte_level":
        return list(map(tokenizer.id_to_token, ids))
    spelled = token_bytes([tokenizer.spec.tokens[index] for index in ids])
    return [token.decode(errors="backslashreplace") for token in spelled]


def show(tokenizer: Any, text: str | list[str]) -> TokenView:
    """Shows the tokens of one text or several in colour, over their ids.

    A notebook or a Python prompt displays the result. In a script, it is printed. A space shows as `␣`, and a
    byte that is part of a character as its escape. Rows are neither cut to `sequence_length` nor padded.

    >>> view = preproc.show(preproc.load_tokenizer("tokenizers/python-docs"), "a list")
    a   list
    ... ...
    2 tokens
    """
    if not isinstance(getattr(tokenizer, "step", tokenizer), Tokenizer):
        raise TypeError(
            f"`tokenizer` is of type {type(tokenizer).__name__}. Pass a tokenizer, then the text."
        )
    texts = [text] if isinstance(text, (str, bytes)) else text
    with use_backend("numpy"):
        batch = tokenizer.replace(sequence_length=None, dtype="int32")(texts)
    if not isinstance(batch, list) or any(row and isinstance(row[0], list) for row in batch):
        raise ValueError("`text` is nested. Pass one text, or a list of texts.")
    shown = [ids[:MAX_TOKENS] for ids in batch]
    rows = [list(zip(_spellings(tokenizer, ids), ids, strict=True)) for ids in shown]
    view = TokenView(rows, [len(ids) for ids in batch])
    if not hasattr(sys, "ps1"):  # Python's prompt and IPython define it, and display the result themselves.
        print(view)
    return view
