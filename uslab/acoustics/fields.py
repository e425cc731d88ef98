"""The field of a radiating surface, from the Rayleigh integral."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from uslab.acoustics.probes import Probe, Surface
from uslab.frame import finite_array

# This many bins of arrival time keep the field within 0.2 % of a closed form.
_BINS_PER_WAVELENGTH = 24
# Nodes for the slow changes of amplitude, beyond those that the phase needs.
_SPARE_NODES = 3


def field(
    probe: Probe, points: ArrayLike, frequencies: ArrayLike, *, receive_focus: float | None = None
) -> np.ndarray:
    """The Rayleigh integral A = ∫ ξ exp(-ikR) / (2πR) dS (Nguyen A.7).

    It is the spectrum of the spatial impulse response (Alessandrini 2.16). ξ holds the weight and the delay
    of each patch dS of the surface, and R is its distance from the point.

    Parameters
    ----------
    probe : Piston or Array
    points : (n, 3) array
        Depth, lateral position and elevation, in metres.
    frequencies : array
        In Hz.
    receive_focus : float, optional
        Gives an array's field on reception, with its dynamic focus at this depth.

    Returns
    -------
    (point, frequency) complex array
        In metres.

    Examples
    --------
    >>> from uslab.acoustics import RMV_707B
    >>> beside, at_focus = np.abs(field(RMV_707B, [[12.7e-3, 63e-6, 0], [12.7e-3, 0, 0]], [30e6]))
    >>> (beside / at_focus).round(1)
    array([0.5])
    """
    places = check_points("points", points)
    wavenumbers = 2 * np.pi * finite_array("frequencies", frequencies).ravel() / probe.sound_speed
    if wavenumbers.min() <= 0:
        raise ValueError("frequencies must be positive")
    # Points that the probe's symmetry makes alike are computed once.
    places, inverse = np.unique(probe.fold(places.astype(float)), axis=0, return_inverse=True)
    paths = corner_paths(probe, places, receive_focus)
    # Gauss quadrature is exact once it has about two nodes for each turn of the phase.
    across = int(np.ptp(paths, axis=-2).max() * wavenumbers.max() / 2) + _SPARE_NODES
    along = int(np.ptp(paths, axis=-1).max() * wavenumbers.max() / 2) + 2 * _SPARE_NODES
    surface = probe.surface((across, along), receive_focus)
    spread = np.ptp(paths, axis=(1, 2, 3)).max()
    return _sum_of_waves(surface, places, wavenumbers, spread)[inverse] / (2 * np.pi)


def _sum_of_waves(surface: Surface, places: np.ndarray, wavenumbers: np.ndarray, spread: float) -> np.ndarray:
    """Σ weight exp(-ik(R + delay)) / R, by way of the impulse response; paths differ by about `spread`."""
    from uslab.acoustics._kernels import bin_by_arrival

    step = 2 * np.pi / wavenumbers.max() / _BINS_PER_WAVELENGTH
    nodes = np.ascontiguousarray(np.reshape(surface, (len(surface), -1)))
    result = np.empty((len(places), wavenumbers.size), complex)
    bins = int(1.2 * spread / step) + 8
    for block in np.array_split(np.arange(len(places)), len(places) // 2048 + 1):
        first, responses = np.empty(len(block)), np.zeros((len(block), bins))
        while not bin_by_arrival(responses, first, places[block], nodes, step, np.empty(nodes.shape[1])):
            bins *= 2
            responses = np.zeros((len(block), bins))
        waves = np.vander(np.exp(-1j * step * wavenumbers), bins, increasing=True).T.copy()
        result[block] = (responses @ waves.view(float)).view(complex)
        result[block] *= np.exp(-1j * np.outer(first, wavenumbers))
    # Sharing a node among three bins smoothed the response with a quadratic spline.
    return result / np.sinc(wavenumbers * step / (2 * np.pi)) ** 3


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
