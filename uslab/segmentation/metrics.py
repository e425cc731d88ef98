"""Dice coefficient, Hausdorff distance and root mean square distance (Alessandrini 8.22 to 8.24)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import find_contours

from uslab.frame import finite_array


@dataclass(frozen=True)
class Score:
    """How well a region matches its reference. Distances are in the units of the spacing, or in pixels.

    `endocardium` and `epicardium` score each filled border alone. They are None unless both regions
    are one closed ring.
    """

    dice: float
    hausdorff: float
    rmsd: float
    endocardium: "Score | None" = None
    epicardium: "Score | None" = None


def score(mask: np.ndarray, reference: np.ndarray, spacing: tuple[float, float] | None = None) -> Score:
    """Compare two masks of one shape, each with a single non-zero value.

    Dice (8.24) counts pixels. The Hausdorff distance (8.23) and the RMSD (8.22) run between sub-pixel
    contours, half-way from the pixels inside to those outside. `spacing` is the size of a pixel,
    (row, column), and gives the distances its unit: a frame's spacing gives metres. An empty `mask`
    has Dice 0 and infinite distances.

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
    step = pixel_size(spacing)
    if not reference.any():
        raise ValueError("the reference is empty")
    if not mask.any():
        return Score(0.0, np.inf, np.inf)
    box = ndimage.find_objects((mask | reference).view(np.uint8))[0]
    pair = [np.pad(region[box], 1) for region in (mask, reference)]
    ours, theirs = ([contour * step for contour in outlines(region)] for region in pair)
    borders = []
    cavities = [cavity(region) for region in pair]
    if cavities[0] is not None and cavities[1] is not None:
        borders = [
            Score(_dice(cavities[0], cavities[1]), *_distances(ours[1:], theirs[1:])),
            Score(_dice(pair[0] | cavities[0], pair[1] | cavities[1]), *_distances(ours[:1], theirs[:1])),
        ]
    return Score(_dice(*pair), *_distances(ours, theirs), *borders)


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The closed sub-pixel contours of a mask, from the top down, so a ring's outer one is first."""
    return [contour[:-1] - 1 for contour in find_contours(np.pad(mask, 1), 0.5, fully_connected="high")]


def cavity(mask: np.ndarray) -> np.ndarray | None:
    """The hole in a mask that is one closed ring, and None for any other mask."""
    background, count = ndimage.label(~np.pad(mask, 1))
    is_ring = count == 2 and ndimage.label(mask, np.ones((3, 3)))[1] == 1
    return background[1:-1, 1:-1] == 2 if is_ring else None


def distance_to(contours: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """How far each of (n, 2) points is from the nearest of some closed, finely sampled contours."""
    corners = np.concatenate(contours)
    edges = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours]) - corners
    # Project each point on the few edges whose middles are nearest.
    near = KDTree(corners + edges / 2).query(points, k=min(4, len(corners)))[1]
    offset, edge = points[:, None] - corners[near], edges[near]
    along = np.clip(np.vecdot(offset, edge) / np.maximum(np.vecdot(edge, edge), 1e-300), 0, 1)
    return np.linalg.norm(offset - along[..., None] * edge, axis=-1).min(axis=1)


def pixel_size(spacing: Any) -> np.ndarray:
    """A checked (row, column) spacing; one pixel if it is None."""
    step = finite_array("spacing", 1.0 if spacing is None else spacing)
    if step.shape not in ((), (2,)) or step.min() <= 0:
        raise ValueError(f"spacing is a positive size of a pixel, (row, column), not {spacing!r}")
    return step


def _binary(name: str, values: np.ndarray) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 2:
        raise ValueError(f"the {name} must be a 2-D array, not shape {array.shape}")
    if array.dtype != bool and len(np.unique(finite_array(name, array)[array != 0])) > 1:
        raise ValueError(f"the {name} holds several labels or grey levels; pick one, as in labels == 2")
    return array != 0


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def _distances(first: list[np.ndarray], second: list[np.ndarray]) -> tuple[float, float]:
    """The Hausdorff distance and the RMSD between two sets of closed contours."""
    largest, typical = [], []
    for source, target in ((first, second), (second, first)):
        distance = distance_to(target, np.concatenate(source))
        arc = np.concatenate([np.hypot(*(np.roll(c, -1, axis=0) - np.roll(c, 1, axis=0)).T) for c in source])
        largest.append(distance.max())
        typical.append(np.sqrt(np.average(distance**2, weights=arc)))
    return float(max(largest)), float(np.mean(typical))
