"""Images for display: B-mode, Wiener-filtered (WFB) and iteratively Wiener-filtered (IWFB).

Frames are RF or IQ data, (axial, lateral) or a stack of those, at any gain. An array is taken to follow the
circulant model of Nguyen chapter 3, and a `Frame` is taken as measured (see `wiener_filter`). Results are
NumPy arrays, and of frames on a GPU only the filtering stays there.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from uslab import imaging
from uslab.devices import numpy_dtype, to_host
from uslab.frame import Frame, check_choice, finite_array
from uslab.observers import _measured, pappas
from uslab.observers._frames import check_frames, intensity
from uslab.observers._lesion import solve_in_lesion
from uslab.observers.ideal import oracle_filter, power_series, wiener_filter
from uslab.observers.model import System

IMAGES = {"bmode": "B", "wiener": "WFB", "iwf": "IWFB"}
# Two classes are found even in plain speckle. Below 3 dB the first-order filter loses nothing anyway.
_FAINTEST_LESION = 0.5
# In speckles. Log speckle has a long dark tail, so its deepest nulls outvote their neighbours.
_SMALLEST_LESION = 4
# The image's relative error is about a tenth of the residual's, so this much residual is safe.
_RESIDUAL_PER_ERROR = 5
# Section 4.1.2 calls the series converged once a step changes p by less than this.
_NEGLIGIBLE_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Filtered:
    """The filtered `image` before its envelope is taken, the map S behind it, and the `lesion` found.

    `history` holds the relative residual at each step, in the frame where that is largest. `wiener` is the
    Wiener filter's image of the same frames.
    """

    image: np.ndarray
    deviation: np.ndarray
    lesion: np.ndarray
    converged: bool
    history: np.ndarray
    wiener: np.ndarray


def envelope_image(rf: ArrayLike | Frame, system: System, image: str = "iwf") -> np.ndarray:
    """One of the three images of Nguyen Figure 3.2.

    Parameters
    ----------
    rf : array or Frame
    system : System
    image : {"bmode", "wiener", "iwf"}
        The filter before the envelope: none, `wiener_filter` or `iterative_wiener`.

    Returns
    -------
    The envelope, shaped like `rf`.

    Examples
    --------
    >>> envelope_image([[3 + 4j]], System([[1.0]], snr_db=0), "wiener")
    array([[2.5]])
    """
    check_choice("image", image, IMAGES)
    frames = rf if isinstance(rf, Frame) else check_frames(rf)
    if image == "wiener":
        filtered = wiener_filter(frames, system)
    elif image == "iwf":
        filtered = iterative_wiener(frames, system).image
    else:
        filtered = frames.data if isinstance(frames, Frame) else frames
    if isinstance(rf, Frame):
        return imaging.envelope(rf.replace(data=filtered)).data
    return np.abs(_analytic(to_host(filtered)))


def iterative_wiener(
    rf: ArrayLike | Frame, system: System, deviation: ArrayLike | None = None, *, tolerance: float = 1e-2
) -> Filtered:
    """The iterative Wiener filter's estimate of the object, (I + S) Hᵀ Σ⁻¹ g (Nguyen 3.27, section 3.4).

    This departs from `printed_iterative_wiener` in four ways. S is clipped at 0. Conjugate gradients replace
    the series. The factor I + S keeps dark lesions dark. A frame with no lesion at least 3 dB darker than
    its surroundings gets the Wiener filter.

    Parameters
    ----------
    rf : array or Frame
    system : System
    deviation : array, optional
        The map S. By default it is estimated from each frame: inside the lesion that is segmented from the
        WFB image, 1 + S is each pixel's intensity over the background's mean.
    tolerance : float
        About the relative error that may be left in the image.

    Returns
    -------
    Filtered

    Examples
    --------
    >>> system, lesion = System([[1.0], [-2.0], [1.0]], snr_db=30), np.pad(-np.ones((32, 32)), 16)
    >>> result = iterative_wiener(system.acquire(lesion, 1, rng=0)[0], system)
    >>> result.converged, result.lesion[32, [8, 32]]
    (True, array([False,  True]))
    """
    if isinstance(rf, Frame):
        return _on_measured_frame(rf, deviation, system, tolerance)
    frames = check_frames(rf)
    if deviation is not None:
        return _with_known_map(frames, deviation, system, tolerance)
    u = wiener_filter(frames, system)
    s, lesion = estimate_deviation(to_host(u), system)
    return adapt(u, s, lesion, system, tolerance)


def estimate_deviation(u: np.ndarray, system: System) -> tuple[np.ndarray, np.ndarray]:
    """The map S that `iterative_wiener` uses, and the lesion's mask, from Wiener-filtered frames u."""
    s = np.zeros(u.shape, u.real.dtype)
    lesions = np.zeros(u.shape, bool)
    for frame in np.ndindex(u.shape[:-2]):
        lesion, ratio = _find_lesion(u[frame], system)
        inside = ratio[lesion]
        if inside.size and inside.mean() < _FAINTEST_LESION:
            s[frame][lesion] = np.minimum(inside - 1, 0)
            lesions[frame] = lesion
    return s, lesions


def adapt(u: np.ndarray, s: np.ndarray, lesion: np.ndarray, system: System, tolerance: float) -> Filtered:
    """Turn Wiener-filtered frames u into (I + S) p, where p = u - Ω S p and S is 0 or below."""
    p = solve_in_lesion(u, s, system, _RESIDUAL_PER_ERROR * tolerance)
    return Filtered((1 + s) * p.x, s, lesion, p.converged, p.history, to_host(u))


def printed_iterative_wiener(rf: ArrayLike, system: System, *, iterations: int = 20) -> Filtered:
    """The filter as Nguyen prints it: p from the series 3.28, with S from section 3.4, unclipped.

    It shows dark lesions bright, and can diverge where a pixel's S exceeds 1.

    Parameters
    ----------
    rf : array
    system : System
    iterations : int

    Returns
    -------
    Filtered
        `converged` applies the test of section 4.1.2: the last step changes p by under 0.1 %.

    Examples
    --------
    >>> system, lesion = System([[1.0], [-2.0], [1.0]], snr_db=30), np.pad(np.full((32, 32), -0.9), 16)
    >>> image = printed_iterative_wiener(system.acquire(lesion, 1, rng=0)[0], system).image
    >>> bool(image[lesion < 0].std() > image[lesion == 0].std())
    True
    """
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, not {iterations}")
    frames = to_host(check_frames(rf))
    frames = frames.astype(np.result_type(frames, float))  # a diverging series overflows single precision
    u = wiener_filter(frames, system)
    s = np.empty(frames.shape)
    lesion = np.empty(frames.shape, bool)
    for frame in np.ndindex(frames.shape[:-2]):
        lesion[frame], ratio = _find_lesion(u[frame], system)
        s[frame] = (ratio - 1) * lesion[frame]

    steps = []
    for before, p in islice(pairwise(power_series(frames, s, system)), iterations):
        change = np.linalg.norm(p - before, axis=(-2, -1))
        size = np.linalg.norm(p, axis=(-2, -1))
        steps.append(np.max(change / np.where(size, size, 1)))
    return Filtered(p, s, lesion, bool(steps[-1] < _NEGLIGIBLE_STEP), np.array(steps), u)


def speckle_size(rf: ArrayLike, spacing: tuple[float, float] = (1.0, 1.0)) -> tuple[float, float]:
    """The size of a speckle: the integral of the intensity's normalised autocovariance (Nguyen 4.1.3).

    For Gaussian echoes that is |ρ|², with ρ the analytic signal's autocorrelation, and by Parseval's theorem
    its integral is that of the squared power spectrum.

    Parameters
    ----------
    rf : array
        Uniform speckle, before its envelope is taken.
    spacing : (axial, lateral)

    Returns
    -------
    (axial, lateral), in the units of `spacing`. The speckle's area is their product.

    Examples
    --------
    >>> white = np.random.default_rng(0).normal(size=(400, 400))
    >>> np.round(speckle_size(white), 1)  # the analytic signal fills half of the axial band
    array([2., 1.])
    """
    signal = _analytic(to_host(check_frames(rf)))
    if not signal.any():
        raise ValueError("the frames are zero everywhere, so they have no speckle")
    power = np.abs(fft.fft2(signal / np.abs(signal).max())) ** 2
    power = power.reshape(-1, *signal.shape[-2:]).sum(axis=0, dtype=float)
    power /= power.sum()
    axial = power.sum(axis=1)
    lateral = power.sum(axis=0)
    rows = axial.size * np.sum(axial**2)
    lines = lateral.size * np.sum(lateral**2)
    return float(spacing[0] * rows), float(spacing[1] * lines)


def _with_known_map(frames: np.ndarray, deviation: ArrayLike, system: System, tolerance: float) -> Filtered:
    s = finite_array("the variance map", deviation).astype(np.finfo(numpy_dtype(frames)).dtype)
    if s.shape not in (frames.shape, frames.shape[-2:]):
        raise ValueError(f"the frames are {frames.shape} but the variance map is {s.shape}")
    s = np.broadcast_to(s, frames.shape)
    lesion = s != 0
    # The residual is relative to the whole frame, while the error lies in the lesion.
    p = oracle_filter(frames, s, system, tolerance=tolerance * np.sqrt(lesion.mean()))
    u = to_host(wiener_filter(frames, system))
    return Filtered((1 + s) * to_host(p.x), s, lesion, p.converged, p.history, u)


def _on_measured_frame(
    frame: Frame, deviation: ArrayLike | None, system: System, tolerance: float
) -> Filtered:
    if deviation is not None:
        raise ValueError("a known variance map needs an array that follows the model, not a measured Frame")
    u, gain, system = _measured.levelled_wiener(frame, system)
    s, lesion = estimate_deviation(_measured.mirrored_into_blanks(u, frame.valid), system)
    s *= frame.valid
    # As in Nguyen 5.3 the iteration is circulant, so a margin keeps the edges apart.
    margin = [(0, 0)] * (u.ndim - 2) + [(0, n) for n in system.psf.shape]
    adapted = adapt(np.pad(u, margin), np.pad(s, margin), lesion, system, tolerance)
    image = gain * adapted.image[..., : u.shape[-2], : u.shape[-1]]
    return Filtered(image, s, lesion & frame.valid, adapted.converged, adapted.history, gain * u)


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
