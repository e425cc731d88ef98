"""PSFs, scanning and demodulation, beside PyMUST and scipy."""

from dataclasses import replace

import numpy as np
import pymust
from case import Case
from scipy import signal

from uslab import Frame, acoustics, imaging


def cases():
    rng = np.random.default_rng(0)
    probe = replace(acoustics.VF10_5, height=5e-3)
    theirs = pymust.utils.Param()
    theirs.update(fc=7.2e6, bandwidth=51, Nelements=96, pitch=0.2e-3, width=0.18e-3, radius=np.inf, c=1540)
    theirs.update(height=5e-3, focus=0.04, baffle="rigid", fs=40e6)
    delays = pymust.txdelay(0, 0.04, theirs)

    def their_psf():
        x = 5e-5 * np.arange(-60, 61)
        _, spectra, kept = pymust.pfield(x, 0 * x, 0.035 + 0 * x, delays, theirs)
        times = 2 * (0.035 / 1540 + delays.max()) + np.arange(-50, 51) / 40e6
        waves = np.exp(-2j * np.pi * np.outer(times, np.linspace(0, 14.4e6, kept.size)[kept]))
        return (waves @ spectra[:, 0].T ** 2).real

    yield Case(
        "PSF of a 96-element array, 101 x 121",
        lambda: acoustics.psf(probe, (19.25e-6, 5e-5), depth=0.035, shape=(101, 121)),
        "PyMUST pfield",
        their_psf,
        remark="PyMUST is paraxial in elevation; ours integrates over the whole face.",
    )

    positions, amplitudes = (
        rng.uniform([0.034, -8e-3, -1e-3], [0.046, 8e-3, 1e-3], (20_000, 3)),
        rng.normal(size=20_000),
    )
    z, x, y = positions[:2000].T
    yield Case(
        "RF frame, 520 x 64, from 20,000 scatterers",
        lambda: acoustics.scan(
            probe, positions, amplitudes, (520, 64), (19.25e-6, 2e-4), origin=(0.035, -6.3e-3)
        ),
        "PyMUST simus",
        lambda: pymust.simus(x, y, z, amplitudes[:2000], delays, theirs),
        peer_scale=640,
        remark="PyMUST also simulates every channel; a tenth of the scatterers is timed, for one line of 64. "
        "Ours reuses its PSFs "
        "after the first call, and errs by 2 to 3 %.",
    )

    particles = rng.uniform([11.2e-3, 0, -2e-4], [14.2e-3, 11.5e-3, 2e-4], (1_000_000, 3))
    grid = {"shape": (210, 382), "spacing": (11.84e-6, 30e-6), "origin": (11.45e-3, 0)}
    yield Case(
        "IQ frame, 210 x 382, from a million scatterers",
        lambda: acoustics.scan(acoustics.RMV_707B, particles, 1.0, kind="iq", **grid),
    )

    rf = Frame(rng.normal(size=(2048, 256)), "rf", sampling_frequency=40e6, center_frequency=5e6)
    yield Case(
        "Envelope, 2048 x 256",
        lambda: imaging.envelope(rf),
        "scipy.signal.hilbert",
        lambda: np.abs(signal.hilbert(rf.data, axis=0)),
        remark="The same numbers; both are two Fourier transforms.",
    )
    yield Case(
        "Demodulation and decimation by 4, 2048 x 256",
        lambda: imaging.demodulate(rf, decimation=4),
        "PyMUST rf2iq",
        lambda: pymust.rf2iq(rf.data, 40e6, 5e6)[::4],
    )
