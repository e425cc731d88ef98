"""The six-point start of Alessandrini 8.2, and simulated clicks to study it with."""

from dataclasses import dataclass

import numpy as np

from uslab.frame import finite_array
from uslab.segmentation import ring
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.ring import wall_mask

_THINNEST_START = 2.0  # px


@dataclass(frozen=True, eq=False)
class Start:
    """A wall to start from: its two contours, (n, 2) in (row, column) pixels, and the pixels between."""

    endocardium: np.ndarray
    epicardium: np.ndarray
    mask: np.ndarray


def check_points(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return six points, or one, as an (n, 2) array, or raise a ValueError that says what is wrong."""
    points = np.atleast_2d(finite_array("points", points))
    if points.shape not in ((6, 2), (1, 2)) or np.iscomplexobj(points):
        raise ValueError(
            "points are (row, column) pairs: six (five on the epicardium, then one on the endocardium) "
            f"or one in the cavity, not an array of shape {points.shape}"
        )
    outside = ((points < -0.5) | (points > np.subtract(shape, 0.5))).any(axis=1)
    if outside.any():
        raise ValueError(
            f"point {outside.argmax() + 1}, {points[outside.argmax()].tolist()}, is outside the image of "
            f"{shape[0]} rows and {shape[1]} columns; points are (row, column), not (x, y)"
        )
    if len(np.unique(points, axis=0)) < len(points):
        raise ValueError("a point is repeated; the six points must be distinct")
    return points.astype(float)


def six_point_start(points: np.ndarray, shape: tuple[int, ...]) -> Start:
    """The ellipse through the first five points, and its concentric, similar copy through the sixth.

    A sixth point on or just outside the first ellipse leaves a wall of 2 px.

    Examples
    --------
    >>> points = [*Ellipse((30, 40), (20, 20)).contour(5), (30, 52)]
    >>> np.ptp(six_point_start(points, (61, 81)).endocardium, axis=0).round(1)
    array([24., 24.])
    """
    points = finite_array("points", points)
    if points.shape != (6, 2):
        raise ValueError(f"this start needs six (row, column) points, not an array of shape {points.shape}")
    outer = Ellipse.fit(points[:5])
    short, long = sorted(outer.axes)
    if np.divide(*np.linalg.svd(points[:5] - points[:5].mean(axis=0), compute_uv=False)) > 8:
        raise ValueError("the first five points are nearly collinear; spread them around the epicardium")
    if short < 2 * _THINNEST_START or long > 2 * max(shape):
        raise ValueError(
            f"the first five points give an ellipse of semi-axes {long:.1f} and {short:.1f} px, which cannot "
            "be a wall in this image; spread them around the epicardium"
        )
    if outer.distance(points[5]) > max(12, short / 2):
        raise ValueError("the sixth point is far outside the other five; it belongs on the endocardium")
    scale = np.hypot(*((points[5] - outer.center) @ outer.rotation.T / outer.axes))
    scale = np.clip(scale, ring.THINNEST / short, 1 - _THINNEST_START / short)
    epicardium = outer.contour()
    endocardium = outer.center + scale * (epicardium - outer.center)
    return Start(endocardium, epicardium, wall_mask(endocardium, epicardium, shape))


def simulate_clicks(
    endocardium: np.ndarray,
    epicardium: np.ndarray,
    shape: tuple[int, ...],
    *,
    rng: np.random.Generator,
    error: float = 3.0,
    count: int = 6,
) -> np.ndarray:
    """Clicks on known contours, each moved uniformly within a disc of `error` px (Alessandrini 8.6.3).

    Five lie on the epicardium, 72 degrees apart from a random angle, and the sixth on the endocardium at
    another. With ``count=1`` there is one, at the centre of the cavity. None leaves the image.
    """
    low, high = endocardium.min(axis=0), endocardium.max(axis=0)
    center = (low + high) / 2
    angles = 2 * np.pi * np.append(rng.random() + np.arange(5) / 5, rng.random())
    radii = np.append(
        ring.radii_about(center, epicardium, angles[:5]), ring.radii_about(center, endocardium, angles[5:])
    )
    points = center + radii[:, None] * ring.directions(angles) if count == 6 else center[None]
    return jitter(points, shape, rng=rng, error=error)


def jitter(points: np.ndarray, shape: tuple[int, ...], *, rng: np.random.Generator, error: float) -> np.ndarray:
    """Move each point uniformly within a disc of `error` px, and keep it in the image."""
    reach, turn = rng.random((2, len(points)))
    moves = error * np.sqrt(reach)[:, None] * ring.directions(2 * np.pi * turn)
    return np.clip(points + moves, 0, np.subtract(shape, 1))
