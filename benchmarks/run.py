"""Time each method beside its peer, at the theses' size and at ten times that, for ``results/benchmarks``.

Name modules of this folder to run only those: ``python benchmarks/run.py speckle``. Add ``--match TEXT`` for
the jobs whose names hold TEXT, and ``--small`` to leave out the larger size. A match is not saved.
"""

import argparse
import importlib
import os
import platform
import tracemalloc
from pathlib import Path
from time import perf_counter as clock

# Before NumPy loads: our methods and their peers each get one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")

import scipy.fft
from case import save_table

NOT_TIMED = {"run", "case", "book", "lab", "blind", "scans", "heart_accuracy"}
COLUMNS = (
    "| Job | uslab | MB | Peer | Its time | Ratio | Tenfold: time, memory, ratio | Remark |\n"
    "|---|--:|--:|---|--:|--:|--:|---|"
)


class TransformClock:
    """A backend of scipy.fft that adds up the time spent in SciPy's own."""

    __ua_domain__ = "numpy.scipy.fft"
    seconds = 0.0

    def __ua_function__(self, method, args, kwargs):
        with scipy.fft.set_backend("scipy", only=True):
            started = clock()
            result = method(*args, **kwargs)
            self.seconds += clock() - started
        return result


def seconds(work):
    """The best of up to five runs, which stop after a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def megabytes(work):
    """The most memory that Python and NumPy allocate during `work`."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def over_transforms(work):
    """The time of `work` as a multiple of the time in its Fourier transforms."""
    transforms, started = TransformClock(), clock()
    with scipy.fft.set_backend(transforms):
        work()
    return (clock() - started) / transforms.seconds


def measure(case):
    """Our seconds and megabytes, and the peer's seconds, once kernels are compiled and caches filled."""
    case.ours()
    return seconds(case.ours), megabytes(case.ours), case.peer and seconds(case.peer) * case.peer_scale


def duration(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:,.1f} s"


def ratio(value):
    return f"{value:.1f}" if value < 99.95 else f"{value:,.0f}"


def row(case, large):
    ours, memory, theirs = measure(case)
    versus = [duration(theirs), ratio(theirs / ours)] if theirs else ["", ""]
    growth, remark = [], case.remark
    if large:
        slower, bigger, theirs = measure(large)
        growth = [slower / ours, bigger / memory, *([theirs / slower] if theirs else [])]
    if case.solver:
        remark = f"{over_transforms(case.ours):.1f} times its FFTs. {remark}"
    cells = [case.name, duration(ours), f"{memory:.0f}", case.peer_name, *versus]
    return f"| {' | '.join([*cells, ', '.join(map(ratio, growth)), remark.strip()])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    parser.add_argument("--match", default="")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    everything = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - NOT_TIMED)
    for name in options.modules or everything:
        module = importlib.import_module(name)
        large = {} if options.small else {case.name: case for case in module.cases(10)}
        chosen = (case for case in module.cases(1) if options.match in case.name)
        table = "\n".join([COLUMNS, *(row(case, large.pop(case.name, None)) for case in chosen)])
        machine = f"{platform.machine()}, Python {platform.python_version()}, one thread"
        page = f"# {module.__doc__.splitlines()[0].rstrip('.')}\n\n{machine}.\n\n{table}\n"
        print(page) if options.match else save_table(name, page)


if __name__ == "__main__":
    main()
