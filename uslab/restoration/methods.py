"""What each deconvolution method does with a model, and the result that they all give."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uslab.devices import matched, to_host
from uslab.frame import Frame, check_range, finite_array, sealed
from uslab.linear import solve_l1
from uslab.restoration.em import expectation_maximisation
from uslab.restoration.model import Model
from uslab.restoration.posterior import posterior_mean
from uslab.restoration.shape import SHAPE_RANGE, Whitened
from uslab.speckle.laws import ggd_scale


@dataclass(frozen=True, eq=False)
class Restoration:
    """The `reflectivity` on the input's grid, and the prior and the `psf` that gave it.

    `frame_shapes` and `frame_weights` hold the GGD shape and the weight of each frame, given or estimated.
    `history` is the method's own measure at each step, and `shapes` the shape at each step of ``"ggd-em"``;
    those two are of the slowest frame or depth segment. So is the `psf` of a blind stack.
    """

    reflectivity: Frame
    converged: bool
    frame_shapes: np.ndarray
    frame_weights: np.ndarray
    history: np.ndarray = field(repr=False)
    shapes: np.ndarray = field(repr=False)
    psf: np.ndarray | None = field(repr=False)

    @property
    def shape(self) -> float:
        """The GGD shape of the prior: the median, if there are several frames or blind depth segments."""
        return float(np.median(self.frame_shapes))

    @property
    def weight(self) -> float | None:
        """The weight, likewise. The predictive method has none."""
        return float(np.median(self.frame_weights)) if self.frame_weights.size else None


def restore(model: Model, method: str, weight: float | None, **options: Any) -> Restoration:
    """Solve a model by one of the methods that use a PSF, and put the result in the caller's units."""
    ones, steps = np.ones_like(model.level), np.empty(0)
    weights = weight * ones if weight else model.ratio * model.psf_gain**2
    if method == "laplace":
        units = model.level * model.psf_gain
        if weight is None:  # σn² λ of 4.23, where σn² is that of one component
            weights = units * model.noise / model.dimensions / ggd_scale(1, model.signal, model.dimensions)
        solution, shapes = solve_l1(model.blur, model.y, weights / units, **options), ones
    elif method == "wiener":
        prior = options.pop("prior", None)
        ratio = model.ratio if prior is None else model.ratio / _relative_variance(prior, model)
        solution, shapes = model.solver.solve(model.y, ratio, **options), 2 * ones
    elif method == "ggd-em":
        solution, steps, shapes = expectation_maximisation(model, **options)
    else:
        if shape := options.pop("shape", None):
            check_range("shape", shape, *SHAPE_RANGE)
        whitened = Whitened(model)
        shapes = shape * ones if shape else whitened.shape()
        solution = posterior_mean(model, shapes, whitened.wiener, **options)
    x = to_host(model.blur.crop(solution.x) * matched(model.y, model.level / model.psf_gain))
    x = sealed(x.astype(model.frame.data.dtype, copy=False))
    return Restoration(
        model.frame.replace(data=x),
        solution.converged,
        shapes.ravel(),
        weights.ravel(),
        solution.history,
        steps,
        model.psf,
    )


def _relative_variance(prior: ArrayLike, model: Model) -> np.ndarray:
    """A variance map of mean one, continued into the margin, which wraps round."""
    variance, shape = finite_array("the prior", prior), model.blur.shape
    if variance.shape != shape or np.iscomplexobj(variance) or variance.min() < 0 or not variance.any():
        raise ValueError(f"the prior must be variances, not all zero, in the frame's shape {shape}")
    margin = np.subtract(model.blur.domain, shape)
    padded = np.pad(variance / variance.mean(), np.c_[margin // 2, margin - margin // 2], mode="edge")
    return np.maximum(np.roll(padded, -(margin // 2), (0, 1)), 1e-12)
