"""What every plot shares: its axes, its marks, its colours, and its conversion to SVG.

matplotlib is optional, so it is imported only when something is drawn.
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

# The colours are Okabe and Ito's, which suit colour-blind readers.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
GREY = "#999999"

# These sizes are judgements.
MAX_BARS = 24  # in one bar plot
POINTS_ON_A_CURVE = 40  # at which a smooth curve is evaluated
_INCHES = (4.9, 3.5)  # the width and height of a picture within HTML
_PLOT_WIDTH = 6.8  # inches, of a plot that stands alone
_HEIGHT_WITHOUT_BARS = 1.8  # inches, for a bar plot's title and axis
_HEIGHT_OF_A_BAR = 0.22  # inches


class MissingExtraError(ImbxError, ImportError):
    """An optional dependency is not installed."""


def require_matplotlib() -> None:
    """Raises MissingExtraError, with the way to install it, if matplotlib is missing."""
    if find_spec("matplotlib") is None:
        raise MissingExtraError(
            "Plots need matplotlib. Install it, or the extra that brings it: pandas-imbx[plot]."
        )


def new_axes(ax: Axes | None, height: float = 4.4) -> Axes:
    """The user's ``ax``, or with None the axes of a new pyplot figure, ``height`` inches tall."""
    if ax is not None:
        return ax
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(_PLOT_WIDTH, height), layout="constrained")[1]


def mark(ax: Axes, x: float, y: float, ci: Any, marker: str, colour: str, label: str) -> None:
    """Draws a point, with ``ci``, the ``Interval`` of its y, as an error bar and in its label."""
    errors = np.maximum([[y - ci.low], [ci.high - y]], 0)
    label = f"{label}: {y:z.2f} ({ci.low:z.2f} to {ci.high:z.2f})"
    ax.errorbar([x], [y], errors, fmt=marker, color=colour, capsize=4, label=label)


def bar_axes(ax: Axes | None, labels: Iterable[object]) -> Axes:
    """Axes for horizontal bars at y = 0, 1, ..., with a label for each and the first at the top.

    Labels are shortened, and never read as formulas. New axes are made if ``ax`` is None.
    """
    texts = [short_name(label) for label in labels]
    ax = new_axes(ax, height=_HEIGHT_WITHOUT_BARS + _HEIGHT_OF_A_BAR * len(texts))
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    return ax


def as_svg(draw: Callable[[Axes], object]) -> str | None:
    """What ``draw`` puts on new axes, as an SVG element for a page; None without matplotlib.

    Black becomes the page's own text colour, so the picture suits any theme.
    """
    if find_spec("matplotlib") is None:
        return None
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    # The user's style suits their own plots, and may not suit the page.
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
    # The opening tag is written anew below. The closing one stays.
    body = body[body.index("</metadata>") + len("</metadata>") :]
    # A style element would reach the whole page.
    body = re.sub(r"<!--.*?-->|<style.*?</style>", "", body, flags=re.S)
    body = body.replace("#000000", "currentColor").replace("xlink:href", "href")
    body = re.sub(r"\s+", " ", body)
    return f'<svg {box} fill="currentColor" style="width:100%">{_with_steady_ids(body)}'


def _with_steady_ids(body: str) -> str:
    """Renames an SVG's ids by a hash of its content, so that one picture always gives one text.

    matplotlib names clip paths at random. It also names glyphs alike in every picture, so that two
    pictures on one page would clash.
    """
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    positions = {name: position for position, name in enumerate(re.findall(r' id="([^"]*)"', body))}
    mention = r'( id="|href="#|url\(#)([^")]*)'
    picture = sha256(re.sub(mention, "", body).encode()).hexdigest()[:8]
    return re.sub(mention, lambda match: f"{match[1]}i{picture}-{positions[match[2]]}", body)
