import numpy as np
import pytest
from scipy import stats

from uslab import Frame, speckle
from uslab.linear import DepthVaryingBlur
from uslab.restoration import (
    deconvolve,
    estimate_shape,
    ggd_kurtosis,
    ggd_scene,
    observe,
    shape_map,
    whitened_kurtosis,
)


@pytest.mark.parametrize(
    ("kind", "shape", "snr_db"), [("rf", 0.3, 20), ("iq", 0.3, 40), ("iq", 1, 20), ("rf", 2, 40)]
)
def test_shape_is_recovered_from_cropped_frames(gabor, kind, shape, snr_db):
    rng, psf = np.random.default_rng(0), gabor(kind)
    frames = (ggd_scene(psf, shape, (211, 250), snr_db=snr_db, rng=rng)[0] for _ in range(5))
    assert np.mean([estimate_shape(frame, psf) for frame in frames]) == pytest.approx(shape, rel=0.05)


def test_shape_ignores_gain(gabor):
    frame, _ = ggd_scene(gabor("iq"), 0.6, (61, 50), snr_db=30, rng=np.random.default_rng(0))
    louder = estimate_shape(frame.replace(data=frame.data * 1e9), gabor("iq") * 1e-3j)
    assert louder == pytest.approx(estimate_shape(frame, gabor("iq")), rel=1e-4)


def test_kurtosis_is_scipys():
    assert ggd_kurtosis(0.7, 1) == pytest.approx(stats.gennorm(0.7).stats("k"))
    assert ggd_kurtosis(2, 2) == pytest.approx(0, abs=1e-12)


def test_a_fixed_filter_still_takes_out_the_actual_noise(gabor):
    frame, _ = ggd_scene(gabor("iq"), 0.8, (250, 250), snr_db=10, rng=np.random.default_rng(0))
    assert whitened_kurtosis(frame, gabor("iq"), weight=1.0) == pytest.approx(ggd_kurtosis(0.8, 2), rel=0.25)


def test_a_psf_that_fades_with_depth_is_not_mistaken_for_sparsity(gabor):
    rng, psfs = np.random.default_rng(0), [gabor("iq"), gabor("iq") / 10]
    blur = DepthVaryingBlur(psfs, (160, 130))
    x, noise = (speckle.sample("complex-ggd", 2, size, rng) for size in (blur.domain, blur.shape))
    frame = Frame(blur.forward(x) + 0.5 * noise, "iq")
    assert abs(whitened_kurtosis(frame, psfs)) < 0.3
    assert estimate_shape(frame, psfs) > 1.5


def test_map_and_regions_tell_two_tissues_of_equal_brightness_apart(gabor):
    rng, psf = np.random.default_rng(0), gabor("iq")
    scene = np.hstack([speckle.sample("complex-ggd", shape, (170, 140), rng) for shape in (0.5, 2)])
    frame, _ = observe(scene, psf, snr_db=30, rng=rng)
    left, right = np.s_[:, :100], np.s_[:, -100:]
    shapes = shape_map(frame, psf)
    assert np.median(shapes[left]) == pytest.approx(0.5, rel=0.2)
    assert np.median(shapes[right]) > 1.5
    sparse, dense = whitened_kurtosis(frame, psf, regions=[left, right])
    assert sparse == pytest.approx(ggd_kurtosis(0.5, 2), rel=0.35)
    assert abs(dense) < 0.4
    with pytest.raises(ValueError, match="no samples"):
        whitened_kurtosis(frame, psf, regions=[np.s_[:0]])


@pytest.mark.parametrize("shape", [0.7, 2])
def test_a_fade_of_20_db_is_not_sparsity(gabor, shape):
    frame, _ = ggd_scene(gabor("rf"), shape, (500, 120), snr_db=30, rng=np.random.default_rng(0))
    faded = Frame(frame.data * np.geomspace(1, 0.1, 500)[:, None], "rf")
    expected = estimate_shape(frame, gabor("rf"))
    assert estimate_shape(faded, gabor("rf")) == pytest.approx(expected, rel=0.1)
    assert deconvolve(faded, gabor("rf")).shape == pytest.approx(expected, rel=0.1)


def test_echoes_that_lie_only_along_a_border_have_a_shape(gabor):
    frame, _ = ggd_scene(gabor("rf"), 1, (96, 32), snr_db=30, rng=np.random.default_rng(0))
    strip = frame.replace(valid=np.indices(frame.shape)[0] < 10)
    assert 0.15 < estimate_shape(strip, gabor("rf")) <= 2.5


@pytest.mark.parametrize("kind", ["rf", "iq"])
def test_noise_has_no_shape_but_echoes_as_weak_as_it_have(gabor, kind):
    for rng in np.random.default_rng(0).spawn(4):
        noise = rng.normal(size=(151, 90, 2)) @ ([1, 1j] if kind == "iq" else [1, 0])
        with pytest.raises(ValueError, match="almost all noise"):
            estimate_shape(Frame(noise, kind), gabor(kind))
        faint, _ = ggd_scene(gabor(kind), 0.3, (151, 90), snr_db=-3, rng=rng)
        assert estimate_shape(faint, gabor(kind)) < 0.5
