"""The blur H and its adjoint. They act on the last two axes, so stacks go through whole.

An operator's attributes are NumPy arrays. The images may be on a GPU, and the result is then there too.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import fft

from uslab.devices import Array, beside, numpy_dtype, on_host, transforms, zeros
from uslab.frame import check_choice, finite_array

BOUNDARIES = ("open", "zero", "periodic")
# Up to this many rows, a margin is dropped faster in the spectrum than in the image.
_THIN_MARGIN = 32


class Operator:
    """What every blur can do with its own arrays."""

    def beside(self, image: Array, name: str) -> Array:
        """The attribute `name`, on the device of `image`. It is copied there only once."""
        if on_host(image):
            return getattr(self, name)
        copies = vars(self).setdefault("_copies", {})
        key = name, str(image.device)
        if key not in copies:
            copies[key] = beside(image, getattr(self, name))
        return copies[key]


class Convolution(Operator):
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
        width, precision = self.grid[1], np.result_type(self.dtype, np.complex64)
        frequencies = np.arange(width // 2 + 1 if self.is_real else width)
        roots = np.exp(-2j * np.pi * np.arange(width) / width).astype(precision)
        centred = np.zeros((*kernel.shape[:-2], self.grid[0], len(frequencies)), precision)
        centred[..., rows, :] = self.psf @ roots[np.outer(columns, frequencies) % width]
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
        precision = np.result_type(numpy_dtype(image), np.complex64)
        padded = zeros(image, (*image.shape[:-2], *self.grid), precision)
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
        """Hᴴ H x, which drops the echoes in the margin between the two filters."""
        if self.is_real or not on_host(x) or self.grid[0] - self.shape[0] > _THIN_MARGIN:
            return self.adjoint(self.forward(x))
        # A few rows are quicker projected out of the spectrum than by transforming all rows there and back.
        basis, transfer, conjugate = self._margin_rows
        spectrum = self.spectrum(x)
        spectrum *= transfer
        parts = spectrum.view(spectrum.real.dtype)  # real and imaginary, side by side
        parts -= basis @ (basis.T @ parts)
        lines = fft.ifft(spectrum, overwrite_x=True)
        lines[..., self.shape[1] :] = 0
        spectrum = fft.fft(lines, overwrite_x=True)
        spectrum *= conjugate
        return self.image(spectrum)[..., : self.domain[0], : self.domain[1]]

    @cached_property
    def _margin_rows(self) -> tuple[np.ndarray, ...]:
        """A basis for the spectra of the margin's rows, and responses that centre them so that it is real."""
        margin = np.arange(self.shape[0], self.grid[0])
        centre = (self.shape[0] + self.grid[0] - 1) / 2
        angles = 2 * np.pi * fft.fftfreq(self.grid[0])[:, None]
        # Hartley's cos + sin: each pair of rows about the centre spans what their complex waves do.
        basis = np.cos(angles * (margin - centre) - np.pi / 4) * np.sqrt(2 / self.grid[0])
        transfer = (self.transfer * np.exp(1j * angles * centre)).astype(self.dtype)
        return basis.astype(transfer.real.dtype), transfer, transfer.conj()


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
