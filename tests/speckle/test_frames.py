"""A frame's faults must not change its fit: each is compared with the same tissue recorded well."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage, signal

from uslab import Frame, datasets, imaging, speckle
from uslab.phantoms.speckle import random_walk

SHAPE = (400, 64)
DEPTH = np.linspace(0, 1, SHAPE[0])[:, None]
ROW, COLUMN = np.ogrid[-12:13, -3:4]
PSF = np.exp(-((ROW / 4) ** 2) - (COLUMN / 1.3) ** 2) * np.cos(1.2 * ROW + 0.5)
DISC = np.hypot(DEPTH - 0.5, np.linspace(-0.5, 0.5, SHAPE[1])) < 0.45


@cache
def tissue(name, seed=0):
    rng, size = np.random.default_rng(seed), tuple(np.add(SHAPE, PSF.shape) - 1)
    scatterers = speckle.sample("ggd", 0.4 if name == "sparse" else 2, size, rng)
    if name == "textured":
        texture = ndimage.gaussian_filter(rng.normal(size=size), (10, 3))
        scatterers *= np.exp(0.4 * texture / texture.std())
    rf = signal.fftconvolve(scatterers, PSF, "valid")
    return rf / rf.std() + 0.03 * rng.normal(size=SHAPE)


def blanked(rf):
    return np.where((DEPTH < 0.95) & (np.arange(SHAPE[1]) % 20 != 7), rf, 0)


FAULTS = {
    "unsigned": lambda rf: np.round(100 * rf + 2048),
    "an offset for each line": lambda rf: rf + np.sin(np.arange(SHAPE[1])),
    "clutter": lambda rf: rf + 2 * np.sin(25 * DEPTH + np.arange(SHAPE[1])),
    "ring-down": lambda rf: rf + 20 * np.exp(-15 * DEPTH),
    "fade of 20 dB": lambda rf: rf * 10**-DEPTH,
    "fade of 40 dB": lambda rf: rf * 100**-DEPTH,
    "focus": lambda rf: rf * (0.3 + np.exp(-(((DEPTH - 0.4) / 0.3) ** 2))),
    "clipped": lambda rf: np.clip(rf, -2.5, 2.3),
    "clipped before the gain": lambda rf: np.clip(rf, -2.5, 2.5) * 10**-DEPTH,
    "a dropout": lambda rf: np.where((abs(DEPTH - 0.5) < 0.08) & (np.arange(SHAPE[1]) > 40), 0, rf),
    "lines of noise alone": lambda rf: np.where(np.arange(SHAPE[1]) % 16 == 5, 1e-3 * rf[::-1], rf),
    "all in 8 bits": lambda rf: blanked(np.clip(np.round(70 * rf * 10**-DEPTH + 128 + 9 * DEPTH), 0, 255)),
}


def shapes(rf):
    frame = Frame(rf, "rf")
    signals = {"ggd": frame, "nakagami": imaging.envelope(frame), "complex-ggd": imaging.demodulate(frame)}
    fits = [speckle.fit(each, law, mask=mask) for law, each in signals.items() for mask in (None, DISC)]
    maps = [speckle.parametric_map(signals[law], law, (65, 9)) for law in ("ggd", "nakagami")]
    return [fit.shape for fit in fits] + [np.nanmedian(each.shape) for each in maps]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_a_fault_moves_no_shape_by_a_tenth(name, fault):
    np.testing.assert_allclose(shapes(FAULTS[fault](tissue(name))), shapes(tissue(name)), rtol=0.1)


@pytest.mark.parametrize("limit", [1.5, 1.2])
def test_dense_speckle_survives_heavy_clipping(limit):
    rf = tissue("dense")
    np.testing.assert_allclose(shapes(np.clip(rf, -limit, limit)), shapes(rf), rtol=0.1)


def test_clipped_iq_gets_no_peak_far_above_the_true_ones():
    iq = imaging.demodulate(Frame(tissue("dense"), "rf")).data
    clipped = np.clip(iq.real, -1.3, 1.3) + 1j * np.clip(iq.imag, -1.3, 1.3)
    restored = imaging.remove_clutter(Frame(clipped, "iq")).data
    assert np.abs(restored).max() < 1.5 * np.abs(iq).max()
    assert np.linalg.norm(restored - iq) < np.linalg.norm(clipped - iq)


@pytest.mark.parametrize("name", ["dense", "sparse", "textured"])
def test_tissue_without_a_fade_is_fitted_as_it_is(name):
    for seed in range(8):
        rf = tissue(name, seed)
        assert speckle.fit(Frame(rf, "rf"), "ggd").shape == speckle.fit(rf, "ggd").shape


def test_an_array_is_taken_at_its_word_and_a_fade_can_be_kept():
    envelope = imaging.envelope(Frame(tissue("dense") * 10**-DEPTH, "rf"))
    kept, levelled = speckle.fit(envelope, "nakagami", level_fade=False), speckle.fit(envelope, "nakagami")
    assert kept.shape == speckle.fit(envelope.data, "nakagami").shape < 0.55
    assert levelled.scale == pytest.approx(kept.scale)
    assert 20 * np.log10(levelled.fade[0, 0] / levelled.fade[-1, 0]) == pytest.approx(20, abs=1)
    scales = speckle.parametric_map(envelope, "nakagami", (41, 21)).scale
    assert scales[40].mean() / scales[-41].mean() == pytest.approx(10**0.8, rel=0.15)
    assert speckle.fit(tissue("dense") + 5, "ggd").shape > 5


@pytest.mark.parametrize("fade", [1, 10**-DEPTH])
def test_an_envelope_that_was_itself_rounded_and_clipped(fade):
    counts = np.minimum(np.round(130 * fade * imaging.envelope(Frame(tissue("dense"), "rf")).data), 255)
    frame = Frame(counts, "envelope")
    for method in ("likelihood", "moments"):
        assert speckle.fit(frame, "nakagami", method=method).shape == pytest.approx(1, abs=0.06)
    assert np.median(speckle.parametric_map(frame, "nakagami", (65, 21)).shape) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("fill", [None, 3.0])
def test_scan_conversion_does_not_change_a_fit(fill):
    lines = Frame(tissue("dense") * 10**-DEPTH, "rf", (2e-4, 0.02), origin=(0.01, -0.6), geometry="polar")
    sector = imaging.scan_convert(imaging.envelope(lines), fill=fill)
    assert speckle.fit(sector, "nakagami").shape == pytest.approx(1, abs=0.06)
    np.testing.assert_array_equal(
        np.isnan(speckle.parametric_map(sector, "nakagami", (21, 21)).shape), ~sector.valid
    )


def test_empty_cells_make_a_frame_sparser():
    rng, counts = np.random.default_rng(0), (0.5, 1, 3, 10)
    frames = [Frame(np.abs(random_walk(n, (300, 200), rng)), "envelope") for n in counts]
    assert np.all(np.diff([speckle.fit(frame, "nakagami").shape for frame in frames]) > 0)
    rayleigh = [speckle.fit(frame, "rayleigh") for frame in frames]
    assert np.all(np.diff([speckle.goodness(fit).ks for fit in rayleigh]) < 0)
    np.testing.assert_allclose([fit.scale**2 for fit in rayleigh], 0.5, rtol=0.03)
    moments = [speckle.fit(frame.data, "nakagami", method="moments").shape for frame in frames]
    np.testing.assert_allclose(moments, 1 / (1 + 2 / np.array(counts)), rtol=0.06)


@pytest.mark.usefixtures("data_folder")
def test_measured_rf_gives_the_same_fit_when_it_is_saved_unsigned_with_margins():
    frames, masks = datasets.mouse_liver()
    signed, mask = frames.data[0], masks[0]
    saved = np.pad(signed + 2**15, ((0, 100), (8, 0)))
    first, second = (
        speckle.fit(imaging.envelope(Frame(rf, "rf")), "nakagami", mask=region).shape
        for rf, region in ((signed, mask), (saved, np.pad(mask, ((0, 100), (8, 0)), constant_values=True)))
    )
    assert second == pytest.approx(first, rel=0.01)


@pytest.mark.parametrize("shape", [0.4, 1, 2])
def test_iq_of_three_steps_keeps_its_shape(shape):
    iq = np.round(3 * speckle.sample("complex-ggd", shape, (300, 200), np.random.default_rng(0)))
    assert speckle.fit(iq, "complex-ggd").shape == pytest.approx(shape, rel=0.1)


def test_each_frame_of_a_stack_loses_its_own_fade():
    fades = np.array([np.geomspace(ratio, 1, 300) for ratio in (1, 5, 30, 0.1)])[..., None]
    fades /= np.sqrt(np.mean(fades**2, axis=1, keepdims=True))
    stack = Frame(np.random.default_rng(0).rayleigh(size=(4, 300, 80)) * fades, "envelope")
    assert speckle.fit(stack, "nakagami").shape == pytest.approx(1, abs=0.02)
    mask = np.arange(4)[:, None, None] + np.zeros(stack.shape) > 0  # the first frame is left out
    assert speckle.fit(stack, "nakagami", mask=mask).shape == pytest.approx(1, abs=0.02)
