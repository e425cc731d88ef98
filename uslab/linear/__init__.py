"""The linear algebra that both theses share: blur operators and solvers."""

from uslab.linear.depth import Blur, DepthVaryingBlur, depth_weights
from uslab.linear.operators import BOUNDARIES, Convolution
from uslab.linear.solvers import Progress, Solution, conjugate_gradient, wiener_response
from uslab.linear.sparse import solve_l1
from uslab.linear.wiener import WienerSolver

__all__ = [
    "BOUNDARIES",
    "Blur",
    "Convolution",
    "DepthVaryingBlur",
    "Progress",
    "Solution",
    "WienerSolver",
    "conjugate_gradient",
    "depth_weights",
    "solve_l1",
    "wiener_response",
]
