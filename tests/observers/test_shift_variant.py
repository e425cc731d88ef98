import numpy as np
import pytest

from uslab.observers import filters, robustness, thesis_task
from uslab.observers.shift_variant import ShiftVariantSystem


def dense(psfs, shape):
    """H of Nguyen B.9, scatterer by scatterer, and which of the scatterers lie in the frame."""
    (patches, taps, lines), columns, inside = psfs.shape, [], []
    for row in range(-taps, shape[0] + taps):
        psf = psfs[np.clip(int((row + 0.5) * patches / shape[0]), 0, patches - 1)]
        for line in range(-lines, shape[1] + lines):
            echo = np.zeros((shape[0] + 4 * taps, shape[1] + 4 * lines))
            top, left = 2 * taps + row - (taps - 1) // 2, 2 * lines + line - (lines - 1) // 2
            echo[top : top + taps, left : left + lines] = psf
            columns.append(echo[2 * taps : -2 * taps, 2 * lines : -2 * lines].ravel())
            inside.append(0 <= row < shape[0] and 0 <= line < shape[1])
    return np.transpose(columns), np.array(inside)


@pytest.mark.parametrize("kernels", [(3, 5, 3), (1, 5, 5), (3, 3, 1), (3, 8, 2)])
def test_agrees_with_dense_matrices(kernels):
    rng = np.random.default_rng(0)
    system = ShiftVariantSystem(rng.normal(size=kernels), (15, 7), 20)
    h, inside = dense(system.psfs, (15, 7))
    rf = rng.normal(size=(2, 15, 7))
    expected = h.T @ np.linalg.solve(h @ h.T + 0.01 * np.eye(105), rf.reshape(2, -1).T)
    result = system.wiener(rf, tolerance=1e-10)
    assert result.converged
    np.testing.assert_allclose(result.x.reshape(2, -1), expected[inside].T, atol=1e-8)


@pytest.fixture(scope="module")
def scene():
    task = thesis_task(4, shape=(384, 48))
    system = ShiftVariantSystem(robustness.depth_psfs(384, 7), task.shape, 32)
    rf = system.acquire(task.malignant, 1, rng=0)[0]
    return task, system, rf, system.wiener(rf, tolerance=1e-6).x


def test_the_default_is_accurate_and_the_direct_pass_is_accurate_inside(scene):
    _, system, rf, exact = scene
    default, direct = system.wiener(rf), system.wiener(rf, max_iterations=0)
    assert default.converged
    assert not direct.converged
    assert np.linalg.norm(default.x - exact) < 2e-3 * np.linalg.norm(exact)
    assert np.linalg.norm((direct.x - exact)[:, 12:-12]) < 0.02 * np.linalg.norm(exact[:, 12:-12])


def test_the_iwf_on_top_finds_the_lesion_and_not_the_dim_depths(scene):
    task, system, _, filtered = scene
    result, lesion = system.iterative_wiener(filtered), task.malignant < -0.45
    assert result.converged
    assert np.mean(result.lesion == lesion) > 0.95
    assert result.image[lesion].var() < filtered[lesion].var()


def test_on_circulant_data_the_iwf_on_top_is_the_ordinary_one(scene):
    task, system, *_ = scene
    single = ShiftVariantSystem(system.focal.psf[None], task.shape, 32)
    rf = single.focal.acquire(task.malignant, 1, rng=1)[0]
    on_top = single.iterative_wiener(filters.wiener_filter(rf, single.focal), tolerance=1e-9)
    np.testing.assert_allclose(
        on_top.image, filters.iterative_wiener(rf, single.focal, tolerance=1e-9).image, atol=1e-6
    )


@pytest.mark.parametrize("rf", [np.ones((4, 5)), np.ones((5, 4), complex), np.full((5, 4), np.nan)])
def test_bad_frames_are_refused(rf):
    with pytest.raises(ValueError, match=r"needs real|NaN"):
        ShiftVariantSystem(np.ones((1, 3, 3)), (5, 4), 20).wiener(rf)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("snr_db", "gain"), [(30, 1e-30), (50, 1.0), (90, 1e20)])
def test_the_default_suits_any_psf_noise_and_gain(mirrored, snr_db, gain):
    psfs = np.random.default_rng(2).normal(size=(3, 7, 3))
    system = ShiftVariantSystem(psfs + mirrored * psfs[..., ::-1], (41, 9), snr_db)
    rf = system.acquire(np.zeros((41, 9)), 2, rng=0)
    exact, result = system.wiener(rf, tolerance=1e-8).x, system.wiener(gain * rf.astype(np.float32))
    assert result.converged and result.x.dtype == np.float32
    assert np.linalg.norm(result.x / gain - exact) < 5e-3 * np.linalg.norm(exact)
