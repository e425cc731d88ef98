"""Running notebooks side by side into a run folder."""

import multiprocessing
import os
import platform
import signal
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from uslab import files
from uslab.workbook import record, report
from uslab.workbook.catalogue import Notebook
from uslab.workbook.paths import IN_CHECKOUT, NOTEBOOKS, REFERENCE, RUN_FOLDER, SCHEDULER

_LIBRARIES = ("uslab", "numpy", "scipy", "numba", "scikit-image", "scikit-learn", "matplotlib", "papermill")
# One thread a notebook, whatever --jobs is: sums add up in the same order, and no core is oversubscribed.
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def claim_folder(requested: Path | None, profile: str) -> Path:
    """Make the run folder, refusing one that holds anything or lies in the reference."""
    folder = (
        requested or Path("results", "runs", f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3] + f"-{profile}")
    ).resolve()
    if folder.is_relative_to(REFERENCE):
        raise ValueError(f"{folder} lies in the reference, which only --update-reference writes")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} already exists and is not an empty folder; give --out a new one")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def reproduce(
    notebooks: Sequence[Notebook],
    given: dict[str, dict[str, Any]],
    profile: str,
    folder: Path,
    jobs: int,
    scheduler: str = "",
) -> dict[str, Any]:
    """Run the notebooks, write the ledger and the report, and return the content of ``run.json``.

    With the address of a Dask `scheduler`, the notebooks' joblib loops run on its workers.
    Ctrl-C stops every kernel; the notebooks that had finished are kept and reported.
    """
    started = time.perf_counter()
    run = _describe(notebooks, given, profile, jobs)
    entries = run["notebooks"]
    record.write_json(folder / "run.json", run)
    stored = record.read_run(REFERENCE / profile)["notebooks"] if (REFERENCE / profile).is_dir() else {}
    longest_first = sorted(notebooks, key=lambda notebook: -stored.get(notebook.name, {}).get("seconds", 0))

    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), _prepare_worker, (folder, scheduler)
    )
    try:
        running = {
            pool.submit(_execute, n.path, {**given[n.name], "profile": profile}, folder / n.name): n.name
            for n in longest_first
        }
        for future in tqdm(as_completed(running), f"{profile} profile", len(running), unit="notebook"):
            error = future.exception()
            outcome = {"status": "failed", "error": repr(error)} if error else future.result()
            entries[running[future]].update(outcome)
    except KeyboardInterrupt:
        _kill_workers()
    pool.shutdown(cancel_futures=True)
    for unfinished in folder.rglob(f"{files.UNFINISHED}*"):
        unfinished.unlink()

    run["seconds"] = round(time.perf_counter() - started, 1)
    record.write_json(folder / "run.json", run)
    report.write(folder, folder / "index.html")
    return run


def _prepare_worker(folder: Path, scheduler: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"), **{RUN_FOLDER: str(folder), SCHEDULER: scheduler})


def _execute(*arguments: Any) -> dict[str, Any]:
    # Imported here so that only the workers wait for papermill and nbconvert.
    from uslab.workbook.execute import execute

    return execute(*arguments)


def _kill_workers() -> None:
    doomed = []
    for child in multiprocessing.active_children():
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(child.pid)
            worker.suspend()  # It must not start a kernel after we have listed them.
            doomed += [*worker.children(recursive=True), worker]
    for process in doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _describe(
    notebooks: Sequence[Notebook], given: dict[str, dict[str, Any]], profile: str, jobs: int
) -> dict[str, Any]:
    entries: dict[str, dict[str, Any]] = {
        notebook.name: {
            "title": notebook.title,
            "parameters": {**notebook.defaults, **given[notebook.name], "profile": profile},
            "status": "interrupted",
            "error": "the run was stopped before this notebook finished",
        }
        for notebook in notebooks
    }
    return {
        "format": record.FORMAT,
        "profile": profile,
        "seed": entries[notebooks[0].name]["parameters"].get("seed"),
        "parameters": {name: value for values in given.values() for name, value in values.items()},
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        "machine": {
            "system": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30),
        },
        "jobs": jobs,
        "notebooks": entries,
    }


def _commit() -> str | None:
    if IN_CHECKOUT:
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.check_output(
                command, cwd=NOTEBOOKS, text=True, stderr=subprocess.DEVNULL
            ).strip()
    return None
