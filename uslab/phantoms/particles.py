"""Polyamide particles in water, as the 30 MHz probe of Alessandrini 5.2.1 records them."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from uslab import acoustics
from uslab.frame import Frame, check_range

CONCENTRATIONS = (0.0025, 0.005, 0.0075, 0.01, 0.06, 0.12, 0.24)
PROBE = acoustics.RMV_707B
ROW_SPACING = PROBE.sound_speed / (2 * 500e6)
LINE_PITCH = 3e-3 / 29
DIAMETER, SPREAD = 10e-6, 2e-6

_WATER: dict[str, Any] = {"attenuation": 0.0022, "attenuation_exponent": 2.0}
# The thesis gives none of these three: where the suspension begins, what it takes from the pulse in dB/cm
# for each per cent (about the Born scattering loss), and the RF's rms in counts at 1 % and at the focus.
_SURFACE, _LOSS, _COUNTS = PROBE.focus - 1.5e-3, 1.5, 10.0
# Cells this small (depth, lateral, elevation) sample the PSF without aliasing its energy.
_CELL = np.array([8e-6, 40e-6, 45e-6])
# A law is drawn from a table of equally likely values, as here the normal law of sizes.
_QUANTILES = (np.arange(1024) + 0.5) / 1024
_DIAMETERS = DIAMETER + SPREAD * special.ndtri(_QUANTILES)


def packing_factor(concentration: float, phase: ArrayLike) -> np.ndarray:
    """The Percus-Yevick structure factor S of equal hard spheres that fill the share `concentration`.

    `phase` is q d: the diameter times, for backscatter, twice the wavenumber. Crowded spheres keep their
    distance, so their echoes partly cancel, and the power is S times that of independent ones.

    >>> packing_factor(0.25, 0.0).round(4)  # (1 - φ)⁴ / (1 + 2φ)²
    np.float64(0.1406)
    """
    check_range("the concentration, as a share of the volume,", concentration, 1e-6, 0.45)
    nodes, weights = special.roots_legendre(32)
    r, share = (nodes + 1) / 2, concentration
    direct = (1 + 2 * share) ** 2 * (1 + share * r**3 / 2) - 6 * share * (1 + share / 2) ** 2 * r
    transform = np.sinc(np.multiply.outer(phase, r) / np.pi) @ (direct * r**2 * weights / 2)
    return 1 / (1 + 24 * share * transform / (1 - share) ** 4)


def particle_amplitude(diameter: ArrayLike, frequency: ArrayLike = PROBE.center_frequency) -> np.ndarray:
    """The echo of a weakly scattering sphere: its volume, over the nominal one, times its form factor.

    That is (d / d₀)³ 3 j₁(kd) / kd in the Born approximation, for diameters in metres and frequencies in Hz.

    >>> particle_amplitude([10e-6, 20e-6], 1e5).round(3)
    array([1., 8.])
    """
    phase = 2 * np.pi * np.multiply(frequency, diameter) / PROBE.sound_speed
    return np.divide(diameter, DIAMETER) ** 3 * 3 * special.spherical_jn(1, phase) / phase


def echo_power(concentration: float) -> float:
    """The mean echo power at the focus, relative to that of the 1 % suspension.

    >>> [round(echo_power(share), 1) for share in (0.005, 0.01)]  # half the particles, and a little less loss
    [0.5, 1.0]
    """
    return _focal_power(concentration, _LOSS) / _focal_power(0.01, _LOSS)


def suspension_psf(spacing: tuple[float, float], *, depth: float = PROBE.focus) -> np.ndarray:
    """The IQ echo of a lone particle in the image plane, with the mean spectrum of all sizes.

    `spacing` is (axial, lateral); it and `depth` are in metres. The PSF is odd-sized and of unit energy.

    >>> h = np.abs(suspension_psf((1e-5, 1e-5)))
    >>> round(acoustics.width(h.max(axis=0), 10))  # µm
    96
    """
    return acoustics.psf(PROBE, spacing, depth=depth, kind="iq", response=partial(_response, 1e-6), **_WATER)


def simulate_suspension(
    concentration: float,
    *,
    rng: np.random.Generator,
    shape: tuple[int, int] = (1680, 382),
    pitch: float = LINE_PITCH,
    snr_db: float = 30.0,
    echo_db: float = 0.0,
    loss: float = _LOSS,
) -> Frame:
    """An 8-bit RF frame at 500 MHz, centred on the focus, of particles that fill the share `concentration`.

    Particles lie at random in a volume larger than the frame, each with its own size and the PSF of its
    place. Packing shapes the spectrum, and water and particles attenuate. The gain and the noise floor are
    fixed: the 1 % suspension has `snr_db` at the focus, in the band that demodulation keeps and before
    rounding. `echo_db` raises the echoes alone. Lines are `pitch` metres apart. Each per cent of particles
    attenuates by `loss` dB/cm, times the packing factor.

    >>> rf = simulate_suspension(0.01, rng=np.random.default_rng(0), shape=(80, 200))
    >>> round(float(rf.data.std()), -1)  # counts
    10.0
    """
    check_range("pitch", pitch, 1e-6, 1e-3, "m")
    check_range("snr_db", snr_db, -20, 100, "dB")
    check_range("echo_db", echo_db, -100, 100, "dB")
    check_range("the number of rows", shape[0], 1, 4000)
    check_range("the number of lines", shape[1], 1, 4000)
    check_range("loss", loss, 0, 20, "dB/cm")
    nepers, half = _nepers(concentration, loss), shape[0] * ROW_SPACING / 2
    # The beam opens away from the focus; this far from its axis is about 1 % of the echo power.
    radius = (np.round((0.1e-3 + 0.22 * half) / _CELL[2]) + 0.5) * _CELL[2]
    corner = np.array([PROBE.focus - half - 0.2e-3, -radius, 0])
    size = np.array([2 * half + 0.4e-3, (shape[1] - 1) * pitch + 2 * radius, radius])
    # The beam is symmetric in elevation, so both sides of the image plane are folded onto one.
    positions, amplitudes = _scatterers(2 * _number_density(concentration), corner, size, rng)
    amplitudes *= np.exp(-2 * nepers * np.maximum(positions[:, 0] - _SURFACE, 0))
    echoes = acoustics.scan(
        PROBE,
        positions,
        amplitudes,
        shape,
        (ROW_SPACING, pitch),
        origin=(PROBE.focus - half, 0.0),
        response=partial(_response, concentration),
        **_WATER,
    )
    gain = _COUNTS * 10 ** (echo_db / 20) * np.sqrt(2 / _focal_power(0.01, loss))
    # Demodulation keeps a quarter of the white noise.
    noise = 2 * _COUNTS * 10 ** (-snr_db / 20) * rng.standard_normal(shape)
    return echoes.replace(data=np.clip(np.round(gain * echoes.data + noise), -128, 127).astype(np.float32))


def _scatterers(
    density: float, corner: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and amplitudes in a box: the particles themselves, or cells where those are fewer.

    Both come in order of depth and in single precision, which is how `scan` reads them fastest.
    """
    amplitudes, in_cell = particle_amplitude(_DIAMETERS), density * _CELL.prod()
    if in_cell < 1:
        positions = rng.random((3, rng.poisson(density * size.prod())), np.float32)
        positions[0].sort()
        positions *= size[:, None].astype(np.float32)
        positions += corner[:, None].astype(np.float32)
        return positions.T, _draw(amplitudes, positions.shape[1], rng)
    # A frame at 24 % holds 30 million particles. One scatterer stands for those of each cell, with the
    # second and fourth cumulants of their sum (Campbell's theorem), so the echo keeps its power and kurtosis.
    second, fourth = in_cell * np.mean(amplitudes**2), in_cell * np.mean(amplitudes**4)
    variances = special.gammaincinv(3 * second**2 / fourth, _QUANTILES) * fourth / (3 * second)
    axes = [
        (start + np.arange(step / 2, length + step / 4, step)).astype(np.float32)
        for start, length, step in zip(corner, size, _CELL, strict=True)
    ]
    positions = np.reshape(np.meshgrid(*axes, indexing="ij", copy=False), (3, -1))
    count = positions.shape[1]
    return positions.T, _draw(np.sqrt(variances), count, rng) * rng.standard_normal(count, np.float32)


def _draw(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return values.astype(np.float32)[rng.integers(len(values), size=count, dtype=np.uint16)]


def _number_density(concentration: float) -> float:
    return concentration / float(np.pi / 6 * np.mean(_DIAMETERS**3))


def _packing(concentration: float, frequencies: ArrayLike) -> np.ndarray:
    return packing_factor(concentration, np.multiply(frequencies, 4 * np.pi * DIAMETER / PROBE.sound_speed))


def _nepers(concentration: float, loss: float) -> float:
    """The particles' attenuation at the centre frequency, in nepers a metre."""
    decibels_per_cm = loss * 100 * concentration * _packing(concentration, PROBE.center_frequency)
    return float(decibels_per_cm * 100 * np.log(10) / 20)


def _response(concentration: float, frequencies: np.ndarray) -> np.ndarray:
    """What size and packing do to the echo's spectrum, beyond the amplitudes at the centre frequency."""
    sizes = _DIAMETERS[16::32]
    form = np.mean(particle_amplitude(sizes, frequencies[:, None]) ** 2, axis=1)
    return np.sqrt(form / np.mean(particle_amplitude(sizes) ** 2) * _packing(concentration, frequencies))


@cache
def _focal_power(concentration: float, loss: float) -> float:
    """The mean squared envelope at the focus: number density × mean squared amplitude × ∫|h|² dV."""
    radii, step = np.linspace(0, 0.2e-3, 41, retstep=True)
    frequencies, (spectra,) = acoustics.echoes(PROBE, PROBE.focus, radii, **_WATER)
    period = PROBE.sound_speed / (2 * (frequencies[1] - frequencies[0]))
    rings = 2 * np.pi * radii * step
    energy = period * _response(concentration, frequencies) ** 2 @ np.abs(spectra) ** 2 @ rings  # Parseval
    strength = _number_density(concentration) * np.mean(particle_amplitude(_DIAMETERS) ** 2)
    return float(strength * energy * np.exp(-4 * _nepers(concentration, loss) * (PROBE.focus - _SURFACE)))
