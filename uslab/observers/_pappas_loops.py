"""The two loops over pixels of `pappas`, compiled."""

import numba
import numpy as np


@numba.njit(cache=True, error_model="numpy")
def compare_with_means(
    values: np.ndarray, dark: np.ndarray, window: int, sums: np.ndarray, evidence: np.ndarray
) -> float:
    """Set `evidence` to (y - μ_bright)² - (y - μ_dark)², and return the variance about the own class's μ."""
    rows, columns = values.shape
    # Cumulative sums of the dark sites, of their values and of all values give any window's in four reads.
    for i in range(rows):
        count = dim = total = 0.0
        for j in range(columns):
            count, dim, total = count + dark[i, j], dim + dark[i, j] * values[i, j], total + values[i, j]
            sums[i + 1, j + 1, 0] = sums[i, j + 1, 0] + count
            sums[i + 1, j + 1, 1] = sums[i, j + 1, 1] + dim
            sums[i + 1, j + 1, 2] = sums[i, j + 1, 2] + total
    count, dim, total = sums[rows, columns, 0], sums[rows, columns, 1], sums[rows, columns, 2]
    # Each class gets `window` more members at its overall mean, which takes over where it has few.
    dark_prior, bright_prior = window * dim / count, window * (total - dim) / (rows * columns - count)
    squares, half = 0.0, window // 2
    for i in range(rows):
        top, bottom = max(i - half, 0), min(i + half + 1, rows)
        for j in range(columns):
            left, right = max(j - half, 0), min(j + half + 1, columns)
            count = sums[bottom, right, 0] - sums[bottom, left, 0] - sums[top, right, 0] + sums[top, left, 0]
            dim = sums[bottom, right, 1] - sums[bottom, left, 1] - sums[top, right, 1] + sums[top, left, 1]
            total = sums[bottom, right, 2] - sums[bottom, left, 2] - sums[top, right, 2] + sums[top, left, 2]
            others = (bottom - top) * (right - left) - count
            to_dark = values[i, j] - (dim + dark_prior) / (count + window)
            to_bright = values[i, j] - (total - dim + bright_prior) / (others + window)
            evidence[i, j] = to_bright * to_bright - to_dark * to_dark
            squares += to_dark * to_dark if dark[i, j] else to_bright * to_bright
    return squares / (rows * columns)


@numba.njit(cache=True)
def relabel(dark: np.ndarray, evidence: np.ndarray, smoothness: float) -> int:
    """Iterated conditional modes, in place, until no label moves. Returns the number of moves."""
    rows, columns = dark.shape
    # Dark is 1 and bright is -1. The border of zeros has no vote.
    labels = np.zeros((rows + 2, columns + 2), np.int8)
    for i in range(rows):
        for j in range(columns):
            labels[i + 1, j + 1] = 2 * dark[i, j] - 1
    unsettled = np.ones(rows + 2, np.bool_)  # the rows in or beside which a label has moved
    moves, before = 0, -1
    while moves != before:
        before = moves
        for i in range(rows):
            if not unsettled[i + 1]:
                continue
            unsettled[i + 1] = False
            for j in range(columns):
                own = labels[i + 1, j + 1]
                votes = -own
                for k in range(9):
                    votes += labels[i + k // 3, j + k % 3]
                if own * (evidence[i, j] + smoothness * votes) < 0:
                    labels[i + 1, j + 1], dark[i, j] = -own, own < 0
                    unsettled[i] = unsettled[i + 1] = unsettled[i + 2] = True
                    moves += 1
    return moves
