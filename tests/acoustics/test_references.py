"""The simulator against closed forms, PyMUST and Field II."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, ndimage, signal, special

from uslab import acoustics
from uslab.acoustics import RMV_707B, Array


def widths(image):
    return np.array([acoustics.width(np.abs(image).max(axis)) for axis in (1, 0)])


@pytest.mark.parametrize("frequency", [18e6, 30e6, 45e6])
def test_focused_piston_on_axis_matches_oneil(frequency):
    radius, focus, k = RMV_707B.diameter / 2, RMV_707B.focus, 2 * np.pi * frequency / RMV_707B.sound_speed
    z = np.linspace(3e-3, 40e-3, 200)
    rim = np.hypot(radius, z - focus + np.sqrt(focus**2 - radius**2))
    exact = (np.exp(-1j * k * z) - np.exp(-1j * k * rim)) / (1j * k * (1 - z / focus))
    ours = acoustics.field(RMV_707B, np.column_stack([z, 0 * z, 0 * z]), [frequency])[:, 0]
    # Each depth is held to its own scale, so the strong focus cannot hide an error elsewhere.
    scale = np.minimum(2 / (k * np.abs(1 - z / focus)), np.abs(exact).max())
    assert np.max(np.abs(ours - exact) / scale) < 0.01


def test_flat_piston_far_field_is_a_jinc():
    probe = replace(RMV_707B, focus=np.inf, diameter=0.5e-3)
    angles = np.linspace(1e-4, 0.5, 40)
    points = 0.5 * np.column_stack([np.cos(angles), 0.6 * np.sin(angles), 0.8 * np.sin(angles)])
    pattern = np.abs(acoustics.field(probe, points, [30e6])[:, 0])
    argument = np.pi * probe.diameter / probe.wavelength * np.sin(angles)
    np.testing.assert_allclose(pattern / pattern[0], np.abs(2 * special.j1(argument) / argument), atol=3e-3)


@pytest.mark.parametrize("depth", [0.02, 0.03, 0.04])
@pytest.mark.parametrize(
    "options", [{}, {"steering": 0.4}, {"apodization": "hann"}, {"attenuation": 0.5}], ids=str
)
def test_widths_match_pymust(depth, options):
    pymust = pytest.importorskip("pymust")
    options = dict(options)
    attenuation = options.pop("attenuation", 0.0)
    probe = replace(acoustics.VF10_5, elements=48, focus=0.03, height=5e-3, elevation_focus=0.025, **options)
    theirs = pymust.utils.Param()
    theirs.update(fc=7.2e6, bandwidth=51, Nelements=48, pitch=0.2e-3, width=0.18e-3, radius=np.inf, c=1540)
    theirs.update(height=5e-3, focus=0.025, baffle="rigid", attenuation=attenuation)
    if probe.apodization == "hann":
        theirs.TXapodization = np.sin(np.pi * (np.arange(48) + 0.5) / 48)[None] ** 2
    direction = np.exp(1j * probe.steering)
    delays = pymust.txdelay(0.03 * direction.imag, 0.03 * direction.real, theirs)
    points = (depth - 1e-4j * np.arange(-30, 31)) * direction
    settings = pymust.utils.Options(FullFrequencyDirectivity=True)
    _, spectra, kept = pymust.pfield(points.imag, 0 * points.imag, points.real, delays, theirs, settings)

    def drive(f):
        return np.abs(theirs.getPulseSpectrumFunction()(2 * np.pi * f))

    def same_pulse(f):
        return drive(f) * theirs.getProbeFunction()(2 * np.pi * f) ** 2 / acoustics.pulse_spectrum(probe, f)

    # By reciprocity the echo is the transmitted field squared, with the drive counted once.
    frequencies = np.linspace(0, 14.4e6, kept.size)[kept]
    times = 2 * (depth + 1e-5 * np.arange(-100, 101)) / 1540 + 2 * delays[0, 23:25].mean()
    echo = np.exp(-2j * np.pi * np.outer(times, frequencies)) @ (spectra[:, 0] ** 2 / drive(frequencies)).T
    ours = acoustics.psf(
        probe,
        (1e-5, 1e-4),
        depth=depth,
        shape=(201, 61),
        kind="iq",
        attenuation=attenuation,
        response=same_pulse,
    )
    np.testing.assert_allclose(widths(ours), widths(echo), rtol=0.05)


# The Field II set: 192 elements, one plane wave, and four isolated points on the axis.
RATE, PITCH, F_NUMBER, SPACING = 120e6, 0.23e-3, 1.5, (2e-5, 4e-5)
ELEMENTS = (np.arange(192) - 95.5) * PITCH


@pytest.fixture(params=range(4))
def field_ii(request, data_folder):
    """One point's depth, the probe, the stored pulse, and 8.5 µs of channel data centred on its echo."""
    h5py = pytest.importorskip("h5py")
    with h5py.File(data_folder / "fieldii_points/rf_dataset.hdf5") as file:
        rf = signal.resample_poly(file["data/rf_data/frame_1/shot_2"][()].astype(float), 6, 1, axis=1)
        impulse = file["sim_params/electroacoustic_impulse_response"][0]
        pulse = np.convolve(np.convolve(file["sim_params/excitation"][0], impulse), impulse)
        depth, lag = (
            file["sim_params/scatters_data"][2, request.param - 4],
            file["data/correction_time_shift"][0, 0],
        )
    # The lens is not stored. Echoes keep one shape at all depths, as if it were focused on each point.
    probe = Array(
        center_frequency=5.2083e6, bandwidth=1.2, focus=np.inf, elements=192, pitch=PITCH, kerf=0.023e-3,
        height=10e-3, elevation_focus=depth,
    )  # fmt: skip
    start = round((2 * depth / 1540 + lag) * RATE) - 512
    return depth, probe, pulse, rf[:, start : start + 1024]


def rms_length(image):
    return np.sqrt(np.cov(np.arange(len(image)), aweights=np.sum(np.abs(image) ** 2, axis=1), ddof=0))


def delay_and_sum(channels, depth):
    z, x = depth + SPACING[0] * np.arange(-60, 61)[:, None, None], SPACING[1] * np.arange(-30, 31)[:, None]
    near = np.flatnonzero(np.abs(ELEMENTS) < depth / F_NUMBER / 2 + 2e-3)
    samples = 512 + (z + np.hypot(z, x - ELEMENTS[near]) - 2 * depth) / 1540 * RATE
    delayed = ndimage.map_coordinates(signal.hilbert(channels), np.broadcast_arrays(near, samples), order=1)
    return np.sum(delayed * (np.abs(x - ELEMENTS[near]) <= z / F_NUMBER / 2), axis=-1)


def channel_transfer(probe, depth, frequencies):
    """From the drive to each element by way of the point, less the time of flight on the axis."""
    transmit = acoustics.field(probe, [[depth, 0, 0]], frequencies)
    points = np.column_stack([depth + 0 * ELEMENTS, ELEMENTS, 0 * ELEMENTS])
    receive = acoustics.field(replace(probe, elements=1), points, frequencies)
    return transmit * receive * np.exp(4j * np.pi * frequencies * depth / 1540)


def test_psf_is_as_wide_as_field_ii(field_ii):
    # These channels were clipped, which lengthens the pulse but keeps its delays. So the pulse is taken from
    # the central channel, and only the lateral width is evidence.
    depth, probe, _, channels = field_ii

    def same_pulse(f):
        spectrum = np.exp(-2j * np.pi * np.outer(f, np.arange(-180, 180)) / RATE) @ channels[96, 332:692]
        return spectrum / channel_transfer(probe, depth, f)[96] / acoustics.pulse_spectrum(probe, f)

    dynamic = replace(probe, dynamic_focus=True, f_number=F_NUMBER)
    ours = acoustics.psf(dynamic, SPACING, depth=depth, shape=(121, 61), kind="iq", response=same_pulse)
    np.testing.assert_allclose(widths(ours)[1], widths(delay_and_sum(channels, depth))[1], rtol=0.1)


def test_channel_echoes_match_field_ii_after_the_same_clipping(field_ii):
    # Only the stored pulse and geometry go in, and one gain, fitted to the central channel's waveform.
    depth, probe, pulse, channels = field_ii
    frequencies = fft.rfftfreq(1024, 1 / RATE)[1:90]
    centred = fft.rfft(pulse, 1024)[1:90] * np.exp(2j * np.pi * frequencies * (len(pulse) / 2 - 512) / RATE)
    linear = fft.irfft(np.pad(channel_transfer(probe, depth, frequencies) * centred, ((0, 0), (1, 0))), 1024)
    linear /= np.abs(linear).max()

    def digitise(rf):
        samples = signal.resample_poly(np.clip(rf, -2048, 2047), 1, 6, axis=-1)
        return signal.resample_poly(samples, 6, 1, axis=-1)[..., :1024]

    def misfit(gain):
        return np.linalg.norm((digitise(gain * linear[96]) - channels[96])[332:692])

    gain = min(2048 * np.geomspace(1, 100, 41), key=misfit)
    ours, theirs = delay_and_sum(digitise(gain * linear), depth), delay_and_sum(channels, depth)
    likeness = abs(np.vdot(ours, theirs)) / np.linalg.norm(ours) / np.linalg.norm(theirs)
    assert gain > 4 * 2048
    np.testing.assert_allclose(widths(ours)[1], widths(theirs)[1], rtol=0.1)
    # Clipping lifts the axial side lobes to about -6 dB, where a width jumps; the RMS length does not.
    np.testing.assert_allclose(rms_length(ours), rms_length(theirs), rtol=0.1)
    assert likeness > 0.97
