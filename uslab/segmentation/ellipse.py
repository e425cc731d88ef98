"""An ellipse: its direct least-squares fit, its contour and its signed distance."""

from dataclasses import dataclass

import numpy as np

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
        points = finite_array("points", points).astype(float)
        if points.ndim != 2 or points.shape[1] != 2 or len(np.unique(points @ (1, 1j))) < 5:
            raise ValueError("an ellipse needs five or more distinct (row, column) points")
        mean = points.mean(axis=0)
        scale = np.abs(points - mean).max()
        y, x = (points - mean).T / scale
        design = np.array([y * y, x * y, x * x, y, x, np.ones(len(x))])
        scatter = design @ design.T
        if np.linalg.det(scatter[3:5, 3:5]) < 1e-12 * len(x) ** 2:
            raise ValueError("the points are collinear, so no ellipse passes near them")
        # Eliminate the linear terms, which leaves a 3 by 3 eigenproblem under the constraint 4ac - b² = 1.
        linear = -np.linalg.solve(scatter[3:, 3:], scatter[3:, :3])
        reduced = scatter[:3, :3] + scatter[:3, 3:] @ linear
        vectors = np.linalg.eig(reduced[::-1] * [[0.5], [-1], [0.5]])[1].real
        conic = vectors[:, np.argmax(4 * vectors[0] * vectors[2] - vectors[1] ** 2)]
        conic = conic * np.copysign(1, conic[0])
        (a, b, c), (d, e, f) = conic.tolist(), (linear @ conic).tolist()
        if 4 * a * c - b * b < 1e-12:
            raise ValueError("no ellipse fits these points")
        center = np.array([b * e - 2 * c * d, b * d - 2 * a * e]) / (4 * a * c - b * b)
        depth, spread = -f - (d * center[0] + e * center[1]) / 2, np.hypot(a - c, b)
        long, short = (scale * np.sqrt(2 * depth / np.array([a + c - spread, a + c + spread]))).tolist()
        row, column = (mean + scale * center).tolist()
        return cls((row, column), (long, short), float(np.arctan2(-b, c - a) / 2 % np.pi))

    @property
    def rotation(self) -> np.ndarray:
        """The (2, 2) matrix whose rows are the directions of the axes."""
        cosine, sine = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cosine, sine], [-sine, cosine]])

    def contour(self, count: int = 128) -> np.ndarray:
        """(count, 2) points around the ellipse. The first is not repeated at the end."""
        turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return self.center + (np.column_stack([np.cos(turn), np.sin(turn)]) * self.axes) @ self.rotation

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
        (long, short), cosine, sine = self.axes, np.cos(self.angle), np.sin(self.angle)
        y, x = points[..., 0] - self.center[0], points[..., 1] - self.center[1]
        along, across = (
            (y * cosine + x * sine) ** 2 * (short / long),
            (x * cosine - y * sine) ** 2 * (long / short),
        )
        return (along + across - long * short) / 2, np.sqrt(along * (short / long) + across * (long / short))

    def distance_map(self, shape: tuple[int, ...]) -> np.ndarray:
        """The signed distance at every pixel of an image of this shape."""
        return self.distance(np.moveaxis(np.indices(shape), 0, -1))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
