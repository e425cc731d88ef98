"""The Wiener estimate of x from y = H x + noise, exact at the borders of the frame."""

import operator
from functools import reduce

import numpy as np
from scipy import fft

from uslab.devices import beside, namespace, numpy_dtype, transforms
from uslab.linear.operators import Blur, Convolution, DepthVaryingBlur
from uslab.linear.solvers import LinearMap, Solution, conjugate_gradient, wiener_response


class WienerSolver:
    """Minimises ‖y - H x‖² + Σ ratio |x|² (Alessandrini 4.19-4.21), where `ratio` is σn² / σx².

    The ratio is one number, or an array on the blur's domain for a prior that varies in space. Each solve
    starts where the last one ended, which suits methods that solve a drifting problem many times.
    `y` may be a stack, and may be on a GPU.

    >>> blur = Convolution([[2.0]], (1, 2))
    >>> WienerSolver(blur).solve(np.array([[5.0, 10.0]]), 1.0).x
    array([[2., 4.]])
    """

    def __init__(self, blur: Blur) -> None:
        self.blur = blur
        self._start: np.ndarray | None = None
        self._strips: tuple[float, LinearMap] | None = None

    def solve(
        self,
        y: np.ndarray,
        ratio: float | np.ndarray,
        *,
        tolerance: float | None = None,
        max_iterations: int = 5000,
    ) -> Solution:
        """The estimate on the blur's domain, with the history of the conjugate gradients behind it.

        The default `tolerance`, on their relative residual, is 1e-5 in single precision and 1e-7 in double.
        """
        blur = self.blur
        tolerance = tolerance or (1e-5 if np.finfo(numpy_dtype(y)).bits == 32 else 1e-7)
        if isinstance(blur, DepthVaryingBlur) or blur.boundary == "zero" or np.ndim(ratio):
            return self._solve_in_frame(y, ratio, tolerance, max_iterations)
        if blur.grid == blur.shape:
            return Solution(blur.filter(y, wiener_response(blur.transfer, float(ratio))), True, np.empty(0))
        return self._solve_in_margin(blur, y, float(ratio), tolerance, max_iterations)

    def _solve_in_frame(
        self, y: np.ndarray, ratio: float | np.ndarray, tolerance: float, max_iterations: int
    ) -> Solution:
        """x = V Hᴴ z, where (H V Hᴴ + I) z = y and V = 1 / ratio."""
        blur = self.blur
        variance = np.asarray(1 / ratio, np.finfo(numpy_dtype(y)).dtype)
        inverses = [beside(y, 1 / (variance.mean() * each.power + 1)) for each in blur.blurs]
        roots = [beside(y, np.sqrt(weights[: blur.shape[0]])) for weights in blur.weights]
        variance, apply = beside(y, variance), blur.blurs[0].filter

        def covariance(z: np.ndarray) -> np.ndarray:
            return blur.forward(variance * blur.adjoint(z)) + z

        def periodic_inverse(z: np.ndarray) -> np.ndarray:
            pairs = zip(roots, inverses, strict=True)
            return reduce(operator.iadd, (root * blur.crop(apply(root * z, each)) for root, each in pairs))

        solution = conjugate_gradient(
            covariance,
            y,
            start=self._start,
            preconditioner=periodic_inverse,
            tolerance=tolerance,
            max_iterations=max_iterations,
        )
        self._start = solution.x
        return Solution(variance * blur.adjoint(solution.x), solution.converged, solution.history)

    def _solve_in_margin(
        self, blur: Convolution, y: np.ndarray, ratio: float, tolerance: float, max_iterations: int
    ) -> Solution:
        """Find the likeliest echoes in the margin; with those filled in, the Fourier filter is exact."""
        precision = 1 / (blur.power + ratio)
        if self._strips is None or not 1 / 3 < ratio / self._strips[0] < 3:
            self._strips = ratio, _strip_inverse(blur, precision, y)
        final, precision = beside(y, blur.conjugate * precision), beside(y, precision)

        def on_margin(echoes: np.ndarray) -> np.ndarray:
            weighted = blur.filter(echoes, precision)
            blur.crop(weighted)[...] = 0
            return weighted

        solution = conjugate_gradient(
            on_margin,
            -on_margin(y),
            start=self._start,
            preconditioner=self._strips[1],
            tolerance=tolerance,
            max_iterations=max_iterations,
        )
        self._start = solution.x
        filled = namespace(y).asarray(solution.x, copy=True)
        blur.crop(filled)[...] = y
        return Solution(blur.filter(filled, final), solution.converged, solution.history)


def _strip_inverse(blur: Convolution, response: np.ndarray, y: np.ndarray) -> LinearMap:
    """Nearly invert a filter that is confined to the margin, on the device of `y`.

    The margin is two strips. Each is periodic along its length, so it falls apart into one small Toeplitz
    system for each frequency. That leaves conjugate gradients only the corners to settle.
    """
    forward, backward = ("rfft", "irfft") if blur.is_real else ("fft", "ifft")
    along, back = getattr(transforms(y), forward), getattr(transforms(y), backward)
    kernel = blur.image(response.astype(np.complex128))
    inverses = {}
    for axis, oriented in enumerate((kernel, kernel.T)):
        across = np.arange(blur.grid[axis] - blur.shape[axis])
        if across.size:
            blocks = getattr(fft, forward)(oriented).T[:, across[:, None] - across]
            inverses[axis] = beside(y, np.linalg.inv(blocks).astype(blur.transfer.dtype, order="C"))

    def apply(residual: np.ndarray) -> np.ndarray:
        xp = namespace(residual)
        result = xp.zeros_like(residual)
        for axis, inverse in inverses.items():
            oriented = (each if axis else xp.matrix_transpose(each) for each in (residual, result))
            source, target = (each[..., blur.shape[axis] :] for each in oriented)
            solved = (inverse @ along(source, axis=-2)[..., None])[..., 0]
            target += back(solved, n=source.shape[-2], axis=-2)
        return result

    return apply
