"""The narrow-band level-set engine of Alessandrini 6.1 and 8.2, into which every energy plugs.

φ is negative inside (eq. 6.1). A *force* maps the current `Band` to the speed F at each of its pixels, and
the engine integrates ∂φ/∂τ = δ(φ) F. So F = -(∂E/∂φ) / δ, and a positive force shrinks the inside.
"""

import math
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
    """A smooth step. It replaces the arctangent of eq. 6.10, whose tails would reach beyond any band.

    Examples
    --------
    >>> heaviside(np.array([-2.0, 0, 2]))  # φ in pixels
    array([0. , 0.5, 1. ])
    """
    ramp = np.minimum(np.maximum(phi / WIDTH, -1), 1)
    return 0.5 + ramp * (0.75 - 0.25 * ramp * ramp)


def dirac(phi: np.ndarray) -> np.ndarray:
    """The derivative of `heaviside`, in 1/px.

    Examples
    --------
    >>> round(float(dirac(np.arange(-2, 2, 0.01)).sum() * 0.01), 3)
    1.0
    """
    return np.maximum(1 - (phi / WIDTH) ** 2, 0) * (0.75 / WIDTH)


class Band:
    """The pixels where δ(φ) > 0, with the geometry of φ at each.

    `index` holds their places in the flattened image, `pixels` the same as (rows, columns), and `points` as
    (n, 2). `normal` is ∇φ/|∇φ|, `curvature` its divergence κ, and `inside` the image H(-φ). `contour` holds
    points on the zero level just after a reinitialisation, when priors refit, and is None otherwise.
    """

    def __init__(self, phi: np.ndarray, contour: np.ndarray | None = None) -> None:
        self.phi, self.contour = phi, contour
        self.index = np.flatnonzero(np.abs(phi) < WIDTH)
        rows = self.index // phi.shape[1]
        self.pixels = rows, self.index - rows * phi.shape[1]
        geometry = np.empty((3, len(rows)))
        _geometry(np.ascontiguousarray(phi, float), *self.pixels, geometry)
        self.points, self.normal, self.curvature = np.array(self.pixels).T, geometry[:2].T, geometry[2]
        self.inside = (phi < 0).astype(float, order="C")
        self.inside.ravel()[self.index] = heaviside(-self.of(phi))

    def of(self, image: np.ndarray) -> np.ndarray:
        """An image's values on the band."""
        return image.take(self.index)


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
            speed = force(band) * dirac(band.of(phi)) * (WIDTH / 0.75)  # δ over its peak
            scale = time_step or MAX_MOVE / np.abs(speed).max(initial=1e-300)
            phi.ravel()[band.index] += (scale * speed).clip(-MAX_MOVE, MAX_MOVE)
        phi, contour = reinitialise(phi)
        # Look back over several cycles, so that flicker about a steady state does not count as motion.
        recent = states[-3:]
        near = np.flatnonzero(np.abs(phi) < 1)
        moved = np.abs(phi.take(near) - recent[0].take(near))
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

    Examples
    --------
    >>> phi, contour = reinitialise(np.tile(10 * (np.arange(6) - 1.5), (2, 1)))
    >>> phi[0], contour
    (array([-1.5, -0.5,  0.5,  1.5,  2.5,  3. ]), array([[0.5, 1.5]]))
    """
    inside = phi < 0
    corners = inside[:-1, :-1].view(np.uint8) + inside[:-1, 1:] + inside[1:, :-1] + inside[1:, 1:]
    cells = np.flatnonzero(corners & 3 != 0)  # those with corners on both sides
    ends = np.empty((4 * len(cells), 2))
    segments = ends[: _crossings(np.ascontiguousarray(phi, float), cells, ends)].reshape(-1, 2, 2)
    return _distance(segments, inside, REACH), (segments[:, 0] + segments[:, 1]) / 2


def signed_distance(contours: list[np.ndarray], inside: np.ndarray, *, reach: float = REACH) -> np.ndarray:
    """A level set with its zero on these closed (n, 2) contours, negative where the mask `inside` is true.

    It is the distance to them in pixels, out to `reach`.

    Examples
    --------
    >>> square = np.array([(0.5, 0.5), (0.5, 3.5), (3.5, 3.5), (3.5, 0.5)])
    >>> signed_distance([square], np.pad(np.ones((3, 3), bool), 1))[2]
    array([ 0.5, -0.5, -1.5, -0.5,  0.5])
    """
    segments = np.concatenate([np.stack([c, np.roll(c, 1, axis=0)], axis=1) for c in contours], dtype=float)
    return _distance(np.ascontiguousarray(segments), inside, reach)


def _distance(segments: np.ndarray, inside: np.ndarray, reach: float) -> np.ndarray:
    """The signed distance to (n, 2, 2) segments. Each is measured only in the box within `reach` of it."""
    first, second = segments[:, 0], segments[:, 1]
    corners = np.array([np.minimum(first, second) - reach + 1, np.maximum(first, second) + reach + 1])
    squared = np.full(inside.shape, float(reach) ** 2)
    _lower_to_segments(segments, corners.clip(0, inside.shape).astype(np.uint64), squared)
    distance = np.sqrt(squared, out=squared)
    return np.negative(distance, out=distance, where=inside)


# The kernels allocate nothing and call no function, not even `min`: each call would be compiled as well.
@numba.njit(cache=True, error_model="numpy")
def _geometry(phi: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Write the normal and the curvature at each pixel into the three rows of `out`."""
    for n in range(len(rows)):
        i, j = rows[n], columns[n]
        up, down = i - (i > 0), i + (i < phi.shape[0] - 1)
        left, right = j - (j > 0), j + (j < phi.shape[1] - 1)
        y, x = (phi[down, j] - phi[up, j]) / 2, (phi[i, right] - phi[i, left]) / 2
        yy, xx = phi[down, j] - 2 * phi[i, j] + phi[up, j], phi[i, right] - 2 * phi[i, j] + phi[i, left]
        xy = (phi[down, right] - phi[down, left] - phi[up, right] + phi[up, left]) / 4
        flatness = 1 / math.sqrt(x * x + y * y + 1e-6)
        curvature = (xx * y * y - 2 * x * y * xy + yy * x * x) * flatness * flatness * flatness
        out[0, n], out[1, n] = y * flatness, x * flatness
        # A grid cannot hold a radius under one pixel.
        out[2, n] = -1.0 if curvature < -1 else 1.0 if curvature > 1 else curvature


@numba.njit(cache=True, error_model="numpy")
def _crossings(phi: np.ndarray, cells: np.ndarray, ends: np.ndarray) -> int:
    """Marching squares: going round a cell, each two crossings of its sides are the `ends` of one segment."""
    count = 0
    for cell in cells:
        i, j = cell // (phi.shape[1] - 1), cell % (phi.shape[1] - 1)
        y0, x0 = i + 1, j
        for y1, x1 in ((i, j), (i, j + 1), (i + 1, j + 1), (i + 1, j)):
            if (phi[y0, x0] < 0) != (phi[y1, x1] < 0):
                share = phi[y0, x0] / (phi[y0, x0] - phi[y1, x1])
                ends[count, 0], ends[count, 1] = y0 + share * (y1 - y0), x0 + share * (x1 - x0)
                count += 1
            y0, x0 = y1, x1
    return count


@numba.njit(cache=True, error_model="numpy")
def _lower_to_segments(segments: np.ndarray, boxes: np.ndarray, squared: np.ndarray) -> None:
    """Lower each pixel of `squared` to its squared distance from any segment whose box holds it."""
    for n in range(len(segments)):
        y0, x0 = segments[n, 0, 0], segments[n, 0, 1]
        dy, dx = segments[n, 1, 0] - y0, segments[n, 1, 1] - x0
        inverse = 1 / (dy * dy + dx * dx + 1e-18)
        for i in range(boxes[0, n, 0], boxes[1, n, 0]):
            for j in range(boxes[0, n, 1], boxes[1, n, 1]):
                along = ((i - y0) * dy + (j - x0) * dx) * inverse
                along = 0.0 if along < 0 else 1.0 if along > 1 else along
                y, x = i - y0 - along * dy, j - x0 - along * dx
                squared[i, j] = y * y + x * x if y * y + x * x < squared[i, j] else squared[i, j]
