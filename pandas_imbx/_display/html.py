"""Renders an outline as HTML.

Styles are inline, so they cannot reach the page around them. Text takes the page's own colour and
lines are translucent, so one fragment suits light and dark themes.
"""

import html
import math
from collections.abc import Sequence

from pandas_imbx._display.blocks import Answers, Block, Bullets, Grid, Heading, Paragraph, Pictures
from pandas_imbx._display.pictures import svg

_ROOT = "font:14px/1.5 system-ui,sans-serif;max-width:52em;overflow-wrap:anywhere"
_LINE, _ROW = "1px solid rgba(128,128,128,.3)", "display:flex;flex-wrap:wrap"
_CELL = f"padding:2px min(14px,2vw) 2px 0;border-bottom:{_LINE};background:none"
_WORDS = "text-align:left"
_FIGURES = "text-align:right;white-space:nowrap"  # or 3e-45 would break at its hyphen
_TABLE = (
    "border-collapse:collapse;margin:6px 0;color:inherit;font-size:inherit;table-layout:auto;"
    "font-variant-numeric:tabular-nums;overflow-wrap:normal"
)


def render(outline: Sequence[Block]) -> str:
    body = "\n".join(_block(block) for block in outline)
    # The classes stop a notebook's MathJax from reading "$x$" in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_ROOT}">\n{body}\n</div>'


def page(fragment: str) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta name="color-scheme" content="light dark">\n<title>pandas-imbx report</title>\n'
        f'<body style="margin:8px min(24px,3vw) 24px">\n{fragment}\n</body>\n</html>\n'
    )


def _escape(text: str) -> str:
    return html.escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            style = "font-weight:600;font-size:1.1em;margin:16px 0 2px"
            return f'<div role="heading" aria-level="3" style="{style}">{_escape(text)}</div>'
        case Paragraph(text):
            return f'<p style="margin:4px 0;text-align:left">{_escape(text)}</p>'
        case Bullets(items):
            points = "".join(f"<li>{_escape(item)}</li>" for item in items)
            return f'<ul style="margin:4px 0;padding-left:1.4em">{points}</ul>'
        case Answers(pairs):
            return "".join(_answer(question, answer) for question, answer in pairs)
        case Pictures(plots):
            drawn = [(caption, svg(draw)) for caption, draw in plots]
            figures = "".join(_figure(caption, picture) for caption, picture in drawn if picture)
            return f'<div style="{_ROW};gap:8px 24px;margin:12px 0">{figures}</div>'
        case Grid(header, rows, align, bars):
            ends = [_bar(share) for share in bars] or [""] * len(rows)
            head = _row("th", header, align, f'<th style="{_CELL}"></th>' if bars else "")
            body = "".join(_row("td", row, align, end) for row, end in zip(rows, ends, strict=True))
            table = f'<table style="{_TABLE}"><thead>{head}</thead><tbody>{body}</tbody></table>'
            return f'<div style="overflow-x:auto">{table}</div>'


def _answer(question: str, answer: str) -> str:
    return (
        f'<div style="{_ROW};gap:0 16px;padding:6px 0;border-bottom:{_LINE}">'
        f'<div style="flex:1 0 14em;font-weight:600">{_escape(question)}</div>'
        f'<div style="flex:99 1 20em">{_escape(answer)}</div></div>'
    )


def _figure(caption: str, picture: str) -> str:
    label = f'role="img" aria-label="{_escape(caption)}"'
    return (
        f'<div style="flex:1 1 20em;max-width:30em"><div {label}>{picture}</div>'
        f'<div style="font-size:.9em">{_escape(caption)}</div></div>'
    )


def _row(tag: str, cells: Sequence[str], align: str, end: str) -> str:
    styles = [_WORDS if side == "<" else _FIGURES for side in align]
    shown = "".join(
        f'<{tag} style="{_CELL};{style}">{_escape(cell)}</{tag}>'
        for cell, style in zip(cells, styles, strict=True)
    )
    return f'<tr style="background:none">{shown}{end}</tr>'


def _bar(share: float) -> str:
    if math.isnan(share):
        return f'<td style="{_CELL}"></td>'
    bar = f"height:9px;background:#3b8fc7;min-width:1px;width:{share:.1%}"
    track = "background:rgba(128,128,128,.18);width:min(120px,12vw)"
    return f'<td style="{_CELL}"><div style="{track}"><div style="{bar}"></div></div></td>'
