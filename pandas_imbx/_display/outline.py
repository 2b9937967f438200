"""The blocks that a result shows, and their rendering as text or HTML.

An *outline* is a list of blocks, such as headings, paragraphs and grids. Blocks hold plain text,
which is escaped only when it becomes HTML. ``as_text`` and ``as_html`` render the same outline.
"""

import html
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from pandas_imbx._display.plots import as_svg
from pandas_imbx._errors import percent, short_name

# These sizes are judgements.
_LARGEST_MATRIX = 6  # classes; a larger confusion matrix is not shown
_SEGMENTS_SHOWN = 12  # If there are more, the largest are.
_WIDTH = 88  # characters, at which text is wrapped

# The headers of those columns of a table of segments that are not shown under their own names.
_SEGMENT_HEADERS = {"n_rows": "rows", "share": "positive class", "roc_auc": "ROC AUC"}

# Inline CSS.
_ROOT = "font:14px/1.5 system-ui,sans-serif;max-width:52em;overflow-wrap:anywhere"
_BORDER = "1px solid rgba(128,128,128,.3)"
_SIDE_BY_SIDE = "display:flex;flex-wrap:wrap"
_CELL = f"padding:2px min(14px,2vw) 2px 0;border-bottom:{_BORDER};background:none"
_BAR_COLOUR = "#3b8fc7"
_WORDS = "text-align:left"
_FIGURES = "text-align:right;white-space:nowrap"  # or 3e-45 would break at its hyphen
_TABLE = (
    "border-collapse:collapse;margin:6px 0;color:inherit;font-size:inherit;table-layout:auto;"
    "font-variant-numeric:tabular-nums;overflow-wrap:normal"
)


@dataclass(frozen=True)
class Heading:
    """The title of the blocks that follow it."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """Prose, which is wrapped to fit."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list with a bullet before each item."""

    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    """A table whose cells are already text. In HTML, each row may end with a bar."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # for each column, "<" for left or ">" for right
    bars: Sequence[float] = ()  # a length from 0 to 1, or NaN, for each row; text leaves them out


@dataclass(frozen=True)
class Answers:
    """Questions, each with its answer."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Pictures:
    """Captions, each with a function that draws on matplotlib Axes. Text leaves them out."""

    plots: Sequence[tuple[str, Callable[[Any], object]]]


@dataclass(frozen=True)
class Bar:
    """One bar of a chart. Its places run from 0 to 1, across the chart's width."""

    label: str  # on its left
    figure: str  # the number on its right, as text
    start: float
    end: float
    mark: float | None = None  # the place of a tick across it, such as a median


@dataclass(frozen=True)
class Chart:
    """Horizontal bars. They are drawn in HTML, so labels stay text and need no matplotlib."""

    title: str
    caption: str
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Charts:
    """Small charts side by side. Text leaves them out."""

    charts: Sequence[Chart]


@dataclass(frozen=True)
class Folded:
    """Explanations that open on a click. Text leaves them out."""

    title: str
    blocks: Sequence["Block"]


#: One item of an outline.
Block: TypeAlias = Heading | Paragraph | Bullets | Grid | Answers | Pictures | Charts | Folded


def matrix_section(title: str, matrix: pd.DataFrame) -> list[Block]:
    """The blocks of a confusion matrix, whose rows are the true classes. A large one gets none."""
    if len(matrix) > _LARGEST_MATRIX:
        return []
    labels = [short_name(label) for label in matrix.index]
    rows = [
        [label, *(f"{entry:,.0f}" for entry in row)]
        for label, row in zip(labels, matrix.to_numpy(), strict=True)
    ]
    align = "<" + ">" * len(labels)
    return [Heading(title), Grid(["true \\ predicted", *labels], rows, align)]


def segments_section(segments: pd.DataFrame) -> list[Block]:
    """The blocks of a table of scores by segment, cut to the largest segments if there are many.

    ``segments`` has a row for each, and numeric columns that include ``n_rows`` and ``kappa``.
    """
    shown = segments
    title = "Segments"
    if len(segments) > _SEGMENTS_SHOWN:
        shown = segments.nlargest(_SEGMENTS_SHOWN, "n_rows")
        title = f"The largest {len(shown)} of {len(segments):,} segments"
    # Kappa's interval stands beside it, wherever the table has it.
    ends = [name for name in ("low", "high") if name in shown]
    others = [name for name in shown.columns if name not in ends]
    after_kappa = others.index("kappa") + 1
    shown = shown[[*others[:after_kappa], *ends, *others[after_kappa:]]]
    cut_by = ", ".join(short_name(name) for name in segments.index.names if name is not None)
    header = [cut_by, *(_SEGMENT_HEADERS.get(name, name) for name in shown.columns)]
    rows = [
        [short_name(label), *map(_segment_figure, shown.columns, values)]
        for label, *values in shown.itertuples(name=None)
    ]
    align = "<" + ">" * len(shown.columns)
    return [Heading(title), Grid(header, rows, align)]


def _segment_figure(column: str, value: float) -> str:
    """One cell of a table of segments, as text. NaN is left empty."""
    if math.isnan(value):
        return ""
    if column == "n_rows":
        return f"{value:,.0f}"
    return percent(value) if column == "share" else f"{value:z.2f}"


def as_text(outline: Sequence[Block]) -> str:
    """The outline as plain text, without its pictures, charts and folded blocks."""
    text = "\n".join(filter(None, map(_block_as_text, outline)))
    # A grid ends with an empty line and a heading starts with one. Between them, one is enough.
    return text.replace("\n\n\n", "\n\n").strip("\n")


def _block_as_text(block: Block) -> str:
    """One block's lines, or an empty string if text leaves it out."""
    match block:
        case Heading(text):
            return f"\n{text}"
        case Paragraph(text):
            return _wrap(text, "  ", "  ")
        case Bullets(items):
            return "\n".join(_wrap(item, "  - ", "    ") for item in items)
        case Answers(pairs):
            return "\n".join(f"  {ask}\n{_wrap(answer, '    ', '    ')}" for ask, answer in pairs)
        case Pictures() | Charts() | Folded():
            return ""
        case Grid(header, rows, align):
            lines = [header, *rows]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            layout = "".join(
                f"  {{:{side}{width}}}" for side, width in zip(align, widths, strict=True)
            )
            return "".join(layout.format(*line).rstrip() + "\n" for line in lines)


def _wrap(text: str, first: str, later: str) -> str:
    """Wraps text, with the prefix ``first`` on its first line and ``later`` on the others."""
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def as_html(outline: Sequence[Block]) -> str:
    """The outline as a fragment of HTML, for a notebook or for ``as_page``.

    Styles are inline, so they cannot reach the page around them. Text takes the page's own colour
    and borders are translucent, so it suits light and dark themes.
    """
    body = "\n".join(_block_as_html(block) for block in outline)
    # The classes stop a notebook's MathJax from reading "$x$" in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_ROOT}">\n{body}\n</div>'


def as_page(fragment: str) -> str:
    """A whole HTML document around a fragment from ``as_html``."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta name="color-scheme" content="light dark">\n<title>pandas-imbx report</title>\n'
        f'<body style="margin:8px min(24px,3vw) 24px">\n{fragment}\n</body>\n</html>\n'
    )


def _escape(text: str) -> str:
    """Text as HTML in pure ASCII, which reads the same whatever encoding the page is given."""
    return html.escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _block_as_html(block: Block) -> str:
    """One block's HTML. Pictures are drawn here, and left out if matplotlib is missing."""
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
        case Folded(title, blocks):
            summary = (
                f'<summary style="cursor:pointer;display:list-item">{_escape(title)}</summary>'
            )
            inside = "".join(map(_block_as_html, blocks))
            return f'<details style="margin:4px 0">{summary}{inside}</details>'
        case Pictures(plots):
            drawn = [(caption, as_svg(draw)) for caption, draw in plots]
            figures = "".join(_figure(caption, picture) for caption, picture in drawn if picture)
            return f'<div style="{_SIDE_BY_SIDE};gap:8px 24px;margin:12px 0">{figures}</div>'
        case Charts(charts):
            layout = (
                "display:grid;grid-template-columns:repeat(auto-fit,minmax(min(20em,100%),1fr))"
            )
            inside = "".join(map(_chart, charts))
            return f'<div style="{layout};gap:12px 32px;margin:12px 0">{inside}</div>'
        case Grid(header, rows, align, bars):
            ends = [_bar(share) for share in bars] or [""] * len(rows)
            head = _row("th", header, align, f'<th style="{_CELL}"></th>' if bars else "")
            body = "".join(_row("td", row, align, end) for row, end in zip(rows, ends, strict=True))
            table = f'<table style="{_TABLE}"><thead>{head}</thead><tbody>{body}</tbody></table>'
            return f'<div style="overflow-x:auto">{table}</div>'


def _answer(question: str, answer: str) -> str:
    return (
        f'<div style="{_SIDE_BY_SIDE};gap:0 16px;padding:6px 0;border-bottom:{_BORDER}">'
        f'<div style="flex:1 0 14em;font-weight:600">{_escape(question)}</div>'
        f'<div style="flex:99 1 20em">{_escape(answer)}</div></div>'
    )


def _figure(caption: str, picture: str) -> str:
    """The HTML of an SVG ``picture`` above its caption."""
    label = f'role="img" aria-label="{_escape(caption)}"'
    return (
        f'<div style="flex:1 1 20em;max-width:30em"><div {label}>{picture}</div>'
        f'<div style="font-size:.9em">{_escape(caption)}</div></div>'
    )


def _chart(chart: Chart) -> str:
    """A chart's HTML: its title and caption, and a row of label, bar and figure for each bar."""
    layout = "display:grid;grid-template-columns:fit-content(40%) 1fr auto;align-items:center"
    rows = "".join(
        f'<div>{_escape(bar.label)}</div>{_span(bar)}<div style="{_FIGURES}">'
        f"{_escape(bar.figure)}</div>"
        for bar in chart.bars
    )
    return (
        f'<div role="figure" aria-label="{_escape(chart.title)}" style="max-width:30em">'
        f'<div style="font-weight:600">{_escape(chart.title)}</div>'
        f'<div style="font-size:.9em">{_escape(chart.caption)}</div>'
        f'<div style="{layout};gap:2px 10px">{rows}</div></div>'
    )


def _span(bar: Bar) -> str:
    """The HTML of a chart's bar from its start to its end, with its mark."""
    shapes = [
        f"left:{bar.start:.1%};width:{bar.end - bar.start:.1%};min-width:1px;height:100%;"
        f"background:{_BAR_COLOUR}"
    ]
    if bar.mark is not None:
        shapes.append(f"left:{bar.mark:.1%};width:2px;top:-3px;bottom:-3px;background:currentColor")
    inside = "".join(f'<div style="position:absolute;{shape}"></div>' for shape in shapes)
    return f'<div style="position:relative;height:10px">{inside}</div>'


def _row(tag: str, cells: Sequence[str], align: str, end: str) -> str:
    """The HTML of a grid's row. ``tag`` is "th" or "td", and ``end`` is HTML after its cells."""
    styles = [_WORDS if side == "<" else _FIGURES for side in align]
    shown = "".join(
        f'<{tag} style="{_CELL};{style}">{_escape(cell)}</{tag}>'
        for cell, style in zip(cells, styles, strict=True)
    )
    return f'<tr style="background:none">{shown}{end}</tr>'


def _bar(share: float) -> str:
    """The HTML cell that ends a grid's row with a bar of this length. NaN leaves it empty."""
    if math.isnan(share):
        return f'<td style="{_CELL}"></td>'
    bar = f"height:9px;background:{_BAR_COLOUR};min-width:1px;width:{share:.1%}"
    track = "background:rgba(128,128,128,.18);width:min(120px,12vw)"
    return f'<td style="{_CELL}"><div style="{track}"><div style="{bar}"></div></div></td>'
