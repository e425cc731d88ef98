"""Dice coefficient, Hausdorff distance and root mean square distance (Alessandrini 8.22 to 8.24)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import find_contours

from uslab.frame import bounding_box, check_spacing, finite_array


@dataclass(frozen=True)
class Score:
    """How well a region matches its reference. Distances are in the units of the spacing, or in pixels.

    `endocardium` and `epicardium` score each filled border alone, when they are first read. They are None
    unless both regions are one closed ring.
    """

    dice: float
    hausdorff: float
    rmsd: float
    _masks: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)
    _spacing: Any = field(default=None, repr=False, compare=False)

    @cached_property
    def endocardium(self) -> "Score | None":
        """The score of the two cavities."""
        return score(self._cavities[0], self._cavities[1], self._spacing) if self._cavities else None

    @cached_property
    def epicardium(self) -> "Score | None":
        """The score of the two rings with their cavities filled."""
        filled = [wall | hole for wall, hole in zip(self._masks, self._cavities, strict=False)]
        return score(filled[0], filled[1], self._spacing) if filled else None

    @cached_property
    def _cavities(self) -> list[np.ndarray]:
        holes = [hole for hole in map(cavity, self._masks) if hole is not None]
        return holes if len(holes) == 2 else []


def score(mask: np.ndarray, reference: np.ndarray, spacing: tuple[float, float] | None = None) -> Score:
    """Compare a region with its reference, by Alessandrini's eqs. 8.22 to 8.24.

    Dice is 2 |A ∩ B| / (|A| + |B|), in pixels. With d the distance from a point of one border to the other
    border, the Hausdorff distance is the largest d, and the RMSD is the root mean square of d along a border,
    averaged over the two. Borders run half-way between the pixels inside and those outside.

    Parameters
    ----------
    mask, reference : 2-D arrays of one shape
        Each with a single non-zero value.
    spacing : (row, column), optional
        The size of a pixel, which gives the distances its unit: a frame's spacing gives metres.

    Returns
    -------
    Score
        An empty `mask` has Dice 0 and infinite distances.

    Examples
    --------
    >>> reference = np.zeros((20, 30), bool)
    >>> reference[5:15, 5:25] = True
    >>> result = score(np.roll(reference, 2, axis=0), reference, spacing=(0.5, 1.0))
    >>> result.dice, result.hausdorff
    (0.8, 1.0)
    """
    mask, reference = _binary("mask", mask), _binary("reference", reference)
    if mask.shape != reference.shape:
        raise ValueError(f"the mask has shape {mask.shape} but the reference has {reference.shape}")
    step = np.array(check_spacing(1 if spacing is None else spacing))
    if not reference.any():
        raise ValueError("the reference is empty")
    if not mask.any():
        return Score(0.0, np.inf, np.inf)
    box = bounding_box(mask | reference)
    mask, reference = mask[box], reference[box]
    dice = 2 * (mask & reference).sum() / (mask.sum() + reference.sum())
    ours = [contour * step for contour in outlines(mask)]
    theirs = [contour * step for contour in outlines(reference)]
    largest, typical = _distances(ours, theirs)
    largest_back, typical_back = _distances(theirs, ours)
    hausdorff = max(largest, largest_back)
    rmsd = (typical + typical_back) / 2
    return Score(float(dice), hausdorff, rmsd, (mask, reference), step)


def _distances(contours: list[np.ndarray], others: list[np.ndarray]) -> tuple[float, float]:
    """The largest distance from one border to another, and the root mean square along its length."""
    points = np.concatenate(contours)
    distance = distance_to(others, points)
    # Each point stands for half of the segment on either side of it.
    length = sum(np.hypot(*(_rolled(contours, shift) - points).T) for shift in (-1, 1))
    return float(distance.max()), float(np.sqrt(np.average(distance**2, weights=length)))


def _rolled(contours: list[np.ndarray], shift: int) -> np.ndarray:
    return np.concatenate([np.roll(contour, shift, axis=0) for contour in contours])


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The closed sub-pixel contours of a mask, from the top down, so a ring's outer one is first.

    Examples
    --------
    >>> sorted(outlines(np.ones((1, 1), bool))[0].tolist())
    [[-0.5, 0.0], [0.0, -0.5], [0.0, 0.5], [0.5, 0.0]]
    """
    return [contour[:-1] - 1 for contour in find_contours(np.pad(mask, 1), 0.5, fully_connected="high")]


def cavity(mask: np.ndarray) -> np.ndarray | None:
    """The hole in a mask that is one closed ring, and None for any other mask."""
    box = bounding_box(mask)
    background, count = ndimage.label(~np.pad(mask[box], 1))
    if count != 2 or ndimage.label(mask[box], np.ones((3, 3)))[1] != 1:
        return None
    hole = np.zeros(mask.shape, bool)
    hole[box] = background[1:-1, 1:-1] == 2
    return hole


def distance_to(contours: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """How far each of (n, 2) points is from the nearest of some closed, finely sampled contours.

    Parameters
    ----------
    contours : list of (m, 2) arrays
        The first point of each is not repeated.
    points : (n, 2) array

    Returns
    -------
    (n,) array
        In the unit of the coordinates.

    Examples
    --------
    >>> distance_to([np.array([(0.0, 0), (0, 4), (4, 4), (4, 0)])], np.array([(1, 2), (7, 8)]))
    array([1., 5.])
    """
    starts = np.concatenate(contours)
    edges = _rolled(contours, -1) - starts
    points = np.asarray(points, float)
    # Project each point on the few segments whose middles are nearest.
    _, near = KDTree(starts + edges / 2).query(points, k=min(4, len(starts)))
    offset = points[:, None] - starts[near]
    edge = edges[near]
    along = np.vecdot(offset, edge) / np.maximum(np.vecdot(edge, edge), 1e-300)
    miss = offset - along.clip(0, 1)[..., None] * edge
    return np.sqrt(np.vecdot(miss, miss).min(axis=1))


def _binary(name: str, values: np.ndarray) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 2:
        raise ValueError(f"the {name} must be a 2-D array, not shape {array.shape}")
    if array.dtype != bool and len(np.unique(finite_array(name, array)[array != 0])) > 1:
        raise ValueError(f"the {name} holds several labels or grey levels; pick one, as in labels == 2")
    return array.astype(bool, copy=False)
