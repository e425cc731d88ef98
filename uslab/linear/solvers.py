"""Solvers that take callables and know nothing of ultrasound."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from uslab.devices import Array, beside, namespace

LinearMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Solution:
    """Where an iterative solver stopped, whether it met its tolerance, and its error at each step."""

    x: np.ndarray
    converged: bool
    history: np.ndarray


class Progress:
    """Lets each frame of a stack stop where it would alone, while the others iterate on.

    `running` marks the frames that have not stopped. Like all numbers for each frame, it is (..., 1, 1).

    >>> progress = Progress(np.zeros((2, 1, 1)))
    >>> progress.stop(np.array([[[True]], [[False]]]), np.full((2, 1, 1), 1.0))
    False
    >>> progress.solution(np.full((2, 1, 1), 2.0), []).x.ravel()
    array([1., 2.])
    """

    def __init__(self, y: Array) -> None:
        self.running = np.ones((*y.shape[:-2], 1, 1), bool)
        self._last, self._x = 0, None

    def stop(self, done: np.ndarray | bool, x: Array) -> bool:
        """Keep `x`, which must not be changed later, for the frames that are newly `done`. Are all done?"""
        if (newly := done & self.running).any():
            self._x = x if self._x is None else namespace(x).where(beside(x, newly), x, self._x)
            self._last, self.running = int(newly.argmax()), self.running & ~newly
        return not self.running.any()

    def slowest(self, history: list[np.ndarray]) -> np.ndarray:
        """From a number for each step and frame, those of the frame that stopped last."""
        return np.array([step.flat[self._last] for step in history])

    def solution(self, x: Array, history: list[np.ndarray]) -> Solution:
        """End the run. Frames that were still running get `x`, and have not converged."""
        converged = not self.running.any()
        self.stop(True, x)
        return Solution(cast(Array, self._x), converged, self.slowest(history))


def wiener_response(transfer: np.ndarray, noise_to_signal: float | np.ndarray) -> np.ndarray:
    """The Wiener filter conj(T) / (|T|² + σn² / σx²) (Alessandrini 4.21; Nguyen 3.21).

    >>> wiener_response(np.array([2.0, 0.0]), 1.0)
    array([0.4, 0. ])
    """
    xp = namespace(transfer)
    return xp.conj(transfer) * (1 / (xp.abs(transfer) ** 2 + noise_to_signal))


def conjugate_gradient(
    apply: LinearMap,
    b: np.ndarray,
    *,
    start: np.ndarray | None = None,
    preconditioner: LinearMap | None = None,
    tolerance: float = 1e-6,
    max_iterations: int = 500,
    check_every: int = 1,
) -> Solution:
    """Solve A x = b for a Hermitian positive definite A (Alessandrini Table 4.2, corrected).

    `apply` computes A x, and `preconditioner` approximates its inverse. The last two axes of `b` are
    an image; each image of a stack takes its own steps, and stops when its ‖r‖ / ‖b‖ is within `tolerance`.
    The history holds the worst of those, which is looked at only every `check_every` steps and at the end.

    >>> conjugate_gradient(lambda x: 2 * x, np.array([[2.0, 6.0]])).x
    array([[1., 3.]])
    """
    xp = namespace(b)
    flat = (*b.shape[:-2], 1, 1, -1)

    def inner(left: Array, right: Array) -> Array:
        return xp.real(xp.vecdot(xp.reshape(left, flat), xp.reshape(right, flat)))

    def ratio(numerator: Array, denominator: Array) -> Array:
        return numerator / xp.where(denominator == 0, np.inf, denominator)

    target = inner(b, b)
    # Where b is zero so is x, and no relative residual could lead there from another start.
    x = xp.zeros_like(b) if start is None else xp.where(target == 0, 0, xp.astype(start, b.dtype, copy=False))
    residual = xp.asarray(b, copy=True) if start is None else b - apply(x)
    direction, previous = xp.zeros_like(b), xp.zeros_like(target)
    history: list[float] = []
    for done in range(max_iterations + 1):
        if done % check_every == 0 or done == max_iterations:
            error = xp.sqrt(ratio(inner(residual, residual), target))
            history.append(float(xp.max(error)))
            if not history[-1] > tolerance or done == max_iterations:
                break
        descent = residual if preconditioner is None else preconditioner(residual)
        alignment = inner(residual, descent)
        direction *= ratio(alignment, previous)
        direction += descent
        mapped = apply(direction)
        step = xp.where(error >= tolerance, ratio(alignment, inner(direction, mapped)), 0.0)
        x += step * direction
        residual -= step * mapped
        previous = alignment
    return Solution(x, history[-1] <= tolerance, np.array(history))
