"""Performance over many tasks and systems at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel
from tqdm.auto import tqdm

from uslab.cluster import job
from uslab.observers.exact import OBSERVERS, performance
from uslab.observers.model import System, Task


def sweep(
    cases: Mapping[Any, tuple[Task, System]],
    observers: Sequence[str] = OBSERVERS,
    *,
    names: Sequence[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Detectability d_A, with a row for each case and a column for each observer.

    The keys of `cases` become the index, whose levels take `names`. `options` go to `performance`. If any
    case falls to Monte Carlo, a last column, ``"method"``, says which.

    >>> task = Task([[0.0]], [[4.0]])
    >>> sweep({snr: (task, System([[1.0]], snr)) for snr in (0, 30)}, ["ideal"]).round(2)
        ideal
    0    0.61
    30   0.88
    """
    if isinstance(options.get("rng"), np.random.Generator):
        # Cases that shared a generator would draw differently in one process and in several.
        options["rng"] = int(options["rng"].integers(2**63))
    jobs = [job(performance, *case, each, **options) for case in cases.values() for each in observers]
    results = Parallel()(tqdm(jobs, disable=not progress))
    rows = [results[start : start + len(observers)] for start in range(0, len(results), len(observers))]
    index = pd.Index(list(cases))
    table = pd.DataFrame([[each.detectability for each in row] for row in rows], index, list(observers))
    if any(each.method != "exact" for each in results):
        table["method"] = [", ".join(sorted({each.method for each in row})) for row in rows]
    return table.rename_axis(index=names) if names else table
