"""The annular prior and the collision term: forces that know the wall's shape (Alessandrini 8.1.2, 8.1.3)."""

from dataclasses import dataclass

import numpy as np

from uslab.segmentation.discs import disc_sums
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.engine import Band, dirac
from uslab.segmentation.learned import LearnedShape

_ALLOWANCE = 0.15  # the imbalance that the repaired collision term lets pass


@dataclass(frozen=True)
class Annulus:
    """The region between two ellipses.

    As `printed`, the distance to an ellipse is the algebraic one of eq. 8.10, which grows with the ellipse's
    size. Otherwise it is divided by its own gradient, which makes it pixels to first order.
    """

    inner: Ellipse
    outer: Ellipse
    printed: bool = False

    def distances(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far (..., 2) points lie inside the inner ellipse and outside the outer."""
        inner, inner_slope = self.inner.algebraic(points)
        outer, outer_slope = self.outer.algebraic(points)
        if self.printed:
            return -inner, outer
        return -inner / (inner_slope + 1e-9), outer / (outer_slope + 1e-9)

    def psi(self, points: np.ndarray) -> np.ndarray:
        """Ψ of eq. 8.9 at (..., 2) points: zero on both ellipses and negative between them."""
        return np.maximum(*self.distances(points))

    def refit(self, points: np.ndarray) -> "Annulus":
        """One pass of Table 8.1: share out the points by eq. 8.15, and fit an ellipse to each share."""
        on_inner = np.greater(*self.distances(points))
        return Annulus(_fit(points[on_inner], self.inner), _fit(points[~on_inner], self.outer), self.printed)


@dataclass(frozen=True, eq=False)
class AnnulusFit:
    """The fitted `annulus`. `history` is J of eq. 8.14 at the start and after each pass."""

    annulus: Annulus
    converged: bool
    history: np.ndarray


def fit_annulus(
    points: np.ndarray, start: Annulus | None = None, *, tolerance: float = 1e-2, max_passes: int = 50
) -> AnnulusFit:
    """Fit two ellipses to (n, 2) unlabelled points by Table 8.1, until J changes by under `tolerance`.

    Without a `start`, both ellipses begin as the one that fits all the points.

    Examples
    --------
    >>> points = np.vstack([Ellipse((0, 0), axes).contour(40) for axes in [(10, 8), (16, 14)]])
    >>> np.round(fit_annulus(points).annulus.inner.axes, 6)
    array([10.,  8.])
    """
    single = Ellipse.fit(points)
    points, annulus = np.asarray(points, float), start or Annulus(single, single)
    history, converged = [np.sum(annulus.psi(points) ** 2)], False
    while len(history) <= max_passes and not converged:
        annulus = annulus.refit(points)
        history.append(np.sum(annulus.psi(points) ** 2))
        converged = bool(abs(history[-1] - history[-2]) <= tolerance * history[-2] + 1e-12)
    return AnnulusFit(annulus, converged, np.array(history))


def _fit(points: np.ndarray, previous: Ellipse) -> Ellipse:
    """An ellipse that is left with too few points stays where it was."""
    try:
        return Ellipse.fit(points)
    except ValueError:
        return previous


class ShapeForce:
    """g of eq. 8.12, which shortens the contour in the metric Ψ² and so draws it to the shape.

    `shape` is refitted to the contour once a cycle: the two-step scheme of eq. 6.23 and 6.24.
    """

    def __init__(self, shape: Annulus | LearnedShape) -> None:
        self.shape = shape

    def __call__(self, band: Band) -> np.ndarray:
        if band.contour is not None:
            self.shape = self.shape.refit(band.contour)
        # Ψ on the band and a little way along the normal, in one call, gives ∇Ψ · n.
        nudge, here = 1e-4, band.points.T
        psi, ahead = self.shape.psi(np.hstack([here, here + nudge * band.normal.T]).T).reshape(2, -1)
        return 2 * psi * (ahead - psi) / nudge + psi**2 * band.curvature


def collision_force(band: Band, radius: float, *, printed: bool = False) -> np.ndarray:
    """Thicken the wall where it fills too little of a disc of `radius` pixels on its border.

    As `printed` this is h of eq. 8.20, half the derivative of (A_in - A_out)². It also pushes every convex
    border outwards, as curvature flow run backwards would. The repair acts only where the imbalance
    (A_in - A_out) / (A_in + A_out) is well below that of a straight, thick wall.
    """
    features = np.array([2 * band.inside - 1, dirac(band.phi) if printed else np.ones(band.phi.shape)])
    excess, total = disc_sums(np.ones(band.phi.shape), features, band.points, radius)
    if printed:
        return 2 * total * excess
    straight = -4 / np.pi * band.of(band.phi) / radius  # The disc is centred off the border by φ.
    return np.minimum(excess / total - straight + _ALLOWANCE, 0)
