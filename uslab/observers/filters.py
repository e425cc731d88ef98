"""Images for display: B-mode, Wiener-filtered (WFB) and iteratively Wiener-filtered (IWFB).

Frames are arrays of RF or IQ data, (axial, lateral) or a stack of those, at any gain. The blur is
circulant, as in Nguyen chapter 3; `shift_variant` does without that. Results are NumPy arrays, and of
frames on a GPU only the filtering stays there.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from uslab import imaging
from uslab.devices import finite_in_place, namespace, numpy_dtype, to_host
from uslab.frame import check_choice, finite_array
from uslab.observers import pappas
from uslab.observers.ideal import intensity, oracle_filter, power_series, wiener_filter
from uslab.observers.lesion_solver import solve_in_lesion
from uslab.observers.model import System

IMAGES = {"bmode": "B", "wiener": "WFB", "iwf": "IWFB"}
# Two classes are found even in plain speckle. Below 3 dB the first-order filter loses nothing anyway.
_FAINTEST_LESION = 0.5
# In speckles. Log speckle has a long dark tail, so its deepest nulls outvote their neighbours.
_SMALLEST_LESION = 4


@dataclass(frozen=True, eq=False)
class Filtered:
    """The filtered `image` before its envelope is taken, the map S behind it, and the `lesion` found.

    `history` holds the relative residual at each step, in the frame where that is largest.
    """

    image: np.ndarray
    deviation: np.ndarray
    lesion: np.ndarray
    converged: bool
    history: np.ndarray


def envelope_image(rf: ArrayLike, system: System, image: str = "iwf") -> np.ndarray:
    """The envelope of frames as they are (``"bmode"``), or after the ``"wiener"`` filter or the ``"iwf"``.

    >>> envelope_image([[3 + 4j]], System([[1.0]], snr_db=0), "wiener")
    array([[2.5]])
    """
    check_choice("image", image, IMAGES)
    frames = check_frames(rf)
    if image != "bmode":
        frames = wiener_filter(frames, system) if image == "wiener" else iterative_wiener(rf, system).image
    return np.abs(_analytic(to_host(frames)))


def iterative_wiener(
    rf: ArrayLike, system: System, deviation: ArrayLike | None = None, *, tolerance: float = 1e-2
) -> Filtered:
    """The iterative Wiener filter's estimate of the object, (I + S) Hᵀ Σ⁻¹ g (Nguyen 3.27, section 3.4).

    Unless the map S is given as `deviation`, it is estimated from each frame's WFB image: inside the
    segmented lesion, 1 + S is each pixel's intensity over the background's mean. This departs from
    `printed_iterative_wiener` in four ways. S is clipped at 0. Conjugate gradients replace the series,
    and leave a relative error below about `tolerance` in the image. The factor I + S keeps dark
    lesions dark. A frame with no lesion at least 3 dB darker than its surroundings gets the Wiener filter.

    >>> system, lesion = System([[1.0], [-2.0], [1.0]], snr_db=30), np.pad(-np.ones((32, 32)), 16)
    >>> result = iterative_wiener(system.acquire(lesion, 1, rng=0)[0], system)
    >>> result.converged, result.lesion[32, [8, 32]]
    (True, array([False,  True]))
    """
    frames = check_frames(rf)
    if deviation is None:
        filtered = wiener_filter(frames, system)
        return adapt(filtered, *estimate_deviation(to_host(filtered), system), system, tolerance)
    maps = finite_array("the variance map", deviation).astype(np.finfo(numpy_dtype(frames)).dtype)
    if maps.shape not in (frames.shape, frames.shape[-2:]):
        raise ValueError(f"the frames are {frames.shape} but the variance map is {maps.shape}")
    maps = np.broadcast_to(maps, frames.shape)
    solution = oracle_filter(frames, maps, system, tolerance=tolerance * np.sqrt(np.mean(maps != 0)))
    return Filtered((1 + maps) * to_host(solution.x), maps, maps != 0, solution.converged, solution.history)


def estimate_deviation(filtered: np.ndarray, system: System) -> tuple[np.ndarray, np.ndarray]:
    """The map S that `iterative_wiener` uses, and the lesion's mask, from Wiener-`filtered` frames."""
    maps, lesions = np.zeros(filtered.shape, filtered.real.dtype), np.zeros(filtered.shape, bool)
    for i in np.ndindex(filtered.shape[:-2]):
        lesion, ratio = _find_lesion(filtered[i], system)
        inside = ratio[lesion]
        if inside.sum() < _FAINTEST_LESION * inside.size:
            maps[i][lesion], lesions[i] = np.minimum(inside - 1, 0), lesion
    return maps, lesions


def adapt(
    filtered: np.ndarray, maps: np.ndarray, lesions: np.ndarray, system: System, tolerance: float
) -> Filtered:
    """Turn Wiener-`filtered` frames u into (I + S) p, where p = u - Ω S p and S is 0 or below."""
    stack = (-1, *maps.shape[-2:])
    # The image's relative error is about a tenth of the residual's.
    solution = solve_in_lesion(
        namespace(filtered).reshape(filtered, stack), maps.reshape(stack), system, 5 * tolerance
    )
    image = (1 + maps) * to_host(solution.x).reshape(maps.shape)
    return Filtered(image, maps, lesions, solution.converged, solution.history)


def printed_iterative_wiener(rf: ArrayLike, system: System, *, iterations: int = 20) -> Filtered:
    """The filter as Nguyen prints it: p after `iterations` of 3.28, with S from section 3.4, unclipped.

    It shows dark lesions bright, and can diverge where a pixel's S exceeds 1. `converged` applies the
    test of section 4.1.2: the last step changes p by under 0.1 %.

    >>> system, lesion = System([[1.0], [-2.0], [1.0]], snr_db=30), np.pad(np.full((32, 32), -0.9), 16)
    >>> image = printed_iterative_wiener(system.acquire(lesion, 1, rng=0)[0], system).image
    >>> bool(image[lesion < 0].std() > image[lesion == 0].std())
    True
    """
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, not {iterations}")
    frames = to_host(check_frames(rf))
    frames = frames.astype(np.result_type(frames, float))  # a diverging series overflows single precision
    maps, lesion = np.empty(frames.shape), np.empty(frames.shape, bool)
    filtered = wiener_filter(frames, system)
    for i in np.ndindex(frames.shape[:-2]):
        lesion[i], ratio = _find_lesion(filtered[i], system)
        maps[i] = (ratio - 1) * lesion[i]
    series = power_series(frames, maps, system)
    image, steps = next(series), []
    for total in islice(series, iterations):
        change, size = (np.linalg.norm(each, axis=(-2, -1)).ravel() for each in (total - image, total))
        image = total
        steps.append(np.max(change / np.where(size, size, 1)))
    return Filtered(image, maps, lesion, bool(steps[-1] < 1e-3), np.array(steps))


def speckle_size(rf: ArrayLike, spacing: tuple[float, float] = (1.0, 1.0)) -> tuple[float, float]:
    """The (axial, lateral) size of a speckle, in the units of `spacing`; its area is their product.

    Each is the integral, along that axis, of the intensity's normalised autocovariance (Wagner and others,
    1983; Nguyen 4.1.3). For Gaussian echoes that is |ρ|², with ρ the analytic signal's autocorrelation, so
    give uniform speckle before its envelope is taken.

    >>> white = np.random.default_rng(0).normal(size=(400, 400))
    >>> np.round(speckle_size(white), 1)  # the analytic signal fills half of the axial band
    array([2., 1.])
    """
    signal = _analytic(to_host(check_frames(rf)))
    if not signal.any():
        raise ValueError("the frames are zero everywhere, so they have no speckle")
    power = (np.abs(fft.fft2(signal / np.abs(signal).max())) ** 2).reshape(-1, *signal.shape[-2:])
    axial, lateral = (power.sum(axis=(0, other), dtype=float) for other in (2, 1))
    return (
        float(spacing[0] * axial.size * np.sum((axial / axial.sum()) ** 2)),
        float(spacing[1] * lateral.size * np.sum((lateral / lateral.sum()) ** 2)),
    )


def check_frames(rf: ArrayLike) -> np.ndarray:
    """Return `rf` as a finite array, or raise a ValueError unless it is a frame or a stack of frames."""
    frames = finite_in_place("the RF data", rf)
    if frames.ndim not in (2, 3):
        raise ValueError(f"the RF data must be (axial, lateral), or a stack of those, not {frames.shape}")
    return frames


def _analytic(frames: np.ndarray) -> np.ndarray:
    return frames if np.iscomplexobj(frames) else imaging.analytic(frames)


def _find_lesion(filtered: np.ndarray, system: System) -> tuple[np.ndarray, np.ndarray]:
    """A WFB image's lesion, and its intensity over the mean intensity of the background."""
    power = intensity(filtered / (np.abs(filtered).max() or 1))
    power += 1e-12  # keeps the logarithm finite
    cell = _speckle_cell(system, power.shape)
    dark = pappas.segment(np.log(power), cell=cell, smallest=_SMALLEST_LESION).mask
    # The background is the class that holds most of the border.
    border = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    background = ~dark if 2 * np.count_nonzero(border) < border.size else dark
    power /= power[background].mean()
    return ~background, power


@lru_cache(maxsize=16)
def _speckle_cell(system: System, shape: tuple[int, int]) -> tuple[int, int]:
    """The WFB image's speckle in pixels, from a kernel with that image's spectrum (Nguyen 4.3)."""
    blur = system.blur(shape, system.psf.dtype)
    gain = np.abs(blur.transfer)
    rows, columns = speckle_size(blur.image(gain / np.sqrt(gain**2 + system.noise_variance)))
    return round(rows), round(columns)
