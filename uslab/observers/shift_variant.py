"""Wiener filters without the circulant and shift-invariant assumptions (Nguyen 5.2, 5.3, appendix B)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, linalg

from uslab.frame import finite_array
from uslab.linear import DepthVaryingBlur, Solution, conjugate_gradient, depth_weights, wiener_response
from uslab.observers.filters import Filtered, adapt, check_frames, estimate_deviation
from uslab.observers.model import System, check_variance_map


class ShiftVariantSystem:
    """g = Σ H_j E_j f + n (Nguyen B.1): one PSF for each patch of depth, and tissue beyond the frame.

    Parameters
    ----------
    psfs : (patch, rows, columns) array
        RF impulse responses of equal patches, shallowest first, with their relative amplitudes. A single
        one gives the block-Toeplitz system of section 5.2.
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
        self.psfs, self.shape = kernels / norms.max(), tuple(shape)
        self.blur = DepthVaryingBlur(self.psfs, shape, interpolate=False, varies_with="scatterer")
        # The frame with enough unseen lines beside it to make a cylinder on which no echo wraps round.
        self._width = fft.next_fast_len(shape[1] + kernels.shape[2], real=True)

    def acquire(
        self, variance_map: np.ndarray, count: int, *, rng: np.random.Generator | int | None = None
    ) -> np.ndarray:
        """Draw `count` RF frames of tissue with variance 1 + S inside the frame, and 1 outside."""
        rng = np.random.default_rng(rng)
        tissue = rng.standard_normal((count, *self.blur.domain))
        self.blur.crop(tissue)[:] *= np.sqrt(1 + self._check(check_variance_map("the map", variance_map)))
        noise = self.focal.noise_variance**0.5 * rng.standard_normal((count, *self.shape))
        return self.blur.forward(tissue) + noise

    def wiener(self, rf: ArrayLike, *, tolerance: float = 1e-2, max_iterations: int = 200) -> Solution:
        """Hᵀ Σ0⁻¹ g with Σ0 = H Hᵀ + σn² I (Nguyen B.11), for a frame or a stack, as the result's `x`.

        The thesis applies conjugate gradients to Σ0. Here the frame is completed to a cylinder, on which
        each lateral frequency is one banded system in depth, solved directly. The answer is exact once the
        unseen lines hold their expected values; these are predicted, then refined by conjugate gradients
        until the prediction's residual has fallen to `tolerance`, which leaves about 0.1 % in the image.
        ``max_iterations=0`` keeps the prediction, which is ten times faster and errs only near the sides.
        """
        frames = self._check(check_frames(rf)).astype(float)
        lines = self.shape[1]
        predictors, inverses = self._local_models
        blend = depth_weights(self.shape[0], len(self.psfs))[..., None]

        def locally(matrices: np.ndarray, images: np.ndarray) -> np.ndarray:
            spectra = fft.rfft(images.astype(np.float32), self.blur.grid[0], axis=-2)[..., None]
            return fft.irfft((matrices @ spectra)[..., 0], self.blur.grid[0], axis=-2)[
                ..., : self.shape[0], :
            ]

        def precondition(residual: np.ndarray) -> np.ndarray:
            return np.sum(blend**0.5 * locally(inverses, blend**0.5 * residual[..., None, :, :]), axis=-3)

        unseen = np.sum(blend * locally(predictors, frames[..., None, :, :]), axis=-3)
        whitened = self._solve_cylinder(frames, unseen)
        history = np.empty(0)
        if max_iterations:
            # At the expected values, Σ0⁻¹ g vanishes on the unseen lines.
            step = conjugate_gradient(
                lambda change: self._solve_cylinder(0 * frames, change)[..., lines:],
                -whitened[..., lines:],
                preconditioner=precondition,
                tolerance=tolerance,
                max_iterations=max_iterations,
            )
            whitened, history = self._solve_cylinder(frames, unseen + step.x), step.history
        image = self.blur.crop(self.blur.adjoint(whitened[..., :lines]))
        return Solution(image, bool(max_iterations and step.converged), history)

    def iterative_wiener(self, filtered: ArrayLike, *, tolerance: float = 1e-3) -> Filtered:
        """The IWF on top of frames `filtered` by `wiener`, as in Nguyen Figure 5.3(e).

        As there, the iteration itself is circulant and uses the focal PSF: it solves (I + Ω S) p = u for
        the Ω of 4.3. The map S and the image (I + S) p are those of `filters.iterative_wiener`.
        """
        u, noise = self._check(check_frames(filtered)), self.focal.noise_variance
        # Where echoes are weak the Wiener filter dims the image, which must not be taken for a lesion.
        power = np.abs(fft.fft2(self.psfs)) ** 2
        level = np.mean(power / (power + noise), axis=(1, 2)) @ depth_weights(self.shape[0], len(power))
        return adapt(u, *estimate_deviation(u / np.sqrt(level)[:, None], self.focal), self.focal, tolerance)

    def _check(self, frames: np.ndarray) -> np.ndarray:
        if frames.shape[-2:] != self.shape or np.iscomplexobj(frames):
            raise ValueError(f"this system needs real {self.shape} arrays, not {frames.dtype} {frames.shape}")
        return frames

    def _solve_cylinder(self, seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        spectra = fft.rfft(np.concatenate([seen, unseen], axis=-1)).T
        solved = [
            linalg.cho_solve_banded((factor, True), column, check_finite=False)
            for factor, column in zip(self._factors, spectra, strict=True)
        ]
        return fft.irfft(np.transpose(solved), self._width)

    @cached_property
    def _factors(self) -> list[np.ndarray]:
        """For each lateral frequency, the Cholesky factor of Σ0 along depth, in LAPACK's band storage."""
        rows, taps = self.shape[0], self.psfs.shape[1]
        spectra = fft.rfft(self.psfs, self._width)
        # in_patch[row, j, tap]: whether the scatterer that reaches this row through this tap is in patch j.
        sources = np.arange(rows)[:, None] + (taps - 1) // 2 - np.arange(taps)
        in_patch = self.blur.weights[:, sources, 0].swapaxes(0, 1)
        bands = np.empty((spectra.shape[-1], rows, taps), complex)
        for lag in range(taps):
            products = (spectra[:, lag:] * spectra[:, : taps - lag].conj()).reshape(-1, spectra.shape[-1])
            sums = in_patch[..., : taps - lag].reshape(rows, -1) @ np.ascontiguousarray(products).view(float)
            bands[..., lag] = sums.view(complex).T
        bands[..., 0] += self.focal.noise_variance
        return [linalg.cholesky_banded(band.T, lower=True) for band in bands]

    @cached_property
    def _local_models(self) -> tuple[np.ndarray, np.ndarray]:
        """For each patch and axial frequency: the unseen lines' predictor, and its error's covariance."""
        transfer = fft.fft(fft.rfft(self.psfs, self.blur.grid[0], axis=1), self._width)
        kernels = fft.ifft(1 / (np.abs(transfer) ** 2 + self.focal.noise_variance))
        lines = self.shape[1]
        offsets = np.arange(lines, self._width)[:, None] - np.arange(self._width)
        shape = (*kernels.shape[:2], len(offsets))
        predictors, covariances = (np.empty((*shape, n), np.complex64) for n in (lines, len(offsets)))
        for patch, kernel in enumerate(kernels):
            precision = kernel[:, offsets]
            covariances[patch] = covariance = np.linalg.inv(precision[..., lines:])
            predictors[patch] = -covariance @ precision[..., :lines]
        return predictors, covariances
