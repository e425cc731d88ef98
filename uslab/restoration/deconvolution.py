"""One entry point for every deconvolution method."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel
from numpy.typing import ArrayLike
from scipy import ndimage

from uslab.cluster import job
from uslab.devices import check_device, to_device, to_host
from uslab.frame import Frame, check_choice, check_frame, check_positive, finite_array
from uslab.linear import BOUNDARIES, Solution, WienerSolver, depth_weights, solve_l1
from uslab.restoration.conditioning import condition
from uslab.restoration.em import expectation_maximisation
from uslab.restoration.model import Model, check_echoes
from uslab.restoration.posterior import posterior_mean
from uslab.restoration.predictive import prediction_error
from uslab.restoration.psf import segment_psfs
from uslab.restoration.shape import SHAPE_RANGE, Whitened
from uslab.speckle.laws import ggd_scale

_OPTIONS = {
    "predictive": ("order", "forgetting", "delta"),
    "wiener": ("prior", "tolerance", "max_iterations"),
    "laplace": ("tolerance", "max_iterations"),
    "ggd-em": ("shape", "reading", "smoothing", "inner_iterations", "tolerance", "max_iterations"),
    "ggd": ("shape", "tolerance", "max_iterations"),
}
METHODS = tuple(_OPTIONS)
# An estimated PSF is not to be trusted further than this below its own band: 30 dB.
_BLIND_RANGE = 1e-3
# Nor is there any sense in polishing the posterior mean far below that PSF's own error.
_BLIND_TOLERANCE = 0.08


@dataclass(frozen=True, eq=False)
class Restoration:
    """The `reflectivity` on the input's grid, and the GGD `shape` of the prior that gave it.

    `history` is the method's own measure at each step, and `shapes` the shape at each step of ``"ggd-em"``.
    `psf` and `weight` are those that were used, given or estimated. A blind restoration reports the median
    shape of its segments, and the history and weight of the slowest. So does a stack, for its frames.
    """

    reflectivity: Frame
    shape: float
    converged: bool
    history: np.ndarray = field(repr=False)
    shapes: np.ndarray = field(repr=False)
    psf: np.ndarray | None = field(repr=False)
    weight: float | None


def deconvolve(
    frame: Frame,
    psf: ArrayLike | None = None,
    method: str = "ggd",
    weight: float | None = None,
    boundary: str = "open",
    *,
    segments: int | None = None,
    noise: str | float | None = None,
    device: str = "cpu",
    **options: Any,
) -> Restoration:
    """Estimate the reflectivity x of an RF or IQ frame y = h * x + noise (Alessandrini 4.12).

    Each frame of a stack is restored on its own, with its own estimates.

    Parameters
    ----------
    psf : (rows, columns) or (segment, rows, columns) array, optional
        Of any gain; a stack holds one for each depth (4.13). If None, the frame is rid of clutter and
        levelled, each of its depth `segments` (one to four by default) is restored with its own estimated
        PSF, and the brightness is put back.
    method : {"ggd", "wiener", "laplace", "ggd-em", "predictive"}
        ``"ggd"`` is the posterior mean under a GGD prior of estimated shape. The others are the thesis's:
        4.19, 4.23, Table 5.1 and Table 4.1. ``"predictive"`` is blind, and makes no use of `psf`.
    weight : float, optional
        Replaces the estimated one. ``"laplace"`` minimises ‖y - h * x‖² / 2 + weight Σ|x|. For the other
        methods it is σn² / σx², so that ``"wiener"`` minimises ‖y - h * x‖² + weight ‖x‖².
    boundary : {"open", "zero", "periodic"}
        What lies outside the frame: more tissue, nothing, or the frame again.
    noise : {"spectrum", "wavelet"} or float, optional
        The noise's root mean square, or how to estimate it: by default ``"wavelet"`` (5.7) for ``"ggd-em"``
        and otherwise ``"spectrum"``.
    device : {"cpu", "cuda"}
        Where the solver runs; ``"cuda"`` needs CuPy. Estimates, and ``"predictive"``, stay on the CPU.
    **options
        `tolerance` and `max_iterations` for all but ``"predictive"``, which takes `order`, `forgetting` and
        `delta`. `prior` for ``"wiener"``: the variance of x at each sample, up to a factor. `shape` fixes
        that of ``"ggd"`` and ``"ggd-em"``, which also takes `reading`, `smoothing` and `inner_iterations`.

    Examples
    --------
    >>> y = Frame(np.array([[0.0, 6, 0, 0]]), "rf")
    >>> deconvolve(y, [[2.0]], "wiener", weight=4).reflectivity.data.round(6) + 0
    array([[0. , 1.5, 0. , 0. ]])
    """
    check_frame(frame, "rf", "iq", stack=True)
    check_device(device)
    if frame.data.ndim == 3:
        options |= {"segments": segments, "noise": noise, "device": device}
        frames = (frame.replace(data=data) for data in frame.data)
        parts = Parallel()(job(deconvolve, each, psf, method, weight, boundary, **options) for each in frames)
        return _combine(parts, frame.replace(data=np.array([part.reflectivity.data for part in parts])))
    check_echoes(frame)
    check_choice("method", method, METHODS)
    check_choice("boundary", boundary, BOUNDARIES)
    for name, value in {"weight": weight, **options}.items():
        if name != "weight":
            check_choice(f"an option of {method!r}", name, _OPTIONS[method])
        if name not in ("prior", "reading"):
            check_positive(name, value)
        if name.endswith("iterations") and not isinstance(value, Integral | None):
            raise ValueError(f"{name} must be a whole number, not {value!r}")
    options = {name: value for name, value in options.items() if value is not None}
    if psf is not None and segments is not None:
        raise ValueError("segments is for an estimated PSF; give a stack of PSFs, or none")
    if method == "predictive":
        if weight is not None or noise is not None:
            raise ValueError("the predictive method has no weight and no noise level")
        if psf is not None:
            Model(frame, psf)  # a bad PSF is an error whatever the method
        errors, _ = prediction_error(frame.data, **options)
        return Restoration(frame.replace(data=errors), 2.0, True, np.empty(0), np.empty(0), None, None)

    if noise is None:
        noise = "wavelet" if method == "ggd-em" else "spectrum"

    def restore(part: Frame, kernel: ArrayLike) -> Restoration:
        model = Model(
            part, kernel, boundary=boundary, noise=noise, ratio=None if method == "laplace" else weight
        )
        if psf is None and weight is None and isinstance(noise, str):
            power = model.blur.blurs[0].power
            model.ratio = max(model.ratio, _BLIND_RANGE * float(np.average(power, weights=power)))
        solution, shapes, used = _solve(model, method, weight, device, dict(options))
        x = model.blur.crop(to_host(solution.x)) * (model.level / model.psf_gain)
        reflectivity = part.replace(data=x.astype(part.data.dtype, copy=False))
        return Restoration(
            reflectivity,
            float(shapes[-1]),
            solution.converged,
            solution.history,
            np.array(shapes),
            np.asarray(kernel),
            used,
        )

    if psf is not None:
        return restore(frame, psf)
    if boundary != "open" or "prior" in options:
        if segments not in (None, 1):
            raise ValueError("segments need the open boundary and no prior; or pass a stack of PSFs")
        segments = 1
    if method == "ggd":
        options.setdefault("tolerance", _BLIND_TOLERANCE)
    return _blind(frame, segments, restore)


def _blind(
    frame: Frame, segments: int | None, restore: Callable[[Frame, ArrayLike], Restoration]
) -> Restoration:
    """Restore overlapping depth segments, each with its own PSF, noise and shape, and blend them (4.3.3)."""
    levelled, gain = condition(frame)
    psfs = segment_psfs(levelled.data, segments)
    rows, count = frame.shape[0], len(psfs)
    overlap = max(psfs.shape[1], rows // (4 * count))
    blend = ndimage.uniform_filter1d(depth_weights(rows, count, interpolate=False), overlap, axis=1)
    x, parts = np.zeros_like(frame.data), []
    for psf, shares in zip(psfs, blend, strict=True):
        (inside,) = np.nonzero(shares > 1e-9)
        # Each part keeps its mean brightness, so that a given weight or noise level keeps its meaning.
        brightness = float(gain[inside].mean())
        parts.append(restore(frame.replace(data=levelled.data[inside] * brightness), psf))
        x[inside] += parts[-1].reflectivity.data * (gain[inside] / brightness * shares[inside, None])
    return replace(_combine(parts, frame.replace(data=x)), psf=psfs)


def _combine(parts: list[Restoration], reflectivity: Frame) -> Restoration:
    return replace(
        max(parts, key=lambda part: len(part.history)),
        reflectivity=reflectivity,
        shape=float(np.median([part.shape for part in parts])),
        converged=all(part.converged for part in parts),
    )


def _solve(
    model: Model, method: str, weight: float | None, device: str, options: dict[str, Any]
) -> tuple[Solution, Any, float]:
    """The solution in the model's units, the shape at each step, and the weight in the caller's units."""
    blur = model.blur
    if method == "laplace":
        units = model.level * model.psf_gain
        if weight is None:  # σn² λ of 4.23, where σn² is that of one component
            weight = units * model.noise / model.dimensions / ggd_scale(1, model.signal, model.dimensions)
        return (
            solve_l1(blur, to_device(model.y, device), float(weight / units), **options),
            [1],
            float(weight),
        )
    weight = model.ratio * model.psf_gain**2
    if method == "wiener":
        prior = options.pop("prior", None)
        ratio = model.ratio if prior is None else model.ratio / _relative_variance(prior, model)
        return WienerSolver(blur).solve(to_device(model.y, device), ratio, **options), [2], weight
    if method == "ggd-em":
        return *expectation_maximisation(model, device=device, **options), weight
    shape = options.pop("shape", None) or Whitened(model).shape()
    if not SHAPE_RANGE[0] <= shape <= SHAPE_RANGE[1]:
        raise ValueError(f"shape must lie between {SHAPE_RANGE[0]} and {SHAPE_RANGE[1]}, not {shape}")
    return posterior_mean(model, shape, device=device, **options), [shape], weight


def _relative_variance(prior: ArrayLike, model: Model) -> np.ndarray:
    """A variance map of mean one, continued into the margin, which wraps round."""
    variance = finite_array("the prior", prior)
    if (
        variance.shape != model.y.shape
        or np.iscomplexobj(variance)
        or variance.min() < 0
        or not variance.any()
    ):
        raise ValueError(f"the prior must be variances, not all zero, in the frame's shape {model.y.shape}")
    margin = np.subtract(model.blur.domain, variance.shape)
    padded = np.pad(variance / variance.mean(), np.c_[margin // 2, margin - margin // 2], mode="edge")
    return np.maximum(np.roll(padded, -(margin // 2), (0, 1)), 1e-12)
