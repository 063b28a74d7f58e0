"""Rows of results as a Markdown table and an SVG chart."""

import html
import re
from pathlib import Path

from benchmarks.harness import LIMIT, OURS, Row

_HEAD = "| Case | preproc | Best peer | Ratio | Goal | Limit |\n|---|--:|--:|--:|--:|--:|"


def _amount(row: Row, name: str | None) -> str:
    if name not in row.seconds:
        return ""
    seconds = row.seconds[name]
    if row.size:
        value, unit = row.size / seconds / 1e6, "MB/s"
    else:
        scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
        value = seconds * scale
    return f"{value:,.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"


def line(row: Row) -> str:
    """A ratio that falls short of its goal is bold."""
    ratio = "" if row.ratio is None else f"{row.ratio:.0f}x" if row.ratio >= 100 else f"{row.ratio:.2f}x"
    if row.ratio and row.goal and row.ratio < row.goal:
        ratio = f"**{ratio}**"
    peer = f"{row.best_peer} {_amount(row, row.best_peer)}" if row.best_peer else ""
    goal = f"{row.goal:g}x" if row.goal else ""
    return f"| {' | '.join([row.name, _amount(row, OURS), peer, ratio, goal, _amount(row, LIMIT)])} |"


def write_table(page: Path, suite: str, caption: str, rows: list[Row]) -> None:
    """Replaces the suite's table in the page, or adds it at the end."""
    start, end = f"<!-- {suite} -->", f"<!-- end of {suite} -->"
    table = "\n".join([start, caption, "", _HEAD, *map(line, rows), "", end])
    text = page.read_text("utf-8") if page.exists() else ""
    text, count = re.subn(f"{start}.*{end}", lambda _: table, text, flags=re.DOTALL)
    page.write_text(text if count else f"{text}\n{table}\n", "utf-8")


def write_chart(path: Path, rows: list[Row]) -> None:
    """A pair of bars a row, in MB/s: ours, and the best peer's."""
    left, width, top, step = 270, 380, 34, 26
    speeds = [[row.size / row.seconds[name] / 1e6 for name in (OURS, row.best_peer)] for row in rows]
    scale, height = width / max(map(max, speeds)), top + step * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" font-family="sans-serif" '
        'font-size="11">',
        f'<rect width="760" height="{height}" fill="white"/>',
        f'<text x="{left}" y="20" font-size="14">Text to padded ids, MB/s: preproc and the best peer</text>',
    ]
    for index, (row, (ours, theirs)) in enumerate(zip(rows, speeds, strict=True)):
        y = top + step * index
        label = html.escape(row.name.removesuffix(", padded"))
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{label}</text>')
        bars = (ours, "#1f6feb", f"({row.ratio:.1f}x)", y), (theirs, "#b6bcc4", row.best_peer, y + 11)
        for speed, colour, note, bar_y in bars:
            parts.append(
                f'<rect x="{left}" y="{bar_y}" width="{speed * scale:.0f}" height="10" fill="{colour}"/>'
            )
            parts.append(
                f'<text x="{left + speed * scale + 4:.0f}" y="{bar_y + 9}">{speed:.0f} {note}</text>'
            )
    path.write_text("\n".join([*parts, "</svg>\n"]), "utf-8")
