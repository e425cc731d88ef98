"""What a benchmark module yields from its ``cases(scale)``.

`scale` is 1 for the theses' size and 10 for ten times the pixels or samples. Both yield the same names, and
the runner sets the second beside the first. A job with no larger size is left out at 10.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TABLES = Path(__file__).parents[1] / "results" / "benchmarks"


@dataclass(frozen=True)
class Case:
    """One of our methods, and the peer that does the same job to the same accuracy.

    `peer_scale` multiplies the peer's time where it is too slow to run whole and does a stated share of
    the work. `remark` reports accuracy, or whatever else a fair comparison needs. A `solver` is also set
    beside the cost of its own Fourier transforms.
    """

    name: str
    ours: Callable[[], object]
    peer_name: str = ""
    peer: Callable[[], object] | None = None
    peer_scale: float = 1.0
    remark: str = ""
    solver: bool = False


def enlarged(shape, scale):
    """`shape` with `scale` times the pixels, and the same proportions."""
    return tuple(round(size * scale**0.5) for size in shape)


def commit_of(checkout):
    return subprocess.check_output(["git", "describe", "--always"], cwd=checkout, text=True).strip()


def save_table(name, text):
    """Print a page of Markdown, and keep it in ``results/benchmarks``."""
    print(text, flush=True)
    TABLES.mkdir(exist_ok=True)
    (TABLES / f"{name}.md").write_text(text, encoding="utf-8")
