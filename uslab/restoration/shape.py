"""How sparse the reflectivity is, measured on the whitened frame.

After a Wiener filter the frame is r = g * x + noise, with g known. Filtering draws the law of x towards the
Gaussian by an amount that g sets, and that can be undone. The noise is Gaussian, so it drops out.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, optimize, special

from uslab.frame import Frame, check_positive
from uslab.linear import WienerSolver, depth_weights, wiener_response
from uslab.restoration.model import Model
from uslab.speckle.laws import ggd_scale

SHAPE_RANGE = (0.15, 2.5)


class Whitened:
    """The Wiener estimate r of a model, for its own σn² / σx² or for `ratio`, in the model's units.

    `image` is r and `power` is |r|². `noise` is the noise's share of that power, `energy` is Σ|g|² and
    `fourth` is Σ|g|⁴, each at every sample. `inner` is the part of the frame that the borders leave alone.
    """

    def __init__(self, model: Model, ratio: float | None = None) -> None:
        blur, self.dimensions = model.blur, model.dimensions
        ratio = ratio or model.ratio
        self.image = blur.crop(WienerSolver(blur).solve(model.y, ratio, tolerance=1e-4).x)
        self.power = np.square(np.abs(self.image), dtype=float)
        first = blur.blurs[0]
        # A blur that varies is followed at four depths in each segment.
        depths = 1 if len(blur.blurs) == 1 else min(4 * len(blur.blurs), blur.shape[0])
        blends = depth_weights(depths, len(blur.blurs)).T
        transfers = np.tensordot(blends, [each.transfer for each in blur.blurs], 1)
        filters = wiener_response(transfers, ratio)
        self._responses = np.abs(first.image(filters * transfers))
        self._noises = model.noise * np.sum(np.abs(first.image(filters)) ** 2, axis=(1, 2))
        squares = self._responses**2
        self.noise, self.energy, self.fourth = (
            np.broadcast_to((each @ depth_weights(blur.shape[0], depths))[:, None], blur.shape)
            for each in (self._noises, squares.sum(axis=(1, 2)), (squares**2).sum(axis=(1, 2)))
        )
        # At the borders the filter sees less, and the fall in power there would pass for sparsity.
        rows, columns = np.minimum(np.floor_divide(first.psf.shape, 2), np.floor_divide(blur.shape, 8))
        self.inner = np.s_[rows : blur.shape[0] - rows, columns : blur.shape[1] - columns]

    def signal(self, mean: Callable[[np.ndarray], Any]) -> Any:
        """The mean square of the reflectivity, where `mean` averages."""
        return np.maximum(mean(self.power - self.noise), 1e-3 * mean(self.noise)) / mean(self.energy)

    def kurtosis(self, mean: Callable[[np.ndarray], Any]) -> Any:
        """The excess kurtosis of the reflectivity, where `mean` averages."""
        signal = self.signal(mean)
        # The filter may change with depth, so the power that a Gaussian field would have does too.
        spread = (
            signal**2 * (mean(self.energy**2) - mean(self.energy) ** 2)
            + 2 * signal * (mean(self.energy * self.noise) - mean(self.energy) * mean(self.noise))
            + (mean(self.noise**2) - mean(self.noise) ** 2)
        )
        cumulant = mean(self.power**2) - (4 - self.dimensions) * (mean(self.power) ** 2 + spread)
        return cumulant / (mean(self.fourth) * signal**2)

    def shape(self) -> float:
        """The GGD shape whose characteristic function, passed through the filter, matches that of r."""
        wave = np.cos if self.dimensions == 1 else special.j0
        signal = self.signal(lambda values: values[self.inner].mean())
        # It is read at one frequency: the reciprocal of each component's standard deviation.
        standard = (self.power / (signal * self.energy + self.noise))[self.inner]
        measured = wave(np.sqrt(self.dimensions * standard / standard.mean())).mean()
        # The many weak taps of g add up to a Gaussian; only the strong ones carry the shape.
        taps = np.concatenate(
            [
                g[g > g.max() / 50] * np.sqrt(self.dimensions / (np.sum(g**2) + noise / signal))
                for g, noise in zip(self._responses, self._noises, strict=True)
            ]
        )
        nodes = np.linspace(0, taps.max(), 33)

        def mismatch(log_shape: float) -> float:
            radii, masses = _quadrature(np.exp(log_shape), self.dimensions)
            characteristic = np.maximum(wave(np.outer(nodes[1:], radii)) @ masses, 1e-9)
            excess = np.r_[0, np.log(characteristic) / nodes[1:] ** 2 + 0.5 / self.dimensions]
            predicted = taps**2 @ np.interp(taps**2, nodes**2, excess) / len(self._noises) - 0.5
            return np.exp(predicted) - measured

        low, high = np.log(SHAPE_RANGE)
        if mismatch(low) <= 0 or mismatch(high) >= 0:
            return SHAPE_RANGE[bool(mismatch(low) > 0)]
        return float(np.exp(optimize.brentq(mismatch, low, high, xtol=1e-7)))


def whiten(frame: Frame, psf: ArrayLike, *, weight: float | None = None) -> Whitened:
    """Wiener filter a frame, scaled to unit power, with its PSF scaled to unit energy.

    `weight` fixes the filter's σn² / σx², as in `deconvolve`, so that it does not follow the frame's SNR.

    >>> whiten(Frame(np.array([[3.0, -3.0]]), "rf"), [[1.0]], weight=1.0).image
    array([[ 0.5, -0.5]])
    """
    check_positive("weight", weight)
    model = Model(frame, psf)
    return Whitened(model, weight and float(weight) / model.psf_gain**2)


def estimate_shape(frame: Frame, psf: ArrayLike) -> float:
    """The GGD shape ξ of the reflectivity behind an RF or IQ frame, between 0.15 and 2.5.

    This replaces Alessandrini 5.5, which fits the shape to an estimate that the same shape has just
    sharpened. It needs the PSF's phase, and even brightness: for several tissues see `shape_map`.

    >>> x = np.random.default_rng(0).laplace(size=(300, 300))
    >>> round(estimate_shape(Frame(x + 0.5 * np.roll(x, 1, 0), "rf"), [[1.0], [0.5]]), 1)
    1.0
    """
    return whiten(frame, psf).shape()


def whitened_kurtosis(
    frame: Frame, psf: ArrayLike, *, regions: Iterable[Any] | None = None, weight: float | None = None
) -> Any:
    """The reflectivity's excess kurtosis: 0 for a Gaussian, and inversely proportional to scatterer density.

    It is (E|r|⁴ - c (E|r|²)²) / (Σ|g|⁴ (E|x|²)²), with c = 3 for RF and 2 for IQ. Returns one number, or an
    array with one for each of the `regions`, which are pairs of slices or boolean masks. `weight` fixes the
    Wiener filter's σn² / σx², which is otherwise estimated.

    >>> x = np.random.default_rng(0).laplace(size=(400, 400))
    >>> whitened_kurtosis(Frame(x, "rf"), [[1.0]], regions=[np.s_[:200], np.s_[200:]]).round()
    array([3., 3.])
    """
    whitened = whiten(frame, psf, weight=weight)

    def within(region: Any) -> float:
        if not whitened.power[region].size:
            raise ValueError("a region holds no samples")
        return float(whitened.kurtosis(lambda values: values[region].mean()))

    return within(whitened.inner) if regions is None else np.array([within(each) for each in regions])


def shape_map(frame: Frame, psf: ArrayLike, *, window: int | tuple[int, int] = 65) -> np.ndarray:
    """The GGD shape around each sample, from the whitened kurtosis in a `window` of (rows, columns).

    A window that straddles a change of brightness reads as sparser than either side.

    >>> x = np.random.default_rng(0).laplace(size=(100, 100))
    >>> float(np.median(shape_map(Frame(x, "rf"), [[1.0]])).round(1))
    1.0
    """
    for side in np.ravel(window):
        check_positive("window", side)
    whitened = whiten(frame, psf)
    kurtosis = whitened.kurtosis(lambda values: ndimage.uniform_filter(values, window))
    shapes = np.geomspace(SHAPE_RANGE[1], SHAPE_RANGE[0], 400)
    return np.interp(kurtosis, ggd_kurtosis(shapes, whitened.dimensions), shapes)


def ggd_kurtosis(shape: ArrayLike, dimensions: int) -> np.ndarray:
    """The excess kurtosis of a real (`dimensions` 1) or complex (2) GGD.

    >>> float(ggd_kurtosis(1.0, 1).round(6))
    3.0
    """
    zeroth, second, fourth = (special.gammaln(np.divide(dimensions + order, shape)) for order in (0, 2, 4))
    return np.exp(fourth + zeroth - 2 * second) - (4 - dimensions)


def _quadrature(shape: float, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Magnitudes and probabilities for a GGD of unit mean square, from the gamma law of |x / b|^ξ."""
    order = dimensions / shape
    least, most = special.gammaincinv(order, [1e-9, 1 - 1e-12])
    gamma = np.geomspace(least, most, 1500)
    masses = special.softmax(order * np.log(gamma) - gamma)
    return ggd_scale(shape, 1.0, dimensions) * gamma ** (1 / shape), masses
