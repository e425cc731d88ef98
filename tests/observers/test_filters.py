import numpy as np
import pytest
from scipy import ndimage

from uslab import Frame
from uslab.observers import System, filters, smith_wagner, thesis_system, thesis_task, two_afc, wiener_filter

SHAPE = (384, 41)


def frames(number, count=1, seed=0):
    task = thesis_task(number, shape=SHAPE)
    return task, thesis_system().acquire(task.malignant, count, rng=seed)


def level(image, task):
    """The lesion's core over the background, in dB."""
    core = ndimage.binary_erosion(task.benign < -0.5, np.ones((41, 5)))
    return 10 * np.log10(np.mean(image[..., core] ** 2) / np.mean(image[..., task.malignant == 0] ** 2))


@pytest.mark.parametrize("dtype", [float, complex])
def test_with_a_known_map_it_is_the_posterior_mean(dtype):
    rng = np.random.default_rng(0)
    psf, rf = (
        rng.normal(size=(*shape, 2)) @ [1, 1j if dtype is complex else 0] for shape in ((3, 3), (9, 7))
    )
    system, deviation = System(psf, 20), rng.uniform(-1, 2, rf.shape)
    blur = np.transpose(
        [ndimage.convolve(e, system.psf, mode="wrap").ravel() for e in np.eye(63).reshape(63, 9, 7)]
    )
    prior = np.diag(1 + deviation.ravel()) @ blur.conj().T
    expected = prior @ np.linalg.solve(blur @ prior + 0.01 * np.eye(63), rf.ravel())
    result = filters.iterative_wiener(rf, system, deviation, tolerance=1e-11)
    np.testing.assert_allclose(result.image.ravel(), expected, atol=1e-8)


@pytest.mark.parametrize("number", [2, 3, 4, 5])
def test_converges_and_keeps_dark_lesions_dark(number):
    task, rf = frames(number, 2)
    result = filters.iterative_wiener(rf, thesis_system())
    exact = filters.iterative_wiener(rf, thesis_system(), result.deviation, tolerance=1e-8).image
    assert result.converged
    assert np.linalg.norm(result.image - exact) < 0.02 * np.linalg.norm(exact)
    assert np.mean(result.lesion == (task.malignant < -0.45)) > 0.97
    assert level(result.image, task) < level(wiener_filter(rf, thesis_system()), task) < -6


def test_as_printed_a_dark_lesion_is_bright_and_the_series_does_not_settle():
    task, rf = frames(4)
    result = filters.printed_iterative_wiener(rf, thesis_system())
    assert level(result.image, task) > 0
    assert not result.converged


def test_as_printed_it_diverges_on_a_faint_lesion():
    _, rf = frames(1, 4)
    assert np.abs(filters.printed_iterative_wiener(rf, thesis_system()).image).max() > 1e3


@pytest.mark.parametrize("brightness", [0, 4])
def test_invents_no_dark_lesion(brightness):
    system = thesis_system()
    rf = system.acquire(-brightness * thesis_task(1, 1.0, shape=SHAPE).malignant, 3, rng=1)
    result = filters.iterative_wiener(rf, system)
    assert result.converged
    assert result.lesion.mean() < 1e-3


def test_beats_the_wiener_filter_in_task_5():
    task, system = thesis_task(5, 0.004, shape=SHAPE), thesis_system()
    statistics = {
        "wiener": lambda rf: smith_wagner(wiener_filter(rf, system), task),
        "iwf": lambda rf: smith_wagner(filters.iterative_wiener(rf, system).image, task),
    }
    trials = two_afc(task, system, statistics, pairs=60, rng=5)
    assert trials["iwf"].auc > trials["wiener"].auc + 0.05


@pytest.mark.parametrize("gain", [1e-12, 1e9])
def test_gain_and_stacking_do_not_matter(gain):
    _, rf = frames(4, 2)
    alone = filters.envelope_image(rf[1], thesis_system())
    np.testing.assert_allclose(filters.envelope_image(gain * rf, thesis_system())[1] / gain, alone, atol=1e-8)


def test_an_empty_frame_stays_empty():
    assert not filters.envelope_image(np.zeros(SHAPE), thesis_system()).any()


def test_speckle_size_of_a_gaussian_beam():
    # A Gaussian PSF of deviation s gives |ρ|² = exp(-d² / 2s²), whose integral is s √(2π).
    z, x = np.mgrid[-20:21, -8:9]
    system = System(np.exp(-(z**2) / 50 - x**2 / 8) * np.cos(1.3 * z + 0.4), 100)
    size = filters.speckle_size(system.acquire(np.zeros((201, 75)), 20, rng=0), (2.0, 3.0))
    np.testing.assert_allclose(size, np.sqrt(2 * np.pi) * np.array([5 * 2.0, 2 * 3.0]), rtol=0.03)


@pytest.mark.parametrize(
    ("rf", "deviation", "message"),
    [
        (np.ones(9), None, "axial, lateral"),
        (np.full((9, 7), np.nan), None, "NaN"),
        (np.ones((9, 7)), np.zeros((7, 9)), "variance map is"),
        (np.ones((9, 7)), np.full((9, 7), -2.0), "below -1"),
    ],
)
def test_bad_input_is_refused(rf, deviation, message):
    with pytest.raises(ValueError, match=message):
        filters.iterative_wiener(rf, System([[1.0]], 20), deviation)


def test_a_tolerance_beyond_the_windows_reach_is_met_on_the_whole_frame():
    _, rf = frames(5)
    result = filters.iterative_wiener(rf, thesis_system(), tolerance=1e-9)
    exact = filters.iterative_wiener(rf, thesis_system(), result.deviation, tolerance=1e-10).image
    np.testing.assert_allclose(result.image, exact, atol=1e-6)


def test_every_result_holds_the_wiener_image_of_its_frames():
    (task, rf), system = frames(5, 2), thesis_system()
    measured = Frame(rf[0], "rf")
    results = [
        (rf, filters.iterative_wiener(rf, system)),
        (rf, filters.iterative_wiener(rf, system, task.malignant)),
        (rf, filters.printed_iterative_wiener(rf, system, iterations=2)),
        (measured, filters.iterative_wiener(measured, system)),
    ]
    for given, result in results:
        np.testing.assert_allclose(result.wiener, wiener_filter(given, system), atol=1e-9)
