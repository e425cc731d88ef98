"""An ellipse: its direct least-squares fit, its contour and its signed distance."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from uslab.frame import finite_array


@dataclass(frozen=True)
class Ellipse:
    """An ellipse in (row, column) pixels.

    `axes` are the two semi-axes. The first points along ``(cos(angle), sin(angle))``.

    Examples
    --------
    >>> fitted = Ellipse.fit(Ellipse((20, 30), (12, 8), 0.4).contour(5))
    >>> np.round(fitted.center, 6), np.round(fitted.axes, 6)
    (array([20., 30.]), array([12.,  8.]))
    """

    center: tuple[float, float]
    axes: tuple[float, float]
    angle: float = 0.0

    @classmethod
    def fit(cls, points: np.ndarray) -> "Ellipse":
        """Fit (n, 2) points, five or more, by Fitzgibbon's direct least squares. The long axis is first.

        ``skimage.measure.EllipseModel`` gives the same, but in 0.26 it raises TypeError on some sets of five.
        """
        points = finite_array("points", points)
        if points.ndim != 2 or points.shape[1] != 2 or not _five_distinct(points):
            raise ValueError("an ellipse needs five or more distinct (row, column) points")
        offsets = np.array(points.T, float, order="C")
        mean = offsets.sum(axis=1) / len(points)
        offsets -= mean[:, None]
        scale = float(np.abs(offsets).max())
        y, x = offsets / scale
        design = np.array([y * y, x * y, x * x, y, x, np.ones(len(x))])
        scatter = design @ design.T
        if scatter[3, 3] * scatter[4, 4] - scatter[3, 4] ** 2 < 1e-12 * len(x) ** 2:
            raise ValueError("the points are collinear, so no ellipse passes near them")
        # Eliminate the linear terms, which leaves a 3 by 3 eigenproblem under the constraint 4ac - b² = 1.
        # LAPACK is called directly because at this size numpy.linalg's checks cost more than the work.
        linear = -lapack.dgesv(scatter[3:, 3:], scatter[3:, :3])[2]
        reduced = scatter[:3, :3] + scatter[:3, 3:] @ linear
        vectors = lapack.dgeev(reduced[::-1] * [[0.5], [-1], [0.5]], compute_vl=False)[3].T.tolist()
        conic = max(vectors, key=lambda abc: 4 * abc[0] * abc[2] - abc[1] ** 2)
        a, b, c = conic if conic[0] > 0 else (-value for value in conic)
        d, e, f = (linear @ (a, b, c)).tolist()
        if (determinant := 4 * a * c - b * b) < 1e-12:
            raise ValueError("no ellipse fits these points")
        row, column = (b * e - 2 * c * d) / determinant, (b * d - 2 * a * e) / determinant
        depth, spread = -f - (d * row + e * column) / 2, math.hypot(a - c, b)
        long, short = (scale * math.sqrt(2 * depth / (a + c + side * spread)) for side in (-1, 1))
        center = float(mean[0] + scale * row), float(mean[1] + scale * column)
        return cls(center, (long, short), math.atan2(-b, c - a) / 2 % math.pi)

    @property
    def rotation(self) -> np.ndarray:
        """The (2, 2) matrix whose rows are the directions of the axes."""
        cosine, sine = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cosine, sine], [-sine, cosine]])

    def contour(self, count: int = 128) -> np.ndarray:
        """(count, 2) points around the ellipse. The first is not repeated at the end."""
        turn = np.arange(count) * (2 * np.pi / count)
        return self.center + np.array([np.cos(turn), np.sin(turn)]).T * self.axes @ self.rotation

    def distance(self, points: np.ndarray) -> np.ndarray:
        """The Euclidean distance from (..., 2) points to the contour, negative inside."""
        local = np.abs((np.asarray(points, float) - self.center) @ self.rotation.T)
        axes = np.array(self.axes, float)
        evolute = (axes[0] ** 2 - axes[1] ** 2) / axes * (1, -1)
        direction = np.full(local.shape, np.sqrt(0.5))
        # Move the foot point to where the circle of curvature there is nearest to the query.
        for _ in range(5):
            pivot = evolute * direction * direction * direction
            reach = _length(axes * direction - pivot) / np.maximum(_length(local - pivot), 1e-12)
            direction = np.clip((pivot + (local - pivot) * reach[..., None]) / axes, 1e-12, 1)
            direction /= _length(direction)[..., None]
        return np.copysign(_length(local - axes * direction), _length(local / axes) - 1)

    def algebraic(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conic of eq. 8.10 at (..., 2) points, at Fitzgibbon's scale, and its gradient's length."""
        (long, short), turn = self.axes, self.rotation
        local = turn @ points.reshape(-1, 2).T
        local -= (turn @ self.center)[:, None]
        weights = np.array([short / long, long / short])
        value, slope = (np.array([weights / 2, weights**2]) @ (local * local)).reshape(2, *points.shape[:-1])
        return value - long * short / 2, np.sqrt(slope)

    def distance_map(self, shape: tuple[int, ...]) -> np.ndarray:
        """The signed distance at every pixel of an image of this shape."""
        return self.distance(np.moveaxis(np.indices(shape), 0, -1))


def _five_distinct(points: np.ndarray) -> bool:
    """The first five nearly always are, which spares a search of the rest."""
    return any(len(set(map(tuple, some.tolist()))) >= 5 for some in (points[:5], points))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
