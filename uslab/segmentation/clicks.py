"""Checking a user's clicks, and finding which of six is the one on the endocardium."""

import numpy as np

from uslab.frame import finite_array
from uslab.segmentation import ring
from uslab.segmentation.evidence import Settings
from uslab.segmentation.radial import search_wall

_SLIP = 2.0  # px: the standard deviation of a sloppy click
_WALL = 0.32, 0.1  # a wall's usual thickness over the radius, and the standard deviation of that
_OVALS = np.array([0.04, 0.15])[:, None, None]  # the second harmonic of a round and of an elongated heart
_EVENNESS = 4  # how much five clicks are expected to be evenly spread: a Dirichlet law of their gaps
_DOUBT, _CLEAR, _SURE = -1.0, 1.0, 4.5  # log-odds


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
    if len(set(map(tuple, points.tolist()))) < len(points):
        raise ValueError("a point is repeated; the six points must be distinct")
    return points.astype(float)


def endocardial_click(image: np.ndarray, points: np.ndarray, settings: Settings) -> int:
    """Which of six points is on the endocardium: the last, unless another clearly is.

    The points' own layout usually settles it. Otherwise the image is asked too. If the last is surely on the
    epicardium and no other stands out, this raises ValueError.
    """
    center, radius = ring.fit_circle(points)
    rows, columns = (points - center).T
    distances, angles = np.hypot(rows, columns), np.arctan2(columns, rows)
    odds = _depth_odds(distances / radius - 1, angles, _SLIP / radius) + _spread_odds(angles)
    if odds[:5].max() - odds[5] < _DOUBT:
        return 5

    likeliest = points[np.argsort(odds)]
    wall = search_wall(image, likeliest, settings, click_error=max(_SLIP, 0.1 * radius))
    rows, columns = (points - wall.center).T
    on_rays = (np.interp(np.arctan2(columns, rows), ring.ANGLES, r, period=2 * np.pi) for r in wall.radii)
    inner, outer = ((np.hypot(rows, columns) - border) ** 2 for border in on_rays)
    seen = (outer - inner) / (2 * (_SLIP**2 + (0.05 * radius) ** 2))
    seen[5] = np.logaddexp(seen[5], -1)  # the last may have missed the endocardium altogether
    odds += wall.trust * seen

    second, best = np.argsort(odds)[-2:]
    # Without the image, six points on an oval epicardium can look much like five and one inside it.
    if odds[best] - odds[5] < np.interp(wall.trust, (0, 1), (_SURE, _CLEAR)):
        return 5
    if odds[best] - odds[5] > _SURE and odds[best] - odds[second] < _CLEAR:
        raise ValueError(
            f"the points are out of order: the last is on the epicardium, and point {best + 1} or "
            f"{second + 1} on the endocardium; give five on the epicardium and then one on the endocardium"
        )
    return int(best)


def _depth_odds(heights: np.ndarray, angles: np.ndarray, slip: float) -> np.ndarray:
    """The log-likelihood that each point lies one wall inside a smooth curve through the other five.

    The curve's `heights` over a circle are a Gaussian process in angle. So the rows of its precision matrix
    give each point's depth below the curve of the others, and the variance of that depth.
    """
    turn = angles[:, None] - angles
    covariance = 0.09 * (1 + np.cos(turn)) + 4e-4 * np.cos(3 * turn) + (slip**2 + 2e-4) * np.eye(6)
    covariance = covariance + _OVALS**2 * np.cos(2 * turn) + 2 * _OVALS**4 * np.cos(4 * turn)
    precision = np.linalg.inv(covariance)
    pull, sharpness = precision @ heights, precision.diagonal(axis1=1, axis2=2)
    on_one_curve = ((np.log(np.linalg.det(precision)) - pull @ heights) / 2 + np.log([0.8, 0.2]))[:, None]
    variance = 1 / sharpness + _WALL[1] ** 2
    misfit = (pull / sharpness + _WALL[0]) ** 2 / variance + np.log(variance * sharpness)
    odds = (pull**2 / sharpness - misfit) / 2
    odds[:, 5] = np.logaddexp(odds[:, 5], -1)  # the last may be on the epicardium too
    return np.logaddexp(*(on_one_curve + odds))


def _spread_odds(angles: np.ndarray) -> np.ndarray:
    """The log-likelihood of the gaps between the other five points, when each is left out."""
    turn = (angles[:, None] - angles) % (2 * np.pi) + 7 * np.eye(6)
    before, after = turn.min(axis=1), turn.min(axis=0)
    return _EVENNESS * np.log((before + after + 0.1) / ((before + 0.1) * (after + 0.1)))
