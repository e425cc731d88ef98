"""Alessandrini Table 5.1: a MAP estimate under a GGD prior whose shape is fitted as it goes."""

from functools import partial

import numpy as np
from scipy import optimize, special

from uslab.devices import beside, namespace, to_device, to_host, zeros
from uslab.frame import check_choice
from uslab.linear import Solution, conjugate_gradient
from uslab.restoration.model import Model
from uslab.speckle.laws import ggd_scale

READINGS = ("tied", "free", "mixed")
SHAPE_BOUNDS = (0.05, 4.0)

Histogram = tuple[np.ndarray, np.ndarray]


def expectation_maximisation(
    model: Model,
    *,
    reading: str = "mixed",
    shape: float | None = None,
    smoothing: float = 1e-4,
    inner_iterations: int = 20,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
    device: str = "cpu",
) -> tuple[Solution, np.ndarray]:
    """Run Table 5.1, with Hᴴ y for its H y. Returns x with the history of L / N (5.2), and each step's shape.

    The text leaves open how the scale b is set. The `reading` ``"tied"`` derives it from σx throughout,
    ``"free"`` fits it with the shape, and ``"mixed"`` fits it with the shape but derives the prior's from σx.
    A given `shape` skips the fit (section 5.2.2). `smoothing` is γ in |x| ≈ sqrt(|x|² + γ σx²).
    """
    check_choice("reading", reading, READINGS)
    blur, y, dimensions = model.blur, to_device(model.y, device), model.dimensions
    xp, variance = namespace(y), model.noise / dimensions
    target = blur.adjoint(y)
    energies = [np.sum(np.abs(each.psf) ** 2) for each in blur.blurs]
    energy = beside(y, np.tensordot(energies, blur.weights[:, : blur.domain[0]], 1))  # diag(Hᴴ H), B.3

    def log_magnitude(x: np.ndarray) -> np.ndarray:
        return xp.log(xp.abs(x) ** 2 + smoothing * model.signal / dimensions) / 2

    def log_prior(logs: Histogram, shape: float, scale: float | None = None) -> tuple[float, float]:
        """The mean log density and its scale, which is the likeliest one if none is given."""
        moment = float(np.exp(shape * logs[0]) @ logs[1])
        scale = scale or (shape * moment / dimensions) ** (1 / shape)
        volume = np.log(2 * np.pi ** (dimensions - 1) / shape) + special.gammaln(dimensions / shape)
        return -moment / scale**shape - volume - dimensions * np.log(scale), scale

    def tied(shape: float) -> float:
        return float(ggd_scale(shape, model.signal, dimensions))

    def fit_shape(logs: Histogram) -> float:
        return float(
            optimize.minimize_scalar(
                lambda value: -log_prior(logs, value, tied(value) if reading == "tied" else None)[0],
                bounds=SHAPE_BOUNDS,
                method="bounded",
                options={"xatol": 1e-6},
            ).x
        )

    def system(penalty: np.ndarray, x: np.ndarray) -> np.ndarray:
        return penalty * x + blur.normal(x)

    def misfit(x: np.ndarray) -> float:
        return float(xp.sum(xp.abs(y - blur.forward(x)) ** 2, dtype=xp.float64)) / (2 * variance * y.size)

    x = zeros(y, blur.domain)
    blur.crop(x)[...] = y
    logs, error, converged = log_magnitude(x), misfit(x), False
    inside = _histogram(blur.crop(logs))
    history: list[float] = []
    shapes: list[float] = []
    while not converged and len(history) < max_iterations:
        current = float(shape or fit_shape(inside))
        prior, scale = log_prior(inside, current, None if reading == "free" else tied(current))
        before = prior - error
        # E step (5.3), then M step (5.4) by conjugate gradients with Jacobi's preconditioner.
        penalty = float(variance * current / scale**current) * xp.exp((current - 2) * logs)
        jacobi = 1 / (penalty + energy)
        x = conjugate_gradient(
            partial(system, penalty),
            target,
            start=x,
            preconditioner=jacobi.__mul__,
            max_iterations=inner_iterations,
        ).x
        logs, error = log_magnitude(x), misfit(x)
        inside = _histogram(blur.crop(logs))
        history.append(log_prior(inside, current, scale)[0] - error)
        shapes.append(current)
        converged = bool(abs(history[-1] - before) < tolerance * abs(before))
    return Solution(x, converged, np.array(history)), np.array(shapes)


def _histogram(logs: np.ndarray) -> Histogram:
    """The mean and the share of the values in each narrow bin: quick for the shape fit to sum."""
    values = to_host(logs).ravel()
    bins = ((values - values.min()) * 500).astype(np.intp)
    counts, sums = np.bincount(bins), np.bincount(bins, values)
    return sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(values)
