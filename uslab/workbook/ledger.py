"""The claims ledger: what the theses state, what a run measured, and the verdict that follows."""

import math
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from uslab.frame import check_choice

COLUMNS = "id notebook source statement published measured low high data verdict note".split()  # noqa: SIM905
VERDICTS = {
    "reproduced": "mathematics or a fully specified simulation, and it holds",
    "not reproduced": "mathematics or a fully specified simulation, and it does not hold",
    "same trend": "our data or assumptions stand in for the author's, and agree",
    "differs": "our data or assumptions stand in for the author's, and disagree",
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

    def verdict(self, measured: float, low: float | None, high: float | None) -> str:
        """Judge a measurement. An inequality holds only if its whole interval satisfies it."""
        if self.source == "uslab":
            return "new"
        lowest, highest = self.accepted
        if self.above is None and self.below is None:
            holds = lowest <= measured <= highest
        else:
            holds = all(lowest < value < highest for value in (measured, low, high) if value is not None)
        if self.stand_in:
            return "same trend" if holds else "differs"
        return "reproduced" if holds else "not reproduced"

    def row(self, measurement: dict[str, Any] | None, skipped_because: str = "") -> dict[str, Any]:
        """This claim's line of ``claims.csv``, and its rule."""
        measured = low = high = None
        data = self.data
        if data == "none" and measurement is None:
            verdict, notes = "not testable", [self.note]
        elif measurement is None:
            verdict, notes = "skipped", [skipped_because]
        else:
            measured, low, high = (measurement[name] for name in ("measured", "low", "high"))
            verdict, notes = self.verdict(measured, low, high), [self.note, measurement["note"]]
            if data == "none":  # The reader brought what was missing, such as their own 2AFC answers.
                data, notes = "real", notes[1:]
            if low is not None and any(low < limit < high for limit in self.accepted):
                notes.append("Borderline: the interval spans the rule's limit.")
        note = " ".join(filter(None, notes))
        described = (self.id, self.notebook, self.source, self.statement, self.published)
        values = (*described, measured, low, high, data, verdict, note)
        return dict(zip(COLUMNS, values, strict=True), rule=self.rule)


@cache
def _published() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))


def claims(notebook: str) -> dict[str, Claim]:
    """The claims that a notebook answers for, by id."""
    return {name: Claim(name, notebook, **fields) for name, fields in _published().get(notebook, {}).items()}


def rows(notebook: str, record: dict[str, Any], skipped_because: str = "") -> list[dict[str, Any]]:
    """A notebook's lines of the ledger, from what it recorded."""
    reason = skipped_because or record["skipped"]
    return [claim.row(record["claims"].get(name), reason) for name, claim in claims(notebook).items()]
