"""Fits for many regions at once: separate tiles, or a window that slides over a frame."""

from dataclasses import dataclass
from functools import partial

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uslab.frame import Frame, check_count
from uslab.speckle import estimators
from uslab.speckle.fitting import MIN_SAMPLES, checked, fit, nonzero_magnitudes
from uslab.speckle.laws import WITHOUT_SHAPE, dimensions
from uslab.speckle.recording import inspect

# The shapes that a GGD map tries. Between them the likelihood is close to a parabola in log shape.
_OCTAVE = 5
_MAP_SHAPES = 0.1 * 2 ** (np.arange(35) / _OCTAVE)
_STRIP = 2**15  # pixels


@dataclass(frozen=True, eq=False)
class Parameters:
    """A shape and a scale for each region or pixel. The shape is NaN for a law that has none."""

    shape: np.ndarray
    scale: np.ndarray


def tiles(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Cut the last two axes into whole tiles from the top left: (..., tile row, tile column, sample).

    >>> tiles(np.zeros((7, 9)), (3, 2)).shape
    (2, 4, 6)
    """
    windows = np.lib.stride_tricks.sliding_window_view(image, size, axis=(-2, -1))  # type: ignore[call-overload]
    whole = windows[..., :: size[0], :: size[1], :, :]
    return whole.reshape(*whole.shape[:-2], -1)


def fit_regions(samples: ArrayLike, law: str) -> Parameters:
    """What `fit` gives for each region of (..., sample), as arrays of shape (...).

    >>> envelope = np.random.default_rng(0).rayleigh(size=(200, 200)) * np.repeat([1, 3], 100)
    >>> fit_regions(tiles(envelope, (200, 100)), "rayleigh").scale.round(1)
    array([[1., 3.]])
    """
    values = checked(samples, law)
    regions = values.reshape(-1, values.shape[-1])
    result = np.full((2, len(regions)), np.nan)
    for index, region in enumerate(regions):
        try:
            fitted = fit(region, law)
        except ValueError as error:
            raise ValueError(f"region {index}: {error}") from error
        result[:, index] = fitted.shape or np.nan, fitted.scale
    return Parameters(*result.reshape(2, *values.shape[:-1]))


def parametric_map(
    frame: Frame | ArrayLike,
    law: str,
    window: tuple[int, int],
    *,
    mask: ArrayLike | None = None,
    compressed: bool = False,
) -> Parameters:
    """The maximum-likelihood fit in a `window` of (rows, columns) round every pixel, in the frame's shape.

    A window uses only its samples inside the frame and the `mask`. Where those are too few, and outside
    the mask, the map is NaN. A constant window has no Nakagami m, and the largest GGD shape, 11. Unlike
    `fit`, a map takes clipped samples as they are.

    >>> rayleigh = np.random.default_rng(0).rayleigh(size=(90, 60))
    >>> round(float(np.median(parametric_map(rayleigh, "nakagami", (31, 21)).shape)), 1)
    1.0
    """
    values = checked(frame, law, mask=mask, compressed=compressed)
    if values.ndim < 2 or np.shape(window) != (2,) or np.prod(window) < MIN_SAMPLES:
        raise ValueError(f"a map needs an image, and a (rows, columns) window of area {MIN_SAMPLES} or more")
    for side in window:
        check_count("a side of the window", side, 2**14)
    magnitudes = nonzero_magnitudes(values, law)
    peak = magnitudes.max()
    inside = np.broadcast_to(True if mask is None else np.asarray(mask, bool), values.shape)
    if magnitudes.size < values.size and (step := inspect(magnitudes).step):
        # A zero among rounded samples is a weak echo; a run of zeros is blanking.
        zero = values == 0
        blank = ndimage.maximum_filter(ndimage.minimum_filter(zero, 5, axes=(-2, -1)), 5, axes=(-2, -1))
        values[zero & inside & ~blank] = step / 4
    shape, scale = np.empty(values.shape), np.empty(values.shape)
    # Strips of rows, with the margin that their windows need, stay in the processor's cache.
    height, margin = max(_STRIP // values.shape[-1], 2 * window[0]), window[0] // 2
    for *image, strip in np.ndindex(*values.shape[:-2], -(-values.shape[-2] // height)):
        top, above = strip * height, min(strip * height, margin)
        r = np.abs(values[*image, top - above : top + height + margin]) / peak
        rows = (*image, slice(top, top + height))
        shape[rows], scale[rows] = _fit_windows(r, law, window, above, inside[rows])
    scale *= peak
    return Parameters(shape, scale)


def _fit_windows(
    r: np.ndarray, law: str, window: tuple[int, int], first: int, inside: np.ndarray
) -> tuple[np.ndarray | float, np.ndarray]:
    """The shape and scale for the rows of `r` from `first` on, as many as `inside` has."""
    sums = partial(_window_sums, first=first, count=len(inside), rows=int(window[0]), columns=int(window[1]))
    present = (r > 0).astype(float)
    count = sums(present)
    count[(count < min(MIN_SAMPLES, window[0] * window[1] / 4)) | ~inside] = np.nan
    if law in WITHOUT_SHAPE:
        return np.nan, np.sqrt(sums(r * r) / count / dimensions(law))
    logs = np.log(r + (1 - present))
    if law == "nakagami":
        power = sums(r * r) / count
        gap = np.log(power) - 2 * sums(logs) / count
        gap[gap < 1e-12] = np.nan
        return estimators.nakagami_shape(gap), np.sqrt(power)
    likelihood, log_scales = np.empty((2, len(_MAP_SHAPES), *count.shape))
    for lowest in range(_OCTAVE):
        powers = np.exp(_MAP_SHAPES[lowest] * logs) * present
        for index in range(lowest, len(_MAP_SHAPES), _OCTAVE):
            profile = estimators.ggd_profile(_MAP_SHAPES[index], sums(powers) / count, dimensions(law))
            likelihood[index], log_scales[index] = profile
            powers *= powers  # twice the shape
    return _best_ggd(likelihood, log_scales)


@numba.njit(cache=True)
def _window_sums(image: np.ndarray, first: int, count: int, rows: int, columns: int) -> np.ndarray:
    """Sums over the windows centred on `count` rows from `first`, with zeros outside the image.

    A running sum would subtract, and lose weak echoes that follow bright ones. Instead the rows form blocks
    as tall as the window, so that each window is the tail of one block and the head of the next.
    """
    height, width = image.shape
    sums, tails = np.zeros((count, width)), np.zeros((rows + 1, width))
    head, line = np.zeros(width), np.zeros(width + columns)
    for row in range(count):
        top = first + row - rows // 2
        if row % rows == 0:
            for k in range(rows - 1, -1, -1):
                within = 0 <= top + k < height
                for j in range(width):
                    tails[k, j] = tails[k + 1, j] + (image[top + k, j] if within else 0.0)
                    head[j] = 0.0
        elif top + rows <= height:
            for j in range(width):
                head[j] += image[top + rows - 1, j]
        tail, middle, total = tails[row % rows], line[columns // 2 :], sums[row]
        for j in range(width):
            middle[j] = tail[j] + head[j]
        for k in range(columns):
            shifted = line[k:]
            for j in range(width):
                total[j] += shifted[j]
    return sums


def _best_ggd(likelihood: np.ndarray, log_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The top of the parabola through the best three of `_MAP_SHAPES`, and the scale there."""
    # Along the first axis, comparing with the maximum is twice as fast as argmax.
    best = np.clip((likelihood == likelihood.max(axis=0)).argmax(axis=0), 1, len(_MAP_SHAPES) - 2)
    around = np.stack([best - 1, best, best + 1])
    before, at, after = np.take_along_axis(likelihood, around, 0)
    offset = np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-15)), -1, 1)
    before, at, after = np.take_along_axis(log_scales, around, 0)
    log_scale = at + offset * (after - before) / 2 + offset**2 * (after - 2 * at + before) / 2
    return _MAP_SHAPES[best] * np.exp2(offset / _OCTAVE), np.exp(log_scale)
