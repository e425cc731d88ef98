"""The statistical model of Nguyen chapter 2: what is to be told apart, and the system that images it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from uslab.devices import Array, matched, numpy_dtype, to_device
from uslab.frame import check_choice, finite_array
from uslab.linear import Convolution
from uslab.observers import _grids

# What ``np.random.default_rng`` takes.
Seed = np.random.Generator | int | None
# Beyond this, noise is lost in the rounding of the echoes, and the covariance cannot be inverted.
_HIGHEST_SNR_DB = 120


def check_variance_map(name: str, values: Any) -> np.ndarray:
    """Return a read-only copy of a map S, or raise a ValueError unless 1 + S is a variance."""
    array = finite_array(name, values)
    if array.ndim != 2 or np.iscomplexobj(array):
        raise ValueError(f"{name} must be a real (axial, lateral) array, not {array.dtype} {array.shape}")
    if array.min() < -1:
        raise ValueError(f"{name} is the variance ratio minus 1, so it cannot be below -1; got {array.min()}")
    array = array.astype(np.float64)
    array.flags.writeable = False
    return array


def _check_spacing(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    spacing = finite_array("spacing", value)
    if spacing.shape != (2,) or spacing.min() <= 0:
        raise ValueError(f"spacing is two positive lengths, (axial, lateral), not {value}")
    return float(spacing[0]), float(spacing[1])


def white_noise(shape: tuple[int, ...], rng: Seed, dtype: DTypeLike) -> np.ndarray:
    """Standard normal numbers, which are the same in single and in double precision."""
    check_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
    return np.random.default_rng(rng).standard_normal(shape, np.float32).astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Task:
    """Two hypotheses about the tissue: its variance is 1 + S1, or 1 + S2 (Nguyen 2.8).

    Parameters
    ----------
    benign, malignant : (axial, lateral) arrays
        S1 and S2 on the RF grid: 0 in the background, -1 where anechoic, positive where bright.
    spacing : (axial, lateral), optional
        Metres a pixel. With it, the task can be given to a `System` that has another grid.

    Examples
    --------
    >>> Task([[0, 0], [0, 0]], [[0, -0.5], [-0.25, 0]]).contrast
    0.75
    """

    benign: np.ndarray = field(repr=False)
    malignant: np.ndarray = field(repr=False)
    spacing: tuple[float, float] | None = None
    # Outlines that differ by less than a pixel are better drawn anew than resampled.
    _redraw: Callable[..., "Task"] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("benign", "malignant"):
            object.__setattr__(self, name, check_variance_map(f"the {name} map", getattr(self, name)))
        if self.benign.shape != self.malignant.shape:
            raise ValueError(f"the maps differ in shape: {self.benign.shape} and {self.malignant.shape}")
        object.__setattr__(self, "spacing", _check_spacing(self.spacing))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the RF grid."""
        return self.benign.shape

    @property
    def average(self) -> np.ndarray:
        """S_a = (S1 + S2) / 2 (Nguyen 3.22)."""
        return (self.benign + self.malignant) / 2

    @property
    def difference(self) -> np.ndarray:
        """S2 - S1, the Smith-Wagner observer's template."""
        return self.malignant - self.benign

    @property
    def contrast(self) -> float:
        """The object contrast C (Nguyen 2.14), in m², or in pixels if the spacing is unknown."""
        return float(np.abs(self.difference).sum() * np.prod(self.spacing or 1))

    def on_grid(self, spacing: tuple[float, float] | None) -> "Task":
        """The same lesions on pixels of another `spacing`; the task itself if either spacing is unknown.

        >>> Task(np.zeros((2, 2)), [[0, 0], [-1, 0]], (1, 1)).on_grid((2, 1)).malignant
        array([[-0.5,  0. ]])
        """
        if _grids.same_spacing(self.spacing, _check_spacing(spacing)):
            return self
        ratio = _grids.step_ratio(self.spacing, spacing)
        if self._redraw:
            return self._redraw(spacing=spacing)
        # Where the two maps are equal they must stay so, so it is their difference that is resampled.
        benign = _grids.pixel_means(self.benign, ratio)
        malignant = benign + _grids.pixel_means(self.difference, ratio)
        return Task(np.maximum(benign, -1), np.maximum(malignant, -1), spacing)


def drawn_by(task: Task, redraw: Callable[..., Task]) -> Task:
    """Tell a new `task` that ``redraw(spacing=...)`` draws its lesions on another grid."""
    object.__setattr__(task, "_redraw", redraw)
    return task


@dataclass(frozen=True, eq=False)
class System:
    """The imaging system g = H f + n, with a circulant blur and white noise (Nguyen 2.5, 3.2).

    Parameters
    ----------
    psf : (rows, columns) array
        The RF impulse response, anywhere in an array of any size. It is stored centred, so that an image
        lies where its object does, and scaled to unit energy, so that background echoes have variance 1.
        A complex one serves to filter IQ data, but not to simulate or to compute performance.
    snr_db : float
        Background echo power over noise power.
    spacing : (axial, lateral), optional
        Metres a pixel of the PSF, and so of the RF grid. Without it, that grid is taken to be the task's.

    Examples
    --------
    >>> system = System([[0, 0, 0, 3.0, 4.0]], snr_db=20)
    >>> system.psf, system.noise_variance
    (array([[0.6, 0.8, 0. ]]), 0.01)
    """

    psf: np.ndarray = field(repr=False)
    snr_db: float
    spacing: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        psf = finite_array("the PSF", self.psf)
        if psf.ndim != 2:
            raise ValueError(f"the PSF must be (axial, lateral), not shape {psf.shape}")
        if not psf.any():
            raise ValueError("the PSF is zero everywhere")
        psf = psf.astype(np.result_type(psf, np.float64)) / np.abs(psf).max()
        psf = _grids.centred(psf, psf)
        psf /= np.linalg.norm(psf)
        psf.flags.writeable = False
        snr_db = finite_array("snr_db", self.snr_db)
        if snr_db.ndim or np.iscomplexobj(snr_db) or abs(snr_db) > _HIGHEST_SNR_DB:
            raise ValueError(f"snr_db must be one number between -120 and 120, not {self.snr_db}")
        object.__setattr__(self, "psf", psf)
        object.__setattr__(self, "snr_db", float(snr_db))
        object.__setattr__(self, "spacing", _check_spacing(self.spacing))

    @property
    def noise_variance(self) -> float:
        """σn², for an object variance of 1."""
        return 10 ** (-self.snr_db / 10)

    def on_grid(self, spacing: tuple[float, float] | None) -> "System":
        """The same PSF and SNR for frames of another `spacing`; the system itself if either is unknown."""
        if _grids.same_spacing(self.spacing, _check_spacing(spacing)):
            return self
        psf = _grids.resampled_psf(self.psf, _grids.step_ratio(self.spacing, spacing))
        return System(psf, self.snr_db, spacing)

    def blur(self, shape: Sequence[int], dtype: DTypeLike = np.float64) -> Convolution:
        """H on a grid of this shape. Its `transfer` is the thesis's T."""
        return _blur(self, tuple(shape[-2:]), np.dtype(dtype))

    def acquire(
        self,
        variance_map: np.ndarray,
        count: int,
        *,
        rng: Seed = None,
        dtype: DTypeLike = np.float64,
        device: str = "cpu",
    ) -> np.ndarray:
        """Draw `count` RF frames of tissue with variance 1 + S, as (frame, axial, lateral).

        The object is the square root of the variance times white Gaussian noise; section 2.3 omits the
        root. The random numbers do not depend on `dtype`, nor on the `device` that makes the frames.

        >>> System([[1.0]], snr_db=0).acquire(np.full((200, 200), 2.0), 3, rng=0).var().round(1).item()
        4.0
        """
        shape = (count, *check_variance_map("the variance map", variance_map).shape)
        tissue, noise = white_noise((2, *shape), rng, dtype)
        return self.echoes(variance_map, to_device(tissue, device), to_device(noise, device))

    def echoes(self, variance_map: np.ndarray, tissue: Array, noise: Array) -> Array:
        """g = H √(1 + S) `tissue` + σn `noise`, for standard normal frames of one shape and type."""
        deviation = matched(tissue, np.sqrt(np.add(1.0, variance_map)))
        rf = self.blur(tissue.shape, numpy_dtype(tissue)).forward(deviation * tissue)
        rf += self.noise_variance**0.5 * noise
        return rf


@lru_cache(maxsize=32)
def _blur(system: System, shape: tuple[int, ...], dtype: np.dtype) -> Convolution:
    return Convolution(_grids.fitted(system.psf, shape), shape, boundary="periodic", dtype=dtype)
