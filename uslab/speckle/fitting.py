"""Fitting one law to one set of samples."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uslab.frame import Frame, check_choice, finite_array
from uslab.speckle import uncertainty
from uslab.speckle.estimators import estimate
from uslab.speckle.laws import LAWS, Distribution
from uslab.speckle.recording import Recording, inspect, inspect_iq, refit, shifted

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
        magnitudes = np.abs(self.samples[self.samples != 0])
        if self.method == "moments":
            # The delta method on 3.7, for the log scale and the log shape.
            m, excess = self.shape or 1.0, (magnitudes / self.scale) ** 2 - 1
            pulls = np.array([excess / 2, 2 * excess - m * excess**2]) / excess.size
            variances = np.array([1 / (4 * m), 2 + 2 / m]) / excess.size
        else:
            pulls, variances = uncertainty.influence(
                lambda change: self.recording.log_likelihood(magnitudes, shifted(self, change)),
                1 if self.shape is None else 2,
            )
        widths = np.minimum(uncertainty.half_widths(pulls, variances, self.samples), 100).tolist()
        # The widths are relative. The logarithm of a shape from few speckles runs high by about half its
        # width squared, which an interval that is symmetric about the shape itself takes back.
        intervals = [(self.scale * math.exp(-widths[0]), self.scale * math.exp(widths[0]))]
        if self.shape is not None:
            intervals.append((self.shape * max(1 - widths[1], 0), self.shape * (1 + widths[1])))
        return intervals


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
    magnitudes = nonzero_magnitudes(values, law)
    if method == "moments":
        peak = magnitudes.max()
        power = (magnitudes / peak) ** 2
        mean = float(power.mean())
        return Fit(law, mean**2 / float(power.var()), float(peak) * mean**0.5, method, Recording(), values)
    recording = inspect_iq(values, magnitudes) if LAWS[law] == "iq" else inspect(magnitudes)
    shape, scale = estimate(magnitudes, law)
    if recording != Recording():
        shape, scale = refit(magnitudes, Distribution(law, shape, scale), recording)
    return Fit(law, shape, scale, method, recording, values)


def checked(
    samples: Frame | ArrayLike, law: str, *, mask: ArrayLike | None = None, compressed: bool = False
) -> np.ndarray:
    """A double-precision copy of the samples, zero outside `mask`, unless they do not suit `law`."""
    check_choice("law", law, LAWS)
    kind = LAWS[law]
    if isinstance(samples, Frame):
        kinds = ("envelope", "bmode", "image") if compressed and kind == "envelope" else (kind,)
        if samples.kind not in kinds:
            if samples.kind == "bmode" and kind == "envelope":
                raise ValueError(
                    "a B-mode frame is log-compressed, so its m says little about scatterers; "
                    "fit the envelope, or pass compressed=True to fit the grey levels on purpose"
                )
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
    return values.astype(complex if kind == "iq" else float, order="C")


def nonzero_magnitudes(values: np.ndarray, law: str) -> np.ndarray:
    """What a fit uses of `checked` values, in one dimension, unless that is too little.

    An exact zero has no probability under any of the laws, so it counts as a missing sample.
    """
    magnitudes = (values if LAWS[law] == "envelope" else np.abs(values)).ravel()
    if (lowest := magnitudes.min()) == 0:
        magnitudes = magnitudes[magnitudes > 0]
        lowest = magnitudes.min(initial=np.inf)
    if magnitudes.size == 0 and values.size >= MIN_SAMPLES:
        raise ValueError("cannot fit: the samples are constant: all zero, or the mask is empty")
    if magnitudes.size < MIN_SAMPLES:
        raise ValueError(
            f"cannot fit: too few samples: {magnitudes.size} are not zero, and a fit needs {MIN_SAMPLES}"
        )
    if lowest > magnitudes.max() * (1 - 1e-9):
        raise ValueError("cannot fit: the samples are constant in magnitude")
    return magnitudes
