"""Maximum-likelihood estimates from magnitudes.

An exact zero has no probability under any of the laws, so it counts as a missing sample.
"""

from typing import Any

import numpy as np
from scipy import special

from uslab.speckle.laws import WITHOUT_SHAPE, dimensions

GGD_SHAPES = (0.05, 50.0)

# The Nakagami likelihood equation, gap = log m - ψ(m), tabulated. m * gap stays between 1/2 and 1.
_M = np.geomspace(1e5, 1e-3, 4096)
_GAP = np.log(_M) - special.digamma(_M)
_LOG_GAP, _M_TIMES_GAP = np.log(_GAP), _M * _GAP


def nakagami_shape(gap: np.ndarray) -> np.ndarray:
    """The most likely m, given gap = log E[r²] - E[log r²], to about 1e-7."""
    gap = np.maximum(gap, 1e-15)
    return np.interp(np.log(gap), _LOG_GAP, _M_TIMES_GAP) / gap


def ggd_profile(shape: Any, moment: Any, dimensions: int) -> tuple[Any, Any]:
    """The GGD's mean log-likelihood, less a constant, and best scale (Alessandrini 3.10), given E|x|^ξ."""
    u = dimensions / shape
    log_scale = np.log(moment / u) / shape
    return np.log(shape) - special.gammaln(u) - dimensions * log_scale - u, np.exp(log_scale)


def estimate(magnitudes: np.ndarray, law: str) -> tuple[float | None, float]:
    """The shape, or None if the law has none, and the scale, from a one-dimensional array."""
    peak = magnitudes.max()
    r = (magnitudes if magnitudes.all() else magnitudes[magnitudes > 0]) / peak
    power = r @ r / r.size
    if law in WITHOUT_SHAPE:
        return None, float(peak * np.sqrt(power / dimensions(law)))
    logs = np.log(r)
    if law == "nakagami":
        return float(nakagami_shape(np.log(power) - 2 * logs.mean())), float(peak * np.sqrt(power))
    shape, scale = _ggd(logs, r.mean() ** 2 / power, dimensions(law))
    return float(shape), float(peak * scale)


def _ggd(logs: np.ndarray, moment_ratio: float, a: int) -> tuple[float, float]:
    """Newton's method on Alessandrini 3.9, in log ξ, from the shape that matches (E|x|)² / E|x|²."""
    grid = np.geomspace(*GGD_SHAPES, 64)
    ratios = np.exp(np.dot([-1, 2, -1], special.gammaln((a + np.arange(3))[:, None] / grid)))
    moved = np.interp(moment_ratio, ratios, grid)
    for _ in range(100):
        shape, u = moved, a / moved
        weights = np.exp(shape * logs)
        total = weights.sum()
        weights *= logs
        mean_log = weights.sum() / total
        variance_log = weights @ logs / total - mean_log**2
        slope = 1 + u * (special.digamma(u) + np.log(total / logs.size / u)) - a * mean_log
        curvature = 1 - slope + u - u**2 * special.zeta(2, u) - a * shape * variance_log
        moved = np.clip(shape * np.exp(np.clip(slope / max(-curvature, 1e-12), -0.5, 0.5)), *GGD_SHAPES)
        # Newton's error squares, so after a step this small the next would be below 1e-7.
        if abs(moved / shape - 1) < 3e-4:
            break
    change = moved - shape
    moment = total / logs.size * np.exp(change * mean_log + change**2 * variance_log / 2)
    return moved, ggd_profile(moved, moment, a)[1]
