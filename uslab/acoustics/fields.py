"""The field of a radiating surface, from the Rayleigh integral."""

from itertools import product

import numba
import numpy as np
from numpy.typing import ArrayLike

from uslab.acoustics.probes import Probe
from uslab.frame import finite_array

_BINS_PER_WAVELENGTH = 24


def field(
    probe: Probe, points: ArrayLike, frequencies: ArrayLike, *, receive_focus: float | None = None
) -> np.ndarray:
    """The Rayleigh integral A = ∫ ξ exp(-ikR) / (2πR) dS (Nguyen A.7), as (point, frequency), in metres.

    It is the spectrum of the spatial impulse response (Alessandrini 2.16), and is computed so: Gauss nodes
    on the surface are binned by arrival time, and the bins are transformed. `points` is (n, 3): depth,
    lateral, elevation. `receive_focus` gives an array's field on reception with its dynamic focus there.

    >>> from uslab.acoustics import RMV_707B
    >>> beside, at_focus = np.abs(field(RMV_707B, [[12.7e-3, 63e-6, 0], [12.7e-3, 0, 0]], [30e6]))
    >>> (beside / at_focus).round(1)
    array([0.5])
    """
    places = check_points("points", points)
    wavenumbers = 2 * np.pi * finite_array("frequencies", frequencies).ravel() / probe.sound_speed
    if wavenumbers.min() <= 0:
        raise ValueError("frequencies must be positive")
    places, inverse = np.unique(probe.fold(places.astype(float)), axis=0, return_inverse=True)
    # Gauss quadrature is exact once it has about two nodes for each turn of the phase.
    paths = corner_paths(probe, places, receive_focus)
    across, along = (int(np.ptp(paths, axis=axis).max() * wavenumbers.max() / 2) + 3 for axis in (-2, -1))
    surface = probe.surface((across, along + 3), receive_focus)
    step = 2 * np.pi / wavenumbers.max() / _BINS_PER_WAVELENGTH
    nodes = np.reshape(surface, (len(surface), -1))
    result = np.empty((len(places), wavenumbers.size), complex)
    for block in np.array_split(np.arange(len(places)), len(places) // 2048 + 1):
        first, responses = _impulse_responses(places[block], nodes, step)
        waves = np.exp(-1j * np.outer(step * np.arange(responses.shape[1]), wavenumbers))
        result[block] = (responses @ waves.view(float)).view(complex) * np.exp(
            -1j * np.outer(first, wavenumbers)
        )
    # Sharing a node among three bins smoothed the response with a quadratic spline.
    return result[inverse] / np.sinc(wavenumbers * step / (2 * np.pi)) ** 3 / (2 * np.pi)


@numba.njit(cache=True, fastmath=True)
def _impulse_responses(points: np.ndarray, nodes: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    first, distance = np.empty(len(points)), np.empty(nodes.shape[1])
    responses = np.zeros((len(points), 2))
    for p in range(len(points)):
        low, high = 1e9, -1e9
        for n in range(len(distance)):
            z, x, y = points[p, 0] - nodes[0, n], points[p, 1] - nodes[1, n], points[p, 2] - nodes[2, n]
            distance[n] = np.sqrt(z * z + x * x + y * y)
            low, high = min(low, distance[n] + nodes[3, n]), max(high, distance[n] + nodes[3, n])
        first[p], needed = low - step / 2, int((high - low) / step) + 4
        if needed > responses.shape[1]:
            responses = np.concatenate((responses, np.zeros((len(points), needed // 2 + needed))), axis=1)
        for n in range(len(distance)):
            position, amplitude = (distance[n] + nodes[3, n] - low) / step, nodes[4, n] / distance[n]
            index = int(position)
            part = position - index
            responses[p, index] += amplitude * (1 - part) ** 2 / 2
            responses[p, index + 1] += amplitude * (0.5 + part * (1 - part))
            responses[p, index + 2] += amplitude * part**2 / 2
    return first, responses


def corner_paths(probe: Probe, points: np.ndarray, receive_focus: float | None) -> np.ndarray:
    """Paths from a few nodes to the corners of the box round `points`: (corner, element, across, along)."""
    surface = probe.surface((7, 7), receive_focus)
    folded = probe.fold(points)
    corners = np.array(list(product(*zip(folded.min(0), folded.max(0), strict=True))))
    return np.linalg.norm(corners[:, None, None, None] - np.stack(surface[:3], -1), axis=-1) + surface.delay


def check_points(name: str, points: ArrayLike) -> np.ndarray:
    """Return (n, 3) points, or raise a ValueError unless all lie in front of the probe."""
    places = finite_array(name, points)
    if places.ndim != 2 or places.shape[1] != 3 or np.iscomplexobj(places):
        raise ValueError(f"{name} must be real and (n, 3): depth, lateral, elevation; got {places.shape}")
    if places[:, 0].min() <= 0:
        raise ValueError(f"{name} must lie in front of the probe, at a positive depth")
    return places
