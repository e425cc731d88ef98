"""The six features of Alessandrini 5.2.3, on the regions of 5.2.1."""

import numpy as np

from uslab import imaging, speckle
from uslab.frame import Frame, check_frame

FEATURES = ("rf-shape", "rf-scale", "envelope-shape", "envelope-scale", "bmode-shape", "bmode-scale")
REGION = (405, 29)
DECIMATION = 8


def regions(image: np.ndarray, size: tuple[int, int], grid: tuple[int, int] | None = None) -> np.ndarray:
    """A `grid` of regions in the middle of `image`, by default all that fit: (region, sample), row by row.

    >>> regions(np.zeros((1680, 382)), REGION, (4, 12)).shape
    (48, 11745)
    """
    used = np.multiply(size, grid or np.floor_divide(image.shape, np.maximum(size, 1)))
    if min(size) < 1 or used.min() < 1 or (used > image.shape).any():
        raise ValueError(f"{grid or 'the'} regions of {size} samples do not fit in a frame of {image.shape}")
    (top, left), (rows, columns) = (image.shape - used) // 2, used
    return speckle.tiles(image[top : top + rows, left : left + columns], size).reshape(-1, size[0] * size[1])


def thesis_features(
    frame: Frame, *, region: tuple[int, int] = REGION, grid: tuple[int, int] | None = None
) -> np.ndarray:
    """The `FEATURES` of each region of an RF frame, as (region, feature); `grid` is as for `regions`.

    They are the shape and scale of a GGD fitted to the RF, and of Nakagami laws fitted to the envelope and
    to the B-mode image. The thesis does not give its compression. Ours is ln(1 + envelope), for a frame in
    the digitiser's counts: it never clips, and it does not depend on the frame's brightest sample.

    >>> noise = Frame(np.random.default_rng(0).normal(0, 10, (810, 60)), "rf")
    >>> thesis_features(noise).mean(axis=0)[:4].round()
    array([ 2., 14.,  1., 14.])
    """
    check_frame(frame, "rf")
    rf, envelope = (regions(each.data, region, grid) for each in (frame, imaging.envelope(frame)))
    samples = ((rf, "ggd"), (envelope, "nakagami"), (np.log1p(envelope), "nakagami"))
    fits = [speckle.fit_regions(values, law) for values, law in samples]
    return np.column_stack([parameter for fit in fits for parameter in (fit.shape, fit.scale)])
