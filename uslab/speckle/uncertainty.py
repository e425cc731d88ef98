"""Intervals for fitted parameters that stay honest when neighbouring samples are correlated."""

from collections.abc import Callable

import numpy as np
from scipy import fft, special

# More cosines narrow the interval a little, but reach frequencies at which speckle is no longer white.
_COSINES = 16


def influence(log_likelihood: Callable[[np.ndarray], np.ndarray], parameters: int) -> np.ndarray:
    """How far each sample pulls each parameter, as (parameter, sample): the score over the information.

    `log_likelihood` maps a change of the parameters from their estimate to one value a sample.
    """
    steps = 1e-3 * np.eye(parameters)

    def score(at: np.ndarray) -> np.ndarray:
        return np.array([log_likelihood(at + step) - log_likelihood(at - step) for step in steps]) / 2e-3

    information = np.array([(score(-step) - score(step)).sum(axis=1) for step in steps]) / 2e-3
    return np.linalg.pinv(information) @ score(np.zeros(parameters))


def half_width(pulls: np.ndarray, used: np.ndarray) -> float:
    """Half the 95 % interval for the sum of `pulls`, which lie where the boolean array `used` is true.

    The variance of a sum is the spectrum at zero frequency. The slowest cosines across the region are
    almost independent looks at it, whatever the correlation, so their mean square gives Student's t.
    """
    box = tuple(slice(indices.min(), indices.max() + 1) for indices in np.nonzero(used))
    image: np.ndarray = np.zeros(used[box].shape)
    image[used[box]] = pulls - pulls.mean()
    # "Slowest" is in cycles a speckle, since a frame holds far more samples a speckle in depth than across.
    rates = np.ix_(
        *(np.arange(n) * _correlation_length(image, axis) / n for axis, n in enumerate(image.shape))
    )
    slowest = np.argsort(np.ravel(sum(rate**2 for rate in rates)), kind="stable")[1 : _COSINES + 1]
    looks = fft.dctn(image, norm="ortho").ravel()[slowest]
    return float(special.stdtrit(looks.size, 0.975) * np.sqrt(image.size * np.mean(looks**2)))


def _correlation_length(image: np.ndarray, axis: int) -> float:
    lines = np.moveaxis(image, axis, 0).reshape(image.shape[axis], -1)
    power = np.mean(np.abs(fft.fft(lines, axis=0)) ** 2, axis=1)
    return np.mean(power**2) / np.mean(power) ** 2
