"""The files of a run folder that the report and `verify` read: JSON indexes and CSV tables."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from uslab import files
from uslab.workbook.paths import RECORD

# The version of a run folder's layout.
FORMAT = 1


def empty() -> dict[str, Any]:
    """The record of a notebook that has done nothing yet."""
    return {"results": {}, "claims": {}, "skipped": ""}


def read(folder: Path) -> dict[str, Any]:
    """The record in a notebook's folder."""
    path = folder / RECORD
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else empty()


def read_run(folder: Path) -> dict[str, Any]:
    """The ``run.json`` of a run folder."""
    path = folder / "run.json"
    if not path.is_file():
        raise ValueError(f"{folder} is not a run folder: it has no run.json")
    try:
        run = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if run.get("format") != FORMAT:
        raise ValueError(f"{path} has format {run.get('format')}, and this uslab reads format {FORMAT}")
    return run


def read_seeds(path: Path) -> list[dict[str, Any]]:
    """The rows of the reference's ``seeds.csv``, with None where a measurement has no interval."""
    if not path.exists():
        return []
    table = pd.read_csv(path)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write JSON that reads well in a diff."""
    files.write(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV in which no text can become a spreadsheet formula."""
    safe = table.astype(object).map(_inert).infer_objects().rename(columns=_inert)
    files.write(path, safe.to_csv(index=False, float_format="%.8g", lineterminator="\n"))


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
