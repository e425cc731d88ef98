"""The field of a radiating surface, from the Rayleigh integral."""

import math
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
    nodes = np.ascontiguousarray(np.reshape(surface, (len(surface), -1)))
    result = np.empty((len(places), wavenumbers.size), complex)
    bins = int(1.2 * np.ptp(paths, axis=(1, 2, 3)).max() / step) + 8
    for block in np.array_split(np.arange(len(places)), len(places) // 2048 + 1):
        first, responses = np.empty(len(block)), np.zeros((len(block), bins))
        while not _bin_by_arrival(responses, first, places[block], nodes, step, np.empty(nodes.shape[1])):
            bins *= 2
            responses = np.zeros((len(block), bins))
        waves = np.exp(-1j * np.outer(step * np.arange(bins), wavenumbers))
        result[block] = (responses @ waves.view(float)).view(complex)
        result[block] *= np.exp(-1j * np.outer(first, wavenumbers))
    # Sharing a node among three bins smoothed the response with a quadratic spline.
    return result[inverse] / np.sinc(wavenumbers * step / (2 * np.pi)) ** 3 / (2 * np.pi)


@numba.njit(cache=True, fastmath=True)
def _bin_by_arrival(
    responses: np.ndarray, first: np.ndarray, points: np.ndarray, nodes: np.ndarray, step: float,
    distance: np.ndarray,
) -> bool:  # fmt: skip
    """Fill each point's impulse response and the path of its first bin; False if the bins are too few."""
    for p in range(len(points)):
        low, high = 1e9, -1e9
        for n in range(len(distance)):
            z, x, y = points[p, 0] - nodes[0, n], points[p, 1] - nodes[1, n], points[p, 2] - nodes[2, n]
            distance[n] = math.sqrt(z * z + x * x + y * y)
            low, high = min(low, distance[n] + nodes[3, n]), max(high, distance[n] + nodes[3, n])
        if (high - low) / step + 4 > responses.shape[1]:
            return False
        first[p] = low - step / 2
        for n in range(len(distance)):
            position, amplitude = (distance[n] + nodes[3, n] - low) / step, nodes[4, n] / distance[n]
            index = int(position)
            part = position - index
            responses[p, index] += amplitude * (1 - part) * (1 - part) / 2
            responses[p, index + 1] += amplitude * (0.5 + part * (1 - part))
            responses[p, index + 2] += amplitude * part * part / 2
    return True


def corner_paths(probe: Probe, points: np.ndarray, receive_focus: float | None) -> np.ndarray:
    """Paths from a few nodes to the corners of the box round `points`: (corner, element, across, along)."""
    surface, folded = probe.surface((7, 7), receive_focus), probe.fold(points)
    corners = np.array(list(product(*({axis.min(), axis.max()} for axis in folded.T))))
    squares = sum(np.subtract.outer(corners[:, axis], surface[axis]) ** 2 for axis in range(3))
    return np.sqrt(squares) + surface.delay


def check_points(name: str, points: ArrayLike) -> np.ndarray:
    """Return (n, 3) points, or raise a ValueError unless all lie in front of the probe."""
    places = finite_array(name, points)
    if places.ndim != 2 or places.shape[1] != 3 or np.iscomplexobj(places):
        raise ValueError(f"{name} must be real and (n, 3): depth, lateral, elevation; got {places.shape}")
    if places[:, 0].min() <= 0:
        raise ValueError(f"{name} must lie in front of the probe, at a positive depth")
    return places
