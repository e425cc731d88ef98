"""Alessandrini Table 5.1: a MAP estimate under a GGD prior whose shape is fitted as it goes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from uslab.devices import Array, frame_means, matched, namespace, zeros
from uslab.frame import check_choice
from uslab.linear import Progress, Solution, conjugate_gradient
from uslab.restoration.model import Model
from uslab.speckle.laws import ggd_scale

READINGS = ("tied", "free", "mixed")
SHAPE_BOUNDS = (0.05, 4.0)


def expectation_maximisation(
    model: Model,
    *,
    reading: str = "mixed",
    shape: float | None = None,
    smoothing: float = 1e-4,
    inner_iterations: int = 20,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
) -> tuple[Solution, np.ndarray, np.ndarray]:
    """Run Table 5.1, with Hᴴ y for its H y.

    Returns x with the history of L / N (5.2), the shape at each of those steps, and each frame's last shape.

    The text leaves open how the scale b is set. The `reading` ``"tied"`` derives it from σx throughout,
    ``"free"`` fits it with the shape, and ``"mixed"`` fits it with the shape but derives the prior's from σx.
    A given `shape` skips the fit (section 5.2.2). `smoothing` is γ in |x| ≈ sqrt(|x|² + γ σx²).
    """
    check_choice("reading", reading, READINGS)
    blur, y, dimensions = model.blur, model.y, model.dimensions
    xp, variance, progress = namespace(y), model.noise / dimensions, Progress(y)
    floor = matched(y, smoothing * model.signal / dimensions)
    weights = blur.weights[:, : blur.domain[0]]
    diagonal = matched(y, sum(w * each.energy for w, each in zip(weights, blur.blurs, strict=True)))

    def measure(x: Array) -> tuple[Array, Array, np.ndarray]:
        """log |x|, y - H x, and the misfit's part of -L / N."""
        residual = y - blur.forward(x)
        misfit = frame_means(xp.abs(residual) ** 2) / (2 * variance)
        return xp.log(xp.abs(x) ** 2 + floor) / 2, residual, misfit

    def moment(logs: Array, shape: np.ndarray) -> np.ndarray:
        return frame_means(xp.exp(matched(y, shape) * blur.crop(logs)))

    def system(penalty: Array, x: Array) -> Array:
        product = penalty * x
        product += blur.normal(x)
        return product

    x = zeros(y, (*y.shape[:-2], *blur.domain))
    blur.crop(x)[...] = y
    logs, residual, misfit = measure(x)
    current = np.full_like(model.level, shape or 1.5)
    fitted = _Prior(dimensions, model.signal if reading == "tied" else None)
    used = _Prior(dimensions, None if reading == "free" else model.signal)
    history: list[np.ndarray] = []
    shapes: list[np.ndarray] = []
    for _ in range(max_iterations):
        if shape is None:
            current = fitted.fit_shape(blur.crop(logs), current, progress.running)
        moments = moment(logs, current)
        scale = used.scale(current, moments)
        before = used.log_density(current, scale, moments) - misfit

        # E step (5.3), then M step (5.4): Jacobi-preconditioned conjugate gradients on the change of x.
        penalty = matched(y, variance * current / scale**current) * xp.exp(matched(y, current - 2) * logs)
        change = conjugate_gradient(
            partial(system, penalty),
            blur.adjoint(residual) - penalty * x,
            preconditioner=partial(xp.multiply, 1 / (penalty + diagonal)),
            tolerance=1e-5,
            max_iterations=inner_iterations,
            check_every=10,
        )
        x = x + change.x
        logs, residual, misfit = measure(x)
        history.append(used.log_density(current, scale, moment(logs, current)) - misfit)
        shapes.append(current)
        if progress.stop(np.abs(history[-1] - before) < tolerance * np.abs(before), x):
            break
    return progress.solution(x, history), progress.slowest(shapes), current


@dataclass(frozen=True, eq=False)
class _Prior:
    """A GGD whose scale is tied to the mean square `signal`, or else free. A `moment` is E|x|^ξ."""

    dimensions: int
    signal: np.ndarray | None

    def scale(self, shape: np.ndarray, moment: np.ndarray) -> np.ndarray:
        if self.signal is None:
            return (shape * moment / self.dimensions) ** (1 / shape)
        return ggd_scale(shape, self.signal, self.dimensions)

    def log_density(self, shape: np.ndarray, scale: np.ndarray, moment: np.ndarray) -> np.ndarray:
        volume = np.log(2 * np.pi ** (self.dimensions - 1) / shape) + special.gammaln(self.dimensions / shape)
        return -moment / scale**shape - volume - self.dimensions * np.log(scale)

    def fit_shape(self, logs: Array, shape: np.ndarray, moving: np.ndarray) -> np.ndarray:
        """The likeliest shape (5.5) of the `moving` frames, by Newton's method on its logarithm.

        One pass over `logs`, log |x|, gives the moment at this shape and its first two derivatives. Those
        carry it to the two nearby shapes from which the step is found.
        """
        xp, nudge = namespace(logs), 1e-3
        for _ in range(30):
            powers = xp.exp(matched(logs, shape) * logs)
            weighted = powers * logs
            moment, first, second = (frame_means(each) for each in (powers, weighted, weighted * logs))
            shapes = np.multiply.outer(np.exp([-nudge, 0, nudge]), shape)
            moments = moment + first * (shapes - shape) + second * (shapes - shape) ** 2 / 2
            below, here, above = self.log_density(shapes, self.scale(shapes, moments), moments)
            step = nudge * (above - below) / 2 / np.maximum(2 * here - above - below, 1e-15)
            previous, shape = shape, np.clip(shape * np.exp(moving * np.clip(step, -0.7, 0.7)), *SHAPE_BOUNDS)
            # The error that is left is about the square of the last step.
            moving = np.abs(shape / previous - 1) > 3e-3
            if not moving.any():
                break
        return shape
