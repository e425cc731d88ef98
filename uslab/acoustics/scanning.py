"""Frames from point scatterers at continuous positions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from tqdm.auto import tqdm

from uslab.acoustics.fields import check_points
from uslab.acoustics.probes import Probe
from uslab.acoustics.pulses import Response, check_grid, respond, synthesize
from uslab.acoustics.slabs import Slab, cut_slabs, slab_echoes
from uslab.frame import Frame, finite_array


def scan(
    probe: Probe,
    positions: ArrayLike,
    amplitudes: ArrayLike,
    shape: tuple[int, int],
    spacing: ArrayLike,
    *,
    origin: tuple[float, float],
    kind: str = "rf",
    geometry: str = "cartesian",
    attenuation: float = 0.0,
    attenuation_exponent: float = 1.0,
    response: Response | None = None,
    progress: bool = False,
) -> Frame:
    """The echoes of point scatterers (Alessandrini 2.18), each with the PSF of its own depth and elevation.

    The gain is fixed: a unit scatterer at the focus gives an envelope that peaks near 1. Scatterers outside
    the frame count where the PSF reaches them. The error is 2 or 3 % of the echo. The first call for a
    probe and a range of depths computes the PSFs, and later calls reuse them.

    Parameters
    ----------
    positions : (n, 3) array
        Depth, lateral position and elevation, in metres; at least half an aperture from the probe.
    amplitudes : (n,) array or float
        Real.
    shape, spacing, origin : (axial, lateral)
        The frame's size, metres a pixel, and the place of its first sample.
    kind : {"rf", "iq"}
        "iq" equals ``imaging.demodulate`` of the RF: the carrier's phase is zero in the first row.
    geometry : {"cartesian", "polar"}
        The probe slides sideways, or sweeps a sector; the lateral `spacing` and `origin` are then radians.
        A sector's beam keeps its shape in sin θ, as that of a phased array nearly does.
    attenuation, attenuation_exponent, response
        As for `psf`. `response` is where a form factor or a packing factor goes.

    Examples
    --------
    >>> from uslab.acoustics import RMV_707B
    >>> point = [[12.7e-3, 0, 0]]
    >>> frame = scan(RMV_707B, point, 2.0, (21, 11), 2e-5, origin=(12.5e-3, -1e-4), kind="iq")
    >>> round(float(np.abs(frame.data[10, 5])), 1)
    2.0
    """
    steps = check_grid(probe, spacing, kind)
    if np.shape(shape) != (2,) or any(size < 1 or size % 1 for size in shape):
        raise ValueError(f"shape must be two positive whole numbers, not {shape}")
    if probe.steering:
        raise ValueError("scan aims the beam itself; use steering=0, and geometry='polar' for a sector")
    rate = probe.sound_speed / (2 * steps[0])
    layout = Frame(
        np.zeros((1, 1)), "rf", steps, rate, probe.center_frequency,
        origin=origin, geometry=geometry, sound_speed=probe.sound_speed,
    )  # fmt: skip
    depths, lines = (
        start + step * np.arange(n) for start, step, n in zip(layout.origin, steps, shape, strict=True)
    )
    if depths[0] < 0 or depths[-1] > 1:
        raise ValueError(f"the frame must lie 0 to 1 m deep, not {depths[0]:g} to {depths[-1]:g} m")
    scatterers = _scatterers(positions, amplitudes)
    if geometry == "polar":
        if np.abs(lines).max() >= np.pi / 2:
            raise ValueError(
                "a sector's angles are in radians, and must stay within a quarter turn of the axis"
            )
        ranges = np.hypot(*scatterers[:2], dtype=float)
        scatterers[:2], lines = (ranges, scatterers[1] / ranges), np.sin(lines)

    slabs = cut_slabs(probe, depths, scatterers, attenuation, attenuation_exponent, geometry == "polar")
    pieces = [slab_echoes(slab, scatterers, lines) for slab in tqdm(slabs, disable=not progress)]
    frequencies, spectra = _join(slabs, pieces, depths)
    spectra = respond(spectra, frequencies, response)
    data = synthesize(probe, spectra.astype(np.complex64), frequencies, depths - depths[0], kind, steps[0])
    carrier = probe.center_frequency / rate if kind == "iq" else None
    return layout.replace(data=data, kind=kind, carrier=carrier)


def _scatterers(positions: ArrayLike, amplitudes: ArrayLike) -> np.ndarray:
    """A row each for depth, lateral position, elevation and amplitude."""
    if np.size(positions) == 0:
        return np.empty((4, 0), np.float32)
    places, strengths = check_points("positions", positions), finite_array("amplitudes", amplitudes)
    if np.iscomplexobj(strengths) or strengths.shape not in ((), (len(places),)):
        raise ValueError(f"amplitudes must be real, one for each of the {len(places)} positions")
    return np.array(np.broadcast_arrays(*places.T, strengths), np.float32)


def _join(slabs: list[Slab], pieces: list[np.ndarray], depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add the slabs' baseband echoes, and return the RF's spectrum with time running from the first row."""
    probe, step, carrier = slabs[0].probe, slabs[0].steps[0], slabs[0].carrier
    lengths = np.array([len(piece) for piece in pieces])
    centres = np.array([(slab.top - depths[0]) / step + slab.rows / 2 for slab in slabs])
    starts = np.rint(centres - (lengths - 1) / 2).astype(int)
    first, last = min(0, starts.min()), max(int(np.ptp(depths) / step), (starts + lengths).max())
    # The padding keeps the ringing of a later filter from wrapping round.
    baseband = np.zeros((fft.next_fast_len(last - first + 64), pieces[0].shape[1]), complex)
    for start, piece in zip(starts - first, pieces, strict=True):
        baseband[start : start + len(piece)] += piece
    frequencies = carrier + fft.fftfreq(len(baseband), 2 * step / probe.sound_speed)
    band = (frequencies > 0) & (frequencies < probe.center_frequency * (1 + 2 * probe.bandwidth))
    phase = 4 * np.pi / probe.sound_speed * (carrier * depths[0] - (frequencies - carrier) * first * step)
    spectra = fft.fft(baseband, axis=0, norm="forward") * np.exp(1j * phase)[:, None]
    return frequencies[band], spectra[band]
