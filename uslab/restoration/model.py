"""The model y = H x + noise in standard units, and the two variances that every method needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pywt
from numpy.typing import ArrayLike
from scipy import optimize, special

from uslab.devices import namespace
from uslab.frame import Frame, check_choice, check_frame, check_positive, finite_array
from uslab.linear import Blur, Convolution, DepthVaryingBlur

NOISE_METHODS = ("spectrum", "wavelet")
# Even a noiseless frame needs some regularisation: this is 60 dB below its power.
_LEAST_NOISE = 1e-6
# Below this σn² / σx², single precision can no longer solve for the borders.
_LEAST_SINGLE = 1e-5


def check_echoes(frame: Frame) -> None:
    """Raise a ValueError unless `frame` is one RF or IQ frame with something in it."""
    check_frame(frame, "rf", "iq")
    if not frame.data.any():
        raise ValueError("the frame is zero everywhere")


def rms(values: np.ndarray) -> float:
    """The root mean square, summed in double precision so that no gain overflows."""
    xp = namespace(values)
    return float(xp.sqrt(xp.mean(xp.astype(xp.abs(values), xp.float64, copy=False) ** 2)))


def taper(shape: tuple[int, ...], share: float = 1.0) -> np.ndarray:
    """A window of unit mean square that fades a `share` of each axis, to keep borders out of a spectrum."""
    depths = (np.minimum(np.arange(n) + 0.5, n - 0.5 - np.arange(n)) / (share * n) for n in shape)
    rows, columns = (np.sin(np.pi * np.minimum(depth, 0.5)) ** 2 for depth in depths)
    return np.outer(rows / rms(rows), columns / rms(columns)).astype(np.float32)


class Model:
    """A frame scaled to unit power and its blur scaled to unit energy, so that no result depends on gain.

    `psf` is (rows, columns), or (segment, rows, columns) for one at each depth. `noise` is a standard
    deviation in the frame's units, or the name of an estimator. `ratio` overrides it with σn² / σx², in the
    units of the frame and PSF as given.
    """

    def __init__(
        self,
        frame: Frame,
        psf: ArrayLike,
        *,
        boundary: str = "open",
        noise: str | float = "spectrum",
        ratio: float | None = None,
    ) -> None:
        check_echoes(frame)
        check_positive("weight", ratio)
        if isinstance(noise, str):
            check_choice("noise", noise, NOISE_METHODS)
        else:
            check_positive("noise", noise)
        kernels = finite_array("the PSF", psf)
        if not kernels.any():
            raise ValueError("the PSF is zero everywhere")
        if kernels.ndim == 3 and len(kernels) == 1:
            kernels = kernels[0]
        self.level = rms(frame.data)
        self.psf_gain = rms(kernels) * float(np.prod(kernels.shape[-2:])) ** 0.5
        self.y = frame.data / self.level
        self._noise = noise
        self._ratio = None if ratio is None else float(ratio) / self.psf_gain**2
        if self._ratio is not None and self._ratio < _LEAST_SINGLE:
            self.y = self.y.astype(np.result_type(self.y, float))
        self.dimensions = 2 if frame.kind == "iq" else 1
        operator = DepthVaryingBlur if kernels.ndim == 3 else Convolution
        self.blur: Blur = operator(
            kernels / self.psf_gain, frame.shape, boundary=boundary, dtype=self.y.dtype
        )

    @cached_property
    def ratio(self) -> float:
        """σn² / σx², with σx² = σy² - σn² (Alessandrini 5.1.3)."""
        if self._ratio is not None:
            return self._ratio
        if self._noise == "spectrum":
            noise = _spectral_noise(self.y, self.blur)
        elif self._noise == "wavelet":
            noise = wavelet_noise(self.y) ** 2
        else:
            noise = (float(self._noise) / self.level) ** 2
        noise = min(max(noise, _LEAST_SINGLE if self.y.real.dtype == np.float32 else _LEAST_NOISE), 0.999)
        return noise / (1 - noise)

    @property
    def signal(self) -> float:
        """The mean square of the reflectivity."""
        return 1 / (1 + self.ratio)

    @property
    def noise(self) -> float:
        """The mean square of the noise."""
        return self.ratio * self.signal


@dataclass(frozen=True)
class Variances:
    """Mean squares of the noise and of the reflectivity. For IQ they are the sum of both components."""

    noise: float
    signal: float


def estimate_variances(frame: Frame, psf: ArrayLike | None = None, *, method: str = "wavelet") -> Variances:
    """Estimate σn² and σx² (Alessandrini 5.1.3), for `psf` or else for any PSF of unit energy.

    ``"wavelet"`` is equation 5.7. It reads too high when the echoes reach the finest wavelet band.
    ``"spectrum"`` fits σx² |H|² + σn² to the periodogram, and so needs the PSF.

    >>> noise = Frame(np.random.default_rng(0).normal(0, 2, (200, 200)), "rf")
    >>> round(estimate_variances(noise).noise)
    4
    """
    if psf is None and method == "spectrum":
        raise ValueError("the 'spectrum' method needs the PSF")
    model = Model(frame, [[1.0]] if psf is None else psf, noise=method)
    return Variances(model.noise * model.level**2, model.signal * (model.level / model.psf_gain) ** 2)


def wavelet_noise(data: np.ndarray) -> float:
    """The noise's root mean square, from the median of the finest diagonal wavelet band (Alessandrini 5.7).

    The printed constant is the one for each component of complex noise; real noise needs the normal law's.
    """
    detail = data
    for axis in np.flatnonzero(np.greater(data.shape, 1)):
        detail = pywt.dwt(detail, "db8", mode="periodization", axis=int(axis))[1]
    return _gaussian_level(detail)


def _gaussian_level(samples: np.ndarray) -> float:
    median = np.sqrt(np.log(2)) if np.iscomplexobj(samples) else special.ndtri(0.75)
    return float(np.median(np.abs(samples)) / median)


def _spectral_noise(y: np.ndarray, blur: Blur) -> float:
    """Whittle's likelihood, over groups of frequencies at which the PSF is equally strong."""
    response = np.mean([each.power for each in blur.blurs], axis=0).ravel()
    window = taper(y.shape, 1.0 if response.max() > 1e4 * response.min() else 0.2)  # no more than is needed
    periodogram = np.abs(blur.blurs[0].spectrum(y * window)).ravel() ** 2 / y.size
    group = (2 * np.log(np.maximum(response / _LEAST_NOISE * 100, 1))).astype(np.intp)
    # A geometric mean shrugs off the few strong lines of an offset or of interference.
    sums = np.array([np.bincount(group, values) for values in (None, response, np.log(periodogram + 1e-30))])
    counts, response, log_power = sums[:, sums[0] > 0]
    response, power = response / counts, np.exp(log_power / counts + np.euler_gamma)

    def signal(ratio: float) -> float:
        return np.average(power / (response + ratio), weights=counts)

    def cost(log_ratio: float) -> float:
        ratio = np.exp(log_ratio)
        # The last term asks for evidence of noise, which a nearly flat PSF cannot tell from echoes.
        return counts @ np.log((response + ratio) * signal(ratio)) + 2 * log_ratio

    best = optimize.minimize_scalar(cost, bounds=(np.log(_LEAST_NOISE / 10), 7), method="bounded")
    # A few strong scatterers can mislead that fit, but the noise cannot exceed the typical sample.
    return min(float(np.exp(best.x) * signal(np.exp(best.x))), _gaussian_level(y[y != 0]) ** 2)
