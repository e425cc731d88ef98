"""A blur whose PSF changes with depth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from uslab.devices import Array, transforms
from uslab.frame import check_choice, finite_array
from uslab.linear.operators import Convolution, Operator


def depth_weights(rows: int, segments: int, *, interpolate: bool = True) -> np.ndarray:
    """The diagonals D_k of Alessandrini 4.13 for equal depth segments, as (segment, row).

    Parameters
    ----------
    rows, segments : int
        How many of each the frame has.
    interpolate : bool
        Linear between the segments' centres, or else constant in each segment.

    Returns
    -------
    (segment, row) array
        Weights that sum to one in every row.

    Examples
    --------
    >>> depth_weights(4, 2)
    array([[1.  , 0.75, 0.25, 0.  ],
           [0.  , 0.25, 0.75, 1.  ]])
    """
    if not 1 <= segments <= rows:
        raise ValueError(f"{rows} rows cannot be cut into {segments} depth segments")
    position = np.clip((np.arange(rows) + 0.5) * segments / rows - 0.5, 0, segments - 1)
    if not interpolate:
        position = np.floor(position + 0.5)
    return np.maximum(0, 1 - np.abs(position - np.arange(segments)[:, None]))


class DepthVaryingBlur(Operator):
    """A blur with one PSF for each of several equal depth segments.

    Its attributes are those of `Convolution`.

    Parameters
    ----------
    psfs : (segment, rows, columns) array
        Shallowest first. For a stack it may be (frame, segment, rows, columns).
    shape, boundary, dtype
        As for `Convolution`.
    interpolate : bool
        As for `depth_weights`.
    varies_with : {"echo", "scatterer"}
        Whose depth picks the PSF: H = Σ D_k H_k (Alessandrini 4.13), or H = Σ H_k D_k.

    Examples
    --------
    >>> blur = DepthVaryingBlur([[[1.0]], [[3.0]]], (4, 1), boundary="zero")
    >>> blur.forward(np.ones((4, 1))).ravel().round(6)
    array([1. , 1.5, 2.5, 3. ])
    """

    def __init__(
        self,
        psfs: ArrayLike,
        shape: Sequence[int],
        *,
        boundary: str = "open",
        dtype: DTypeLike | None = None,
        interpolate: bool = True,
        varies_with: str = "echo",
    ) -> None:
        check_choice("varies_with", varies_with, ("echo", "scatterer"))
        kernels = finite_array("the PSFs", psfs)
        if kernels.ndim < 3:
            raise ValueError(f"the PSFs must be (segment, axial, lateral), not shape {kernels.shape}")
        segments = np.moveaxis(kernels, -3, 0)
        self.blurs = [Convolution(psf, shape, boundary=boundary, dtype=dtype) for psf in segments]
        first = self.blurs[0]
        self.shape = first.shape
        self.domain = first.domain
        self.grid = first.grid
        self.dtype = first.dtype
        self.is_real = first.is_real
        self.crop = first.crop
        self.boundary = boundary
        self.varies_with = varies_with
        # The margin's first half lies below the frame and its second half, wrapping round, above it.
        margin = self.grid[0] - self.shape[0]
        rows = np.r_[: self.shape[0], [-1] * (margin // 2), [0] * (margin - margin // 2)].astype(int)
        weights = depth_weights(self.shape[0], len(self.blurs), interpolate=interpolate)
        self.weights = weights[:, rows, None].astype(first.transfer.real.dtype)

    def forward(self, x: np.ndarray) -> np.ndarray:
        """H x, from `domain` to `shape`."""
        blur = self._weigh_after if self.varies_with == "echo" else self._weigh_before
        return self.crop(blur(x, [each.beside(x, "transfer") for each in self.blurs]))

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        """Hᴴ y, from `shape` to `domain`."""
        blur = self._weigh_before if self.varies_with == "echo" else self._weigh_after
        responses = [each.beside(y, "conjugate") for each in self.blurs]
        return blur(y, responses)[..., : self.domain[0], : self.domain[1]]

    def _weigh_after(self, image: np.ndarray, responses: list[np.ndarray]) -> Array:
        """Σ D_k F_k applied to `image`, where the filters F_k have these `responses`.

        D_k weighs whole rows, so the segments share one transform across the lines.
        """
        fft, weights = transforms(image), self.beside(image, "weights")
        spectrum = self.blurs[0].spectrum(image)
        rows = sum(weights[k, ...] * fft.ifft(spectrum * r, axis=-2) for k, r in enumerate(responses))
        return (fft.irfft if self.is_real else fft.ifft)(rows, n=self.grid[1])

    def _weigh_before(self, image: np.ndarray, responses: list[np.ndarray]) -> Array:
        """Σ F_k D_k, likewise."""
        first = self.blurs[0]
        fft, weights = transforms(image), self.beside(image, "weights")[:, : image.shape[-2], :]
        rows = first.spectrum(image, axes=(-1,))
        spectra = (fft.fft(weights[k, ...] * rows, n=self.grid[0], axis=-2) for k in range(len(responses)))
        total: Array = sum(spectrum * r for spectrum, r in zip(spectra, responses, strict=True))
        return first.image(total)


Blur = Convolution | DepthVaryingBlur
