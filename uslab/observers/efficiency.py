"""The comparison of Nguyen chapter 4: a pilot study, then each observer against the ideal one.

Efficiency is the square of an observer's d_A over a yardstick, and there are two yardsticks. The thesis
takes the SNR (2.13, 2.15) of the ideal statistic from 50 terms of its series: `cut_series`. Ours is the d_A
of the converged ideal observer: `performance`. They part company in a lesion with almost no echo.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from uslab.frame import check_count, check_range
from uslab.observers._blocks import TooLarge
from uslab.observers._threads import one_thread
from uslab.observers._weights import series_moments
from uslab.observers.exact import NEGLECT, performance
from uslab.observers.filters import Filtered, iterative_wiener
from uslab.observers.ideal import smith_wagner
from uslab.observers.model import Seed, System, Task, white_noise
from uslab.observers.monte_carlo import Trials, detectability, responses
from uslab.observers.tasks import SPICULES, STRENGTHS, thesis_task

TERMS = 50  # of the series, in section 3.1
# The pilot study stops when d_A is this near its aim, which takes two or three rounds.
_PILOT_MARGIN = 0.05
_PILOT_ROUNDS = 8


@dataclass(frozen=True)
class Lesions:
    """What the thesis leaves open about its five tasks. The defaults are those of `thesis_task`.

    Parameters
    ----------
    cyst, edges : float
        The variance of Task 5's benign lesion, and of the lesions of Tasks 2 to 4, over the background's.
    spicules, scale
        As for `thesis_task`.

    Examples
    --------
    >>> float(1 + Lesions(cyst=0.25).task(5, 0.01).benign.min())
    0.25
    """

    cyst: float = 0.0
    edges: float = 0.1
    spicules: int = SPICULES
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (0 <= self.cyst < 1 and 0 <= self.edges < 1):
            raise ValueError(
                f"a dark lesion's variance is from 0 to below 1, not {self.cyst} and {self.edges}"
            )

    def task(self, number: int, strength: float | None = None) -> Task:
        """The `thesis_task` with these lesions."""
        darkness = {1: 0.0, 5: 1 - self.cyst}.get(number, 1 - self.edges)
        return thesis_task(number, strength, darkness=darkness, scale=self.scale, spicules=self.spicules)


@lru_cache(maxsize=256)
def score(observer: str, number: int, strength: float, lesions: Lesions, system: System) -> float:
    """The exact d_A of an observer in one task. It is remembered, as a study asks again and again."""
    return performance(lesions.task(number, strength), system, observer, neglect=NEGLECT).detectability


def pilot_strength(number: int, lesions: Lesions, system: System, *, correct: float = 0.8) -> float:
    """The pilot study of section 4.1.2, with the Smith-Wagner observer in place of people.

    Parameters
    ----------
    number : int
        Of the task.
    lesions : Lesions
    system : System
    correct : float
        The proportion correct to aim at, on B-mode.

    Returns
    -------
    The task's strength, to two digits, which keeps the task the same on every processor.

    Examples
    --------
    >>> from uslab.observers import thesis_system
    >>> lesions, system = Lesions(scale=0.3), thesis_system(scale=0.3)
    >>> strength = pilot_strength(4, lesions, system, correct=0.7)
    >>> round(performance(lesions.task(4, strength), system, "bmode").auc, 1)
    0.7
    """
    check_range("the pilot's proportion correct", correct, 0.51, 0.99)
    aim = detectability(correct)
    strength = STRENGTHS[number]
    for _ in range(_PILOT_ROUNDS):
        reached = score("bmode", number, strength, lesions, system)
        if abs(reached / aim - 1) < _PILOT_MARGIN:
            return strength
        strength = float(f"{strength * aim / reached:.2g}")  # d_A is nearly proportional to the strength
    raise ValueError(f"no strength of Task {number} gives {correct:.0%} correct on B-mode")


@dataclass(frozen=True)
class CutSeries:
    """The `snr` of a cut series, and its `last_step`: the last term over the sum, RMS in malignant frames."""

    snr: float
    last_step: float


def cut_series(task: Task, system: System, *, terms: int = TERMS) -> CutSeries:
    """The thesis's yardstick, exactly: the SNR (2.13) of the ideal statistic from its series (3.16).

    Parameters
    ----------
    task : Task
        With dark lesions, for which the series converges.
    system : System
    terms : int

    Returns
    -------
    CutSeries

    Examples
    --------
    In one pixel every quadratic statistic has the same SNR: 1 / √(1² + 2²) for variances of 1 and 2.

    >>> round(cut_series(Task([[-1.0]], [[0.0]]), System([[1.0]], snr_db=0)).snr, 4)
    0.4472
    """
    check_count("terms", terms, 10_000)
    task = task.on_grid(system.spacing)
    if max(task.benign.max(), task.malignant.max()) > 0 or not task.difference.any():
        raise ValueError("the cut series needs two different lesions that are darker than the background")
    try:
        with one_thread():
            moments = series_moments(task, system.blur(task.shape), system.noise_variance, terms, NEGLECT)
    except TooLarge:
        raise ValueError("the lesion is too large for the exact SNR of the series") from None
    means, variances = moments.T
    snr = (means[1] - means[0]) / np.sqrt((variances[0] + variances[1]) / 2)
    mean_squares = means**2 + variances
    return CutSeries(float(snr), float(np.sqrt(mean_squares[2] / mean_squares[1])))


@dataclass(frozen=True, eq=False)
class Gain:
    """The Smith-Wagner observer's trials on the `wiener` and the `iwf` images of the same frames."""

    wiener: Trials
    iwf: Trials

    @property
    def ratio(self) -> float:
        """The SNR on IWFB over that on WFB. Times the exact d_A on WFB, it estimates the d_A on IWFB."""
        return self.iwf.snr / self.wiener.snr

    @property
    def resampled(self) -> np.ndarray:
        """The `ratio` in many resamplings of the pairs, which are the same for any gain of as many pairs."""
        return self.iwf.resampled_snr() / self.wiener.resampled_snr()


def iwf_gains(
    tasks: Mapping[Any, Task],
    system: System,
    *,
    pairs: int,
    rng: Seed,
    iwf: Callable[[np.ndarray, System], Filtered] = iterative_wiener,
    device: str = "cpu",
) -> dict[Hashable, Gain]:
    """What the segmented IWF adds to the Wiener filter. It is not linear, so this takes Monte Carlo.

    Every lesion is imaged with the same tissue and noise. A pair then differs by the lesion alone, so far
    fewer pairs are needed than with the independent frames of section 4.2.1.

    Parameters
    ----------
    tasks : mapping of labels to Tasks on one grid
    system : System
    pairs, rng, device
        As for `two_afc`.
    iwf : callable
        `iterative_wiener` or `printed_iterative_wiener`.

    Returns
    -------
    For each label, its `Gain`.

    Examples
    --------
    >>> from uslab.observers import thesis_system
    >>> cyst = {"cyst": thesis_task(5, scale=0.6)}
    >>> iwf_gains(cyst, thesis_system(scale=0.6), pairs=30, rng=0)["cyst"].ratio > 1.2
    True
    """
    if pairs < 2:
        raise ValueError(f"an SNR needs at least 2 pairs, not {pairs}")
    tasks = {label: task.on_grid(system.spacing) for label, task in tasks.items()}
    grid = next(iter(tasks.values())).benign

    def draw(_: np.ndarray, count: int, rng: Seed) -> np.ndarray:
        return white_noise((count, 2, *grid.shape), rng, np.float32)

    def scores(white: np.ndarray) -> np.ndarray:
        images = {}  # many tasks share their benign lesion, which is then filtered once
        columns = []
        for task in tasks.values():
            for lesion in (task.benign, task.malignant):
                key = lesion.tobytes()
                if key not in images:
                    rf = system.echoes(lesion, white[:, 0, ...], white[:, 1, ...])
                    filtered = iwf(rf, system)
                    images[key] = np.stack([filtered.wiener, filtered.image], axis=1)
                columns.append(smith_wagner(images[key], task))
        return np.stack(columns, axis=1)

    found = responses(grid, draw, scores, count=pairs, rng=rng, device=device)
    found = found.reshape(pairs, len(tasks), 2, 2).transpose(1, 3, 2, 0)  # task, image, lesion, pair
    return {label: Gain(Trials(*each[0]), Trials(*each[1])) for label, each in zip(tasks, found, strict=True)}
