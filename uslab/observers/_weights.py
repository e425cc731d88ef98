"""The weights of an observer's statistic, from matrices no larger than the lesion (see `exact`)."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from uslab.linear import Convolution
from uslab.observers._blocks import signed_cholesky, signed_eigenvalues, signed_gram, split
from uslab.observers.model import Task

# The largest matrix to factor, which takes up to 3 GB.
MOST_ROWS = 6000
_MILD = (-0.98, 1.0)  # the range of S in which single precision can invert a covariance
_REMEMBERED_ROWS = 1000  # 16 MB a matrix
# For each block, the weights of the statistic under the benign and under the malignant hypothesis.
Weights = Iterator[tuple[np.ndarray, ...]]


def stationary_weights(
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


def adaptive_weights(
    task: Task, blur: Convolution, noise: np.ndarray | float, envelope: bool, neglect: float, limit: int
) -> Weights:
    """The ideal observer, or Smith-Wagner on the `envelope` of p; both follow from G = Hᵀ Σa⁻¹ H."""
    omega = blur.image(blur.power / (blur.power + noise))
    brightest = 1 + max(task.benign.max(), task.malignant.max())
    band = _band(blur, [blur.power / (brightest * blur.power + noise)], neglect)
    precision = _precision(noise, neglect)
    # The darker or brighter a lesion, the worse is the matrix to factor, and the nearer is ν to ±1.
    mild = all(_MILD[0] <= each.min() and each.max() <= _MILD[1] for each in (task.benign, task.malignant))
    factoring = precision if mild else np.float64
    maps = (task.average, task.difference)
    for block in split(maps, [omega], band, _tolerance(blur, noise, neglect), limit):
        rows = partial(block.rows, precision=factoring)
        lesion, change = rows(task.average), rows(task.difference / 2)
        template = rows(task.difference, envelope=True) if envelope else change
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


def series_moments(task: Task, blur: Convolution, noise: float, terms: int, neglect: float) -> np.ndarray:
    """The mean and the variance of the cut series (Nguyen 3.16), for maps S = -L Lᵀ of 0 or below.

    The rows are λ under the benign hypothesis, λ under the malignant one, and its last term there. Each
    inverse adds uᵀ L (I + M + M² + ...) Lᵀ u with M = Lᵀ Ω L, which is diagonal in the eigenvectors of M.
    """
    omega = blur.image(blur.power / (blur.power + noise))
    band = _band(blur, [blur.power / (blur.power + noise)], neglect)
    maps = (task.benign, task.malignant)
    # Lesions that differ only in their darkness, as in Task 5, have the same eigenvectors.
    ratio = task.malignant.min() / (task.benign.min() or -1)
    same_shape = np.allclose(task.malignant, ratio * task.benign, rtol=1e-12, atol=0)
    moments = np.zeros((3, 2))
    for block in split(maps, [omega], band, _tolerance(blur, noise, neglect), MOST_ROWS):
        first, second = (block.rows(each) for each in maps)
        for fold in block.folds:
            m1, v1 = _benign_modes(block.between(first, omega, first, fold))
            if same_shape:
                m2, cross = ratio * m1, np.diag(np.sqrt(ratio) * m1)
            else:
                m2, v2 = np.linalg.eigh(block.between(second, omega, second, fold))
                cross = v1.T @ block.between(first, omega, second, fold) @ v2
            sum1, sum2 = (np.polyval(np.ones(terms), m) for m in (m1, m2))
            benign = _covariance(m1, m2, cross)
            malignant = _covariance(m2, m1, cross.T)
            moments[0] += _moments(sum1, -sum2, *benign)
            moments[1] += _moments(-sum2, sum1, *malignant)
            moments[2] += _moments(-(m2 ** (terms - 1)), m1 ** (terms - 1), *malignant)
    return moments


def _benign_modes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its eigenvalues and eigenvectors. Tasks share their benign lesion, so the last few are remembered."""
    return (
        _modes(matrix.tobytes(), len(matrix)) if len(matrix) <= _REMEMBERED_ROWS else np.linalg.eigh(matrix)
    )


@lru_cache(maxsize=5)  # a lesion's four blocks, and Task 1's empty one
def _modes(matrix: bytes, rows: int) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.eigh(np.frombuffer(matrix).reshape(rows, rows))


def _covariance(true: np.ndarray, other: np.ndarray, cross: np.ndarray) -> tuple[np.ndarray, ...]:
    """Ω - Ω L Lᵀ Ω, u's covariance: along the `true` lesion's eigenvectors, across, and the `other`'s."""
    return true * (1 - true), (1 - true)[:, None] * cross, np.diag(other) - cross.T @ cross


def _moments(
    true: np.ndarray, other: np.ndarray, variances: np.ndarray, across: np.ndarray, covariance: np.ndarray
) -> tuple[float, float]:
    """The mean and the variance of Σ w y², for weights in two parts and the `_covariance` of y."""
    mean = true @ variances + other @ covariance.diagonal()
    squares = np.sum((true * variances) ** 2) + 2 * true @ across**2 @ other + other @ covariance**2 @ other
    return mean, 2 * squares
