"""Answer files of the 2AFC experiment, and what they say: proportion correct, d_A and efficiency."""

import csv
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from tqdm.auto import tqdm

from uslab.io import read_table
from uslab.observers.exact import performance
from uslab.observers.filters import IMAGES, iterative_wiener
from uslab.observers.ideal import smith_wagner
from uslab.observers.monte_carlo import detectability, proportion_interval, two_afc
from uslab.observers.tasks import TASK_NAMES, thesis_system, thesis_task

# Raise this with any change to the columns, or to the images that a task and a strength stand for.
FORMAT = 1
PHASES, SIDES, PULSES = ("practice", "staircase", "test"), ("left", "right"), ("vf10-5", "gabor")
_TRIAL = ["observer", "session", "task", "pulse", "phase", "image", "case"]
COLUMNS = ["format", *_TRIAL, "strength", "malignant_side", "chosen_side", "milliseconds"]
_HEADER = ",".join(COLUMNS).encode()
_WHOLE = ("format", "session", "task", "case", "milliseconds")
_WORDS = {"pulse": PULSES, "phase": PHASES, "image": IMAGES, "malignant_side": SIDES, "chosen_side": SIDES}
Source = str | os.PathLike[str]


class AnswerFile:
    """A session's file: the `rows` that it holds, and a way to add one. Nothing is written before that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = self._bytes()
        self.rows: list[dict[str, Any]] = read_answers(path).to_dict("records") if self._content else []
        if self._content and self._content.splitlines()[0].removeprefix(b"\xef\xbb\xbf") != _HEADER:
            raise ValueError(f"{path} was saved in another layout: it can be analysed, but not continued")

    def append(self, row: dict[str, Any]) -> None:
        """Put one answer on the disk before returning."""
        if self._bytes() != self._content:
            raise ValueError(f"{self.path} was changed, perhaps in another window; start again to resume")
        row = {"format": FORMAT, **row}
        with self.path.open("a", encoding="utf-8", newline="") as file:
            if not self._content.endswith(b"\n"):
                file.write("\n" if self._content else _HEADER.decode() + "\n")
            csv.DictWriter(file, COLUMNS, lineterminator="\n").writerow(row)
            file.flush()
            os.fsync(file.fileno())
        self.rows.append(row)
        self._content = self._bytes()

    def _bytes(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def read_answers(sources: Source | Iterable[Source]) -> pd.DataFrame:
    """Pool answer files, or folders of ``2afc*.csv``, into one row an answer. Copies count once.

    >>> import tempfile
    >>> from uslab.observers.experiment import Session
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Session("example", 1, folder=folder).answer("left")
    ...     read_answers(folder)[["task", "phase", "chosen_side"]]
       task     phase chosen_side
    0     1  practice        left
    """
    files = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        path = Path(source).expanduser()
        files += sorted(path.glob("2afc*.csv")) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"there is no file 2afc*.csv in {sources}")
    table = pd.concat({str(file): _read(file) for file in files}).drop_duplicates()
    if (twice := table.duplicated(_TRIAL)).any():
        raise ValueError("{}, line {}: this trial already has another answer".format(*twice.idxmax()))
    return table.reset_index(drop=True)


def _read(path: Path) -> pd.DataFrame:
    version = read_table(path, ["format"], numbers=["format"])["format"]
    if (version != FORMAT).any():
        line = (version != FORMAT).idxmax()
        raise ValueError(f"{path}, line {line}: this uslab reads format {FORMAT}, not {version[line]:g}")
    table = read_table(path, COLUMNS, numbers=[*_WHOLE, "strength"])
    table[list(_WORDS)] = table[list(_WORDS)].map(str.lower)
    rules = {name: (table[name].isin(list(words)), " or ".join(words)) for name, words in _WORDS.items()}
    rules |= {name: (table[name].mod(1).eq(0) & table[name].ge(0), "a whole number") for name in _WHOLE}
    rules["task"] = (table["task"].isin(list(TASK_NAMES)), "1 to 5")
    rules["strength"] = (table["strength"].between(0, 1, inclusive="right"), "above 0 and at most 1")
    for name, (valid, expected) in rules.items():
        if not valid.all():
            line = valid.idxmin()
            raise ValueError(f"{path}, line {line}: {name} must be {expected}, not {table[name][line]}")
    return table.astype(dict.fromkeys(_WHOLE, int))


@cache
def model_detectability(task: int, pulse: str, strength: float, observer: str) -> float:
    """d_A of the ``"ideal"`` observer, or of Smith-Wagner on the very images that people see.

    It is exact but for ``"iwf"``. The segmented filter is not linear, so there it is the SNR of 300 pairs.
    """
    maps, system = thesis_task(task, strength), thesis_system(pulse)
    if observer != "iwf":
        return performance(maps, system, observer).detectability
    statistic = {"": lambda rf: smith_wagner(iterative_wiener(rf, system).image, maps)}
    return two_afc(maps, system, statistic, pairs=300, rng=0)[""].snr


def analyse(answers: pd.DataFrame, *, by_observer: bool = False, progress: bool = False) -> pd.DataFrame:
    """One row for each pulse, task and image of the test phase, with 95 % intervals (`_low`, `_high`).

    `correct` is P_C, `detectability` is d_A (Nguyen 2.16), `efficiency` is (d_A / the ideal observer's)²
    (2.15), and `relative` is the same against Smith-Wagner (2.24). People may have had different contrasts:
    an efficiency is then the one that, shared by all, predicts their total of right answers. Intervals are
    Wilson's, widened where people differ by more than chance.

    >>> made_up = {"observer": "example", "task": 1, "pulse": "gabor", "phase": "test", "image": "bmode"}
    >>> made_up |= {"strength": 0.1, "malignant_side": "left", "chosen_side": ["left"] * 3 + ["right"]}
    >>> analyse(pd.DataFrame(made_up))[["correct", "detectability"]].round(2)
       correct  detectability
    0     0.75           0.95
    """
    test = answers[answers["phase"] == "test"].assign(right=lambda t: t["chosen_side"] == t["malignant_side"])
    if test.empty:
        raise ValueError("these answers end before the test phase, so there is nothing to analyse yet")
    keys = ["observer"] * by_observer + ["pulse", "task", "image"]
    rows = []
    for values, group in tqdm(test.groupby(keys), disable=not progress):
        row = dict(zip(keys, values, strict=True))
        correct = np.array([group["right"].mean(), *_interval(group)])
        measures = {"correct": correct, "detectability": detectability(correct)}
        share = group["strength"].value_counts(normalize=True)
        for name, model in (("efficiency", "ideal"), ("relative", row["image"])):
            indices = [model_detectability(row["task"], row["pulse"], k, model) for k in share.index]
            measures[name] = np.array([_efficiency(p, np.array(indices), share.to_numpy()) for p in correct])
        row |= {"observers": group["observer"].nunique(), "pairs": len(group)}
        for name, triple in measures.items():
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), triple, strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _interval(group: pd.DataFrame) -> tuple[float, float]:
    people, mean = group.groupby("observer")["right"].agg(["sum", "size"]), group["right"].mean()
    effect = 1.0
    if len(people) > 1 and 0 < mean < 1:
        # Rao and Scott's design effect: the variance between people over the binomial variance.
        between = np.sum((people["sum"] - mean * people["size"]) ** 2) * len(people) / (len(people) - 1)
        effect = max(1.0, between / (len(group) * mean * (1 - mean)))
    trials = max(1, round(len(group) / effect))
    return proportion_interval(round(mean * trials), trials)


def _efficiency(correct: float, indices: np.ndarray, shares: np.ndarray) -> float:
    """The η for which the mean of Φ(√(η / 2) d) over the trials is `correct`."""
    if not 0.5 < correct < 1:
        return 0.0 if correct <= 0.5 else np.inf
    indices = np.maximum(indices, 1e-6)
    highest = 2 * detectability(correct) / indices.min()
    root = optimize.brentq(lambda x: shares @ special.ndtr(x * indices / np.sqrt(2)) - correct, 0, highest)
    return root**2
