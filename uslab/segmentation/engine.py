"""The narrow-band level-set engine of Alessandrini 6.1 and 8.2, into which every energy plugs.

φ is negative inside (eq. 6.1). A *force* maps the current `Band` to the speed F at each of its pixels, and
the engine integrates ∂φ/∂τ = δ(φ) F. So F = -(∂E/∂φ) / δ, and a positive force shrinks the inside.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numba
import numpy as np

from uslab.frame import finite_array

WIDTH = 1.5  # Half-width in pixels of the smoothed step, and so of the band.
REACH = 3.0  # φ is a distance out to here, which covers the band's finite differences.
MAX_MOVE = 0.5  # The CFL limit, in pixels a step.
CYCLE = 3  # Steps between reinitialisations.


def heaviside(phi: np.ndarray) -> np.ndarray:
    """A smooth step. It replaces the arctangent of eq. 6.10, whose tails would reach beyond any band."""
    ramp = np.clip(phi / WIDTH, -1, 1)
    return 0.5 + ramp * (0.75 - 0.25 * ramp * ramp)


def dirac(phi: np.ndarray) -> np.ndarray:
    """The derivative of `heaviside`."""
    return np.maximum(1 - (phi / WIDTH) ** 2, 0) * (0.75 / WIDTH)


class Band:
    """The pixels where δ(φ) > 0, with the geometry of φ at each.

    `pixels` indexes an image, and `points` holds the same as (n, 2). `normal` is ∇φ/|∇φ|, `curvature` its
    divergence κ, and `inside` the image H(-φ). `contour` holds points on the zero level just after a
    reinitialisation, which is when priors refit their shape, and is None otherwise.
    """

    def __init__(self, phi: np.ndarray, contour: np.ndarray | None = None) -> None:
        self.phi, self.contour = phi, contour
        self.pixels = np.divmod(np.flatnonzero(np.abs(phi) < WIDTH), phi.shape[1])
        self.points = np.column_stack(self.pixels)
        self.normal, self.curvature = _geometry(phi, self.points)
        self.inside = (phi < 0).astype(float)
        self.inside[self.pixels] = heaviside(-phi[self.pixels])


Force = Callable[[Band], np.ndarray]


@dataclass(frozen=True, eq=False)
class Evolution:
    """The final `phi`, and in `history` the contour's mean speed in each cycle, in pixels a step.

    `snapshots` holds φ at the start and after each cycle of `CYCLE` steps, if they were kept.
    """

    phi: np.ndarray = field(repr=False)
    converged: bool
    history: np.ndarray = field(repr=False)
    snapshots: tuple[np.ndarray, ...] = field(default=(), repr=False)


def evolve(
    phi: np.ndarray,
    force: Force,
    *,
    time_step: float | None = None,
    max_steps: int = 600,
    tolerance: float = 0.01,
    keep: bool = False,
) -> Evolution:
    """Move the zero level of `phi` under `force` (eq. 6.5, since 6.6 as printed climbs the energy).

    With `time_step` None the fastest pixel moves half a pixel each step. Otherwise each moves by
    ``time_step * force``, at most half a pixel. The contour has converged when its mean speed over three
    cycles is under `tolerance` pixels a step. One that vanishes has not converged.

    Examples
    --------
    >>> circle = np.hypot(*(np.indices((41, 41)) - 20.0)) - 15
    >>> shrunk = evolve(circle, lambda band: band.curvature, time_step=0.4, max_steps=150)
    >>> round(float(np.sqrt((shrunk.phi < 0).sum() / np.pi)))
    10
    """
    if max_steps < 0 or (time_step is not None and not 0 < time_step < np.inf):
        raise ValueError(f"max_steps and time_step must be positive, not {max_steps} and {time_step}")
    phi, contour = reinitialise(check_level_set(phi))
    history: list[float] = []
    states, converged = [phi], False
    while len(history) * CYCLE < max_steps and len(contour) and not converged:
        phi = phi.copy()
        for step in range(CYCLE):
            band = Band(phi, contour if step == 0 else None)
            speed = force(band) * dirac(phi[band.pixels]) / dirac(np.zeros(1))
            scale = time_step or MAX_MOVE / np.abs(speed).max(initial=1e-300)
            phi[band.pixels] += np.clip(scale * speed, -MAX_MOVE, MAX_MOVE)
        phi, contour = reinitialise(phi)
        # Look back over several cycles, so that flicker about a steady state does not count as motion.
        recent = states[-3:]
        moved = np.abs(phi - recent[0])[np.abs(phi) < 1]
        history.append(moved.sum() / max(moved.size, 1) / (CYCLE * len(recent)))
        converged = bool(len(contour) and len(recent) == 3 and history[-1] < tolerance)
        states = [*(states if keep else recent), phi]
    return Evolution(phi, converged, np.array(history), tuple(states) if keep else ())


def check_level_set(phi: np.ndarray) -> np.ndarray:
    """Return `phi` as an image of doubles, or raise a ValueError unless it has a contour."""
    phi = finite_array("phi", phi)
    if phi.ndim != 2 or min(phi.shape) < 2 or np.iscomplexobj(phi):
        raise ValueError(f"phi must be a real image, not {phi.dtype} of shape {phi.shape}")
    if not phi.min() < 0 <= phi.max():
        raise ValueError("phi has no contour: it must be negative inside and positive outside")
    return np.ascontiguousarray(phi, float)


def reinitialise(phi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the signed distance to the zero level of `phi`, out to `REACH`, and (n, 2) points on that level.

    The thesis uses fast marching. In a band this narrow, exact distances to the contour cost no more.
    """
    segments = _zero_segments(phi)
    distance = _distance_to(segments, phi.shape[0], phi.shape[1], REACH)
    return np.where(phi < 0, -distance, distance), (segments[:, 0] + segments[:, 1]) / 2


def signed_distance(contours: list[np.ndarray], inside: np.ndarray, *, reach: float = REACH) -> np.ndarray:
    """A level set with its zero on these closed (n, 2) contours, negative where the mask `inside` is true."""
    segments = np.concatenate([np.stack([c, np.roll(c, 1, axis=0)], axis=1) for c in contours], dtype=float)
    distance = _distance_to(segments, inside.shape[0], inside.shape[1], float(reach))
    return np.where(inside, -distance, distance)


@numba.njit(cache=True)
def _geometry(phi: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    normal, curvature = np.empty((len(points), 2)), np.empty(len(points))
    for n in range(len(points)):
        i, j = points[n, 0], points[n, 1]
        up, down = max(i - 1, 0), min(i + 1, phi.shape[0] - 1)
        left, right = max(j - 1, 0), min(j + 1, phi.shape[1] - 1)
        y, x = (phi[down, j] - phi[up, j]) / 2, (phi[i, right] - phi[i, left]) / 2
        yy, xx = phi[down, j] - 2 * phi[i, j] + phi[up, j], phi[i, right] - 2 * phi[i, j] + phi[i, left]
        xy = (phi[down, right] - phi[down, left] - phi[up, right] + phi[up, left]) / 4
        slope = (x * x + y * y + 1e-6) ** 0.5
        normal[n, 0], normal[n, 1] = y / slope, x / slope
        # A grid cannot hold a radius under one pixel.
        curvature[n] = min(
            max((xx * y * y - 2 * x * y * xy + yy * x * x) / (slope * slope * slope), -1.0), 1.0
        )
    return normal, curvature


@numba.njit(cache=True)
def _zero_segments(phi: np.ndarray) -> np.ndarray:
    """Marching squares: going round a cell, each two crossings of its sides make one segment."""
    ends, count = np.empty((4 * phi.size, 2)), 0
    for i in range(phi.shape[0] - 1):
        for j in range(phi.shape[1] - 1):
            if (phi[i, j] < 0) == (phi[i + 1, j] < 0) == (phi[i, j + 1] < 0) == (phi[i + 1, j + 1] < 0):
                continue
            y0, x0 = i + 1, j
            for y1, x1 in ((i, j), (i, j + 1), (i + 1, j + 1), (i + 1, j)):
                if (phi[y0, x0] < 0) != (phi[y1, x1] < 0):
                    share = phi[y0, x0] / (phi[y0, x0] - phi[y1, x1])
                    ends[count, 0], ends[count, 1] = y0 + share * (y1 - y0), x0 + share * (x1 - x0)
                    count += 1
                y0, x0 = y1, x1
    return ends[:count].reshape(-1, 2, 2)


@numba.njit(cache=True)
def _distance_to(segments: np.ndarray, rows: int, columns: int, reach: float) -> np.ndarray:
    squared = np.full((rows, columns), reach * reach)
    for n in range(len(segments)):
        y0, x0, y1, x1 = segments[n, 0, 0], segments[n, 0, 1], segments[n, 1, 0], segments[n, 1, 1]
        dy, dx = y1 - y0, x1 - x0
        inverse = 1 / (dy * dy + dx * dx + 1e-18)
        for i in range(max(int(min(y0, y1) - reach + 1), 0), min(int(max(y0, y1) + reach + 1), rows)):
            for j in range(max(int(min(x0, x1) - reach + 1), 0), min(int(max(x0, x1) + reach + 1), columns)):
                along = min(max(((i - y0) * dy + (j - x0) * dx) * inverse, 0.0), 1.0)
                squared[i, j] = min(squared[i, j], (i - y0 - along * dy) ** 2 + (j - x0 - along * dx) ** 2)
    return np.sqrt(squared)
