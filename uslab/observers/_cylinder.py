"""A frame with enough unseen lines beside it to make a cylinder, on which no echo wraps round.

There the PSF of `shift_variant` is circulant across the lines, so Σ0 can be inverted directly. What the
unseen lines hold is not known, but within one patch of depth it can be predicted frequency by frequency.
"""

import numpy as np
from scipy import fft, ndimage

from uslab.linear import Convolution, Solution, conjugate_gradient, depth_weights
from uslab.observers import _banded as banded


class Cylinder:
    """Operators on frames of this `shape` and their unseen lines.

    `psfs` is (patch, rows, columns), `noise` is σn², and `precision` is the real type to work in.
    """

    def __init__(self, psfs: np.ndarray, shape: tuple[int, ...], noise: float, precision: type) -> None:
        (rows, lines), (patches, taps, columns) = shape, psfs.shape
        self._echo_level = np.sqrt(np.sum(psfs**2) / patches + noise)
        self.width = fft.next_fast_len(lines + columns, real=True)
        patch_of = depth_weights(rows, patches, interpolate=False).argmax(axis=0)
        self._factors = banded.factor(_covariance(psfs, patch_of, self.width, noise), precision)

        # Each patch is worked on in a window of depth that holds all its echoes.
        heights = np.bincount(patch_of)
        length = fft.next_fast_len(int(heights.max()) + taps, real=True)
        depths = (np.cumsum(heights) - heights - (length - heights) // 2)[:, None] + np.arange(length)
        self._windows = np.where((depths >= 0) & (depths < rows), depths, rows)  # outside is one row of zeros
        # Which rows of each window are its patch's own, and which of those lie in the frame.
        self._own = patch_of[depths.clip(0, rows - 1)] == np.arange(patches)[:, None]
        self._rows, self._kept = rows, self._own & (self._windows < rows)
        # Beyond the frame, only the scatterers near enough to matter.
        self._own &= (depths >= -(taps // 6)) & (depths < rows + taps // 6)
        # Weights that fade each window into its neighbours, and sum to one.
        blend = ndimage.gaussian_filter1d(self._own.astype(precision), taps / 4)[..., None]
        self._blend = blend / np.maximum(self._cut(self._join(blend)), 1e-3)
        blurs = [Convolution(psf, (length, self.width), boundary="periodic", dtype=complex) for psf in psfs]
        transfers = np.array([blur.transfer[: length // 2 + 1] for blur in blurs])
        self._conjugates = banded.in_precision(transfers.conj(), precision)

        # If a patch's PSF held everywhere, Σ0⁻¹ would be one circulant matrix at each axial frequency.
        kernels = banded.real_if_possible(fft.ifft(1 / (np.abs(transfers) ** 2 + noise)))
        offsets = np.arange(lines, self.width)[:, None] - np.arange(self.width)
        predictors, roots = [], []
        for kernel in kernels:
            # Its block among the unseen lines is the inverse of their covariance, given the seen ones.
            sizes, vectors = np.linalg.eigh(kernel[:, offsets[:, lines:]])
            root = vectors / np.sqrt(np.abs(sizes))[:, None] @ vectors.conj().mT
            predictors.append(banded.in_precision(-root @ root @ kernel[:, offsets[:, :lines]], precision))
            roots.append(banded.in_precision(root, precision))
        self._predictors, self._roots = np.array(predictors), np.array(roots)

    def wiener(self, seen: np.ndarray, tolerance: float, max_iterations: int) -> Solution:
        """Hᵀ Σ0⁻¹ g of the `seen` lines, as `ShiftVariantSystem.wiener` describes it."""
        lines = seen.shape[-1]
        unseen = self.predict(seen)
        whitened = self.solve(seen, unseen)
        step = Solution(unseen, False, np.empty(0))
        if max_iterations:
            # At the expected values, Σ0⁻¹ g vanishes on the unseen lines. With the correction written B w,
            # the system is near the identity, and its residual is on the scale of the image's error.
            def apply(white: np.ndarray) -> np.ndarray:
                change = self.solve(np.zeros_like(seen), self.colour(white))
                return self.colour_adjoint(change[..., lines:])

            residual = -self.colour_adjoint(whitened[..., lines:])
            echo, error = (np.linalg.norm(each, axis=(-2, -1)) for each in (seen, residual))
            tissue = echo / self._echo_level
            # By how much the worst frame's error must fall.
            reduction = tolerance / max(np.max(error / np.where(tissue, tissue, 1)), tolerance)
            step = conjugate_gradient(apply, residual, tolerance=reduction, max_iterations=max_iterations)
            whitened = self.solve(seen, unseen + self.colour(step.x))
        return Solution(self.adjoint(whitened[..., :lines]), step.converged, step.history)

    def solve(self, seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """Σ0⁻¹ on the whole cylinder."""
        spectra = fft.rfft(np.concatenate([seen, unseen], axis=-1))
        return fft.irfft(banded.solve(self._factors, spectra), self.width)

    def adjoint(self, seen: np.ndarray) -> np.ndarray:
        """Hᵀ, for the scatterers inside the frame."""
        windows = self._cut(seen)
        spectra = fft.fft(fft.rfft(windows, axis=-2), self.width, overwrite_x=True)
        spectra *= self._conjugates
        spectra = fft.ifft(spectra, overwrite_x=True)[..., : seen.shape[-1]]
        return fft.irfft(spectra, windows.shape[-2], axis=-2)[..., self._kept, :]

    def predict(self, seen: np.ndarray) -> np.ndarray:
        """Nearly the expected value of the unseen lines."""
        return self._join(self._blend * _filter(self._predictors, self._cut(seen)))

    def colour(self, white: np.ndarray) -> np.ndarray:
        """B = Σ K_j E_j, which turns white noise into nearly the error of the prediction.

        It has the form of H, with the root K_j of that error's covariance within patch j for the PSF.
        """
        windows = np.zeros((*white.shape[:-2], *self._own.shape, white.shape[-1]), white.dtype)
        windows[..., self._own, :] = white
        return self._join(_filter(self._roots, windows))

    def colour_adjoint(self, unseen: np.ndarray) -> np.ndarray:
        """Bᵀ."""
        return _filter(self._roots, self._cut(unseen))[..., self._own, :]

    def _join(self, windows: np.ndarray) -> np.ndarray:
        """Add the windows up where they overlap: the adjoint of `_cut`."""
        total = np.zeros((*windows.shape[:-3], self._rows + 1, windows.shape[-1]), windows.dtype)
        for patch, rows in enumerate(self._windows):
            total[..., rows, :] += windows[..., patch, :, :]
        return total[..., :-1, :]

    def _cut(self, frames: np.ndarray) -> np.ndarray:
        """Each patch's window, as (..., patch, row, line)."""
        padded = np.concatenate([frames, np.zeros_like(frames[..., :1, :])], axis=-2)
        return padded.take(self._windows, axis=-2)


def _filter(matrices: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Mix the lines of each window by one matrix for each patch and axial frequency."""
    spectra = fft.rfft(windows, axis=-2)[..., None]
    mixed = (matrices @ spectra.view(matrices.dtype)).view(spectra.dtype)
    return fft.irfft(mixed[..., 0], windows.shape[-2], axis=-2)


def _covariance(psfs: np.ndarray, patch_of: np.ndarray, width: int, noise: float) -> np.ndarray:
    """For each lateral frequency, Σ0 along depth, as (frequency, row, lag)."""
    rows, (_, taps, columns) = len(patch_of), psfs.shape
    # About its middle, a PSF whose left and right are alike has a real spectrum, which halves the work.
    centred = np.roll(np.pad(psfs, [(0, 0), (0, 0), (0, width - columns)]), -(columns // 2), axis=-1)
    spectra = banded.real_if_possible(fft.rfft(centred))
    # in_patch[row, tap, j]: whether the scatterer that reaches this row through this tap is in patch j.
    sources = np.clip(np.arange(rows)[:, None] + (taps - 1) // 2 - np.arange(taps), 0, rows - 1)
    in_patch = (patch_of[sources][..., None] == np.arange(len(psfs))).astype(float).reshape(rows, -1)
    by_tap = np.ascontiguousarray(spectra.swapaxes(0, 1))
    bands = np.empty((taps, rows, spectra.shape[-1]), spectra.dtype)
    for lag in range(taps):
        products = (by_tap[lag:] * by_tap[: taps - lag].conj()).reshape(-1, spectra.shape[-1])
        bands[lag] = (in_patch[:, : len(products)] @ products.view(float)).view(bands.dtype)
    bands[0] += noise
    return bands.T
