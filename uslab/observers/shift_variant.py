"""Wiener filters without the circulant and shift-invariant assumptions (Nguyen 5.2, 5.3, appendix B)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import fft

from uslab.devices import to_host
from uslab.frame import finite_array
from uslab.linear import DepthVaryingBlur, Solution, depth_weights
from uslab.observers._cylinder import Cylinder
from uslab.observers._frames import check_frames
from uslab.observers._grids import centred
from uslab.observers._threads import one_thread
from uslab.observers.filters import Filtered, adapt, estimate_deviation
from uslab.observers.model import Seed, System, check_variance_map, white_noise


class ShiftVariantSystem:
    """g = Σ H_j E_j f + n (Nguyen B.1): one PSF for each patch of depth, and tissue beyond the frame.

    Parameters
    ----------
    psfs : (patch, rows, columns) array
        RF impulse responses of equal patches, shallowest first, with their relative amplitudes. A single
        one gives the block-Toeplitz system of section 5.2. All are moved alike, so that the brightest is
        centred.
    shape : (axial, lateral)
        Of the frames.
    snr_db : float
        In the brightest patch, whose circulant `System` is the attribute `focal`.

    Examples
    --------
    >>> system = ShiftVariantSystem([[[1.0]], [[0.5]]], (2, 1), snr_db=0)
    >>> system.wiener([[2.0], [5.0]]).x.round(6)  # h g / (h² + 1)
    array([[1.],
           [2.]])
    """

    def __init__(self, psfs: ArrayLike, shape: tuple[int, int], snr_db: float) -> None:
        kernels = finite_array("the PSFs", psfs)
        if kernels.ndim != 3 or np.iscomplexobj(kernels):
            raise ValueError(f"the PSFs must be real and (patch, rows, columns), not shape {kernels.shape}")
        norms = np.linalg.norm(kernels.astype(float), axis=(1, 2))
        self.focal = System(kernels[norms.argmax()], snr_db)
        self.psfs = centred(kernels, kernels[norms.argmax()]) / norms.max()
        self.shape = tuple(shape)
        self.blur = DepthVaryingBlur(self.psfs, shape, interpolate=False, varies_with="scatterer")
        self._cylinders: dict[type, Cylinder] = {}

    def acquire(
        self, variance_map: np.ndarray, count: int, *, rng: Seed = None, dtype: DTypeLike = np.float64
    ) -> np.ndarray:
        """Draw `count` RF frames of tissue with variance 1 + S inside the frame, and 1 outside."""
        blur = self._single if np.dtype(dtype) == np.float32 else self.blur
        rng = np.random.default_rng(rng)
        tissue = white_noise((count, *blur.domain), rng, dtype)
        noise = white_noise((count, *self.shape), rng, dtype)
        blur.crop(tissue)[:] *= np.sqrt(1 + self._check(check_variance_map("the map", variance_map)))
        return blur.forward(tissue) + self.focal.noise_variance**0.5 * noise

    def wiener(self, rf: ArrayLike, *, tolerance: float = 1e-3, max_iterations: int = 200) -> Solution:
        """Hᵀ Σ0⁻¹ g with Σ0 = H Hᵀ + σn² I (Nguyen B.11), for a frame or a stack, as the result's `x`.

        The thesis applies conjugate gradients to Σ0. Here the frame is completed to a cylinder, on which
        each lateral frequency is one banded system in depth, solved directly. The answer is exact once the
        unseen lines hold their expected values; these are predicted, then refined by conjugate gradients
        until the image's error, estimated relative to the tissue, has fallen to `tolerance`.
        ``max_iterations=0`` keeps the prediction, which is several times faster and errs only near the sides.
        """
        frames = self._check(to_host(check_frames(rf)))
        # Single precision leaves about 1e-5 in the image, unless there is very little noise.
        precision = np.float32 if tolerance >= 1e-4 and self.focal.snr_db <= 50 else np.float64
        if precision not in self._cylinders:
            with one_thread():
                cylinder = Cylinder(self.psfs, self.shape, self.focal.noise_variance, precision)
            self._cylinders[precision] = cylinder
        gain = np.abs(frames).max() or 1
        u = self._cylinders[precision].wiener((frames / gain).astype(precision), tolerance, max_iterations)
        return Solution(gain * u.x.astype(frames.dtype), u.converged, u.history)

    def iterative_wiener(self, filtered: ArrayLike, *, tolerance: float = 1e-3) -> Filtered:
        """The IWF on top of frames `filtered` by `wiener`, as in Nguyen Figure 5.3(e).

        As there, the iteration itself is circulant and uses the focal PSF: it solves (I + Ω S) p = u for
        the Ω of 4.3. The map S and the image (I + S) p are those of `filters.iterative_wiener`.

        >>> system = ShiftVariantSystem([[[1.0], [-2.0], [1.0]]], (64, 64), snr_db=30)
        >>> rf = system.acquire(np.pad(-np.ones((32, 32)), 16), 1, rng=0)[0]
        >>> system.iterative_wiener(system.wiener(rf).x).lesion[32, [8, 32]]
        array([False,  True])
        """
        u = self._check(to_host(check_frames(filtered)))
        # Where echoes are weak the Wiener filter dims the image, which must not be taken for a lesion.
        power = np.abs(fft.fft2(self.psfs)) ** 2
        omega = power / (power + self.focal.noise_variance)
        level = omega.mean(axis=(1, 2)) @ depth_weights(self.shape[0], len(self.psfs))
        even = u / np.sqrt(level, dtype=u.dtype)[:, None]
        s, lesion = estimate_deviation(even, self.focal)
        return adapt(u, s, lesion, self.focal, tolerance)

    def _check(self, frames: np.ndarray) -> np.ndarray:
        if frames.shape[-2:] != self.shape or np.iscomplexobj(frames):
            raise ValueError(f"this system needs real {self.shape} arrays, not {frames.dtype} {frames.shape}")
        return frames

    @cached_property
    def _single(self) -> DepthVaryingBlur:
        """`blur` in single precision."""
        psfs = self.psfs.astype(np.float32)
        return DepthVaryingBlur(psfs, self.shape, interpolate=False, varies_with="scatterer")
