"""The claims ledger: what the theses state, what a run measured, and the verdict that follows."""

import math
import statistics
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from scipy.special import stdtrit

from uslab.frame import check_choice
from uslab.workbook import record
from uslab.workbook.paths import REFERENCE, SEEDS

# What a notebook recorded for a claim: "measured", "low", "high" and "note".
Measurement = dict[str, Any]
COLUMNS = "id notebook source statement published measured low high data verdict note".split()  # noqa: SIM905
VERDICTS = {
    "reproduced": "mathematics or a fully specified simulation, and it holds",
    "not reproduced": "mathematics or a fully specified simulation, and it does not hold",
    "same trend": "our data or assumptions stand in for the author's, and agree",
    "differs": "our data or assumptions stand in for the author's, and disagree or cannot confirm it",
    "not testable": "it cannot be tested here; the note says why",
    "skipped": "it needs public data that this run did not use",
    "new": "our own addition, with no published value",
}


@dataclass(frozen=True)
class Claim:
    """One entry of ``published.toml``, whose header explains the fields."""

    id: str
    notebook: str
    source: str
    statement: str
    data: str
    published: float | None = None
    within: float | None = None
    relative: float | None = None
    above: float | None = None
    below: float | None = None
    stand_in: bool = False
    headline: bool = False
    shown_in: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        check_choice(f"data of claim {self.id}", self.data, ("exact", "simulated", "real", "none"))
        if self.data == "none" and not self.note:
            raise ValueError(f"claim {self.id} cannot be tested, so its note must say why")
        if self.data != "none" and self.source != "uslab" and self.accepted == (-math.inf, math.inf):
            raise ValueError(f"claim {self.id} needs a rule: within, relative, above or below")

    @property
    def accepted(self) -> tuple[float, float]:
        """The range of measured values that bear the claim out."""
        if self.published is not None and (self.within is not None or self.relative is not None):
            margin = self.within or (self.relative or 0) * abs(self.published)
            return self.published - margin, self.published + margin
        return (
            -math.inf if self.above is None else self.above,
            math.inf if self.below is None else self.below,
        )

    @property
    def rule(self) -> str:
        """The rule in words, or nothing for a claim without one."""
        lowest, highest = self.accepted
        if self.within is not None or self.relative is not None:
            return f"within {self.within:g}" if self.within is not None else f"within {self.relative:.0%}"
        if math.isinf(highest):
            return "" if math.isinf(lowest) else f"above {lowest:.4g}"
        return f"below {highest:.4g}" if math.isinf(lowest) else f"{lowest:.4g} to {highest:.4g}"

    @property
    def is_inequality(self) -> bool:
        """Whether the rule is `above` or `below`, rather than a margin round the published number."""
        return self.above is not None or self.below is not None

    def margin(self, measurement: Measurement) -> float:
        """How far a measurement lies inside the rule. For an inequality, its whole interval counts."""
        lowest, highest = self.accepted
        names = ("measured", "low", "high") if self.is_inequality else ("measured",)
        values = [measurement[name] for name in names if measurement[name] is not None]
        inside = [value - lowest for value in values if lowest > -math.inf]
        inside += [highest - value for value in values if highest < math.inf]
        return min(inside, default=math.inf)

    def holds(self, measurement: Measurement) -> bool:
        """Whether a measurement satisfies the rule. An inequality is strict."""
        return self.margin(measurement) > 0 if self.is_inequality else self.margin(measurement) >= 0

    def verdict(self, measurement: Measurement) -> str:
        """One of `VERDICTS`."""
        if self.source == "uslab":
            return "new"
        if self.stand_in:
            return "same trend" if self.holds(measurement) else "differs"
        return "reproduced" if self.holds(measurement) else "not reproduced"

    def doubt(self, measurement: Measurement, seeds: Sequence[Measurement]) -> str:
        """Why the verdict is borderline, or nothing. `seeds` are the stored full runs' measurements."""
        margins = [margin for margin in map(self.margin, seeds) if math.isfinite(margin)]
        holding, count = sum(map(self.holds, seeds)), len(margins)
        if 0 < holding < len(seeds):
            return f"Borderline: at full scale it holds with {holding} of {len(seeds)} stored seeds."
        if count > 1:
            # The half-width of the 95 % prediction interval for one more seed.
            reach = stdtrit(count - 1, 0.975) * statistics.stdev(margins) * math.sqrt(1 + 1 / count)
            if abs(statistics.mean(margins)) < reach:
                return "Borderline: the stored seeds agree, but another could cross the rule's limit."
        low, high = measurement["low"], measurement["high"]
        if low is not None and any(low < limit < high for limit in self.accepted):
            return "Borderline: the interval spans the rule's limit."
        return ""

    def row(
        self, measurement: Measurement | None, skipped_because: str = "", seeds: Sequence[Measurement] = ()
    ) -> dict[str, Any]:
        """This claim's line of ``claims.csv``, and what else the report shows of it."""
        doubt = ""
        measured = low = high = None
        data = self.data
        if data == "none" and measurement is None:
            verdict, notes = "not testable", [self.note]
        elif measurement is None:
            verdict, notes = "skipped", [skipped_because]
        else:
            measured, low, high = (measurement[name] for name in ("measured", "low", "high"))
            verdict, notes = self.verdict(measurement), [self.note, measurement["note"]]
            if data == "none":  # The reader brought what was missing, such as their own 2AFC answers.
                data, notes = "real", notes[1:]
            if not self.holds(measurement) and self.holds(measurement | {"low": None, "high": None}):
                notes.append("The mean agrees, but its interval is too wide to confirm that.")
            doubt = self.doubt(measurement, seeds)
        note = " ".join(filter(None, [*notes, doubt]))
        described = (self.id, self.notebook, self.source, self.statement, self.published)
        values = (*described, measured, low, high, data, verdict, note)
        return dict(
            zip(COLUMNS, values, strict=True), rule=self.rule, borderline=bool(doubt), headline=self.headline
        )


@cache
def _published() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))


def claims(notebook: str) -> dict[str, Claim]:
    """The claims that a notebook answers for, by id."""
    return {name: Claim(name, notebook, **fields) for name, fields in _published().get(notebook, {}).items()}


def rows(notebook: str, recorded: dict[str, Any], skipped_because: str = "") -> list[dict[str, Any]]:
    """A notebook's lines of the ledger, from what it recorded."""
    reason = skipped_because or recorded["skipped"]
    stored = record.read_seeds(REFERENCE / SEEDS)
    return [
        claim.row(recorded["claims"].get(name), reason, [each for each in stored if each["id"] == name])
        for name, claim in claims(notebook).items()
    ]
