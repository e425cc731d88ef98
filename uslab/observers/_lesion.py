"""The iterative Wiener filter's equation, p = u - Ω S p (Nguyen 3.28), solved for a dark lesion.

With S = -R², z = R p solves (I - R Ω R) z = R u, which is positive definite, and then p = u + Ω R z.
Only the lesion takes part, so most of the work needs only a window round it.
"""

from collections import defaultdict

import numpy as np
from scipy import fft

from uslab.devices import Array, beside, inner, namespace, to_host
from uslab.frame import bounding_box
from uslab.linear import Solution, conjugate_gradient
from uslab.observers.ideal import omega_filter
from uslab.observers.model import System


def solve_in_lesion(u: Array, maps: np.ndarray, system: System, tolerance: float) -> Solution:
    """p for Wiener-filtered frames u, each with its own map S of 0 or below.

    In a window Ω wraps round too soon. Where the whole frame shows that this matters, at this `tolerance`
    on the residual, the steps go on there. No frame's result depends on the others.
    """
    xp, stack = namespace(u), (-1, *maps.shape[-2:])
    solution = _solve_stack(xp.reshape(u, stack), maps.reshape(stack), system, tolerance)
    return Solution(to_host(solution.x).reshape(maps.shape), solution.converged, solution.history)


def _solve_stack(u: Array, maps: np.ndarray, system: System, tolerance: float) -> Solution:
    groups = defaultdict(list)  # windows of one size are solved together
    for i, dark in enumerate(maps < 0):
        if dark.any():
            rows, lines = map(_window, bounding_box(dark), system.psf.shape, dark.shape)
            groups[rows.stop - rows.start, lines.stop - lines.start].append((i, rows, lines))
    if not groups:
        return Solution(u, True, np.zeros(1))
    xp, root = namespace(u), beside(u, np.sqrt(-maps))

    def solve(u: Array, root: Array, tolerance: float, start: Array = None) -> Solution:
        return conjugate_gradient(
            lambda z: z - root * omega_filter(root * z, system),
            root * u,
            start=start,
            tolerance=tolerance,
            max_iterations=5000,
        )

    z, histories = xp.zeros_like(u), []
    for windows in groups.values():
        near_u, near_root = (xp.stack([each[window] for window in windows]) for each in (u, root))
        near = solve(near_u, near_root, 0.8 * tolerance)
        for k, window in enumerate(windows):
            z[window] = near.x[k, ...]
        histories.append(near.history)
    p, history = u + omega_filter(root * z, system), max(histories, key=len)
    residual, target = root * p - z, root * u
    if xp.all(inner(residual, residual) <= tolerance**2 * inner(target, target)):
        return Solution(p, True, history)
    whole = solve(u, root, tolerance, z)
    return Solution(u + omega_filter(root * whole.x, system), whole.converged, np.r_[history, whole.history])


def _window(box: slice, psf: int, frame: int) -> slice:
    """`box` and a margin, in one of a few lengths that hold the PSF and transform fast."""
    size = max(box.stop - box.start + psf // 3, psf)
    size = min(frame, fft.next_fast_len(size, real=True))
    start = min(box.start, frame - size)
    return slice(start, start + size)
