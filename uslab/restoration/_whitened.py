"""A Wiener filtered frame, with what is needed to undo the filter's effect on its statistics."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage, special

from uslab.devices import Array, beside, frame_means, frame_sums, look_up, matched, namespace, to_host
from uslab.linear import depth_weights, wiener_response
from uslab.restoration._problem import Problem
from uslab.speckle.laws import ggd_scale

SHAPE_RANGE = (0.15, 2.5)
# Where the GGD's characteristic function is tabulated: at these shapes, and for taps of these squares.
_SHAPES = np.geomspace(*SHAPE_RANGE, 48)
_SQUARES = np.geomspace(1e-6, 1.01, 64)


class Whitened:
    """The Wiener estimate r of a problem, for its own σn² / σx² or for `ratio`, in the problem's units.

    `image` is r and `power` is |r|². `noise` is the noise's share of that power, `energy` is Σ|g|² and
    `fourth` is Σ|g|⁴, each at every sample. `inner` is the part of the frame that the borders leave alone,
    and `usable` marks the samples that no blank disturbs.
    """

    def __init__(self, problem: Problem, ratio: np.ndarray | None = None) -> None:
        blur = problem.blur
        y = problem.y
        xp = namespace(y)
        first = blur.blurs[0]
        ratio = problem.ratio if ratio is None else ratio
        self.dimensions = problem.dimensions
        self.noise_variance = problem.noise  # σn², before the filter
        self.wiener = problem.solver.solve(y, ratio, tolerance=1e-4)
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
        self._noises = problem.noise[..., None] * frame_sums(xp.abs(first.image(filters)) ** 2)
        self._energies = frame_sums(self._squares)
        by_row = depth_weights(blur.shape[0], depths)[..., None]
        self.noise, self.energy, self.fourth = (
            xp.broadcast_to(beside(y, np.sum(each * by_row, axis=-3)), y.shape)
            for each in (self._noises, self._energies, frame_sums(self._squares**2))
        )
        # At the borders the filter sees less, and the fall in power there would pass for sparsity.
        rows, columns = np.minimum(np.floor_divide(first.psf.shape[-2:], 2), np.floor_divide(blur.shape, 8))
        self.inner = np.s_[..., rows : blur.shape[0] - rows, columns : blur.shape[1] - columns]
        self.usable = _clear_of_blanks(problem.frame.valid, rows, columns)
        if not self.usable[self.inner].any(axis=(-2, -1)).all():  # The only echoes lie along a border.
            self.inner = np.s_[..., :, :]

    def inner_mean(self, values: Array) -> np.ndarray:
        """The mean of each image over the part that neither borders nor blanks disturb."""
        weights = self.usable[self.inner]
        if weights.all():
            return frame_means(values[self.inner])
        return frame_means(values[self.inner] * matched(values, weights / frame_means(weights)))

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
        signal = self.signal(self.inner_mean)
        # It is read at one frequency: the reciprocal of each component's standard deviation.
        standard = self.power / (beside(self.power, signal) * self.energy + self.noise)
        # The array API has no Bessel function, so the wave is tabulated, at 200 points a radian.
        position = 200 * xp.sqrt(standard * beside(standard, self.dimensions / self.inner_mean(standard)))
        wave = _wave(np.arange(float(xp.max(position)) + 2) / 200, self.dimensions)
        measured = self.inner_mean(look_up(position, beside(position, wave))[0])

        # The many weak taps of g add up to a Gaussian; only the strong ones carry the shape.
        strong = self._squares > xp.max(self._squares, axis=(-2, -1), keepdims=True) / 2500
        shares = self._squares / matched(self._squares, self._energies + self._noises / signal[..., None])
        frames = xp.nonzero(xp.reshape(strong, (signal.size, -1)))[0]
        frames = to_host(frames)
        taps = to_host(shares[strong])
        # Each tap is shared between the two nearest rows of the table.
        node, fraction = np.divmod(np.interp(np.log(taps), np.log(_SQUARES), np.arange(len(_SQUARES))), 1)
        weights = np.zeros((signal.size, len(_SQUARES)))
        np.add.at(weights, (frames, node.astype(int)), taps * (1 - fraction))
        np.add.at(weights, (frames, node.astype(int) + 1), taps * fraction)
        predicted = weights @ _excess(self.dimensions) / self._noises.shape[-3] - 0.5
        pairs = zip(np.log(np.maximum(measured.flat, 1e-9)), predicted, strict=True)
        found = np.exp([np.interp(-value, -curve, np.log(_SHAPES)) for value, curve in pairs])
        return np.clip(found, *SHAPE_RANGE).reshape(signal.shape)


def _clear_of_blanks(valid: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The samples so many rows and columns from any blank; or if that leaves few, all that are valid."""
    if valid.all():
        return valid
    clear = ndimage.minimum_filter(valid, (2 * rows + 1, 2 * columns + 1), axes=(-2, -1))
    return np.where(frame_means(clear) > frame_means(valid) / 4, clear, valid)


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
