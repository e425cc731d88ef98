"""Chen's prior (Alessandrini appendix D): a mean of traced walls, free only to move, turn and scale."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from uslab.frame import check_choice, finite_array
from uslab.segmentation import ring
from uslab.segmentation.engine import signed_distance


@dataclass(frozen=True, eq=False)
class LearnedShape:
    """A mean wall, and the `pose` (μ, θ, T) that maps a point x of an image onto it as μ R (x - `pivot`) + T.

    `contours` is its endocardium and epicardium about the origin, (2, n, 2), and `aligned` the registered
    walls that it was averaged from. `distance` holds its signed distance, with the origin in the middle.
    """

    contours: np.ndarray = field(repr=False)
    aligned: np.ndarray = field(repr=False)
    distance: np.ndarray = field(repr=False)
    pose: np.ndarray = field(default_factory=lambda: np.array([1.0, 0, 0, 0]))
    pivot: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def transform(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) image points in the frame of the mean wall."""
        scale, angle = self.pose[:2]
        cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
        return (points - self.pivot) @ np.array([[cosine, sine], [-sine, cosine]]) + self.pose[2:]

    def psi(self, points: np.ndarray) -> np.ndarray:
        """The signed distance of (..., 2) image points from the posed wall, in the image's pixels."""
        return self._look_up(self.transform(points)) / self.pose[0]

    def linearise(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ψ(μRx + T) at (n, 2) points, and its (n, 4) derivatives in the pose: eq. D.3 to D.5.

        Eq. D.3 is printed with x for Rx, which holds only at θ = 0.
        """
        moved, nudge = self.transform(points), 1e-5
        psi, *ahead = self._look_up(moved + nudge * np.array([[[0, 0]], [[1, 0]], [[0, 1]]]))
        (dy, dx), (y, x) = (ahead - psi) / nudge, (moved - self.pose[2:]).T
        return psi, np.column_stack([(dy * y + dx * x) / self.pose[0], dx * y - dy * x, dy, dx])

    def refit(self, points: np.ndarray) -> "LearnedShape":
        """One Gauss-Newton step of the pose, damped because a round wall barely fixes its angle."""
        psi, jacobian = self.linearise(points)
        damping = 1e-2 * len(points) * np.diag([self.radius**2, self.radius**2, 1, 1])
        step = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ psi)
        return replace(self, pose=self.pose - step)

    def placed_on(self, epicardium: np.ndarray) -> "LearnedShape":
        """A first pose: upright, with the centre and size of this (n, 2) contour."""
        center, radius = _center_and_radius(epicardium)
        return replace(self, pose=np.array([self.radius / radius, 0, 0, 0]), pivot=center)

    @property
    def radius(self) -> float:
        """The mean radius of the mean epicardium."""
        return float(np.hypot(*self.contours[1].T).mean())

    def _look_up(self, points: np.ndarray) -> np.ndarray:
        where = np.moveaxis(points, -1, 0) + len(self.distance) // 2
        return ndimage.map_coordinates(self.distance, where, order=1, mode="nearest")


@dataclass(frozen=True, eq=False)
class Registration:
    """The posed `shape`. `history` is the root mean square of Ψ before each step."""

    shape: LearnedShape
    converged: bool
    history: np.ndarray = field(repr=False)


def register(
    shape: LearnedShape,
    points: np.ndarray,
    *,
    method: str = "gauss-newton",
    tolerance: float = 1e-3,
    max_steps: int = 20_000,
) -> Registration:
    """Pose `shape` on (n, 2) points, until a Gauss-Newton step would cut mean Ψ² by under `tolerance`.

    ``"descent"`` is the thesis's gradient flow. Its one time step has to be short enough for the scale, which
    moves the contour a whole radius, so the shift takes thousands of them.

    Examples
    --------
    >>> shape = learn_shape([(12 * ring.OUTWARD, 20 * ring.OUTWARD)])
    >>> wall = 50 + np.vstack([18 * ring.OUTWARD, 30 * ring.OUTWARD])
    >>> posed = register(shape.placed_on(52 + 28 * ring.OUTWARD), wall).shape
    >>> round(float(1 / posed.pose[0]), 1)  # the wall's size over the shape's
    1.5
    """
    check_choice("method", method, ("gauss-newton", "descent"))
    history: list[float] = []
    points, converged = finite_array("points", points), False
    while len(history) < max_steps and not converged:
        for _ in range(50 if method == "descent" else 1):
            psi, jacobian = shape.linearise(points)
            history.append(np.sqrt(np.mean(psi**2)))
            if method == "descent":
                shape = replace(shape, pose=shape.pose - jacobian.T @ psi / np.sum(jacobian**2))
        better = shape.refit(points)
        converged = bool(history[-1] ** 2 - np.mean(better.linearise(points)[0] ** 2) < tolerance)
        if method == "gauss-newton" and not converged:
            shape = better
    return Registration(shape, converged, np.array(history))


def learn_shape(walls: Iterable[tuple[np.ndarray, np.ndarray]]) -> LearnedShape:
    """Register (endocardium, epicardium) pairs of (n, 2) contours on each other and average them (8.5.2).

    Examples
    --------
    >>> circle = ring.OUTWARD
    >>> shape = learn_shape([(6 * circle, 10 * circle), (50 + 18 * circle, 50 + 30 * circle)])
    >>> np.hypot(*shape.contours.T).mean(axis=0).round()
    array([12., 20.])
    """
    pairs = [[finite_array("a contour", contour) for contour in wall] for wall in walls]
    if not pairs or any(len(pair) != 2 or any(c.shape[1:] != (2,) for c in pair) for pair in pairs):
        raise ValueError(
            "a shape is learned from one or more (endocardium, epicardium) pairs of (n, 2) contours"
        )
    centers, radii = zip(*(_center_and_radius(pair[1]) for pair in pairs), strict=True)
    resampled = np.array([_resample(pair, center) for pair, center in zip(pairs, centers, strict=True)])
    walls = resampled * (np.mean(radii) / np.array(radii))[:, None, None, None]
    shape = _average(walls)
    for _ in range(2):
        posed = [register(shape, wall.reshape(-1, 2)).shape.transform(wall) for wall in walls]
        shape = _average(np.array([_resample(wall, np.zeros(2)) for wall in posed]))
    return shape


def _center_and_radius(contour: np.ndarray) -> tuple[np.ndarray, float]:
    center = ring.middle(contour)
    return center, float(ring.radii_about(center, contour).mean())


def _resample(wall: Iterable[np.ndarray], center: np.ndarray) -> np.ndarray:
    """Both contours on the same rays from `center`, the new origin, so that walls can be averaged."""
    return ring.contours(np.zeros(2), np.array([ring.radii_about(center, contour) for contour in wall]))


def _average(aligned: np.ndarray) -> LearnedShape:
    mean = aligned.mean(axis=0)
    half = int(1.5 * np.abs(mean).max()) + 1
    inner, outer = mean + half
    inside = ring.fill(outer, (2 * half + 1,) * 2) & ~ring.fill(inner, (2 * half + 1,) * 2)
    return LearnedShape(mean, aligned, signed_distance([inner, outer], inside, reach=half))
