"""Speckle from randomly placed scatterers (Alessandrini 3.1)."""

import numpy as np

from uslab.linear import Convolution


def random_walk(scatterers: float, size: int | tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Sums of random phasors, `scatterers` of them on average, with E|a|² = 1 (Alessandrini 3.1).

    The number in each sum is Poisson, and amplitudes are Rayleigh, so that the sum of n of them is
    exactly a complex Gaussian of variance n.

    >>> random_walk(5, (2, 3), np.random.default_rng(0)).shape
    (2, 3)
    """
    if not scatterers > 0:
        raise ValueError(f"the mean number of scatterers must be positive, not {scatterers}")
    deviation = np.sqrt(rng.poisson(scatterers, size) / scatterers / 2)
    return deviation * (rng.standard_normal(size) + 1j * rng.standard_normal(size))


def resolution_cell(psf: np.ndarray) -> float:
    """The number of pixels that act as one cell, (Σ|h|²)² / Σ|h|⁴, for an IQ PSF."""
    power = np.abs(psf) ** 2
    return float(power.sum() ** 2 / np.sum(power**2))


def speckle_iq(
    psf: np.ndarray, shape: tuple[int, int], per_cell: float, rng: np.random.Generator
) -> np.ndarray:
    """IQ speckle from `per_cell` scatterers a resolution cell, in tissue that continues beyond the frame.

    Its moments give the Nakagami shape m = 1 / (1 + 2 / per_cell).
    """
    blur = Convolution(psf, shape, dtype=complex)
    return blur.forward(random_walk(per_cell / resolution_cell(psf), blur.domain, rng))
