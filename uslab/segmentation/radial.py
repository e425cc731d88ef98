"""The radial method: both borders as smooth functions of angle, inferred from the clicks and the image.

The two radii on 64 rays are a Gaussian process, a short Fourier series that favours a round wall of even
thickness. Clicks are noisy measurements of it. Each ray adds a likelihood for each border, folded in by
Gauss-Newton steps. Searching along rays goes back to Dias and Leitão (Alessandrini 7.4); the rest is ours.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.linalg import lapack

from uslab.segmentation import ring
from uslab.segmentation.evidence import Settings, border_scores, clarity
from uslab.segmentation.ring import ANGLES, RAYS, THINNEST

# Lengths here are fractions of the epicardium's radius.
_OFFSETS = np.linspace(-0.6, 0.55, 52)  # the samples on a ray, from the middle of the wall
_BLUR = 0.019
_ROUGHNESS = 0.015  # of a border about its Fourier series
_SETTLED = 0.015  # a pass that moves the borders less than this is the last
_ORDERS = np.arange(1, 7)
_FALL = (2 / _ORDERS[1:]) ** 1.7
# Prior deviations of orders 0 to 6: of both borders together, the endocardium alone, the epicardium alone.
_SPECTRA = np.array([[0.3, 0.3, *0.033 * _FALL], [0.18, 0.035, *0.009 * _FALL], [0, 0, *0.024 * _FALL]])
_PASSES, _STEPS = 4, 2
_APEX_TO_BASE = (9, 23)  # px of radius, over which `apex_shift` gives way to `shift`
_TRACING = 0.5  # px: nobody can place a border more finely


@dataclass(frozen=True, eq=False)
class RadialWall:
    """(2, RAYS) radii about `center` and their standard deviations, in pixels, endocardium first.

    `trust` is the image's share of the answer, 0 to 1. `history` holds each pass's mean move in pixels.
    """

    center: np.ndarray
    radii: np.ndarray
    deviation: np.ndarray
    trust: float
    history: np.ndarray
    converged: bool


class _Shape:
    """The Gaussian belief about the radii, given points that lie on the borders named by `sides`."""

    def __init__(
        self, center: np.ndarray, mean: np.ndarray, points: np.ndarray, sides: list[int], error: float
    ):
        self.mean, self.size = mean[:, None], mean[1]
        rows, columns = (points - center).T
        misses = np.hypot(rows, columns) - mean[sides]
        # Points far from a circle show an elongated ventricle, so let the even orders follow them.
        oval = np.sqrt(max(misses[:5].var() - error**2, 0)) / self.size
        spectra = _SPECTRA.copy()
        spectra[0, [2, 4]] = np.maximum(spectra[0, [2, 4]], [oval, 2 * oval**2])
        modes = self.size * _modes(np.append(ANGLES, np.arctan2(columns, rows)), spectra)
        self.modes = modes[:, :RAYS].reshape(2 * RAYS, -1)
        clicked = modes[sides, RAYS + np.arange(len(points))] / error
        self.precision = np.eye(clicked.shape[1]) + clicked.T @ clicked
        self.pull = clicked.T @ misses / error

    def given(self, weights: np.ndarray, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The radii and their variances, once each has gained a precision and a pull away from the mean."""
        precision = self.precision + self.modes.T @ (weights.reshape(-1, 1) * self.modes)
        whiten = lapack.dtrtri(lapack.dpotrf(precision, lower=True)[0], lower=True)[0]
        root = self.modes @ whiten.T
        radii = self.mean + (root @ (whiten @ (self.pull + pulls.ravel() @ self.modes))).reshape(2, RAYS)
        return ring.apart(radii), (root**2).sum(axis=1).reshape(2, RAYS)


def search_wall(
    image: np.ndarray, points: np.ndarray, settings: Settings, *, click_error: float = 1.5
) -> RadialWall:
    """Find the wall from six clicks whose standard deviation, along each axis, is `click_error` px."""
    if not 0.01 <= click_error < np.inf:
        raise ValueError(f"click_error is a standard deviation of at least 0.01 px, not {click_error}")
    center, size = ring.fit_circle(points[:5])
    size = max(size, 2 * THINNEST)
    mean = size * np.array([1 - settings.thickness, 1])
    return _infer(image, center, _Shape(center, mean, points, [1, 1, 1, 1, 1, 0], click_error), settings)


def search_around(image: np.ndarray, center: np.ndarray, radii: np.ndarray, settings: Settings) -> RadialWall:
    """Find the wall near two circles, of which only the inner has been measured."""
    # The first search corrects the guess of the heart's size, which sets the scale of the second.
    for _ in range(2):
        points = center + radii[0] * ring.directions(2 * np.pi * np.arange(5) / 5)
        wall = _infer(image, center, _Shape(center, radii, points, [0] * 5, 0.1 * radii[1]), settings)
        inner, outer = map(ring.fit_circle, ring.contours(wall.center, wall.radii))
        center = np.clip(inner[0], 0, np.subtract(image.shape, 1))
        radii = np.array([inner[1], max(outer[1] + 1, inner[1] + 4)])
    return wall


def _infer(image: np.ndarray, center: np.ndarray, shape: _Shape, settings: Settings) -> RadialWall:
    radii, variance = clicked, clicked_variance = shape.given(np.zeros((2, RAYS)), np.zeros((2, RAYS)))
    corner, end = np.maximum(center + 1.6 * radii.max() * np.array([[-1], [1]]), 0).astype(int)
    patch = image[corner[0] : end[0], corner[1] : end[1]] ** settings.gamma
    patch = ndimage.gaussian_filter(patch, _BLUR * shape.size, truncate=2.5)
    apical = np.interp(shape.size, _APEX_TO_BASE, (1, 0))
    shift = np.dot([apical, 1 - apical], [settings.apex_shift, settings.shift]).reshape(2, 1, 1)
    share = np.reshape(settings.rays, (2, 1))
    gap = int(np.ceil(max(THINNEST / shape.size, 0.1) / (_OFFSETS[1] - _OFFSETS[0])))
    moves = []
    for _ in range(_PASSES):
        before = radii
        grid = radii.mean(axis=0)[:, None] + shape.size * _OFFSETS
        scores = border_scores(
            ring.sample_rays(patch, center - corner, np.maximum(grid, 0)), grid, radii, settings
        )
        for _ in range(_STEPS):
            window = variance + (_ROUGHNESS * shape.size) ** 2
            gradient, curvature = share * _derivatives(scores, grid + shift - radii[..., None], window, gap)
            radii, variance = shape.given(curvature, gradient + curvature * (radii - shape.mean))
        moves.append(np.abs(radii - before).mean())
        if moves[-1] < _SETTLED * shape.size:
            break

    # A search always finds something. Believe it as far as the endocardium that it found is a clear step.
    across = shape.size * np.linspace(0.02, 0.12, 4)
    through = (radii[1] - radii[0])[:, None] * np.linspace(0.2, 0.8, 8)
    found = clarity(
        *(
            ring.sample_rays(patch, center - corner, radii[0, :, None] + to)
            for to in (-across, across, through)
        )
    )
    trust = float(np.interp(found, settings.clarity, (0, 1)))
    variance = trust * variance + (1 - trust) * (clicked_variance + trust * (radii - clicked) ** 2)
    deviation = np.sqrt(variance + (_ROUGHNESS * shape.size) ** 2 + _TRACING**2)
    converged = bool(trust * moves[-1] < _SETTLED * shape.size)
    return RadialWall(
        center, clicked + trust * (radii - clicked), deviation, trust, np.array(moves), converged
    )


def _derivatives(scores: np.ndarray, moves: np.ndarray, window: np.ndarray, gap: int) -> np.ndarray:
    """The gradient and curvature of each border's log-likelihood, blurred by a Gaussian of variance `window`.

    The window is what we do not yet know of the radius, so early steps see far and late ones see finely.
    """
    exponent = scores - moves**2 / (2 * window[..., None])
    odds = np.exp(np.maximum(exponent - exponent.max(axis=-1, keepdims=True), -60))
    chance = np.zeros_like(odds)
    # The epicardium lies at least `gap` samples beyond the endocardium.
    chance[0, :, :-gap] = odds[0, :, :-gap] * np.cumsum(odds[1, :, ::-1], axis=1)[:, ::-1][:, gap:]
    chance[1, :, gap:] = odds[1, :, gap:] * np.cumsum(odds[0], axis=1)[:, :-gap]
    total = chance.sum(axis=-1)
    mean = np.vecdot(chance, moves) / total
    spread = np.vecdot(chance * moves, moves) / total - mean**2
    # The squared gradient damps the step of a ray that asks for a long one.
    return np.stack([mean / window, (np.maximum(window - spread, 0) + mean**2 / 2) / window**2])


def _modes(angles: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(2, angles, modes): how each independent standard normal variable moves each border."""
    phase = np.outer(angles, _ORDERS)
    waves = np.hstack([np.ones((len(angles), 1)), np.cos(phase), np.sin(phase)])
    both, inner, outer = waves * np.hstack([spectra, spectra[:, 1:]])[:, None]
    return np.stack([np.hstack([both, inner, 0 * outer]), np.hstack([both, 0 * inner, outer])])
