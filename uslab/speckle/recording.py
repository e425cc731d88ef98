"""Rounding, clipping and blanking in recorded samples, and the likelihood that allows for them."""

from dataclasses import dataclass

import numpy as np

from uslab.speckle.laws import Distribution

# With this many steps in a typical magnitude, rounding moves no estimate by more than about 0.1 %.
_FINE = 500


@dataclass(frozen=True)
class Recording:
    """What recording did to the magnitudes.

    They come in steps of `step` (0 if there is none to speak of), clip from `ceiling` up, and round to
    zero below `floor`.
    """

    step: float = 0.0
    ceiling: float = np.inf
    floor: float = 0.0

    def log_likelihood(self, magnitudes: np.ndarray, model: Distribution) -> np.ndarray:
        """The log probability of each recorded magnitude, given that it is not zero.

        Leaving zeros out gives the right answer both where they are weak echoes rounded down and where
        they are blanked pixels.
        """
        half, tiny = self.step / 2, np.finfo(float).tiny
        if self.step:
            inside = np.log(model.magnitude_between(magnitudes - half, magnitudes + half) + tiny)
        else:
            inside = model.logpdf(magnitudes)
        if self == Recording():
            return inside
        clipped, nonzero = (
            np.log(model.magnitude_between(low, np.inf) + tiny) for low in (self.ceiling - half, self.floor)
        )
        return np.where(magnitudes >= self.ceiling, clipped, inside) - nonzero


def inspect_iq(samples: np.ndarray, magnitudes: np.ndarray) -> Recording:
    """`inspect` for complex `samples`, whose I and Q may have been rounded and clipped apart."""
    parts = np.abs(samples.ravel().view(float))
    if (found := inspect(parts if parts.min() else parts[parts > 0])) == Recording():
        return inspect(magnitudes)
    # A magnitude below their ceiling is whole, and the square that rounds to zero counts as a disc as large.
    return Recording(0.0, found.ceiling, found.step / np.pi**0.5)


def inspect(magnitudes: np.ndarray) -> Recording:
    """Find the step, the ceiling and the floor of nonzero magnitudes."""
    # Steps repeat values in any thousand samples, and clipping repeats the largest: most data has neither.
    some = np.sort(magnitudes[:: 1 + magnitudes.size // 1000])
    some = np.r_[some[:-2], np.sort(magnitudes[magnitudes >= some[-2]])]
    if np.count_nonzero(some[1:] == some[:-1]) < 2:
        return Recording()
    levels, counts = np.unique(magnitudes, return_counts=True)
    step, median = np.diff(levels, prepend=0).min(), levels[np.argmax(np.cumsum(counts) > counts.sum() // 2)]
    coarse = median < _FINE * step and np.allclose(levels / step, np.round(levels / step), 0, 0.02)
    # A pile-up in a tail that should be thinning is clipping. Integers clip at two levels, as -128 and 127.
    piled = [i for i in (-2, -1) if levels.size > 4 and counts[i] >= 3 * counts[-5:-2].mean() + 2]
    step = float(step) if coarse else 0.0
    return Recording(step, float(levels[piled[0]]) if piled else np.inf, step / 2)


def refit(magnitudes: np.ndarray, start: Distribution, recording: Recording) -> tuple[float | None, float]:
    """The shape and scale that maximise the likelihood of rounded or clipped samples."""
    from scipy.optimize import minimize  # Slow to import, and only rounded or clipped data needs it.

    levels, counts = np.unique(magnitudes, return_counts=True)
    weights = counts / counts.sum()
    size = 1 if start.shape is None else 2
    best = minimize(
        lambda change: -weights @ recording.log_likelihood(levels, shifted(start, change)),
        np.zeros(size),
        method="Nelder-Mead",
        bounds=[(-20, 20), (-7, 3)][:size],
        tol=1e-5,
        options={"initial_simplex": 0.1 * np.eye(size + 1, size), "maxiter": 2000},
    )
    model = shifted(start, best.x)
    return model.shape, model.scale


def shifted(model: Distribution, change: np.ndarray) -> Distribution:
    """The model with `change` added to its log scale and, if it has one, its log shape."""
    factors = np.exp(change).tolist()
    return Distribution(model.law, model.shape and model.shape * factors[1], model.scale * factors[0])
