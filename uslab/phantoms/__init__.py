"""Simulated tissue with a known truth: speckle, suspensions of particles, and hearts."""

from uslab.phantoms.heart import simulate_hearts
from uslab.phantoms.particles import (
    echo_power,
    packing_factor,
    particle_amplitude,
    simulate_suspension,
    suspension_psf,
)
from uslab.phantoms.speckle import random_walk, resolution_cell, speckle_iq

__all__ = [
    "echo_power",
    "packing_factor",
    "particle_amplitude",
    "random_walk",
    "resolution_cell",
    "simulate_hearts",
    "simulate_suspension",
    "speckle_iq",
    "suspension_psf",
]
