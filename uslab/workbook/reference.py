"""Making a run the reference: the one place that writes to ``results/reference`` and ``notebooks``."""

import shutil
from pathlib import Path

import nbformat

from uslab import files
from uslab.workbook import record, report
from uslab.workbook.paths import NOTEBOOKS, RECORD, REFERENCE


def update(folder: Path, reference: Path = REFERENCE, notebooks: Path = NOTEBOOKS) -> None:
    """Store a run's numbers. A full run also gives the figures, and a quick run the notebooks' outputs.

    Notebooks that the run left out keep what they have. Pictures of real data are never stored.
    """
    run = record.read_run(folder)
    if unfinished := [name for name, entry in run["notebooks"].items() if entry["status"] != "finished"]:
        raise ValueError(f"the reference is unchanged, because {', '.join(unfinished)} did not finish")
    full = run["profile"] == "full"
    target = reference / run["profile"]
    earlier = record.read_run(target)["notebooks"] if target.is_dir() else {}
    for name in run["notebooks"]:
        shutil.rmtree(target / name, ignore_errors=True)
        (target / name).mkdir(parents=True)
        recorded = record.read(folder / name)
        recorded["results"] = {k: v for k, v in recorded["results"].items() if v["kind"] != "picture"}
        record.write_json(target / name / RECORD, recorded)
        for key, result in recorded["results"].items():
            for suffix in (".csv", ".png") if full and result["kind"] == "figure" else (".csv",):
                shutil.copy(folder / name / f"{key}{suffix}", target / name)
        if not full:
            _store_outputs(folder / name / f"{name}.ipynb", notebooks / f"{name}.ipynb")
    record.write_json(
        target / "run.json", {**run, "notebooks": dict(sorted((earlier | run["notebooks"]).items()))}
    )
    report.write(target, reference / "README.md" if full else None)


def _store_outputs(executed: Path, source: Path) -> None:
    ran = {cell.id: cell for cell in nbformat.read(executed, 4).cells}
    notebook = nbformat.read(source, 4)
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        cell.execution_count = count
        cell.outputs = ran[cell.id].outputs
        if "book.picture(" in cell.source:
            withheld = {
                "text/markdown": "*Run this cell to see the picture; the book stores none of real data.*"
            }
            cell.outputs = [nbformat.v4.new_output("display_data", withheld)]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    files.write(source, nbformat.writes(notebook) + "\n")
