"""Observer performance without Monte Carlo.

Every observer here computes a quadratic form of Gaussian data. Its statistic is therefore a weighted sum of
squared standard normals, Σ w z², and the weights are eigenvalues of a matrix no larger than the lesion.
Notebook 09 does this with dense matrices in four lines; `_weights` does it at full size, and `_chi_squares`
turns the weights into an AUC.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel
from scipy import special, stats
from tqdm.auto import tqdm

from uslab.cluster import job
from uslab.frame import check_choice, finite_array
from uslab.linear import Convolution, wiener_response
from uslab.observers import _grids
from uslab.observers._blocks import TooLarge
from uslab.observers._chi_squares import forced_choice
from uslab.observers._large import ideal_samples
from uslab.observers._threads import one_thread
from uslab.observers._weights import MOST_ROWS, adaptive_weights, stationary_weights
from uslab.observers.ideal import converged_filter, smith_wagner
from uslab.observers.model import Seed, System, Task
from uslab.observers.monte_carlo import Trials, two_afc

OBSERVERS = ("ideal", "bmode", "wiener", "iwf")
# This share of the spectrum moves d_A by under 0.2 % in the thesis's tasks, and is most of the work.
NEGLECT = 3e-3
# Up to so many pixels, in the grid or in the lesion, nothing is gained by neglecting anything.
_SMALL_GRID = 10_000
_SMALL_LESION = 1000
# Single precision is twice as fast, but too coarse to invert a covariance with less noise than this.
_SINGLE_PRECISION_DB = 40
# A lesion of more pixels can take a minute, and so shows its progress.
_SLOW_LESION = 10_000
# Monte Carlo stops after so many pairs if the SNR is this high, as no number of pairs would find an error.
_FIRST_PAIRS = 100
_ERRORLESS_SNR = 8


@dataclass(frozen=True)
class Performance:
    """How well an observer does a task.

    Attributes
    ----------
    auc : the area under the ROC curve, which is the proportion correct in 2AFC.
    detectability : d_A (Nguyen 2.16), accurate even where `auc` rounds to 1. If a Smith-Wagner observer
        makes no error in Monte Carlo, this is the `snr`, as the thesis would have it (2.15).
    snr : the difference of the statistic's means over its standard deviation (Nguyen 2.13).
    method : ``"exact"`` or ``"monte-carlo"``.
    auc_interval : the 95 % interval of a Monte Carlo result, else None.
    neglected : the share of the spectrum that an exact result was allowed to leave out.
    """

    auc: float
    detectability: float
    snr: float
    method: str = "exact"
    auc_interval: tuple[float, float] | None = None
    neglected: float = 0.0


def performance(
    task: Task,
    system: System,
    observer: str | np.ndarray = "ideal",
    *,
    noise: np.ndarray | None = None,
    neglect: float | None = None,
    max_rows: int = MOST_ROWS,
    pairs: int = 500,
    rng: Seed = 0,
    progress: bool | None = None,
) -> Performance:
    """The exact AUC and detectability of an observer, for any two variance maps.

    Parameters
    ----------
    task : Task
    system : System
        If both know their spacing and these differ, the lesions are put on the system's grid.
    observer : {"ideal", "bmode", "wiener", "iwf"} or array
        ``"ideal"`` reads the RF data (Nguyen 2.12). The others are Smith-Wagner observers (2.23) of the
        envelope after no filter, the Wiener filter (3.21), or the oracle filter Hᵀ Σa⁻¹ g (3.27), which
        knows the true S_a. An array is the frequency response of any other filter, shaped like
        ``system.blur(task.shape).transfer``; its delay does not count.
    noise : array, optional
        A noise power spectrum of that shape, in place of the white ``system.noise_variance``.
    neglect : float, optional
        Leave out the weakest axial frequencies, up to this share of the spectrum. The default is 0,
        except on grids above 10,000 pixels with a lesion above 1,000: there 0.003 is several times
        faster, and moves d_A by under 0.2 % in the thesis's tasks. Up to 35 dB of SNR it also allows
        single precision, whose error is far smaller still.
    max_rows : int
        The largest matrix to factor; the default needs up to 3 GB. A lesion that needs more falls to
        Monte Carlo, and the result's `method` says so.
    pairs, rng
        For Monte Carlo, which stops sooner where more pairs would add nothing.
    progress : bool, optional
        Show a bar. By default, only a lesion of more than 10,000 pixels does.

    Returns
    -------
    Performance

    Examples
    --------
    One pixel whose variance, with noise, is 2 or 6: the ratio of its squares follows an F law.

    >>> result = performance(Task([[0.0]], [[4.0]]), System([[1.0]], snr_db=0))
    >>> round(result.auc, 9), result.method
    (0.666666667, 'exact')
    """
    if not isinstance(task, Task) or not isinstance(system, System):
        raise ValueError("performance takes a Task and then a System")
    task = task.on_grid(system.spacing)
    blur = system.blur(task.shape)
    noise_power = system.noise_variance if noise is None else _spectrum("noise", noise, blur)
    if np.iscomplexobj(noise_power) or np.min(noise_power) <= 0:
        raise ValueError("the noise power must be positive at every frequency")
    reader = _stationary_filter(observer, blur, noise_power)
    lesion = np.count_nonzero(np.logical_or(task.benign, task.malignant))
    if neglect is None:
        neglect = NEGLECT if task.benign.size > _SMALL_GRID and lesion > _SMALL_LESION else 0.0
    if not 0 <= neglect < 1:
        raise ValueError(f"neglect is a share of the spectrum, from 0 to below 1, not {neglect}")
    if progress is None:
        progress = bool(lesion > _SLOW_LESION)
    if not task.difference.any():
        return Performance(0.5, 0.0, 0.0)

    if isinstance(reader, str):
        weights = adaptive_weights(task, blur, noise_power, reader == "iwf", neglect, max_rows)
    else:
        weights = stationary_weights(task, blur, noise_power, reader, neglect, max_rows)
    try:
        with one_thread():
            benign, malignant = zip(*tqdm(weights, "blocks", leave=False, disable=not progress), strict=True)
    except TooLarge:
        if noise is not None:
            raise ValueError("the lesion exceeds max_rows, and Monte Carlo needs white noise") from None
        return _simulated(task, system, reader, pairs, rng, progress)
    auc, detectability, snr = forced_choice(np.concatenate(benign), np.concatenate(malignant))
    return Performance(auc, detectability, snr, neglected=neglect)


def sweep(
    cases: Mapping[Any, tuple[Task, System]],
    observers: Sequence[str] = OBSERVERS,
    *,
    names: Sequence[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The `performance` of several observers in many cases, in parallel under ``joblib.parallel_config``.

    Parameters
    ----------
    cases : mapping
        From a label, or a tuple of labels, to a (task, system).
    observers : sequence of str
    names : sequence of str, optional
        For the levels of the labels.
    progress : bool
        Show a bar.
    **options
        For `performance`.

    Returns
    -------
    DataFrame
        d_A, with a row for each case and a column for each observer. If any case falls to Monte Carlo, a
        last column, ``"method"``, says which.

    Examples
    --------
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
    detectabilities = [[each.detectability for each in row] for row in rows]
    table = pd.DataFrame(detectabilities, pd.Index(list(cases)), list(observers))
    if any(each.method != "exact" for each in results):
        table["method"] = [", ".join(sorted({each.method for each in row})) for row in rows]
    return table.rename_axis(index=names) if names else table


def _stationary_filter(
    observer: str | np.ndarray, blur: Convolution, noise_power: np.ndarray | float
) -> str | np.ndarray:
    """The response of the filter before the envelope. The two observers that adapt keep their names."""
    if isinstance(observer, np.ndarray):
        return _without_delay(_spectrum("the observer's filter", observer, blur), blur)
    check_choice("observer", observer, OBSERVERS)
    if observer == "bmode":
        return np.ones_like(blur.power)
    if observer == "wiener":
        return wiener_response(blur.transfer, noise_power)
    return observer


def _without_delay(response: np.ndarray, blur: Convolution) -> np.ndarray:
    """The filter, moved by whole pixels so that the image of a point lies on that point."""
    image = np.abs(blur.image(response * blur.transfer))
    if not image.any():
        return response
    middle = np.array(image.shape) // 2
    peak = (np.unravel_index(image.argmax(), image.shape) + middle) % image.shape - middle
    drift = _grids.centre(np.roll(image, middle - peak, (0, 1))) - middle
    # A tail on one side pulls the centre away from a peak that is in its place. That is no delay.
    delay = np.where(np.abs(peak) <= np.abs(drift), 0, peak + drift)
    advance = np.zeros(image.shape)
    advance[tuple(-delay % image.shape)] = 1
    return response * blur.spectrum(advance) if np.any(delay % image.shape) else response


def _simulated(
    task: Task, system: System, observer: str | np.ndarray, pairs: int, rng: Seed, progress: bool
) -> Performance:
    # The residual must be small beside the faintest echoes, which are what a dark lesion is judged by.
    tolerance = 3e-3 * np.sqrt(min(1 + task.average.min() + system.noise_variance, 1))
    if isinstance(observer, str) and observer == "ideal":
        scores, samples = ideal_samples(task, system, tolerance, most=pairs, rng=rng, progress=progress)
        margin = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
        low, high = special.ndtr((scores[1] + np.array([-margin, margin])) / np.sqrt(2))
        return Performance(*scores, "monte-carlo", (float(low), float(high)))

    def statistic(rf: np.ndarray) -> np.ndarray:
        if isinstance(observer, str):
            return smith_wagner(converged_filter(rf, task.average, system, tolerance), task)
        return smith_wagner(system.blur(task.shape, rf.dtype).filter(rf, observer.astype(np.complex64)), task)

    source = system if system.snr_db <= _SINGLE_PRECISION_DB else system.acquire
    run = partial(two_afc, task, source, {"": statistic}, rng=np.random.default_rng(rng), progress=progress)
    first = pairs if pairs < 2 * _FIRST_PAIRS else _FIRST_PAIRS
    trials = run(pairs=first)[""]
    if first < pairs and trials.snr < _ERRORLESS_SNR:
        more = run(pairs=pairs - first)[""]
        trials = Trials(np.r_[trials.benign, more.benign], np.r_[trials.malignant, more.malignant])
    index = trials.detectability if 0 < trials.auc < 1 else trials.snr
    return Performance(trials.auc, index, trials.snr, "monte-carlo", trials.auc_interval)


def _spectrum(name: str, values: np.ndarray, blur: Convolution) -> np.ndarray:
    spectrum = finite_array(name, values)
    if spectrum.shape != blur.transfer.shape:
        raise ValueError(f"{name} must be a half spectrum {blur.transfer.shape}, not {spectrum.shape}")
    return spectrum.astype(np.result_type(spectrum, np.float64))
