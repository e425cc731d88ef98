"""An ellipse: its direct least-squares fit, its contour and its signed distance."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import EllipseModel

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
        """Fit (n, 2) points, five or more, by Fitzgibbon's direct least squares. The long axis is first."""
        points = finite_array("points", points).astype(float)
        if points.ndim != 2 or points.shape[1] != 2 or len(np.unique(points, axis=0)) < 5:
            raise ValueError("an ellipse needs five or more distinct (row, column) points")
        spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if spread[1] < 1e-6 * spread[0]:
            raise ValueError("the points are collinear, so no ellipse passes near them")
        model = EllipseModel.from_estimate(points)
        if not model:
            raise ValueError("no ellipse fits these points")
        (row, column), (first, second) = model.center.tolist(), model.axis_lengths.tolist()
        return cls((row, column), (first, second), float(model.theta))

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

    def distance_map(self, shape: tuple[int, ...]) -> np.ndarray:
        """The signed distance at every pixel of an image of this shape."""
        return self.distance(np.moveaxis(np.indices(shape), 0, -1))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
