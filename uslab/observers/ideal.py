"""Test statistics of RF frames, and the filter p = Hᵀ Σ⁻¹ g behind them (Nguyen 2.12, 2.23, 3.1-3.3).

Frames g are arrays, (axial, lateral) or a stack of those. Single precision stays single, and frames on a GPU
are filtered there. Variance maps S are NumPy arrays.

The thesis's σ_obj² is 1 here, so Σ0 = H Hᵀ + σn² I (3.3). S1 is a task's `benign` map, S2 its `malignant`
one, and S2 - S1 its `difference`.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from uslab.devices import beside
from uslab.frame import Frame, bounding_box, check_count
from uslab.linear import Solution, conjugate_gradient
from uslab.observers._frames import check_frames, check_grid, intensity, map_for, responses, weighted_sum
from uslab.observers._measured import levelled_wiener
from uslab.observers.model import System, Task

_MOST_TERMS = 10**6


def smith_wagner(rf: np.ndarray, task: Task) -> np.ndarray:
    """The Smith-Wagner statistic Σ (S2 - S1) b² of the envelope b (Nguyen 2.23).

    Parameters
    ----------
    rf : array
        Raw or filtered frames, RF or IQ, on the grid of the `task`.
    task : Task

    Returns
    -------
    One number a frame, larger for malignant.

    Examples
    --------
    >>> tone = np.array([[2.0], [0], [-2], [0]])  # b is 2 in every row
    >>> float(smith_wagner(tone, Task(np.zeros((4, 1)), [[0.5], [0.25], [0], [0]])).round(9))
    3.0
    """
    rf = check_frames(rf)
    check_grid(rf, task.shape)
    rows, lines = bounding_box(task.difference != 0)
    b_squared = intensity(rf[..., lines])  # the envelope needs whole lines
    return weighted_sum(task.difference[rows, lines], b_squared[..., rows, :])


def wiener_filter(rf: np.ndarray | Frame, system: System) -> np.ndarray:
    """u = Hᵀ Σ0⁻¹ g, the Wiener filter for a background without lesions (Nguyen 3.21).

    Parameters
    ----------
    rf : array or Frame
        Frames g, RF or IQ. An array is taken to follow the model, and to wrap round at its edges. A `Frame`
        is taken as measured: it may have true edges, blank samples, an offset and a fade with depth.
    system : System

    Returns
    -------
    The filtered frames u, as an array.

    Examples
    --------
    >>> wiener_filter(np.array([[2.0, 6.0]]), System([[1.0]], snr_db=0))  # g / (1 + σn²)
    array([[1., 3.]])
    """
    if isinstance(rf, Frame):
        levelled = levelled_wiener(rf, system)
        return levelled.gain * levelled.u
    rf = check_frames(rf)
    filters = responses(system, rf)
    return filters.blur.filter(rf, filters.wiener)


def omega_filter(image: np.ndarray, system: System) -> np.ndarray:
    """Apply Ω = Hᵀ Σ0⁻¹ H, which keeps the frequencies whose echoes are above the noise (Nguyen 4.3)."""
    filters = responses(system, image)
    return filters.blur.filter(image, filters.omega)


def power_series(rf: np.ndarray, variance_map: np.ndarray, system: System) -> Iterator[np.ndarray]:
    """The iteration of Nguyen 3.28: q ← -Ω S q and p ← p + q, from p = q = u.

    It tends to `oracle_filter` if S lies between -1 and 1, but very slowly in an anechoic lesion.

    Parameters
    ----------
    rf, variance_map, system
        As for `oracle_filter`.

    Returns
    -------
    An endless iterator of p_0, p_1, ...; p_0 is the Wiener filter's output.

    Examples
    --------
    >>> series = power_series(np.array([[2.0]]), np.array([[-1.0]]), System([[1.0]], snr_db=0))
    >>> [next(series).item() for _ in range(4)]  # towards g / σn²
    [1.0, 1.5, 1.75, 1.875]
    """
    p = q = wiener_filter(rf, system)
    minus_s = -map_for(p, variance_map)
    while True:
        yield p
        q = omega_filter(minus_s * q, system)
        p = p + q


def oracle_filter(
    rf: np.ndarray,
    variance_map: np.ndarray,
    system: System,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 5000,
) -> Solution:
    """p = Hᵀ Σ⁻¹ g for Σ = H (I + S) Hᵀ + σn² I (Nguyen 3.3), by conjugate gradients.

    With the task's mean map for S, this is the filter in 3.27. By 3.7, p = Kᵀ (I + K S Kᵀ)⁻¹ Σ0^(-1/2) g with
    K = Σ0^(-1/2) H (3.11). The thesis expands that inverse in a series (3.8); here it is solved for, on
    spectra, so that a step costs one pair of transforms.

    Parameters
    ----------
    rf : array
        Frames g.
    variance_map : array
        S, from -1 up: one for all frames, or a stack with one for each.
    system : System
    tolerance, max_iterations
        Of conjugate gradients.

    Returns
    -------
    Solution
        Its `x` is p, which shows a dark lesion bright; the estimate of the object is (I + S) p.

    Examples
    --------
    >>> system = System([[1.0]], snr_db=0)
    >>> oracle_filter(np.array([[3.0, 3.0]]), np.array([[1.0, -1.0]]), system).x.round(6)
    array([[1., 3.]])
    """
    rf = check_frames(rf)
    s = map_for(rf, variance_map)
    if not np.any(variance_map):
        return Solution(wiener_filter(rf, system), True, np.zeros(1))
    filters = responses(system, rf)
    blur = filters.blur

    def whitened_covariance(v: np.ndarray) -> np.ndarray:
        """(I + K S Kᵀ) v, the bracket of 3.7."""
        in_object = blur.image(filters.k_transposed * v)
        return v + filters.k * blur.spectrum(s * in_object)

    whitened = blur.spectrum(rf) * filters.whiten
    v = conjugate_gradient(whitened_covariance, whitened, tolerance=tolerance, max_iterations=max_iterations)
    return Solution(blur.image(filters.k_transposed * v.x), v.converged, v.history)


def converged_filter(
    rf: np.ndarray, variance_map: np.ndarray, system: System, tolerance: float
) -> np.ndarray:
    """The `oracle_filter`'s output, for callers that cannot pass on whether it converged."""
    solution = oracle_filter(rf, variance_map, system, tolerance=tolerance)
    if not solution.converged:
        raise ValueError(f"the filter did not converge: {system.snr_db:g} dB is too little noise for this S")
    return solution.x


def ideal_statistic(
    rf: np.ndarray, task: Task, system: System, *, terms: int | None = None, tolerance: float = 1e-6
) -> np.ndarray:
    """The ideal observer's statistic λ = gᵀ (Σ1⁻¹ - Σ2⁻¹) g (Nguyen 2.12).

    It is computed as p1ᵀ (S2 - S1) p2 with p_i = Hᵀ Σ_i⁻¹ g, which is the same number without a difference
    of two large ones.

    Parameters
    ----------
    rf : array
        Real RF frames g.
    task : Task
    system : System
    terms : int, optional
        Cut each inverse after this power, as in 3.16 and 3.17; the thesis takes 50.
    tolerance : float
        Of conjugate gradients, without `terms`.

    Returns
    -------
    One number a frame, larger for malignant.

    Examples
    --------
    >>> task, system = Task([[0.0]], [[2.0]]), System([[1.0]], snr_db=0)
    >>> float(ideal_statistic(np.array([[2.0]]), task, system).round(6))  # 4 (1/2 - 1/4)
    1.0
    """
    if terms is not None:
        check_count("terms", terms, _MOST_TERMS)
        return next(islice(ideal_series(rf, task, system), terms - 1, None))
    task = task.on_grid(system.spacing)
    p1 = converged_filter(rf, task.benign, system, tolerance)
    p2 = converged_filter(rf, task.malignant, system, tolerance)
    return weighted_sum(task.difference, p1 * p2)


def ideal_series(rf: np.ndarray, task: Task, system: System) -> Iterator[np.ndarray]:
    """λ from the series of Nguyen 3.16.

    Cut after power k, gᵀ Σ⁻¹ g = gᵀ Σ0⁻¹ g - uᵀ S p_(k-1), and the first part cancels in λ. Here u and p are
    those of `power_series`, which are Hᵀ times the p of 3.17.

    Parameters
    ----------
    rf, task, system
        As for `ideal_statistic`.

    Returns
    -------
    An endless iterator of λ, cut after power 1, 2, ...; the first is 3.20.

    Examples
    --------
    >>> series = ideal_series(np.array([[4.0]]), Task([[-1.0]], [[0.0]]), System([[1.0]], snr_db=0))
    >>> [float(next(series)) for _ in range(3)]  # towards 16 (1 - 1/2)
    [4.0, 6.0, 7.0]
    """
    task = task.on_grid(system.spacing)
    u = wiener_filter(rf, system)
    s1 = beside(u, task.benign)
    s2 = beside(u, task.malignant)
    benign_series = power_series(rf, task.benign, system)
    malignant_series = power_series(rf, task.malignant, system)
    for p1, p2 in zip(benign_series, malignant_series, strict=True):
        yield weighted_sum(s2, u * p2) - weighted_sum(s1, u * p1)
