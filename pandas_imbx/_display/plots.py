"""What every plot shares: its axes, its marks, its form as SVG, and its colours.

Those are Okabe and Ito's, which suit colour-blind readers.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from pandas_imbx._errors import ImbxError, short_name
from pandas_imbx._parallel import single_threaded_libraries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"

MAX_BARS = 24

POINTS_ON_A_CURVE = 40

_INCHES = (4.9, 3.5)


class MissingExtraError(ImbxError, ImportError):
    """An optional dependency is not installed."""


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise MissingExtraError(
            "Plots need matplotlib. Install it, or the extra that brings it: pandas-imbx[plot]."
        )


def new_axes(ax: Axes | None, height: float = 4.4) -> Axes:
    if ax is not None:
        return ax
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]


def mark(ax: Axes, x: float, y: float, ci: Any, marker: str, colour: str, label: str) -> None:
    """A point, with the ``Interval`` of its y."""
    errors = np.maximum([[y - ci.low], [ci.high - y]], 0)
    label = f"{label}: {y:z.2f} ({ci.low:z.2f} to {ci.high:z.2f})"
    ax.errorbar([x], [y], errors, fmt=marker, color=colour, capsize=4, label=label)


def bar_axes(ax: Axes | None, labels: Iterable[object]) -> Axes:
    texts = [short_name(label) for label in labels]
    ax = new_axes(ax, 1.8 + 0.22 * len(texts))
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    return ax


def as_svg(draw: Callable[[Axes], object]) -> str | None:
    """None without matplotlib. Black becomes the page's own text colour, so any theme suits it."""
    if find_spec("matplotlib") is None:
        return None
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    # The user's style suits their own plots.
    with single_threaded_libraries(limit_threads=False), style.context("default"):
        figure = Figure(_INCHES, layout="constrained")
        ax = figure.subplots()
        draw(ax)
        ax.set_title("")  # The caption has it, as text.
        if legend := ax.get_legend():
            legend.set_frame_on(False)
        figure.savefig(buffer, format="svg", transparent=True)
    body = buffer.getvalue()
    box = re.findall(r'viewBox="[^"]*"', body)[0]
    # A style element would reach the whole page.
    body = re.sub(
        r"<!--.*?-->|<style.*?</style>", "", body[body.index("</metadata>") + 11 :], flags=re.S
    )
    body = re.sub(
        r"\s+", " ", body.replace("#000000", "currentColor").replace("xlink:href", "href")
    )
    return f'<svg {box} fill="currentColor" style="width:100%">{_with_steady_ids(body)}'


def _with_steady_ids(body: str) -> str:
    """matplotlib names clip paths at random, and glyphs alike in every picture."""
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    positions = {name: position for position, name in enumerate(re.findall(r' id="([^"]*)"', body))}
    mention = r'( id="|href="#|url\(#)([^")]*)'
    picture = sha256(re.sub(mention, "", body).encode()).hexdigest()[:8]
    return re.sub(mention, lambda match: f"{match[1]}i{picture}-{positions[match[2]]}", body)
