import sys

import numpy as np
import pytest
from matplotlib import pyplot
from pytest import approx
from scipy.stats import norm
from sklearn.metrics import cohen_kappa_score
from tables import gaussians, of_counts

from pandas_imbx import ImbxError

FORMULA = "$x^$"  # matplotlib raises on this if it is read as mathematics


def points(ax):
    return [container[0].get_xydata()[0].tolist() for container in ax.containers]


@pytest.mark.parametrize("plot", ["classes", "features", "kappa", "prevalence"])
def test_every_plot_draws_users_text_on_the_given_axes(rng, plot):
    frame = gaussians(rng, (60, 30), 1).rename(columns={"x0": FORMULA})
    figure, ax = pyplot.subplots()
    frame = frame.assign(y=frame["y"].map({0: "<b>", 1: FORMULA}))
    assert getattr(frame.imbx.plot, plot)("y", ax=ax) is ax
    figure.canvas.draw()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    texts = [ax.get_xlabel(), *(label.get_text() for label in ax.get_yticklabels())]
    assert plot == "kappa" or any(FORMULA in text for text in texts)


def test_classes_shows_both_ends_of_many():
    ax = of_counts(*range(3, 103)).imbx.plot.classes("y")
    assert [bar.get_width() for bar in ax.patches] == [*range(102, 90, -1), *range(14, 2, -1)]
    assert "of 100 classes" in ax.get_title()


@pytest.mark.parametrize("correction", [None, "bonferroni", "fdr_bh", "holm"])
def test_the_cut_off_parts_the_features(mixed, correction):
    ax = mixed.imbx.plot.features("y", correction=correction)
    tests, cut = mixed.imbx.feature_tests("y", correction=correction), ax.lines[0].get_xdata()[0]
    widths = [bar.get_width() for bar in ax.patches]
    assert widths == approx(sorted(norm.isf(tests["pvalue"] / 2), reverse=True))
    assert sum(width > cut for width in widths) == tests["discriminative"].sum()


def test_features_are_ranked_after_their_p_values_underflow(rng):
    frame = gaussians(rng, (2_000, 2_000), 3, noise=1).assign(x1=lambda f: f.x1 + 4 * f.y)
    ax = frame.assign(exact=frame["y"]).imbx.plot.features("y")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["exact", "x1", "x0"]
    assert np.isfinite(ax.get_xlim()).all()


def test_kappa_marks_the_table_and_the_model(mixed):
    guess = np.where(mixed["size"] > 1, "yes", "no")
    bound, model = mixed.imbx.kappa_bound("y"), cohen_kappa_score(mixed["y"], guess)
    found = points(mixed.imbx.plot.kappa("y", predicted=guess))
    kappas = [bound.kappa, mixed.imbx.attainable_kappa("y").kappa, model]
    places, heights = zip(*found, strict=True)
    assert heights == approx(kappas)
    assert places[0] == approx(bound.cdr)
    assert bound.cdr < places[1] < places[2] < bound.cdr + 0.3  # side by side


def test_prevalence_marks_the_table(mixed, rng):
    expected = [(mixed["y"] == "yes").mean(), mixed.imbx.attainable_kappa("y").kappa]
    assert points(mixed.imbx.plot.prevalence("y")) == [approx(expected)]
    with pytest.raises(ImbxError, match="two classes"):
        gaussians(rng, (9, 9, 9), 1).imbx.plot.prevalence("y")


def test_without_matplotlib_the_error_names_the_extra(mixed, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"pandas-imbx\[plot\]"):
        mixed.imbx.plot.classes("y")


@pytest.mark.parametrize("counts", [(60, 30), (30, 30, 30)])
def test_results_draw_themselves(rng, counts):
    frame = gaussians(rng, counts, 2)
    frame["y"] = frame["y"].map({0: "<b>", 1: FORMULA, 2: "c"})
    comparison = frame.imbx.compare("y", predicted=frame["y"].to_numpy())
    for result in (comparison, comparison.bound, comparison.attainable):
        figure, ax = pyplot.subplots()
        assert result.plot(ax) is ax
        figure.canvas.draw()
    assert FORMULA in str([ax.get_xlabel(), ax.get_yticklabels()])
