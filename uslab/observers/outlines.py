"""A task on the thesis's RF grid from two outlines drawn on ordinary images."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from uslab.frame import finite_array
from uslab.observers.model import Task
from uslab.observers.tasks import SPACING, task_from_masks

_SUBCOLUMNS = 8
_MARGIN = (1e-3, 2e-3)
_LARGEST = 0.1


def outline_task(
    benign: ArrayLike,
    malignant: ArrayLike,
    *,
    pixel: float | None = None,
    diameter: float = 5e-3,
    darkness: float = 0.9,
) -> Task:
    """Centre two masks on one RF grid, so that position is no cue. Any value but 0 is inside a mask.

    The masks have square pixels, `pixel` metres wide, and may differ in shape. Without `pixel`, each is
    scaled to the area of a disc of this `diameter`, and only the outlines differ. S is -`darkness` inside.

    >>> task = outline_task(np.ones((9, 9)), np.ones((30, 20)), diameter=2e-3, darkness=1)
    >>> round(-task.malignant.sum() * np.prod(task.spacing) * 1e6, 1).item()  # π mm²
    3.1
    """
    if not 0 < (diameter if pixel is None else pixel) < np.inf:
        raise ValueError(f"pixel and diameter are positive lengths in metres, not {pixel} and {diameter}")
    placed, reach = [], np.zeros(2)
    for name, values in (("benign", benign), ("malignant", malignant)):
        mask = finite_array(f"the {name} mask", values) != 0
        if mask.ndim != 2 or not mask.any():
            raise ValueError(f"the {name} mask must be one image with a lesion in it")
        points = np.argwhere(mask)
        size = pixel or diameter * np.sqrt(np.pi / 4 / len(points))
        reach = np.maximum(reach, size * (np.abs(points - points.mean(axis=0)).max(axis=0) + 1))
        placed.append((mask.astype(float), points.mean(axis=0), size))
    if 2 * reach.max() > _LARGEST:
        raise ValueError(f"the lesions would be {2e3 * reach.max():.0f} mm across; check the pixel size")
    rows, columns = (fft.next_fast_len(int(n), real=True) for n in 2 * (reach + _MARGIN) / SPACING + 1)
    fine, step = (rows, columns * _SUBCOLUMNS), np.divide(SPACING, (1, _SUBCOLUMNS))
    covers = []
    for image, centre, size in placed:
        offset = centre - step / size * (np.array(fine) - 1) / 2
        cover = ndimage.affine_transform(image, step / size, offset, fine, order=1, mode="grid-constant")
        covers.append(np.clip(cover.reshape(rows, columns, -1).mean(axis=2), 0, 1))
    return task_from_masks(covers[0], covers[1], darkness=darkness, spacing=SPACING)
