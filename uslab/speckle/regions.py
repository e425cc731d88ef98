"""Fits for many regions at once: separate tiles, or a window that slides over a frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uslab.frame import Frame
from uslab.speckle import estimators
from uslab.speckle.fitting import MIN_SAMPLES, checked, fit, unfit
from uslab.speckle.laws import WITHOUT_SHAPE, dimensions
from uslab.speckle.recording import inspect

# The shapes that a GGD map tries. Between them the likelihood is close to a parabola in log shape.
_MAP_SHAPES = np.geomspace(0.1, 10, 33)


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
    """What `fit` gives for each region, where the last axis of `samples` holds one region's samples."""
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
    """The maximum-likelihood fit in a (rows, columns) `window` centred on every pixel.

    A window uses only its samples inside the frame and the `mask`. Where those are too few or constant,
    and outside the mask, the map is NaN. Unlike `fit`, a map takes clipped samples as they are.

    >>> rayleigh = np.random.default_rng(0).rayleigh(size=(90, 60))
    >>> round(float(np.median(parametric_map(rayleigh, "nakagami", (31, 21)).shape)), 1)
    1.0
    """
    values = checked(frame, law, mask=mask, compressed=compressed)
    if values.ndim < 2 or np.shape(window) != (2,) or min(window) < 1 or np.prod(window) < MIN_SAMPLES:
        raise ValueError(
            f"a map needs an image, and a (rows, columns) window of {MIN_SAMPLES} samples or more"
        )
    r = np.abs(values)
    if problem := unfit(r):
        raise ValueError(f"cannot fit: {problem}")
    inside = True if mask is None else np.asarray(mask, bool)
    if not r.all() and (step := inspect(r.ravel()).step):
        # A zero among rounded samples is a weak echo; a run of zeros is blanking.
        blank = ndimage.maximum_filter(ndimage.minimum_filter(r == 0, 5, axes=(-2, -1)), 5, axes=(-2, -1))
        r = np.where((r == 0) & inside & ~blank, step / 4, r)
    peak = r.max()
    r /= peak
    present = r > 0
    count = _window_sums(present.astype(float), window)
    count[(count < min(MIN_SAMPLES, np.prod(window) / 4)) | ~np.broadcast_to(inside, r.shape)] = np.nan

    def mean(image: np.ndarray) -> np.ndarray:
        return _window_sums(image, window) / count

    if law in WITHOUT_SHAPE:
        return Parameters(np.full(r.shape, np.nan), peak * np.sqrt(mean(r * r) / dimensions(law)))
    logs = np.log(r + ~present)
    if law == "nakagami":
        power = mean(r * r)
        gap = np.log(power) - 2 * mean(logs)
        return Parameters(
            estimators.nakagami_shape(np.where(gap > 1e-12, gap, np.nan)), peak * np.sqrt(power)
        )
    moments = np.array([mean(np.exp(xi * logs) * present) for xi in _MAP_SHAPES])
    shape, scale = _best_ggd(moments, dimensions(law))
    return Parameters(shape, peak * scale)


def _window_sums(image: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Sums built by doubling. A running sum would subtract, and lose weak echoes that follow bright ones."""
    for axis, size in zip((-2, -1), window, strict=True):
        padding = np.zeros((image.ndim, 2), int)
        padding[axis] = size // 2, (size - 1) // 2
        lines, run = np.moveaxis(image, axis, 0), np.moveaxis(np.pad(image, padding), axis, 0)
        total, done = np.zeros_like(lines), 0
        for bit in range(int(size).bit_length()):
            if bit:
                run = run[: -(1 << bit - 1)] + run[1 << bit - 1 :]
            if size >> bit & 1:
                total += run[done : done + len(lines)]
                done += 1 << bit
        image = np.moveaxis(total, 0, axis)
    return image


def _best_ggd(moments: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    shapes = _MAP_SHAPES.reshape(-1, *[1] * (moments.ndim - 1))
    likelihood, scales = estimators.ggd_profile(shapes, moments, dimensions)
    best = np.clip(likelihood.argmax(axis=0), 1, len(_MAP_SHAPES) - 2)
    around = np.stack([best - 1, best, best + 1])
    before, at, after = np.take_along_axis(likelihood, around, 0)
    offset = np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-15)), -1, 1)
    before, at, after = np.log(np.take_along_axis(scales, around, 0))
    log_scale = at + offset * (after - before) / 2 + offset**2 * (after - 2 * at + before) / 2
    return _MAP_SHAPES[best] * (_MAP_SHAPES[1] / _MAP_SHAPES[0]) ** offset, np.exp(log_scale)
