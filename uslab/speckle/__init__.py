"""The first-order statistics of speckle (Alessandrini, chapter 3 and appendix C)."""

from uslab.speckle.fitting import Fit, fit
from uslab.speckle.goodness import Goodness, goodness, histogram, quantile_pairs
from uslab.speckle.laws import LAWS, Distribution, sample, unit_power
from uslab.speckle.regions import Parameters, fit_regions, parametric_map, tiles

__all__ = [
    "LAWS",
    "Distribution",
    "Fit",
    "Goodness",
    "Parameters",
    "fit",
    "fit_regions",
    "goodness",
    "histogram",
    "parametric_map",
    "quantile_pairs",
    "sample",
    "tiles",
    "unit_power",
]
