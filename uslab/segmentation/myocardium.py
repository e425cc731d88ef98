"""From a frame and a few clicks to the wall of the left ventricle."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from skimage.transform import resize

from uslab import imaging
from uslab.frame import KINDS, Frame, check_choice, check_frame
from uslab.segmentation import ring
from uslab.segmentation.start import check_points, six_point_start

MODALITIES = ("echo", "mri", "photo")
METHODS = ("radial", "level-set")
_DISPLAY_RANGE = 50.0  # dB from black to white, assumed for a scanner's grey levels
_WIDEST_HEART = 200  # px; a larger one is segmented on a smaller copy of the image


@dataclass(frozen=True, eq=False)
class Segmentation:
    """One closed ring on the frame's own grid.

    `mask` is the wall and `start` the wall from the points alone. `endocardium` and `epicardium` are (n, 2)
    closed contours in (row, column) pixels, with the first point not repeated. `band` is (2, n), from the
    radial method only: the standard deviation, in pixels along its ray, of each point of the two contours.
    `history` is the level set's, or how far each pass of the radial method moved the contours, in pixels.
    """

    mask: np.ndarray
    start: np.ndarray
    endocardium: np.ndarray
    epicardium: np.ndarray
    band: np.ndarray | None
    converged: bool
    history: Any


def prepare(frame: Frame, modality: str) -> np.ndarray:
    """The image that the methods see, free of gain: a linear envelope of mean 1 for echo, else 0 to 1.

    A B-mode frame with negative values is taken to be in dB. A scanner's grey levels are taken to span 50 dB.
    """
    check_frame(frame, *KINDS)
    check_choice("modality", modality, MODALITIES)
    if frame.geometry == "polar":
        raise ValueError("the frame is polar, where a heart is not a ring; scan-convert it first")
    compressed = frame.kind in ("bmode", "image")
    image = (frame if compressed else imaging.envelope(frame)).data.astype(float)
    low, high = image.min(), image.max()
    span = high - low or 1.0
    if modality != "echo":
        return (image - low) / span
    if compressed:
        in_decibels = frame.kind == "bmode" and low < 0
        image = np.exp((image - high) * (1 if in_decibels else _DISPLAY_RANGE / span) * (np.log(10) / 20))
    return image / image.mean() if image.any() else image + 1


def segment_myocardium(
    frame: Frame, points: Any, modality: str = "echo", method: str = "radial", **options: Any
) -> Segmentation:
    """Find the wall of the left ventricle in a short-axis image. Research software, not a medical device."""
    from uslab.segmentation.annular import evolve_wall

    image = prepare(frame, modality)
    check_choice("method", method, METHODS)
    points = check_points(points, frame.shape)
    image, zoom = _square_pixels(image, frame.spacing, points)
    points = (points + 0.5) * zoom - 0.5
    start = six_point_start(points, image.shape)
    wall = evolve_wall(image, start, modality, **options)
    found = ring.ring_of_level_set(wall.phi, start.endocardium, start.epicardium)
    first, last = (_back(c, zoom, frame.shape) for c in ([start.endocardium, start.epicardium], found))
    masks = [ring.wall_mask(inner, outer, frame.shape) for inner, outer in (last, first)]
    return Segmentation(masks[0], masks[1], last[0], last[1], None, wall.converged, wall.history)


def _square_pixels(
    image: np.ndarray, spacing: tuple[float, float] | None, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The image on square pixels of the same area, and the zoom along each axis that made it."""
    zoom = np.ones(2) if spacing is None else np.divide(spacing, np.sqrt(spacing[0] * spacing[1]))
    zoom /= max(1, np.ptp(points * zoom, axis=0).max() / _WIDEST_HEART)
    shape = np.maximum(np.round(zoom * image.shape), 1).astype(int)
    if tuple(shape) == image.shape:
        return image, np.ones(2)
    return resize(image, shape, order=1, mode="edge"), shape / image.shape


def _back(contours: Any, zoom: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Both contours on the frame's grid, cut at its edge with room for the wall."""
    margin = np.array([0.5, -0.5])[:, None, None]
    return np.clip((np.asarray(contours) + 0.5) / zoom - 0.5, margin, np.subtract(shape, 1) - margin)
