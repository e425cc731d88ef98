"""How sparse the reflectivity is, measured on the whitened frame.

After a Wiener filter the frame is r = g * x + noise, with g known. Filtering draws the law of x towards the
Gaussian by an amount that g sets, and that can be undone. The noise is Gaussian, so it drops out.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from uslab.devices import Array, beside, frame_means, frame_sums, look_up, matched, namespace, to_host
from uslab.frame import Frame, check_positive
from uslab.linear import depth_weights, wiener_response
from uslab.restoration.model import Model, check_echoes
from uslab.speckle.laws import ggd_scale

SHAPE_RANGE = (0.15, 2.5)
# Where the GGD's characteristic function is tabulated: at these shapes, and for taps of these squares.
_SHAPES = np.geomspace(*SHAPE_RANGE, 48)
_SQUARES = np.geomspace(1e-6, 1.01, 64)


class Whitened:
    """The Wiener estimate r of a model, for its own σn² / σx² or for `ratio`, in the model's units.

    `image` is r and `power` is |r|². `noise` is the noise's share of that power, `energy` is Σ|g|² and
    `fourth` is Σ|g|⁴, each at every sample. `inner` is the part of the frame that the borders leave alone.
    """

    def __init__(self, model: Model, ratio: np.ndarray | None = None) -> None:
        blur, y, self.dimensions = model.blur, model.y, model.dimensions
        xp, first, ratio = namespace(y), blur.blurs[0], model.ratio if ratio is None else ratio
        self.wiener = model.solver.solve(y, ratio, tolerance=1e-4)
        self.image = blur.crop(self.wiener.x)
        self.power = xp.astype(xp.abs(self.image), xp.float64) ** 2
        # A blur that varies is followed at four depths in each segment.
        depths = 1 if len(blur.blurs) == 1 else min(4 * len(blur.blurs), blur.shape[0])
        blends = matched(y, depth_weights(depths, len(blur.blurs))[..., None, None])
        transfers: Array = sum(
            blends[k, ...] * each.beside(y, "transfer")[..., None, :, :] for k, each in enumerate(blur.blurs)
        )
        filters = wiener_response(transfers, matched(y, ratio[..., None]))
        # Each tap's |g|², as (..., depth, axial, lateral).
        self._squares = xp.abs(first.image(filters * transfers)) ** 2
        self._noises = model.noise[..., None] * frame_sums(xp.abs(first.image(filters)) ** 2)
        self._energies = frame_sums(self._squares)
        by_row = depth_weights(blur.shape[0], depths)[..., None]
        self.noise, self.energy, self.fourth = (
            xp.broadcast_to(beside(y, np.sum(each * by_row, axis=-3)), y.shape)
            for each in (self._noises, self._energies, frame_sums(self._squares**2))
        )
        # At the borders the filter sees less, and the fall in power there would pass for sparsity.
        rows, columns = np.minimum(np.floor_divide(first.psf.shape[-2:], 2), np.floor_divide(blur.shape, 8))
        self.inner = np.s_[..., rows : blur.shape[0] - rows, columns : blur.shape[1] - columns]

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

    def shape(self) -> np.ndarray:
        """Each frame's GGD shape: that whose characteristic function, once filtered, matches that of r."""
        xp = namespace(self.power)
        signal = self.signal(lambda values: frame_means(values[self.inner]))
        # It is read at one frequency: the reciprocal of each component's standard deviation.
        standard = (self.power / (beside(self.power, signal) * self.energy + self.noise))[self.inner]
        # The array API has no Bessel function, so the wave is tabulated, at 200 points a radian.
        position = 200 * xp.sqrt(standard * beside(standard, self.dimensions / frame_means(standard)))
        wave = _wave(np.arange(float(xp.max(position)) + 2) / 200, self.dimensions)
        measured = frame_means(look_up(position, beside(position, wave))[0])

        # The many weak taps of g add up to a Gaussian; only the strong ones carry the shape.
        strong = self._squares > xp.max(self._squares, axis=(-2, -1), keepdims=True) / 2500
        shares = self._squares / matched(self._squares, self._energies + self._noises / signal[..., None])
        frames = xp.nonzero(xp.reshape(strong, (signal.size, -1)))[0]
        frames, taps = to_host(frames), to_host(shares[strong])
        # Each tap is shared between the two nearest rows of the table.
        node, fraction = np.divmod(np.interp(np.log(taps), np.log(_SQUARES), np.arange(len(_SQUARES))), 1)
        weights = np.zeros((signal.size, len(_SQUARES)))
        np.add.at(weights, (frames, node.astype(int)), taps * (1 - fraction))
        np.add.at(weights, (frames, node.astype(int) + 1), taps * fraction)
        predicted = weights @ _excess(self.dimensions) / self._noises.shape[-3] - 0.5
        pairs = zip(np.log(np.maximum(measured.flat, 1e-9)), predicted, strict=True)
        found = np.exp([np.interp(-value, -curve, np.log(_SHAPES)) for value, curve in pairs])
        return np.clip(found, *SHAPE_RANGE).reshape(signal.shape)


def whiten(frame: Frame, psf: ArrayLike, *, weight: float | None = None) -> Whitened:
    """Wiener filter a frame, scaled to unit power, with its PSF scaled to unit energy.

    `weight` fixes the filter's σn² / σx², as in `deconvolve`, so that it does not follow the frame's SNR.

    >>> whiten(Frame(np.array([[3.0, -3.0]]), "rf"), [[1.0]], weight=1.0).image
    array([[ 0.5, -0.5]])
    """
    check_positive("weight", weight)
    check_echoes(frame)
    model = Model(frame, psf)
    return Whitened(model, None if weight is None else weight / model.psf_gain**2)


def estimate_shape(frame: Frame, psf: ArrayLike) -> float:
    """The GGD shape ξ of the reflectivity behind an RF or IQ frame, between 0.15 and 2.5.

    This replaces Alessandrini 5.5, which fits the shape to an estimate that the same shape has just
    sharpened. It needs the PSF's phase, and even brightness: for several tissues see `shape_map`.

    >>> x = np.random.default_rng(0).laplace(size=(300, 300))
    >>> round(estimate_shape(Frame(x + 0.5 * np.roll(x, 1, 0), "rf"), [[1.0], [0.5]]), 1)
    1.0
    """
    return whiten(frame, psf).shape().item()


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


def _wave(argument: np.ndarray, dimensions: int) -> np.ndarray:
    """The mean of a plane wave over the directions of a real or a complex sample."""
    return np.cos(argument) if dimensions == 1 else special.j0(argument)


@cache
def _excess(dimensions: int) -> np.ndarray:
    """How far a GGD's log characteristic function exceeds the Gaussian's, over the tap's square.

    It is (square, shape), summed over the gamma law of |x / b|^ξ.
    """
    order = dimensions / _SHAPES
    gamma = np.geomspace(special.gammaincinv(order, 1e-9), special.gammaincinv(order, 1 - 1e-12), 600)
    masses = special.softmax(order * np.log(gamma) - gamma, axis=0)
    radii = ggd_scale(_SHAPES, 1.0, dimensions) * gamma ** (1 / _SHAPES)
    means = [np.sum(masses * _wave(np.sqrt(dimensions * each) * radii, dimensions), 0) for each in _SQUARES]
    return np.log(np.maximum(means, 1e-9)) / _SQUARES[:, None] + 0.5
