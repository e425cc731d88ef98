"""Fields from the Rayleigh integral, and the pulse-echo PSFs that follow from them."""

from collections.abc import Callable
from itertools import product

import numba
import numpy as np
from numpy.typing import ArrayLike

from uslab.acoustics.probes import Probe, Surface, check_range
from uslab.acoustics.pulses import absorption, check_grid, pulse_spectrum, synthesize
from uslab.frame import finite_array

Response = Callable[[np.ndarray], np.ndarray]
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
    paths = _corner_paths(probe, places, receive_focus)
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
    # Sharing a node between two bins smoothed the response with a triangle.
    return result[inverse] / np.sinc(wavenumbers * step / (2 * np.pi)) ** 2 / (2 * np.pi)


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
        first[p], needed = low, int((high - low) / step) + 3
        if needed > responses.shape[1]:
            responses = np.concatenate((responses, np.zeros((len(points), needed // 2 + needed))), axis=1)
        for n in range(len(distance)):
            position, amplitude = (distance[n] + nodes[3, n] - low) / step, nodes[4, n] / distance[n]
            index = int(position)
            responses[p, index] += amplitude * (index + 1 - position)
            responses[p, index + 1] += amplitude * (position - index)
    return first, responses


def _corner_paths(probe: Probe, points: np.ndarray, receive_focus: float | None) -> np.ndarray:
    """Paths from a few nodes to the corners of the box round `points`: (corner, element, across, along)."""
    surface: Surface = probe.surface((7, 7), receive_focus)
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


def beam_radii(probe: Probe, depth: float) -> tuple[float, float]:
    """How far from the axis, in the image plane and across it, a scatterer still returns an echo."""
    radii = []
    for (size, focus), dynamic in zip(probe.apertures, (probe.dynamic_focus, False), strict=True):
        lobe, shadow = probe.wavelength * (depth / size + 0.5), size / 2 * abs(1 - depth / focus)
        if dynamic:
            shadow = min(shadow, 12 * probe.wavelength * max(depth / size, getattr(probe, "f_number", 0), 1))
        radii.append(shadow + 5 * lobe)
    return radii[0], radii[1]


def echo_reach(probe: Probe, depth: float, lateral: np.ndarray, elevation: np.ndarray) -> float:
    """How far in depth the echo of a scatterer at these offsets can lie from the scatterer."""
    points = _beam_points(probe, depth, lateral, elevation)
    foci = (None, depth if probe.dynamic_focus else None)
    spread = sum(
        np.abs(_corner_paths(probe, points[[0, len(points) // 2, -1]], f) - depth).max() for f in foci
    )
    return float(0.55 * spread + 2.5 * probe.axial_resolution)


def _beam_points(
    probe: Probe, depth: float, lateral: np.ndarray, elevation: np.ndarray, arc: bool = False
) -> np.ndarray:
    # A line to the right of the scatterer sees that scatterer on its left.
    across, out = (each.ravel() for each in np.meshgrid(-lateral, elevation))
    along = np.sqrt(np.maximum(depth**2 - across**2, 1e-12)) if arc else depth
    cosine, sine = np.cos(probe.steering), np.sin(probe.steering)
    return np.column_stack(
        [np.maximum(along * cosine - across * sine, 1e-6), along * sine + across * cosine, out]
    )


def echoes(
    probe: Probe,
    depth: float,
    lateral: ArrayLike,
    elevation: ArrayLike = 0.0,
    *,
    window: float = 0.0,
    attenuation: float = 0.0,
    attenuation_exponent: float = 1.0,
    arc: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra of one scatterer's echoes, H = v_pe * h_tx * h_rx (Alessandrini 2.21, 2.23; Nguyen A.10).

    The scatterer is `depth` along the beam and each `elevation` off the plane, and is seen by lines at each
    `lateral` offset; with `arc` its range, not its depth, stays fixed. Time runs from 2 `depth` / c. The
    frequencies are close enough for `synthesize` to be right at least `window` metres either way, and the
    echo's envelope peaks near 1 at the focus. Returns them and the (elevation, frequency, lateral) spectra.
    """
    check_range("depth", depth, 1e-6, 1, "m")
    offsets, heights = np.atleast_1d(lateral), np.atleast_1d(elevation)
    reach = echo_reach(probe, depth, offsets, heights)
    step = probe.sound_speed / 2 / (reach + max(reach, window))
    frequencies = step * np.arange(1, probe.center_frequency * (1 + 2 * probe.bandwidth) / step)
    pulse = pulse_spectrum(probe, frequencies)
    pulse = (
        pulse
        / pulse.sum()
        * absorption(
            frequencies,
            2 * depth,
            attenuation,
            exponent=attenuation_exponent,
            reference=probe.center_frequency,
        )
    )
    band = np.abs(pulse) >= 1e-4 * np.abs(pulse).max()
    frequencies, pulse = frequencies[band], pulse[band]

    points = _beam_points(probe, depth, offsets, heights, arc)
    transmit = field(probe, points, frequencies)
    receive = field(probe, points, frequencies, receive_focus=depth) if probe.dynamic_focus else transmit
    size, focus = probe.apertures[0]
    distance = focus if focus < np.inf else size**2 / (4 * probe.wavelength)
    gain = (2 * np.pi * distance / probe.surface((7, 7)).weight.sum()) ** 2
    spectra = (
        transmit * receive * (gain * pulse * np.exp(4j * np.pi * frequencies * depth / probe.sound_speed))
    )
    return frequencies, spectra.reshape(heights.size, offsets.size, -1).swapaxes(1, 2)


def psf(
    probe: Probe,
    spacing: ArrayLike,
    *,
    depth: float | None = None,
    shape: tuple[int, int] | None = None,
    kind: str = "rf",
    attenuation: float = 0.0,
    attenuation_exponent: float = 1.0,
    response: Response | None = None,
) -> np.ndarray:
    """The pulse-echo PSF (Alessandrini 2.23) of a point in the image plane: odd-sized, centred, unit energy.

    Parameters
    ----------
    spacing : (axial, lateral)
        Metres a pixel, along and across the beam.
    depth : float, optional
        Of the point, in metres along the beam. The default is the focus.
    shape : (rows, columns), optional
        Odd. The default holds over 99.5 % of the energy.
    kind : {"rf", "iq"}
        "iq" is demodulated at the probe's centre frequency, with zero carrier phase at the central row.
    attenuation, attenuation_exponent : float
        The tissue absorbs attenuation × f^exponent dB/cm, with f in MHz.
    response : callable, optional
        The scatterer's amplitude response, as a function of frequency in Hz.

    Examples
    --------
    >>> from uslab.acoustics import VF10_5
    >>> h = psf(VF10_5, (19.25e-6, 0.2e-3), shape=(41, 9))
    >>> divmod(int(h.argmax()), 9), round(float(np.sum(h**2)), 6)
    ((20, 4), 1.0)
    """
    steps = check_grid(probe, spacing, kind)
    depth = probe.focus if depth is None else depth
    check_range("depth", depth, 1e-6, 1, "m")
    radius = beam_radii(probe, depth)[0]
    reach = echo_reach(probe, depth, np.array([-radius, 0, radius]), np.zeros(1))
    axial, lateral = _axes(steps, shape, (reach, radius))
    medium = {"attenuation": attenuation, "attenuation_exponent": attenuation_exponent}
    frequencies, (spectra,) = echoes(probe, depth, lateral, window=axial[-1], arc=False, **medium)
    if response is not None:
        spectra = spectra * respond(response, frequencies)
    return _finish(synthesize(probe, spectra, frequencies, axial, kind, steps[0]), shape)


def gabor_psf(
    probe: Probe,
    spacing: ArrayLike,
    *,
    lateral_width: float | None = None,
    shape: tuple[int, int] | None = None,
    kind: str = "rf",
) -> np.ndarray:
    """The probe's pulse times a Gaussian beam: separable, with no diffraction. Arguments are as for `psf`.

    `lateral_width` is the beam's at -6 dB, in metres; the default matches `psf` at the focus.

    >>> from uslab.acoustics import VF10_5
    >>> int(np.linalg.matrix_rank(gabor_psf(VF10_5, (19.25e-6, 0.2e-3))))
    1
    """
    steps = check_grid(probe, spacing, kind)
    if lateral_width is None:
        check_range("the focus, unless lateral_width is given,", probe.focus, 0, 1, "m")
        fine = probe.wavelength * probe.focus / probe.apertures[0][0] / 10
        lateral_width = width(psf(probe, (probe.wavelength / 8, fine), shape=(1, 41), kind="iq")[0], fine)
    check_range("lateral_width", lateral_width, 1e-7, 0.5, "m")
    axial, lateral = _axes(steps, shape, (2 * probe.axial_resolution, 2 * lateral_width))
    step = probe.sound_speed / (4 * axial[-1] + 8 * probe.axial_resolution)
    frequencies = step * np.arange(1, probe.center_frequency * (1 + 2 * probe.bandwidth) / step)
    spectra = np.outer(pulse_spectrum(probe, frequencies), 0.5 ** ((2 * lateral / lateral_width) ** 2)) + 0j
    return _finish(synthesize(probe, spectra, frequencies, axial, kind, steps[0]), shape)


def width(profile: ArrayLike, step: float = 1.0) -> float:
    """The distance between the outermost -6 dB points of an envelope `profile` sampled every `step`.

    >>> width([0, 1, 4, 1, 0], 3.0)
    4.0
    """
    level = np.abs(finite_array("the profile", profile))
    half = level.max() / 2
    if level.ndim != 1 or max(level[0], level[-1]) >= half:
        raise ValueError("the profile must be one-dimensional and fall by 6 dB at both ends")
    first, last = np.flatnonzero(level >= half)[[0, -1]]
    beyond = sum((level[i] - half) / (level[i] - level[i + side]) for i, side in ((first, -1), (last, 1)))
    return float((last - first + beyond) * step)


def respond(response: Response, frequencies: np.ndarray) -> np.ndarray:
    """A caller's frequency response, checked, as a column."""
    return np.broadcast_to(finite_array("the response", response(frequencies)), frequencies.shape)[:, None]


def trim(kernels: np.ndarray, lost: float) -> np.ndarray:
    """Crop the last two axes about their centres; each may lose the share `lost` of the energy."""
    energy = (np.abs(kernels) ** 2).reshape(-1, *kernels.shape[-2:]).sum(0)
    kept = []
    for profile in (energy.sum(1), energy.sum(0)):
        outside = np.cumsum(profile + profile[::-1])[: len(profile) // 2]
        margin = np.searchsorted(outside, lost * profile.sum())
        kept.append(slice(margin, len(profile) - margin))
    return kernels[..., kept[0], kept[1]]


def _axes(
    steps: tuple[float, float], shape: tuple[int, int] | None, radii: tuple[float, float]
) -> list[np.ndarray]:
    if shape is None:
        halves = np.ceil(np.divide(radii, steps))
        if halves.prod() > 5e6:
            raise ValueError(f"a spacing of {steps} m would make the PSF {2 * halves + 1} samples")
    elif np.shape(shape) == (2,) and all(size > 0 and size % 2 == 1 for size in shape):
        halves = np.floor_divide(shape, 2)
    else:
        raise ValueError(f"shape must be two odd sizes, so that the PSF has a centre, not {shape}")
    return [step * np.arange(-half, half + 1) for step, half in zip(steps, halves, strict=True)]


def _finish(kernel: np.ndarray, shape: tuple[int, int] | None) -> np.ndarray:
    if not kernel.any():
        raise ValueError("no echo is left on this grid; is the attenuation in dB/cm at 1 MHz?")
    kernel = kernel / np.abs(kernel).max()
    kernel = trim(kernel, 1e-6) if shape is None else kernel
    return kernel / np.linalg.norm(kernel)
