import pickle

import pytest
from tables import gaussians, of_counts

from pandas_imbx import CheckError, Failure, ImbxError, ImbxWarning


def test_a_frame_within_its_limits_is_returned(rng):
    frame = gaussians(rng, (200, 100), 2)
    limits = {"max_ir": 2, "max_adjusted_ir": 2, "min_class_size": 100, "min_discriminative": 1}
    assert frame.imbx.check("y", min_kappa=0.5, **limits) is frame


def test_every_broken_limit_is_listed(rng):
    frame = gaussians(rng, (200, 50), 2)
    with pytest.raises(CheckError) as caught:
        frame.imbx.check("y", max_ir=3, min_class_size=10, min_discriminative=2, min_kappa=0.9)
    expected = (
        Failure("max_ir", 3, 4),
        Failure("min_discriminative", 2, 1),
        Failure("min_kappa", 0.9, frame.imbx.attainable_kappa("y").kappa),
    )
    assert caught.value.failures == expected
    assert "max_ir=3, but the table has 4." in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).failures == expected


@pytest.mark.parametrize(
    ("counts", "unknown", "reason"),
    [((20,), ["max_ir", "min_kappa"], "one class"), ((20, 3), ["min_kappa"], "at least 5 rows")],
)
def test_a_limit_that_cannot_be_evaluated_fails(rng, counts, unknown, reason):
    with pytest.raises(CheckError, match=reason) as caught:
        gaussians(rng, counts, 1).imbx.check("y", max_ir=99, min_kappa=0)
    assert [(f.name, f.value) for f in caught.value.failures] == [(name, None) for name in unknown]


def test_on_fail_warn():
    frame = of_counts(9, 1)
    with pytest.warns(ImbxWarning, match="max_ir=2"):
        assert frame.imbx.check("y", max_ir=2, on_fail="warn") is frame


def test_a_leak_does_not_pass_in_silence(rng):
    with pytest.warns(ImbxWarning, match="Possible leak"):
        gaussians(rng, (50, 50), 30).imbx.check("y", min_kappa=0.5)


def test_only_what_is_asked_is_computed():
    frame = of_counts(60, 2).assign(id=range(62))  # Reading the features would warn of this one.
    assert frame.imbx.check("y", max_ir=30) is frame


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "at least one limit"),
        ({"max_ir": float("nan")}, "max_ir must be"),
        ({"max_ir": 2, "on_fail": "skip"}, "on_fail"),
        ({"max_ir": 2, "on_fail": "warn", "target": "z"}, "no column"),
    ],
)
def test_a_mistaken_call_is_not_a_failed_check(options, cause):
    with pytest.raises(ImbxError, match=cause) as caught:
        of_counts(2, 2).imbx.check(**{"target": "y"} | options)
    assert not isinstance(caught.value, CheckError)
