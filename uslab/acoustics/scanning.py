"""Frames from point scatterers at continuous positions."""

from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from scipy import fft
from scipy.interpolate import BSpline

from uslab.acoustics import beam
from uslab.acoustics.probes import Probe
from uslab.acoustics.pulses import absorption, check_grid, pulse_spectrum, synthesize
from uslab.frame import Frame, finite_array

# Cells across a -6 dB width, depths at which a slab's PSF is computed, and the share of its energy that
# compression may lose. Together they keep the error near 1 %.
_CELLS, _DEPTHS, _LOST = 5, 6, 3e-5


class _Slab(NamedTuple):
    """A layer of cells, `rows` deep from `top`, within which the PSF is a low-order polynomial of depth."""

    probe: Probe
    top: float
    rows: int
    steps: tuple[float, float, float]
    columns: int  # on each side of the beam
    planes: int
    carrier: float
    attenuation: float
    exponent: float
    polar: bool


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
    response: beam.Response | None = None,
) -> Frame:
    """The echoes of point scatterers (Alessandrini 2.18), each with the PSF of its own depth and elevation.

    The gain is fixed: a unit scatterer at the focus gives an envelope that peaks near 1. Scatterers outside
    the frame count where the PSF reaches them. The error is about 1 % of the echo.

    Parameters
    ----------
    positions : (n, 3) array
        Depth, lateral position and elevation, in metres.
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
    places = beam.check_points("positions", positions) if np.size(positions) else np.empty((0, 3))
    strengths = finite_array("amplitudes", amplitudes) if len(places) else np.empty(0)
    if np.iscomplexobj(strengths) or strengths.shape not in ((), (len(places),)):
        raise ValueError(f"amplitudes must be real, one for each of the {len(places)} positions")
    strengths = np.full(len(places), strengths) if strengths.ndim == 0 else strengths
    if geometry == "polar":
        if np.abs(lines).max() >= np.pi / 2:
            raise ValueError(
                "a sector's angles are in radians, and must stay within a quarter turn of the axis"
            )
        ranges = np.hypot(places[:, 0], places[:, 1])
        places, lines = np.column_stack([ranges, places[:, 1] / ranges, places[:, 2]]), np.sin(lines)

    slabs = _slabs(probe, depths, places, attenuation, attenuation_exponent, geometry == "polar")
    step, carrier = slabs[0].steps[0], slabs[0].carrier
    pieces = [(round((s.top - depths[0]) / step), _slab_echoes(s, places, strengths, lines)) for s in slabs]
    # Pieces are centred on their slabs. The padding keeps the response's ringing from wrapping round.
    starts = [
        row - (len(piece) - slab.rows - 1) // 2 for (row, piece), slab in zip(pieces, slabs, strict=True)
    ]
    first = min(0, *starts)
    last = max(
        int((depths[-1] - depths[0]) / step), *(r + len(p) for r, (_, p) in zip(starts, pieces, strict=True))
    )
    baseband = np.zeros((fft.next_fast_len(last - first + 64), len(lines)), complex)
    for row, (_, piece) in zip(starts, pieces, strict=True):
        baseband[row - first : row - first + len(piece)] += piece

    top = depths[0] + first * step
    frequencies = carrier + fft.fftfreq(len(baseband), 2 * step / probe.sound_speed)
    band = (frequencies > 0) & (frequencies < probe.center_frequency * (1 + 2 * probe.bandwidth))
    frequencies, spectra = frequencies[band], fft.fft(baseband, axis=0, norm="forward")[band]
    phase = 4 * np.pi / probe.sound_speed * (carrier * top + frequencies * (depths[0] - top))
    spectra *= np.exp(1j * phase)[:, None] * (1 if response is None else beam.respond(response, frequencies))
    data = synthesize(probe, spectra, frequencies, depths - depths[0], kind, steps[0])
    return layout.replace(
        data=data, kind=kind, carrier=probe.center_frequency / rate if kind == "iq" else None
    )


def _slabs(
    probe: Probe, depths: np.ndarray, places: np.ndarray, attenuation: float, exponent: float, polar: bool
) -> list[_Slab]:
    """Cut the depths that can reach the frame into slabs, each with cells fine enough for its beam."""
    step = probe.axial_resolution / _CELLS
    # Binning is most exact at the carrier, so follow the band as attenuation lowers it.
    band = probe.center_frequency * np.linspace(0.02, 2, 100)
    loss = absorption(band, depths[0] + depths[-1], attenuation, exponent=exponent, reference=band[49])
    carrier = float(band[np.argmax(np.abs(loss * pulse_spectrum(probe, band)))])
    above, below = (
        beam.echo_reach(probe, z, np.array([0, beam.beam_radii(probe, z)[0]]), np.zeros(1))
        for z in np.maximum(depths[[0, -1]], probe.wavelength)
    )
    top = depths[0] - step * min(np.ceil(above / step), np.ceil(depths[0] / step) - 2)
    thickness = max(places[:, 2].max(initial=0), -places[:, 2].min(initial=0))
    slabs: list[_Slab] = []
    while top < depths[-1] + below:
        sines = [np.sin(np.arctan2(size / 2, top)) for size, _ in probe.apertures]
        # The steepest ray falls a whole turn behind the axial one, there and back, within this distance.
        turn = probe.wavelength / (2 - 2 * np.sqrt(1 - max(sines) ** 2))
        rows = int(np.clip(min(turn, top / 3) / step, 4, 128))
        lateral, elevation = (float(probe.wavelength / (2 * sine) / _CELLS) for sine in sines)
        radii = np.maximum(beam.beam_radii(probe, top), beam.beam_radii(probe, top + rows * step))
        planes = int(np.ceil(min(thickness, radii[1]) / elevation)) + 1
        cell = (step, lateral / (top + rows * step) if polar else lateral, elevation)
        columns = int(min(radii[0] / lateral + 1, 0.99 / cell[1] if polar else np.inf))
        slabs.append(
            _Slab(probe, float(top), rows, cell, columns, planes, carrier, attenuation, exponent, polar)
        )
        top += rows * step
    return slabs


def _slab_echoes(slab: _Slab, places: np.ndarray, strengths: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """One slab's baseband echoes on `lines`, in rows that extend equally above and below the slab."""
    step, pitch, _ = slab.steps
    left = lines[0] - (slab.columns + 2) * pitch
    columns = fft.next_fast_len(int((lines[-1] - left) / pitch) + slab.columns + 4)
    cells = np.zeros((slab.rows + 1, columns, slab.planes + 1), np.complex64)
    wavenumber = 4 * np.pi * slab.carrier / slab.probe.sound_speed
    if not _deposit(cells, places, strengths, slab.top, left, slab.steps, wavenumber):
        return np.zeros((slab.rows + 1, len(lines)))
    mixing, kernels = _components(slab)
    sources = mixing @ cells[..., :-1].swapaxes(1, 2)
    rows = slab.rows + kernels.shape[1]
    padded = fft.next_fast_len(rows)
    sources = fft.fft(fft.fft(sources, overwrite_x=True), padded, axis=0)
    sources *= fft.fft(fft.fft(kernels.swapaxes(0, 1), padded, axis=0), columns)
    # Undo the triangles of the binning along both axes, and the cubic spline that reads off the lines.
    smoothing = np.outer(np.sinc(fft.fftfreq(padded)) ** 2, np.sinc(fft.fftfreq(columns)) ** 6)
    image = np.roll(
        fft.ifft2(sources.sum(1) / smoothing.astype(np.float32))[:rows], -(kernels.shape[2] // 2), 1
    )
    return BSpline(np.arange(-2.0, columns + 2), image, 3, axis=1)((lines - left) / pitch)


@numba.njit(cache=True, fastmath=True)
def _deposit(
    cells: np.ndarray, places: np.ndarray, strengths: np.ndarray, top: float, left: float,
    steps: tuple[float, float, float], wavenumber: float,
) -> int:  # fmt: skip
    """Share each scatterer, with its carrier phase, among the 8 nearest cells; return how many fell inside."""
    rows, columns, planes = cells.shape
    count = 0
    for n in range(len(places)):
        z = (places[n, 0] - top) / steps[0]
        if not 0 <= z < rows - 1:
            continue
        x, y = (places[n, 1] - left) / steps[1], abs(places[n, 2]) / steps[2]
        if not (0 <= x < columns - 1 and y < planes - 1):
            continue
        i, j, k = int(z), int(x), int(y)
        phase = wavenumber * places[n, 0]
        value = complex(strengths[n] * np.cos(phase), -strengths[n] * np.sin(phase))
        for row, along in ((i, i + 1 - z), (i + 1, z - i)):
            for column, share in ((j, along * (j + 1 - x)), (j + 1, along * (x - j))):
                cells[row, column, k] += value * (share * (k + 1 - y))
                cells[row, column, k + 1] += value * (share * (y - k))
        count += 1
    return count


@lru_cache(maxsize=64)
def _components(slab: _Slab) -> tuple[np.ndarray, np.ndarray]:
    """A few kernels, and the (row, kernel, plane) mixture of them that gives each cell's PSF."""
    probe, (step, pitch, gap) = slab.probe, slab.steps
    nodes = chebyshev.chebpts1(_DEPTHS)
    depths = slab.top + (nodes + 1) / 2 * slab.rows * step
    lateral = pitch * np.arange(-slab.columns, slab.columns + 1)
    elevation = gap * np.arange(slab.planes + (slab.planes > 1))
    offsets = [lateral * (depth if slab.polar else 1) for depth in depths]
    half = int(max(beam.echo_reach(probe, depths[i], offsets[i], elevation) for i in (0, -1)) / step)
    axial = step * np.arange(-half, half + 1)
    shift = np.exp(4j * np.pi * (probe.center_frequency - slab.carrier) / probe.sound_speed * axial)[:, None]
    medium = {"attenuation": slab.attenuation, "attenuation_exponent": slab.exponent}
    psfs = np.empty((_DEPTHS, elevation.size, axial.size, lateral.size), np.complex64)
    for i, depth in enumerate(depths):
        frequencies, spectra = beam.echoes(
            probe, depth, offsets[i], elevation, window=axial[-1], arc=slab.polar, **medium
        )
        psfs[i] = synthesize(probe, spectra.astype(np.complex64), frequencies, axial, "iq") * shift
    if slab.planes > 1:
        # Sharpen across the planes, by as much as sharing a scatterer between two of them blurs.
        psfs = psfs[:, :-1] - np.diff(psfs, 2, axis=1, prepend=psfs[:, 1:2]) / 12
    psfs = beam.trim(psfs, _LOST)
    flat = psfs.reshape(_DEPTHS * slab.planes, -1).astype(complex)
    energies, vectors = np.linalg.eigh(flat @ flat.conj().T)
    vectors = vectors[:, np.cumsum(energies) >= _LOST * energies.sum()]
    kernels = (vectors.conj().T @ flat).reshape(-1, *psfs.shape[2:])
    series = chebyshev.chebfit(nodes, vectors.reshape(_DEPTHS, -1), _DEPTHS - 1)
    mixing = chebyshev.chebval(np.linspace(-1, 1, slab.rows + 1), series).reshape(
        slab.planes, len(kernels), -1
    )
    return np.ascontiguousarray(mixing.T, np.complex64), kernels.astype(np.complex64)
