"""Time each method beside its peer, on one thread, and print a Markdown table.

Name modules of this folder to run only those: ``python benchmarks/run.py speckle``.
"""

import importlib
import os
import platform
import sys
import time
from pathlib import Path

from case import megabytes

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def seconds(work):
    """The best of up to five runs. A slow job runs once, and a quick one first warms its caches."""
    times = []
    while len(times) < 5 and sum(times[1:]) < 1 and min(times, default=0) < 3:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def duration(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:,.1f} s"


def main(names):
    print(f"{platform.machine()}, Python {platform.python_version()}, one thread\n")
    print("| Job | uslab | Peak MB | Peer | Peer's time | Ratio | Remark |\n|---|--:|--:|---|--:|--:|---|")
    everything = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "case"})
    for name in names or everything:
        for case in importlib.import_module(name).cases():
            peak, ours = megabytes(case.ours), seconds(case.ours)
            theirs = case.peer and seconds(case.peer) * case.peer_scale
            versus = f"{duration(theirs)} | {theirs / ours:,.1f}" if theirs else " | "
            row = f"{case.name} | {duration(ours)} | {peak:.0f} | {case.peer_name} | {versus} | {case.remark}"
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
