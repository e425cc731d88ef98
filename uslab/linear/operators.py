"""The blur H and its adjoint. They act on the last two axes, so stacks go through whole.

An operator's attributes are NumPy arrays. The images may be on a GPU, and the result is then there too.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import fft

from uslab.devices import Array, beside, numpy_dtype, on_host, transforms
from uslab.frame import check_choice, finite_array

BOUNDARIES = ("open", "zero", "periodic")


class Operator:
    """What every blur can do with its own arrays."""

    @property
    def diagonal(self: Any) -> np.ndarray:
        """The diagonal of Hᴴ H away from the borders, by row of `domain` (Alessandrini B.19)."""
        weights = self.weights[:, : self.domain[0]]
        return np.sum([w * each.energy for w, each in zip(weights, self.blurs, strict=True)], axis=0)

    def normal(self: Any, x: np.ndarray) -> np.ndarray:
        """Hᴴ H x."""
        return self.adjoint(self.forward(x))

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
        self.shape = tuple(shape[-2:])
        size = kernel.shape[-2:]
        if np.greater(size, self.shape).any():
            raise ValueError(f"the PSF {size} is larger than the frame {self.shape}")
        self.dtype = np.dtype(kernel.dtype if dtype is None else dtype)
        self.is_real = self.dtype.kind != "c"
        if self.is_real and np.iscomplexobj(kernel):
            raise ValueError("a complex PSF blurs IQ data; real data needs a real PSF")
        self.psf = kernel.astype(self.dtype)
        self.boundary = boundary
        self.grid = _grid(self.shape, size, boundary)
        self.domain = self.grid if boundary == "open" else self.shape
        self.transfer = self.spectrum(_centred_on_origin(self.psf, self.grid))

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

    def spectrum(self, image: np.ndarray, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
        """The Fourier transform of `image` along these `axes`, padded with zeros to `grid`."""
        if self.is_real and numpy_dtype(image).kind == "c":
            raise ValueError("this operator is real; build it with a complex dtype for IQ data")
        transform = transforms(image).rfftn if self.is_real else transforms(image).fftn
        return transform(image, s=[self.grid[axis] for axis in axes], axes=axes)

    def image(self, spectrum: np.ndarray) -> np.ndarray:
        """The inverse of `spectrum`, on `grid`. It may overwrite its argument."""
        inverse = transforms(spectrum).irfftn if self.is_real else transforms(spectrum).ifftn
        in_place = {"overwrite_x": True} if on_host(spectrum) else {}
        return inverse(spectrum, s=self.grid, axes=(-2, -1), **in_place)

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
        """Hᴴ H x. Emptying the margin is quicker than cropping the echoes and padding them again."""
        echoes = self.filter(x, self.beside(x, "transfer"))
        echoes[..., self.shape[0] :, :] = 0
        echoes[..., self.shape[1] :] = 0
        return self.adjoint(echoes)


def _grid(shape: tuple[int, ...], psf_size: tuple[int, ...], boundary: str) -> tuple[int, ...]:
    """The frame with a margin wide enough that no echo wraps into it, at a size that transforms quickly."""
    if boundary == "periodic":
        return shape
    margin = np.subtract(psf_size, 1) if boundary == "open" else np.floor_divide(psf_size, 2)
    return tuple(fft.next_fast_len(int(n), real=True) for n in shape + margin)


def _centred_on_origin(psf: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The PSF on the periodic `grid`, with its middle sample in the top left corner."""
    rows = np.arange(psf.shape[-2]) - (psf.shape[-2] - 1) // 2
    columns = np.arange(psf.shape[-1]) - (psf.shape[-1] - 1) // 2
    image = np.zeros((*psf.shape[:-2], *grid), psf.dtype)
    image[..., rows[:, None], columns] = psf
    return image
