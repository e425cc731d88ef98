"""Alessandrini Table 5.1: a MAP estimate under a GGD prior whose shape is fitted as it goes."""

import numpy as np

from uslab.devices import Array
from uslab.frame import check_choice
from uslab.linear import Solution, conjugate_gradient
from uslab.linear._stacks import Progress
from uslab.restoration._prior import GgdPrior
from uslab.restoration._problem import Problem

READINGS = ("tied", "free", "mixed")
# Where the first search for ξ starts: between Laplace and Gauss.
FIRST_SHAPE = 1.5


def expectation_maximisation(
    problem: Problem,
    *,
    reading: str = "mixed",
    shape: float | None = None,
    smoothing: float = 1e-4,
    inner_iterations: int = 20,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
) -> tuple[Solution, np.ndarray, np.ndarray]:
    """Run Table 5.1, which climbs the log posterior (5.2, with N ln a for its misprinted N a)

        L(x, ξ) = -‖y - H x‖² / 2σn² - λ Σ|x|^ξ + N ln a,  where λ = b^-ξ.

    Parameters
    ----------
    reading : {"tied", "free", "mixed"}
        The text leaves open how the scale b is set. ``"tied"`` derives it from σx throughout, ``"free"`` fits
        it with the shape, and ``"mixed"`` fits it with the shape but derives the prior's from σx.
    shape : float, optional
        A fixed ξ, which skips the fit (section 5.2.2).
    smoothing : float
        γ in |x| ≈ sqrt(|x|² + γ σx²).
    inner_iterations : int
        Conjugate-gradient steps in each M step.
    tolerance : float
        τ_EM, the relative change of L at which to stop.

    Returns
    -------
    x with the history of L / N; ξ at each of those steps; and each frame's last ξ.
    """
    check_choice("reading", reading, READINGS)
    noise = problem.noise / problem.dimensions  # σn², of one component
    fitted_prior = GgdPrior(problem, smoothing, tied=reading == "tied")
    prior = GgdPrior(problem, smoothing, tied=reading != "free")
    progress = Progress(problem.y)
    history: list[np.ndarray] = []
    shapes: list[np.ndarray] = []

    def log_posterior(x: Array, residual: Array, xi: np.ndarray, b: np.ndarray) -> np.ndarray:
        """L / N, of eq. 5.2."""
        misfit, moment = problem.mean(abs(residual) ** 2, prior.magnitude(x) ** problem.beside_y(xi))
        return -misfit / (2 * noise) + prior.log_density(xi, b, moment)

    x = problem.on_domain(problem.y)  # x₀ = y
    residual = problem.y - problem.blur.forward(x)
    xi = np.full_like(noise, shape or FIRST_SHAPE)
    for _ in range(max_iterations):
        if shape is None:
            xi = fitted_prior.likeliest_shape(x, xi, progress.running)  # eq. 5.5
        b = prior.scale(x, xi)
        before = log_posterior(x, residual, xi, b)
        d = e_step(problem, prior.magnitude(x), xi, b)  # eq. 5.3
        x = m_step(problem, problem.beside_y(noise) * d, x, residual, inner_iterations)  # eq. 5.4
        residual = problem.y - problem.blur.forward(x)
        after = log_posterior(x, residual, xi, b)
        history.append(after)
        shapes.append(xi)
        if progress.stop(np.abs(after - before) < tolerance * np.abs(before), x):  # Δ < τ_EM
            break
    return progress.solution(x, history), progress.slowest(shapes), xi


def e_step(problem: Problem, magnitude: Array, xi: np.ndarray, b: np.ndarray) -> Array:
    """The diagonal of D in eq. 5.3: d = λ ξ / |x|^(2 - ξ), with λ = b^-ξ."""
    return problem.beside_y(xi / b**xi) / magnitude ** problem.beside_y(2 - xi)


def m_step(problem: Problem, penalty: Array, x: Array, residual: Array, steps: int) -> Array:
    """Eq. 5.4: move x towards (σn² D + Hᴴ H)⁻¹ Hᴴ y, where `penalty` is the diagonal of σn² D.

    `residual` is y - H x. The table prints H y for Hᴴ y. The matrix's diagonal is the preconditioner, as in
    appendix B.3.
    """
    blur = problem.blur
    inverse_diagonal = 1 / (penalty + problem.beside_y(blur.diagonal))
    change = conjugate_gradient(
        lambda v: blur.normal(v) + penalty * v,
        blur.adjoint(residual) - penalty * x,
        preconditioner=lambda r: inverse_diagonal * r,
        tolerance=1e-5,
        max_iterations=steps,
        check_every=steps,
    )
    return x + change.x
