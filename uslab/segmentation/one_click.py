"""The wall from one click in the cavity."""

import numpy as np

from uslab.segmentation import ring
from uslab.segmentation.evidence import SETTINGS, Settings, smoothed_patch
from uslab.segmentation.radial import RadialWall, search_around
from uslab.segmentation.start import Start

# The image's blur in samples, the share of the contrast that ends a ray, the pixels of cavity that
# trabeculae and the blur hide, and the wall's thickness over the cavity's radius.
_CAVITY = {"echo": (3.0, 0.16, 2, 0.45), "mri": (0.7, 0.4, 2, 0.3), "photo": (1.5, 0.3, 0, 0.5)}


def search_cavity(
    image: np.ndarray, click: np.ndarray, modality: str, settings: Settings
) -> tuple[Start, RadialWall]:
    """The circles first guessed around a click on a prepared image, and the radial method's wall from them.

    With no clicks on the borders to fall back on, an image that is not wholly believed raises ValueError.
    """
    center, radii = _guess_circles(image, click, modality)
    inner, outer = ring.contours(center, radii[:, None])
    start = Start(inner, outer, ring.wall_mask(inner, outer, image.shape), click[None])
    # The first search corrects the guess of the heart's size, which sets the scale of the second.
    wall = search_around(image, center, radii, settings)
    (center, small), (_, large) = map(ring.fit_circle, ring.contours(wall.center, wall.radii))
    center = center.clip(0, np.subtract(image.shape, 1))
    wall = search_around(image, center, np.array([small, max(large + 1, small + 4)]), settings)
    if wall.trust < 1:
        raise ValueError(
            "the cavity's border is too faint for one click; give six points: "
            "five on the epicardium, then one on the endocardium"
        )
    return start, wall


def _guess_circles(image: np.ndarray, click: np.ndarray, modality: str) -> tuple[np.ndarray, np.ndarray]:
    """The centre and two radii of a circular wall around one click in the cavity of a prepared image.

    Each ray ends where it first leaves the grey level of the blood. The inner circle is fitted to those
    ends, and the outer one is a guess at a usual thickness.
    """
    blur, departure, hidden, wall = _CAVITY[modality]
    step, outward = max(min(image.shape) / 400, 0.75), ring.OUTWARD[::2]
    distance = np.arange(0, min(image.shape) / 2.2, step)
    patch, on_patch = smoothed_patch(image, click, distance[-1], SETTINGS[modality].gamma, blur * step)
    center, radius = click, 8 * step
    for _ in range(3):
        profiles = ring.sample_rays(patch, center + on_patch - click, distance, outward)
        blood = _quantile(profiles[:, distance <= 0.6 * radius], 0.8 if modality == "mri" else 0.5)
        change = np.where(np.isnan(profiles), 0, profiles - blood)
        change = {"mri": np.negative, "echo": np.positive, "photo": np.abs}[modality](change)
        beyond = change > max(departure * _quantile(change.max(axis=1), 0.5), 1e-5 * blood)
        # A click on a papillary muscle starts outside the blood: look for a step out of it.
        leaves = beyond[:, 1:] & ~beyond[:, :-1]
        ends = (center + (leaves.argmax(axis=1) + 0.5)[:, None] * step * outward)[leaves.any(axis=1)]
        if len(ends) < len(outward) / 4:
            raise ValueError("no border surrounds the click; click inside the cavity, or give six points")
        middle = center
        for _ in range(3):
            reach = np.hypot(*(ends - middle).T)
            miss = np.abs(reach - _quantile(reach, 0.5))
            middle, radius = ring.fit_circle(ends[miss <= _quantile(miss, 0.7)])
        center, radius = middle.clip(0, np.subtract(image.shape, 1)), min(max(radius, 3), distance[-1])
    return center, radius + hidden + np.array([0, max(wall * radius, 8)])


def _quantile(values: np.ndarray, share: float) -> float:
    """Of the values that are not NaN, without interpolation, which makes `numpy.quantile` far slower."""
    ordered = np.sort(values[~np.isnan(values)])
    return ordered[int(share * (len(ordered) - 1))] if len(ordered) else np.nan
