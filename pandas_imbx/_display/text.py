"""Renders an outline as plain text."""

import textwrap
from collections.abc import Sequence

from pandas_imbx._display.blocks import Answers, Block, Bullets, Grid, Heading, Paragraph, Pictures

_WIDTH = 88


def render(outline: Sequence[Block]) -> str:
    return "\n".join(filter(None, map(_block, outline))).replace("\n\n\n", "\n\n").strip("\n")


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"\n{text}"
        case Paragraph(text):
            return _wrap(text, "  ", "  ")
        case Bullets(items):
            return "\n".join(_wrap(item, "  - ", "    ") for item in items)
        case Answers(pairs):
            return "\n".join(f"  {ask}\n{_wrap(answer, '    ', '    ')}" for ask, answer in pairs)
        case Pictures():
            return ""
        case Grid(header, rows, align):
            lines = [header, *rows]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            layout = "".join(f"  {{:{a}{w}}}" for a, w in zip(align, widths, strict=True))
            return "".join(layout.format(*line).rstrip() + "\n" for line in lines)


def _wrap(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
