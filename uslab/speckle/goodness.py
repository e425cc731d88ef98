"""How well a fitted law describes its samples. The complex GGD is judged on magnitudes."""

from dataclasses import dataclass

import numpy as np

from uslab.speckle.fitting import Fit


@dataclass(frozen=True)
class Goodness:
    """Three measures of misfit; lower is better. Speckle is correlated, so none comes with a p-value.

    `rmse` lies between histogram and density (Alessandrini 3.4), for samples scaled to unit power so that
    gain does not matter. `ks` is the Kolmogorov-Smirnov distance. `aic` is Akaike's criterion, which
    compares only laws fitted to the same samples.
    """

    rmse: float
    ks: float
    aic: float


def histogram(fit: Fit, *, bins: int = 51) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bin edges, then the samples' density and the law's in each bin, up to the 99.9th percentile of |x|."""
    values, step = _values(fit), fit.recording.step
    top = np.quantile(np.abs(values), 0.999)
    edges = np.linspace(-top if values.min() < 0 else 0, top, bins + 1)
    if step:  # Edges go between the levels, or the bins would hold unequal numbers of them.
        edges = (np.unique(np.floor(edges / step)) + 0.5) * step
    widths = np.diff(edges)
    return edges, np.histogram(values, edges)[0] / values.size / widths, np.diff(_cdf(fit, edges)) / widths


def goodness(fit: Fit, *, bins: int = 51) -> Goodness:
    """Measure a fit against the samples that it was made from.

    >>> from uslab.speckle import fit
    >>> laplace = np.random.default_rng(0).laplace(size=5000)
    >>> goodness(fit(laplace, "ggd")).rmse < goodness(fit(laplace, "gaussian")).rmse
    True
    """
    values, recording = _values(fit), fit.recording
    _, measured, modelled = histogram(fit, bins=bins)
    rmse = np.sqrt(np.mean((measured - modelled) ** 2) * np.mean(values**2))
    levels, counts = np.unique(values, return_counts=True)
    up_to = np.cumsum(counts) / values.size
    after = _cdf(fit, levels + recording.step / 2)
    before = _cdf(fit, levels - recording.step / 2) if recording.step else after
    gaps = np.maximum(np.abs(up_to - after), np.abs(up_to - counts / values.size - before))
    ks = gaps[np.abs(levels) < recording.ceiling].max()
    log_likelihood = counts @ recording.log_likelihood(np.abs(levels), fit)
    return Goodness(float(rmse), float(ks), float(2 * (1 if fit.shape is None else 2) - 2 * log_likelihood))


def quantile_pairs(fit: Fit, *, points: int = 99) -> tuple[np.ndarray, np.ndarray]:
    """The law's quantiles and the samples', for a Q-Q plot."""
    probabilities = (np.arange(points) + 0.5) / points
    return fit.quantile(probabilities), np.quantile(_values(fit), probabilities)


def _values(fit: Fit) -> np.ndarray:
    used = fit.samples[fit.samples != 0]
    return np.abs(used) if np.iscomplexobj(used) else used


def _cdf(fit: Fit, x: np.ndarray) -> np.ndarray:
    """The law's distribution function among the samples that do not round to zero."""
    lowest, highest = fit.cdf([-fit.recording.floor, fit.recording.floor])
    below = fit.cdf(x)
    return (below - np.clip(below, lowest, highest) + lowest) / (1 - highest + lowest)
