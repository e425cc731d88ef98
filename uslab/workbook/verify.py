"""Comparing a run's numbers with the reference's. Tolerances come from the reference alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uslab.workbook import ledger, record
from uslab.workbook.paths import REFERENCE


class Difference(NamedTuple):
    """Something that moved."""

    notebook: str
    item: str
    reference: object
    run: object


@dataclass
class Comparison:
    """What moved, the claims that were skipped for want of data, and how much was compared."""

    moved: list[Difference] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    claims: int = 0
    tables: int = 0


def compare(folder: Path, reference: Path = REFERENCE) -> Comparison:
    """Compare every notebook that a run asked for with the reference of the same profile."""
    run = record.read_run(folder)
    reference = reference / run["profile"]
    known = record.read_run(reference)["notebooks"]
    ours, theirs = (_read(each / "claims.csv").set_index("id") for each in (folder, reference))
    result = Comparison()
    for name, entry in run["notebooks"].items():
        if name not in known or entry["status"] not in ("finished", "skipped"):
            expected = "finished" if name in known else "absent"
            result.moved.append(Difference(name, "notebook", expected, f"{entry['status']} {entry['error']}"))
            continue
        our_claims, their_claims = (table[table.notebook == name] for table in (ours, theirs))
        our_tables, their_tables = (_tolerances(each / name) for each in (folder, reference))
        if entry["status"] == "skipped":  # It is judged on whatever it did before it ran out of data.
            skipped = our_claims.index[our_claims.verdict == "skipped"]
            our_claims, their_claims = (
                each.drop(skipped, errors="ignore") for each in (our_claims, their_claims)
            )
            their_tables = {key: value for key, value in their_tables.items() if key in our_tables}
            result.skipped += list(skipped)
        found = list(_compare_claims(our_claims, their_claims, record.read(reference / name)["claims"]))
        found += [(key, "absent", "present") for key in our_tables if key not in their_tables]
        for key, tolerance in their_tables.items():
            found += _compare_tables(folder / name / f"{key}.csv", reference / name / f"{key}.csv", tolerance)
        result.moved += [Difference(name, *difference) for difference in found]
        result.claims += len(their_claims)
        result.tables += len(their_tables)
    return result


def _tolerances(folder: Path) -> dict[str, Any]:
    return {key: value for key, value in record.read(folder)["results"].items() if value["kind"] != "picture"}


def _compare_claims(ours: pd.DataFrame, theirs: pd.DataFrame, tolerances: dict[str, Any]) -> Iterator[tuple]:
    for name in theirs.index.union(ours.index):
        if name not in ours.index or name not in theirs.index:
            yield (name, "present", "absent") if name in theirs.index else (name, "absent", "present")
            continue
        for column in ("published", "measured", "low", "high", "verdict"):
            if column == "verdict" and _follows_from_its_numbers(ours.loc[name]):
                continue  # Those are compared, and may cross the rule's limit within their tolerance.
            tolerance = {} if column == "published" else tolerances.get(name, {})
            if _differ(ours.loc[[name], column], theirs.loc[[name], column], tolerance).any():
                yield f"{name} {column}", theirs.loc[name, column], ours.loc[name, column]


def _follows_from_its_numbers(row: pd.Series) -> bool:
    numbers = {name: pd.to_numeric(row[name], "coerce") for name in ("measured", "low", "high")}
    measurement = {name: None if np.isnan(value) else value for name, value in numbers.items()}
    claim = ledger.claims(row.notebook).get(row.name)
    return (
        claim is not None
        and measurement["measured"] is not None
        and claim.verdict(measurement) == row.verdict
    )


def _compare_tables(path: Path, reference: Path, tolerance: dict[str, Any]) -> Iterator[tuple]:
    if not path.is_file() or not path.stat().st_size:
        yield path.name, "present", "absent"
        return
    ours, theirs = _read(path), _read(reference)
    if list(ours) != list(theirs) or len(ours) != len(theirs):
        yield path.name, *(f"{len(table)} rows of {', '.join(table)}" for table in (theirs, ours))
        return
    for column in theirs:
        rows = np.flatnonzero(_differ(ours[column], theirs[column], tolerance))
        if rows.size:
            where = f"{path.name}, {column}, row {rows[0] + 1}" + (
                f" and {rows.size - 1} more" * (rows.size > 1)
            )
            yield where, theirs[column].iloc[rows[0]], ours[column].iloc[rows[0]]


def _differ(ours: pd.Series, theirs: pd.Series, tolerance: dict[str, Any]) -> np.ndarray:
    a, b = (pd.to_numeric(column, errors="coerce").to_numpy(float) for column in (ours, theirs))
    atol = tolerance.get("column_atol", {}).get(theirs.name, tolerance.get("atol", 0))
    close = np.isclose(a, b, rtol=tolerance.get("rtol", 0), atol=atol)
    return ~close & (ours.to_numpy() != theirs.to_numpy())


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)
