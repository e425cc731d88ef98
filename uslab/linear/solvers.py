"""Solvers that take callables and know nothing of ultrasound."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uslab.devices import multiply, namespace

LinearMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Solution:
    """Where an iterative solver stopped, whether it met its tolerance, and its error at each step."""

    x: np.ndarray
    converged: bool
    history: np.ndarray


def wiener_response(transfer: np.ndarray, noise_to_signal: float | np.ndarray) -> np.ndarray:
    """The Wiener filter conj(T) / (|T|² + σn² / σx²) (Alessandrini 4.21; Nguyen 3.21).

    >>> wiener_response(np.array([2.0, 0.0]), 1.0)
    array([0.4, 0. ])
    """
    return transfer.conj() * (1 / (np.abs(transfer) ** 2 + noise_to_signal))


def conjugate_gradient(
    apply: LinearMap,
    b: np.ndarray,
    *,
    start: np.ndarray | None = None,
    preconditioner: LinearMap | None = None,
    tolerance: float = 1e-6,
    max_iterations: int = 500,
) -> Solution:
    """Solve A x = b for a Hermitian positive definite A (Alessandrini Table 4.2, corrected).

    `apply` computes A x, and `preconditioner` approximates its inverse. The last two axes of `b` are
    an image; each image of a stack takes its own steps. The history holds the worst ‖r‖ / ‖b‖.

    >>> conjugate_gradient(lambda x: 2 * x, np.array([[2.0, 6.0]])).x
    array([[1., 3.]])
    """
    xp = namespace(b)
    x = xp.zeros_like(b) if start is None else xp.astype(start, b.dtype)
    residual = xp.asarray(b, copy=True) if start is None else b - apply(x)
    target = _inner(b, b)
    direction, scratch, previous = xp.zeros_like(b), xp.empty_like(b), xp.zeros_like(target)
    history: list[float] = []
    while True:
        history.append(float(xp.sqrt(xp.max(_ratio(_inner(residual, residual), target)))))
        if not history[-1] > tolerance or len(history) > max_iterations:
            return Solution(x, history[-1] <= tolerance, np.array(history))
        descent = residual if preconditioner is None else preconditioner(residual)
        alignment = _inner(residual, descent)
        direction *= _ratio(alignment, previous)
        direction += descent
        mapped = apply(direction)
        step = _ratio(alignment, _inner(direction, mapped))
        x += multiply(step, direction, scratch)
        residual -= multiply(step, mapped, scratch)
        previous = alignment


def _inner(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    xp, flat = namespace(a), (*a.shape[:-2], -1)
    return xp.real(xp.vecdot(xp.reshape(a, flat), xp.reshape(b, flat)))[..., None, None]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    # An image that is already solved exactly must stand still while the rest of the stack goes on.
    return numerator / namespace(denominator).where(denominator == 0, np.inf, denominator)
