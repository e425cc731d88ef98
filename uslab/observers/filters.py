"""Images for display: B-mode, Wiener-filtered (WFB) and iteratively Wiener-filtered (IWFB).

Frames are arrays of RF or IQ data, (axial, lateral) or a stack of those, at any gain. The blur is
circulant, as in Nguyen chapter 3; `shift_variant` does without that. Results are NumPy arrays, and of
frames on a GPU only the iterative filter's solve stays there.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from uslab import imaging
from uslab.devices import beside, to_host
from uslab.frame import check_choice, finite_array
from uslab.observers import pappas
from uslab.observers.ideal import oracle_filter, power_series, wiener_filter
from uslab.observers.model import System

IMAGES = {"bmode": "B", "wiener": "WFB", "iwf": "IWFB"}
# Two classes are found even in plain speckle. Below 3 dB the first-order filter loses nothing anyway.
_FAINTEST_LESION = 0.5


@dataclass(frozen=True, eq=False)
class Filtered:
    """The filtered `image` before its envelope is taken, the map S behind it, and the `lesion` found.

    `history` holds each frame's relative error at each step.
    """

    image: np.ndarray
    deviation: np.ndarray
    lesion: np.ndarray
    converged: bool
    history: list[np.ndarray]


def envelope_image(rf: ArrayLike, system: System, image: str = "iwf") -> np.ndarray:
    """The envelope of frames as they are (``"bmode"``), or after the ``"wiener"`` filter or the ``"iwf"``.

    >>> envelope_image([[3 + 4j]], System([[1.0]], snr_db=0), "wiener")
    array([[2.5]])
    """
    check_choice("image", image, IMAGES)
    frames = check_frames(rf)
    if image != "bmode":
        frames = wiener_filter(frames, system) if image == "wiener" else iterative_wiener(rf, system).image
    return np.abs(_analytic(frames))


def iterative_wiener(
    rf: ArrayLike, system: System, deviation: ArrayLike | None = None, *, tolerance: float = 1e-2
) -> Filtered:
    """The iterative Wiener filter's estimate of the object, (I + S) Hᵀ Σ⁻¹ g (Nguyen 3.27, section 3.4).

    Unless the map S is given as `deviation`, it is estimated from each frame's WFB image: inside the
    segmented lesion, 1 + S is each pixel's intensity over the background's mean. This departs from
    `printed_iterative_wiener` in four ways. S is clipped at 0. Conjugate gradients replace the series,
    and stop at `tolerance` relative to the lesion's share of the frame. The factor I + S keeps dark
    lesions dark. A frame with no lesion at least 3 dB darker than its surroundings gets the Wiener filter.

    >>> system, lesion = System([[1.0], [-2.0], [1.0]], snr_db=30), np.pad(-np.ones((32, 32)), 16)
    >>> result = iterative_wiener(system.acquire(lesion, 1, rng=0)[0], system)
    >>> result.converged, result.lesion[32, [8, 32]]
    (True, array([False,  True]))
    """
    frames = check_frames(rf)
    if deviation is None:
        maps, lesion = estimate_deviation(wiener_filter(frames, system), system)
    else:
        maps = finite_array("the variance map", deviation).astype(frames.real.dtype)
        if maps.shape not in (frames.shape, frames.shape[-2:]):
            raise ValueError(f"the frames are {frames.shape} but the variance map is {maps.shape}")
        maps = np.broadcast_to(maps, frames.shape)
        lesion = maps != 0
    image, solutions = np.empty_like(frames), []
    for i in np.ndindex(frames.shape[:-2]):
        share = lesion[i].mean() or 1
        solution = oracle_filter(beside(rf, frames[i]), maps[i], system, tolerance=tolerance * np.sqrt(share))
        image[i] = (1 + maps[i]) * to_host(solution.x)
        solutions.append((solution.converged, solution.history))
    converged, history = zip(*solutions, strict=True)
    return Filtered(image, maps, lesion, all(converged), list(history))


def estimate_deviation(filtered: np.ndarray, system: System) -> tuple[np.ndarray, np.ndarray]:
    """The map S that `iterative_wiener` uses, and the lesion's mask, from Wiener-`filtered` frames."""
    lesion, ratio = _find_lesions(filtered, system)
    area, total = (each.sum(axis=(-2, -1), keepdims=True) for each in (lesion, ratio * lesion))
    lesion &= total < _FAINTEST_LESION * area
    return np.minimum(ratio - 1, 0) * lesion, lesion


def printed_iterative_wiener(rf: ArrayLike, system: System, *, iterations: int = 20) -> Filtered:
    """The filter as Nguyen prints it: p after `iterations` of 3.28, with S from section 3.4, unclipped.

    It shows dark lesions bright, and can diverge where a pixel's S exceeds 1. `converged` applies the
    test of section 4.1.2: the last step changes p by under 0.1 %.
    """
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, not {iterations}")
    frames = check_frames(rf)
    frames = frames.astype(
        np.result_type(frames, np.float64)
    )  # a diverging series overflows single precision
    lesion, ratio = _find_lesions(wiener_filter(frames, system), system)
    maps = (ratio - 1) * lesion
    series = power_series(frames, maps, system)
    image, steps = next(series), []
    for total in islice(series, iterations):
        change, size = (np.linalg.norm(each, axis=(-2, -1)).ravel() for each in (total - image, total))
        image = total
        steps.append(change / np.where(size, size, 1))
    return Filtered(image, maps, lesion, bool(steps[-1].max() < 1e-3), list(np.transpose(steps)))


def speckle_size(rf: ArrayLike, spacing: tuple[float, float] = (1.0, 1.0)) -> tuple[float, float]:
    """The (axial, lateral) size of a speckle, in the units of `spacing`; its area is their product.

    Each is the integral, along that axis, of the intensity's normalised autocovariance (Wagner and others,
    1983; Nguyen 4.1.3). For Gaussian echoes that is |ρ|², with ρ the analytic signal's autocorrelation, so
    give uniform speckle before its envelope is taken.

    >>> white = np.random.default_rng(0).normal(size=(400, 400))
    >>> np.round(speckle_size(white), 1)  # the analytic signal fills half of the axial band
    array([2., 1.])
    """
    signal = _analytic(check_frames(rf))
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
    frames = finite_array("the RF data", to_host(rf))
    if frames.ndim not in (2, 3):
        raise ValueError(f"the RF data must be (axial, lateral), or a stack of those, not {frames.shape}")
    return frames


def _analytic(frames: np.ndarray) -> np.ndarray:
    return frames if np.iscomplexobj(frames) else imaging.analytic(frames)


def _find_lesions(filtered: np.ndarray, system: System) -> tuple[np.ndarray, np.ndarray]:
    """Each WFB image's lesion, and its intensity over the mean intensity of the background."""
    ratios = np.abs(_analytic(filtered))
    lesions = np.empty(filtered.shape, bool)
    for i in np.ndindex(filtered.shape[:-2]):
        intensity = np.maximum(ratios[i] / (ratios[i].max() or 1), 1e-6) ** 2
        dark = pappas.segment(np.log(intensity), cell=_speckle_cell(system, intensity.shape)).mask
        # The background is the class that holds most of the border.
        lesions[i] = dark if np.r_[dark[0], dark[-1], dark[:, 0], dark[:, -1]].mean() < 0.5 else ~dark
        ratios[i] = intensity / intensity[~lesions[i]].mean()
    return lesions, ratios


@lru_cache(maxsize=16)
def _speckle_cell(system: System, shape: tuple[int, int]) -> tuple[int, int]:
    """The WFB image's speckle in pixels, from a kernel with that image's spectrum (Nguyen 4.3)."""
    blur = system.blur(shape, system.psf.dtype)
    gain = np.abs(blur.transfer)
    rows, columns = speckle_size(blur.image(gain / np.sqrt(gain**2 + system.noise_variance)))
    return round(rows), round(columns)
