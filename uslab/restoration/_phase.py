"""The phase of the PSF's spectrum, which the power spectrum does not hold."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from uslab.frame import finite_array
from uslab.linear import Solution, conjugate_gradient

# Sparsity is scored by the mean of log(1 + |r|² / knee), which no single scatterer can dominate.
_KNEE = 4.0
# Squared weights precondition the unwrapping if none is below this share of the largest, and if on average
# they are within this logarithm of their neighbours'.
_LEAST_TRUST, _SMOOTH = 2e-4, 0.2


def unwrap_phase(
    phase: ArrayLike, weights: ArrayLike | None = None, *, tolerance: float = 1e-6, max_iterations: int = 100
) -> Solution:
    """Weighted least-squares unwrapping of a two-dimensional phase (Ghiglia and Romero, 1994).

    Finds the surface, of mean zero, whose steps best match the wrapped steps of `phase`. A step counts as the
    smaller squared weight of its two ends. Conjugate gradients are preconditioned by the unweighted
    solution, which a cosine transform gives, divided on both sides by the weights if those are smooth.

    Parameters
    ----------
    phase : (rows, columns) array
        In radians.
    weights : array, optional
        How far to trust each sample.
    tolerance, max_iterations
        Of the conjugate gradients.

    Returns
    -------
    Solution
        Its `x` is the unwrapped phase.

    Examples
    --------
    >>> ramp = np.outer(np.ones(2), [-4.0, -2, 0, 2, 4])
    >>> bool(np.allclose(unwrap_phase(np.angle(np.exp(1j * ramp))).x, ramp))
    True
    """
    wrapped = finite_array("the phase", phase)
    trust = np.ones_like(wrapped) if weights is None else finite_array("the weights", weights) ** 2
    if wrapped.ndim != 2 or np.iscomplexobj(wrapped) or trust.shape != wrapped.shape:
        raise ValueError("the phase must be a real two-dimensional array, and the weights of the same shape")
    trust = trust.astype(wrapped.dtype)
    edges = np.minimum(trust[1:], trust[:-1]), np.minimum(trust[:, 1:], trust[:, :-1])
    laplacian = np.add.outer(*(2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in wrapped.shape))
    laplacian = laplacian.astype(wrapped.dtype)
    laplacian[0, 0] = np.inf

    def divergence(steps: list[np.ndarray]) -> np.ndarray:
        total, (down, across) = np.zeros_like(wrapped), map(np.multiply, edges, steps)
        total[1:] += down
        total[:-1] -= down
        total[:, 1:] += across
        total[:, :-1] -= across
        return total

    scale = _levelling(trust)
    solution = conjugate_gradient(
        lambda surface: divergence([np.diff(surface, axis=axis) for axis in (0, 1)]),
        divergence([(np.diff(wrapped, axis=axis) + np.pi) % (2 * np.pi) - np.pi for axis in (0, 1)]),
        preconditioner=lambda residual: scale * fft.idctn(fft.dctn(scale * residual) / laplacian),
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    return replace(solution, x=solution.x - solution.x.mean())


def _levelling(trust: np.ndarray) -> np.ndarray | float:
    """One over the local weight, or 1 where that would not help.

    Rough weights would take more steps, and samples with next to no weight would be left at any value.
    """
    if not trust.min() > _LEAST_TRUST * trust.max():
        return 1.0
    local = ndimage.uniform_filter(trust, 3)
    return local**-0.5 if np.abs(np.log(trust / local)).mean() < _SMOOTH else 1.0


def bispectrum_phase(rf: np.ndarray, length: int, rows: int) -> np.ndarray:
    """The pulse's phase, as unit phasors at `rows` frequencies, from the bispectrum (Alessandrini 4.4.1).

    The bispectrum is averaged over pieces of `length` samples. It is proportional to H(ω1) H(ω2) H*(ω1 + ω2),
    so summing it against the current phase over ω2 leaves a better phase at ω1.
    """
    pieces = np.lib.stride_tricks.sliding_window_view(rf, length, axis=0)[:: length // 2]
    spectra = fft.fft(pieces.reshape(-1, length) * np.hanning(length).astype(rf.dtype))
    total = np.add.outer(np.arange(length), np.arange(length)) % length
    twice = np.tile(spectra.conj(), 2)
    bispectrum = np.array(
        [spectra[:, k] @ (spectra * twice[:, k : k + length]) for k in range(length)], complex
    )
    bispectrum /= np.sqrt(np.abs(bispectrum) + 1e-30)  # or the band's edges would never be heard
    magnitude = np.sqrt(np.mean(np.abs(spectra) ** 2, axis=0))

    def climb(phasors: np.ndarray) -> tuple[float, np.ndarray]:
        for _ in range(100):
            votes = (bispectrum * phasors[total]) @ phasors.conj()
            phasors = _unit(phasors + _unit(votes))
        return np.vdot(phasors, votes).real, phasors

    side = np.sign(fft.fftfreq(length))
    _, phasors = max((climb(1j ** (turn * side)) for turn in range(4)), key=lambda found: found[0])
    pulse = fft.ifft(magnitude * phasors)
    pulse = np.roll(pulse, length // 2 - np.abs(pulse).argmax())
    return _unit(fft.fft(np.roll(np.pad(pulse, (0, rows - length)), -(length // 2))))[:, None]


def sparsest_phase(whitened: np.ndarray, lengths: np.ndarray, real: bool) -> np.ndarray:
    """The phase, as unit phasors, whose removal from a `whitened` spectrum leaves the sparsest image.

    It is fitted on half of the lines, and kept only if the other half grows significantly sparser too.
    Otherwise, as in dense speckle, which holds no trace of the phase, it is zero.
    """
    whitened = whitened * float(np.sqrt(whitened.size / np.mean(np.abs(whitened) ** 2, dtype=float)))
    lines = whitened.shape[1]

    def held_out(phasors: np.ndarray) -> np.ndarray:
        # Each tile is scaled to unit power, or moving energy out of it would pass for sharpening.
        power = np.abs(fft.ifft2(whitened * phasors.conj(), overwrite_x=True)[:, lines // 2 :]) ** 2
        tiles = (tile for band in np.array_split(power, 6) for tile in np.array_split(band, 3, axis=1))
        return np.array([_density(tile / (tile.mean() + 1e-30)) for tile in tiles])

    # Away from the focus the phase is mostly a lateral parabola, so the search starts from the best of those.
    parabola = 2 * np.pi * (lengths[1] * fft.fftfreq(lines)) ** 2
    curvatures = [0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 4.5, -4.5]
    starts = np.exp(1j * np.outer(curvatures, parabola)).astype(whitened.dtype)
    by_row = fft.ifft(whitened, axis=0)
    images = (fft.ifft(by_row * each.conj())[:, : lines // 2] for each in starts)
    start = starts[np.argmin([_density(np.abs(image) ** 2) for image in images])]
    phasors = _sharpen(whitened, start, lengths, lines // 2, steps=10)

    gains = held_out(starts[0]) - held_out(phasors)
    if np.mean(gains) <= 3 * np.std(gains, ddof=1) / np.sqrt(len(gains)):
        return starts[0]
    phasors = _sharpen(whitened, phasors, lengths, lines, steps=25)
    return phasors * _alignment(whitened * phasors.conj(), real)


def _density(power: np.ndarray) -> float:
    """The opposite of sparsity, for an image of unit mean `power`."""
    return float(np.log(1 + power / _KNEE).mean())


def _alignment(spectrum: np.ndarray, real: bool) -> np.ndarray:
    """The shift, and for RF the constant phase, that put the strongest peaks on samples and make them real.

    Sparsity cannot see either, but the discrete model (Alessandrini 4.1) has its scatterers there.
    """
    logs = np.log(np.abs(fft.ifft2(spectrum)) + 1e-9)
    peaks = (logs == ndimage.maximum_filter(logs, 3, mode="wrap")) & (logs > np.quantile(logs, 0.99))
    top, delay = logs[peaks], 0
    for axis, size in enumerate(logs.shape):
        before, after = (np.roll(logs, step, axis)[peaks] for step in (1, -1))
        offsets = (after - before) / (2 * (2 * top - before - after) + 1e-9)
        turn = np.angle(np.exp(2 * top) @ np.exp(2j * np.pi * offsets))
        delay = delay + np.expand_dims(turn * fft.fftfreq(size), 1 - axis)
    shift = np.exp(-1j * delay)
    return shift * np.exp(0.5j * real * np.angle(np.sum(fft.ifft2(spectrum / shift)[peaks] ** 2)))


def _sharpen(
    whitened: np.ndarray, phasors: np.ndarray, lengths: np.ndarray, lines: int, steps: int
) -> np.ndarray:
    """Make the first `lines` sparser, by correlating the data with the image's own peaks."""
    reach = np.minimum(8 * lengths, np.subtract(whitened.shape, 1) // 2).astype(int)
    near = np.ix_(*(np.arange(-n, n + 1) for n in reach))
    spectrum = whitened * phasors.conj()
    for _ in range(steps):
        image = fft.ifft2(spectrum)[:, :lines]
        share = 1 - _KNEE / (_KNEE + np.abs(image) ** 2)
        # Most of what a Gaussian image would give is taken out; it only holds the phase where it is.
        peaks = image * (share - 0.8 * np.mean(share * (2 - share)))
        correlation = fft.ifft2(whitened * fft.fft2(peaks, whitened.shape).conj(), overwrite_x=True)
        patch = correlation[near]
        energy = ndimage.uniform_filter(np.abs(patch) ** 2, (1.5 * lengths).astype(int) | 1)
        floor = min(3 * np.median(energy), energy.max() / 2)
        correlation[...] = 0
        correlation[near] = patch * (1 - floor / np.maximum(energy, floor))
        phasors = _unit(fft.fft2(correlation, overwrite_x=True))
        previous, spectrum = spectrum, whitened * phasors.conj()
        if abs(np.vdot(previous, spectrum)) > (1 - 3e-4) * np.vdot(spectrum, spectrum).real:
            break
    return phasors


def _unit(values: np.ndarray) -> np.ndarray:
    """Complex numbers scaled to magnitude one; zero stays zero."""
    return values * (1 / (np.abs(values) + 1e-30))
