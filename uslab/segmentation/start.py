"""The six-point start of Alessandrini 8.2, and simulated clicks to study it with."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uslab.frame import finite_array
from uslab.segmentation import ring
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.ring import wall_mask

_THINNEST_START = 2.0  # px
_USUAL_WALL = 0.3  # over the epicardium's radius
_SLIP = 7.0  # px: the most that clicks on both borders, each a little off, take from a wall
# The image's power, its blur in samples, the share of the contrast that ends a ray, the pixels of cavity
# that trabeculae hide, and the wall's thickness over the cavity's radius.
_CAVITY = {
    "echo": (0.35, 3.0, 0.3, 0, 0.45),
    "mri": (1.0, 0.7, 0.4, 2, 0.3),
    "photo": (1.0, 1.5, 0.3, 0, 0.5),
}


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

    The wall is at least 2 px thick. See `place_sixth` for a sixth point on or just outside the first ellipse.

    Examples
    --------
    >>> points = [*Ellipse((30, 40), (20, 20)).contour(5), (30, 52)]
    >>> np.ptp(six_point_start(points, (61, 81)).endocardium, axis=0).round(1)
    array([24., 24.])
    """
    outer, sixth = place_sixth(points, shape)
    short = min(outer.axes)
    scale = np.clip(_scale(outer, sixth), ring.THINNEST / short, 1 - _THINNEST_START / short)
    epicardium = outer.contour()
    endocardium = outer.center + scale * (epicardium - outer.center)
    return Start(endocardium, epicardium, wall_mask(endocardium, epicardium, shape))


def place_sixth(points: np.ndarray, shape: tuple[int, ...]) -> tuple[Ellipse, np.ndarray]:
    """The ellipse through the first five points, and the sixth point as the methods should take it.

    On a small heart, a sixth point that leaves no wall means a thin one. Where no slip of the hand explains
    it, it is on the wrong border and says nothing of the thickness, so it moves in by a usual wall.
    """
    points = finite_array("points", points)
    if points.shape != (6, 2):
        raise ValueError(f"this start needs six (row, column) points, not an array of shape {points.shape}")
    along, across = np.linalg.svd(points[:5] - points[:5].mean(axis=0), compute_uv=False)
    if across <= along / 12:
        raise ValueError("the first five points are collinear, or nearly; spread them around the epicardium")
    center, radius = ring.fit_circle(points[:5])
    if ((center < 0) | (center > np.subtract(shape, 1))).any():
        raise ValueError(
            "the first five points surround nothing in the image; spread them around the epicardium"
        )
    if np.hypot(*(points[5] - center)) > np.hypot(*(points[:5] - center).T).max() + max(12, radius / 2):
        raise ValueError("the sixth point is far outside the other five; it belongs on the endocardium")
    outer = Ellipse.fit(points[:5])
    smallest = ring.THINNEST + _THINNEST_START
    if min(outer.axes) < smallest or max(outer.axes) > 4 * radius:
        # On a heart only a few pixels wide, a slip of the hand leaves a needle with no room for a cavity.
        outer = Ellipse((center[0], center[1]), (max(radius, smallest),) * 2)
    short, scale = min(outer.axes), _scale(outer, points[5])
    if short * (1 - scale) < min(_THINNEST_START, _USUAL_WALL * short - _SLIP):
        return outer, outer.center + (points[5] - outer.center) * (1 - _USUAL_WALL) / scale
    return outer, points[5]


def _scale(ellipse: Ellipse, point: np.ndarray) -> float:
    """The factor that scales an ellipse about its centre until it passes through a point."""
    return float(np.hypot(*((point - ellipse.center) @ ellipse.rotation.T / ellipse.axes)))


def find_cavity(image: np.ndarray, click: np.ndarray, modality: str) -> tuple[np.ndarray, np.ndarray]:
    """The centre and two radii of a circular wall around one click in the cavity of a prepared image.

    Each ray ends where it first leaves the grey level of the blood. The inner circle is fitted to those
    ends, and the outer one is a guess at a usual thickness.
    """
    gamma, blur, departure, hidden, wall = _CAVITY[modality]
    outward = ring.directions(ring.ANGLES[::2])
    step = max(min(image.shape) / 400, 0.75)
    distance = np.tile(np.arange(0, min(image.shape) / 2.2, step), (len(outward), 1))
    image = ndimage.gaussian_filter(image**gamma, blur * step, truncate=2.5)
    center, radius = click, 8 * step
    for _ in range(3):
        profiles = ring.sample_rays(image, center, distance)
        near = profiles[np.isfinite(profiles) & (distance <= 0.6 * radius)]
        change = profiles - np.quantile(near, 0.8 if modality == "mri" else 0.5)
        change = np.nan_to_num({"mri": -change, "echo": change, "photo": np.abs(change)}[modality])
        beyond = change > departure * np.median(change.max(axis=1))
        # A click on a papillary muscle starts outside the blood: look for a step out of it.
        leaves = (np.diff(beyond.astype(int), axis=1) > 0) & (change[:, 1:] > 1e-9)
        ends = (center + (leaves.argmax(axis=1) + 0.5)[:, None] * step * outward)[leaves.any(axis=1)]
        if len(ends) < len(outward) / 4:
            raise ValueError("no border surrounds the click; click inside the cavity, or give six points")
        middle = center
        for _ in range(3):
            reach = np.hypot(*(ends - middle).T)
            miss = np.abs(reach - np.median(reach))
            middle, radius = ring.fit_circle(ends[miss <= np.quantile(miss, 0.7)])
        center = np.clip(middle, 0, np.subtract(image.shape, 1))
        radius = float(np.clip(radius, 3, distance.max()))
    return center, radius + hidden + np.array([0, max(wall * radius, 8)])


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


def jitter(
    points: np.ndarray, shape: tuple[int, ...], *, rng: np.random.Generator, error: float
) -> np.ndarray:
    """Move each point uniformly within a disc of `error` px, and keep it in the image."""
    reach, turn = rng.random((2, len(points)))
    moves = error * np.sqrt(reach)[:, None] * ring.directions(2 * np.pi * turn)
    return np.clip(points + moves, 0, np.subtract(shape, 1))
