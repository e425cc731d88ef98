"""A wall as two radii at each angle about a centre, which makes it one closed ring by construction."""

import numpy as np
from scipy import ndimage

RAYS = 64
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
THINNEST = 1.5  # px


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
    plane = points @ (1, 1j)
    mean = plane.sum() / len(plane)
    z = plane - mean
    # The normal equations of |z|² - 2 Re(z conj(center)) = constant, solved in closed form because one click
    # takes a dozen fits. The factor just over 1 keeps the centre finite for points on a line.
    power, square, skew = np.vdot(z, z).real, z @ z, np.vdot(z, z * z)
    center = (power * skew - square * skew.conjugate()) / (1.000000001 * power**2 - abs(square) ** 2 or 1)
    return np.array([(mean + center).real, (mean + center).imag]), float(np.abs(z - center).sum() / len(z))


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
    closed = np.concatenate([contour, contour[:1]])
    (row, column), (down, across) = contour.T, (closed[1:] - contour).T
    above = closed[:, 0] <= np.arange(shape[0])[:, None]
    line, edge = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), len(contour))
    crossing = np.ceil(column[edge] + (line - row[edge]) * across[edge] / down[edge]).clip(0, shape[1])
    # Each line crosses an even number of times, so in reading order the runs are outside and inside by turns.
    ends = np.sort(np.concatenate([[0, shape[0] * shape[1]], line * shape[1] + crossing.astype(int)]))
    return np.repeat(np.arange(len(ends) - 1) % 2 == 1, ends[1:] - ends[:-1]).reshape(shape)


def wall_mask(endocardium: np.ndarray, epicardium: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels between two contours. One pixel of wall is kept all round the cavity, so the ring closes."""
    blood = fill(endocardium, shape)
    blood[0] = blood[-1] = blood[:, 0] = blood[:, -1] = False
    # A quick dilation by 3 x 3: with its rim clear, the flattened image can be shifted without wrapping.
    lining = blood.flatten()
    for step in (1, shape[1]):
        lining[step:] |= lining[:-step]
        lining[:-step] |= lining[step:]
    return (fill(epicardium, shape) | lining.reshape(shape)) & ~blood


def ring_of_level_set(phi: np.ndarray, endocardium: np.ndarray, epicardium: np.ndarray) -> np.ndarray:
    """The smooth ring, as `contours`, that follows the region φ < 0 which grew from the given contours.

    Each ray keeps the stretch of wall nearest to the starting one, which drops islands. Rays that meet
    no wall keep the start, which mends gaps.
    """
    center = endocardium.mean(axis=0)
    radii = np.stack([radii_about(center, contour) for contour in (endocardium, epicardium)])
    step = 0.25
    distance = np.arange(0, 2 * radii.max(), step)
    wall = sample_rays(phi, center, distance) < 0
    stretch = np.cumsum(np.diff(wall, axis=1, prepend=False), axis=1)
    nearest = np.where(wall, np.abs(distance - radii.mean(axis=0)[:, None]), np.inf).argmin(axis=1)
    kept = wall & (stretch == stretch[np.arange(RAYS), nearest, None])
    inner = (kept.argmax(axis=1) - 0.5) * step
    found = np.where(kept.any(axis=1), [inner, inner + kept.sum(axis=1) * step], radii)
    found = ndimage.median_filter(found, (1, 5), mode="wrap")
    return contours(center, ndimage.gaussian_filter1d(found, 1.5, mode="wrap"))
