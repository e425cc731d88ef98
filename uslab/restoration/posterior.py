"""The posterior mean of the reflectivity under a GGD prior, by expectation propagation."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special

from uslab.devices import Array, beside, frame_means, look_up, matched, namespace, numpy_dtype
from uslab.linear import Progress, Solution
from uslab.restoration.levels import frame_rms
from uslab.restoration.model import Model
from uslab.speckle.laws import ggd_scale

# The denoiser is tabulated at even steps of m / (m + _KNEE), for a magnitude of m times the noise.
_NODES, _KNEE = 96, 4.0


def posterior_mean(
    model: Model, shape: np.ndarray, wiener: Solution, *, tolerance: float = 0.025, max_iterations: int = 200
) -> Solution:
    """Alternate a Wiener filter, which knows the blur, with a denoiser, which knows the prior.

    Each hands the other only what it has added, as a Gaussian with one variance for the whole frame. The
    history holds the relative change of x over five steps. If that runs away the steps are halved, and the
    last resort is the `wiener` estimate, from which it starts, marked as not converged.
    """
    blur, y, progress = model.blur, model.y, Progress(model.y)
    xp, weights = namespace(y), blur.weights[:, : blur.domain[0]]
    if progress.stop(shape >= 2, wiener.x):  # nothing to gain over a Gaussian prior
        return replace(wiener, history=np.empty(0))
    denoise, powers = denoiser(y, shape, model.signal), [each.beside(y, "power") for each in blur.blurs]
    mean, variance, update = xp.zeros_like(wiener.x), model.signal, wiener.x
    earlier, pace, change = blur.crop(wiener.x), np.full_like(variance, 1.4), np.full_like(variance, np.inf)
    history: list[np.ndarray] = []
    for step in range(1, max_iterations + 1):
        ratio = model.noise / variance
        if step > 1:
            update = model.solver.solve(y - blur.forward(mean), ratio, tolerance=3e-3).x
        # The share of the spectrum that the filter lets through. Dividing by it undoes the shrinkage.
        passed = [frame_means(power / (power + matched(y, ratio))) for power in powers]
        share = np.minimum(np.mean(passed, axis=0), 1 - 1e-6)
        observed = mean + update * matched(y, 1 / sum(map(np.multiply, passed, weights)))
        # One variance understates the error near strong scatterers: more so if they are sparse and blurred.
        caution = 1 + (2 - shape) * (1 - share) / 7
        spread = caution * variance * (1 / share - 1)
        x, slopes = denoise(observed, spread)
        if step == 1:
            # How much of the Wiener estimate to keep at the end: the more, the narrower the band.
            doubt = matched(y, np.maximum(0.3 - share, 0))
            # If the blur is all but invertible, going on would only sharpen guesses at the borders.
            if progress.stop(share > np.where(shape > 0.6, 0.95, 0.995), x):
                break
        slope = np.clip(frame_means(blur.crop(slopes)), 1e-6, 1 - 1e-6)

        # The filter step magnifies errors by up to 1 / share, which bounds the stable step.
        damping = pace * np.minimum(share, 0.35) * progress.running
        mean *= matched(y, 1 - damping)
        mean += matched(y, damping / (1 - slope)) * (x - matched(y, slope) * observed)
        # If the variance fell faster than the mean can follow, scatterers would freeze in the wrong places.
        target = np.minimum(np.maximum(spread * slope / (1 - slope), 0.7 * variance), 2 * model.signal)
        variance = variance + damping * (target - variance)
        if step % 5:
            continue
        previous, change = change, frame_rms(blur.crop(x) - earlier) / model.signal**0.5
        history.append(change)
        if progress.stop(change < tolerance, x):
            break
        # A frame that runs away starts afresh at half the pace, and one that stalls slows down.
        earlier, astray = blur.crop(x), change > 2
        pace *= np.select([astray, (change > 0.95 * previous) & (len(history) > 2)], [0.5, 0.7], 1)
        if astray.any():
            mean, variance = mean * matched(y, ~astray), np.where(astray, model.signal, variance)
            earlier = xp.where(beside(y, astray), blur.crop(wiener.x), earlier)
    solution = progress.solution(xp.where(beside(y, change < 1), x, wiener.x), history)
    # The narrower the band, the likelier that a scatterer settles in the wrong place. Keeping a part of the
    # Wiener estimate costs little on average, and insures against that.
    x = solution.x + doubt * (wiener.x - solution.x)
    return Solution(x, solution.converged and wiener.converged, solution.history)


def denoiser(y: Array, shape: np.ndarray, signal: np.ndarray) -> Callable[[Array, np.ndarray], list[Array]]:
    """A function of (observed, noise), for GGD samples like `y` of this `shape` seen in Gaussian noise.

    It gives their posterior mean, and its slope: the posterior variance over `noise`. `noise` and `signal`
    are mean squares, one for each frame.
    """
    xp, dimensions = namespace(y), 2 if numpy_dtype(y).kind == "c" else 1
    seen, radius, log_likelihood, weights = (beside(y, each) for each in _integrals(dimensions))
    powers, scale = radius ** beside(y, shape), ggd_scale(shape, signal, dimensions)

    def denoise(observed: Array, noise: np.ndarray) -> list[Array]:
        deviation = np.sqrt(noise / dimensions)
        log_density = log_likelihood - powers * beside(y, (deviation / scale) ** shape)
        density = xp.exp(xp.maximum(log_density - xp.max(log_density, axis=-1, keepdims=True), -60.0))
        mass, first, second = (xp.vecdot(density, weights[k, ...]) for k in range(3))
        mean = first / mass
        knee = matched(y, _KNEE * deviation)
        position = (_NODES - 1.001) * (1 - knee / (xp.abs(observed) + knee))
        shrinkage, slopes = look_up(position, mean / seen, (second / mass - mean**2) / dimensions)
        return [shrinkage * observed, slopes]

    return denoise


@cache
def _integrals(dimensions: int) -> tuple[np.ndarray, ...]:
    """What the posterior's first three moments need beside the prior, in units of the noise.

    For each observed magnitude, these are the magnitudes of x to sum over, their log likelihood, and their
    weights once the direction of x has been integrated out.
    """
    place = np.clip(np.arange(_NODES) / (_NODES - 1.001), 1e-6, 0.999)[:, None]
    seen = _KNEE * place / (1 - place)
    # The posterior has a sharp peak at zero and a bump that the prior pulls in from the observed value.
    near_zero = np.geomspace(1e-9, seen[:, 0] + 8, 200, axis=1)
    radius = np.sort(np.hstack([near_zero, np.maximum(seen + np.linspace(-8, 8, 65), 1e-9)]))
    product = radius * seen
    if dimensions == 2:
        even, odd = radius * special.i0e(product), radius * special.i1e(product)
    else:
        even, odd = 1 + np.exp(-2 * product), -np.expm1(-2 * product)
    weights = np.array([even, odd * radius, even * radius**2]) * np.gradient(radius, axis=1)
    return seen[:, 0], radius, -((radius - seen) ** 2) / 2, weights
