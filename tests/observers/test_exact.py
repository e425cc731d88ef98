import numpy as np
import pytest
from scipy import integrate, linalg, ndimage, signal, special
from threadpoolctl import threadpool_info, threadpool_limits

from uslab.observers import OBSERVERS, System, Task, performance, thesis_system, thesis_task


def circulant(psf, shape):
    """H from scipy alone: the middle tile of a convolution of nine."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    tiled = signal.fftconvolve(np.tile(units, (1, 3, 3)), psf[None], mode="same", axes=(1, 2))
    return tiled[:, shape[0] : -shape[0], shape[1] : -shape[1]].reshape(len(units), -1).T


def dense(task, system, observer, noise=None):
    """AUC and SNR from the thesis's matrices and Imhof's formula."""
    h = circulant(system.psf, task.shape)
    identity = np.eye(len(h))
    noise = system.noise_variance * identity if noise is None else noise

    def covariance(s):
        return (h * (1 + s.ravel())) @ h.T + noise

    covariances = covariance(task.benign), covariance(task.malignant)
    if isinstance(observer, str) and observer == "ideal":
        form = linalg.inv(covariances[0]) - linalg.inv(covariances[1])
    else:
        if isinstance(observer, str):
            known = task.average if observer == "iwf" else np.zeros(task.shape)
            observer = identity if observer == "bmode" else h.T @ linalg.inv(covariance(known))
        analytic = signal.hilbert(observer.reshape(*task.shape, -1), axis=0).reshape(h.shape)
        form = ((analytic.conj().T * task.difference.ravel()) @ analytic).real
    benign, malignant = (linalg.eigvalsh(root @ form @ root.T) for root in map(linalg.cholesky, covariances))
    w = np.r_[malignant, -benign]
    w /= linalg.norm(w)

    def imhof(log_t):
        t = np.exp(log_t) * w
        return np.sin(np.arctan(t).sum() / 2) * np.exp(-np.log1p(t**2).sum() / 4)

    return 0.5 + integrate.quad(imhof, -35, 35, epsabs=1e-12, limit=500)[0] / np.pi, w.sum()


def assert_matches(result, expected):
    auc, snr = expected
    assert result.method == "exact"
    assert result.auc == pytest.approx(auc, abs=1e-9)
    assert result.snr == pytest.approx(snr, rel=1e-8)
    if auc < 0.9999:
        assert result.detectability == pytest.approx(2 * special.erfinv(2 * auc - 1), rel=1e-7)


def mirrored(values, axes):
    for axis in axes:
        values = (values + np.flip(values, axis)) / 2
    return values


def lesion_pair(rng, shape, size, axes=()):
    """Off-centre lesions with bright, dark, anechoic and equal pixels."""
    first = np.maximum(mirrored(rng.uniform(-2, 2, size), axes), -1)
    change = mirrored(rng.uniform(-0.3, 0.7, size), axes)
    second = np.maximum(first + change * (np.abs(change) > 0.05 * np.ptp(change)), -1)
    padding = [(min(1, n - m), n - m - min(1, n - m)) for n, m in zip(shape, size, strict=True)]
    return Task(np.pad(first, padding), np.pad(second, padding))


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize(
    ("shape", "size", "psf_shape", "map_axes", "psf_axes"),
    [
        ((15, 9), (7, 4), (5, 3), (), ()),
        ((13, 7), (13, 7), (13, 7), (), ()),
        ((14, 8), (6, 5), (4, 2), (), ()),
        ((11, 9), (1, 1), (5, 3), (), ()),
        ((15, 9), (7, 5), (5, 3), (0, 1), ()),
        ((15, 9), (7, 5), (5, 3), (), (0, 1)),
        ((15, 9), (7, 5), (5, 3), (0,), (0,)),
        ((15, 9), (7, 5), (5, 3), (0, 1), (1,)),
        ((15, 9), (8, 4), (5, 3), (0, 1), (0, 1)),
        ((14, 8), (7, 5), (5, 3), (0, 1), (0, 1)),
        ((14, 8), (14, 8), (5, 3), (0, 1), (0, 1)),
        ((14, 8), (6, 4), (4, 4), (0, 1), (0, 1)),
        ((12, 1), (5, 1), (3, 1), (), ()),
    ],
)
def test_agrees_with_dense_matrices(observer, shape, size, psf_shape, map_axes, psf_axes):
    rng = np.random.default_rng(shape + size)
    task = lesion_pair(rng, shape, size, map_axes)
    system = System(mirrored(rng.standard_normal(psf_shape), psf_axes), 23)
    assert_matches(performance(task, system, observer), dense(task, system, observer))


@pytest.mark.parametrize("seed", range(40))
def test_a_lesion_with_a_line_on_its_mirror_agrees_with_dense_matrices(seed):
    """Whether rounding on that line does harm differs from case to case, so there are many."""
    rng = np.random.default_rng(seed)
    shape, axes = (int(rng.integers(8, 12)), int(rng.integers(5, 10))), [(0, 1), (1,)][seed % 2]
    task = lesion_pair(rng, shape, (int(rng.integers(3, 8)), 5), axes)
    system = System(mirrored(rng.standard_normal((5, 3)), axes), 23)
    for observer in OBSERVERS:
        assert_matches(performance(task, system, observer), dense(task, system, observer))


def pulse():
    z, x = np.ogrid[-8:9, -2:3]
    return np.exp(-(z**2) / 12 - x**2 / 2) * np.cos(1.3 * z + 0.3 * x + 0.4)


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize("snr_db", [-10, 50])
def test_anechoic_lesion_under_a_narrow_band(observer, snr_db):
    lesion = np.pad(np.ones((11, 4)), ((3, 7), (1, 2)))
    task, system = Task(-lesion, -0.999 * lesion), System(pulse(), snr_db)
    assert_matches(performance(task, system, observer), dense(task, system, observer))


def test_any_filter_and_coloured_noise():
    rng = np.random.default_rng(1)
    task, system = lesion_pair(rng, (19, 7), (6, 4)), System(pulse(), 20)
    colour = System(rng.standard_normal((3, 3)), 0)
    root = circulant(colour.psf, task.shape)
    covariance = 0.1 * root @ root.T + 0.01 * np.eye(len(root))
    noise = 0.1 * np.abs(colour.blur(task.shape).transfer) ** 2 + 0.01
    for observer in OBSERVERS:
        assert_matches(
            performance(task, system, observer, noise=noise), dense(task, system, observer, covariance)
        )
    kernel = System(np.pad([[3.0]], 1) + 0.3 * rng.standard_normal((3, 3)), 0)  # one without a delay
    result = performance(task, system, kernel.blur(task.shape).transfer)
    assert_matches(result, dense(task, system, circulant(kernel.psf, task.shape)))


def test_detectability_far_beyond_monte_carlo():
    # Without blur the statistics are scaled chi-squares, so the error rate is an incomplete beta function.
    task, system = Task(np.zeros((15, 13)), np.full((15, 13), 40.0)), System([[1.0]], 0)
    error = special.betainc(195 / 2, 195 / 2, 2 / (2 + 42))
    result = performance(task, system)
    assert result.auc == 1
    assert result.detectability == pytest.approx(-np.sqrt(2) * special.ndtri(error), rel=1e-10)
    assert result.detectability > 25


@pytest.mark.parametrize("observer", OBSERVERS)
def test_identical_maps_are_a_coin_toss(observer):
    lesion = -np.eye(19, 7)
    result = performance(Task(lesion, lesion), System(pulse(), 30), observer)
    assert (result.auc, result.detectability) == (0.5, 0)


@pytest.mark.parametrize("observer", OBSERVERS)
def test_a_large_lesion_falls_to_monte_carlo_and_agrees(observer):
    task, system = lesion_pair(np.random.default_rng(2), (19, 7), (9, 5)), System(pulse(), 15)
    exact = performance(task, system, observer)
    sampled = performance(task, system, observer, max_rows=10, pairs=200 if observer == "ideal" else 2000)
    low, high = sampled.auc_interval
    assert (exact.method, sampled.method) == ("exact", "monte-carlo")
    assert abs(exact.auc - sampled.auc) < high - low < 0.04


def test_monte_carlo_without_an_error_stays_finite():
    task = Task(np.zeros((19, 7)), np.full((19, 7), 20.0))
    result = performance(task, System(pulse(), 20), "bmode", max_rows=10, pairs=50)
    assert result.auc == 1
    assert result.detectability == result.snr > 3


@pytest.mark.parametrize("observer", OBSERVERS)
def test_the_neglected_band_costs_under_one_percent(observer):
    system = thesis_system(scale=0.3)
    tasks = [thesis_task(number, scale=0.3) for number in (1, 3, 5)]
    core = ndimage.binary_erosion(tasks[2].benign == -1, np.ones((31, 3)))
    tasks.append(Task(tasks[2].benign, tasks[2].benign + 0.002 * core))
    for task in tasks:
        exact, fast = (performance(task, system, observer, neglect=share) for share in (0, 3e-3))
        assert fast.detectability == pytest.approx(exact.detectability, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observer": "human"}, "observer must be one of"),
        ({"observer": np.ones((3, 3))}, "half spectrum"),
        ({"noise": np.zeros((19, 4))}, "must be positive"),
        ({"noise": np.ones((19, 4)), "max_rows": 1}, "white noise"),
        ({"neglect": 2}, "share"),
        ({"system": System(np.ones((21, 3)), 20)}, "larger than the frame"),
        ({"system": System([[1j]], 20)}, "real PSF"),
        ({"system": pulse()}, "a System"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        performance(
            **{"task": Task(np.zeros((19, 7)), np.eye(19, 7)), "system": System(pulse(), 20), **options}
        )


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize("snr_db", [35, 120])
def test_the_fast_path_suits_bright_and_anechoic_maps_and_little_noise(observer, snr_db):
    task, system = lesion_pair(np.random.default_rng(3), (48, 7), (21, 4)), System(pulse(), snr_db)
    exact, fast = (performance(task, system, observer, neglect=share) for share in (0, 1e-5))
    assert fast.detectability == pytest.approx(exact.detectability, rel=1e-4)


@pytest.mark.parametrize("observer", ["ideal", "iwf"])
@pytest.mark.parametrize("darkness", [0.975, 0.5, -0.9])
def test_single_precision_factors_a_mild_lesion_as_well_as_double(observer, darkness):
    task, system = thesis_task(4, darkness=darkness, scale=0.2), thesis_system(snr_db=35, scale=0.2)
    exact, fast = (performance(task, system, observer, neglect=share) for share in (0, 1e-7))
    assert fast.detectability == pytest.approx(exact.detectability, rel=1e-4)


@pytest.mark.parametrize(("number", "strength"), [(2, 0.1), (3, 0.3e-3), (5, 0.02)])
def test_a_few_frames_measure_the_ideal_observer_far_beyond_any_error(number, strength):
    task, system = thesis_task(number, strength, scale=0.4), thesis_system(scale=0.4)
    exact, sampled = performance(task, system), performance(task, system, max_rows=10, pairs=16)
    assert sampled.method == "monte-carlo"
    assert sampled.detectability == pytest.approx(exact.detectability, rel=0.08)


def test_a_large_lesion_shows_its_progress(capsys):
    task = Task(np.zeros((130, 90)), np.full((130, 90), -0.1))
    performance(task, System(pulse(), 20), max_rows=10)
    assert "frames" in capsys.readouterr().err
    performance(task, System(pulse(), 20), max_rows=10, progress=False)
    assert not capsys.readouterr().err


def test_the_matrices_get_one_thread_and_the_caller_keeps_its_own(monkeypatch):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    seen, eigenvalues = [], linalg.eigvalsh
    monkeypatch.setattr(linalg, "eigvalsh", lambda *a, **k: seen.append(threads()) or eigenvalues(*a, **k))
    with threadpool_limits(2, "blas"):
        before = threads()
        performance(Task([[0.0, 0.0]], [[4.0, 1.0]]), System([[1.0]], snr_db=0))
        assert threads() == before
    assert seen and all(each <= {1} for each in seen)
