"""The pieces of an outline, which text and HTML both render. They hold plain, unescaped text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

_LONGEST_NAME = 40


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column
    bars: Sequence[float] = ()  # from 0 to 1, one for each row; text leaves them out


@dataclass(frozen=True)
class Answers:
    """Questions, each with its answer."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Pictures:
    """Captions, each with a function that draws on matplotlib Axes. Text leaves them out."""

    plots: Sequence[tuple[str, Callable[[Any], object]]]


Block: TypeAlias = Heading | Paragraph | Bullets | Grid | Answers | Pictures


def name(value: object) -> str:
    """A user's name or label on one short line, quoted if it has characters that would not show."""
    text = str(value)
    if text != text.strip() or not text.isprintable() or not text:
        text = repr(text)
    if len(text) > _LONGEST_NAME:  # Long names tend to differ at their ends.
        return f"{text[: _LONGEST_NAME - 15]}...{text[-12:]}"
    return text


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"
