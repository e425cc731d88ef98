"""The problem y = H x + noise in standard units, which every method with a known PSF solves."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uslab import imaging
from uslab.devices import Array, frame_means, matched, namespace, numpy_dtype, to_device, to_host, zeros
from uslab.frame import Frame, check_frame, finite_array, sealed
from uslab.linear import Blur, Convolution, DepthVaryingBlur, WienerSolver
from uslab.restoration._levels import frame_rms
from uslab.restoration._spectral_noise import spectral_noise
from uslab.speckle._fade import find_fade

# Even a noiseless frame needs some regularisation: this is 60 dB below its power.
_LEAST_NOISE = 1e-6
# Below this σn² / σx², single precision can no longer solve for the borders.
_LEAST_SINGLE = 1e-5
# A pulse keeps less than this share of its energy when it is summed along depth.
_BAND_PASS = 0.25
# The σn² / σx² with which blanks are first filled, before the noise is known.
_FIRST_RATIO = 1e-3
# PSFs whose gains lie within 1 dB say nothing of a fade.
_ONE_GAIN = 1.12


def check_echoes(frame: Frame, *, stack: bool = False) -> None:
    """Raise a ValueError unless `frame` is an RF or IQ frame, or a `stack`, with something in each."""
    check_frame(frame, "rf", "iq", stack=stack)
    (empty,) = np.nonzero(np.atleast_1d(~frame.data.any(axis=(-2, -1), where=frame.valid)))
    if empty.size:
        raise ValueError(
            "the frame is zero everywhere" + f" (frame {empty[0]} of the stack)" * (frame.data.ndim == 3)
        )


def checked_psfs(psf: ArrayLike) -> np.ndarray:
    """One PSF or several as (..., segment, rows, columns), or a ValueError."""
    kernels = finite_array("the PSF", psf)
    if kernels.ndim < 2:
        raise ValueError(f"the PSF must be (axial, lateral), not shape {kernels.shape}")
    kernels = kernels[None] if kernels.ndim == 2 else kernels
    if not kernels.any(axis=(-3, -2, -1)).all():
        raise ValueError("the PSF is zero everywhere")
    return kernels


def echoes_only(frame: Frame, psf: ArrayLike | None = None, *, exact: bool = False) -> Frame:
    """The frame without its offset and clutter, unless the model is to explain those as reflectivity.

    It is, if the PSF passes zero frequency: always in RF, where such a PSF is no pulse and the data is no
    echo, and in IQ when the caller has posed an `exact` problem.
    """
    if psf is not None and (frame.kind == "rf" or exact):
        kernels = checked_psfs(psf)
        kernels = kernels / np.abs(kernels).max()
        if np.sum(np.abs(kernels.sum(axis=-2)) ** 2) > _BAND_PASS * np.sum(np.abs(kernels) ** 2):
            frame = frame.replace(clean=True)
    echoes = imaging.remove_clutter(frame)
    if not echoes.data.any(axis=(-2, -1)).all():
        raise ValueError("the frame is constant, so it holds no echoes")
    return echoes


def without_fade(frame: Frame, psf: ArrayLike) -> Frame:
    """Clean echoes at one brightness for all depths; the very same frame if they do not fade.

    A fade mixes bright speckle with dark, and the mixture would pass for a sparse reflectivity. PSFs whose
    gain changes with depth have explained it already.
    """
    gains = frame_rms(checked_psfs(psf))
    if (gains.max(axis=-3) > _ONE_GAIN * gains.min(axis=-3)).any():
        return frame
    if (fade := find_fade(np.abs(frame.data), frame.valid, frame)) is None:
        return frame
    return frame.replace(data=(frame.data / fade).astype(frame.data.dtype), valid=frame.valid, clean=True)


class Problem:
    """Frames scaled to unit power and their blur scaled to unit energy, so that no result depends on gain.

    `frame` may be a stack, and `y` is its data on the `device`. The numbers that describe each frame are
    (..., 1, 1) on the host. `psf` is as in `deconvolve`. `noise` is the noise's root mean square in the
    frame's units, fitted to the spectrum if it is None. `ratio` overrides it with σn² / σx², in the units of
    the frame and PSF as given. In `y`, blank samples hold the echoes that the others lead one to expect.
    """

    def __init__(
        self,
        frame: Frame,
        psf: ArrayLike,
        *,
        boundary: str = "open",
        noise: float | np.ndarray | None = None,
        ratio: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.frame = frame
        self.psf = np.asarray(psf)
        self.dimensions = 2 if frame.kind == "iq" else 1
        self._noise = noise
        self._boundary, self._device = boundary, device
        self._recorded = frame.valid.mean(axis=(-2, -1), keepdims=True)

        kernels = checked_psfs(psf)
        self.psf_gain = np.sqrt(np.mean(frame_rms(kernels) ** 2, axis=-3) * np.prod(kernels.shape[-2:]))
        kernels = kernels / matched(kernels, self.psf_gain[..., None])
        data = to_device(frame.data, device)
        self.level = frame_rms(data) / np.sqrt(self._recorded)
        self.y = data / matched(data, self.level)
        if ratio is not None:
            self.ratio = ratio / self.psf_gain**2 + np.zeros_like(self.level)
            if self.ratio.min() < _LEAST_SINGLE:
                xp = namespace(data)
                self.y = xp.astype(self.y, xp.result_type(self.y, xp.float64))

        self.blur: Blur
        if kernels.shape[-3] > 1:
            self.blur = DepthVaryingBlur(kernels, frame.shape, boundary=boundary, dtype=numpy_dtype(self.y))
        else:
            single = kernels[..., 0, :, :]
            self.blur = Convolution(single, frame.shape, boundary=boundary, dtype=numpy_dtype(self.y))
        self.solver = WienerSolver(self.blur)
        self._weights = None
        if not frame.valid.all():
            self._weights = self.beside_y(frame.valid / self._recorded)
            self._fill_blanks()

    @cached_property
    def ratio(self) -> np.ndarray:
        """σn² / σx², with σx² = σy² - σn² (Alessandrini 5.1.3)."""
        if self._noise is None:
            noise = spectral_noise(self.y, self.blur) ** 2 / self._recorded
        else:
            noise = (self._noise / self.level) ** 2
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

    def levelled(self) -> "Problem":
        """The same problem `without_fade`; itself, if there is none."""
        frame = without_fade(self.frame, self.psf)
        if frame is self.frame:
            return self
        problem = Problem(frame, self.psf, boundary=self._boundary, device=self._device)
        problem.ratio = self.ratio
        return problem

    def beside_y(self, values: ArrayLike) -> Array:
        """Numbers from the host, made ready to multiply images like `y`."""
        return matched(self.y, values)

    def mean(self, *images: Array) -> np.ndarray:
        """The mean of each real image over the frame's echoes. Several come in one wait for the device."""
        xp = namespace(self.y)
        cropped = [self.blur.crop(image) for image in images]
        if self._weights is not None:
            cropped = [image * self._weights for image in cropped]
        means = frame_means(xp.stack([xp.mean(image, axis=(-2, -1), keepdims=True) for image in cropped]))
        return means if len(images) > 1 else means[0]

    def on_domain(self, image: Array) -> Array:
        """An image of the frame's size, with zeros in the rest of the domain of x."""
        x = zeros(self.y, (*self.y.shape[:-2], *self.blur.domain))
        self.blur.crop(x)[...] = image
        return x

    def reflectivity(self, x: Array) -> Frame:
        """An estimate as a frame in the caller's units, and zero where nothing was recorded."""
        data = to_host(self.blur.crop(x) * self.beside_y(self.level / self.psf_gain))
        data = data.astype(self.frame.data.dtype, copy=False) * self.frame.valid
        return self.frame.replace(data=sealed(data), valid=self.frame.valid, clean=True)

    def _fill_blanks(self) -> None:
        """With their expectation filled in, the Wiener estimate is the one that leaves the blanks out."""
        solver = WienerSolver(self.blur, self.frame.valid)
        blank = self.beside_y(~self.frame.valid)
        recorded = self.y

        def filled(ratio: float | np.ndarray) -> Array:
            x = solver.solve(recorded, ratio, tolerance=1e-4).x
            return recorded + blank * self.blur.forward(x)

        self.y = filled(_FIRST_RATIO)  # or the blanks' edges would pass for noise
        self.y = filled(self.ratio)
