"""Do the feature tests keep their level under a correction, and what power do they give up?

Level is the share of tables with nothing to find in which Holm's correction at 0.05 still passes a
feature. "uncorrected" is the share of normal features that pass with no correction, and "plain" is
the paper's test, told nothing about the rows. Power is the number of true effects
found, over that of the test that is exact for the table.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from joblib import Parallel, delayed
from scipy import signal, special, stats
from statsmodels.stats.multitest import multipletests

from pandas_imbx import ImbxAccessor, ImbxWarning

ROWS, WIDTH, N_TRUE = 1_200, 50, 10

# Each turns a normal variable into a feature, so that any dependence carries over to every kind.
KINDS = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(1.2 * z),
    "flags": lambda z: z > 2.2,
    "blanks": lambda z: np.where(np.abs(z) > 1.5, np.nan, z**2),
    "levels": lambda z: np.array(list("abcdefg"))[np.digitize(z, [-2, -1, -0.3, 0, 0.8, 1.7])],
}


def classes_of(risk, shares):
    """Classes of these shares, the rarest at the highest risk."""
    return np.digitize(risk, np.quantile(risk, np.cumsum(shares)[:-1]))


def independent(rng, shares=(0.975, 0.025)):
    return rng.normal(size=(ROWS, WIDTH)), classes_of(rng.random(ROWS), shares), {}


def weighted(rng):
    z, y, _ = independent(rng, (0.95, 0.05))
    return z, y, {"weights": rng.lognormal(0, 0.8, ROWS) * np.where(y, 1, 4)}


def visits(rng, sizes):
    """Rows of each subject, which share half of each feature's variance."""
    key = np.repeat(np.arange(len(sizes)), sizes)
    z = rng.normal(size=(len(sizes), WIDTH))[key] + rng.normal(size=(len(key), WIDTH))
    return z / np.sqrt(2), key


def subjects(rng, shares=(0.85, 0.15)):
    z, key = visits(rng, rng.integers(1, 25, 80))
    return z, classes_of(rng.random(80), shares)[key], {"groups": key}


def early_leavers(rng):
    """The rare class has far fewer rows for each subject."""
    y = np.arange(150) < 20
    z, key = visits(rng, np.where(y, rng.integers(1, 3, 150), rng.integers(4, 16, 150)))
    return z, y[key], {"groups": key}


def wandering(rng, shape, memory):
    """Of unit variance, along the first axis."""
    steps = rng.normal(size=(shape[0] + 200, *shape[1:]))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=0)[200:]


def courses(rng, n_subjects=60):
    """Features and label both drift over each subject's visits."""
    each = ROWS // n_subjects
    z = wandering(rng, (each, n_subjects, WIDTH + 1), 0.85).swapaxes(0, 1).reshape(ROWS, -1)
    return z[:, 1:], classes_of(z[:, 0], (0.85, 0.15)), {"groups": np.arange(ROWS) // each}


def series(rng, memory=0.9, shares=(0.9, 0.1)):
    z = wandering(rng, (ROWS, WIDTH + 1), memory)
    return z[:, 1:], classes_of(z[:, 0], shares), {"time": np.arange(ROWS)}


def months(rng):
    month = rng.integers(24, size=ROWS)
    z = wandering(rng, (24, WIDTH + 1), 0.6)[month] + rng.normal(size=(ROWS, WIDTH + 1))
    return z[:, 1:] / np.sqrt(2), classes_of(z[:, 0], (0.85, 0.15)), {"time": month}


def panel(rng):
    """Each subject and each month moves the features and the label."""
    key, month = rng.integers(60, size=ROWS), rng.integers(30, size=ROWS)
    z = rng.normal(size=(60, WIDTH + 1))[key] + wandering(rng, (30, WIDTH + 1), 0.6)[month]
    z = (z + rng.normal(size=z.shape)) / np.sqrt(3)
    return z[:, 1:], classes_of(z[:, 0], (0.85, 0.15)), {"groups": key, "time": month}


def confounded(rng, shares=(0.93, 0.07)):
    age, site = rng.normal(size=ROWS), rng.integers(4, size=ROWS)
    common = 0.5 * age + 0.25 * (site - 1.5)
    z = np.outer(common, rng.choice([-1, 1], WIDTH)) + 0.8 * rng.normal(size=(ROWS, WIDTH))
    y = classes_of(1.5 * common + rng.logistic(size=ROWS), shares)
    return z, y, {"age": age, "site": np.array(list("nesw"))[site]}


def matched_sets(rng):
    """One case and three controls in each."""
    z, key = visits(rng, np.full(ROWS // 4, 4))
    return z, np.arange(ROWS) % 4 == 0, {"set": pd.Categorical(key)}


def trial(rng):
    """Subjects of different ages, with survey weights."""
    z, key = visits(rng, rng.integers(1, 15, 150))
    age = rng.normal(size=150)
    y = rng.random(150) < special.expit(age - 1.5)
    described = {"groups": key, "age": age[key], "weights": rng.lognormal(0, 0.5, 150)[key]}
    return 0.9 * z + 0.4 * age[key, None], y[key], described


def survey(rng):
    """Households, whose rows of the rare class were drawn more often and weighted back."""
    z, key = visits(rng, np.full(400, 10))
    y = classes_of(rng.normal(size=400)[key] + rng.normal(size=len(key)), (0.93, 0.07))
    chance = np.where(y, 0.8, 0.25) * rng.uniform(0.4, 1.2, 400)[key]
    seen = rng.random(len(key)) < chance
    return z[seen], y[seen], {"groups": key[seen], "weights": 1 / chance[seen]}


def trend(rng):
    """Random walks, against a class that grows steadily commoner."""
    z = rng.normal(size=(ROWS, WIDTH)).cumsum(axis=0)
    y = rng.random(ROWS) < np.linspace(0.1, 0.5, ROWS)
    return stats.zscore(z), y, {"time": np.arange(ROWS)}


SEVERAL = (0.55, 0.3, 0.13, 0.02)
TABLES = {
    "a rare class": independent,
    "four classes": partial(independent, shares=SEVERAL),
    "weights": weighted,
    "groups": subjects,
    "groups, three classes": partial(subjects, shares=(0.6, 0.3, 0.1)),
    "groups, smaller if rare": early_leavers,
    "groups, labels drift": courses,
    "eight groups, labels drift": partial(courses, n_subjects=8),
    "time": series,
    "time, near a random walk": partial(series, memory=0.99, shares=(0.7, 0.3)),
    "time, with a trend": trend,
    "time, four classes": partial(series, shares=SEVERAL),
    "time, 24 months": months,
    "groups and time": panel,
    "covariates": confounded,
    "covariates, four classes": partial(confounded, shares=SEVERAL),
    "matched sets": matched_sets,
    "groups and weights": survey,
    "groups, covariate, weights": trial,
}


def passed(x, y, described, correction="holm", **options):
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, **described)
    roles = {name: name for name in described if name in ("groups", "time", "weights")}
    covariates = [name for name in described if name not in roles]
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        tests = ImbxAccessor(frame).feature_tests(
            "y", correction=correction, adjust_for=covariates, **roles, **options
        )
    return tests["discriminative"].to_numpy()


def level(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    z, y, described = TABLES[name](rng)
    features = {kind: make(z) for kind, make in KINDS.items()}
    line = {kind: passed(x, y, described).any() for kind, x in features.items()}
    line["uncorrected"] = passed(features["normal"], y, described, None).mean()
    weights = {role: described[role] for role in described.keys() & {"weights"}}
    line["plain, skewed"] = passed(features["skewed"], y, weights, skew_adjust=False).any()
    return {"table": name, **line}


def by_least_squares(x, y, described):
    """Each feature's regression on the label, among the groups' means if there are groups."""
    design = pd.get_dummies(pd.DataFrame({"y": y * 1.0, **described}), drop_first=True) * 1.0
    if "groups" in described:
        x = pd.DataFrame(x).groupby(described["groups"]).mean().to_numpy()
        design = design.groupby("groups").mean()
    design = sm.add_constant(design.drop(columns="time", errors="ignore")).to_numpy()
    return [sm.OLS(column, design).fit().pvalues[1] for column in x.T]


def by_fisher(x, y, described):
    hits, flagged = x[y == 1].sum(axis=0), x.sum(axis=0)
    return np.minimum(2 * stats.hypergeom.sf(hits - 1, len(y), flagged, y.sum()), 1)


def needless(role):
    """Independent rows, described as if they were not."""
    vector = np.arange(ROWS) // 6 if role == "groups" else np.arange(ROWS)
    return lambda rng: (*independent(rng, (0.8, 0.2))[:2], {role: vector})


def ignoring(x, y, described):
    return by_least_squares(x, y, {})


# The table, the kind of feature, the shift in the rare class, and the exact test.
EFFECTS = {
    "a rare class": (independent, "normal", 0.65, by_least_squares),
    "flags": (independent, "flags", 1.4, by_fisher),
    "groups": (subjects, "normal", 0.9, by_least_squares),
    "covariates": (confounded, "normal", 0.33, by_least_squares),
    "groups that were not needed": (needless("groups"), "normal", 0.25, ignoring),
    "time that was not needed": (needless("time"), "normal", 0.25, ignoring),
}


def power(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    table, kind, shift, exact = EFFECTS[name]
    z, y, described = table(rng)
    z[:, :N_TRUE] += shift * y[:, None]
    x = KINDS[kind](z)
    theirs = multipletests(exact(x, y, described), method="holm")[0]
    ours = passed(x, y, described)
    return {"table": name, "ours": ours[:N_TRUE].mean(), "exact": theirs[:N_TRUE].mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=300, help="of each kind")
    parser.add_argument("--seed", type=int, default=1_000, help="the first; those below guided us")
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + (1 if arguments.quick else arguments.tables))
    for title, job, names in [("Level", level, TABLES), ("Power", power, EFFECTS)]:
        lines = Parallel(-1)(delayed(job)(name, seed) for name in names for seed in seeds)
        means = pd.DataFrame(lines).groupby("table", sort=False).mean()
        if job is power:
            means["ratio"] = means["ours"] / means["exact"]
        print(f"{title}, on {len(seeds)} tables each", means.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
