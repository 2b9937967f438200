"""A result's plots as inline SVG, for the HTML report."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from hashlib import sha256
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pandas_imbx._process import borrowed_process

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES = (4.9, 3.5)


def svg(draw: Callable[[Axes], object]) -> str | None:
    """None without matplotlib. Black becomes the page's own text colour, so any theme suits it."""
    if find_spec("matplotlib") is None:
        return None
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    # The user's style suits their own plots.
    with borrowed_process(limit_threads=False), style.context("default"):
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
    places = {name: place for place, name in enumerate(re.findall(r' id="([^"]*)"', body))}
    mention = r'( id="|href="#|url\(#)([^")]*)'
    picture = sha256(re.sub(mention, "", body).encode()).hexdigest()[:8]
    return re.sub(mention, lambda match: f"{match[1]}i{picture}-{places[match[2]]}", body)
