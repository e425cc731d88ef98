from dataclasses import replace

import numpy as np
import pytest

from uslab import acoustics, imaging
from uslab.acoustics import CARDIAC, RMV_707B, VF10_5
from uslab.acoustics.pulses import synthesize

GRID = {"shape": (61, 23), "spacing": (11.84e-6, 37e-6), "origin": (12.1e-3, -0.3e-3)}


def one_by_one(probe, positions, amplitudes, frame, **options):
    """The sum of every scatterer's own echoes, with no binning or compression."""
    z, x = (o + s * np.arange(n) for o, s, n in zip(frame.origin, frame.spacing, frame.shape, strict=True))
    total = 0
    for (depth, lateral, elevation), amplitude in zip(positions, amplitudes, strict=True):
        window = np.abs(z - depth).max()
        frequencies, (spectra,) = acoustics.echoes(
            probe, depth, x - lateral, elevation, window=window, **options
        )
        delay = np.exp(-4j * np.pi * frequencies * (depth - z[0]) / probe.sound_speed)[:, None]
        total += amplitude * synthesize(
            probe, spectra * delay, frequencies, z - z[0], frame.kind, frame.spacing[0]
        )
    return total


def error(ours, truth):
    return np.linalg.norm(ours - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(
    ("probe", "spacing", "depth", "thickness", "kind", "attenuation"),
    [
        (RMV_707B, (11.84e-6, 103e-6), 11.8e-3, 2e-4, "iq", 0.0),
        (RMV_707B, (5e-6, 12e-6), 12.5e-3, 1e-4, "rf", 0.4),
        (replace(VF10_5, height=6e-3), (19.25e-6, 2e-4), 0.035, 0, "rf", 0.5),
        (CARDIAC, (1e-4, 7e-4), 0.06, 2e-3, "iq", 0.5),
    ],
)
def test_scan_is_the_sum_of_single_echoes(probe, spacing, depth, thickness, kind, attenuation):
    rng, shape, origin = np.random.default_rng(3), (83, 17), (depth, -1e-3)
    # Some scatterers lie outside the frame, on every side.
    inside = rng.uniform(-0.1, 1.1, (25, 2)) * shape * spacing + origin
    positions, amplitudes = np.column_stack([inside, rng.uniform(-1, 1, 25) * thickness]), rng.normal(size=25)
    frame = acoustics.scan(
        probe, positions, amplitudes, shape, spacing, origin=origin, kind=kind, attenuation=attenuation
    )
    truth = one_by_one(probe, positions, amplitudes, frame, attenuation=attenuation)
    assert error(frame.data, truth) < 0.03


def test_iq_is_the_demodulated_rf_and_the_response_filters_it():
    point, options = (
        [[12.4321e-3, 0.05e-3, 0]],
        {"origin": GRID["origin"], "response": lambda f: (f / 30e6) ** 2},
    )
    rf = acoustics.scan(RMV_707B, point, 1, (480, 23), (1.48e-6, 37e-6), **options)
    iq = acoustics.scan(RMV_707B, point, 1, (60, 23), (11.84e-6, 37e-6), kind="iq", **options)
    demodulated = imaging.demodulate(rf, decimation=8)
    assert error(iq.data, demodulated.data) < 0.005
    assert iq.carrier == pytest.approx(demodulated.carrier)
    plain = acoustics.scan(RMV_707B, point, 1, (480, 23), (1.48e-6, 37e-6), origin=GRID["origin"]).data
    curvature = -np.diff(plain, 2, axis=0) / (2 * np.pi * 30 / 500) ** 2
    assert error(rf.data[1:-1], curvature) < 0.02


def test_gain_is_fixed_and_borders_do_not_wrap():
    corner = [[12.1e-3, -0.3e-3, 0]]
    weak, strong = (acoustics.scan(RMV_707B, corner, a, kind="iq", **GRID).data for a in (1e-9, -1e6))
    assert error(strong, -1e15 * weak) < 1e-5
    assert max(np.abs(weak[-10:]).max(), np.abs(weak[:, -2:]).max()) < 5e-3 * np.abs(weak).max()
    for nothing in (np.empty((0, 3)), [[1e-3, 0, 0], [0.1, 0, 0], [12.5e-3, 0.02, 0]]):
        assert not acoustics.scan(RMV_707B, nothing, 1, kind="iq", **GRID).data.any()


def test_a_sector_puts_points_in_place_with_the_steered_beams_width():
    angle, depth = 0.5, 0.08
    point = depth * np.array([[np.cos(angle), np.sin(angle), 0]])
    frame = acoustics.scan(
        CARDIAC, point, 1, (41, 81), (1e-4, 2e-3), origin=(0.078, 0.42), kind="iq", geometry="polar"
    )
    envelope = imaging.envelope(frame)
    assert np.unravel_index(envelope.data.argmax(), frame.shape) == (20, 40)
    steered = np.abs(acoustics.psf(replace(CARDIAC, steering=angle), (1e-4, 2e-3 * depth), kind="iq"))
    assert acoustics.width(envelope.data.max(0)) == pytest.approx(acoustics.width(steered.max(0)), rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"positions": [[12e-3, 0]]}, r"\(n, 3\)"),
        ({"positions": [[-12e-3, 0, 0]]}, "positive depth"),
        ({"positions": [[1e-3, 0, 0]], "origin": (0, 0)}, "too near"),
        ({"amplitudes": [1, 2]}, "one for each"),
        ({"amplitudes": np.nan}, "NaN"),
        ({"shape": (0, 4)}, "shape"),
        ({"origin": (12.1, 0)}, "deep"),
        ({"kind": "rf"}, "cannot hold"),
        ({"geometry": "polar", "origin": (0.012, -30)}, "radians"),
        ({"probe": replace(CARDIAC, steering=0.1)}, "steering"),
    ],
)
def test_scan_refuses_bad_input(options, cause):
    good = {"probe": RMV_707B, "positions": [[12e-3, 0, 0]], "amplitudes": 1, "kind": "iq", **GRID}
    with pytest.raises(ValueError, match=cause):
        acoustics.scan(**{**good, **options})
