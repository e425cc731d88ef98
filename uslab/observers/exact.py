"""Observer performance without Monte Carlo.

Every observer here computes a quadratic form of Gaussian data. Its statistic is therefore a weighted sum of
squared standard normals, and the weights are eigenvalues of a matrix no larger than the lesion.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from uslab.frame import check_choice, finite_array
from uslab.linear import Convolution, wiener_response
from uslab.observers.blocks import TooLarge, signed_cholesky, signed_eigenvalues, signed_gram, split
from uslab.observers.chi_squares import forced_choice
from uslab.observers.gaussians import Seed
from uslab.observers.ideal import converged_filter, ideal_statistic, smith_wagner
from uslab.observers.model import System, Task
from uslab.observers.monte_carlo import two_afc

OBSERVERS = ("ideal", "bmode", "wiener", "iwf")
# For each block, the weights of the statistic under the benign and under the malignant hypothesis.
Weights = Iterator[tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Performance:
    """How well an observer does a task.

    Attributes
    ----------
    auc : the area under the ROC curve, which is the proportion correct in 2AFC.
    detectability : d_A (Nguyen 2.16), accurate even where `auc` rounds to 1. After a Monte Carlo run
        without a single error it cannot be measured, and `snr` stands in for it.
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
    max_rows: int = 6000,
    pairs: int = 500,
    rng: Seed = 0,
    progress: bool = False,
) -> Performance:
    """The exact AUC and detectability of an observer, for any two variance maps.

    Parameters
    ----------
    observer : {"ideal", "bmode", "wiener", "iwf"} or array
        ``"ideal"`` reads the RF data (Nguyen 2.12). The others are Smith-Wagner observers (2.23) of the
        envelope after no filter, the Wiener filter (3.21), or the oracle filter Hᵀ Σa⁻¹ g (3.27), which
        knows the true S_a. An array is the frequency response of any other filter, shaped like
        ``system.blur(task.shape).transfer``.
    noise : array, optional
        A noise power spectrum of that shape, in place of the white ``system.noise_variance``.
    neglect : float, optional
        Leave out the weakest axial frequencies, up to this share of the spectrum. The default is 0,
        except on grids above 10,000 pixels with a lesion above 1,000: there 0.003 is several times
        faster, and moves d_A by under 0.2 % in the thesis's tasks. Up to 35 dB of SNR it also lets
        the Smith-Wagner observers use single precision, whose error is far smaller still.
    max_rows : int
        The largest matrix to factor; the default needs up to 3 GB. A lesion that needs more falls to
        Monte Carlo with `pairs`, `rng` and `progress`, and the result's `method` says so.

    Examples
    --------
    One pixel whose variance, with noise, is 2 or 6: the ratio of its squares follows an F law.

    >>> result = performance(Task([[0.0]], [[4.0]]), System([[1.0]], snr_db=0))
    >>> round(result.auc, 9), result.method
    (0.666666667, 'exact')
    """
    if not isinstance(task, Task) or not isinstance(system, System):
        raise ValueError("performance takes a Task and then a System")
    blur = system.blur(task.shape)
    noise_power = system.noise_variance if noise is None else _spectrum("noise", noise, blur)
    if np.iscomplexobj(noise_power) or np.min(noise_power) <= 0:
        raise ValueError("the noise power must be positive at every frequency")
    # From here on, an observer behind a stationary filter is that filter's response.
    if isinstance(observer, np.ndarray):
        observer = _spectrum("the observer's filter", observer, blur)
    elif observer == "bmode":
        observer = np.ones_like(blur.power)
    elif observer == "wiener":
        observer = wiener_response(blur.transfer, noise_power)
    else:
        check_choice("observer", observer, OBSERVERS)
    if neglect is None:
        large = task.benign.size > 10_000 and np.logical_or(task.benign, task.malignant).sum() > 1000
        neglect = 3e-3 if large else 0.0
    if not 0 <= neglect < 1:
        raise ValueError(f"neglect is a share of the spectrum, from 0 to below 1, not {neglect}")
    if not task.difference.any():
        return Performance(0.5, 0.0, 0.0)

    if isinstance(observer, str):
        weights = _adaptive_weights(task, blur, noise_power, observer == "iwf", neglect, max_rows)
    else:
        weights = _stationary_weights(task, blur, noise_power, observer, neglect, max_rows)
    try:
        benign, malignant = map(np.concatenate, zip(*weights, strict=True))
    except TooLarge:
        if noise is not None:
            raise ValueError("the lesion exceeds max_rows, and Monte Carlo needs white noise") from None
        return _simulated(task, system, observer, pairs=pairs, rng=rng, progress=progress)
    return Performance(*forced_choice(benign, malignant), neglected=neglect)


def _stationary_weights(
    task: Task, blur: Convolution, noise: np.ndarray | float, response: np.ndarray, neglect: float, limit: int
) -> Weights:
    """Smith-Wagner after a filter F, whose output has the covariance F Σ0 Fᵀ + (F H) S (F H)ᵀ."""
    response = response / (np.abs(response).max() or 1)
    echo, hiss = response * blur.transfer, np.abs(response) ** 2 * noise
    background, spread = blur.image(np.abs(echo) ** 2 + hiss), blur.image(echo.copy())
    # The band must hold the echo, and also the statistic's variance, which in a dark lesion is the noise's.
    darkest = np.average(1 + np.minimum(task.benign, task.malignant), weights=np.abs(task.difference))
    band = _band(blur, [np.abs(echo), (darkest * np.abs(echo) ** 2 + hiss) ** 2], neglect)
    precision = _precision(noise, neglect)
    maps = (task.benign, task.difference)
    for block in split(maps, [background, spread], band, _tolerance(blur, noise, neglect), limit):
        template = block.rows(task.difference, envelope=True, precision=precision)
        steps = [block.rows(each, precision=precision) for each in maps]
        for fold in block.folds:
            covariance, weights = block.between(template, background, template, fold), []
            for step in steps:  # from the background to S1, and from there to S2
                covariance += signed_gram(block.between(template, spread, step, fold), step.signs)
                weights.append(signed_eigenvalues(covariance, template.signs))
            yield tuple(weights)


def _adaptive_weights(
    task: Task, blur: Convolution, noise: np.ndarray | float, envelope: bool, neglect: float, limit: int
) -> Weights:
    """The ideal observer, or Smith-Wagner on the `envelope` of p; both follow from G = Hᵀ Σa⁻¹ H."""
    omega = blur.image(blur.power / (blur.power + noise))
    brightest = 1 + max(task.benign.max(), task.malignant.max())
    band = _band(blur, [blur.power / (brightest * blur.power + noise)], neglect)
    precision = _precision(noise, neglect)
    maps = (task.average, task.difference)
    for block in split(maps, [omega], band, _tolerance(blur, noise, neglect), limit):
        lesion, change = block.rows(task.average), block.rows(task.difference / 2)
        template = block.rows(task.difference, envelope=True) if envelope else change
        for fold in block.folds:
            # Woodbury's identity, with S_a = L J Lᵀ: G = Ω - Ω L (J + Lᵀ Ω L)⁻¹ Lᵀ Ω.
            core = block.between(lesion, omega, lesion, fold)
            core[np.diag_indices_from(core)] += lesion.signs
            divide = signed_cholesky(core, lesion.signs)
            del core
            reach = divide(block.between(template, omega, lesion, fold).T).T
            g = block.between(template, omega, template, fold) - signed_gram(reach, lesion.signs)
            if envelope:
                # The covariance of p is G ∓ G ΔS G, with ΔS = (S2 - S1) / 2.
                across = block.between(template, omega, change, fold)
                across -= (reach * lesion.signs) @ divide(block.between(change, omega, lesion, fold).T)
                del reach, divide
                shift = signed_gram(across, change.signs)
                del across
                covariances = ((g + side * shift).astype(precision, copy=False) for side in (-1, 1))
                yield tuple(signed_eigenvalues(each, template.signs) for each in covariances)
            else:
                # Whitened by Σa, the two covariances are 1 ∓ ν along each eigenvector of G ΔS (Nguyen 3.24).
                nu = np.clip(signed_eigenvalues(g, change.signs), -1 + 1e-15, 1 - 1e-15)
                yield 2 * nu / (1 + nu), 2 * nu / (1 - nu)


def _precision(noise: np.ndarray | float, neglect: float) -> type:
    """Single precision errs far less than a neglected band does, unless there is very little noise."""
    return np.float32 if neglect and np.min(noise) >= 3e-4 else np.float64


def _tolerance(blur: Convolution, noise: np.ndarray | float, neglect: float) -> float:
    """The share of a map that may be left out: its echo must be far below the noise, even in a cyst."""
    return max(1e-14, neglect / max(np.max(blur.power / noise), 1e3))


def _band(blur: Convolution, spectra: list[np.ndarray], neglect: float) -> np.ndarray:
    """The axial frequencies to keep, so that each of `spectra` loses at most `neglect` of its sum."""
    dropped = np.full(blur.shape[0] // 2 + 1, neglect > 0)
    for spectrum in spectra:
        profile = fft.rfft(blur.image(spectrum.astype(complex))[:, 0]).real
        order = np.argsort(profile)
        dropped[order] &= np.cumsum(profile[order]) < neglect * profile.sum()
    return np.flatnonzero(~dropped)


def _simulated(task: Task, system: System, observer: str | np.ndarray, **options: Any) -> Performance:
    def statistic(rf: np.ndarray) -> np.ndarray:
        if isinstance(observer, np.ndarray):
            return smith_wagner(system.blur(task.shape).filter(rf, observer), task)
        if observer == "iwf":
            return smith_wagner(converged_filter(rf, task.average, system, 1e-5), task)
        return ideal_statistic(rf, task, system, tolerance=1e-5)

    # Single precision is twice as fast, but too coarse to invert a covariance with very little noise.
    trials = two_afc(task, system if system.snr_db <= 40 else system.acquire, {"": statistic}, **options)[""]
    index = trials.detectability if 0 < trials.auc < 1 else trials.snr
    return Performance(trials.auc, index, trials.snr, "monte-carlo", trials.auc_interval)


def _spectrum(name: str, values: np.ndarray, blur: Convolution) -> np.ndarray:
    spectrum = finite_array(name, values)
    if spectrum.shape != blur.transfer.shape:
        raise ValueError(f"{name} must be a half spectrum {blur.transfer.shape}, not {spectrum.shape}")
    return spectrum.astype(np.result_type(spectrum, np.float64))
