"""Measures of concentration that follow neither the gain nor the noise level. They need the PSF."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, special, stats

from uslab import restoration
from uslab.classification.features import DECIMATION, REGION, regions
from uslab.frame import Frame, check_frame, check_positive
from uslab.linear import Convolution
from uslab.restoration.levels import taper

SOUND_FEATURES = ("sparsity", "tilt")
# The whitening stops 20 dB below the PSF's energy in every frame, so that it cannot encode the frame's SNR.
_FLOOR = 1e-2
# Rows over which the focus and the attenuation leave the brightness about constant.
_BAND = 6


@dataclass(frozen=True)
class Concentration:
    """An estimate and its 95 % interval. Infinity means too many scatterers to count."""

    value: float
    interval: tuple[float, float]


def concentration_features(
    frame: Frame, psf: ArrayLike, *, region: tuple[int, int] = (REGION[0] // DECIMATION, REGION[1])
) -> np.ndarray:
    """The `SOUND_FEATURES` of each region of an IQ frame, as (region, feature). Neither is the thesis's.

    Sparsity is E J₀(t|r|) exp(t² E|r|² / 4) - 1 for the whitened frame r, with t² = 2 / (its echo power):
    how far the characteristic function is from a Gaussian's. Gaussian noise does not change it, and it falls
    as 1 / concentration. Tilt is the relative slope, for each cycle a row, of the spectrum less the noise and
    divided by the PSF's. Packing raises it where sparsity is already zero; attenuation lowers it.

    >>> from uslab.classification.study import acquire
    >>> from uslab.phantoms.particles import suspension_psf
    >>> (sparse,), (dense,) = acquire([0.0025, 0.24], rng=np.random.default_rng(0), frames=1, shape=(400, 58))
    >>> psf = suspension_psf(sparse.spacing)
    >>> (concentration_features(dense, psf) > concentration_features(sparse, psf)).all(axis=0)
    array([False,  True])
    """
    unit = _unit_psf(frame, psf)
    return np.column_stack([_sparsity(frame, unit, region), _tilt(frame, unit, region)])


def _sparsity(frame: Frame, psf: np.ndarray, region: tuple[int, int]) -> np.ndarray:
    whitened = restoration.whiten(frame, psf, weight=_FLOOR)
    # Brightness that changes with depth would pass for sparsity.
    level = ndimage.gaussian_filter1d(
        whitened.power.mean(axis=1, keepdims=True), _BAND, axis=0, mode="nearest"
    )
    power, noise = (regions(values / level, region) for values in (whitened.power, whitened.noise))
    total = power.mean(axis=1)
    echo = total - noise.mean(axis=1)
    if echo.min() < 0.2 * total[echo.argmin()]:
        raise ValueError(f"region {echo.argmin()} is mostly noise once whitened; its SNR is too low")
    characteristic = special.j0(np.sqrt(2 * power / echo[:, None])).mean(axis=1)
    return characteristic * np.exp(total / echo / 2) - 1


def _tilt(frame: Frame, psf: np.ndarray, region: tuple[int, int]) -> np.ndarray:
    rows = region[0]
    if rows < len(psf):
        raise ValueError(f"a region of {rows} rows is shorter than the PSF, which has {len(psf)}")
    lines = regions(frame.data, region).reshape(-1, *region) * taper((rows, 1), 0.4)
    spectra = np.mean(np.abs(fft.fft(lines, axis=1, norm="ortho")) ** 2, axis=2, dtype=float)
    response = np.sum(np.abs(fft.fft(psf, rows, axis=0)) ** 2, axis=1)
    noise = restoration.estimate_variances(frame, psf, method="spectrum").noise
    weights = response / (response + _FLOOR) ** 2
    offsets = fft.fftfreq(rows) - np.average(fft.fftfreq(rows), weights=weights * response)
    slope = (spectra - noise) @ (weights * offsets) / np.average(offsets**2, weights=weights * response)
    return slope / ((spectra - noise) @ weights)


def estimate_concentration(frame: Frame, psf: ArrayLike, reference: Frame, known: float) -> Concentration:
    """The concentration behind one IQ frame, in the units in which that of a `reference` frame is `known`.

    The whitened kurtosis of independent scatterers is inversely proportional to their number. The reference,
    a dilute phantom of the same particles at the same depths, supplies the constant at each depth. Its gain
    and noise level need not be the frame's.

    >>> from uslab.classification.study import acquire
    >>> from uslab.phantoms.particles import suspension_psf
    >>> rng = np.random.default_rng(0)
    >>> (dilute,), (frame,) = acquire([0.001, 0.002], rng=rng, frames=1, shape=(400, 300))
    >>> round(estimate_concentration(frame, suspension_psf(frame.spacing), dilute, 0.001).value, 3)
    0.002
    """
    unit = _unit_psf(frame, psf)
    check_frame(reference, "iq")
    check_positive("the known concentration", known)
    if len({(each.shape[0], each.spacing, each.origin[0]) for each in (frame, reference)}) > 1:
        raise ValueError("the frame and the reference must cover the same depths on the same grid")
    bands = [np.s_[top : top + _BAND] for top in range(_BAND, frame.shape[0] - 2 * _BAND + 1, _BAND)]
    if len(bands) < 4:
        raise ValueError(f"the frame has {frame.shape[0]} rows, and this needs {6 * _BAND}")
    ours, theirs = (
        restoration.whitened_kurtosis(f, unit, regions=bands, weight=_FLOOR) for f in (frame, reference)
    )
    if stats.ttest_1samp(theirs, 0, alternative="greater").pvalue > 0.05:
        raise ValueError(
            "the reference is too dense or too small: its echoes cannot be told from Gaussian ones"
        )
    # Near the focus the cell is small and the kurtosis large, so those depths say most.
    weights = np.maximum(ndimage.gaussian_filter1d(theirs, 2), 0)
    ratio = weights @ ours / (weights @ theirs)
    count = weights.sum() ** 2 / (weights @ weights)
    spread = (
        np.linalg.norm(weights * (ours - ratio * theirs)) / (weights @ theirs) * np.sqrt(count / (count - 1))
    )
    ratios = ratio + stats.t.ppf([0.5, 0.975, 0.025], count - 1) * spread
    value, low, high = (float(known / each) if each > 0 else np.inf for each in ratios)
    return Concentration(value, (low, high))


def _unit_psf(frame: Frame, psf: ArrayLike) -> np.ndarray:
    check_frame(frame, "iq")
    kernel = Convolution(psf, frame.shape).psf
    return kernel / np.linalg.norm(kernel)
