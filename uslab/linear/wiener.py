"""The Wiener estimate of x from y = H x + noise, exact at the borders of the frame."""

from typing import Any

import numpy as np
from scipy import ndimage

from uslab.devices import Array, beside, matched, numpy_dtype
from uslab.linear._margin import MarginSolver
from uslab.linear.depth import Blur
from uslab.linear.operators import Convolution
from uslab.linear.solvers import Solution, conjugate_gradient

# The relative residual at which to stop, by the bits of a real number: about what each precision can reach.
_TOLERANCES = {32: 1e-5, 64: 1e-7}


class WienerSolver:
    """Minimises ‖y - H x‖² + Σ ratio |x|², where `ratio` is σn² / σx² (Alessandrini 4.19 to 4.21).

    Each solve starts where the last one ended, which suits methods that solve a drifting problem many times.
    So `y` and the ratio must keep their shapes from one solve to the next.

    Parameters
    ----------
    blur : Convolution or DepthVaryingBlur
        H.
    valid : (axial, lateral) array of bool, optional
        The samples of y that were recorded. The others are left out of the misfit.

    Examples
    --------
    With little noise, the estimate undoes the blur.

    >>> blur = Convolution([[1.0, 3.0, 1.0]], (1, 5), boundary="zero")
    >>> y = blur.forward(np.array([[0.0, 0, 2, 0, 0]]))
    >>> WienerSolver(blur).solve(y, 1e-6).x.round(2) + 0
    array([[0., 0., 2., 0., 0.]])
    """

    def __init__(self, blur: Blur, valid: np.ndarray | None = None) -> None:
        self.blur = blur
        self._valid = np.ones((1, 1), bool) if valid is None else valid
        self._start: np.ndarray | None = None
        self._margin = None
        if isinstance(blur, Convolution) and blur.boundary != "zero" and self._valid.all():
            self._margin = MarginSolver(blur)

    def solve(
        self,
        y: np.ndarray,
        ratio: float | np.ndarray,
        *,
        tolerance: float | None = None,
        max_iterations: int = 5000,
    ) -> Solution:
        """The estimate on the blur's domain, with the history of the conjugate gradients behind it.

        `y` may be a stack, and may be on a GPU. `ratio` is one number, (frame, 1, 1) for a stack, or an array
        on the blur's domain for a prior that varies in space. The default `tolerance`, on the relative
        residual, is 1e-5 in single precision and 1e-7 in double.
        """
        ratio = np.atleast_2d(ratio)
        if not (ratio > 0).all():
            raise ValueError("the ratio of noise to signal must be positive")
        tolerance = tolerance or _TOLERANCES[np.finfo(numpy_dtype(y)).bits]
        limits = {"tolerance": tolerance, "max_iterations": max_iterations}
        if self._margin is not None and ratio.shape[-2:] == (1, 1):
            return self._margin.solve(y, ratio, **limits)
        return self._solve_in_frame(y, ratio, **limits)

    def _solve_in_frame(self, y: np.ndarray, ratio: np.ndarray, **limits: Any) -> Solution:
        """Eq. 4.19 in its equal form x = V Hᴴ z, where (H V Hᴴ + I) z = y and V = 1 / ratio."""
        blur = self.blur
        variance = matched(y, 1 / ratio)
        recorded = matched(y, self._valid)

        def covariance(z: np.ndarray) -> np.ndarray:
            return recorded * blur.forward(variance * blur.adjoint(z)) + z

        # The preconditioner levels the echoes, and then takes V as constant and each segment as periodic.
        typical, levelling = (matched(y, each) for each in _levels(blur, 1 / ratio))
        inverses = [1 / (typical * each.beside(y, "power") + 1) for each in blur.blurs]
        shares = (beside(y, np.sqrt(weights[: blur.shape[0]])) for weights in blur.weights)
        windows = [recorded * levelling * share for share in shares]

        def periodic_inverse(z: np.ndarray) -> Array:
            segments = zip(blur.blurs, windows, inverses, strict=True)
            return sum(w * blur.crop(each.filter(w * z, inverse)) for each, w, inverse in segments)

        z = conjugate_gradient(
            covariance, recorded * y, start=self._start, preconditioner=periodic_inverse, **limits
        )
        self._start = z.x
        return Solution(variance * blur.adjoint(z.x), z.converged, z.history)


def _levels(blur: Blur, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A typical V, and a gain that brings each echo's power part of the way to that level.

    Half the way, in decibels, takes the fewest steps. Logarithms keep a lone bright sample from counting.
    """
    if variance.shape[-2:] == (1, 1):
        return variance, np.ones((1, 1))
    window = [size // 2 + 1 for size in blur.blurs[0].psf.shape[-2:]]
    local = ndimage.uniform_filter(np.log1p(blur.crop(variance)), window, axes=(-2, -1))
    typical = local.mean(axis=(-2, -1), keepdims=True)
    return np.expm1(typical), np.exp((typical - local) / 4)
