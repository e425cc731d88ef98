from itertools import islice

import numpy as np
import pytest
from scipy import signal

from uslab import observers
from uslab.observers import System, Task

SHAPE = (11, 6)


def matrices(system, variance_map):
    units = np.eye(variance_map.size).reshape(-1, *variance_map.shape)
    h = np.array([signal.convolve2d(unit, system.psf, "same", "wrap").ravel() for unit in units]).T
    return h, (h * (1 + variance_map.ravel())) @ h.conj().T + system.noise_variance * np.eye(len(h))


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    task, system = Task(*rng.uniform(-0.9, 0.5, (2, *SHAPE))), System(rng.standard_normal((5, 3)), 20)
    return task, system, system.acquire(task.malignant, 3, rng=rng)


@pytest.mark.parametrize("shape", [(11, 6), (10, 7)])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_oracle_filter_solves_each_frame_with_its_own_map(shape, imaginary):
    rng = np.random.default_rng(1)
    psf, rf = (rng.normal(size=size) + imaginary * rng.normal(size=size) for size in [(5, 3), (2, *shape)])
    system, maps = System(psf, 25), np.maximum(rng.uniform(-2, 4, (2, *shape)), -1)
    solution = observers.oracle_filter(rf, maps, system, tolerance=1e-12)
    assert solution.converged
    for frame, variance_map, p in zip(rf, maps, solution.x, strict=True):
        h, covariance = matrices(system, variance_map)
        np.testing.assert_allclose(
            p.ravel(), h.conj().T @ np.linalg.solve(covariance, frame.ravel()), atol=1e-8
        )


def test_oracle_filter_admits_when_it_stops_early(problem):
    task, system, rf = problem
    solution = observers.oracle_filter(rf.astype(np.float32), task.average, system, max_iterations=2)
    assert not solution.converged
    assert solution.x.dtype == np.float32


def test_the_recursion_of_3_28_starts_at_wiener_and_ends_at_the_oracle(problem):
    task, system, rf = problem
    first, *_, last = islice(observers.power_series(rf, task.average, system), 200)
    h, background = matrices(system, np.zeros(SHAPE))
    np.testing.assert_allclose(first[0].ravel(), h.T @ np.linalg.solve(background, rf[0].ravel()), atol=1e-9)
    np.testing.assert_allclose(last, observers.oracle_filter(rf, task.average, system).x, atol=1e-4)


@pytest.mark.parametrize("terms", [None, 1, 4])
def test_ideal_statistic_is_2_12_or_the_cut_series_of_3_16(problem, terms):
    task, system, rf = problem
    background = matrices(system, np.zeros(SHAPE))[1]

    def inverse(variance_map):
        covariance = matrices(system, variance_map)[1]
        if terms is None:
            return np.linalg.inv(covariance)
        step = -np.linalg.solve(background, covariance - background)
        return sum(np.linalg.matrix_power(step, k) for k in range(terms + 1)) @ np.linalg.inv(background)

    form = inverse(task.benign) - inverse(task.malignant)
    expected = [g.ravel() @ form @ g.ravel() for g in rf]
    assert observers.ideal_statistic(rf, task, system, terms=terms, tolerance=1e-11) == pytest.approx(
        expected
    )


def test_smith_wagner_is_larger_for_the_malignant_frame(problem):
    task, system, rf = problem
    expected = np.sum(task.difference * np.abs(signal.hilbert(rf, axis=1)) ** 2, axis=(1, 2))
    assert observers.smith_wagner(rf, task) == pytest.approx(expected)
    # Equation 2.21 weighs a dark malignant lesion positively, and so would be wrong nearly every time.
    dark = Task(np.zeros(SHAPE), np.full(SHAPE, -0.8))
    scores = [
        observers.smith_wagner(system.acquire(s, 20, rng=0), dark) for s in (dark.benign, dark.malignant)
    ]
    assert observers.Trials(*scores).auc > 0.95


def test_bad_input(problem):
    task, system, rf = problem
    with pytest.raises(ValueError, match="variance maps are"):
        observers.ideal_statistic(rf[:, 1:], task, system)
    with pytest.raises(ValueError, match="terms must be a whole number"):
        observers.ideal_statistic(rf, task, system, terms=0)
    with pytest.raises(ValueError, match="below -1"):
        observers.oracle_filter(rf, task.benign - 1, system)
    with pytest.raises(ValueError, match="below -1"):
        next(observers.power_series(rf, task.benign - 1, system))
    with pytest.raises(ValueError, match="terms must be a whole number"):
        observers.ideal_statistic(rf, task, system, terms=2.5)
    for terms in (None, 2):
        with pytest.raises(ValueError, match="real RF, not IQ"):
            observers.ideal_statistic(rf + 1j, task, system, terms=terms)
