"""The posterior mean of the reflectivity under a GGD prior, by expectation propagation."""

import numpy as np
from scipy import special

from uslab.linear import Solution, WienerSolver
from uslab.restoration.model import Model, rms
from uslab.speckle.laws import ggd_scale

_NODES = 96
K = dict(damping=0.5, trace=None)


def posterior_mean(
    model: Model, shape: float, *, tolerance: float = 5e-3, max_iterations: int = 100
) -> Solution:
    blur, y = model.blur, model.y
    solver = WienerSolver(blur)
    weights = blur.weights[:, : blur.domain[0]]
    mean, variance = np.zeros(blur.domain, y.dtype), model.signal
    x, history, damping = mean, [], K["damping"]
    for _ in range(max_iterations):
        ratio = model.noise / variance
        residual = y - blur.forward(mean)
        update = solver.solve(residual, ratio, tolerance=1e-3).x
        gains = np.array([float((each.power / (each.power + ratio)).mean()) for each in blur.blurs])
        observed = mean + update / np.tensordot(gains.astype(weights.dtype), weights, 1)
        spread = variance * (1 / gains.mean() - 1)
        previous = x
        x, slope = denoise(observed, spread, shape, model.signal)
        slope = min(float(blur.crop(slope).mean()), 0.99)
        mean += damping * ((x - slope * observed) / (1 - slope) - mean)
        variance = float(
            (variance**0.5 + damping * ((spread * slope / (1 - slope)) ** 0.5 - variance**0.5)) ** 2
        )
        history.append(rms(blur.crop(x - previous)) / rms(blur.crop(x)))
        if K["trace"]:
            K["trace"](blur.crop(x), variance, history[-1], blur.crop(mean))
        if history[-1] < tolerance:
            break
    return Solution(x, history[-1] < tolerance, np.array(history))


def denoise(observed: np.ndarray, noise: float, shape: float, signal: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of GGD samples seen in Gaussian noise, and its slope: posterior variance / `noise`.

    `noise` and `signal` are mean squares. The integrals are tabulated against the observed magnitude.
    """
    dimensions = 2 if np.iscomplexobj(observed) else 1
    deviation = float(np.sqrt(noise / dimensions))
    scale = ggd_scale(shape, signal, dimensions) / deviation
    position = np.log1p(np.abs(observed) / deviation)
    top = max(float(position.max()), 1e-3)
    seen = np.expm1(np.linspace(1e-6, top, _NODES))[:, None]

    # The posterior has a sharp peak at zero and a bump that the prior pulls in from the observed value.
    near_zero = np.geomspace(1e-4 * min(scale, 1), seen[:, 0] + 8, 160, axis=1)
    radius = np.sort(np.hstack([near_zero, np.maximum(seen + np.linspace(-8, 8, 65), near_zero[:, :1])]))
    log_density = -((radius / scale) ** shape) - (radius - seen) ** 2 / 2
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True)) * np.gradient(radius, axis=1)
    product = radius * seen
    if dimensions == 2:
        even, odd = radius * special.i0e(product), radius * special.i1e(product)
    else:
        even, odd = 1 + np.exp(-2 * product), -np.expm1(-2 * product)
    mass = (density * even).sum(axis=1)
    mean = (density * odd * radius).sum(axis=1) / mass
    slope = ((density * even * radius**2).sum(axis=1) / mass - mean**2) / dimensions

    position *= (_NODES - 1) / top
    index = np.minimum(position.astype(np.intp), _NODES - 2)
    position -= index
    tables = (table.astype(position.dtype) for table in (mean / seen[:, 0], slope))
    shrinkage, slopes = (table[index] + position * np.diff(table)[index] for table in tables)
    return shrinkage * observed, slopes
