import numpy as np
import pytest
from scipy import fft, signal

from uslab import Frame, datasets, imaging


def speckle(shape=(601, 13), carrier=0.12, bandwidth=0.5, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    band = 0.5 ** ((2 * (fft.rfftfreq(shape[-2]) / carrier - 1) / bandwidth) ** 2)
    rf = fft.irfft(fft.rfft(noise, axis=-2) * band[:, None], shape[-2], axis=-2)
    return rf / rf.std()


@pytest.mark.parametrize("shape", [(64, 5), (65, 5), (3, 31, 4), (1, 3)])
def test_envelope_is_scipys(shape):
    rf = np.random.default_rng(0).normal(3, 1, shape)
    np.testing.assert_allclose(imaging.analytic(rf), signal.hilbert(rf, axis=-2))
    np.testing.assert_allclose(imaging.envelope(Frame(rf, "rf")).data, np.abs(signal.hilbert(rf, axis=-2)))


@pytest.mark.parametrize("rows", [600, 601])
def test_demodulation_is_equation_2_24(rows):
    rf = speckle((2, rows, 5)) + 1
    iq = imaging.demodulate(Frame(rf, "rf", (1e-5, 2e-4), 43e6, 5.1e6))
    expected = signal.hilbert(rf, axis=-2) * np.exp(-2j * np.pi * 5.1 / 43 * np.arange(rows))[:, None]
    np.testing.assert_allclose(iq.data, expected, atol=1e-10)
    assert iq.demodulation_frequency == pytest.approx(5.1e6)
    np.testing.assert_allclose(imaging.modulate(iq).data, rf, atol=1e-10)


@pytest.mark.parametrize(("rows", "decimation"), [(600, 4), (601, 4), (603, 3), (599, 5)])
def test_decimation_keeps_the_samples_and_can_be_undone(rows, decimation):
    rf = Frame(speckle((rows, 7)) * np.hanning(rows)[:, None], "rf", (1e-5, 2e-4), 50e6, 6e6)
    iq = imaging.demodulate(rf, decimation=decimation)
    np.testing.assert_allclose(iq.data, imaging.demodulate(rf).data[::decimation], atol=3e-3)
    assert (iq.spacing[0], iq.sampling_frequency) == pytest.approx((decimation * 1e-5, 50e6 / decimation))
    for known in (iq, iq.replace(carrier=None)):
        back = imaging.modulate(known, upsampling=decimation, rows=rows)
        np.testing.assert_allclose(back.data, rf.data, atol=3e-3)
        assert (*back.spacing, back.sampling_frequency) == pytest.approx((1e-5, 2e-4, 50e6))


def test_decimation_does_not_alias():
    tone = np.cos(2 * np.pi * 0.35 * np.arange(400))[:, None]
    assert np.abs(imaging.demodulate(Frame(tone, "rf", None, 40e6, 4e6), decimation=4).data).max() < 1e-10


def test_single_precision_stays_single():
    rf = Frame(speckle().astype(np.float32), "rf")
    iq = imaging.demodulate(rf, decimation=2)
    assert iq.data.dtype == np.complex64
    assert iq.center_frequency is None and iq.spacing is None
    for result in (
        imaging.modulate(iq, upsampling=2),
        imaging.remove_clutter(rf),
        imaging.compensate_gain(rf),
    ):
        assert result.data.dtype == np.float32
    assert imaging.bmode(rf).data.dtype == np.float32


@pytest.mark.parametrize("spoiled", [False, True])
@pytest.mark.parametrize("bandwidth", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("carrier", [0.03, 0.12, 0.3])
def test_carrier_is_found(carrier, bandwidth, spoiled):
    rf, rng = speckle((1501, 31), carrier, bandwidth), np.random.default_rng(1)
    if spoiled:
        row = np.arange(1501)[:, None]
        rf += 100 + 5 * speckle(rf.shape, carrier / 20, 1.5, seed=2) + 0.7 * rng.normal(size=rf.shape)
        rf += 100 * np.exp(-row / 15) * np.cos(0.3 * row)
    assert imaging.estimate_carrier(Frame(rf * 1e-20, "rf")) == pytest.approx(carrier, rel=0.04)


def test_carrier_is_found_in_one_noisy_line():
    for seed in range(20):
        rf = speckle((2000, 1), 0.06, seed=seed) + np.random.default_rng(seed + 99).normal(0, 0.5, (2000, 1))
        assert imaging.estimate_carrier(Frame(rf, "rf")) == pytest.approx(0.06, rel=0.15)


@pytest.mark.usefixtures("data_folder")
def test_carrier_is_found_in_measured_rf():
    liver, _ = datasets.mouse_liver()
    assert imaging.estimate_carrier(liver) * 60e6 == pytest.approx(12.7e6, rel=0.03)
    assert imaging.estimate_carrier(datasets.beef()) == pytest.approx(0.168, rel=0.03)


def test_clutter_is_removed_and_the_echo_kept():
    rf = speckle()
    clutter = 30 + 10 * np.linspace(-1, 1, 601)[:, None] + 3 * speckle(carrier=0.01, seed=1)
    cleaned = imaging.remove_clutter(Frame(rf + clutter, "rf")).data
    assert np.std((cleaned - rf)[20:-20]) < 0.02


def test_gain_compensation_levels_a_known_decay():
    depth = 0.01 + 2e-5 * np.arange(601)[:, None]
    rf = speckle((601, 200))
    faded = Frame(rf * 10 ** (-1.5 * 5 * 200 * depth / 20), "rf", 2e-5, None, 5e6, origin=(0.01, 0))
    np.testing.assert_allclose(imaging.compensate_gain(faded, attenuation=1.5).data, rf)
    gain = imaging.compensate_gain(faded).data[:, 0] / rf[:, 0]
    assert gain.max() / gain.min() < 1.1


def test_gain_compensation_ignores_the_blank_sides_of_a_sector():
    rf = speckle((601, 200)) * (np.arange(200) < np.linspace(40, 200, 601)[:, None])
    gain = imaging.compensate_gain(Frame(rf, "rf")).data[:, 0] / rf[:, 0]
    assert gain.max() / gain.min() < 1.15


def test_bmode_is_decibels_and_clips_only_when_asked():
    frame = Frame(np.array([[5.0, 0.5, 5e-9, 0]]), "envelope")
    np.testing.assert_allclose(imaging.bmode(frame).data, [[0, -20, -180, -180]])
    np.testing.assert_allclose(
        imaging.bmode(frame, reference=0.5, dynamic_range=40).data, [[20, 0, -40, -40]]
    )
    assert imaging.bmode(Frame(np.eye(2), "envelope")).data.min() == pytest.approx(-120)


def test_scan_conversion_restores_cartesian_coordinates():
    ranges, angles = 0.02 + 4e-4 * np.arange(151)[:, None], -0.3 + 0.01 * np.arange(91)
    places = np.stack([ranges * np.cos(angles), ranges * np.sin(angles)])
    polar = Frame(places, "image", (4e-4, 0.01), origin=(0.02, -0.3), geometry="polar")
    image = imaging.scan_convert(polar, pixel=5e-4, fill=-1)
    z, x = np.indices(image.shape[1:]) * 5e-4 + np.reshape(image.origin, (2, 1, 1))
    inside = image.data[0] != -1
    np.testing.assert_allclose(image.data[:, inside], [z[inside], x[inside]], atol=2e-6)
    assert inside.sum() * 5e-4**2 == pytest.approx(0.9 / 2 * (0.08**2 - 0.02**2), rel=0.01)
    assert image.geometry == "cartesian"


RF = Frame(speckle(), "rf", None, 50e6, 6e6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: imaging.demodulate(RF.replace(center_frequency=30e6)), "Nyquist"),
        (lambda: imaging.demodulate(RF, decimation=0), "decimation"),
        (lambda: imaging.demodulate(RF, decimation=2.5), "decimation"),
        (lambda: imaging.demodulate(Frame(np.ones((50, 3)), "rf")), "constant"),
        (lambda: imaging.demodulate(imaging.envelope(RF)), "kind"),
        (lambda: imaging.envelope(imaging.bmode(RF)), "kind"),
        (lambda: imaging.envelope(RF.data), "Frame"),
        (lambda: imaging.modulate(imaging.demodulate(RF, decimation=4)), "alias"),
        (lambda: imaging.modulate(imaging.demodulate(RF), rows=700), "rows"),
        (lambda: imaging.modulate(Frame(RF.data + 0j, "iq")), "carrier"),
        (lambda: imaging.compensate_gain(RF, attenuation=0.5), "spacing"),
        (lambda: imaging.bmode(RF, dynamic_range=-60), "dynamic_range"),
        (lambda: imaging.bmode(RF.replace(data=0 * RF.data)), "zero"),
        (lambda: imaging.scan_convert(imaging.bmode(RF)), "polar"),
        (
            lambda: imaging.scan_convert(imaging.bmode(RF).replace(geometry="polar", spacing=(1e-4, 1))),
            "radians",
        ),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_modulation_folds_a_band_that_crosses_zero_frequency():
    real, imaginary = np.random.default_rng(0).normal(size=(2, 31, 5))
    iq, carrier = real + 1j * imaginary, 4 / 31
    wave = np.exp(2j * np.pi * carrier * np.arange(93) / 3)[:, None]
    rf = imaging.modulate(Frame(iq, "iq", carrier=carrier), upsampling=3)
    np.testing.assert_allclose(rf.data, (signal.resample(iq, 93) * wave).real, atol=1e-12)
