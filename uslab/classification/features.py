"""The six features of Alessandrini 5.2.3, on the regions of 5.2.1."""

import numpy as np

from uslab import imaging, speckle
from uslab.frame import Frame, check_frame

FEATURES = ("rf-shape", "rf-scale", "envelope-shape", "envelope-scale", "bmode-shape", "bmode-scale")
REGION = (405, 29)
DECIMATION = 8


def regions(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """As many whole regions as fit in the middle of `image`, row by row, as (region, sample).

    >>> regions(np.zeros((1680, 382)), REGION).shape
    (48, 11745)
    """
    if min(size) < 1 or np.greater(size, image.shape).any():
        raise ValueError(f"a region of {size} samples does not fit in a frame of {image.shape}")
    top, left = np.remainder(image.shape, size) // 2
    return speckle.tiles(image[top:, left:], size).reshape(-1, size[0] * size[1])


def thesis_features(frame: Frame, *, region: tuple[int, int] = REGION) -> np.ndarray:
    """The `FEATURES` of each region of an RF frame, as (region, feature).

    They are the shape and scale of a GGD fitted to the RF, and of Nakagami laws fitted to the envelope and
    to the B-mode image. The thesis does not give its compression. Ours is ln(1 + envelope), for a frame in
    the digitiser's counts: it never clips, and it does not depend on the frame's brightest sample.

    >>> noise = Frame(np.random.default_rng(0).normal(0, 10, (810, 60)), "rf")
    >>> thesis_features(noise).mean(axis=0)[:4].round()
    array([ 2., 14.,  1., 14.])
    """
    check_frame(frame, "rf")
    envelope = regions(imaging.envelope(frame).data, region)
    samples = ((regions(frame.data, region), "ggd"), (envelope, "nakagami"), (np.log1p(envelope), "nakagami"))
    fits = [speckle.fit_regions(values, law) for values, law in samples]
    return np.column_stack([parameter for fit in fits for parameter in (fit.shape, fit.scale)])
