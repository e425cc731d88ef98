"""A wall as two radii at each angle about a centre, which makes it one closed ring by construction."""

import numpy as np
from scipy import ndimage

from uslab.frame import bounding_box

RAYS = 64
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
THINNEST = 1.5  # px: a thinner wall, or a smaller cavity, may hold no pixel
_FINE_STEP = 0.25  # px between the samples of a level set along a ray


def directions(angles: np.ndarray) -> np.ndarray:
    """(n, 2) unit vectors; angle 0 points down the rows and π/2 along the columns."""
    return np.array([np.cos(angles), np.sin(angles)]).T


OUTWARD = directions(ANGLES)


def polar(center: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances and angles of (n, 2) points from `center`."""
    rows, columns = (points - center).T
    return np.hypot(rows, columns), np.arctan2(columns, rows)


def middle(contour: np.ndarray) -> np.ndarray:
    """The centre of the box round an (n, 2) contour, which does not depend on how its points are spread."""
    return (contour.min(axis=0) + contour.max(axis=0)) / 2


def radii_about(center: np.ndarray, contour: np.ndarray, angles: np.ndarray = ANGLES) -> np.ndarray:
    """How far a contour that winds once around `center` lies from it at each angle, in pixels.

    Examples
    --------
    >>> radii_about(np.zeros(2), OUTWARD * (10, 6), np.array([0, np.pi / 2]))
    array([10.,  6.])
    """
    distances, own_angles = polar(center, contour)
    return np.interp(angles, own_angles, distances, period=2 * np.pi)


def apart(radii: np.ndarray) -> np.ndarray:
    """(2, rays) inner and outer radii, moved outwards where the cavity or the wall would vanish."""
    inner = np.maximum(radii[0], THINNEST)
    return np.array([inner, np.maximum(radii[1], inner + THINNEST)])


def contours(center: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(2, RAYS, 2) inner and outer contours from (2, RAYS) radii, which are kept `apart`."""
    return center + apart(radii)[..., None] * OUTWARD


def fit_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and radius of the algebraic least-squares circle through (n, 2) points.

    Examples
    --------
    >>> center, radius = fit_circle(np.array([(0, 7), (5, 2), (10, 7)]))
    >>> center.round(6), round(radius, 6)
    (array([5., 7.]), 5.0)
    """
    mean = points.mean(axis=0)
    offsets = points - mean
    # |p|² = 2 p·c + constant is linear in the centre c. The constant drops out, since the offsets sum to 0.
    shift = np.linalg.lstsq(2 * offsets, (offsets**2).sum(axis=1))[0]
    return mean + shift, float(np.hypot(*(offsets - shift).T).mean())


def sample_rays(
    image: np.ndarray, center: np.ndarray, radii: np.ndarray, outward: np.ndarray = OUTWARD
) -> np.ndarray:
    """The image at (rays, n) distances from `center`, or (n,) on every ray. It is NaN off the image.

    Examples
    --------
    >>> sample_rays(np.indices((9, 9))[0] * 1.0, np.array([4, 4]), np.array([0, 2.5, 5]))[0]  # straight down
    array([4. , 6.5, nan])
    """
    where = center[:, None, None] + outward.T[..., None] * radii
    return ndimage.map_coordinates(image, where, order=1, cval=np.nan)


def fill(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres a closed contour encloses.

    A scan-line fill: ``skimage.draw.polygon`` gives the same, but alone takes longer than the radial method.
    """
    following = np.roll(contour, -1, axis=0)
    # Each edge crosses the lines from `first` up to `stop`.
    first, stop = np.ceil(np.sort([contour[:, 0], following[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
    edge = np.repeat(np.arange(len(contour)), stop - first)
    along = np.arange(len(edge)) - np.searchsorted(edge, edge)  # 0, 1, 2, ... along each edge
    line = first[edge] + along
    row, column = contour[edge].T
    down, across = (following - contour)[edge].T
    crossing = np.ceil(column + (line - row) * across / down).clip(0, shape[1]).astype(int)
    # Each line crosses an even number of times, so in reading order the runs are outside and inside by turns.
    ends = np.sort(np.r_[0, line * shape[1] + crossing, shape[0] * shape[1]])
    is_inside = np.arange(len(ends) - 1) % 2 == 1
    return np.repeat(is_inside, np.diff(ends)).reshape(shape)


def wall_mask(endocardium: np.ndarray, epicardium: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels between two contours. One pixel of wall is kept all round the cavity, so the ring closes."""
    blood = fill(endocardium, shape)
    blood[0] = blood[-1] = blood[:, 0] = blood[:, -1] = False
    lining = np.zeros(shape, bool)
    if blood.any():  # dilate only the box round the cavity, which is a small part of most images
        rows, columns = bounding_box(blood)
        box = np.s_[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
        lining[box] = ndimage.maximum_filter(blood[box], 3, mode="constant")
    return (fill(epicardium, shape) | lining) & ~blood


def ring_of_level_set(phi: np.ndarray, endocardium: np.ndarray, epicardium: np.ndarray) -> np.ndarray:
    """The smooth ring, as `contours`, that follows the region φ < 0 which grew from the given contours.

    Each ray keeps the stretch of wall nearest to the starting one, which drops islands. Rays that meet
    no wall keep the start, which mends gaps.
    """
    center = endocardium.mean(axis=0)
    radii = np.stack([radii_about(center, contour) for contour in (endocardium, epicardium)])
    distance = np.arange(0, 2 * radii.max(), _FINE_STEP)
    wall = sample_rays(phi, center, distance) < 0
    stretch = np.cumsum(np.diff(wall, axis=1, prepend=False), axis=1)  # numbers the runs along each ray
    from_start = np.abs(distance - radii.mean(axis=0)[:, None])
    nearest = np.where(wall, from_start, np.inf).argmin(axis=1)
    kept = wall & (stretch == stretch[np.arange(RAYS), nearest, None])
    inner = (kept.argmax(axis=1) - 0.5) * _FINE_STEP
    outer = inner + kept.sum(axis=1) * _FINE_STEP
    found = np.where(kept.any(axis=1), [inner, outer], radii)
    found = ndimage.median_filter(found, (1, 5), mode="wrap")  # drops a stray ray or two
    return contours(center, ndimage.gaussian_filter1d(found, 1.5, mode="wrap"))
