"""Checks of a user's clicks, and which of six is on the endocardium."""

import numpy as np
from scipy.special import gammaln

from uslab.frame import finite_array
from uslab.segmentation import ring
from uslab.segmentation._evidence import Appearance
from uslab.segmentation._view import Source
from uslab.segmentation.radial import search_wall
from uslab.segmentation.start import check_spread

# Lengths are fractions of the heart's radius. Each list gives (value, how often it holds).
_WALL = 0.32  # a wall's usual thickness
_WALL_SPREAD = 0.12  # the standard deviation of that
_OVALS = [(0.04, 0.8), (0.15, 0.2)]  # the second harmonic of a round and of an elongated heart
_SLIPS = [(1.0, 0.8), (2.5, 0.2)]  # a careful and a sloppy hand, in units of the usual click error
_EVENNESS = [(3, 0.3), (20, 0.4), (120, 0.3)]  # the Dirichlet law of the gaps between five clicks
_FREE = 0.3  # the deviation of the heart's size and centre, which are left almost free
_RIPPLE = 0.02  # the deviation of the third harmonic, and of the border about its series
_MISSED = 0.1  # how often the endocardial click lands no deeper than the epicardium
_CLEAR, _SURE = 1.0, 4.0  # log-odds of one point over another
_SAME_WALL = 0.93  # the Dice coefficient from which a doubt about the order no longer matters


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


def circle_of(points: np.ndarray, source: Source) -> tuple[np.ndarray, float]:
    """The centre and the radius in square pixels of the circle through six points, in any order."""
    square = points * source.aspect
    check_spread(square)
    center, radius = ring.fit_circle(square)
    center = center / source.aspect
    if (center < source.box[0]).any() or (center > source.box[1]).any():
        raise ValueError("the points surround nothing in the image; spread them around the epicardium")
    return center, radius


def endocardial_click(image: np.ndarray, points: np.ndarray, appearance: Appearance) -> int:
    """Which of six points is on the endocardium: the last, unless another is likelier.

    Their layout usually settles it, and otherwise the image is asked too. If that leaves two readings that
    give different walls, this raises ValueError.
    """
    center, radius = ring.fit_circle(points)
    distances, angles = ring.polar(center, points)
    odds = _depth_odds(distances / radius - 1, angles, appearance.click_error) + _spread_odds(angles)
    if odds[5] - odds[:5].max() > _SURE:
        return 5
    odds += _image_odds(image, points, odds, appearance)
    second, best = np.argsort(odds)[-2:]
    if odds[best] - odds[5] < _CLEAR:
        return 5

    rival = 5 if odds[best] - odds[5] < _SURE else second if odds[best] - odds[second] < _CLEAR else None
    if rival is not None and _overlap(image, points, best, rival, appearance) < _SAME_WALL:
        raise ValueError(
            f"the points may be out of order: point {best + 1} or {rival + 1} could be the one on the "
            "endocardium; spread five evenly around the epicardium, and then give one on the endocardium"
        )
    return int(best)


def in_order(points: np.ndarray, inner_click: int) -> np.ndarray:
    """Six points with the endocardial one last."""
    return np.vstack([np.delete(points, inner_click, axis=0), points[inner_click]])


def _overlap(image: np.ndarray, points: np.ndarray, first: int, second: int, appearance: Appearance) -> float:
    """The Dice coefficient of the walls that follow from taking either point as the endocardial one."""
    masks = []
    for inner_click in (first, second):
        error = appearance.click_error * appearance.radius
        wall = search_wall(image, in_order(points, inner_click), appearance, error)
        inner, outer = ring.contours(wall.center, wall.radii)
        masks.append(ring.wall_mask(inner, outer, image.shape))
    return 2 * (masks[0] & masks[1]).sum() / max(masks[0].sum() + masks[1].sum(), 1)


def _depth_odds(heights: np.ndarray, angles: np.ndarray, click_error: float) -> np.ndarray:
    """The log-likelihood that each point lies one wall inside a smooth curve through the other five.

    The points' `heights` over a circle are jointly Gaussian, with a covariance that is a Fourier series in
    the angle between them. The endocardial point has a lower mean and a larger variance.
    """
    turn = angles[:, None] - angles
    smooth = _FREE**2 * (1 + np.cos(turn)) + _RIPPLE**2 * (np.cos(3 * turn) + np.eye(6))
    candidates = np.eye(6)
    terms = []
    for oval, how_often in _OVALS:
        # An ellipse's fourth harmonic is about the square of its second.
        shape = smooth + oval**2 * np.cos(2 * turn) + 2 * oval**4 * np.cos(4 * turn)
        for slip, how_often_too in _SLIPS:
            covariance = shape + (slip * click_error) ** 2 * np.eye(6)
            deep = covariance + _WALL_SPREAD**2 * candidates[:, None] * candidates[..., None]
            inside = _log_normal(heights + _WALL * candidates, deep) + np.log(1 - _MISSED)
            missed = _log_normal(heights, covariance) + np.log(_MISSED)
            terms.append(np.log(how_often * how_often_too) + np.logaddexp(inside, missed))
    return np.logaddexp.reduce(terms)


def _log_normal(values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The log-density of a normal law of mean 0, but for a constant. Leading axes broadcast."""
    distance = np.vecdot(values, np.linalg.solve(covariance, values[..., None])[..., 0])
    return -(distance + np.linalg.slogdet(covariance).logabsdet) / 2


def _spread_odds(angles: np.ndarray) -> np.ndarray:
    """The log-likelihood of the gaps between the other five points, when each is left out."""
    others = np.sort([np.delete(angles, left_out) for left_out in range(6)])
    gaps = np.diff(others, append=others[:, :1] + 2 * np.pi) / (2 * np.pi)
    log_product = np.log(np.maximum(gaps, 0.01)).sum(axis=1)
    terms = [
        np.log(how_often) + gammaln(5 * evenness) - 5 * gammaln(evenness) + (evenness - 1) * log_product
        for evenness, how_often in _EVENNESS
    ]
    return np.logaddexp.reduce(terms)


def _image_odds(
    image: np.ndarray, points: np.ndarray, odds: np.ndarray, appearance: Appearance
) -> np.ndarray:
    """Search with the likeliest point last, and see which of the borders found each point is nearer."""
    error = 2 * appearance.click_error * appearance.radius
    wall = search_wall(image, points[np.argsort(odds)], appearance, error)
    distances, angles = ring.polar(wall.center, points)
    inner, outer = (np.interp(angles, ring.ANGLES, radii, period=2 * np.pi) for radii in wall.radii)
    nearer = ((distances - outer) ** 2 - (distances - inner) ** 2) / (2 * error**2)
    return wall.trust * np.logaddexp(nearer, np.log(_MISSED))
