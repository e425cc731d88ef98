"""Deconvolution with an l1 penalty, by the alternating direction method of multipliers."""

import numpy as np

from uslab.linear.operators import Blur, DepthVaryingBlur
from uslab.linear.solvers import Solution

_RELAXATION = 1.8
_CHECK_EVERY = 10


def solve_l1(
    blur: Blur, y: np.ndarray, weight: float, *, tolerance: float = 1e-3, max_iterations: int = 2000
) -> Solution:
    """Minimise ‖y - H x‖² / 2 + weight Σ|x| (Alessandrini 4.23).

    Copies of x and of each segment's H x are split off, which leaves every step diagonal in space or in
    frequency, whatever the boundary. The history holds the objective at every tenth step. The solver stops
    when the last third of its steps gained less than `tolerance`, as a share of the objective.

    >>> from uslab.linear import Convolution
    >>> solve_l1(Convolution([[1.0]], (1, 2)), np.array([[3.0, 0.5]]), 1.0).x.round(2) + 0
    array([[2., 0.]])
    """
    if isinstance(blur, DepthVaryingBlur) and blur.varies_with != "echo":
        raise ValueError("the l1 solver needs a blur that varies with the depth of the echo")
    first, real = blur.blurs[0], y.real.dtype
    if np.abs(blur.adjoint(y)).max() <= weight:
        return Solution(np.zeros(blur.domain, y.dtype), True, np.empty(0))
    echo_penalty, copy_penalty = _penalties(blur, y, weight)
    threshold = weight / copy_penalty
    denominator = echo_penalty * sum(each.power for each in blur.blurs) + copy_penalty
    from_echoes = [each.conjugate * (echo_penalty / denominator) for each in blur.blurs]
    from_copy = copy_penalty / denominator
    shares = blur.weights[:, : blur.shape[0]]
    pulls = (shares / (echo_penalty + (shares**2).sum(axis=0))).astype(real)
    inside = np.s_[: blur.domain[0], : blur.domain[1]]

    # Douglas-Rachford form: each state is a split variable plus its multiplier.
    echoes = np.zeros((len(blur.blurs), *blur.grid), y.dtype)
    copy = np.zeros(blur.grid, y.dtype)
    kept = np.zeros(blur.grid, real)
    history: list[float] = []
    for iteration in range(1, max_iterations + 1):
        kept[inside] = 1 - threshold / np.maximum(np.abs(copy[inside]), threshold)
        x = copy * kept
        if iteration % _CHECK_EVERY == 0:
            misfit = y - blur.forward(x[inside])
            history.append(float(np.vdot(misfit, misfit).real / 2 + weight * np.abs(x).sum()))
            recent = history[2 * len(history) // 3 - 1 :]
            if len(history) > 2 and max(recent) - min(recent) <= tolerance * history[-1]:
                return Solution(x[inside], True, np.array(history))

        correction = pulls * (y - (shares * blur.crop(echoes)).sum(axis=0))
        blur.crop(echoes)[...] += 2 * correction
        spectrum = first.spectrum(2 * x - copy) * from_copy
        for echo, response in zip(echoes, from_echoes, strict=True):
            spectrum += first.spectrum(echo) * response
        for echo, each in zip(echoes, blur.blurs, strict=True):
            echo *= 1 - _RELAXATION
            echo += first.image(spectrum * (_RELAXATION * each.transfer))
        blur.crop(echoes)[...] += (_RELAXATION - 2) * correction
        copy += _RELAXATION * (first.image(spectrum) - x)
    return Solution(x[inside], False, np.array(history))


def _penalties(blur: Blur, y: np.ndarray, weight: float) -> tuple[float, float]:
    """Powers of the standardised weight, fitted over sparse and dense scenes. They set only the speed."""
    energy = float(np.mean([np.sum(np.abs(each.psf) ** 2) for each in blur.blurs]))
    standard = weight / (float(np.abs(y).mean()) * energy**0.5)
    return 0.45 * standard**0.5 / len(blur.blurs), 0.8 * energy * standard**0.7
