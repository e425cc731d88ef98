"""Deconvolution on the thesis's 210 x 382 IQ frame, beside PyLops and scikit-image."""

import itertools

import numpy as np
import pylops
from case import Case
from scipy import signal
from skimage.restoration import wiener

from uslab import Frame, acoustics, restoration, speckle
from uslab.linear import Convolution, WienerSolver, solve_l1

SHAPE = (210, 382)
NOISE = 1e-3
# Iterations that PyLops needs, as running this file counts them. Only the first hundred are timed.
FISTA_NEEDS, CG_NEEDS, TIMED = 2040, 410, 100


def scene(psf, shape, rng):
    law = "complex-ggd" if np.iscomplexobj(psf) else "ggd"
    x, noise = (speckle.sample(law, xi, shape, rng) for xi in (0.5, 2.0))
    return (signal.fftconvolve(x, psf, "same") + NOISE**0.5 * noise).astype(psf.dtype)


def problem():
    psf = acoustics.psf(acoustics.RMV_707B, (11.84e-6, 30e-6), kind="iq").astype(np.complex64)
    y = scene(psf, SHAPE, np.random.default_rng(0))
    offset = tuple(n // 2 for n in psf.shape)
    operator = pylops.signalprocessing.Convolve2D(SHAPE, psf, offset=offset, dtype="complex64")
    return psf, Frame(y, "iq"), operator


def fista(operator, psf, frame, weight, iterations, callback=None):
    step = 1 / np.abs(np.fft.fft2(psf, SHAPE)).max() ** 2
    # PyLops minimises ||y - H x||² + eps ||x||₁.
    return pylops.fista(
        operator,
        frame.data.ravel(),
        niter=iterations,
        eps=2 * weight,
        alpha=float(step),
        tol=0,
        callback=callback,
    )[0]


def table_5_1(operator, y, steps):
    """Table 5.1 on PyLops operators and its conjugate gradients, scaled as by Jacobi's preconditioner."""
    y = y.ravel()
    x, target, power, posterior = y, operator.H @ y, np.mean(np.abs(y) ** 2), []
    for _ in range(steps):
        smoothed = np.sqrt(np.abs(x) ** 2 + 1e-4 * power / 2)
        shape = float(speckle.fit(smoothed + 0j, "complex-ggd").shape)
        strength = float(speckle.laws.ggd_scale(shape, power, 2) ** -shape)
        posterior.append(-np.sum(np.abs(y - operator @ x) ** 2) / NOISE - strength * np.sum(smoothed**shape))
        penalty = NOISE / 2 * strength * shape * smoothed ** (shape - 2)
        root = 1 / np.sqrt(penalty + 1)
        scale = pylops.Diagonal(root, dtype="complex64")
        system = scale @ (operator.H @ operator + pylops.Diagonal(penalty, dtype="complex64")) @ scale
        x = root * pylops.cg(system, root * target, x0=x / root, niter=20, tol=0)[0]
    return x


def cases():
    psf, frame, operator = problem()
    y = frame.data.ravel()
    yield Case(
        "l1 deconvolution to 0.1 % of the optimum, 210 x 382 IQ",
        lambda: restoration.deconvolve(frame, psf, "laplace", NOISE, "zero"),
        "PyLops FISTA",
        lambda: fista(operator, psf, frame, NOISE, TIMED),
        peer_scale=FISTA_NEEDS / TIMED,
        remark=f"FISTA needs {FISTA_NEEDS} iterations; {TIMED} are timed. Ours decides when to stop.",
    )

    exact = restoration.deconvolve(
        frame.replace(data=frame.data.astype(complex)), psf, "wiener", NOISE, "zero"
    )
    normal = operator.H @ operator + NOISE * pylops.Identity(y.size, dtype="complex64")

    def ours():
        return restoration.deconvolve(frame, psf, "wiener", NOISE, "zero").reflectivity.data

    def peer():
        return pylops.cg(normal, operator.H @ y, niter=TIMED, tol=0)

    error = restoration.normalised_error(ours(), exact.reflectivity.data) ** 0.5
    remark = f"PyLops needs {CG_NEEDS} iterations ({TIMED} are timed) for a 1 % error; ours is {error:.0e}."
    yield Case(
        "Wiener filter, zero boundary, 210 x 382 IQ", ours, "PyLops CG", peer, CG_NEEDS / TIMED, remark=remark
    )
    yield Case(
        "Wiener filter, open boundary, 210 x 382 IQ", lambda: restoration.deconvolve(frame, psf, "wiener")
    )

    real_psf = acoustics.psf(acoustics.VF10_5, (19.25e-6, 0.2e-3)).astype(np.float32)
    rf = Frame(scene(real_psf, SHAPE, np.random.default_rng(1)), "rf")
    yield Case(
        "Wiener filter, periodic, 210 x 382 RF",
        lambda: restoration.deconvolve(rf, real_psf, "wiener", NOISE, "periodic"),
        "scikit-image wiener",
        lambda: wiener(rf.data, real_psf, NOISE, reg=np.ones((1, 1), np.float32), clip=False),
        remark="RF, because scikit-image refuses complex data.",
    )
    yield Case(
        "Table 5.1, 20 steps of 20 conjugate gradients, 210 x 382 IQ",
        lambda: restoration.deconvolve(
            frame, psf, "ggd-em", None, "zero", max_iterations=20, tolerance=1e-12
        ),
        "the same steps on PyLops",
        lambda: table_5_1(operator, frame.data, 5),
        peer_scale=4,
        remark="Five of the peer's steps are timed.",
    )
    yield Case(
        "Posterior mean with its shape estimate, 210 x 382 IQ", lambda: restoration.deconvolve(frame, psf)
    )
    long = Frame(scene(real_psf, (2048, 256), np.random.default_rng(2)), "rf")
    yield Case("Blind deconvolution, 2048 x 256 RF", lambda: restoration.deconvolve(long))


def count_peer_iterations():
    """How many iterations FISTA and CG need, and how near our l1 solver stops. It takes about a minute."""
    psf, frame, operator = problem()
    y, blur = frame.data, Convolution(psf, SHAPE, boundary="zero")
    optimum = solve_l1(blur, y, NOISE, tolerance=2e-5).history.min()
    exact = WienerSolver(blur).solve(y, NOISE).x.ravel()

    def objective(x):
        return np.sum(np.abs(y.ravel() - operator @ x) ** 2) / 2 + NOISE * np.abs(x).sum()

    def count(run, reached):
        calls = itertools.count(1)

        def check(x):
            if (done := next(calls)) % 10 == 0 and reached(x):
                raise StopIteration(done)

        try:
            run(check)
        except StopIteration as stop:
            return stop.value

    normal = operator.H @ operator + NOISE * pylops.Identity(y.size, dtype="complex64")
    ours = restoration.deconvolve(frame, psf, "laplace", NOISE, "zero").reflectivity.data.ravel()
    print(f"our l1 objective is {objective(ours) / optimum - 1:.1e} above the optimum")
    print(
        "FISTA:",
        count(
            lambda check: fista(operator, psf, frame, NOISE, 20000, check),
            lambda x: objective(x) < 1.001 * optimum,
        ),
    )
    print(
        "CG:",
        count(
            lambda check: pylops.cg(normal, operator.H @ y.ravel(), niter=5000, tol=0, callback=check),
            lambda x: restoration.normalised_error(x, exact) < 1e-4,
        ),
    )


if __name__ == "__main__":
    count_peer_iterations()
