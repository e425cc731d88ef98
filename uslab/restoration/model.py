"""The model y = H x + noise in standard units, and the two variances that every method needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uslab.devices import matched, namespace, numpy_dtype, to_device
from uslab.frame import Frame, check_choice, check_frame, check_positive, finite_array
from uslab.linear import Blur, Convolution, DepthVaryingBlur, WienerSolver
from uslab.restoration.levels import frame_rms
from uslab.restoration.noise import spectral_noise, wavelet_noise

NOISE_METHODS = ("spectrum", "wavelet")
# Even a noiseless frame needs some regularisation: this is 60 dB below its power.
_LEAST_NOISE = 1e-6
# Below this σn² / σx², single precision can no longer solve for the borders.
_LEAST_SINGLE = 1e-5


def check_echoes(frame: Frame, *, stack: bool = False) -> None:
    """Raise a ValueError unless `frame` is an RF or IQ frame, or a `stack`, with something in each."""
    check_frame(frame, "rf", "iq", stack=stack)
    if not frame.data.any(axis=(-2, -1)).all():
        raise ValueError("the frame is zero everywhere")


class Model:
    """Frames scaled to unit power and their blur scaled to unit energy, so that no result depends on gain.

    `frame` may be a stack. `y` is its data on the `device`, and the numbers that describe each frame are
    (..., 1, 1) on the host. `psf` is as in `deconvolve`. `noise` is a standard deviation in the frame's
    units, or the name of an estimator. `ratio` overrides it with σn² / σx², in the units of the frame and
    PSF as given.
    """

    def __init__(
        self,
        frame: Frame,
        psf: ArrayLike,
        *,
        boundary: str = "open",
        noise: str | float = "spectrum",
        ratio: float | None = None,
        device: str = "cpu",
    ) -> None:
        if isinstance(noise, str):
            check_choice("noise", noise, NOISE_METHODS)
        else:
            check_positive("noise", noise)
        kernels = finite_array("the PSF", psf)
        if kernels.ndim < 2:
            raise ValueError(f"the PSF must be (axial, lateral), not shape {kernels.shape}")
        kernels = kernels[None] if kernels.ndim == 2 else kernels
        self.psf_gain = np.sqrt(np.mean(frame_rms(kernels) ** 2, axis=-3) * np.prod(kernels.shape[-2:]))
        if not self.psf_gain.all():
            raise ValueError("the PSF is zero everywhere")
        kernels = kernels / matched(kernels, self.psf_gain[..., None])

        data = to_device(frame.data, device)
        self.level = frame_rms(data)
        self.y = data / matched(data, self.level)
        self.dimensions = 2 if frame.kind == "iq" else 1
        self._noise, self.frame, self.psf = noise, frame, np.asarray(psf)
        if ratio is not None:
            self.ratio = ratio / self.psf_gain**2 + np.zeros_like(self.level)
            if self.ratio.min() < _LEAST_SINGLE:
                xp = namespace(data)
                self.y = xp.astype(self.y, xp.result_type(self.y, xp.float64))
        varying = kernels.shape[-3] > 1
        operator, kernels = (DepthVaryingBlur, kernels) if varying else (Convolution, kernels[..., 0, :, :])
        self.blur: Blur = operator(kernels, frame.shape, boundary=boundary, dtype=numpy_dtype(self.y))
        self.solver = WienerSolver(self.blur)

    @cached_property
    def ratio(self) -> np.ndarray:
        """σn² / σx², with σx² = σy² - σn² (Alessandrini 5.1.3)."""
        if self._noise == "spectrum":
            noise = spectral_noise(self.y, self.blur) ** 2
        else:
            deviation = wavelet_noise(self.frame.data) if self._noise == "wavelet" else float(self._noise)
            noise = (deviation / self.level) ** 2
        single = np.finfo(numpy_dtype(self.y)).bits == 32
        noise = np.clip(noise, _LEAST_SINGLE if single else _LEAST_NOISE, 0.999)
        return noise / (1 - noise)

    @property
    def signal(self) -> np.ndarray:
        """The mean square of the reflectivity."""
        return 1 / (1 + self.ratio)

    @property
    def noise(self) -> np.ndarray:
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
    check_echoes(frame)
    if psf is None and method == "spectrum":
        raise ValueError("the 'spectrum' method needs the PSF")
    model = Model(frame, [[1.0]] if psf is None else psf, noise=method)
    power = model.level**2
    return Variances((power * model.noise).item(), (power * model.signal / model.psf_gain**2).item())
