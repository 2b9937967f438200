"""Many public calls on seeded tables, whose answers compare_commits.py holds side by side.

It uses only what the guide documents, so that any commit can run it. To cover a new option, add a
line to one of the functions that ``every_call`` gathers.
"""

import argparse
import contextlib
import io
import json
import lzma
import pickle
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pandas_imbx
import pandas_imbx.dask

Calls = Iterator[tuple[str, Callable[[], object]]]
STORED = Path(__file__).parents[1] / "tests" / "storage"
WORDS = np.array([f"{first}{second}n" for first in "bcdfghjk" for second in "aeiou"])


def customers(seed: int, n_rows: int = 700, n_classes: int = 2) -> pd.DataFrame:
    """Independent rows, with a column of each kind that is read."""
    rng = np.random.default_rng(seed)
    y = np.minimum(rng.geometric(0.65, n_rows) - 1, n_classes - 1)

    def leaning(*levels: object) -> np.ndarray:
        return np.where(rng.random(n_rows) < 0.45 * y, levels[0], rng.choice(levels, n_rows))

    spend = rng.lognormal(6.5 + 0.7 * y, 0.7).round(2)
    days = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    notes = WORDS[rng.integers(3, len(WORDS), (n_rows, 7))]
    notes[:, 0] = WORDS[np.where(rng.random(n_rows) < 0.4, y, 3)]
    return pd.DataFrame(
        {
            "customer_id": rng.permutation(n_rows) + seed * 10**6,
            "spend": np.where(rng.random(n_rows) < 0.1, np.nan, spend),
            "billed": [f"${amount:,.2f}" for amount in spend * rng.lognormal(0, 0.4, n_rows)],
            "age": np.where(rng.random(n_rows) < 0.1, -999, rng.normal(45 + 6 * y, 8).round()),
            "visits": rng.poisson(2 + 2 * y),
            "member": rng.random(n_rows) < 0.3 + 0.3 * y,
            "plan": leaning("basic", "plus", "pro"),
            "store": pd.Categorical(leaning(5, 3, 9)),
            "grade": pd.Categorical(leaning("lo", "mid", "hi"), ["lo", "mid", "hi"], ordered=True),
            "joined": days,
            "renewed": (days + pd.Timedelta(days=400)).strftime("%d/%m/%Y"),
            "wait": pd.to_timedelta(rng.poisson(3 + 2 * y), "h"),
            "note": [" ".join(words) for words in notes],
            "y": np.array(["stayed", "left", "paused"])[y],
        }
    )


def numbers(seed: int, n_rows: int = 600, share: float = 0.3) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    y = rng.random(n_rows) < share
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)) + np.outer(y, [1.5, 0.7, 0]))
    return frame.add_prefix("x").assign(
        shop=rng.choice(list("pqr"), n_rows), w=rng.integers(1, 5, n_rows), y=y
    )


def visits() -> pd.DataFrame:
    """Each patient has eight rows, one label, and a level of their own in each measurement."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(90), 8))
    y = (rng.random(90) < 0.4)[patient]
    x = rng.normal(size=(90, 4))[patient] + rng.normal(0, 0.15, (720, 4)) + 0.4 * y[:, None]
    return pd.DataFrame(x).add_prefix("x").assign(patient_id=patient, y=y)


def drifting() -> pd.DataFrame:
    """The class shares wander from one stretch of days to the next."""
    rng = np.random.default_rng(0)
    level = np.repeat(rng.normal(0, 2, 15), 80)
    x = rng.normal(size=1_200)
    y = level + x + rng.normal(size=1_200) > 0.5
    day = pd.Timestamp("2022") + pd.to_timedelta(np.arange(1_200) // 3, "D")
    return pd.DataFrame({"day": day, "x": x, "gauge": np.repeat(rng.random(15), 80), "y": y})


def night_shifts() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    when = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**6, size=800), "min"))
    y = (when.dt.hour < 7) ^ (rng.random(800) < 0.1)
    return pd.DataFrame({"when": when, "x": rng.normal(y), "y": y})


def many_levels() -> pd.DataFrame:
    """Above ``max_rows``, so the rows outside the sample are counted and drawn from."""
    frame = numbers(0, 30_000, share=0.02)
    codes = np.random.default_rng(1).integers(400, size=len(frame))
    return frame.assign(town=pd.Series(np.where(frame["y"], codes // 2, codes)).map("t{}".format))


def own_model() -> object:
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression())


def lazily(frame: pd.DataFrame) -> dd.DataFrame:
    return dd.from_pandas(frame, npartitions=3)


#: Each table with the options of its calls.
SETTINGS: dict[str, tuple[Callable[[], pd.DataFrame], dict[str, object]]] = {
    "mixed": (partial(customers, 0), {}),
    "three classes": (partial(customers, 1, n_classes=3), {}),
    "weights": (partial(numbers, 0), {"weights": "w"}),
    "counts": (partial(numbers, 0), {"counts": "w"}),
    "groups": (visits, {"groups": "patient_id"}),
    "a key to find": (visits, {}),
    "subjects to find": (lambda: visits().drop(columns="patient_id"), {}),
    "time": (drifting, {"time": "day"}),
    "dates to find": (drifting, {}),
    "order to find": (lambda: drifting().drop(columns="day"), {}),
    "calendar": (night_shifts, {"time": "when"}),
    "copies and a leak": (lambda: pd.concat([numbers(0, 300)] * 2).eval("z = y + x2 / 9"), {}),
    "too few rows": (partial(numbers, 0, 12), {}),
    "dask, mixed": (lambda: lazily(customers(0)), {}),
    "dask, weights": (lambda: lazily(numbers(0)), {"weights": "w"}),
    "dask, a key to find": (lambda: lazily(visits()), {}),
    "dask, time": (lambda: lazily(drifting()), {"time": "day"}),
}
TESTING_CALLS = ["adjusted_ir", "feature_tests", "metrics"]
STUDY_CALLS = ["report", "class_distances", "suspect_labels", "probabilities", "learning_curve"]


def in_each_setting() -> Calls:
    for name, (make, options) in SETTINGS.items():
        yield from in_one_setting(name, cache(make), options)


def in_one_setting(name: str, frame: Callable, options: dict[str, object]) -> Calls:
    study = cache(lambda: frame().imbx.study("y", **options))
    for call in TESTING_CALLS:
        yield f"{name}: {call}", lambda c=call: getattr(frame().imbx, c)("y", **options)
    for call in STUDY_CALLS:
        yield f"{name}: {call}", lambda c=call: getattr(study(), c)()
    yield f"{name}: importance", lambda: study().feature_importance()
    yield f"{name}: model", lambda: served(study().model(), frame().head(200))
    yield f"{name}: min_kappa", lambda: checked(frame(), "y", min_kappa=0.99, **options)
    doubts = ["order", "subjects", "copies", "leak", "unused"]
    yield f"{name}: forbid", lambda: checked(frame(), "y", forbid=doubts, **options)


def served(model: object, rows: pd.DataFrame) -> list[object]:
    """A model's answers, and the file that it saves."""
    answers = [model.predict_proba(rows), model.predict(rows), model.threshold_]
    answers += [model.predict_proba(rows[:1]), model.performance(rows)]
    if not model.learners:
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.imbx"))
            answers.append(file_contents(Path(folder, "model.imbx")))
    return answers


def file_contents(path: Path) -> object:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def checked(frame: pd.DataFrame, target: str | None, **options: object) -> object:
    try:
        frame.imbx.check(target, **options)
    except pandas_imbx.CheckError as error:
        return [vars(failure) for failure in error.failures]
    return "passed"


def with_other_options() -> Calls:
    mixed, plain, large = customers(0), numbers(0), many_levels()
    risks = 1 / (1 + np.exp(1.5 - 1.5 * plain["x0"].to_numpy()))
    flagged = risks > 0.4
    imbx = plain.imbx
    yield "segments", partial(mixed.imbx.metrics, "y", by="plan", correction="holm")
    yield "covariates", partial(mixed.imbx.feature_tests, "y", adjust_for=["visits", "plan"])
    yield "selection", lambda: mixed.imbx.select_discriminative("y").columns.tolist()
    yield "target as values", partial(imbx.feature_tests, (plain["x0"] > 1).to_numpy())
    yield "few features", partial(mixed.imbx.kappa_bound, "y", max_features=2)
    yield "no selection", partial(imbx.kappa_bound, "y", select=False, k=3)
    yield "random split", partial(visits().imbx.report, "y", split="random")
    yield "sampled", partial(large.imbx.report, "y", max_rows=2_500)
    yield "sampled on dask", lambda: lazily(large).imbx.report("y", max_rows=2_500)
    yield "by", partial(imbx.attainable_kappa, "y", by="shop")
    yield "compare", partial(imbx.compare, "y", predicted=flagged, probabilities=risks, by="shop")
    yield "compare alone", partial(plain[["y"]].imbx.compare, "y", probabilities=risks)
    yield (
        "compare by",
        partial(plain[["y", "shop"]].imbx.compare, "y", predicted=flagged, by="shop"),
    )
    yield "own models", partial(imbx.compare_models, "y", models={"own": own_model()})
    yield "remedies", partial(imbx.remedies, "y")
    learners = {"own": own_model()}
    yield "own learner", lambda: served(imbx.study("y", learners=learners).model(recall=0.8), plain)
    fitted = pandas_imbx.BlendClassifier().fit
    yield "fit", lambda: served(fitted(visits().drop(columns="y"), visits()["y"]), visits())
    for name, options in {"a key to find": {}, "calendar": {"time": "when"}}.items():
        frame = SETTINGS[name][0]()
        study = cache(partial(frame.imbx.study, "y", **options))
        guess = frame["y"].to_numpy() ^ (np.arange(len(frame)) % 5 == 0)
        halves = np.arange(len(frame)) % 2
        yield f"{name}: compare", lambda s=study, g=guess, h=halves: s().compare(predicted=g, by=h)
        yield f"{name}: covariates", lambda s=study, h=halves: s().report(adjust_for=h)
    with_train = partial(imbx.compare, "y", predicted=flagged, train=numbers(1))
    yield "train, weights", partial(with_train, weights="w")
    yield "train, own learner", partial(with_train, learners=learners)
    for name, load in loads().items():
        if "y" in load:
            guess = np.where(np.arange(len(load)) % 3, "stayed", "left")
            yield f"train: {name}", partial(load.imbx.compare, "y", predicted=guess, train=mixed)


def loads() -> dict[str, pd.DataFrame]:
    """Later rows of ``customers``: sound, stored in another way, or spoilt."""
    load = customers(2)
    shuffled = load.sample(frac=1, random_state=0).reset_index(drop=True)
    return {
        "sound": load,
        "small": load[:60],
        "unlabelled": load.drop(columns="y"),
        "nullable": load.convert_dtypes(),
        "numbers as text": load.astype({"spend": str}),
        "integers as a category": load.astype({"visits": "category"}),
        "levels as integers": load.astype({"store": int}),
        "a flag as text": load.astype({"member": str}),
        "an ordered category as text": load.astype({"grade": str}),
        "a column gone": load.drop(columns="visits"),
        "another scale": load.assign(spend=load["spend"] * 100),
        "another unit": load.assign(billed=load["billed"].str.replace("$", "€")),
        "words for numbers": load.assign(visits=np.where(load["visits"] > 2, "many", "few")),
        "numbers for levels": load.assign(plan=np.arange(len(load)) / 7),
        "numbers for dates": load.assign(joined=1.5, wait=load["joined"]),
        "new levels": load.assign(plan=load["plan"].str.upper(), grade="top"),
        "blanks": load.assign(visits=np.nan, plan=None, note=load["note"].str[:3]),
        "stuck": load.assign(store=pd.Categorical([5] * len(load)), age=40),
        "a bad join": load.assign(billed=shuffled["billed"], y=shuffled["y"]),
        "sent twice": pd.concat([load, load]),
        "a leak": load.assign(refund=(load["y"] == "left") * 10.0),
        "other classes": load.assign(y=load["y"].mask(load.index % 4 == 0, "new")),
        "few labels": load.assign(y=load["y"].mask(load.index % 2 == 0)),
    }


def against_each_baseline() -> Calls:
    earlier = customers(0, 1_500)
    study = cache(partial(earlier.imbx.study, "y"))
    baselines = {
        "profile": cache(partial(earlier.imbx.profile, "y")),
        "profile without labels": cache(earlier.imbx.profile),
        "report": cache(lambda: study().report()),
        "model": cache(lambda: study().model()),
    }
    yield from ((f"baseline: {name}", baselines[name]) for name in list(baselines)[:2])
    yield "baseline: on dask", lambda: lazily(earlier).imbx.profile("y")
    for kind, baseline in baselines.items():
        for name, load in loads().items():
            target = "y" if "y" in load else None
            yield (
                f"{kind}: {name}",
                lambda b=baseline, f=load, t=target: checked(f, t, baseline=b()),
            )
        spoilt = loads()["another scale"]
        yield f"{kind}: on dask", lambda b=baseline, f=spoilt: checked(lazily(f), "y", baseline=b())
        joined = loads()["a bad join"]
        drop = partial(checked, joined, "y", max_kappa_drop=0.1, min_discriminative=99)
        yield f"{kind}: kappa drop", lambda b=baseline, drop=drop: drop(baseline=b())
        yield f"{kind}: command", lambda b=baseline: from_the_shell(b())
    for name, load in loads().items():
        yield f"predict: {name}", lambda f=load: baselines["model"]().predict_proba(f)
    for role in ("weights", "counts", "groups"):
        options = {role: "w"}
        yield f"profile with {role}", partial(against_its_profile, options)


def against_its_profile(options: dict[str, str]) -> list[object]:
    profile = numbers(0, 3_000).imbx.profile("y", **options)
    return [profile, checked(numbers(1, 3_000, share=0.6), "y", baseline=profile, **options)]


def from_the_shell(baseline: object) -> object:
    from pandas_imbx._command import main  # what ``imbx`` runs

    printed = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if isinstance(baseline, pandas_imbx.BlendClassifier):
            baseline.save("baseline")
        else:
            Path("baseline").write_text(json.dumps(baseline.to_dict()))
        load = customers(2).drop(columns="wait")
        load.assign(plan=load["plan"].mask(load.index % 3 == 0, "NA")).to_csv("a.csv", index=False)
        with contextlib.redirect_stdout(printed):
            status = main(["check", "a.csv", "--baseline", "baseline", "--target", "y", "--json"])
    return [status, json.loads(printed.getvalue())]


def of_each_stored_format() -> Calls:
    for path in sorted(STORED.glob("format_*/*.json")):
        name = f"{path.parent.name}/{path.stem}"
        yield name, lambda p=path: pandas_imbx.from_dict(json.loads(p.read_text()))
        if path.stem.startswith(("report", "profile")):
            yield f"{name} as a baseline", partial(against_stored, json.loads(path.read_text()))
    for path in sorted(STORED.glob("pickles/*_oldest/result_*.xz")):
        yield f"{path.parent.name}/{path.stem}", partial(unpickled, path)
    for path in sorted(STORED.glob("models/*/*.imbx")):
        yield f"{path.parent.name}/{path.stem}", partial(stored_model, path)


def against_stored(stored: dict[str, object]) -> list[object]:
    """Most samples are of a table with these columns."""
    rng = np.random.default_rng(0)
    y = rng.random(2_000) < 0.15
    load = pd.DataFrame({"age": rng.normal(40 + 10 * y, 10).round(), "y": np.where(y, "yes", "no")})
    load["spend"] = rng.lognormal(3 + 2 * y, 2.5).round(2)
    load["plan"] = rng.choice(["basic", "plus", "pro", "team"], 2_000)
    spoilt = load.assign(age=load["age"] * 12, spend=load["spend"].mask(load.index % 2 == 0, 0))
    return [checked(frame, "y", baseline=stored) for frame in (load, spoilt)]


def unpickled(path: Path) -> object:
    result = pickle.loads(lzma.decompress(path.read_bytes()))["result"]
    return pandas_imbx.from_dict(result.to_dict())


def stored_model(path: Path) -> list[object]:
    model, rows = pandas_imbx.load_model(path), pd.read_csv(path.with_suffix(".csv"))
    return [model.predict_proba(rows), model.get_params(), checked(rows, None, baseline=model)]


def every_call() -> Calls:
    for calls in (
        in_each_setting,
        with_other_options,
        against_each_baseline,
        of_each_stored_format,
    ):
        yield from calls()


def as_json(answer: object) -> object:
    if isinstance(answer, pd.DataFrame | pd.Series):
        return as_json({str(key): value for key, value in answer.to_dict().items()})
    if hasattr(answer, "to_dict"):
        return {"stored": as_json(answer.to_dict()), "printed": str(answer)}
    if isinstance(answer, dict):
        return {str(key): as_json(value) for key, value in answer.items() if key != "version"}
    if isinstance(answer, np.ndarray | np.generic):
        return as_json(answer.tolist())
    if isinstance(answer, list | tuple):
        return [as_json(item) for item in answer]
    return answer if answer is None or isinstance(answer, str | int | float) else repr(answer)


def outcome_of(call: Callable[[], object]) -> dict[str, object]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            outcome = {"answer": as_json(call())}
        except Exception as error:  # An error is an answer too.
            outcome = {"error": f"{type(error).__name__}: {error}"}
    ours = [w for w in caught if issubclass(w.category, pandas_imbx.ImbxWarning)]
    return outcome | {"warnings": [str(warning.message) for warning in ours]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="where to write the answers, as JSON")
    parser.add_argument("--only", default="", help="run the calls whose names hold this text")
    flags = parser.parse_args()
    outcomes = {name: outcome_of(call) for name, call in every_call() if flags.only in name}
    flags.output.write_text(json.dumps(outcomes))
