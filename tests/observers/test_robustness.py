from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, linalg, ndimage

from uslab import acoustics
from uslab.observers import System, performance, robustness, thesis_system, thesis_task
from uslab.observers.tasks import SPACING


def test_lump_spectrum_is_that_of_a_gaussian_lump():
    z, x = np.ogrid[-200:201, -20:21]
    lump = np.exp(-((z * SPACING[0]) ** 2 + (x * SPACING[1]) ** 2) / (2 * 0.5e-3**2))
    expected = np.abs(fft.rfft2(lump)) ** 2 / np.sum(lump**2)
    np.testing.assert_allclose(robustness.lump_spectrum(lump.shape, 0.5e-3), expected, atol=1e-6)


def test_equation_5_6_is_the_norm_for_an_empty_object():
    shape, system = (9, 5), System(np.random.default_rng(0).normal(size=(3, 3)), 10)
    lumps = robustness.lump_spectrum(shape, 2e-5)
    h, c = (
        np.transpose([apply(e).ravel() for e in np.eye(45).reshape(45, *shape)])
        for apply in (
            lambda e: ndimage.convolve(e, system.psf, mode="wrap"),
            lambda e: fft.irfft2(fft.rfft2(e) * lumps, shape),
        )
    )
    norm = linalg.eigvalsh(h @ h.T, h @ (np.eye(45) + c) @ h.T + 0.1 * np.eye(45)).max()
    assert robustness.series_bound(system, shape, lumps) == pytest.approx(norm)
    assert norm < robustness.series_bound(system, shape)


@pytest.mark.parametrize(
    ("modulate", "variance"), [(False, 1 + 3**2), (True, np.exp((0.3 * np.log(10)) ** 2 / 2))]
)
def test_lumpy_frames_have_the_right_variance(modulate, variance):
    options = {"system": System([[1.0]], 100), "width": 1e-4, "level": 3.0, "modulate": modulate}
    rf = robustness.acquire_lumpy(np.zeros((201, 31)), 30, rng=0, **options)
    assert rf.var() == pytest.approx(variance, rel=0.04)
    with pytest.raises(ValueError, match="below -1"):
        robustness.acquire_lumpy(np.full((9, 7), -2.0), 1, **options)


def test_a_steered_psf_is_the_echo_seen_by_lines_side_by_side():
    angle, lines = 0.08, np.arange(-3, 4) * SPACING[1]
    probe, psf = replace(acoustics.VF10_5, steering=angle), robustness.mistaken_psf(steering=angle)
    rows = np.arange(-40, 41) * SPACING[0]
    for column, line in zip(psf[:, 9:16].T, lines, strict=True):
        along = -line * np.sin(angle)
        frequencies, spectra = acoustics.echoes(probe, probe.focus + along, line * np.cos(angle), window=1e-3)
        echo = np.exp(4j * np.pi * np.outer(rows - along, frequencies) / probe.sound_speed) @ spectra[0, :, 0]
        assert np.corrcoef(column, echo.real)[0, 1] > 0.97


def test_echoes_are_strongest_at_the_focus():
    assert np.linalg.norm(robustness.depth_psfs(640, 5), axis=(1, 2)).argmax() == 2


def test_wrong_assumptions_cost_detectability():
    task, system = thesis_task(4, scale=0.5), thesis_system(scale=0.5)
    right, wrong = (
        robustness.assumed_filter(System(robustness.mistaken_psf(focus=error), 32), task.shape)
        for error in (0, 2e-3)
    )
    matched = performance(task, system, "wiener").detectability
    assert performance(task, system, right).detectability == pytest.approx(matched, rel=0.01)
    assert performance(task, system, wrong).detectability < 0.8 * matched
    noise = robustness.interference_spectrum(system, task.shape, 11e6)
    naive, aware = (performance(task, system, each, noise=noise).detectability for each in (right, "wiener"))
    assert naive < aware < matched
