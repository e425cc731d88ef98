"""Deconvolution with an l1 penalty, by the alternating direction method of multipliers."""

import numpy as np

from uslab.devices import beside, namespace, numpy_dtype, zeros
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
    when the last third of its steps gained less than `tolerance`, as a share of the objective. A stack of
    frames is one problem, whose objective is their sum. `y` may be on a GPU.

    >>> from uslab.linear import Convolution
    >>> solve_l1(Convolution([[1.0]], (1, 2)), np.array([[3.0, 0.5]]), 1.0).x.round(2) + 0
    array([[2., 0.]])
    """
    if isinstance(blur, DepthVaryingBlur) and blur.varies_with != "echo":
        raise ValueError("the l1 solver needs a blur that varies with the depth of the echo")
    xp, first, stack = namespace(y), blur.blurs[0], y.shape[:-2]
    if float(xp.max(xp.abs(blur.adjoint(y)))) <= weight:
        return Solution(zeros(y, (*stack, *blur.domain)), True, np.empty(0))
    echo_penalty, copy_penalty = _penalties(blur, y, weight)
    threshold = weight / copy_penalty
    denominator = echo_penalty * sum(each.power for each in blur.blurs) + copy_penalty
    from_echoes = [beside(y, each.conjugate * (echo_penalty / denominator)) for each in blur.blurs]
    from_copy = beside(y, copy_penalty / denominator)
    to_echoes = [beside(y, _RELAXATION * each.transfer) for each in blur.blurs]
    shares = blur.weights[:, : blur.shape[0]]
    pulls = (shares / (echo_penalty + (shares**2).sum(axis=0))).astype(np.finfo(numpy_dtype(y)).dtype)
    shares, pulls = beside(y, shares), beside(y, pulls)
    inside = np.s_[..., : blur.domain[0], : blur.domain[1]]

    # Douglas-Rachford form: each state is a split variable plus its multiplier.
    echoes = zeros(y, (*stack, len(blur.blurs), *blur.grid))
    segments = [echoes[..., k, :, :] for k in range(len(blur.blurs))]
    copy = zeros(y, (*stack, *blur.grid))
    kept = zeros(pulls, copy.shape)
    history: list[float] = []
    for iteration in range(1, max_iterations + 1):
        kept[inside] = 1 - threshold / xp.maximum(xp.abs(copy[inside]), threshold)
        x = copy * kept
        if iteration % _CHECK_EVERY == 0:
            misfit = xp.reshape(y - blur.forward(x[inside]), (-1,))
            history.append(float(xp.real(xp.vecdot(misfit, misfit)) / 2 + weight * xp.sum(xp.abs(x))))
            recent = history[2 * len(history) // 3 - 1 :]
            if len(history) > 2 and max(recent) - min(recent) <= tolerance * history[-1]:
                return Solution(x[inside], True, np.array(history))

        correction = pulls * (y - xp.sum(shares * blur.crop(echoes), axis=-3))[..., None, :, :]
        blur.crop(echoes)[...] += 2 * correction
        spectrum = first.spectrum(2 * x - copy) * from_copy
        for echo, response in zip(segments, from_echoes, strict=True):
            spectrum += first.spectrum(echo) * response
        for echo, response in zip(segments, to_echoes, strict=True):
            echo *= 1 - _RELAXATION
            echo += first.image(spectrum * response)
        blur.crop(echoes)[...] += (_RELAXATION - 2) * correction
        copy += _RELAXATION * (first.image(spectrum) - x)
    return Solution(x[inside], False, np.array(history))


def _penalties(blur: Blur, y: np.ndarray, weight: float) -> tuple[float, float]:
    """Powers of the standardised weight, fitted over sparse and dense scenes. They set only the speed."""
    energy = float(np.mean([np.sum(np.abs(each.psf) ** 2) for each in blur.blurs]))
    xp = namespace(y)
    standard = weight / (float(xp.mean(xp.abs(y))) * energy**0.5)
    return 0.45 * standard**0.5 / len(blur.blurs), 0.8 * energy * standard**0.7
