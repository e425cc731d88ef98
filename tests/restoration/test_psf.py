import numpy as np
import pytest
from scipy import signal

from uslab import Frame, acoustics
from uslab.restoration import estimate_psf, ggd_scene, observe, psf_correlation, speckle_width, unwrap_phase


def frame_of(psf, shape, size=(211, 160)):
    return ggd_scene(psf, shape, size, snr_db=30, rng=np.random.default_rng(0))[0]


@pytest.mark.parametrize("kind", ["rf", "iq"])
@pytest.mark.parametrize("method", ["spectrum", "cepstrum", "homomorphic"])
def test_magnitude(gabor, kind, method):
    psf = gabor(kind, chirp=0)
    estimate = estimate_psf(frame_of(psf, 2), method=method, phase=method == "spectrum")
    assert psf_correlation(estimate, psf) > 0.995
    assert np.iscomplexobj(estimate) == (kind == "iq")
    assert np.linalg.norm(estimate) == pytest.approx(1)
    peak = np.unravel_index(np.abs(estimate).argmax(), estimate.shape)
    assert tuple(2 * np.array(peak) + 1) == estimate.shape


@pytest.mark.parametrize(("kind", "axial", "depth"), [("iq", 11.84e-6, 11.9e-3), ("rf", 6e-6, 13.4e-3)])
def test_phase_is_found_on_sparse_scenes_and_left_alone_on_dense(kind, axial, depth):
    psf = acoustics.psf(acoustics.RMV_707B, (axial, 40e-6), depth=depth, kind=kind)
    sparse, dense = (frame_of(psf, shape) for shape in (0.3, 2))
    assert psf_correlation(estimate_psf(sparse, phase=False), psf) < 0.95
    # At whole shifts only, since the estimate is aligned with the samples.
    assert np.abs(signal.correlate(estimate_psf(sparse), psf)).max() > 0.98
    assert np.allclose(estimate_psf(dense), estimate_psf(dense, phase=False), atol=1e-5)


@pytest.mark.parametrize("shape", [0.3, 2])
def test_small_noisy_frames_are_enough(gabor, shape):
    rng, psf = np.random.default_rng(1), gabor("rf", chirp=0)
    frames = (ggd_scene(psf, shape, (110, 90), snr_db=20, rng=rng)[0] for _ in range(4))
    assert min(psf_correlation(estimate_psf(frame), psf) for frame in frames) > 0.995


def test_a_phase_that_only_moves_energy_between_the_halves_is_refused(gabor):
    for seed in range(5):
        frame, _ = ggd_scene(gabor("rf", chirp=0), 2, (160, 128), snr_db=35, rng=np.random.default_rng(seed))
        assert np.allclose(estimate_psf(frame), estimate_psf(frame, phase=False), atol=1e-5)


def test_the_bispectrum_needs_a_skewed_reflectivity():
    rng, time = np.random.default_rng(0), np.arange(24)
    psf = (np.exp(-time / 5) * np.sin(0.5 * time + 0.06 * time**2))[:, None]
    skewed = rng.gamma(0.1, size=(600, 64)) - 0.1
    frames = (
        observe(x, psf, snr_db=30, rng=rng)[0] for x in (skewed, skewed * rng.choice([-1, 1], skewed.shape))
    )
    with_skew, without = (psf_correlation(estimate_psf(frame, method="bispectrum"), psf) for frame in frames)
    assert with_skew > 0.99 and without < 0.98


@pytest.mark.parametrize("method", ["cepstrum", "homomorphic"])
def test_homomorphic_phase_is_right_where_unwrapping_is_possible(gabor, method):
    rng, psf = np.random.default_rng(0), gabor("iq", chirp=1.5)
    scene = np.zeros((108, 94))
    scene[50, 44] = 1
    frame, _ = observe(scene, psf, snr_db=30, rng=rng)
    assert psf_correlation(estimate_psf(frame, method=method, phase=False), psf) < 0.95
    assert psf_correlation(estimate_psf(frame, method=method), psf) > 0.98


def test_segments_follow_the_depth(gabor):
    psfs = gabor("iq", 0), gabor("iq", 0)[:, ::2] * np.exp(0.6j * np.arange(13))[:, None]
    frame = Frame(np.vstack([frame_of(psf, 2, (120, 130)).data for psf in psfs]), "iq")
    for estimate, psf in zip(estimate_psf(frame, segments=2), psfs, strict=True):
        assert psf_correlation(estimate, psf) > 0.99


def test_weights_keep_a_noisy_patch_from_spoiling_the_unwrapping():
    rows, columns = np.mgrid[:41, :30]
    true = 0.02 * (rows - 15) ** 2 + 0.9 * columns
    good = (abs(rows - 20) > 6) | (abs(columns - 12) > 5)
    wrapped = np.where(good, np.angle(np.exp(1j * true)), np.random.default_rng(0).uniform(-3, 3, true.shape))
    weighted = unwrap_phase(wrapped, good)
    assert weighted.converged
    assert np.std((weighted.x - true)[good]) < 1e-3 < 0.1 < np.std((unwrap_phase(wrapped).x - true)[good])


def test_speckle_width_of_a_gaussian_psf(gabor):
    expected = 2 * np.sqrt(2 * np.log(2)) * np.array([3, 1.8])
    assert speckle_width(frame_of(gabor("rf", 0), 2)) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("data", "kind", "options", "message"),
    [
        (np.ones((30, 30)), "rf", {}, "constant"),
        (np.zeros((30, 30)), "rf", {}, "zero everywhere"),
        (np.eye(8), "rf", {}, "16 a side"),
        (np.eye(30), "bmode", {}, "kind"),
        (np.eye(30), "rf", {"segments": 0}, "segments"),
        (np.eye(30), "rf", {"method": "guess"}, "method"),
        (1j * np.eye(30), "iq", {"method": "bispectrum"}, "needs an RF frame"),
    ],
)
def test_bad_input(data, kind, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_psf(Frame(data, kind), **options)


def test_unwrapping_is_exact_in_few_steps_when_the_weights_span_a_band():
    rows, columns = np.indices((61, 47)) - np.reshape([30, 23], (2, 1, 1))
    true = (rows**2 + 2 * columns**2) / 60
    weights = np.maximum(np.exp(-(rows**2 + columns**2) / 150), 0.02)
    found = unwrap_phase(np.angle(np.exp(1j * true)), weights, tolerance=1e-9, max_iterations=60)
    assert found.converged and np.allclose(found.x, true - true.mean(), atol=1e-4)


@pytest.mark.parametrize("faintest", [1, 0.01])
def test_unwrapping_fills_samples_without_weight_within_the_range_of_the_rest(faintest):
    true = np.add.outer(np.arange(31), np.arange(25)) / 3
    weights = np.ones(true.shape)
    weights[10:20, 8:16], weights[0, 0] = 0, faintest
    found = unwrap_phase(np.angle(np.exp(1j * true)), weights).x
    assert np.std((found - true)[weights == 1]) < 1e-4 and np.ptp(found) < 1.01 * np.ptp(true)
    assert not unwrap_phase(true, 0 * weights).x.any()
