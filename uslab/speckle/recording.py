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
        clipped, nonzero = (
            np.log(model.magnitude_between(low, np.inf) + tiny) for low in (self.ceiling - half, self.floor)
        )
        return np.where(magnitudes >= self.ceiling, clipped, inside) - nonzero


def inspect(samples: np.ndarray) -> Recording:
    """Find the step, the ceiling and the floor of real or complex samples."""
    if not np.iscomplexobj(samples):
        return _inspect_magnitudes(np.abs(samples).ravel())
    # I and Q are rounded and clipped apart. A magnitude below their ceiling is whole, and the square that
    # rounds to zero counts as a disc of the same area.
    parts = _inspect_magnitudes(np.abs([samples.real, samples.imag]).ravel())
    if parts == Recording():
        return _inspect_magnitudes(np.abs(samples).ravel())
    return Recording(0.0, parts.ceiling, parts.step / np.pi**0.5)


def _inspect_magnitudes(magnitudes: np.ndarray) -> Recording:
    ordered = np.sort(magnitudes)
    ordered = ordered[np.searchsorted(ordered, 0, "right") :]
    repeats = ordered[1:] == ordered[:-1]
    if np.count_nonzero(repeats) < 2:
        return Recording()
    starts = np.r_[0, np.flatnonzero(~repeats) + 1]
    levels, counts = ordered[starts], np.diff(starts, append=ordered.size)
    step = np.diff(levels, prepend=0).min()
    coarse = ordered[ordered.size // 2] < _FINE * step and np.allclose(
        levels / step, np.round(levels / step), 0, 0.02
    )
    # A pile-up in a tail that should be thinning is clipping. Integers clip at two levels, as -128 and 127.
    piled = [i for i in (-2, -1) if levels.size > 4 and counts[i] >= 3 * counts[-5:-2].mean() + 2]
    step = float(step) if coarse else 0.0
    return Recording(step, float(levels[piled[0]]) if piled else np.inf, step / 2)


def refit(magnitudes: np.ndarray, start: Distribution, recording: Recording) -> tuple[float | None, float]:
    """The shape and scale that maximise the likelihood of rounded or clipped samples."""
    from scipy.optimize import minimize  # Slow to import, and only rounded or clipped data needs it.

    levels, counts = np.unique(magnitudes[magnitudes > 0], return_counts=True)
    weights = counts / counts.sum()
    size = 1 if start.shape is None else 2
    best = minimize(
        lambda change: -weights @ recording.log_likelihood(levels, shifted(start, change)),
        np.zeros(size),
        method="Nelder-Mead",
        bounds=[(-20, 20), (-7, 3)][:size],
        options={
            "initial_simplex": 0.1 * np.eye(size + 1, size),
            "xatol": 1e-7,
            "fatol": 1e-12,
            "maxiter": 2000,
        },
    )
    model = shifted(start, best.x)
    return model.shape, model.scale


def shifted(model: Distribution, change: np.ndarray) -> Distribution:
    """The model with `change` added to its log scale and, if it has one, its log shape."""
    factors = np.exp(change).tolist()
    return Distribution(model.law, model.shape and model.shape * factors[1], model.scale * factors[0])
