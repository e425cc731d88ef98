"""Forces that know the wall's shape and not the image (Alessandrini 8.1.2 and 8.1.3)."""

from typing import Protocol, Self

import numpy as np

from uslab.segmentation.discs import disc_sums
from uslab.segmentation.engine import Band, dirac


class Shape(Protocol):
    """What a prior needs of a shape: an `annulus.Annulus`, or Chen's `learned.LearnedShape`."""

    def psi(self, points: np.ndarray) -> np.ndarray:
        """The signed distance Ψ at (..., 2) points, negative in the wall."""

    def refit(self, points: np.ndarray) -> Self:
        """The shape moved closer to (n, 2) contour points."""


class ShapeForce:
    """g of eq. 8.12, which shortens the contour in the metric Ψ² and so draws it to the shape.

    `shape` is refitted to the contour once a cycle: the two-step scheme of eq. 6.23 and 6.24.
    """

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def __call__(self, band: Band) -> np.ndarray:
        if band.contour is not None:
            self.shape = self.shape.refit(band.contour)
        nudge, here = 1e-4, band.points.T
        psi, ahead = self.shape.psi(np.concatenate([here, here + nudge * band.normal.T], axis=1).T).reshape(
            2, -1
        )
        return 2 * psi * (ahead - psi) / nudge + psi**2 * band.curvature


def collision_force(
    band: Band, radius: float, *, printed: bool = False, allowance: float = 0.15
) -> np.ndarray:
    """Thicken the wall where it fills too little of a disc of `radius` pixels on its border.

    As `printed` this is h of eq. 8.20, half the derivative of (A_in - A_out)². It also pushes every convex
    border outwards, as curvature flow run backwards would. The repair acts only where the imbalance
    (A_in - A_out) / (A_in + A_out) is more than `allowance` below that of a straight, thick wall.
    """
    features = np.array([2 * band.inside - 1, dirac(band.phi) if printed else np.ones(band.phi.shape)])
    excess, total = disc_sums(np.ones(band.phi.shape), features, band.points, radius)
    if printed:
        return 2 * total * excess
    straight = -4 / np.pi * band.of(band.phi) / radius  # The disc is centred off the border by φ.
    return np.minimum(excess / total - straight + allowance, 0)
