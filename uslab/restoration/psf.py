"""Estimating the PSF from the echoes alone (Alessandrini 4.4)."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pywt
from scipy import fft

from uslab.frame import Frame, check_choice, check_count
from uslab.restoration._levels import taper
from uslab.restoration._phase import bispectrum_phase, sparsest_phase, unwrap_phase
from uslab.restoration.conditioning import SMALLEST_SIDE, complex_signal, condition, speckle_lengths

PSF_METHODS = ("spectrum", "bispectrum", "cepstrum", "homomorphic")
_MOST_SEGMENTS = 4


def estimate_psf(
    frame: Frame, *, method: str = "spectrum", phase: bool = True, segments: int | None = None
) -> np.ndarray:
    """The PSF of an RF or IQ frame: on the frame's grid, odd-sized, centred and of unit energy.

    The reflectivity must be white. A shift and a constant phase cannot be told from the echoes.

    Parameters
    ----------
    frame : Frame
        RF or IQ, of 16 samples a side or more.
    method : {"spectrum", "bispectrum", "cepstrum", "homomorphic"}
        ``"spectrum"`` takes the magnitude from the smoothed power spectrum, and the phase that makes the
        image sparsest, if held-out lines confirm it. The others are the thesis's: ``"bispectrum"`` (4.4.1)
        finds the axial phase of RF from a skewed reflectivity; ``"cepstrum"`` (4.4.2) and ``"homomorphic"``
        (4.4.3) smooth the log spectrum and its unwrapped phase, by truncating the cepstrum or by wavelets.
    phase : bool
        False gives the PSF of zero phase with the estimated magnitude.
    segments : int, optional
        Estimate one PSF for each of so many equal depth segments, and return (segment, rows, columns).

    Returns
    -------
    array
        Real for RF and complex for IQ.

    Examples
    --------
    >>> from scipy.signal import fftconvolve
    >>> blur = np.outer(np.hanning(9), np.hanning(7))
    >>> x = np.random.default_rng(0).normal(size=(200, 200, 2)) @ [1, 1j]
    >>> psf = estimate_psf(Frame(fftconvolve(x, blur, "valid"), "iq"))
    >>> round(float(np.abs(psf).max()), 1), round(float(blur.max() / np.linalg.norm(blur)), 1)
    (0.4, 0.4)
    """
    check_choice("method", method, PSF_METHODS)
    levelled, _ = condition(frame)
    if method == "bispectrum" and frame.kind == "iq":
        raise ValueError("demodulation removes the bispectrum, so that method needs an RF frame")
    psfs = segment_psfs(levelled.data, 1 if segments is None else segments, method, phase)
    psfs = psfs.astype(frame.data.dtype)
    psfs /= np.linalg.norm(psfs, axis=(1, 2), keepdims=True)
    return psfs[0] if segments is None else psfs


def segment_psfs(
    data: np.ndarray, segments: int | None, method: str = "spectrum", phase: bool = True
) -> np.ndarray:
    """One PSF for each depth segment of conditioned data; by default each is 40 or more speckles deep."""
    signal = complex_signal(data)
    if segments is None:
        segments = int(np.clip(len(data) / speckle_lengths(signal)[0] / 40, 1, _MOST_SEGMENTS))
        while segments > 1 and not _echoes_in_each(data, segments):
            segments -= 1
    check_count("segments", segments, len(data) // SMALLEST_SIDE)
    if not _echoes_in_each(data, segments):
        raise ValueError("a depth segment holds no echoes; use fewer segments")
    real = not np.iscomplexobj(data)
    psfs = [_estimate(part, method, phase, real) for part in np.array_split(signal, segments)]
    size = np.max([psf.shape for psf in psfs], axis=0)
    stack = np.array([np.pad(psf, np.outer((size - psf.shape) // 2, [1, 1])) for psf in psfs])
    # Neighbours get blended, so each takes the constant phase of the one above.
    for above, psf in pairwise(stack):
        psf *= np.exp(1j * np.angle(np.vdot(psf, above)))
    stack = stack.real if real else stack
    return (stack / np.linalg.norm(stack, axis=(1, 2), keepdims=True)).astype(data.dtype)


def _echoes_in_each(data: np.ndarray, segments: int) -> bool:
    """Asked of the data itself, since the analytic signal of RF leaks into a blank."""
    return all(part.any() for part in np.array_split(data, segments))


def _estimate(signal: np.ndarray, method: str, phase: bool, real: bool) -> np.ndarray:
    """The complex PSF of one stationary segment; for RF, its analytic signal."""
    lengths = speckle_lengths(signal)
    # The lags that smoothing keeps. Its bias falls as reach⁻⁴, and its variance grows as reach² / speckles.
    reach = lengths * (signal.size / lengths.prod()) ** (1 / 6)
    grid = [fft.next_fast_len(n, real=True) for n in signal.shape]
    tapered = (signal.real if real else signal) * taper(signal.shape, 0.25)
    if method in ("cepstrum", "homomorphic"):
        smooth = _lifter if method == "cepstrum" else _wavelet_projection
        magnitude, phasors = _homomorphic(tapered, lambda values: smooth(values, 0.49 * reach), phase)
    else:
        spectrum = fft.fft2(tapered, grid)
        power = _smoothed(np.abs(spectrum) ** 2, reach)
        magnitude, noise = _above_floor(power, real)
        phasors = np.ones(grid)
        if phase and method == "bispectrum":
            phasors = bispectrum_phase(signal.real, int(min(max(12 * lengths[0], 32), len(signal))), grid[0])
        elif phase:
            damping = max(noise, np.average(power, weights=power) / 300)
            whitened = spectrum * (magnitude / (magnitude**2 + damping)).astype(np.float32)
            phasors = sparsest_phase(whitened, lengths, real)
    return _cut_out(fft.ifft2(magnitude * phasors), signal.shape)


def _smoothed(periodogram: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The power spectrum. Smoothing widens it, so it is twice corrected by the smoothed ratio to it."""
    shape = periodogram.shape
    lags = (fft.fftfreq(n, 1 / n) / (0.35 * each) for n, each in zip(shape, reach, strict=True))
    window = np.outer(*(np.exp(-(lag**2) / 2).astype(np.float32) for lag in lags))[:, : shape[1] // 2 + 1]
    power = np.ones_like(periodogram)
    for _ in range(3):
        power *= fft.irfft2(fft.rfft2(periodogram / power) * window, shape)
        power = np.maximum(power, 1e-6 * power.max())
    return power


def _homomorphic(
    tapered: np.ndarray, smooth: Callable[[np.ndarray], np.ndarray], phase: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the smooth part of both halves of the log spectrum (Alessandrini 4.24)."""
    # Padding, with the origin in the middle of the frame, keeps the phase's steps from aliasing.
    grid = [fft.next_fast_len(2 * n if phase else n, real=True) for n in tapered.shape]
    padded = np.pad(tapered, [(0, n - m) for n, m in zip(grid, tapered.shape, strict=True)])
    spectrum = fft.fft2(np.roll(padded, [-(n // 2) for n in tapered.shape], (0, 1)))
    power = np.exp(smooth(np.log(np.abs(spectrum) ** 2 + 1e-12)))
    magnitude, _ = _above_floor(power, not np.iscomplexobj(tapered))
    if not phase:
        return magnitude, np.ones(grid)
    # Unwrapping does not wrap round, so the band is moved away from the edges first.
    shift = np.floor_divide(grid, 2) - np.rint(_centroid(magnitude**2)).astype(int)
    wrapped, weights = (np.roll(a, shift, (0, 1)) for a in (np.angle(spectrum), magnitude / magnitude.max()))
    unwrapped = unwrap_phase(wrapped, np.maximum(weights, 0.1)).x
    # The delay is a ramp, which periodic smoothing would take for a cliff.
    for axis, size in enumerate(grid):
        unwrapped -= np.expand_dims(np.arange(size), 1 - axis) * np.diff(unwrapped, axis=axis).mean()
    return magnitude, np.exp(1j * smooth(np.roll(unwrapped, -shift, (0, 1))))


def _lifter(values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Smooth a log spectrum by dropping its cepstrum beyond `reach` samples."""
    kept = (np.abs(fft.fftfreq(n, 1 / n)) <= r for n, r in zip(values.shape, reach, strict=True))
    return fft.fft2(fft.ifft2(values) * np.outer(*kept)).real


def _wavelet_projection(values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Smooth a log spectrum by dropping its wavelet details, until about as much is left as by `_lifter`."""
    for axis, size in enumerate(values.shape):
        sizes = [size]
        while sizes[-1] > max(2.8 * reach[axis], 8):
            values = pywt.dwt(values, "sym8", mode="periodization", axis=axis)[0]
            sizes.append(values.shape[axis])
        for length in sizes[-2::-1]:
            values = pywt.idwt(values, None, "sym8", mode="periodization", axis=axis)
            values = values.take(range(length), axis)
    return values


def _above_floor(power: np.ndarray, real: bool) -> tuple[np.ndarray, float]:
    """The magnitude that is left when the noise floor is taken out, one-sided for RF; and that floor."""
    # The floor is ragged, so the cut is put near the top of its spread, as its two lowest quantiles imply.
    low, higher = np.quantile(power, [0.03, 0.2])
    floor = max(min(low + 4 * (higher - low), 2.5 * low), 0)
    # A band that fills the whole spectrum leaves no floor to see.
    floor *= np.clip(np.average(power, weights=np.abs(power)) / (floor + 1e-30) / 20 - 0.5, 0, 1)
    magnitude = np.sqrt(np.maximum(power - floor, 0))
    if real:
        side = 1 + np.sign(fft.fftfreq(len(power)))
        side[len(power) // 2] += len(power) % 2 == 0
        magnitude *= side[:, None] / 2
    return magnitude, float(floor)


def _centroid(energy: np.ndarray) -> np.ndarray:
    """The centre of a periodic image, in samples from its origin."""
    profiles = energy.sum(axis=1), energy.sum(axis=0)
    return np.array([-np.angle(fft.fft(profile)[1]) * len(profile) / (2 * np.pi) for profile in profiles])


def _cut_out(periodic: np.ndarray, largest: tuple[int, ...]) -> np.ndarray:
    """The odd-sized part around the centre that holds the energy, with its rim faded."""
    energy = np.abs(periodic) ** 2
    centre = np.rint(_centroid(energy**2)).astype(int)
    indices = []
    for axis, middle in enumerate(centre):
        limit = (largest[axis] - 1) // 3
        offsets = np.arange(-limit, limit + 1)
        profile = energy.sum(axis=1 - axis).take(middle + offsets, mode="wrap")
        half = min(int(1.25 * np.abs(offsets[profile >= 1e-3 * profile.max()]).max()) + 2, limit)
        indices.append(np.arange(middle - half, middle + half + 1) % energy.shape[axis])
    psf = periodic[np.ix_(*indices)]
    return psf * taper(psf.shape, 0.25)
