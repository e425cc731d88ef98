"""A wall as two radii at each angle about a centre, which makes it one closed ring by construction."""

import numpy as np
from scipy import ndimage

RAYS = 64
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
THINNEST = 1.5  # px


def directions(angles: np.ndarray) -> np.ndarray:
    """(n, 2) unit vectors; angle 0 points down the rows and π/2 along the columns."""
    return np.column_stack([np.cos(angles), np.sin(angles)])


def radii_about(center: np.ndarray, contour: np.ndarray, angles: np.ndarray = ANGLES) -> np.ndarray:
    """How far a contour that winds once around `center` lies from it at each angle."""
    rows, columns = (contour - center).T
    return np.interp(angles, np.arctan2(columns, rows), np.hypot(rows, columns), period=2 * np.pi)


def apart(radii: np.ndarray) -> np.ndarray:
    """(2, rays) inner and outer radii, moved outwards where the cavity or the wall would vanish."""
    inner = np.maximum(radii[0], THINNEST)
    return np.stack([inner, np.maximum(radii[1], inner + THINNEST)])


def contours(center: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(2, RAYS, 2) inner and outer contours from (2, RAYS) radii, which are kept `apart`."""
    return center + apart(radii)[..., None] * directions(ANGLES)


def fit_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and radius of the algebraic least-squares circle through (n, 2) points."""
    center = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(axis=1))[0][
        :2
    ]
    return center, float(np.hypot(*(points - center).T).mean())


def sample_rays(image: np.ndarray, center: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The image at (rays, n) distances from `center`, along evenly spread rays. It is NaN off the image."""
    outward = directions(np.linspace(0, 2 * np.pi, len(radii), endpoint=False))
    where = center[:, None, None] + outward.T[..., None] * radii
    return ndimage.map_coordinates(image, where, order=1, cval=np.nan)


def fill(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres a closed contour encloses.

    A scan-line fill: ``skimage.draw.polygon`` gives the same, but alone takes longer than the radial method.
    """
    (row, column), (next_row, next_column) = contour.T, np.roll(contour, -1, axis=0).T
    lines = np.arange(shape[0])[:, None]
    line, edge = np.nonzero((row <= lines) != (next_row <= lines))
    crossing = column[edge] + (line - row[edge]) * (next_column - column)[edge] / (next_row - row)[edge]
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (line, np.clip(np.ceil(crossing), 0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def wall_mask(endocardium: np.ndarray, epicardium: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels between two contours. One pixel of wall is kept all round the cavity, so the ring closes."""
    both = np.concatenate([endocardium, epicardium])
    corner, end = np.clip([both.min(axis=0) - 2, both.max(axis=0) + 3], 0, shape).astype(int)
    blood, whole = (fill(contour - corner, tuple(end - corner)) for contour in (endocardium, epicardium))
    blood[[0, -1]] = blood[:, [0, -1]] = False
    lining = blood
    for axis in (0, 1):
        lining = lining | np.roll(lining, 1, axis) | np.roll(lining, -1, axis)
    mask = np.zeros(shape, bool)
    mask[corner[0] : end[0], corner[1] : end[1]] = (whole | lining) & ~blood
    return mask


def ring_of_level_set(phi: np.ndarray, endocardium: np.ndarray, epicardium: np.ndarray) -> np.ndarray:
    """The smooth ring, as `contours`, that follows the region φ < 0 which grew from the given contours.

    Each ray keeps the stretch of wall nearest to the starting one, which drops islands. Rays that meet
    no wall keep the start, which mends gaps.
    """
    center = endocardium.mean(axis=0)
    radii = np.stack([radii_about(center, contour) for contour in (endocardium, epicardium)])
    step = 0.25
    distance = np.arange(0, 2 * radii.max(), step)
    wall = sample_rays(phi, center, np.tile(distance, (RAYS, 1))) < 0
    stretch = np.cumsum(np.diff(wall, axis=1, prepend=False), axis=1)
    nearest = np.where(wall, np.abs(distance - radii.mean(axis=0)[:, None]), np.inf).argmin(axis=1)
    kept = wall & (stretch == stretch[np.arange(RAYS), nearest, None])
    inner = (kept.argmax(axis=1) - 0.5) * step
    found = np.where(kept.any(axis=1), [inner, inner + kept.sum(axis=1) * step], radii)
    found = ndimage.median_filter(found, (1, 5), mode="wrap")
    return contours(center, ndimage.gaussian_filter1d(found, 1.5, mode="wrap"))
