"""Fitting one law to one set of samples."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uslab.frame import Frame, check_choice
from uslab.speckle import _uncertainty
from uslab.speckle._recording import Recording, refit, shifted
from uslab.speckle._samples import gather
from uslab.speckle.estimators import estimate, nakagami_moments
from uslab.speckle.laws import Distribution


@dataclass(frozen=True, eq=False)
class Fit(Distribution):
    """A fitted `Distribution`, with the `recording` that was found and allowed for.

    `samples` are those that were fitted, in their layout, and zero where not `used`. `fade` is the gain that
    they were divided by, if any: one for each frame of a stack.
    The 95 % intervals allow for correlated samples.
    """

    method: str
    recording: Recording
    samples: np.ndarray = field(repr=False)
    used: np.ndarray = field(repr=False)
    fade: np.ndarray | None = field(repr=False)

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
        magnitudes = np.abs(self.samples[self.used])
        if self.method == "moments":
            # The delta method on 3.7, for the log scale and the log shape.
            m, excess = self.shape or 1.0, (magnitudes / self.scale) ** 2 - 1
            pulls = np.array([excess / 2, 2 * excess - m * excess**2]) / excess.size
            variances = np.array([1 / (4 * m), 2 + 2 / m]) / excess.size
        else:
            pulls, variances = _uncertainty.influence(
                lambda change: self.recording.log_likelihood(magnitudes, shifted(self, change)),
                1 if self.shape is None else 2,
            )
        widths = np.minimum(_uncertainty.half_widths(pulls, variances, self.samples, self.used), 100).tolist()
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
    level_fade: bool = True,
) -> Fit:
    """Fit a law with location 0 by maximum likelihood (Alessandrini 3.5, 3.9 and 3.10).

    Rounding to steps and clipping are detected and enter the likelihood. A `Frame` also loses its blank
    samples, offset, clutter and fade; a plain array is taken at its word. No law allows an exact zero, so the
    likelihood leaves zeros out, but for those of a sparse frame: they count as weaker than any other sample.

    Parameters
    ----------
    samples : Frame or array
        Keep an image's layout: the intervals use it.
    law : {"rayleigh", "nakagami", "gaussian", "ggd", "complex-ggd"}
        The first two describe an envelope, the next two RF, and the last IQ.
    mask : boolean array, optional
        The samples to use. Those that a masked array hides are left out too.
    method : {"likelihood", "moments"}
        ``"moments"`` is the thesis's Nakagami estimator, 3.7, in which scattered zeros count.
    compressed : bool
        Fit an envelope law to a B-mode frame's grey levels, as the thesis's B-mode features do.
    level_fade : bool
        Level each frame's smooth trend against depth, if it has one. Each keeps its mean power.

    Returns
    -------
    Fit
        With `shape` and `scale` as ``scipy.stats`` defines them, their intervals, and `pdf`.

    Examples
    --------
    >>> fading = np.random.default_rng(0).rayleigh(size=(200, 100)) * np.geomspace(10, 1, 200)[:, None]
    >>> result = fit(Frame(fading, "envelope"), "nakagami")
    >>> round(result.shape, 1), result.shape_interval[0] < 1 < result.shape_interval[1]
    (1.0, True)
    >>> round(fit(fading, "nakagami").shape, 1)  # as it is, it looks sparse
    0.5
    """
    check_choice("method", method, ("likelihood", "moments") if law == "nakagami" else ("likelihood",))
    found = gather(samples, law, mask, compressed=compressed, level_fade=level_fade, method=method)
    magnitudes = np.abs(found.flat())
    if method == "moments":
        model = Distribution(law, *nakagami_moments(magnitudes))
    elif found.recording == Recording():
        model = Distribution(law, *estimate(magnitudes, law))
    else:
        model = refit(magnitudes, law, found.recording)
    return Fit(law, model.shape, model.scale, method, found.recording, found.values, found.used, found.fade)
