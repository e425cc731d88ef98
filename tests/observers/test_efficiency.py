import numpy as np
import pytest
from scipy import ndimage, signal

from uslab.observers import (
    System,
    Task,
    efficiency,
    iterative_wiener,
    performance,
    smith_wagner,
    thesis_task,
    two_afc,
)
from uslab.observers import thesis_system as system_at


@pytest.mark.parametrize("terms", [1, 2, 50])
@pytest.mark.parametrize("case", ["asymmetric", "mirrored", "no benign lesion", "only lighter"])
def test_the_cut_series_agrees_with_dense_matrices(case, terms, monkeypatch):
    monkeypatch.setattr(efficiency, "NEGLECT", 0.0)
    rng = np.random.default_rng(0)
    maps, psf = -rng.random((2, 6, 5)), rng.standard_normal((5, 3))
    if case == "mirrored":
        maps, psf = (maps + maps[..., ::-1]) / 2, psf + psf[:, ::-1]
        maps, psf = (maps + maps[:, ::-1]) / 2, psf + psf[::-1]
    maps[0] *= case != "no benign lesion"
    if case == "only lighter":
        maps[1] = 0.8 * maps[0]
    task, system = Task(*np.pad(maps, ((0, 0), (2, 5), (1, 1)))), System(psf, 20)
    units = np.eye(91).reshape(91, 13, 7)
    h = np.array([signal.convolve2d(unit, system.psf, "same", "wrap").ravel() for unit in units]).T
    background = h @ h.T + 0.01 * np.eye(91)
    changes = [(h * each.ravel()) @ h.T for each in (task.benign, task.malignant)]
    steps = [-np.linalg.solve(background, each) for each in changes]
    powers = [
        np.linalg.matrix_power(steps[0], k) - np.linalg.matrix_power(steps[1], k) for k in range(terms + 1)
    ]

    def moments(form, change):
        product = form @ np.linalg.solve(background, background + change)
        return np.trace(product), 2 * np.trace(product @ product)

    (m1, v1), (m2, v2) = (moments(sum(powers), each) for each in changes)
    m_last, v_last = moments(powers[-1], changes[1])
    result = efficiency.cut_series(task, system, terms=terms)
    assert result.snr == pytest.approx((m2 - m1) / np.sqrt((v1 + v2) / 2), rel=1e-8)
    assert result.last_step == pytest.approx(np.sqrt((m_last**2 + v_last) / (m2**2 + v2)), rel=1e-6)


def test_the_cut_series_refuses_a_bright_lesion():
    with pytest.raises(ValueError, match="darker"):
        efficiency.cut_series(Task([[0.0]], [[2.0]]), System([[1.0]], 0))


@pytest.mark.parametrize("number", [1, 3, 5])
def test_the_pilot_reaches_its_aim(number):
    system, lesions = system_at(scale=0.3), efficiency.Lesions(0.05, 0.05, scale=0.3)
    task = lesions.task(number, efficiency.pilot_strength(number, lesions, system, correct=0.75))
    assert performance(task, system, "bmode").auc == pytest.approx(0.75, abs=0.012)


def test_shared_tissue_measures_what_independent_frames_do():
    system, task = system_at(scale=0.4), efficiency.Lesions(cyst=0.03, scale=0.4).task(5, 0.04)
    gain = efficiency.iwf_gains({5: task}, system, pairs=200, rng=0)[5]
    statistic = {"iwf": lambda rf: smith_wagner(iterative_wiener(rf, system).image, task)}
    low, high = two_afc(task, system, statistic, pairs=300, rng=1)["iwf"].detectability_interval
    exact = performance(task, system, "wiener")
    assert gain.wiener.snr == pytest.approx(exact.snr, rel=0.1)
    assert low < gain.ratio * exact.detectability < high
    assert np.median(gain.resampled) == pytest.approx(gain.ratio, rel=0.02)


def test_the_default_lesions_are_the_uncalibrated_ones():
    for number in range(1, 6):
        ours, plain = efficiency.Lesions(scale=0.3).task(number), thesis_task(number, scale=0.3)
        assert np.allclose(ours.malignant, plain.malignant)


@pytest.mark.parametrize("spicules", [4, 6])
def test_the_outline_has_as_many_spicules_as_asked(spicules):
    difference = efficiency.Lesions(spicules=spicules).task(4, 0.4e-3).difference
    assert ndimage.label(difference < -0.5, np.ones((3, 3)))[1] == spicules


@pytest.mark.parametrize(("options", "cause"), [({"cyst": -1}, "variance"), ({"spicules": 7}, "even")])
def test_impossible_lesions_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        efficiency.Lesions(**options).task(4)
