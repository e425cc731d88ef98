"""The posterior mean of the reflectivity under a GGD prior, by expectation propagation."""

import numpy as np
from scipy import special

from uslab.devices import beside, namespace, numpy_dtype, to_device
from uslab.linear import Solution, WienerSolver
from uslab.restoration.model import Model, rms
from uslab.speckle.laws import ggd_scale

_NODES = 96


def posterior_mean(
    model: Model, shape: float, *, tolerance: float = 0.025, max_iterations: int = 200, device: str = "cpu"
) -> Solution:
    """Alternate a Wiener filter, which knows the blur, with a denoiser, which knows the prior.

    Each hands the other only what it has added, as a Gaussian with one variance for the whole frame. The
    history holds the relative change of x over five steps. If that runs away the steps are halved, and the
    last resort is the Wiener estimate, marked as not converged.
    """
    blur, y, solver = model.blur, to_device(model.y, device), WienerSolver(model.blur)
    xp = namespace(y)
    wiener = solver.solve(y, model.ratio, tolerance=1e-4)
    if shape >= 2:  # nothing to gain over a Gaussian prior
        return Solution(wiener.x, wiener.converged, np.empty(0))
    weights = blur.weights[:, : blur.domain[0]]
    mean, variance, update = xp.zeros_like(wiener.x), model.signal, wiener.x
    earlier, pace = blur.crop(wiener.x), 1.4
    history: list[float] = []
    for step in range(1, max_iterations + 1):
        ratio = model.noise / variance
        if xp.any(mean != 0):
            update = solver.solve(y - blur.forward(mean), ratio, tolerance=3e-3).x
        passed = np.array([(each.power / (each.power + ratio)).mean() for each in blur.blurs])
        share = min(float(passed.mean()), 1 - 1e-6)
        observed = mean + update * beside(y, 1 / np.tensordot(passed, weights, 1))
        # One variance understates the error near strong scatterers: more so if they are sparse and blurred.
        caution = 1 + (2 - shape) * (1 - share) / 7
        spread = caution * variance * (1 / share - 1)
        x, slopes = denoise(observed, spread, shape, model.signal)
        if step == 1 and share > (0.95 if shape > 0.6 else 0.995):
            # The blur is all but invertible. Going on would only sharpen guesses at the borders.
            return Solution(x, wiener.converged, np.empty(0))
        slope = min(max(float(xp.mean(blur.crop(slopes))), 1e-6), 1 - 1e-6)

        # The filter step magnifies errors by up to 1 / share, which bounds the stable step.
        damping = pace * min(share, 0.35)
        mean += damping * ((x - slope * observed) * (1 / (1 - slope)) - mean)
        # If the variance fell faster than the mean can follow, scatterers would freeze in the wrong places.
        target = min(max(spread * slope / (1 - slope), 0.7 * variance), 2 * model.signal)
        variance += damping * (target - variance)
        if step % 5 == 0:
            history.append(rms(blur.crop(x) - earlier) / model.signal**0.5)
            earlier = blur.crop(x)
            if history[-1] < tolerance:
                return Solution(x, True, np.array(history))
            if history[-1] > 2:
                mean, variance, update = xp.zeros_like(mean), model.signal, wiener.x
                earlier, pace = blur.crop(wiener.x), pace / 2
            elif len(history) > 2 and history[-1] > 0.95 * history[-2]:
                pace *= 0.7
    return Solution(x if history and history[-1] < 1 else wiener.x, False, np.array(history))


def denoise(observed: np.ndarray, noise: float, shape: float, signal: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of GGD samples seen in Gaussian noise, and its slope: posterior variance / `noise`.

    `noise` and `signal` are mean squares. The integrals are tabulated against the observed magnitude.
    """
    xp, dimensions = namespace(observed), 2 if numpy_dtype(observed).kind == "c" else 1
    deviation = float(np.sqrt(noise / dimensions))
    scale = ggd_scale(shape, signal, dimensions) / deviation
    position = xp.log1p(xp.abs(observed) / deviation)
    top = max(float(xp.max(position)), 1e-3)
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
    node = xp.minimum(xp.floor(position), _NODES - 2)
    position -= node
    index = xp.astype(node, xp.int64)
    tables = (beside(observed, each.astype(numpy_dtype(position))) for each in (mean / seen[:, 0], slope))
    shrinkage, slopes = (table[index] + position * xp.diff(table)[index] for table in tables)
    return shrinkage * observed, slopes
