import pytest

from uslab.workbook.ledger import Claim


def claim(**fields):
    return Claim(
        **{"id": "a", "notebook": "b", "source": "Nguyen", "statement": "c", "data": "exact", **fields}
    )


def measured(value, low=None, high=None):
    return {"measured": value, "low": low, "high": high, "note": ""}


@pytest.mark.parametrize(
    ("rule", "measurement", "verdict"),
    [
        ({"published": 1, "within": 0.1}, measured(1.05), "reproduced"),
        ({"published": 1, "within": 0.1}, measured(0.85), "not reproduced"),
        ({"published": -10, "relative": 0.1, "stand_in": True}, measured(-10.9), "same trend"),
        ({"published": -10, "relative": 0.1, "stand_in": True}, measured(-11.1), "differs"),
        ({"above": 0}, measured(0.2, 0.1, 0.3), "reproduced"),
        ({"above": 0}, measured(0.2, -0.1, 0.5), "not reproduced"),
        ({"below": 0}, measured(0.0), "not reproduced"),
        ({"below": 0}, None, "skipped"),
        ({"source": "uslab"}, measured(3), "new"),
        ({"data": "none", "note": "No people."}, None, "not testable"),
        ({"data": "none", "note": "No people.", "above": 0, "stand_in": True}, measured(1), "same trend"),
    ],
)
def test_the_rule_gives_the_verdict(rule, measurement, verdict):
    assert claim(**rule).row(measurement)["verdict"] == verdict


def test_an_interval_across_the_limit_is_borderline():
    assert "Borderline" in claim(above=0).row(measured(0.2, -0.1, 0.5))["note"]
    assert claim(above=0).row(measured(0.2, 0.1, 0.5))["note"] == ""


@pytest.mark.parametrize("fields", [{}, {"published": 1}, {"data": "none"}, {"data": "guessed", "above": 0}])
def test_a_claim_that_cannot_fail_or_be_explained_is_refused(fields):
    with pytest.raises(ValueError, match="claim a"):
        claim(**fields)
