"""Time the book through its command, as a reviewer runs it, and notebooks 13 and 14 on a user's file.

Name parts to run only those: ``python benchmarks/book.py quick own``. The runs stay in ``results/runs``.
Name the folder of another checkout too, and each profile is timed there straight afterwards.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
from case import commit_of, enlarged, save_table
from PIL import Image

from uslab import acoustics, restoration, save
from uslab.phantoms.heart import simulate_hearts

RUNS = Path("results", "runs", f"{datetime.now():%Y%m%d-%H%M%S}-bench").resolve()
# Not the seed of the reference, on which the notebooks were written.
SEED = ("-p", "seed", "1")
PARTS = ("quick", "full", "own")


def reproduce(name, *arguments, checkout=None, **environment):
    """Seconds for the command, the peak gigabytes of all its processes, and seconds for each notebook."""
    command = [sys.executable, "-m", "uslab", "reproduce", *arguments, "--out", RUNS / name]
    if checkout:
        environment["PYTHONPATH"] = str(checkout)
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=checkout, env=os.environ | environment, stdout=subprocess.DEVNULL)
    while process.returncode is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
        with suppress(psutil.TimeoutExpired):
            process.wait(1)  # Looking more often would slow the run.
    if process.returncode:
        raise SystemExit(f"the run in {RUNS / name} failed")
    notebooks = json.loads((RUNS / name / "run.json").read_bytes())["notebooks"]
    return (
        time.perf_counter() - started,
        peak / 1e9,
        {key[:2]: each["seconds"] for key, each in notebooks.items()},
    )


def book(runs):
    for count, (label, (seconds, gigabytes, notebooks)) in enumerate(runs):
        if not count:
            yield f"\n| Seconds | {' | '.join(notebooks)} | Book | Peak GB |"
            yield "|---|" + "--:|" * (len(notebooks) + 2)
        each = " | ".join(f"{value:.0f}" for value in notebooks.values())
        yield f"| {label} | {each} | {seconds:.0f} | {gigabytes:.1f} |"


def profiles(parts, other):
    if "quick" in parts:
        arguments, cache = ("--profile", "quick", *SEED), {"NUMBA_CACHE_DIR": str(RUNS / "kernels")}
        yield "quick, compiling", reproduce("cold", *arguments, **cache)
        yield "quick", reproduce("warm", *arguments, **cache)
        if other:
            yield f"quick, {commit_of(other)}", reproduce("other-quick", *arguments, checkout=other)
    if "full" in parts:
        yield "full", reproduce("full", *SEED)
        if other:
            yield f"full, {commit_of(other)}", reproduce("other-full", *SEED, checkout=other)


def own_files(scale):
    """A frame of RF and a picture of a heart, with the notebook and the arguments that take each."""
    rng = np.random.default_rng(3)
    psf = acoustics.psf(acoustics.RMV_707B, (6e-6, 40e-6))
    rf, _ = restoration.ggd_scene(psf, 0.7, enlarged((2048, 128), scale), snr_db=30, rng=rng)
    save(RUNS / f"rf-{scale}.npz", rf)
    yield "13, 2048 x 128 RF", ["13", "-p", "input", RUNS / f"rf-{scale}.npz"]

    (heart,) = simulate_hearts(rng, hearts=1, frames=1)
    grey = Image.fromarray(np.uint8(255 * heart.frame.data / heart.frame.data.max()))
    grey.resize(enlarged(grey.size, scale)).save(RUNS / f"heart-{scale}.png")
    points = scale**0.5 * np.array([*heart.epicardium[::52], heart.endocardium[0]])
    np.savetxt(RUNS / f"clicks-{scale}.csv", points, delimiter=",", header="row,column", comments="")
    clicks = ("-p", "points", RUNS / f"clicks-{scale}.csv", "-p", "modality", "echo")
    yield "14, 249 x 168 echo", ["14", "-p", "input", RUNS / f"heart-{scale}.png", *clicks]


def own():
    yield "\n| Notebook on your file | Seconds | Peak GB | Tenfold: time, memory |\n|---|--:|--:|--:|"
    for (label, small), (_, large) in zip(own_files(1), own_files(10), strict=True):
        seconds, peak, _ = reproduce(f"{small[0]}-small", *small)
        longer, higher, _ = reproduce(f"{small[0]}-large", *large)
        yield f"| {label} | {seconds:.0f} | {peak:.1f} | {longer / seconds:.1f}, {higher / peak:.1f} |"


def main(arguments):
    parts = [each for each in arguments if each in PARTS] or PARTS
    other = next((Path(each).resolve(strict=True) for each in arguments if each not in PARTS), None)
    RUNS.mkdir(parents=True)
    lines = [
        f"# The book\n\n`uslab reproduce` with seed 1 on {os.cpu_count()} cores.",
        *book(profiles(parts, other)),
    ]
    save_table("book", "\n".join([*lines, *(own() if "own" in parts else ()), ""]))


if __name__ == "__main__":
    main(sys.argv[1:])
