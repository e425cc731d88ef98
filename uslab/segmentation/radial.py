"""The radial method: both borders as smooth functions of angle, inferred from the clicks and the image.

The two radii on 64 rays are a Gaussian process, a short Fourier series that favours a round wall of even
thickness. Clicks are noisy measurements of it. Each ray adds a likelihood for each border, folded in by
Gauss-Newton steps. Searching along rays goes back to Dias and Leitão (Alessandrini 7.4); the rest is ours.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from uslab.segmentation import ring
from uslab.segmentation.evidence import Settings, border_scores, clarity, smoothed_patch
from uslab.segmentation.ring import ANGLES, RAYS, THINNEST

# Lengths here are fractions of the epicardium's radius.
_OFFSETS = np.linspace(-0.6, 0.55, 52)  # the samples on a ray, from the middle of the wall
_BLUR = 0.019  # of the image
_SPAN = 1.5  # the patch that the rays may read, over the largest radius
_ROUGHNESS = 0.015  # of a border about its Fourier series
_SETTLED = 0.015  # a pass that moves the borders less than this is the last
_FALL = (2 / np.arange(2, 7)) ** 1.7
# Prior deviations of orders 0 to 6: of both borders together, the endocardium alone, the epicardium alone.
_SPECTRA = np.array([[0.3, 0.3, *0.033 * _FALL], [0.18, 0.035, *0.009 * _FALL], [0, 0, *0.024 * _FALL]])
_PASSES, _STEPS = 4, 2  # samplings of the image, and Gauss-Newton steps on each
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
    """The Gaussian belief about the radii, given points on the endocardium (`sides` 0) or epicardium (1).

    The radii are `mean` + `modes` z, where z has this `precision` and the mean `precision`⁻¹ `pull`.
    """

    def __init__(
        self, center: np.ndarray, mean: np.ndarray, points: np.ndarray, sides: list[int], error: float
    ):
        self.mean, self.size = mean[:, None], mean[1]
        distances, angles = ring.polar(center, points)
        misses = distances - mean[sides]
        # Points far from a circle show an elongated ventricle, so let the even orders follow them.
        oval = np.sqrt(max(misses[:5].var() - error**2, 0)) / self.size
        spectra = _SPECTRA.copy()
        spectra[0, [2, 4]] = np.maximum(spectra[0, [2, 4]], [oval, 2 * oval**2])
        modes = _modes(np.concatenate([ANGLES, angles]), self.size * spectra)
        self.modes = modes[:, :RAYS].reshape(2 * RAYS, -1)
        clicked = modes[sides, RAYS + np.arange(len(points))] / error
        self.precision = np.eye(clicked.shape[1]) + clicked.T @ clicked
        self.pull = clicked.T @ misses / error

    def given(self, weights: np.ndarray, pulls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The radii and their variances, once each has gained a precision and a pull away from the mean."""
        precision = self.precision + (self.modes.T * weights.ravel()) @ self.modes
        # The inverse of the Cholesky factor, from LAPACK itself: numpy.linalg takes several times as long.
        whiten = lapack.dtrtri(lapack.dpotrf(precision, lower=True)[0], lower=True)[0]
        root = self.modes @ whiten.T
        radii = self.mean + (root @ (whiten @ (self.pull + pulls.ravel() @ self.modes))).reshape(2, RAYS)
        return ring.apart(radii), np.vecdot(root, root).reshape(2, RAYS)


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
    points = center + radii[0] * ring.directions(2 * np.pi * np.arange(5) / 5)
    return _infer(image, center, _Shape(center, radii, points, [0] * 5, 0.1 * radii[1]), settings)


def _infer(image: np.ndarray, center: np.ndarray, shape: _Shape, settings: Settings) -> RadialWall:
    radii, variance = clicked, clicked_variance = shape.given(np.zeros((2, RAYS)), np.zeros((2, RAYS)))
    patch, origin = smoothed_patch(image, center, _SPAN * radii.max(), settings.gamma, _BLUR * shape.size)
    apical = np.interp(shape.size, _APEX_TO_BASE, (1, 0))
    shift = (apical * np.array(settings.apex_shift) + (1 - apical) * np.array(settings.shift))[:, None]
    share = np.array(settings.rays)[:, None]
    # Which samples of the endocardium (rows) and of the epicardium (columns) leave room for a wall.
    gap = int(np.ceil(max(THINNEST / shape.size, 0.1) / (_OFFSETS[1] - _OFFSETS[0])))
    allowed = (np.arange(len(_OFFSETS))[:, None] + gap <= np.arange(len(_OFFSETS))).astype(np.float32)
    offsets, moves = (shape.size * _OFFSETS).astype(np.float32), []
    for _ in range(_PASSES):
        before, middle = radii, (radii[0] + radii[1]) / 2
        grid = middle[:, None] + offsets
        profiles = ring.sample_rays(patch, origin, np.maximum(grid, 0))
        depth = 0.5 + offsets / (radii[1] - radii[0]).astype(np.float32)[:, None]
        pool = grid <= np.maximum(0.85 * radii[0], grid[:, 0])[:, None]
        scores = border_scores(profiles, depth, pool, settings)
        for _ in range(_STEPS):
            window = variance + (_ROUGHNESS * shape.size) ** 2
            now = radii - middle - shift
            gradient, curvature = share * _derivatives(scores, offsets, now, window, allowed)
            radii, variance = shape.given(curvature, gradient + curvature * (radii - shape.mean))
        moves.append(np.abs(radii - before).mean())
        if moves[-1] < _SETTLED * shape.size:
            break

    # A search always finds something. Believe it as far as the endocardium that it found is a clear step.
    found = clarity(patch, origin, radii, shape.size)
    trust = float(np.interp(found, settings.clarity, (0, 1)))
    variance = trust * variance + (1 - trust) * (clicked_variance + trust * (radii - clicked) ** 2)
    deviation = np.sqrt(variance + (_ROUGHNESS * shape.size) ** 2 + _TRACING**2)
    converged = bool(trust * moves[-1] < _SETTLED * shape.size)
    return RadialWall(
        center, clicked + trust * (radii - clicked), deviation, trust, np.array(moves), converged
    )


def _derivatives(
    scores: np.ndarray, offsets: np.ndarray, now: np.ndarray, window: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """The gradient and curvature of each border's log-likelihood, blurred by a Gaussian of variance `window`.

    `scores` lie at `offsets` along each ray, and the borders are `now` at (2, RAYS) such offsets. The window
    is what we do not yet know of the radius, so early steps see far and late ones see finely.
    """
    moves = offsets - now.astype(np.float32)[..., None]
    exponent = scores - moves * moves * (0.5 / window).astype(np.float32)[..., None]
    odds = np.exp(np.maximum(exponent - exponent.max(axis=-1, keepdims=True), -40))
    # Each border's odds, times those of the other wherever that is `allowed` to be.
    chance = odds * np.array([odds[1] @ allowed.T, odds[0] @ allowed])
    total, first = chance.sum(axis=-1), chance * moves
    mean = first.sum(axis=-1) / total
    spread = np.vecdot(first, moves) / total - mean**2
    # The squared gradient damps the step of a ray that asks for a long one.
    return np.array([mean / window, (np.maximum(window - spread, 0) + mean**2 / 2) / window**2])


def _modes(angles: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(2, angles, modes): how each independent standard normal variable moves each border."""
    phase = angles[:, None] * np.arange(7)
    waves = np.concatenate([np.cos(phase), np.sin(phase[:, 1:])], axis=1)
    both, inner, outer = np.concatenate([spectra, spectra[:, 1:]], axis=1)
    deviations = np.array([[both, inner, 0 * outer], [both, 0 * inner, outer]])
    return (waves[:, None] * deviations[:, None]).reshape(2, len(angles), -1)
