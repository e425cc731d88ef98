"""The model y = H x + noise in standard units, and the two variances that every method needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pywt
from numpy.typing import ArrayLike
from scipy import special

from uslab.devices import Array, beside, frame_means, matched, namespace, numpy_dtype, to_device, to_host
from uslab.frame import Frame, check_choice, check_frame, check_positive, finite_array
from uslab.linear import Blur, Convolution, DepthVaryingBlur, WienerSolver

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


def rms(values: np.ndarray) -> float:
    """The root mean square, summed in double precision so that no gain overflows."""
    return float(np.sqrt(np.mean(np.square(np.abs(values), dtype=float))))


def frame_rms(values: Array) -> np.ndarray:
    """The `rms` of each image of a stack on any device, as (..., 1, 1) on the host."""
    xp = namespace(values)
    flat = xp.reshape(xp.astype(xp.abs(values), xp.float64, copy=False), (*values.shape[:-2], 1, 1, -1))
    return np.sqrt(to_host(xp.vecdot(flat, flat)) / flat.shape[-1])


def taper(shape: tuple[int, ...], share: float = 1.0) -> np.ndarray:
    """A window of unit mean square that fades a `share` of each axis, to keep borders out of a spectrum."""
    depths = (np.minimum(np.arange(n) + 0.5, n - 0.5 - np.arange(n)) / (share * n) for n in shape)
    rows, columns = (np.sin(np.pi * np.minimum(depth, 0.5)) ** 2 for depth in depths)
    return np.outer(*((each / rms(each)).astype(np.float32) for each in (rows, columns)))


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
        check_positive("weight", ratio)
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
            noise = _spectral_noise(self.y, self.blur)
        else:
            deviation = _wavelet_noise(self.frame.data) if self._noise == "wavelet" else float(self._noise)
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


def _wavelet_noise(data: np.ndarray) -> np.ndarray:
    """The noise's root mean square, from the finest diagonal wavelet band (Alessandrini 5.7)."""
    for axis in (-1, -2):
        if data.shape[axis] > 1:
            data = pywt.dwt(data, "db8", mode="periodization", axis=axis)[1]
    return _gaussian_level(data)


def _gaussian_level(images: Array, *, skip_zeros: bool = False) -> np.ndarray:
    """The root mean square of Gaussian samples that have each image's median magnitude.

    The constant of 5.7 is the one for each component of complex noise; real noise needs the normal law's.
    """
    xp = namespace(images)
    ordered = xp.sort(xp.reshape(xp.abs(images), (*images.shape[:-2], 1, -1)), stable=False)
    skipped = to_host(xp.count_nonzero(ordered == 0, axis=-1, keepdims=True)) * skip_zeros
    middle = beside(images, (skipped + ordered.shape[-1] - np.arange(2)) // 2)
    constant = np.sqrt(np.log(2)) if numpy_dtype(images).kind == "c" else special.ndtri(0.75)
    return frame_means(xp.take_along_axis(ordered, middle, axis=-1)) / constant


def _spectral_noise(y: Array, blur: Blur) -> np.ndarray:
    """Whittle's likelihood, over groups of frequencies at which the PSF is equally strong."""
    xp, response = namespace(y), np.mean([each.power for each in blur.blurs], axis=0)
    steep = response.max(axis=(-2, -1), keepdims=True) > 1e4 * response.min(axis=(-2, -1), keepdims=True)
    window = np.where(steep, taper(blur.shape), taper(blur.shape, 0.2))  # no more than is needed
    periodogram = xp.abs(blur.blurs[0].spectrum(y * matched(y, window))) ** 2 / int(np.prod(blur.shape))
    group = (2 * np.log(np.maximum(response / _LEAST_NOISE * 100, 1))).astype(np.intp)

    counts = group_sums(group, np.ones(group.shape))[..., None, :]
    response = group_sums(group, response)[..., None, :] / np.maximum(counts, 1)
    # A geometric mean shrugs off the few strong lines of an offset or of interference.
    log_power = group_sums(group, to_host(xp.log(periodogram + 1e-30)))[..., None, :]
    power = np.exp(log_power / np.maximum(counts, 1) + np.euler_gamma)

    # Each round tries 33 ratios around the best of the last.
    best, reach = np.array(-4.5), 11.5
    for _ in range(5):
        log_ratio = best + reach * np.linspace(-1, 1, 33)[:, None]
        expected = response + np.exp(log_ratio)
        signal = np.sum(counts * power / expected, -1, keepdims=True) / counts.sum(-1, keepdims=True)
        # The last term asks for evidence of noise, which a nearly flat PSF cannot tell from echoes.
        cost = np.sum(counts * np.log(expected * signal), -1, keepdims=True) + 2 * log_ratio
        least = cost.argmin(axis=-2, keepdims=True)
        best, reach = best + reach * (least / 16 - 1), reach / 16
    noise = np.exp(best) * np.take_along_axis(signal, least, axis=-2)
    # A few strong scatterers can mislead that fit, but the noise cannot exceed the typical sample.
    return np.minimum(noise, _gaussian_level(y, skip_zeros=True) ** 2)


def group_sums(groups: np.ndarray, images: np.ndarray) -> np.ndarray:
    """For each image, the sum over the samples that each whole number in `groups` marks, as (..., group)."""
    stack, count = images.shape[:-2], groups.max() + 1
    firsts = count * np.arange(np.prod(stack, dtype=int)).reshape(*stack, 1, 1)
    return np.bincount((groups + firsts).ravel(), images.ravel(), firsts.size * count).reshape(*stack, count)
