"""How brightness fades with depth. Left in, it mixes bright and dark speckle, which looks sparse."""

import numpy as np
from numpy.polynomial import legendre

from uslab.frame import Frame

# The brightness is measured in cells: at most this many layers, in this many strips side by side.
_LAYERS, _STRIPS = 24, 4
# A polynomial in dB of this degree follows attenuation and a focus, but not the layers of a tissue.
_DEGREE = 4
# Each degree must shrink the logarithm of the cells' scatter by this much, and by more than chance could:
# a chi-squared of 14 has one chance in 5,000.
_WORTHWHILE, _CHANCE = 0.15, 14
_SAMPLES, _FEWEST_ROWS = 25_000, 16


def find_fade(magnitudes: np.ndarray, used: np.ndarray, frame: Frame) -> np.ndarray | None:
    """The smooth gain against depth that all strips of the `used` samples share, or None if there is none.

    The other `magnitudes` are zero. The gain broadcasts against them, and dividing by it keeps their power.
    Each frame of a stack has its own.
    """
    if magnitudes.ndim == 3:
        fades = [find_fade(*each, frame) for each in zip(magnitudes, used, strict=True)]
        if all(fade is None for fade in fades):
            return None
        return np.array([np.ones_like(_depth(frame)) if fade is None else fade for fade in fades])
    if not magnitudes.any():
        return None
    depth = _depth(frame)
    (lines,) = np.nonzero(used.any(axis=0))
    lines = lines[:: 1 + np.count_nonzero(used) // _SAMPLES]
    inside = used[..., lines]
    # The square root keeps one bright glint from setting a cell's level, and takes zeros.
    roots = np.sqrt(magnitudes[..., lines])
    places = np.broadcast_to(depth, used.shape)[:, lines][inside]
    top, span = places.min(), np.ptp(places)
    if span < _FEWEST_ROWS:
        return None
    layers = int(np.clip(span / _speckle_rows(roots, inside), 4, _LAYERS))
    places = (places - top) / span
    strips = np.broadcast_to(np.arange(len(lines)) * _STRIPS // len(lines), inside.shape)[inside]
    cells = strips * layers + np.minimum(places * layers, layers - 1).astype(int)
    counts, totals = np.bincount(cells), np.bincount(cells, roots[inside])
    (filled,) = np.nonzero((totals > 0) & (counts > counts.max() / 8))
    middles = np.bincount(cells, places)[filled] / counts[filled]
    levels = 2 * np.log(totals[filled] / counts[filled])
    series = _trend(2 * middles - 1, levels, filled // layers, np.sqrt(counts[filled]), layers)
    if series is None:
        return None
    gain = np.exp(legendre.legval(np.clip(2 * (depth - top) / span - 1, -1, 1), series))
    gain = np.maximum(gain, 1e-6 * gain.max())  # a polynomial plunges where the rows are empty
    relative = magnitudes / magnitudes.max()  # so that no square overflows
    power = np.vdot(relative, relative)
    relative /= gain
    return gain * np.sqrt(np.vdot(relative, relative) / power)


def _depth(frame: Frame) -> np.ndarray:
    """How many rows each sample lies from the probe: in a scan-converted sector, from its apex."""
    rows = np.arange(frame.shape[-2], dtype=float)[:, None]
    cornerless = not frame.valid[..., [0, 0, -1, -1], [0, -1, 0, -1]].any()
    if not (cornerless and frame.spacing and frame.geometry == "cartesian" and frame.origin[1] < 0):
        return rows
    lateral = frame.origin[1] + frame.spacing[1] * np.arange(frame.shape[-1])
    return np.hypot(frame.origin[0] / frame.spacing[0] + rows, lateral / frame.spacing[0])


def _speckle_rows(values: np.ndarray, inside: np.ndarray) -> int:
    """About how many rows one speckle spans: where samples stop growing more unlike with their distance."""
    values, inside = (each[..., :: 1 + each.shape[-1] // 8] for each in (values, inside))
    last, lag = 0.0, 1
    while (pairs := inside[..., lag:, :] & inside[..., :-lag, :]).any():
        lower, upper = values[..., lag:, :][pairs], values[..., :-lag, :][pairs]
        unlike = np.mean(np.abs(lower - upper) / (lower + upper + np.finfo(values.dtype).tiny))
        # RF changes within a cycle of its carrier, which the first few lags would take for a speckle.
        if lag >= 4 and unlike < 1.2 * last:
            break
        last, lag = unlike, 2 * lag
    return max(lag // 2, 2)


def _trend(
    places: np.ndarray, levels: np.ndarray, strips: np.ndarray, weights: np.ndarray, layers: int
) -> np.ndarray | None:
    """The Legendre series, in `places` from -1 to 1, of the least degree that explains the cells' levels."""
    own = strips[:, None] == np.unique(strips)  # Each strip has its own mean level.
    spare = len(levels) - own.shape[1]
    highest = min(_DEGREE, max(layers // 3, 1), spare - 2)
    if highest < 1:
        return None
    design = np.column_stack([own, legendre.legvander(places, highest)[:, 1:]]) * weights[:, None]
    targets = levels * weights
    sizes = own.shape[1] + np.arange(highest + 1)
    solutions = [np.linalg.lstsq(design[:, :size], targets)[0] for size in sizes]
    residuals = [design[:, : len(solution)] @ solution - targets for solution in solutions]
    scatter = np.sum(np.square(residuals), axis=1) + 1e-9
    # Texture that spans several cells leaves fewer independent ones, and more room for chance.
    alike = max(residuals[-1][1:] @ residuals[-1][:-1] / scatter[-1], 0)
    penalty = max(_WORTHWHILE, _CHANCE / (spare * (1 - alike)))
    degree = np.argmin(np.log(scatter) + penalty * np.arange(highest + 1))
    return np.r_[0, solutions[degree][own.shape[1] :]] if degree else None
