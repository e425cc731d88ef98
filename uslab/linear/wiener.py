"""The Wiener estimate of x from y = H x + noise, exact at the borders of the frame."""

from functools import partial
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from uslab.devices import Array, beside, matched, namespace, numpy_dtype, on_host, transforms, zeros
from uslab.linear.depth import Blur, DepthVaryingBlur
from uslab.linear.operators import Convolution
from uslab.linear.solvers import LinearMap, Solution, conjugate_gradient


class WienerSolver:
    """Minimises ‖y - H x‖² + Σ ratio |x|² (Alessandrini 4.19-4.21), where `ratio` is σn² / σx².

    The ratio is one number, (frame, 1, 1) for a stack, or an array on the blur's domain for a prior that
    varies in space. Each solve starts where the last one ended, which suits methods that solve a drifting
    problem many times; `y` and the ratio must keep their shapes. `y` may be a stack, and may be on a GPU.

    >>> blur = Convolution([[2.0]], (1, 2))
    >>> WienerSolver(blur).solve(np.array([[5.0, 10.0]]), 1.0).x
    array([[2., 4.]])
    """

    def __init__(self, blur: Blur) -> None:
        self.blur = blur
        self._start: np.ndarray | None = None
        # The margin's preconditioner, and the ratio that it was built for.
        self._strips: LinearMap = np.copy
        self._built_for = np.array(np.inf)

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
        blur, ratio = self.blur, np.atleast_2d(ratio)
        if not (ratio > 0).all():
            raise ValueError("the ratio of noise to signal must be positive")
        tolerance = tolerance or (1e-5 if np.finfo(numpy_dtype(y)).bits == 32 else 1e-7)
        limits = {"tolerance": tolerance, "max_iterations": max_iterations}
        if isinstance(blur, DepthVaryingBlur) or blur.boundary == "zero" or ratio.shape[-2:] != (1, 1):
            return self._solve_in_frame(y, ratio, **limits)
        return self._solve_in_margin(blur, y, ratio, **limits)

    def _solve_in_frame(self, y: np.ndarray, ratio: np.ndarray, **limits: Any) -> Solution:
        """x = V Hᴴ z, where (H V Hᴴ + I) z = y and V = 1 / ratio."""
        blur, apply, variance = self.blur, self.blur.blurs[0].filter, matched(y, 1 / ratio)
        typical = namespace(y).mean(variance, axis=(-2, -1), keepdims=True)
        inverses = [1 / (typical * each.beside(y, "power") + 1) for each in blur.blurs]
        roots = [beside(y, np.sqrt(weights[: blur.shape[0]])) for weights in blur.weights]

        def covariance(z: np.ndarray) -> np.ndarray:
            return blur.forward(variance * blur.adjoint(z)) + z

        def periodic_inverse(z: np.ndarray) -> Array:
            pairs = zip(roots, inverses, strict=True)
            return sum(root * blur.crop(apply(root * z, each)) for root, each in pairs)

        solution = conjugate_gradient(
            covariance, y, start=self._start, preconditioner=periodic_inverse, **limits
        )
        self._start = solution.x
        return Solution(variance * blur.adjoint(solution.x), solution.converged, solution.history)

    def _solve_in_margin(
        self, blur: Convolution, y: np.ndarray, ratio: np.ndarray, **limits: Any
    ) -> Solution:
        """Find the likeliest echoes in the margin; with those filled in, the Fourier filter is exact."""
        xp, power = namespace(y), blur.beside(y, "power")
        precision = 1 / (power + matched(y, ratio))
        final = blur.beside(y, "conjugate") * precision
        if blur.grid == blur.shape:
            return Solution(blur.filter(y, final), True, np.empty(0))
        # The preconditioner is costly to build, and serves until the ratio has changed threefold.
        drifted = (ratio > 3 * self._built_for) | (ratio < self._built_for / 3)
        if drifted.any():
            self._built_for = np.where(drifted, ratio, self._built_for)
            self._strips = _strip_inverse(blur, 1 / (power + matched(y, self._built_for)))

        # The unknowns are the margin alone, as one row: the strip below the frame, then that beside it.
        stack, (rows, columns) = y.shape[:-2], blur.shape
        strips = np.s_[..., rows:, :], np.s_[..., :rows, columns:]
        below = (blur.grid[0] - rows) * blur.grid[1]

        def pack(image: Array) -> Array:
            return xp.concat([xp.reshape(image[strip], (*stack, 1, -1)) for strip in strips], axis=-1)

        def unpack(margin: Array) -> Array:
            image = zeros(y, (*stack, *blur.grid))
            for strip, values in zip(strips, (margin[..., :below], margin[..., below:]), strict=True):
                image[strip] = xp.reshape(values, image[strip].shape)
            return image

        solution = conjugate_gradient(
            lambda margin: pack(blur.filter(unpack(margin), precision)),
            -pack(blur.filter(y, precision)),
            start=self._start,
            preconditioner=lambda margin: pack(self._strips(unpack(margin))),
            **limits,
        )
        self._start = solution.x
        filled = unpack(solution.x)
        blur.crop(filled)[...] = y
        return Solution(blur.filter(filled, final), solution.converged, solution.history)


def _strip_inverse(blur: Convolution, response: Array) -> LinearMap:
    """Nearly invert a filter of this real `response`, confined to the margin.

    The margin is two strips. Each is periodic along its length, so it falls apart into one small Toeplitz
    system for each frequency. That leaves conjugate gradients only the corners to settle.
    """
    xp, fft = namespace(response), transforms(response)
    along, back = (fft.rfft, fft.irfft) if blur.is_real else (fft.fft, fft.ifft)
    kernel = blur.image(xp.astype(response, xp.complex128))
    dtype = xp.result_type(response, xp.complex64)

    def turned(image: Array, axis: int) -> Array:
        """A view in which the strip that extends `axis` lies at the bottom."""
        return xp.matrix_transpose(image) if axis else image

    solvers = {}
    for axis in (0, 1):
        if width := blur.grid[axis] - blur.shape[axis]:
            solvers[axis] = _toeplitz_solver(along(turned(kernel, axis)[..., :width, :]), dtype)

    def apply(residual: Array) -> Array:
        result = xp.zeros_like(residual)
        for axis, solve in solvers.items():
            source, target = (turned(each, axis)[..., blur.shape[axis] :, :] for each in (residual, result))
            target += back(solve(along(source)), n=source.shape[-1])
        return result

    return apply


def _toeplitz_solver(columns: Array, dtype: Any) -> LinearMap:
    """A solver, column by column, for the Hermitian Toeplitz matrices that start with these `columns`.

    Levinson's recursion finds the forward and backward prediction filters. With F and B the convolutions by
    those, the inverse is F Fᴴ - B Bᴴ (the Gohberg-Semencul formula).
    """
    xp, fft, size = namespace(columns), transforms(columns), columns.shape[-2]
    taps, error = xp.zeros_like(columns), columns[..., :1, :]
    taps[..., 0, :] = 1
    for order in range(1, size):
        backward = taps[..., order::-1, :]
        reflection = xp.sum(columns[..., : order + 1, :] * backward, axis=-2, keepdims=True) / error
        taps[..., : order + 1, :] -= reflection * xp.conj(backward)
        error = error * (1 - reflection * xp.conj(reflection))

    forward = taps * xp.real(error) ** -0.5
    backward = xp.conj(xp.concat([0 * error, forward[..., :0:-1, :]], axis=-2))
    transform = partial(fft.fft, n=next_fast_len(2 * size - 1, real=True), axis=-2)
    inverse = partial(fft.ifft, axis=-2, **({"overwrite_x": True} if on_host(columns) else {}))
    filters = transform(xp.astype(xp.stack([forward, backward], axis=-3), dtype))
    adjoints = xp.conj(filters)

    def solve(values: Array) -> Array:
        correlated = inverse(adjoints * transform(values)[..., None, :, :])[..., :size, :]
        both = filters * transform(correlated)
        return inverse(both[..., 0, :, :] - both[..., 1, :, :])[..., :size, :]

    return solve
