"""Fitting one law to one set of samples."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uslab.frame import Frame, check_choice, finite_array
from uslab.speckle import uncertainty
from uslab.speckle.estimators import estimate
from uslab.speckle.laws import LAWS, Distribution
from uslab.speckle.recording import Recording, inspect, refit, shifted

MIN_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class Fit(Distribution):
    """A fitted `Distribution`, with the `recording` that was found and allowed for.

    `samples` keeps its layout, with zeros where nothing was used. The 95 % intervals allow for
    correlated samples, and are computed when first read.
    """

    method: str
    recording: Recording
    samples: np.ndarray = field(repr=False)

    @property
    def scale_interval(self) -> tuple[float, float]:
        """The 95 % interval for `scale`."""
        return self._intervals[0]

    @property
    def shape_interval(self) -> tuple[float, float] | None:
        """The 95 % interval for `shape`, if the law has one."""
        return None if self.shape is None else self._intervals[1]

    @cached_property
    def _intervals(self) -> list[tuple[float, float]]:
        used = self.samples != 0
        magnitudes = np.abs(self.samples[used])
        estimates = [self.scale] if self.shape is None else [self.scale, self.shape]
        if self.method == "moments":
            excess = (magnitudes / self.scale) ** 2 - 1
            pulls = np.array([excess / 2, 2 * excess - estimates[1] * excess**2]) / excess.size
        else:
            pulls = uncertainty.influence(
                lambda change: self.recording.log_likelihood(magnitudes, shifted(self, change)),
                len(estimates),
            )
        # The pulls act on logarithms, which keeps the intervals positive.
        factors = [float(np.exp(min(uncertainty.half_width(each, used), 100))) for each in pulls]
        return [(value / factor, value * factor) for value, factor in zip(estimates, factors, strict=True)]


def fit(
    samples: Frame | ArrayLike,
    law: str,
    *,
    mask: ArrayLike | None = None,
    method: str = "likelihood",
    compressed: bool = False,
) -> Fit:
    """Fit a law with location 0 by maximum likelihood (Alessandrini 3.5, 3.9 and 3.10).

    Rounding to steps and clipping are detected and enter the likelihood. Exact zeros are left out.

    Parameters
    ----------
    samples : Frame or array
        Envelope for ``"rayleigh"`` and ``"nakagami"``, RF for ``"gaussian"`` and ``"ggd"``, IQ for
        ``"complex-ggd"``. Keep an image's layout: the intervals use it.
    mask : boolean array, optional
        The samples to use. Those that a masked array hides are left out too.
    method : {"likelihood", "moments"}
        ``"moments"`` is the thesis's Nakagami estimator, 3.7, on the samples as they are.
    compressed : bool
        Fit an envelope law to a B-mode frame's grey levels, as the thesis's B-mode features do.

    Examples
    --------
    >>> result = fit(np.random.default_rng(0).rayleigh(size=(200, 100)), "nakagami")
    >>> round(result.shape, 1), result.shape_interval[0] < 1 < result.shape_interval[1]
    (1.0, True)
    """
    values = checked(samples, law, mask=mask, compressed=compressed)
    check_choice("method", method, ("likelihood", "moments") if law == "nakagami" else ("likelihood",))
    magnitudes = np.abs(values).ravel()
    if problem := unfit(magnitudes):
        raise ValueError(f"cannot fit: {problem}")
    recording = Recording() if method == "moments" else inspect(values)
    shape, scale = estimate(magnitudes, law)
    if method == "moments":
        shape = float(1 / np.var((magnitudes[magnitudes > 0] / scale) ** 2))
    elif recording != Recording():
        shape, scale = refit(magnitudes, Distribution(law, shape, scale), recording)
    return Fit(law, shape, scale, method, recording, values)


def checked(
    samples: Frame | ArrayLike, law: str, *, mask: ArrayLike | None = None, compressed: bool = False
) -> np.ndarray:
    """A double-precision copy of the samples, zero outside `mask`, unless they do not suit `law`."""
    check_choice("law", law, LAWS)
    kind = LAWS[law]
    if isinstance(samples, Frame):
        if samples.kind == "bmode" and kind == "envelope" and not compressed:
            raise ValueError(
                "a B-mode frame is log-compressed, so its m says little about scatterers; "
                "fit the envelope, or pass compressed=True to fit the grey levels on purpose"
            )
        if samples.kind != kind and not (
            compressed and kind == "envelope" and samples.kind in ("bmode", "image")
        ):
            raise ValueError(f"the {law} law describes a frame of kind {kind!r}, not {samples.kind!r}")
        decibels = samples.kind == "bmode" and samples.data.max() <= 0
        samples = samples.data - samples.data.min() if decibels else samples.data
    values = np.atleast_1d(np.ma.filled(samples, 0))
    if mask is not None:
        if np.shape(mask) not in (values.shape, values.shape[-2:]):
            raise ValueError(f"the mask has shape {np.shape(mask)}, and the samples {values.shape}")
        values = np.where(mask, values, 0)
    values = finite_array("the sample array", values)
    if np.iscomplexobj(values) != (kind == "iq"):
        raise ValueError(f"the {law} law describes {'complex' if kind == 'iq' else 'real'} samples")
    if kind == "envelope" and values.min() < 0:
        raise ValueError(f"the {law} law describes an envelope, but these samples have negative values")
    return values.astype(complex if kind == "iq" else float)


def unfit(magnitudes: np.ndarray) -> str:
    """Why these magnitudes cannot be fitted, or nothing if they can."""
    count, peak = np.count_nonzero(magnitudes), magnitudes.max()
    if peak == 0 and magnitudes.size >= MIN_SAMPLES:
        return "the samples are constant: all zero, or the mask is empty"
    if count < MIN_SAMPLES:
        return f"too few samples: {count} are not zero, and a fit needs {MIN_SAMPLES}"
    if np.count_nonzero(magnitudes > peak * (1 - 1e-9)) == count:
        return "the samples are constant in magnitude"
    return ""
