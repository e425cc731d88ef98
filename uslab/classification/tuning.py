"""Choosing an RBF SVM's C and γ by cross-validation, with a choice that rounding cannot tip."""

from itertools import combinations

import numba
import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

# LDA leaves each class with about unit variance, so one grid suits features in any units.
COSTS, GAMMAS = np.array([1.0, 30.0]), np.array([0.05, 0.5, 5.0])
# More regions than this in one fold of one class would slow the choice down, and hardly change it.
_ENOUGH = 48


def tune(points: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> tuple[float, float]:
    """C and γ for (region, coordinate) `points`: a geometric mean over the grid, led by its best settings.

    Taking the setting of fewest mistakes would let one region on a border change the whole classifier. So
    a region near a border counts as part of a mistake, and each two more mistakes divide a setting's weight
    by e. The choice then moves smoothly with the points. Among equals, the wider kernel leads.
    """
    groups = (np.flatnonzero((labels == k) & (folds == f)) for k in set(labels) for f in set(folds))
    kept = np.concatenate([rows[:: len(rows) // (_ENOUGH + 1) + 1] for rows in groups])
    mistakes = special.expit(-10 * margins(points[kept], labels[kept], folds[kept])).sum(axis=2)
    weights = special.softmax(-mistakes / 2 - np.log(GAMMAS) / 2)
    return float(np.prod(COSTS ** weights.sum(axis=1))), float(np.prod(GAMMAS ** weights.sum(axis=0)))


def margins(points: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """By how much each point's class beats its closest rival when its fold is held out, as (C, γ, point).

    Like scikit-learn's SVC, this fits one SVM for each pair of classes. Unlike a grid search, it computes a
    pair's kernel once for all folds and costs, and starts each cost from the solution of the last.
    """
    result = np.full((len(COSTS), len(GAMMAS), len(points)), np.inf)
    training = folds != np.unique(folds)[:, None]
    for first, second in combinations(set(labels), 2):
        (pair,) = np.nonzero((labels == first) | (labels == second))
        signs = np.where(labels[pair] == first, 1.0, -1.0)
        distances = cdist(points[pair], points[pair], "sqeuclidean").astype(np.float32)
        # The floor avoids denormal numbers, which are slow.
        kernels = np.exp(np.maximum(-GAMMAS[:, None, None].astype(np.float32) * distances, -40))
        trains = training.take(pair, axis=1)
        weights = np.zeros((len(GAMMAS), *trains.shape))
        residuals = weights + signs
        for row, cost in enumerate(COSTS):
            _descend(kernels, cost * signs * trains, weights, residuals)
            decisions = signs - residuals.sum(axis=1, where=~trains)
            result[row][:, pair] = np.minimum(result[row][:, pair], signs * decisions)
    return result


@numba.njit(cache=True, fastmath=True)
def _descend(kernels: np.ndarray, limits: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> None:
    """Solve the SVM's dual for each (kernel, fold) in place, by sequential minimal optimisation.

    The residuals are y - (K w + b). Each weight lies between 0 and its limit: C y, or 0 if it is held out.
    A step moves weight to the point of largest residual, from the point where that gains most.
    """
    for index in range(len(kernels) * len(limits)):
        which, fold = index // len(limits), index % len(limits)
        kernel, limit, w, r = kernels[which], limits[fold], weights[which, fold], residuals[which, fold]
        for _ in range(1000 * len(w)):
            i = j = 0
            top, bottom, best = -1e9, 1e9, 0.0
            for n in range(len(w)):
                candidate = r[n] if w[n] < max(limit[n], 0.0) else -1e9
                if candidate > top:
                    i, top = n, candidate
            for n in range(len(w)):
                candidate = r[n] if w[n] > min(limit[n], 0.0) else 1e9
                bottom, gain = min(bottom, candidate), max(top - candidate, 0.0) ** 2
                if gain > best * (1 + 1e-9 - kernel[i, n]):
                    j, best = n, gain / (1 + 1e-9 - kernel[i, n])
            if top - bottom < 1e-3:
                break
            step = (top - r[j]) / (2 + 2e-9 - 2 * kernel[i, j])
            step = min(step, max(limit[i], 0.0) - w[i], w[j] - min(limit[j], 0.0))
            w[i] += step
            w[j] -= step
            for n in range(len(w)):
                r[n] -= step * (kernel[i, n] - kernel[j, n])
        for n in range(len(w)):
            r[n] -= (top + bottom) / 2
