"""Blur operators H, each with its adjoint. All act on the last two axes, so stacks go through whole.

An operator's attributes are NumPy arrays. The images may be on a GPU, and the result is then there too.
"""

import operator
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import fft

from uslab.devices import Array, beside, numpy_dtype, on_host, transforms, zeros
from uslab.frame import check_choice, finite_array

BOUNDARIES = ("open", "zero", "periodic")


class _Operator:
    def beside(self, image: Array, name: str) -> Array:
        """The attribute `name`, on the device of `image`. It is copied there only once."""
        if on_host(image):
            return getattr(self, name)
        copies = vars(self).setdefault("_copies", {})
        key = name, str(image.device)
        if key not in copies:
            copies[key] = beside(image, getattr(self, name))
        return copies[key]


class Convolution(_Operator):
    """The shift-invariant blur y = h * x (Alessandrini 4.12; Nguyen 2.4).

    Every boundary is a circular convolution on `grid`, with the frame in its top left corner. The
    margin, which wraps round, is what lies outside the frame.

    Parameters
    ----------
    psf : (rows, columns) array
        Real or complex, centred as ``scipy.signal.convolve(mode="same")`` centres it. For a stack it may be
        (frame, rows, columns), one for each frame.
    shape : (axial, lateral) or (frame, axial, lateral)
        Of the frame y, or of the stack.
    boundary : {"open", "zero", "periodic"}
        ``"open"``: tissue continues outside the frame, so x fills the grid. ``"zero"``: the margin is
        empty. ``"periodic"``: there is no margin.
    dtype : optional
        Of x and y. Defaults to the PSF's.

    Attributes
    ----------
    domain : the shape of x.
    transfer : the PSF's spectrum on `grid`; half of it for real data.

    Examples
    --------
    >>> blur = Convolution([[0, 1, 2]], (1, 4), boundary="zero")
    >>> blur.forward(np.array([[0.0, 1, 0, 0]])).round() + 0
    array([[0., 1., 2., 0.]])
    """

    def __init__(
        self, psf: ArrayLike, shape: Sequence[int], *, boundary: str = "open", dtype: DTypeLike | None = None
    ) -> None:
        check_choice("boundary", boundary, BOUNDARIES)
        kernel = finite_array("the PSF", psf)
        if kernel.ndim < 2 or kernel.shape[:-2] not in ((), tuple(shape[:-2])):
            raise ValueError(f"the PSF must be (axial, lateral), not shape {kernel.shape}")
        if not kernel.any(axis=(-2, -1)).all():
            raise ValueError("the PSF is zero everywhere")
        self.shape, size = tuple(shape[-2:]), kernel.shape[-2:]
        if np.greater(size, self.shape).any():
            raise ValueError(f"the PSF {size} is larger than the frame {self.shape}")
        self.dtype = np.dtype(kernel.dtype if dtype is None else dtype)
        self.is_real = self.dtype.kind != "c"
        if self.is_real and np.iscomplexobj(kernel):
            raise ValueError("a complex PSF blurs IQ data; real data needs a real PSF")
        self.psf = kernel.astype(self.dtype)
        self.boundary = boundary
        margins = {"open": np.subtract(size, 1), "zero": np.floor_divide(size, 2)}
        self.grid = self.shape
        if boundary in margins:
            self.grid = tuple(fft.next_fast_len(int(n), real=True) for n in self.shape + margins[boundary])
        # A real transform of awkward length costs as much as a complex one, so the other axis is halved.
        awkward = [fft.next_fast_len(n) != n for n in self.grid]
        self._halve_rows = self.is_real and awkward[1] and not awkward[0]
        self.domain = self.grid if boundary == "open" else self.shape

        # One axis at a time, so that the first pass is a short sum over the samples that the PSF fills.
        rows, columns = (np.arange(n) - (n - 1) // 2 for n in size)
        width = self.grid[1]
        roots = np.exp(-2j * np.pi * np.arange(width) / width).astype(
            np.result_type(self.dtype, np.complex64)
        )
        lines = (
            self.psf @ roots[np.outer(columns, np.arange(width // 2 + 1 if self.is_real else width)) % width]
        )
        centred = np.zeros((*kernel.shape[:-2], self.grid[0], lines.shape[-1]), lines.dtype)
        centred[..., rows, :] = lines
        self.transfer = fft.fft(centred, axis=-2, overwrite_x=True)

    @cached_property
    def conjugate(self) -> np.ndarray:
        """The frequency response of Hᴴ."""
        return self.transfer.conj()

    @cached_property
    def power(self) -> np.ndarray:
        """The frequency response of Hᴴ H, away from the borders."""
        return np.abs(self.transfer) ** 2

    @property
    def energy(self) -> np.ndarray:
        """Σ|h|², as (..., 1, 1): the diagonal of Hᴴ H away from the borders (Alessandrini B.3)."""
        return np.sum(np.abs(self.psf) ** 2, axis=(-2, -1), keepdims=True)

    @property
    def blurs(self) -> list["Convolution"]:
        """With `weights`, lets this stand in for a `DepthVaryingBlur` of one segment."""
        return [self]

    @property
    def weights(self) -> np.ndarray:
        """The weight of that one segment in each row of `grid`."""
        return np.ones((1, self.grid[0], 1), self.transfer.real.dtype)

    def spectrum(self, image: np.ndarray) -> np.ndarray:
        """The Fourier transform of `image`, padded with zeros to `grid`."""
        if self.is_real and numpy_dtype(image).kind == "c":
            raise ValueError("this operator is real; build it with a complex dtype for IQ data")
        if self._halve_rows and on_host(image):
            return _other_half(fft.rfft2(image, s=self.grid[::-1], axes=(-1, -2)).mT, self.grid[0]).mT
        if self.is_real:
            return transforms(image).rfftn(image, s=self.grid, axes=(-2, -1))
        # The padded copy is ours, so the transform can work in place.
        padded = zeros(
            image, (*image.shape[:-2], *self.grid), np.result_type(numpy_dtype(image), np.complex64)
        )
        padded[..., : image.shape[-2], : image.shape[-1]] = image
        return _in_place("fftn", padded)

    def image(self, spectrum: np.ndarray) -> np.ndarray:
        """The inverse of `spectrum`, on `grid`. It may overwrite its argument."""
        if self._halve_rows and on_host(spectrum):
            return fft.irfft2(_other_half(spectrum, self.grid[1]), s=self.grid[::-1], axes=(-1, -2))
        return _in_place("irfftn" if self.is_real else "ifftn", spectrum, s=self.grid)

    def filter(self, image: np.ndarray, response: np.ndarray) -> np.ndarray:
        """Apply a frequency `response`, shaped like `transfer`; the result is on `grid`."""
        return self.image(self.spectrum(image) * beside(image, response))

    def crop(self, image: np.ndarray) -> np.ndarray:
        """The part of an image on `grid` or `domain` that the frame covers."""
        return image[..., : self.shape[0], : self.shape[1]]

    def forward(self, x: np.ndarray) -> np.ndarray:
        """H x, from `domain` to `shape`."""
        return self.crop(self.filter(x, self.beside(x, "transfer")))

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        """Hᴴ y, from `shape` to `domain`."""
        return self.filter(y, self.beside(y, "conjugate"))[..., : self.domain[0], : self.domain[1]]

    def normal(self, x: np.ndarray) -> np.ndarray:
        """Hᴴ H x, within one array where the transforms allow it."""
        spectrum = self.spectrum(x)
        spectrum *= self.beside(x, "transfer")
        echoes = self.image(spectrum)
        echoes[..., self.shape[0] :, :] = echoes[..., self.shape[1] :] = 0
        spectrum = self.spectrum(echoes) if self.is_real else _in_place("fftn", echoes)
        spectrum *= self.beside(x, "conjugate")
        return self.image(spectrum)[..., : self.domain[0], : self.domain[1]]


def _in_place(transform: str, data: Array, **options: Any) -> Array:
    """The named transform of the last two axes. SciPy can save time by overwriting `data`."""
    if on_host(data):
        options["overwrite_x"] = True
    return getattr(transforms(data), transform)(data, axes=(-2, -1), **options)


def _other_half(spectrum: np.ndarray, columns: int) -> np.ndarray:
    """From the first half of the columns of a real image's spectrum, the first half of its rows."""
    rows = np.arange(spectrum.shape[-2] // 2 + 1)
    mirrored = spectrum[..., -rows, (columns - 1) // 2 : 0 : -1].conj()
    return np.concatenate([spectrum[..., : len(rows), :], mirrored], axis=-1)


def depth_weights(rows: int, segments: int, *, interpolate: bool = True) -> np.ndarray:
    """The diagonals D_k of Alessandrini 4.13 for equal depth segments, as (segment, row).

    They sum to one in every row: linear between the segments' centres, or constant in each segment.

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


class DepthVaryingBlur(_Operator):
    """A blur with one PSF for each of several equal depth segments.

    With ``varies_with="echo"`` the depth of the echo picks the PSF: H = Σ D_k H_k (Alessandrini
    4.13). With ``"scatterer"`` the depth of its source does: H = Σ H_k D_k. `psfs` is (segment, rows,
    columns), shallowest first, or for a stack (frame, segment, rows, columns). The other arguments and
    attributes are those of `Convolution`.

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
        self.shape, self.domain, self.grid, self.dtype = first.shape, first.domain, first.grid, first.dtype
        self.crop, self.boundary, self.is_real = first.crop, boundary, first.is_real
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

    def normal(self, x: np.ndarray) -> np.ndarray:
        """Hᴴ H x."""
        return self.adjoint(self.forward(x))

    def _weigh_after(self, image: np.ndarray, responses: list[np.ndarray]) -> np.ndarray:
        first, weights = self.blurs[0], self.beside(image, "weights")
        spectrum = first.spectrum(image)
        parts = (weights[k, ...] * first.image(spectrum * r) for k, r in enumerate(responses))
        return reduce(operator.iadd, parts)

    def _weigh_before(self, image: np.ndarray, responses: list[np.ndarray]) -> np.ndarray:
        first, weights = self.blurs[0], self.beside(image, "weights")[:, : image.shape[-2], :]
        parts = (first.spectrum(weights[k, ...] * image) * r for k, r in enumerate(responses))
        return first.image(reduce(operator.iadd, parts))


Blur = Convolution | DepthVaryingBlur
