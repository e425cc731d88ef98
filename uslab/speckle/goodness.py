"""How well a fitted law describes its samples. The complex GGD is judged on magnitudes."""

from dataclasses import dataclass

import numpy as np

from uslab.frame import check_count
from uslab.speckle.fitting import Fit

# The Kolmogorov-Smirnov distance is first sought at every 16th sample, and then round the largest gaps.
_STRIDE = 16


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
    """Bin edges, then the samples' density and the law's in each bin, up to the 99.9th percentile of |x|.

    The edges are in the samples' units. Rounded samples may give fewer than `bins` bins.

    >>> from uslab.speckle import fit
    >>> edges, measured, modelled = histogram(fit(np.random.default_rng(0).rayleigh(size=9000), "rayleigh"))
    >>> round(float(measured @ np.diff(edges)), 3), bool(np.allclose(measured, modelled, atol=0.1))
    (0.999, True)
    """
    check_count("bins", bins, 10**6)
    return _histogram(fit, _ordered(fit), bins)


def goodness(fit: Fit) -> Goodness:
    """Measure a fit against the samples that it was made from; the RMSE is over 51 bins.

    >>> from uslab.speckle import fit
    >>> laplace = np.random.default_rng(0).laplace(size=5000)
    >>> goodness(fit(laplace, "ggd")).rmse < goodness(fit(laplace, "gaussian")).rmse
    True
    """
    values = _ordered(fit)
    _, measured, modelled = _histogram(fit, values, 51)
    rmse = np.sqrt(np.mean((measured - modelled) ** 2) * (values @ values) / values.size)
    levels, counts = np.unique(values, return_counts=True) if fit.recording.step else (values, 1)
    log_likelihood = np.sum(counts * fit.recording.log_likelihood(np.abs(levels), fit))
    aic = 2 * (1 if fit.shape is None else 2) - 2 * log_likelihood
    return Goodness(float(rmse), _ks_distance(fit, values), float(aic))


def quantile_pairs(fit: Fit, *, points: int = 99) -> tuple[np.ndarray, np.ndarray]:
    """The law's quantiles and the samples', at `points` evenly spread probabilities, for a Q-Q plot.

    >>> from uslab.speckle import fit
    >>> law, samples = quantile_pairs(fit(np.random.default_rng(0).laplace(size=5000), "gaussian"))
    >>> bool(samples[-1] > law[-1])  # more strong echoes than a Gaussian allows
    True
    """
    values, probabilities = _ordered(fit), (np.arange(points) + 0.5) / points
    ranks = np.arange(values.size, dtype=float)
    return fit.quantile(probabilities), np.interp(probabilities * ranks[-1], ranks, values)


def _ordered(fit: Fit) -> np.ndarray:
    used = fit.samples[fit.samples != 0]
    return np.sort(np.abs(used) if np.iscomplexobj(used) else used)


def _histogram(fit: Fit, ordered: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    top = np.quantile(np.abs(ordered), 0.999, overwrite_input=True)
    edges = np.linspace(-top if ordered[0] < 0 else 0, top, bins + 1)
    if step := fit.recording.step:  # Edges go between the levels, or bins would hold unequal numbers of them.
        edges = (np.unique(np.floor(edges / step)) + 0.5) * step
    counts = np.diff([*ordered.searchsorted(edges[:-1]), ordered.searchsorted(edges[-1], "right")])
    widths = np.diff(edges)
    return edges, counts / ordered.size / widths, np.diff(_cdf(fit, edges)) / widths


def _ks_distance(fit: Fit, ordered: np.ndarray) -> float:
    """The largest gap between the two distribution functions, among the samples that were not clipped."""
    half, ceiling, size = fit.recording.step / 2, fit.recording.ceiling, ordered.size

    def gaps(ranks: np.ndarray) -> np.ndarray:
        before = _cdf(fit, ordered[ranks] - half)
        after = _cdf(fit, ordered[ranks] + half) if half else before
        return np.maximum((ranks + 1) / size - after, before - ranks / size)

    # Both functions only rise, so the gap cannot grow by more than a stride's share between two ranks.
    first, last = np.searchsorted(ordered, -ceiling, "right"), np.searchsorted(ordered, ceiling) - 1
    ranks = np.r_[first:last:_STRIDE, last]
    coarse = gaps(ranks)
    near = ranks[coarse > coarse.max() - _STRIDE / size, None] + np.arange(1 - _STRIDE, _STRIDE)
    return float(gaps(np.unique(near.clip(first, last))).max())


def _cdf(fit: Fit, x: np.ndarray) -> np.ndarray:
    """The law's distribution function among the samples that do not round to zero."""
    lowest, highest = fit.cdf([-fit.recording.floor, fit.recording.floor])
    below = fit.cdf(x)
    return (below - np.clip(below, lowest, highest) + lowest) / (1 - highest + lowest)
