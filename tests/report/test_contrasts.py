"""A report says how its strongest features differ. Expected figures are from pandas."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from tables import gaussians

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import ImbxError, from_dict
from pandas_imbx._report.contrasts import _quartiles

pytestmark = pytest.mark.filterwarnings("ignore::pandas_imbx.ImbxWarning")


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    contract = rng.choice(["monthly", "<b>$1$", "two years"], 600)
    leaves = rng.random(600) < pd.Series(contract).map({"monthly": 0.5, "two years": 0.05}).fillna(
        0.2
    )
    return pd.DataFrame(
        {
            "contract": contract,
            "income": rng.normal(50_000 - 9_000 * leaves, 9_000).round(-3),
            "claims": rng.poisson(40, 600) * (rng.random(600) < 0.1 + 0.25 * leaves),
            "survey": np.where(rng.random(600) < 0.1 + 0.4 * leaves, np.nan, rng.random(600)),
            "y": np.where(leaves, "leaves", "stays"),
        }
    )


@pytest.fixture(scope="module")
def report(customers):
    return customers.imbx.report("y")


def words_of(report):
    return " ".join(str(report).split())


def by_feature(report):
    return {contrast.feature: contrast for contrast in report.contrasts}


def test_levels_give_shares_and_numbers_give_medians(customers, report):
    leaves = customers["y"] == "leaves"
    shares = leaves.groupby(customers["contract"]).mean()
    medians = customers.groupby("y")["income"].median()
    by_blank = leaves.groupby(customers["survey"].isna()).mean()
    by_claims = leaves.groupby(customers["claims"] > 0).mean()
    for sentence in [
        f"contract is 'monthly', {shares['monthly']:.1%} are class 'leaves'; if 'two years', "
        f"{shares['two years']:.1%}.",
        f"income is {medians['stays']:,.0f} in class 'stays', and {medians['leaves']:,.0f} in",
        f"blank, {by_blank[True]:.1%} are class 'leaves'; if filled in, {by_blank[False]:.1%}",
        f"is over 0, {by_claims[True]:.1%} are class 'leaves'; if 0, {by_claims[False]:.1%}",
    ]:
        assert sentence in words_of(report)


def test_the_page_draws_four_and_keeps_levels_as_text(report):
    page = report.to_html()
    assert page.count('role="figure"') == 4
    assert "&lt;b&gt;$1$" in page
    assert "<b>" not in page


def test_a_stored_report_prints_them_too(report):
    stored = json.loads(json.dumps(report.to_dict()))
    assert str(from_dict(stored)) == str(pickle.loads(pickle.dumps(report))) == str(report)
    stored["contrasts"][0]["feature"] = "another"
    with pytest.raises(ImbxError, match="contrasts"):
        from_dict(stored)


@pytest.mark.parametrize("role", ["weights", "counts"])
def test_weights_and_counts_give_the_figures_of_the_repeated_rows(customers, role):
    times = 1 + (customers["income"] > 45_000) + 2 * (customers["y"] == "stays")
    frame = customers[["contract", "income", "y"]]
    found = by_feature(frame.assign(n=times).imbx.report("y", **{role: "n"}))
    repeated = frame.loc[frame.index.repeat(times)]
    shares = (repeated["y"] == "leaves").groupby(repeated["contract"]).mean()
    assert found["contract"].shares == approx(sorted(shares, reverse=True))
    medians = repeated.groupby("y")["income"].median()
    assert found["income"].quartiles[:, 1] == approx(medians[["stays", "leaves"]])


def test_dask_and_a_sample_give_the_shares_of_the_table(customers, report):
    lazy = dd.from_pandas(customers, npartitions=3).imbx.report("y")
    assert lazy.to_dict()["contrasts"] == report.to_dict()["contrasts"]
    sampled = by_feature(customers.imbx.report("y", max_rows=300))["contract"]
    assert sampled.shares == approx(by_feature(report)["contract"].shares, abs=0.06)


def test_among_more_classes_the_one_that_differs_most_is_named(rng):
    y = rng.choice(list("abc"), 900)
    frame = pd.DataFrame({"flag": rng.random(900) < np.where(y == "b", 0.9, 0.2), "y": y})
    frame["day"] = pd.Timestamp("2024") + pd.to_timedelta(rng.normal(100 * (y == "c"), 40), "D")
    text = words_of(frame.imbx.report("y", split="random"))
    assert f"flag is True, {(y[frame['flag']] == 'b').mean():.1%} are class 'b'" in text
    assert f"day is {frame['day'][y == 'c'].median():%Y-%m-%d} in class 'c'" in text


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=1, max_size=12))
def test_weighted_quartiles_are_numpys_of_the_repeated_values(pairs):
    values, times = np.transpose(pairs)
    expected = np.quantile(values.repeat(times), [0.25, 0.5, 0.75], method="averaged_inverted_cdf")
    assert _quartiles(values * 1.0, times * 1.0) == approx(expected)


def test_a_table_without_skill_is_not_told_to_take_the_model(rng):
    report = gaussians(rng, (300, 300), 0, noise=2).imbx.report("y")
    assert "clearly beats guessing" in report.summary
    assert "take the model" not in report.summary
    assert words_of(report).count("not clearly above 0") == 1


def test_a_perfect_table_is_not_about_100_in_100(rng):
    summary = gaussians(rng, (100, 100), 20).imbx.report("y").summary
    assert "would find nearly all rows" in summary
    assert "classes are equal in size" in summary
