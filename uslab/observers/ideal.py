"""Test statistics of RF frames, and the filter p = Hᵀ Σ⁻¹ g behind them (Nguyen 2.12, 2.23, 3.1-3.3).

Frames are arrays, (axial, lateral) or a stack of those. Single precision stays single, and frames on a GPU
are filtered there. Variance maps are NumPy arrays.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from uslab import imaging
from uslab.devices import beside, finite_in_place, matched, namespace, numpy_dtype
from uslab.frame import check_count, finite_array
from uslab.linear import Convolution, Solution, conjugate_gradient, wiener_response
from uslab.observers.model import System, Task, bounding_box


def intensity(rf: np.ndarray) -> np.ndarray:
    """The squared envelope b² of RF or IQ frames."""
    return namespace(rf).abs(rf) ** 2 if numpy_dtype(rf).kind == "c" else rf**2 + imaging.hilbert(rf) ** 2


def smith_wagner(rf: np.ndarray, task: Task) -> np.ndarray:
    """The Smith-Wagner statistic Σ (S2 - S1) b² of the envelope b of raw or filtered RF (Nguyen 2.23).

    >>> tone = np.array([[2.0], [0], [-2], [0]])  # b is 2 in every row
    >>> float(smith_wagner(tone, Task(np.zeros((4, 1)), [[0.5], [0.25], [0], [0]])).round(9))
    3.0
    """
    rf = finite_in_place("the RF data", rf)
    _check_grid(rf, task.shape)
    rows, lines = bounding_box(task.difference != 0)
    return _weighted_sum(task.difference[rows, lines], intensity(rf[..., lines])[..., rows, :])


def wiener_filter(rf: np.ndarray, system: System) -> np.ndarray:
    """u = Hᵀ Σ0⁻¹ g, the Wiener filter for a background without lesions (Nguyen 3.21).

    >>> wiener_filter(np.array([[2.0, 6.0]]), System([[1.0]], snr_db=0))  # g / (1 + σn²)
    array([[1., 3.]])
    """
    rf = finite_in_place("the RF data", rf)
    blur = system.blur(rf.shape, numpy_dtype(rf))
    return blur.filter(rf, _responses(blur, system.noise_variance)[0])


def omega_filter(image: np.ndarray, system: System) -> np.ndarray:
    """Apply Ω = Hᵀ Σ0⁻¹ H, which keeps the frequencies whose echoes are above the noise (Nguyen 4.3)."""
    blur = system.blur(image.shape, numpy_dtype(image))
    return blur.filter(image, _responses(blur, system.noise_variance)[1])


def power_series(rf: np.ndarray, variance_map: np.ndarray, system: System) -> Iterator[np.ndarray]:
    """Yield the partial sums p_0, p_1, ... of Nguyen 3.28 without end; p_0 is the Wiener filter's output.

    They tend to `oracle_filter` if S lies between -1 and 1, but very slowly in an anechoic lesion.

    >>> series = power_series(np.array([[2.0]]), np.array([[-1.0]]), System([[1.0]], snr_db=0))
    >>> [next(series).item() for _ in range(4)]  # towards g / σn²
    [1.0, 1.5, 1.75, 1.875]
    """
    total = term = wiener_filter(rf, system)
    minus_s = -_checked_map(variance_map, total)
    while True:
        yield total
        term = omega_filter(minus_s * term, system)
        total = total + term


def oracle_filter(
    rf: np.ndarray,
    variance_map: np.ndarray,
    system: System,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 5000,
) -> Solution:
    """p = Hᵀ Σ⁻¹ g for Σ = H (I + S) Hᵀ + σn² I (Nguyen 3.27), by conjugate gradients.

    S is any map from -1 up: one for all frames, or a stack with one for each. The result's `x` is p,
    which shows a dark lesion bright; the estimate of the object is (I + S) p.

    >>> system = System([[1.0]], snr_db=0)
    >>> oracle_filter(np.array([[3.0, 3.0]]), np.array([[1.0, -1.0]]), system).x.round(6)
    array([[1., 3.]])
    """
    rf = finite_in_place("the RF data", rf)
    s = _checked_map(variance_map, rf)
    if not np.any(variance_map):
        return Solution(wiener_filter(rf, system), True, np.zeros(1))
    # Solving the whitened system of 3.7 on spectra costs one pair of transforms a step.
    blur = system.blur(rf.shape, numpy_dtype(rf))
    whiten, to_data, to_object = (beside(rf, each) for each in _whitening(blur, system.noise_variance))
    solution = conjugate_gradient(
        lambda v: v + to_data * blur.spectrum(s * blur.image(to_object * v)),
        blur.spectrum(rf) * whiten,
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    return Solution(blur.image(to_object * solution.x), solution.converged, solution.history)


def ideal_statistic(
    rf: np.ndarray, task: Task, system: System, *, terms: int | None = None, tolerance: float = 1e-6
) -> np.ndarray:
    """The ideal observer's statistic λ = gᵀ (Σ1⁻¹ - Σ2⁻¹) g of each frame (Nguyen 2.12).

    With `terms`, each inverse is cut after that power, as in 3.16 and 3.17; the thesis takes 50.

    >>> task, system = Task([[0.0]], [[2.0]]), System([[1.0]], snr_db=0)
    >>> float(ideal_statistic(np.array([[2.0]]), task, system).round(6))  # 4 (1/2 - 1/4)
    1.0
    """
    if terms is not None:
        check_count("terms", terms, 10**6)
        return next(islice(ideal_series(rf, task, system), terms - 1, None))
    # Σ1⁻¹ - Σ2⁻¹ = Σ1⁻¹ H (S2 - S1) Hᵀ Σ2⁻¹, which needs no difference of two large numbers.
    p1, p2 = (converged_filter(rf, each, system, tolerance) for each in (task.benign, task.malignant))
    return _weighted_sum(task.difference, p1 * p2)


def ideal_series(rf: np.ndarray, task: Task, system: System) -> Iterator[np.ndarray]:
    """Yield λ from the series of Nguyen 3.16 cut after power 1, 2, ...; the first is 3.20.

    Cut after power k, gᵀ Σ⁻¹ g = gᵀ Σ0⁻¹ g - uᵀ S p_(k-1), and the first part cancels in λ.

    >>> series = ideal_series(np.array([[4.0]]), Task([[-1.0]], [[0.0]]), System([[1.0]], snr_db=0))
    >>> [float(next(series)) for _ in range(3)]  # towards 16 (1 - 1/2)
    [4.0, 6.0, 7.0]
    """
    u = wiener_filter(rf, system)
    series = (power_series(rf, each, system) for each in (task.benign, task.malignant))
    for p1, p2 in zip(*series, strict=True):
        yield _weighted_sum(task.malignant, u * p2) - _weighted_sum(task.benign, u * p1)


def converged_filter(
    rf: np.ndarray, variance_map: np.ndarray, system: System, tolerance: float
) -> np.ndarray:
    """The `oracle_filter`'s output, for callers that cannot pass on whether it converged."""
    solution = oracle_filter(rf, variance_map, system, tolerance=tolerance)
    if not solution.converged:
        raise ValueError(f"the filter did not converge: {system.snr_db:g} dB is too little noise for this S")
    return solution.x


@lru_cache(maxsize=32)
def _responses(blur: Convolution, noise_variance: float) -> tuple[np.ndarray, np.ndarray]:
    """The responses of the Wiener filter, and of Ω."""
    wiener = wiener_response(blur.transfer, noise_variance)
    return wiener, (wiener * blur.transfer).real.astype(wiener.dtype)


@lru_cache(maxsize=16)
def _whitening(blur: Convolution, noise_variance: float) -> tuple[np.ndarray, ...]:
    """The responses of Σ0^(-1/2), of K = Σ0^(-1/2) H (Nguyen 3.12), and of Kᵀ."""
    deviation = np.sqrt(blur.power + noise_variance)
    # A half spectrum's inner columns stand for two frequencies each, and must count double in inner products.
    double = np.ones_like(deviation[0])
    if blur.is_real:
        double[1 : (blur.shape[1] + 1) // 2] = np.sqrt(2)
    return double / deviation, blur.transfer * double / deviation, blur.transfer.conj() / (double * deviation)


def _weighted_sum(weights: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Σ weights × frame for each frame, in double precision."""
    if numpy_dtype(frames).kind == "c":
        raise ValueError("the ideal observer reads real RF, not IQ")
    return namespace(frames).sum(beside(frames, weights) * frames, axis=(-2, -1))


def _checked_map(variance_map: np.ndarray, rf: np.ndarray) -> np.ndarray:
    """A map S, or a stack of them, in the precision of `rf` and on its device."""
    s = finite_array("the variance map", variance_map)
    _check_grid(rf, s.shape[-2:])
    if s.min() < -1:
        raise ValueError(f"the variance map cannot be below -1; got {s.min()}")
    return matched(rf, s)


def _check_grid(rf: np.ndarray, shape: tuple[int, ...]) -> None:
    if rf.shape[-2:] != shape:
        raise ValueError(f"the RF frames are {rf.shape[-2:]} but the variance maps are {shape}")
