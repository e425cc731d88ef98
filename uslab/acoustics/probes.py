"""Transducers, described by their radiating surface. Points are (depth, lateral, elevation) in metres."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from uslab.frame import SOUND_SPEED, check_choice, check_count, check_range

# The constant term of each raised-cosine window.
_WINDOWS = {"none": 1.0, "hamming": 0.54, "hann": 0.5}
_legendre = cache(roots_legendre)


class Surface(NamedTuple):
    """Quadrature nodes of the Rayleigh integral, each field shaped (element, across, along)."""

    depth: np.ndarray
    lateral: np.ndarray
    elevation: np.ndarray
    delay: np.ndarray  # as a path, in metres
    weight: np.ndarray  # area times apodisation


@dataclass(frozen=True, kw_only=True)
class _Transducer:
    center_frequency: float
    bandwidth: float
    focus: float
    sound_speed: float = SOUND_SPEED

    def __post_init__(self) -> None:
        check_range("center_frequency", self.center_frequency, 2e4, 1e9, "Hz")
        check_range("bandwidth", self.bandwidth, 0.02, 1.2, "(a fraction of the centre frequency)")
        check_range("sound_speed", self.sound_speed, 100, 1e4, "m/s")
        if self.focus != np.inf:
            check_range("focus", self.focus, 1e-4, 1, "m")

    @property
    def wavelength(self) -> float:
        """At the centre frequency, in metres."""
        return self.sound_speed / self.center_frequency

    @property
    def axial_resolution(self) -> float:
        """The -6 dB length of the echo's envelope at the focus, in metres of depth."""
        return 2 * np.log(2) / np.pi * self.wavelength / self.bandwidth


@dataclass(frozen=True, kw_only=True)
class Piston(_Transducer):
    """A single circular element: a spherical cap whose radius of curvature is `focus`, or flat if infinite.

    `bandwidth` is the -6 dB width of the pulse-echo spectrum over `center_frequency`.

    >>> round(RMV_707B.axial_resolution * 1e6)
    54
    """

    diameter: float
    steering = 0.0
    dynamic_focus = False
    f_number = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("diameter", self.diameter, 1e-5, min(0.5, 1.9 * self.focus), "m")

    @property
    def apertures(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """(size, focus) in the image plane and then across it."""
        return (self.diameter, self.focus), (self.diameter, self.focus)

    def fold(self, points: np.ndarray) -> np.ndarray:
        """Turn points about the axis into one half-plane, which is where `surface` is valid."""
        return np.column_stack([points[:, 0], np.hypot(points[:, 1], points[:, 2]), np.zeros(len(points))])

    def surface(self, nodes: tuple[int, int], receive_focus: float | None = None) -> Surface:
        """Gauss nodes over the radius and over half a turn."""
        radius, rings = _gauss(nodes[0], 0, self.diameter / 2)
        angle, arcs = _gauss(nodes[1], 0, np.pi)
        radius = radius[None, :, None]
        cosine = np.sqrt(1 - (radius / self.focus) ** 2)
        sag = radius**2 / self.focus / (1 + cosine)
        area = 2 * radius / cosine * np.outer(rings, arcs)
        return Surface(*np.broadcast_arrays(sag, radius * np.cos(angle), radius * np.sin(angle), 0.0, area))


@dataclass(frozen=True, kw_only=True)
class Array(_Transducer):
    """A linear or phased array: the active `elements`, `pitch` apart and `height` tall, behind a lens.

    `focus` is electronic and measured along the beam, which is turned by `steering` radians; infinity
    gives a plane wave. `elevation_focus` is the lens's, infinite for none. With `dynamic_focus` the receive
    focus follows the echo, and `f_number` then lets the receive aperture grow with depth. `apodization`
    ("none", "hamming" or "hann") weights the elements both ways.

    >>> from dataclasses import replace
    >>> replace(VF10_5, elements=50, dynamic_focus=True).apertures[0]
    (0.01, 0.04)
    """

    elements: int
    pitch: float
    kerf: float = 0.0
    height: float
    elevation_focus: float = np.inf
    steering: float = 0.0
    apodization: str = "none"
    dynamic_focus: bool = False
    f_number: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("elements", self.elements, 100_000)
        check_range("pitch", self.pitch, 1e-6, 0.05, "m")
        check_range("kerf", self.kerf, 0, 0.9 * self.pitch, "m")
        check_range("height", self.height, 1e-5, 0.5, "m")
        check_range("steering", self.steering, -1.4, 1.4, "radians")
        check_range("f_number", self.f_number, 0, 100)
        check_choice("apodization", self.apodization, _WINDOWS)
        if self.elevation_focus != np.inf:
            check_range("elevation_focus", self.elevation_focus, 1e-4, 1, "m")
        if self.f_number and not self.dynamic_focus:
            raise ValueError("f_number sets the growth of the receive aperture, so it needs dynamic_focus")

    @property
    def apertures(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """(size as the beam sees it, focus) in the image plane and then across it."""
        size = float(self.elements * self.pitch * np.cos(self.steering))
        return (size, self.focus), (self.height, self.elevation_focus)

    def fold(self, points: np.ndarray) -> np.ndarray:
        """Mirror points to where the field is the same, so that fewer of them differ."""
        return np.where([False, self.steering == 0, True], np.abs(points), points)

    def surface(self, nodes: tuple[int, int], receive_focus: float | None = None) -> Surface:
        """Gauss nodes over each element, with the transmit delays or those for a dynamic `receive_focus`."""
        focus, size = receive_focus or self.focus, self.elements * self.pitch
        if receive_focus and self.f_number:
            size = min(size, max(receive_focus / self.f_number, 2 * self.pitch))
        centres = (np.arange(self.elements) - (self.elements - 1) / 2) * self.pitch
        # An element at the edge of a growing aperture fades in, so that the PSF is continuous in depth.
        share = np.clip((size / 2 - np.abs(centres)) / self.pitch + 0.5, 0, 1)
        centres, share = centres[share > 0, None, None], share[share > 0, None, None]
        base = _WINDOWS[self.apodization]
        window = share * (base + (1 - base) * np.cos(2 * np.pi * centres / size))
        across, widths = _gauss(nodes[0], (self.kerf - self.pitch) / 2, (self.pitch - self.kerf) / 2)
        along, heights = _gauss(nodes[1], -self.height / 2, self.height / 2)
        delay = _delay(centres, focus, self.steering) + _delay(along, self.elevation_focus, 0)
        weight = window * np.outer(widths, heights)
        return Surface(*np.broadcast_arrays(0.0, centres + across[:, None], along, delay, weight))


Probe = Piston | Array


def _gauss(count: int, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = _legendre(count)
    return low + (nodes + 1) * (high - low) / 2, weights * (high - low) / 2


def _delay(position: np.ndarray, focus: float, steering: float) -> np.ndarray:
    """The path to add at `position` so that all waves reach the focus with the one from the centre."""
    if focus == np.inf:
        return position * np.sin(steering)
    return focus - np.hypot(focus * np.cos(steering), focus * np.sin(steering) - position)


# Alessandrini Table 5.2, in water. Its 7 mm "radius" is read as the diameter, and the bandwidth is the one
# that gives its axial resolution.
RMV_707B = Piston(center_frequency=30e6, bandwidth=0.4, focus=12.7e-3, diameter=7e-3, sound_speed=1480.0)

# Nguyen 2.3.
VF10_5 = Array(
    center_frequency=7.2e6,
    bandwidth=0.51,
    focus=40e-3,
    elements=96,
    pitch=0.2e-3,
    kerf=0.02e-3,
    height=25e-3,
    elevation_focus=40e-3,
)

# Alessandrini chapter 8 gives only the frequency. The rest is assumed: a half-wavelength phased array.
CARDIAC = Array(
    center_frequency=3.75e6,
    bandwidth=0.6,
    focus=80e-3,
    elements=64,
    pitch=0.2e-3,
    kerf=0.02e-3,
    height=12e-3,
    elevation_focus=80e-3,
    dynamic_focus=True,
)
