"""What a benchmark module yields from its ``cases()``."""

import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """One of our methods, and the peer that does the same job to the same accuracy.

    `peer_scale` multiplies the peer's time where it is too slow to run whole and does a stated share of
    the work. `remark` reports accuracy, or whatever else a fair comparison needs.
    """

    name: str
    ours: Callable[[], object]
    peer_name: str = ""
    peer: Callable[[], object] | None = None
    peer_scale: float = 1.0
    remark: str = ""


def megabytes(work):
    """The most memory that Python and NumPy allocate during `work`."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
