"""How sparse the reflectivity is, measured on the whitened frame.

After a Wiener filter the frame is r = g * x + noise, with g known. Filtering draws the law of x towards the
Gaussian by an amount that g sets, and that can be undone. The noise is Gaussian, so it drops out. A fade with
depth is levelled first.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from uslab.frame import Frame, check_positive
from uslab.restoration._problem import Problem, check_echoes, echoes_only, without_fade
from uslab.restoration._whitened import SHAPE_RANGE, Whitened

_LOWEST_SNR = 0.1


def whiten(frame: Frame, psf: ArrayLike, *, weight: float | None = None) -> Whitened:
    """Wiener filter a frame, scaled to unit power, with its PSF scaled to unit energy.

    Parameters
    ----------
    frame : Frame
        RF or IQ.
    psf : array
        As in `deconvolve`.
    weight : float, optional
        Fixes the filter's σn² / σx², as in `deconvolve`, so that it does not follow the frame's SNR.

    Returns
    -------
    Whitened
        Its `image` is r, its `power` is |r|², and its `noise` is the noise's part of that power.

    Examples
    --------
    Neighbours in the frame are correlated, and after whitening they are not.

    >>> x = np.random.default_rng(0).normal(size=(100, 100))
    >>> r = whiten(Frame(x + 0.5 * np.roll(x, 1, 0), "rf"), [[1.0], [0.5]]).image
    >>> bool(abs(np.corrcoef(r[1:].ravel(), r[:-1].ravel())[0, 1]) < 0.03)
    True
    """
    check_positive("weight", weight)
    check_echoes(frame)
    problem = Problem(echoes_only(frame, psf), psf)
    return Whitened(problem, None if weight is None else weight / problem.psf_gain**2)


def estimate_shape(frame: Frame, psf: ArrayLike) -> float:
    """The GGD shape ξ of the reflectivity: the one whose characteristic function, filtered by g, fits r.

    This replaces Alessandrini 5.5, which fits the shape to an estimate that the same shape has just
    sharpened.

    Parameters
    ----------
    frame : Frame
        RF or IQ of one tissue. For several, see `shape_map`.
    psf : array
        As in `deconvolve`, with its phase.

    Returns
    -------
    float
        Between 0.15 and 2.5.

    Raises
    ------
    ValueError
        Below -10 dB of SNR, where any shape could come out. A PSF estimated from noise hides that.

    Examples
    --------
    >>> x = np.random.default_rng(0).laplace(size=(300, 300))
    >>> round(estimate_shape(Frame(x + 0.5 * np.roll(x, 1, 0), "rf"), [[1.0], [0.5]]), 1)
    1.0
    """
    whitened = whiten_levelled(frame, psf)
    if whitened.signal(whitened.inner_mean) < _LOWEST_SNR * whitened.noise_variance:
        raise ValueError("the frame is almost all noise, or this is not its PSF: the SNR is below -10 dB")
    return whitened.shape().item()


def whiten_levelled(frame: Frame, psf: ArrayLike) -> Whitened:
    """`whiten`, once a fade with depth has been levelled."""
    return whiten(_levelled(frame, psf), psf)


def whitened_kurtosis(
    frame: Frame, psf: ArrayLike, *, regions: Iterable[Any] | None = None, weight: float | None = None
) -> Any:
    """The reflectivity's excess kurtosis: 0 for a Gaussian, and inversely proportional to scatterer density.

    It is (E|r|⁴ - c (E|r|²)²) / (Σ|g|⁴ (E|x|²)²), with c = 3 for RF and 2 for IQ.

    Parameters
    ----------
    frame, psf, weight
        As in `whiten`.
    regions : iterable, optional
        Pairs of slices, or boolean masks.

    Returns
    -------
    float or array
        For the whole frame, or for each of the `regions`.

    Examples
    --------
    The Laplace law has an excess kurtosis of 3.

    >>> x = np.random.default_rng(0).laplace(size=(400, 400))
    >>> whitened_kurtosis(Frame(x, "rf"), [[1.0]], regions=[np.s_[:200], np.s_[200:]]).round()
    array([3., 3.])
    """
    whitened = whiten(_levelled(frame, psf), psf, weight=weight)

    def within(region: Any) -> float:
        usable = whitened.usable[region]
        if not usable.any():
            raise ValueError("a region holds no samples that are echoes")
        return float(whitened.kurtosis(lambda values: values[region].mean(where=usable)))

    return within(whitened.inner) if regions is None else np.array([within(each) for each in regions])


def shape_map(frame: Frame, psf: ArrayLike, *, window: int | tuple[int, int] = 65) -> np.ndarray:
    """The GGD shape around each sample, from the whitened kurtosis in a sliding window.

    A window that straddles two tissues describes their mixture, which is sparser than either.

    Parameters
    ----------
    frame, psf
        As in `whiten`.
    window : int or (rows, columns)
        In samples.

    Returns
    -------
    (axial, lateral) array
        The shape, and NaN where the frame is blank.

    Examples
    --------
    >>> x = np.random.default_rng(0).laplace(size=(100, 100))
    >>> float(np.median(shape_map(Frame(x, "rf"), [[1.0]])).round(1))
    1.0
    """
    for side in np.ravel(window):
        check_positive("window", side)
    whitened = whiten(_levelled(frame, psf), psf)
    coverage = ndimage.uniform_filter(whitened.usable.astype(float), window)
    coverage[~frame.valid | (coverage < 1e-9)] = np.nan

    def local_mean(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values * whitened.usable, window) / coverage

    shapes = np.geomspace(SHAPE_RANGE[1], SHAPE_RANGE[0], 400)
    return np.interp(whitened.kurtosis(local_mean), ggd_kurtosis(shapes, whitened.dimensions), shapes)


def ggd_kurtosis(shape: ArrayLike, dimensions: int) -> np.ndarray:
    """The excess kurtosis of a GGD in d dimensions: Γ((d + 4) / ξ) Γ(d / ξ) / Γ((d + 2) / ξ)² - (4 - d).

    Parameters
    ----------
    shape : float or array
        ξ.
    dimensions : {1, 2}
        Real or complex.

    Returns
    -------
    array
        Zero for the Gaussian, whose ξ is 2.

    Examples
    --------
    >>> float(ggd_kurtosis(1.0, 1).round(6))  # Laplace
    3.0
    """
    zeroth = special.gammaln(np.divide(dimensions, shape))
    second = special.gammaln(np.divide(dimensions + 2, shape))
    fourth = special.gammaln(np.divide(dimensions + 4, shape))
    return np.exp(fourth + zeroth - 2 * second) - (4 - dimensions)


def _levelled(frame: Frame, psf: ArrayLike) -> Frame:
    check_echoes(frame)
    return without_fade(echoes_only(frame, psf), psf)
