"""Sums over a disc round each pixel of the band, which localized forces spend their time on."""

from functools import lru_cache

import numba
import numpy as np


def disc_sums(weights: np.ndarray, features: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """(k, n) sums of weights times (k, row, column) features, over |x - y| < radius round n points.

    Each row of a disc is the difference of two running sums, so the cost grows with its radius, not its area.
    The points must be pixels of the image.
    """
    height, width = weights.shape
    radius = min(radius, np.hypot(height, width))
    reach = int(np.ceil(radius)) - 1
    # A margin of `reach` pixels spares the kernel any test for the image's edge.
    running = np.zeros((height + 2 * reach, width + 2 * reach + 1))
    starts = (points[:, 0] * running.shape[1] + points[:, 1]).astype(np.uint64)
    sums = np.empty((len(features), len(points)))
    weights, features = np.ascontiguousarray(weights, float), np.ascontiguousarray(features, float)
    _add_rows(weights, features, running.ravel(), reach, starts, _row_ends(radius, running.shape[1]), sums)
    return sums


@lru_cache
def _row_ends(radius: float, stride: int) -> np.ndarray:
    """(2, rows) flat offsets of where each row of a disc starts and stops, from the corner of its box."""
    reach = int(np.ceil(radius)) - 1
    rows = np.arange(-reach, reach + 1)
    half = np.ceil(np.sqrt(radius**2 - rows**2)) - 1
    return ((rows + reach) * stride + reach + np.array([-half, half + 1])).astype(np.uint64)


# Unsigned indices spare numba its test for negative ones, which would be much of the cost.
@numba.njit(cache=True)
def _add_rows(
    weights: np.ndarray,
    features: np.ndarray,
    running: np.ndarray,
    reach: int,
    starts: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
) -> None:
    count, height, width = features.shape
    for k in range(count):
        for i in range(height):
            first, total = (i + reach) * (width + 2 * reach + 1) + reach + 1, 0.0
            for j in range(width + reach):
                if j < width:
                    total += weights[i, j] * features[k, i, j]
                running[np.uint64(first + j)] = total
        for n in range(len(starts)):
            total = 0.0
            for row in range(ends.shape[1]):
                total += running[starts[n] + ends[1, row]] - running[starts[n] + ends[0, row]]
            sums[k, n] = total
