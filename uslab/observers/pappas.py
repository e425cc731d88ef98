"""Pappas's adaptive clustering, which Nguyen (section 3.4) uses to find the lesion.

T. N. Pappas, "An adaptive clustering algorithm for image segmentation", IEEE Trans. Signal Processing
40(4), 1992.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.filters import threshold_otsu

from uslab.frame import finite_array

_SMALLEST_WINDOW = 15
_MAX_CYCLES = 30


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The darker class as a `mask`, and how many labels each cycle changed."""

    mask: np.ndarray
    converged: bool
    history: np.ndarray


def segment(
    image: ArrayLike, *, cell: tuple[int, int] = (1, 1), smoothness: float = 1.2, levels: int = 3
) -> Segmentation:
    """Split an image into a dark and a bright class, by the MAP rule of Nguyen 3.29.

    The labels minimise Σ (y - μ)² / 2σ² + `smoothness` × (the number of unlike pairs among eight
    neighbours). Each class has a mean μ that varies slowly over the image. Means and labels are updated in
    turn, from coarse blocks to fine ones, starting from k-means. The classes share one variance,
    because the logarithm of speckle has the same at any brightness.

    Parameters
    ----------
    image : (axial, lateral) array
        With additive noise, such as the logarithm of an envelope. Its gain and offset do not matter.
    cell : (rows, columns)
        The finest blocks. Make them about one speckle, so that neighbours are independent.
    levels : int
        How many block sizes, each twice the next.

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
    if min(*cell, levels) < 1 or not smoothness >= 0:
        raise ValueError("cell and levels must be at least 1, and smoothness at least 0")
    pyramid = [_block_means(values, cell).astype(float)]
    while len(pyramid) < levels and min(pyramid[-1].shape) >= 8:
        pyramid.append(_block_means(pyramid[-1], (2, 2)))

    dark, history = _two_means(pyramid[-1]), []
    for blocks in reversed(pyramid):
        if dark.shape != blocks.shape:
            dark = _enlarge(dark, (2, 2), blocks.shape)
        window = max(blocks.shape) if blocks is pyramid[-1] else 2 * _SMALLEST_WINDOW
        for _ in range(_MAX_CYCLES):
            window = max(window // 2, _SMALLEST_WINDOW)
            history.append(_relabel(dark, _evidence_for_dark(blocks, dark, window), float(smoothness)))
            # A few labels can flip for ever as the means follow them, so a few moves count as none.
            settled = window == _SMALLEST_WINDOW and history[-1] <= min(blocks.shape) / 10
            if settled:
                break
    return Segmentation(_enlarge(dark, cell, values.shape), settled, np.array(history))


def _block_means(image: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    for axis, step in enumerate(block):
        starts = np.arange(0, image.shape[axis], step)
        counts = np.diff(starts, append=image.shape[axis])
        image = np.add.reduceat(image, starts, axis) / np.expand_dims(counts, 1 - axis)
    return image


def _enlarge(labels: np.ndarray, block: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    return labels.repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]].copy()


def _two_means(values: np.ndarray) -> np.ndarray:
    # In one dimension, Otsu's threshold is the best that k-means can reach.
    return values < threshold_otsu(values.ravel())


def _evidence_for_dark(values: np.ndarray, dark: np.ndarray, window: int) -> np.ndarray:
    """The log-likelihood ratio of the two classes at each site, from their means in a sliding window."""
    if dark.all() or not dark.any():
        return np.zeros_like(values)
    means = []
    for members in (dark, ~dark):
        total, share = ndimage.uniform_filter(np.stack([values * members, members]), window, axes=(1, 2))
        # Where a window holds few members, their mean over the image takes over.
        means.append((total + values[members].mean() / window) / (share + 1 / window))
    to_dark, to_bright = (values - means[0]) ** 2, (values - means[1]) ** 2
    variance = max(np.where(dark, to_dark, to_bright).mean(), 1e-12 * values.var())
    return (to_bright - to_dark) / (2 * variance)


@numba.njit(cache=True)
def _relabel(dark: np.ndarray, evidence: np.ndarray, smoothness: float) -> int:
    """Iterated conditional modes, in place, until no label moves. Returns the number of moves."""
    rows, columns = dark.shape
    moves, before = 0, -1
    while moves != before:
        before = moves
        for i in range(rows):
            for j in range(columns):
                votes = -1 if dark[i, j] else 1  # cancels the site's own vote below
                for k in range(max(i - 1, 0), min(i + 2, rows)):
                    for m in range(max(j - 1, 0), min(j + 2, columns)):
                        votes += 1 if dark[k, m] else -1
                gain = evidence[i, j] + smoothness * votes
                if gain != 0 and (gain > 0) != dark[i, j]:
                    dark[i, j] = gain > 0
                    moves += 1
    return moves
