"""What `check` found, as a table for a terminal or a notebook."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from preproc.tools.display import markup, padded, visible

_HEADINGS = ("mode", "result", "row", "detail")
_COLOURS = {"ok": "#1a9641", "FAILED": "#e0342c", "not run": "#b07d00"}


class Outcome(NamedTuple):
    """How one mode went. `row` is the first that differs, where one row is to blame."""

    mode: str
    status: Literal["ok", "FAILED", "not run"]
    row: int | None = None
    detail: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of each mode. It is true if none failed."""

    outcomes: list[Outcome]

    @property
    def failures(self) -> list[Outcome]:
        """The modes that gave another result or an error."""
        return [outcome for outcome in self.outcomes if outcome.status == "FAILED"]

    @property
    def not_run(self) -> list[Outcome]:
        """The modes that could not run here, each with the reason."""
        return [outcome for outcome in self.outcomes if outcome.status == "not run"]

    @property
    def ok(self) -> bool:
        """Whether every mode that ran agrees."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def _cells(self) -> list[tuple[str, str, str, str]]:
        return [
            (mode, status, "" if row is None else str(row), detail)
            for mode, status, row, detail in self.outcomes
        ]

    def __repr__(self) -> str:
        table = [[visible(cell) for cell in line] for line in (_HEADINGS, *self._cells())]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(padded, line, widths)).rstrip() for line in table)

    def _repr_html_(self) -> str:
        style = "text-align:left;vertical-align:top;padding:2px 10px"
        head = "".join(f'<th style="{style}">{heading}</th>' for heading in _HEADINGS)
        lines = [
            f'<tr><td style="{style};white-space:nowrap">{mode}</td>'
            f'<td style="{style};white-space:nowrap;color:{_COLOURS[status]}"><b>{status}</b></td>'
            f'<td style="{style}">{row}</td>'
            f'<td style="{style};font-family:monospace">{markup(detail)}</td></tr>'
            for mode, status, row, detail in self._cells()
        ]
        return f"<table><tr>{head}</tr>{''.join(lines)}</table>"
