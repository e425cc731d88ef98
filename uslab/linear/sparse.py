"""Deconvolution with an l1 penalty, by the alternating direction method of multipliers."""

import numpy as np

from uslab.devices import beside, frame_means, frame_sums, matched, namespace, to_host, zeros
from uslab.linear.depth import Blur, DepthVaryingBlur
from uslab.linear.solvers import Progress, Solution

_RELAXATION = 1.8
_CHECK_EVERY = 10


def solve_l1(
    blur: Blur,
    y: np.ndarray,
    weight: float | np.ndarray,
    *,
    tolerance: float = 1e-3,
    max_iterations: int = 2000,
) -> Solution:
    """Minimise ‖y - H x‖² / 2 + weight Σ|x| (Alessandrini 4.23).

    Copies of x and of each segment's H x are split off, which leaves every step diagonal in space or in
    frequency, whatever the boundary. The history holds the objective at every tenth step. The solver stops
    when the last third of its steps gained less than `tolerance`, as a share of the objective.

    `y` may be a stack, and may be on a GPU. Each frame stops on its own, and `weight` may be (frame, 1, 1).

    >>> from uslab.linear import Convolution
    >>> solve_l1(Convolution([[1.0]], (1, 2)), np.array([[3.0, 0.5]]), 1.0).x.round(2) + 0
    array([[2., 0.]])
    """
    if isinstance(blur, DepthVaryingBlur) and blur.varies_with != "echo":
        raise ValueError("the l1 solver needs a blur that varies with the depth of the echo")
    if not np.all(np.greater(weight, 0)):
        raise ValueError(f"the weight must be positive, not {weight}")
    xp, first, stack, progress = namespace(y), blur.blurs[0], y.shape[:-2], Progress(y)
    inside = np.s_[..., : blur.domain[0], : blur.domain[1]]
    x = zeros(y, (*stack, *blur.grid))
    history: list[np.ndarray] = []
    # If the weight outweighs the misfit's steepest slope at x = 0, that is the answer.
    steepest = to_host(xp.max(xp.abs(blur.adjoint(y)), axis=(-2, -1), keepdims=True))
    if progress.stop(steepest <= weight, x[inside]):
        return progress.solution(x[inside], history)

    echo_penalty, copy_penalty = (matched(y, each) for each in _penalties(blur, y, weight))
    threshold = matched(y, weight) / copy_penalty
    inverse = 1 / (echo_penalty * sum(each.beside(y, "power") for each in blur.blurs) + copy_penalty)
    from_copy = copy_penalty * inverse
    from_echoes = [each.beside(y, "conjugate") * (echo_penalty * inverse) for each in blur.blurs]
    to_echoes = [_RELAXATION * each.beside(y, "transfer") for each in blur.blurs]
    shares = beside(y, blur.weights[:, : blur.shape[0]])
    pulls = shares / (echo_penalty + xp.sum(shares**2, axis=0))[..., None, :, :]

    # Douglas-Rachford form: each state is a split variable plus its multiplier.
    echoes = zeros(y, (*stack, len(blur.blurs), *blur.grid))
    segments = [echoes[..., k, :, :] for k in range(len(blur.blurs))]
    copy, kept = xp.zeros_like(x), zeros(shares, x.shape)
    for iteration in range(1, max_iterations + 1):
        # In space: soft-threshold the copy of x, and pull the echoes towards y.
        kept[inside] = 1 - threshold / xp.maximum(xp.abs(copy[inside]), threshold)
        x = copy * kept
        if iteration % _CHECK_EVERY == 0:
            misfit = frame_sums(xp.abs(y - blur.forward(x[inside])) ** 2)
            history.append(misfit / 2 + weight * frame_sums(xp.abs(x)))
            gained = np.ptp(history[2 * len(history) // 3 - 1 :], axis=0)
            if len(history) > 2 and progress.stop(gained <= tolerance * history[-1], x[inside]):
                break

        correction = pulls * (y - xp.sum(shares * blur.crop(echoes), axis=-3))[..., None, :, :]
        blur.crop(echoes)[...] += 2 * correction
        # In frequency: find the x that best agrees with both, and move the states towards it.
        spectrum = first.spectrum(2 * x - copy) * from_copy
        for echo, response in zip(segments, from_echoes, strict=True):
            spectrum += first.spectrum(echo) * response
        for echo, response in zip(segments, to_echoes, strict=True):
            echo *= 1 - _RELAXATION
            echo += first.image(spectrum * response)
        blur.crop(echoes)[...] += (_RELAXATION - 2) * correction
        copy += _RELAXATION * (first.image(spectrum) - x)
    return progress.solution(x[inside], history)


def _penalties(blur: Blur, y: np.ndarray, weight: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Powers of the standardised weight, fitted over sparse and dense scenes. They set only the speed."""
    energy = np.mean([each.energy for each in blur.blurs], axis=0)
    level = frame_means(namespace(y).abs(y))
    standard = weight / (np.where(level > 0, level, weight) * energy**0.5)
    return 0.45 * standard**0.5 / len(blur.blurs), 0.8 * energy * standard**0.7
