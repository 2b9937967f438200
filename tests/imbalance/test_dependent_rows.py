"""groups=, time= and adjust_for=, against statsmodels, scipy and permutation tests."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import signal, special, stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.tsa.stattools import acf
from stored import through_json

import pandas_imbx.dask  # noqa: F401
from pandas_imbx import CheckError, ImbxError, ImbxWarning, from_dict
from pandas_imbx._command import main
from pandas_imbx._imbalance import study_design

FIGURES = ["r", "statistic", "pvalue", "effect"]


def wandering(rng, shape, memory):
    return signal.lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


@pytest.fixture
def clinic(rng):
    """Visits of 80 patients. Age and site move the outcome, the marker and the diet."""
    patient = np.repeat(np.arange(80), rng.integers(2, 9, 80))
    n = len(patient)
    age, site = rng.normal(size=80)[patient], rng.integers(3, size=80)[patient]
    y = rng.random(n) < special.expit(age + 0.5 * site - 1)
    return pd.DataFrame(
        {
            "marker": age + 0.3 * site + 0.35 * y + rng.normal(size=n),
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(age + 0.4 * y)),
            "smokes": np.where(rng.normal(age + 0.5 * y) > 0.5, "yes", "no"),
            "diet": np.array(list("abcd"))[np.digitize(rng.normal(age + 0.4 * y), [-1, 0, 1])],
            "age": age,
            "site": np.array(["n", "s", "w"])[site],
            "patient": [f"P{number}" for number in patient],
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(60, size=n), "D"),
            "w": rng.uniform(1, 3, n),
            "y": y.astype(int),
        }
    )


def of_features(frame, **options):
    features = ["marker", "gappy", "smokes", "diet"]
    return frame.imbx.feature_tests("y", features=features, split="random", **options)


# Covariates


@pytest.mark.parametrize("name", ["marker", "gappy"])
def test_covariates_give_the_test_of_least_squares(clinic, name):
    fitted = smf.ols(f"{name} ~ y + age + site", clinic).fit()
    t = fitted.tvalues["y"]
    expected = [t / np.sqrt(t**2 + fitted.df_resid), t, fitted.pvalues["y"]]
    options = {"adjust_for": ["age", "site"], "positive": 1}
    found = of_features(clinic, skew_adjust=False, **options).loc[name]
    assert found[FIGURES[:3]].tolist() == approx(expected)
    assert 1 <= of_features(clinic, **options)["pvalue"][name] / expected[2] < 2


def test_more_classes_give_the_analysis_of_covariance(clinic):
    clinic["y"] += clinic["w"] > 2.5
    expected = sm.stats.anova_lm(smf.ols("marker ~ age + site + C(y)", clinic).fit(), typ=2).loc[
        "C(y)"
    ]
    found = of_features(clinic, adjust_for=["age", "site"], skew_adjust=False).loc["marker"]
    assert found[["statistic", "pvalue"]].tolist() == approx(expected[["F", "PR(>F)"]].tolist())


def test_a_flag_in_strata_is_near_cochran_mantel_and_haenszel(rng):
    """The flag and the label both vary most in the small stratum, which misleads least squares."""
    site = np.repeat([0, 1], [400, 3_600])
    y = rng.random(4_000) < np.where(site, 0.03, 0.5)
    x = rng.random(4_000) < np.where(site, 0.03, 0.45 + 0.1 * y)
    tables = [pd.crosstab(x[site == s], y[site == s]).to_numpy() for s in (0, 1)]
    expected = StratifiedTable(tables).test_null_odds().pvalue
    frame = pd.DataFrame({"x": x, "site": pd.Categorical(site), "y": y})
    plain = frame.imbx.feature_tests("y", adjust_for="site", skew_adjust=False)
    assert plain["pvalue"].item() < expected / 10
    assert frame.imbx.feature_tests("y", adjust_for="site")["pvalue"].item() == approx(
        expected, rel=0.3
    )


def test_levels_in_strata_are_near_a_shuffle_within_them(rng):
    site = np.repeat(np.arange(4), 100)
    y = rng.random(400) < 0.2 + 0.15 * site
    level = np.digitize(rng.normal(0.3 * site + 0.3 * y), [-0.3, 0.4, 1.1])
    indicators = (level[:, None] == np.arange(3)).reshape(4, 100, 3) * 1.0
    shuffled = rng.permuted(np.tile(y.reshape(4, 100), (4_000, 1, 1)), axis=2)
    counts = np.einsum("tsi,sil->tl", np.vstack([y.reshape(1, 4, 100), shuffled]), indicators)
    counts -= counts.mean(axis=0)
    distances = np.einsum("tl,lm,tm->t", counts, np.linalg.inv(np.cov(counts.T)), counts)
    frame = pd.DataFrame({"level": pd.Categorical(level), "site": pd.Categorical(site), "y": y})
    found = frame.imbx.feature_tests("y", adjust_for="site").loc["level"]
    assert found["statistic"] == approx(distances[0], rel=0.1)
    assert found["pvalue"] == approx((distances >= distances[0]).mean(), rel=0.35)


def test_a_flag_and_a_label_that_both_curve_with_age_are_not_linked(rng):
    age = rng.normal(size=4_000)
    risk = special.expit(1.5 * age - 3)
    frame = pd.DataFrame(rng.random((4_000, 200)) < risk[:, None])
    frame = frame.assign(age=age, y=rng.random(4_000) < risk)
    passed = [
        frame.imbx.feature_tests("y", adjust_for="age", skew_adjust=flag)["discriminative"].mean()
        for flag in (False, True)
    ]
    assert passed[0] > 0.9
    assert passed[1] < 0.08


def test_covariates_are_not_tested_and_are_kept(clinic):
    frame = clinic[["marker", "age", "site", "y"]].assign(months=lambda f: 12 * f["age"])
    for given in (
        ["age", "site"],
        ("age", "site"),
        frame[["age", "site"]],
        [lambda f: -f["age"], frame["site"].to_numpy()],
    ):
        found = frame.imbx.feature_tests("y", adjust_for=given)
        assert found["skipped"].fillna("").to_dict() == {
            "marker": "",
            "months": "explained by the covariates",
        }
    assert frame.imbx.metrics("y", adjust_for=["age", "site"])["n_features"] == 1
    kept = frame.imbx.select_discriminative("y", adjust_for=["age", "site"], alpha=1e-30)
    assert kept.columns.tolist() == ["age", "site", "y"]


def test_an_ordered_covariate_gives_strata(clinic):
    bands = pd.qcut(clinic["age"], 4)
    expected = smf.ols("marker ~ y + C(band)", clinic.assign(band=bands)).fit().pvalues["y"]
    found = of_features(clinic, adjust_for=bands, skew_adjust=False)
    assert found["pvalue"]["marker"] == approx(expected)


def test_rows_with_a_blank_covariate_are_counted(clinic):
    holed = clinic.assign(
        age=clinic["age"].mask(clinic.index < 7), site=clinic["site"].mask(clinic.index == 9)
    )
    with pytest.warns(ImbxWarning, match=f"leave out 8 rows of {len(clinic)}"):
        found = of_features(holed, adjust_for=["age", "site"])
    assert_frame_equal(
        found, of_features(holed.dropna(subset=["age", "site"]), adjust_for=["age", "site"])
    )


# Groups


@pytest.mark.parametrize("n_classes", [2, 3])
def test_repeating_each_subject_adds_no_evidence(rng, n_classes):
    y = np.arange(60) % n_classes
    subjects = pd.DataFrame(
        {"x": rng.normal(0.4 * y), "level": rng.choice(list("abc"), 60), "y": y}
    )
    visits = subjects.loc[subjects.index.repeat(rng.integers(1, 9, 60))]
    found = visits.imbx.feature_tests("y", groups=visits.index, skew_adjust=False)
    expected = stats.f_oneway(*(subjects["x"][y == c] for c in range(n_classes)))
    assert found["pvalue"]["x"] == approx(expected.pvalue)
    chi_square = stats.chi2_contingency(pd.crosstab(subjects["level"], y)).statistic
    assert found["statistic"]["level"] == approx(chi_square * 59 / 60)
    assert found["effect"].tolist() == approx(visits.imbx.feature_tests("y")["effect"].tolist())


def test_labels_that_vary_within_groups_are_near_gee(rng):
    key = np.repeat(np.arange(300), 6)
    y = rng.random(1_800) < rng.beta(2, 4, 300)[key]
    x = rng.normal(size=(300, 12))[key] + rng.normal(size=(1_800, 12)) + 0.15 * y[:, None]
    exchangeable = sm.cov_struct.Exchangeable
    fits = [sm.GEE(c, sm.add_constant(y * 1.0), key, cov_struct=exchangeable()).fit() for c in x.T]
    found = pd.DataFrame(x).assign(y=y).imbx.feature_tests("y", groups=key)
    # GEE knows that the effect is the same between and within groups, and we allow for either.
    shortfalls = [abs(fit.tvalues[1]) for fit in fits] - stats.norm.isf(found["pvalue"] / 2)
    assert -0.3 < shortfalls.min() <= shortfalls.max() < 0.6


def test_an_effect_between_subjects_shows_though_the_feature_barely_varies_within(rng):
    key = np.repeat(np.arange(200), 5)
    age = rng.normal(50, 10, 200)[key] + np.tile(np.arange(5) / 12, 200)
    frame = pd.DataFrame({"age": age, "y": rng.random(1_000) < special.expit((age - 55) / 10)})
    assert frame.imbx.feature_tests("y", groups=key)["pvalue"].item() < 1e-8


def share_that_passes(x, y, **options):
    return pd.DataFrame(x).assign(y=y).imbx.feature_tests("y", **options)["discriminative"].mean()


def test_visits_that_drift_keep_the_level(rng):
    courses = wandering(rng, (30, 40, 2_001), 0.9).swapaxes(0, 1).reshape(1_200, -1)
    x, y, key = courses[:, 1:], courses[:, 0] > 1, np.arange(1_200) // 30
    assert share_that_passes(x, y) > 0.3
    assert 0.02 < share_that_passes(x, y, groups=key) < 0.065


def test_a_rare_class_of_small_groups_keeps_the_level(rng):
    key = np.repeat(np.arange(100), np.where(np.arange(100) < 15, 1, 10))
    x, y = rng.normal(size=(len(key), 2_000)), key < 15
    assert share_that_passes(x, y, groups=key, skew_adjust=False) > 0.2
    assert share_that_passes(x, y, groups=key) < 0.065


def test_weights_undo_a_sampling_that_follows_the_feature_and_the_class(rng):
    """In the population, neither the rows nor the groups link x to y."""
    x, y = rng.normal(size=(2, 60_000))
    y, key = y > 0.7, np.arange(60_000) // 40
    chance = np.where(y & (x > 0), 0.3, 0.06)
    seen = rng.random(60_000) < chance
    rows = pd.DataFrame({"x": x, "key": key, "w": 1 / chance, "y": y})[seen]
    sizes = np.where(y & (x > 0), 30, 6)[:300]
    subjects = pd.DataFrame({"x": x[:300], "key": range(300), "w": 1 / sizes, "y": y[:300]})
    for frame in (rows, subjects.loc[subjects.index.repeat(sizes)]):
        robust = smf.wls("x ~ y", frame, weights=frame["w"]).fit(
            cov_type="cluster", cov_kwds={"groups": frame["key"]}
        )
        found = frame.imbx.feature_tests("y", groups="key", weights="w", positive=True)
        assert stats.norm.isf(found["pvalue"].item() / 2) == approx(
            abs(robust.tvalues.iloc[1]), abs=0.3
        )


# Time


def test_time_gives_bartletts_effective_rows(rng):
    x, latent = wandering(rng, (1_000, 2), 0.8).T
    y = latent + 0.15 * x > 1
    lags = np.arange(1, 601)
    products = acf(x, nlags=600)[1:] * acf(y, nlags=600)[1:] * 1_000 / (1_000 - lags)
    df = 999 / (1 + 2 * max(products[:200].sum(), products.sum())) - 1
    r = np.corrcoef(x, y)[0, 1]
    frame = pd.DataFrame({"x": x, "t": range(1_000), "y": y}).sample(frac=1, random_state=0)
    found = frame.imbx.feature_tests("y", time="t", skew_adjust=False).loc["x"]
    assert found[["r", "statistic"]].tolist() == approx([r, r * np.sqrt(df / (1 - r**2))])


def test_time_is_near_rotating_the_labels(rng):
    series = wandering(rng, (3_000, 2), 0.8)
    y = series[:, 0] + 0.04 * series[:, 1] > 0
    level = np.digitize(series[:, 1], [-1, 1])
    frame = pd.DataFrame({"x": series[:, 1], "level": pd.Categorical(level), "y": y})
    rotated = np.array([np.roll(y, shift) for shift in range(3_000)]) - y.mean()
    of_x = np.abs(rotated @ series[:, 1])
    by_level = rotated @ (level[:, None] == [0, 2])
    of_levels = np.einsum("tl,lm,tm->t", by_level, np.linalg.inv(np.cov(by_level.T)), by_level)
    expected = [(null >= null[0]).mean() for null in (of_x, of_levels)]
    found = frame.imbx.feature_tests("y", time=frame.index)["pvalue"]
    assert stats.norm.isf(found / 2) == approx(stats.norm.isf(np.divide(expected, 2)), abs=0.4)


def test_random_walks_against_a_trend_keep_the_level(rng):
    walks, y = (
        rng.normal(size=(700, 1_000)).cumsum(axis=0),
        rng.random(700) < np.linspace(0.1, 0.5, 700),
    )
    assert share_that_passes(walks, y) > 0.7
    assert share_that_passes(walks, y, time=np.arange(700)) < 0.08


def test_subjects_and_months_that_both_matter_keep_the_level(rng):
    key, month = np.divmod(np.arange(1_200), 30)
    z = rng.normal(size=(40, 1_001))[key] + rng.normal(size=(30, 1_001))[month]
    z += rng.normal(size=z.shape)
    x, y = z[:, 1:], z[:, 0] > 0.5
    assert min(share_that_passes(x, y, groups=key), share_that_passes(x, y, time=month)) > 0.1
    assert share_that_passes(x, y, groups=key, time=month) < 0.07


# All of them

DESIGNS = [
    {"groups": "patient"},
    {"time": "day"},
    {"adjust_for": ["age", "site"]},
    {"groups": "patient", "time": "day", "adjust_for": ["age", "site"]},
]
designs = pytest.mark.parametrize("options", DESIGNS, ids=lambda options: "+".join(options))


@designs
def test_row_order_units_and_equal_weights_change_nothing(clinic, options):
    expected = of_features(clinic, **options)
    changed = clinic.sample(frac=1, random_state=1)
    changed = changed.assign(marker=changed["marker"] * 1e200, age=changed["age"] + 1e6)
    assert_frame_equal(of_features(changed, **options), expected, rtol=1e-4)
    weighted = of_features(clinic, weights=np.full(len(clinic), 3.0), **options)
    assert_frame_equal(weighted[FIGURES[:3]], expected[FIGURES[:3]], rtol=1e-4)


@designs
def test_counts_are_repeated_rows(clinic, options):
    counts = clinic["w"].round().astype(int)
    expected = of_features(clinic.loc[clinic.index.repeat(counts)], **options)
    assert_frame_equal(of_features(clinic, counts=counts, **options), expected, rtol=1e-4)


def test_weights_give_the_populations_partial_correlation(clinic):
    a, b = (
        smf.wls(f"{name} ~ age", clinic, weights=clinic["w"]).fit().wresid
        for name in ("marker", "y")
    )
    found = of_features(clinic, weights="w", adjust_for="age", positive=1).loc["marker"]
    assert found["r"] == approx(a @ b / np.sqrt((a @ a) * (b @ b)))
    robust = smf.wls("marker ~ y + age", clinic, weights=clinic["w"]).fit(cov_type="HC1")
    assert found["statistic"] == approx(robust.tvalues["y"], rel=0.1)


@designs
def test_dask_gives_what_pandas_gives(clinic, options, monkeypatch):
    clinic = clinic.sort_values("y", ignore_index=True)
    expected = of_features(clinic, weights="w", **options)
    monkeypatch.setattr(study_design, "CELLS_AT_ONCE", 1)  # so that the columns take several reads
    monkeypatch.setattr(study_design, "_MIN_WIDTH", 3)
    lazy = dd.from_pandas(clinic, npartitions=5)
    assert_frame_equal(of_features(lazy, weights="w", **options), expected)


@designs
def test_each_segment_is_tested_as_its_own_table(clinic, options):
    options = options | {"features": ["marker", "gappy", "smokes", "diet"], "alpha": 0.2}
    options["split"] = "random"
    found = clinic.imbx.metrics("y", by=clinic["w"] > 2, **options)
    for key, part in clinic.groupby(clinic["w"] > 2):
        assert found.loc[key].tolist() == approx(part.imbx.metrics("y", **options).tolist())


def test_a_segment_with_too_few_groups_keeps_its_other_measures(clinic):
    is_small = clinic["patient"].isin(["P1", "P2", "P3"])
    with pytest.warns(ImbxWarning, match="1 segment.*too few groups"):
        found = clinic.imbx.metrics("y", by=is_small.to_numpy(), groups="patient")
    assert found["adjusted_ir"].isna().tolist() == [False, True]
    assert found["imbalance_ratio"].notna().all()


def test_a_segment_of_one_class_is_not_tested():
    frame = pd.DataFrame({"y": [0, 1] * 3 + [0] * 6, "level": list("abc") * 4})
    found = frame.imbx.metrics("y", by=np.arange(12) // 6)
    assert found["n_features"].fillna(-1).tolist() == [1, -1]


def test_every_call_passes_its_options_on(clinic, tmp_path, capsys):
    frame = clinic.drop(columns=["day", "w"])
    options = {"groups": "patient", "adjust_for": ["age"]}
    tests = frame.imbx.feature_tests("y", **options)
    n_passed = int(tests["discriminative"].sum())
    plain = frame.imbx.metrics("y", exclude=["patient", "age"], split="random")
    assert 1 < n_passed < plain["n_discriminative"]
    adjusted = frame.imbx.imbalance_ratio("y") - 2 * np.log(n_passed)
    assert frame.imbx.adjusted_ir("y", lam=2, **options) == approx(adjusted)
    assert frame.imbx.metrics("y", lam=2, **options)["adjusted_ir"] == approx(adjusted)
    assert f"{n_passed} of 5" in frame.imbx.plot.features("y", **options).get_title()

    study = frame.imbx.study("y", groups="patient")
    report = study.report(adjust_for=["age"], lam=2)
    assert_frame_equal(report.feature_tests, tests)
    assert_frame_equal(from_dict(through_json(report)).feature_tests, tests)
    assert report.metrics["adjusted_ir"] == approx(adjusted)
    assert report.attainable.kappa == study.attainable_kappa().kappa  # Age is still a feature.
    assert "age" in study.report().feature_tests.index

    frame.imbx.check("y", max_adjusted_ir=adjusted + 1e-9, lam=2, baseline=report, **options)
    with pytest.raises(CheckError, match=f"the table has {n_passed}"):
        frame.imbx.check("y", min_discriminative=n_passed + 1, **options)
    frame.to_csv(tmp_path / "clinic.csv", index=False)
    flags = "--target y --groups patient --adjust-for age --lam 2 --max-adjusted-ir -9 --json"
    assert main(["check", str(tmp_path / "clinic.csv"), *flags.split()]) == 1
    assert json.loads(capsys.readouterr().out)[0]["failures"][0]["value"] == approx(adjusted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"adjust_for": "y"}, "names the target"),
        ({"adjust_for": "agee"}, "no column 'agee'"),
        ({"adjust_for": lambda f: 3 * f["y"].rename("arm")}, "'arm' is constant within each class"),
        ({"adjust_for": lambda f: 0 * f["age"]}, "constant within each class"),
        ({"adjust_for": lambda f: f["site"] + f["y"].astype(str)}, "give every label"),
        ({"adjust_for": lambda f: pd.Categorical(f.index)}, "no degrees of freedom"),
        ({"adjust_for": lambda f: f["age"] * np.nan}, "Every row has a blank"),
        ({"adjust_for": lambda f: f["age"].map(lambda v: [v])}, "lists"),
        (
            {"adjust_for": lambda f: pd.Categorical(f.index // 2), "groups": "patient"},
            "at most 100",
        ),
        ({"groups": "site"}, "too few groups.*have 3"),
        ({"groups": lambda f: f["patient"].mask(f["y"] == 1, "one")}, "class 1 lies in a single"),
        ({"time": lambda f: f["day"].mask(f.index == 3)}, "time is missing on 1 row"),
    ],
)
def test_what_allows_no_test_is_named(clinic, options, cause):
    with pytest.raises(ImbxError, match=cause):
        of_features(clinic, **options)


def test_a_report_says_what_chance_would_pass_and_how_to_read_a_low_ratio(rng):
    y = np.arange(200) % 2
    frame = pd.DataFrame(rng.normal(size=(200, 40)) + np.outer(y, np.arange(40) < 5)).assign(y=y)
    study = frame.imbx.study("y")
    assert "Chance alone would pass about 2.0 of the 40 tested" in study.report().summary
    assert "under 1" in study.report().summary
    assert "Chance" not in study.report(correction="holm").summary
    assert "Chance" not in study.report(alpha=0.001).summary
    assert "under 1" not in study.report(lam=0).summary


def test_a_row_that_is_blank_in_every_covariate_is_left_out_and_counted(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "a", "b"])
    frame["y"] = frame["x"] + frame["a"] + rng.normal(size=200) > 0
    frame.loc[5, ["a", "b"]] = np.nan
    with pytest.warns(ImbxWarning, match="leave out 1 row of 200"):
        r = frame.imbx.feature_tests("y", adjust_for=["a", "b"], positive=True)["r"]["x"]
    precision = np.linalg.inv(frame.dropna().astype(float).cov())
    assert r == approx(-precision[0, 3] / np.sqrt(precision[0, 0] * precision[3, 3]))


@pytest.mark.parametrize("kind", ["Series", "function", "pd.col"])
def test_a_tuple_of_covariates_takes_all_that_a_list_does(rng, kind):
    if kind == "pd.col" and not hasattr(pd, "col"):
        pytest.skip("pandas has it from version 3")
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "z", "w"])
    frame["y"] = frame["x"] + frame["z"] + rng.normal(size=200) > 0
    first = {"Series": frame["z"], "function": lambda f: f["z"]}
    first = pd.col("z") if kind == "pd.col" else first[kind]
    pd.testing.assert_frame_equal(
        frame.imbx.feature_tests("y", adjust_for=(first, "w")),
        frame.imbx.feature_tests("y", adjust_for=["z", "w"]),
    )


def test_a_covariate_within_few_groups_costs_them_no_degree_of_freedom(rng):
    """The reference is a t-test of the mice's fixed effects."""
    mouse, plate = np.arange(720) // 60, rng.integers(10, size=720)
    gene = rng.normal(size=12)[mouse] + 3 * rng.normal(size=10)[plate] + rng.normal(size=720)
    terms = np.hstack([np.eye(12)[mouse], np.eye(10)[plate][:, 1:]])
    means = np.linalg.lstsq(terms, gene, rcond=None)[0][:12]
    cells = pd.DataFrame({"gene": gene, "mouse": mouse, "plate": pd.Categorical(plate)})
    found = cells.imbx.feature_tests(
        mouse < 6, groups="mouse", adjust_for="plate", skew_adjust=False
    )
    assert found.loc["gene", "pvalue"] == approx(stats.ttest_ind(means[:6], means[6:]).pvalue)


@pytest.mark.parametrize("n_mice", [12, 120])
def test_plates_that_lie_within_batches_still_adjust_for_the_batch(rng, n_mice):
    mouse = np.arange(30 * n_mice) // 30
    batch, treated = mouse % 12 < 6, np.isin(mouse % 12, [0, 1, 2, 3, 4, 6])
    plate = pd.Categorical(5 * batch + rng.integers(5, size=len(mouse)))
    genes = rng.normal(size=(n_mice, 200))[mouse] + rng.normal(size=(len(mouse), 200))
    cells = pd.DataFrame(genes + 5 * batch[:, None]).assign(mouse=mouse, treated=treated)
    tests = cells.imbx.feature_tests("treated", groups="mouse", adjust_for=plate)
    assert tests["discriminative"].mean() < 0.1


def test_what_sets_were_matched_on_does_not_pass_through_an_incomplete_set(rng):
    matched_set = np.arange(239) // 3  # The last has lost a control.
    age = np.append(rng.normal(size=79), 3.5)[matched_set]
    frame = pd.DataFrame({"age": age, "set": matched_set, "case": np.arange(239) % 3 == 0})
    assert frame.imbx.feature_tests("case", groups="set").loc["age", "pvalue"] > 0.2
