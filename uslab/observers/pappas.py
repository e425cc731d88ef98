"""Pappas's adaptive clustering, which Nguyen (section 3.4) uses to find the lesion.

T. N. Pappas, "An adaptive clustering algorithm for image segmentation", IEEE Trans. Signal Processing
40(4), 1992.
"""

from dataclasses import dataclass
from functools import reduce

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uslab.frame import finite_array

# β of Nguyen 3.29, and how many block sizes there are, each twice the next.
_SMOOTHNESS, _LEVELS = 1.2, 3
_SMALLEST_WINDOW = 15
_MAX_CYCLES = 30


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The darker class as a `mask`, and how many labels each cycle changed."""

    mask: np.ndarray
    converged: bool
    history: np.ndarray


def segment(image: ArrayLike, *, cell: tuple[int, int] = (1, 1), smallest: int = 1) -> Segmentation:
    """Split an image into a dark and a bright class, by the MAP rule of Nguyen 3.29.

    The labels minimise Σ (y - μ)² / 2σ² + β × (the number of unlike pairs among eight neighbours), with
    β = 1.2. Each class has a mean μ that varies slowly over the image. Means and labels are updated in
    turn, from coarse blocks to fine ones, starting from k-means. The classes share one variance,
    because the logarithm of speckle has the same at any brightness.

    Parameters
    ----------
    image : (axial, lateral) array
        With additive noise, such as the logarithm of an envelope. Its gain and offset do not matter.
    cell : (rows, columns)
        The finest blocks. Make them about one speckle, so that neighbours are independent.
    smallest : int
        A dark region of fewer blocks than this is made bright at the end, which Pappas does not do.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(40, 40))
    >>> image[:, :16] -= 6
    >>> float(segment(image).mask.mean())
    0.4
    """
    values = finite_array("the image", image)
    if values.ndim != 2 or np.iscomplexobj(values):
        raise ValueError(f"the image must be real and (axial, lateral), not {values.dtype} {values.shape}")
    if min(cell) < 1:
        raise ValueError(f"a cell is at least one pixel each way, not {cell}")
    pyramid = [_block_means(values, cell).astype(float)]
    while len(pyramid) < _LEVELS and min(pyramid[-1].shape) >= 8:
        pyramid.append(_block_means(pyramid[-1], (2, 2)))

    dark, history = _two_means(pyramid[-1]), []
    for blocks in reversed(pyramid):
        if dark.shape != blocks.shape:
            dark = _enlarge(dark, (2, 2), blocks.shape)
        window = max(blocks.shape) if blocks is pyramid[-1] else 2 * _SMALLEST_WINDOW
        for _ in range(_MAX_CYCLES):
            window = max(window // 2, _SMALLEST_WINDOW)
            history.append(_relabel(dark, _evidence_for_dark(blocks, dark, window), _SMOOTHNESS))
            # A few labels can flip for ever as the means follow them, so a few moves count as none.
            settled = window == _SMALLEST_WINDOW and history[-1] <= min(blocks.shape) / 10
            if settled:
                break
    if smallest > 1:
        regions = ndimage.label(dark, np.ones((3, 3)), np.intp)[0]
        dark &= (np.bincount(regions.ravel()) >= smallest)[regions]
    return Segmentation(_enlarge(dark, cell, values.shape), settled, np.array(history))


def _block_means(image: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    rows, columns = block
    if image.shape[0] % rows or image.shape[1] % columns:
        image = np.pad(image, [(0, -image.shape[0] % rows), (0, -image.shape[1] % columns)], "symmetric")
    # For blocks this small, adding slices is quicker than a mean over short axes.
    bands = reduce(np.add, (image[i::rows] for i in range(rows)))
    return reduce(np.add, (bands[:, j::columns] for j in range(columns))) / (rows * columns)


def _enlarge(labels: np.ndarray, block: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    return labels.repeat(block[1], 1)[:, : shape[1]].repeat(block[0], 0)[: shape[0]]


def _two_means(values: np.ndarray) -> np.ndarray:
    """The lower class of k-means, which in one dimension is the split with most variance between classes."""
    ordered, below = np.sort(values, axis=None), np.arange(1, values.size + 1)
    between = np.cumsum(ordered - ordered.mean()) ** 2 / (below * np.maximum(values.size - below, 1))
    return values < ordered[min(between.argmax() + 1, values.size - 1)]


def _evidence_for_dark(values: np.ndarray, dark: np.ndarray, window: int) -> np.ndarray:
    """The log-likelihood ratio of the two classes at each site, from their means in a sliding window."""
    evidence = np.zeros_like(values)
    if 0 < np.count_nonzero(dark) < dark.size:
        sums = np.zeros((values.shape[0] + 1, values.shape[1] + 1, 3))
        variance = _compare_with_means(values, dark, window, sums, evidence)
        evidence /= 2 * max(variance, 1e-12 * np.abs(evidence).max(), 1e-300)
    return evidence


@numba.njit(cache=True, error_model="numpy")
def _compare_with_means(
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
def _relabel(dark: np.ndarray, evidence: np.ndarray, smoothness: float) -> int:
    """Iterated conditional modes, in place, until no label moves. Returns the number of moves."""
    rows, columns = dark.shape
    # Dark is 1 and bright is -1. The border of zeros has no vote.
    labels = np.zeros((rows + 2, columns + 2), np.int8)
    for i in range(rows):
        for j in range(columns):
            labels[i + 1, j + 1] = 2 * dark[i, j] - 1
    moves, before = 0, -1
    while moves != before:
        before = moves
        for i in range(rows):
            for j in range(columns):
                own = labels[i + 1, j + 1]
                votes = -own
                for k in range(9):
                    votes += labels[i + k // 3, j + k % 3]
                if own * (evidence[i, j] + smoothness * votes) < 0:
                    labels[i + 1, j + 1], dark[i, j] = -own, own < 0
                    moves += 1
    return moves
