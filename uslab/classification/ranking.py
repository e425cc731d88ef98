"""How far features set two classes apart (Alessandrini 5.3.2), and how sure such a statistic is."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from uslab.frame import finite_array


def mahalanobis(first: ArrayLike, second: ArrayLike) -> float:
    """J = (μ₁ - μ₂)ᵀ (Σ₁ + Σ₂)⁻¹ (μ₁ - μ₂) between two classes of (region, feature) (Alessandrini 5.8).

    >>> round(mahalanobis([[0], [2]], [[4], [6]]), 6)
    4.0
    """
    gap, scatter = _moments(first, second)
    return float(_distances(gap, scatter, np.arange(len(gap))))


def forward_selection(first: np.ndarray, second: np.ndarray) -> list[int]:
    """Rank the features of two classes: each next one adds most to the `mahalanobis` distance.

    >>> forward_selection(np.array([[0, 0], [1, 1], [2, 0]]), np.array([[0, 5], [1, 5], [2, 6]]))
    [1, 0]
    """
    gap, scatter = _moments(first, second)
    chosen: list[int] = []
    remaining = list(range(len(gap)))
    while remaining:
        distances = _distances(gap, scatter, np.array([[*chosen, new] for new in remaining]))
        chosen.append(remaining.pop(int(np.argmax(distances))))
    return chosen


def bootstrap(
    statistic: Callable[[np.ndarray], ArrayLike], features: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The 95 % interval, (2, ...), of a `statistic` of (class, frame, unit, ...) `features`.

    Each class's frames are drawn again with replacement, and then the units of each frame, such as regions.

    >>> rng = np.random.default_rng(0)
    >>> low, high = bootstrap(np.mean, rng.normal(5, 1, (2, 3, 40)), rng)
    >>> bool(4.5 < low < 5 < high < 5.5)
    True
    """
    classes, frames, units = features.shape[:3]
    own = np.arange(classes)[:, None, None]
    draws = zip(
        rng.integers(frames, size=(400, classes, frames, 1)),
        rng.integers(units, size=(400, classes, frames, units)),
        strict=True,
    )
    return np.quantile(np.array([statistic(features[own, *draw]) for draw in draws]), [0.025, 0.975], axis=0)


def _moments(first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """μ₁ - μ₂ and Σ₁ + Σ₂, in units where a pseudo-inverse drops only what is constant or repeated."""
    a, b = finite_array("the first class", first), finite_array("the second class", second)
    if a.ndim != 2 or b.shape[1:] != a.shape[1:] or min(len(a), len(b)) < 2:
        raise ValueError(
            f"each class is (region, feature), with two regions or more; got {a.shape}, {b.shape}"
        )
    unit = np.vstack([a, b]).std(axis=0)
    a, b = (each / np.where(unit > 0, unit, 1) for each in (a, b))
    return a.mean(axis=0) - b.mean(axis=0), np.atleast_2d(np.cov(a.T) + np.cov(b.T))


def _distances(gap: np.ndarray, scatter: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    inverses = np.linalg.pinv(scatter[subsets[..., None], subsets[..., None, :]], hermitian=True)
    return np.einsum("...i,...ij,...j", gap[subsets], inverses, gap[subsets])
