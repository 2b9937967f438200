"""Tables with one kind of trouble each, and the sound tables that look most like them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.neighbors import NearestNeighbors


def frame_of(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def labels(rng, log_odds):
    return rng.random(len(log_odds)) < expit(log_odds)


def sound(rng, n, columns=8):
    x = rng.normal(size=(n, columns))
    return frame_of(x, labels(rng, x[:, 0] + x[:, 1] * x[:, 2] + 0.5 * x[:, 3] - 1.5))


def shuffled(rng, frame):
    return frame.sample(frac=1, random_state=rng, ignore_index=True)


def dated(rng, frame):
    days = pd.Timestamp("2022") + pd.to_timedelta(np.arange(len(frame)) // 5, "D")
    return shuffled(rng, frame.assign(day=days))


def slow(rng, n, columns, memory=0.98):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(n, columns)), axis=0)


def sensors(rng, n):
    return frame_of(slow(rng, n, 8), slow(rng, n, 1)[:, 0] > 0.7)


def turning(rng, n):
    """The label follows one column at first, and another later."""
    x, angle = rng.normal(size=(n, 6)), np.linspace(0, 2.5, n)
    return frame_of(x, labels(rng, 3 * (np.cos(angle) * x[:, 0] + np.sin(angle) * x[:, 1]) - 1))


def seasons(rng, n):
    """Each season has its own class share, and a price that gives the season away."""
    season, frame = np.arange(n) * 30 // n, sound(rng, n)
    log_odds = 0.5 * frame["x0"] + rng.normal(-1.5, 1.8, 30)[season]
    price = rng.normal(size=30)[season] + 0.01 * rng.normal(size=n)
    return frame.assign(price=price, y=labels(rng, log_odds))


def panel(rng, n, each, traits=lambda rng, m: rng.normal(size=(m, 3)), wobble=0.0):
    """Each subject has its own traits and its own lean towards a class."""
    m = n // each
    who, x = rng.integers(m, size=n), rng.normal(size=(n, 3))
    own = traits(rng, m)[who] + wobble * rng.normal(size=(n, 1))
    y = labels(rng, 0.5 * x[:, 0] + rng.normal(-1, 3, m)[who])
    return frame_of(np.column_stack([x, own]), y), rng.permutation(10 * m)[who]


def keyed(rng, n, each, key=lambda who: who, **options):
    frame, who = panel(rng, n, each, **options)
    return frame.assign(ref=key(who))


def whole_traits(rng, m):
    return np.column_stack([rng.integers(top, size=m) for top in (60, 40, 25, 12, 2)])


def measured_twice(rng, n):
    frame, _ = panel(rng, n, 4, traits=lambda rng, m: rng.normal(size=(m, 5)))
    traits = frame.columns[3:-1]
    return frame[traits].add(0.03 * rng.normal(size=(n, 5))).assign(y=frame["y"])


def oversampled(rng, frame):
    return pd.concat([frame, frame[frame["y"]].sample(frac=2, replace=True, random_state=rng)])


def smote(rng, frame, times, decimals=12):
    rare = frame[frame["y"]].drop(columns="y").to_numpy()
    neighbours = NearestNeighbors(n_neighbors=5).fit(rare).kneighbors(return_distance=False)
    start = rng.integers(len(rare), size=times * len(rare))
    end = neighbours[start, rng.integers(5, size=len(start))]
    made = rare[start] + rng.random((len(start), 1)) * (rare[end] - rare[start])
    return pd.concat([frame, frame_of(made, True)]).round(decimals)


def discrete(rng, n, columns):
    x = rng.integers(4, size=(n, columns))
    return frame_of(x, labels(rng, x[:, 0] - x[:, 1] - 1.5))


def outcome_code(rng, n):
    frame = sound(rng, n)
    code = rng.integers(4, size=n) + 4 * (frame["y"] ^ (rng.random(n) < 0.01))
    return frame.assign(status=[f"status {c}" for c in code])


def one_of_the_dummies(rng, n):
    dummies = pd.get_dummies(rng.integers(8, size=n), prefix="plan")
    return sound(rng, n).assign(y=dummies.pop("plan_3")).join(dummies)


def in_the_red(rng, n):
    revenue, cost = rng.lognormal(6, 1, (2, n))
    return sound(rng, n).assign(revenue=revenue, cost=cost, y=cost > 1.5 * revenue)


def with_category(rng, n):
    frame, level = sound(rng, n), rng.integers(15, size=n)
    y = labels(rng, frame["x0"] + rng.normal(-1, 1.5, 15)[level])
    return frame.assign(job=[f"job {c}" for c in level], y=y)


def with_column(write):
    def make(rng, n):
        frame = sound(rng, n)
        return frame.assign(extra=[write(row, x) for row, x in enumerate(frame.pop("x0"))])

    return make


def separated(rng, n):
    y = rng.random(n) < 0.3
    return frame_of(rng.normal(1.6 * y[:, None], size=(n, 6)), y)


def smote_of_whole_numbers(rng, n):
    """Columns of integers are cast back, and the one of floats keeps its fractions."""
    frame = smote(rng, whole_numbers(rng, n), 3)
    return frame.astype({"x0": int})


def whole_numbers(rng, n):
    x = np.column_stack([rng.gamma(4, 10, n), 2_000 - rng.gamma(2, 4, n)]).round()
    return frame_of(x, labels(rng, x[:, 0] / 30 - 4.5))


def cells(rng, n):
    arm, site = rng.choice(list("ab"), n), rng.choice(list("pqrs"), n)
    y = labels(rng, 2.3 * (arm == "b") + (site == "p") - 1.5)
    return pd.DataFrame({"arm": arm, "site": site, "age": rng.normal(size=n), "y": y})


def growing_clearer(rng, n):
    """Later rows are the easier ones, so a model does better forward in time."""
    x = rng.normal(size=(n, 4))
    return frame_of(x, labels(rng, np.linspace(0.3, 5, n) * x[:, 0] - 1))


def with_titles(rng, n):
    """A title tells age and income, and leans towards a class."""
    shares = 1 / np.arange(3, 29)
    title = rng.choice(26, n, p=shares / shares.sum())
    x = rng.normal(size=(n, 3)) + 1.5 * rng.normal(size=(26, 3))[title]
    y = labels(rng, rng.normal(-1, 2, 26)[title])
    return frame_of(x, y).assign(title=[chr(ord("A") + code) + "r" for code in title])


def replicates(rng, n, each):
    """Measurements of one animal follow each other and differ a little."""
    who = np.sort(rng.integers(n // each, size=n))
    y = rng.random(n // each) < 0.4
    x = rng.normal(size=(n // each, 10)) + 0.5 * np.outer(y, np.arange(10) < 3)
    return frame_of(x[who] + 0.4 * rng.normal(size=(n, 10)), y[who])


def fading(rng, n):
    x = rng.normal(size=(n, 5))
    return frame_of(x, labels(rng, np.linspace(5, -1, n).clip(0) * x[:, 0] - 1))


def breaking(rng, n):
    x = rng.normal(size=(n, 4))
    return frame_of(x, labels(rng, 4 * np.where(np.arange(n) < 0.6 * n, x[:, 0], x[:, 1]) - 2))


def by_year(rng, n):
    """Each year has its own class share."""
    frame, year = sound(rng, n), rng.integers(30, size=n)
    y = labels(rng, 0.5 * frame["x0"] + rng.normal(-1, 2, 30)[year])
    return frame.assign(year=1990 + year, y=y)


def born(rng, n, write):
    """The old are more often ill, and the table is not about when they were born."""
    frame, age = sound(rng, n), rng.uniform(18, 90, n)
    return frame.assign(born=write(2020 - age), y=labels(rng, frame["x0"] + (age - 65) / 8))


def as_date(years):
    return pd.Timestamp("1970") + pd.to_timedelta(((years - 1970) * 365).round(), "D")


def regions(rng, n):
    frame, region = sound(rng, n), rng.integers(30, size=n)
    y = labels(rng, frame["x0"] + rng.normal(-1, 1.5, 30)[region])
    return frame.assign(region=[f"region {r}" for r in region], y=y)


def correlated(rng, n):
    x = rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 6))
    return frame_of(x, labels(rng, 2 * np.sin(3 * x[:, 0]) + x[:, 1] - 1))


# The kind of doubt that is due, and how to make the table.
SITUATIONS = {
    "slow sensors": ("order", sensors),
    "slow sensors, dated": ("order", lambda rng, n: dated(rng, sensors(rng, n))),
    "a link that turns": ("order", turning),
    "a link that turns, dated": ("order", lambda rng, n: dated(rng, turning(rng, n))),
    "seasons": ("order", seasons),
    "a link that fades": ("order", fading),
    "a link that breaks, dated": ("order", lambda rng, n: dated(rng, breaking(rng, n))),
    "years": ("order", by_year),
    "integer key": ("subjects", lambda rng, n: keyed(rng, n, 4, wobble=1)),
    "text key": ("subjects", lambda rng, n: keyed(rng, n, 10, lambda who: [f"k{w}" for w in who])),
    "sorted by key": ("subjects", lambda rng, n: keyed(rng, n, 6).sort_values("ref")),
    "25 subjects": ("subjects", lambda rng, n: keyed(rng, n, n // 25, wobble=0.5)),
    "a named key of many rows": (
        "subjects",
        lambda rng, n: sound(rng, n).assign(
            user_id=(who := np.arange(n) % 25), y=labels(rng, rng.normal(-1, 3, 25)[who])
        ),
    ),
    "no key": ("subjects", lambda rng, n: panel(rng, n, 5)[0]),
    "no key, whole traits": ("subjects", lambda rng, n: panel(rng, n, 6, whole_traits)[0]),
    "no key, measured twice": ("subjects", measured_twice),
    "replicates": ("order", lambda rng, n: replicates(rng, n, 10)),
    "replicates, sorted by class": (
        "subjects",
        lambda rng, n: replicates(rng, n, 6).sort_values("y", kind="stable"),
    ),
    "replicates of 30 animals": ("order", lambda rng, n: replicates(rng, n, n // 30)),
    "oversampled": ("copies", lambda rng, n: oversampled(rng, sound(rng, n))),
    "oversampled, discrete": ("copies", lambda rng, n: oversampled(rng, discrete(rng, n, 20))),
    "joined twice": ("copies", lambda rng, n: sound(rng, n // 2).iloc[np.arange(n) // 2]),
    "SMOTE": ("copies", lambda rng, n: smote(rng, sound(rng, n, 25), 3)),
    "SMOTE, rounded": ("copies", lambda rng, n: shuffled(rng, smote(rng, sound(rng, n), 1, 4))),
    "SMOTE, whole numbers": ("copies", smote_of_whole_numbers),
    "outcome code": ("leak", outcome_code),
    "filled in afterwards": (
        "leak",
        lambda rng, n: sound(rng, n).assign(refund=lambda f: f["x5"].where(f["y"])),
    ),
    "one of the dummies": ("leak", one_of_the_dummies),
    "made from two columns": ("leak", in_the_red),
    "a note that tells the outcome": (
        "leak",
        lambda rng, n: (frame := sound(rng, n)).assign(
            note=[
                f"call {row} was {'lost' if y else 'won'} in the end" for row, y in frame.y.items()
            ]
        ),
    ),
    "free text": (None, with_column(lambda row, x: f"call {row} went {x:.0f} on the scale")),
    "numbers as text": (
        "unused",
        with_column(lambda row, x: f"{x:.2f} {'kg' if row % 2 else 'lb'}"),
    ),
    "sound": (None, sound),
    "sound, dated": (None, lambda rng, n: dated(rng, sound(rng, n))),
    "sorted by class": (None, lambda rng, n: sound(rng, n).sort_values("y")),
    "sorted by a column": (None, lambda rng, n: sound(rng, n).sort_values("x0")),
    "slow columns, fresh labels": (
        None,
        lambda rng, n: frame_of(x := slow(rng, n, 6, 0.9), labels(rng, x[:, 0] - 1)),
    ),
    "sorted by categories": (None, lambda rng, n: cells(rng, n).sort_values(["site", "arm"])),
    "sorted by categories and class": (
        None,
        lambda rng, n: cells(rng, n).sort_values(["arm", "site", "y"]),
    ),
    "sorted by a category and a column": (
        None,
        lambda rng, n: cells(rng, n).sort_values(["arm", "age"]),
    ),
    "sorted by a region": (None, lambda rng, n: regions(rng, n).sort_values("region")),
    "sorted by one of correlated columns": (
        None,
        lambda rng, n: correlated(rng, n).sort_values("x0"),
    ),
    "sorted by a score that is no column": (
        None,
        lambda rng, n: (frame := sound(rng, n)).iloc[np.argsort(frame["x0"] + frame["x3"])],
    ),
    "sorted by class and a column": (
        None,
        lambda rng, n: correlated(rng, n).sort_values(["y", "x0"]),
    ),
    "date of birth": (None, lambda rng, n: born(rng, n, as_date)),
    "year of birth": (None, lambda rng, n: born(rng, n, np.floor)),
    "sorted by year of birth": (None, lambda rng, n: born(rng, n, np.floor).sort_values("born")),
    "easier later": (None, growing_clearer),
    "whole numbers": (None, whole_numbers),
    "titles": (None, with_titles),
    "harmless key": (None, lambda rng, n: sound(rng, n).assign(ref=rng.integers(n // 5, size=n))),
    "a strong category": (None, with_category),
    "rounded": (None, lambda rng, n: sound(rng, n).round(1)),
    "few discrete columns": (None, lambda rng, n: discrete(rng, n, 4)),
    "1% repeated": (
        None,
        lambda rng, n: shuffled(rng, sound(rng, n).iloc[[*range(n), *range(n // 100)]]),
    ),
    "well separated": (None, separated),
    "identifier": (None, with_column(lambda row, x: f"A{row}")),
}
