"""Users' text as text, in a terminal and in a page."""

import html
import unicodedata


def visible(text: str) -> str:
    """`text` with escape codes, line breaks, direction marks and other unprintable characters spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def markup(text: str) -> str:
    """`text` as HTML."""
    return html.escape(visible(text))


def width(text: str) -> int:
    """The columns that printable `text` takes in a terminal."""
    widths = (2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text if not _is_mark(char))
    return sum(widths)


def _is_mark(char: str) -> bool:
    return unicodedata.category(char) in ("Mn", "Me")


def padded(text: str, columns: int) -> str:
    """`text` with spaces up to that many terminal columns."""
    return text + " " * (columns - width(text))
