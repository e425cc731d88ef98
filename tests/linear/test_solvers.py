import numpy as np
import pytest
from scipy import signal

from uslab.linear import BOUNDARIES, Convolution, DepthVaryingBlur, WienerSolver, conjugate_gradient, solve_l1

SHAPE = (14, 11)


def problem(boundary, dtype, segments=1):
    rng = np.random.default_rng(0)
    psfs = (
        (rng.normal(size=(segments, 5, 3, 2)) @ [0.3, 0.3j] + 1)
        * np.outer(np.hanning(7)[1:-1], [1, 2, 1])
        / 4
    )
    y = rng.normal(size=(*SHAPE, 2)) @ [1, 1j]
    psfs, y = (psfs, y) if dtype is complex else (psfs.real, y.real)
    if segments > 1:
        blur = DepthVaryingBlur(psfs, SHAPE, boundary=boundary)
    else:
        blur = Convolution(psfs[0], SHAPE, boundary=boundary)
    impulses = np.eye(np.prod(blur.domain), dtype=dtype).reshape(-1, *blur.domain)
    return blur, blur.forward(impulses).reshape(len(impulses), -1).T, y


def test_conjugate_gradients_solve_each_image_of_a_stack():
    blur, matrix, y = problem("zero", complex)
    b = np.stack([y, 0 * y, 1e6 * y[::-1]])
    solution = conjugate_gradient(lambda x: blur.adjoint(blur.forward(x)) + 0.1 * x, b, tolerance=1e-10)
    expected = np.linalg.solve(matrix.conj().T @ matrix + 0.1 * np.eye(y.size), b.reshape(3, -1).T).T
    assert solution.converged
    assert np.allclose(solution.x.reshape(3, -1), expected)


@pytest.mark.parametrize("check_every", [1, 4])
def test_each_image_stops_where_it_would_alone(check_every):
    diagonals = np.array([np.geomspace(1, top, 60).reshape(6, 10) for top in (2, 300)])
    options = {"tolerance": 0.05, "check_every": check_every}
    both = conjugate_gradient(diagonals.__mul__, np.ones((2, 6, 10)), **options)
    easy, hard = (conjugate_gradient(each.__mul__, np.ones((6, 10)), **options) for each in diagonals)
    assert both.converged and len(easy.history) < len(hard.history) == len(both.history)
    assert np.allclose(both.x, [easy.x, hard.x], rtol=1e-9, atol=0)


def test_an_exact_preconditioner_takes_one_step_and_a_cut_short_run_says_so():
    diagonal = np.arange(1.0, 13).reshape(3, 4)
    b = np.ones((3, 4))
    assert len(conjugate_gradient(diagonal.__mul__, b, preconditioner=(1 / diagonal).__mul__).history) == 2
    assert not conjugate_gradient(diagonal.__mul__, b, max_iterations=2).converged


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(("segments", "varying"), [(1, False), (1, True), (3, False)])
def test_wiener_matches_the_dense_solution(segments, varying, boundary, dtype):
    blur, matrix, y = problem(boundary, dtype, segments)
    ratio = np.random.default_rng(1).uniform(0.005, 0.05, blur.domain) if varying else 0.01
    penalty = np.diag(np.broadcast_to(ratio, blur.domain).ravel())
    expected = np.linalg.solve(matrix.conj().T @ matrix + penalty, matrix.conj().T @ y.ravel())
    solution = WienerSolver(blur).solve(y, ratio)
    assert solution.converged
    assert np.allclose(solution.x.ravel(), expected, atol=1e-5)


def test_the_open_boundary_takes_few_steps_even_at_high_snr():
    psf = np.outer(signal.windows.gaussian(17, 2), signal.windows.gaussian(13, 1.5)).astype(np.float32)
    blur = Convolution(psf / np.linalg.norm(psf), (90, 70))
    y = blur.forward(np.random.default_rng(0).normal(size=blur.domain).astype(np.float32))
    solution = WienerSolver(blur).solve(y, 1e-4)
    assert solution.converged and len(solution.history) < 25
    assert solution.x.dtype == np.float32


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_margin_on_one_side_only_is_solved_in_one_step(dtype):
    psf = problem("open", dtype)[0].psf[:, 1:2]
    solution = WienerSolver(Convolution(psf, (14, 12))).solve(np.eye(14, 12, dtype=dtype), 0.01)
    assert solution.converged and len(solution.history) == 2


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(("segments", "weight"), [(1, 0.02), (1, 1.0), (2, 0.2)])
def test_l1_stops_within_a_thousandth_of_the_dual_bound(segments, weight, boundary, dtype):
    blur, matrix, y = problem(boundary, dtype, segments)
    precise = y.ravel() - matrix @ solve_l1(blur, y, weight, tolerance=1e-9).x.ravel()
    dual = precise * min(1, weight / np.abs(matrix.conj().T @ precise).max())
    bound = np.vdot(dual, y.ravel() - dual / 2).real
    solution = solve_l1(blur, y, weight)
    x = solution.x.ravel()
    assert solution.converged
    assert bound <= np.sum(np.abs(y.ravel() - matrix @ x) ** 2) / 2 + weight * np.abs(x).sum() < 1.001 * bound


def test_a_start_does_not_outlast_an_empty_frame():
    blur, _, y = problem("zero", complex)
    solver = WienerSolver(blur)
    assert solver.solve(y, 0.1).x.any() and not solver.solve(0 * y, 0.1).x.any()


@pytest.mark.parametrize("weight", [0.0, -1.0, np.nan])
def test_a_weight_that_is_not_positive_is_refused(weight):
    blur, _, y = problem("open", float)
    with pytest.raises(ValueError, match="positive"):
        solve_l1(blur, y, weight)
    with pytest.raises(ValueError, match="positive"):
        WienerSolver(blur).solve(y, weight)


def test_l1_limits():
    blur, _, y = problem("open", complex)
    assert not solve_l1(blur, y, 1e3).x.any()
    empty, full = solve_l1(blur, np.stack([0 * y, y]), 0.1).x
    assert not empty.any() and np.allclose(full, solve_l1(blur, y, 0.1).x)
    assert not solve_l1(blur, y, 0.01, max_iterations=20).converged


def test_a_prior_that_spans_40_db_takes_fewer_steps_than_plain_conjugate_gradients():
    rng = np.random.default_rng(0)
    psf = np.outer(np.hanning(11), np.hanning(9))
    blur = Convolution(psf / np.linalg.norm(psf), (61, 47))
    rows, columns = np.indices(blur.domain)
    variance = 10 ** (2 + 2 * np.sin(rows / 7) * np.cos(columns / 5))
    y = blur.forward(np.sqrt(variance) * rng.normal(size=blur.domain)) + rng.normal(size=blur.shape)
    plain = conjugate_gradient(lambda z: blur.forward(variance * blur.adjoint(z)) + z, y, max_iterations=9999)
    ours = WienerSolver(blur).solve(y, 1 / variance, tolerance=1e-6)
    assert np.linalg.norm(ours.x - variance * blur.adjoint(plain.x)) < 1e-4 * np.linalg.norm(ours.x)
    assert len(ours.history) < len(plain.history) / 2


def test_one_bright_sample_in_the_prior_costs_few_steps():
    rng = np.random.default_rng(0)
    psf = np.outer(np.hanning(11) * np.cos(1.5 * np.arange(11)), np.hanning(5))
    blur = Convolution(psf / np.linalg.norm(psf), (72, 48), boundary="zero")
    flat, y = np.full(blur.domain, 300.0), rng.normal(size=blur.shape)
    bright = flat.copy()
    bright[30, 20] *= 1e4
    plain, pointed = (WienerSolver(blur).solve(y, 1 / each) for each in (flat, bright))
    assert pointed.converged and len(pointed.history) < 2 * len(plain.history)
