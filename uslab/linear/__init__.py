"""The linear algebra that both theses share: blur operators and solvers."""

from uslab.linear.operators import BOUNDARIES, Convolution, DepthVaryingBlur, depth_weights
from uslab.linear.solvers import Solution, conjugate_gradient, wiener_response

__all__ = [
    "BOUNDARIES",
    "Convolution",
    "DepthVaryingBlur",
    "Solution",
    "conjugate_gradient",
    "depth_weights",
    "wiener_response",
]
