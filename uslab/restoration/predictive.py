"""Predictive deconvolution along each line (Alessandrini 4.2), and the pulse models behind it."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy import fft, linalg, signal

from uslab.frame import check_count, check_positive, finite_array
from uslab.restoration.levels import rms


def prediction_error(
    lines: ArrayLike, *, order: int = 4, forgetting: float = 0.995, delta: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Run the RLS predictor of Alessandrini Table 4.1 down each column of `lines`.

    Returns the prediction errors, which are the deconvolved lines, and the last taps as (tap, line).
    `forgetting` is λ, and `delta` is δ as a share of the lines' mean square. For complex lines the
    transposes are Hermitian.

    >>> line = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=5000))
    >>> prediction_error(line[:, None], order=1, forgetting=1.0)[1].round(1)
    array([[0.8]])
    """
    y = finite_array("the lines", lines)
    if y.ndim != 2 or not y.any():
        raise ValueError("the lines must be a (sample, line) array that is not zero everywhere")
    check_count("order", order, len(y) - 1)
    if not 0 < forgetting <= 1:
        raise ValueError(f"forgetting must be above 0 and at most 1, not {forgetting}")
    check_positive("delta", delta)
    level = rms(y)
    padded = np.pad(y.T / level, ((0, 0), (order, 0))).astype(np.result_type(y, float), order="C")
    errors, taps = _rls(padded, int(order), float(forgetting), float(delta))
    return (errors.T * level).astype(y.dtype), taps.T


@njit(cache=True)
def _rls(lines: np.ndarray, order: int, forgetting: float, delta: float) -> tuple[np.ndarray, np.ndarray]:
    errors = np.zeros((len(lines), lines.shape[1] - order), lines.dtype)
    taps = np.zeros((len(lines), order), lines.dtype)
    inverse, gain = np.zeros((order, order), lines.dtype), np.zeros(order, lines.dtype)
    for line in range(len(lines)):
        y, w = lines[line], taps[line]
        for i in range(order):
            for j in range(order):
                inverse[i, j] = (i == j) / delta
        for n in range(order, len(y)):
            error, scale, trace = y[n], forgetting, 0.0
            for i in range(order):
                gain[i] = 0
                for j in range(order):
                    gain[i] += inverse[i, j] * np.conj(y[n - 1 - j])
                error -= w[i] * y[n - 1 - i]
                scale += (y[n - 1 - i] * gain[i]).real
                trace += inverse[i, i].real
            errors[line, n - order] = error
            # In silence P would grow until it overflowed, so forgetting stops when it is huge.
            growth = 1 / forgetting if trace < 1e10 else 1.0
            for i in range(order):
                step = gain[i] * (1 / scale)
                w[i] += step * error
                for j in range(i + 1):
                    inverse[i, j] = (inverse[i, j] - step * np.conj(gain[j])) * growth
                    inverse[j, i] = np.conj(inverse[i, j])
                inverse[i, i] = inverse[i, i].real
    return errors, taps


def model_spectrum(pulse: ArrayLike, *, poles: int, zeros: int = 0, points: int = 512) -> np.ndarray:
    """The power spectrum of an AR or ARMA model of a real `pulse` (Alessandrini Figure 4.2).

    It is given at ``scipy.fft.rfftfreq(points)``. The AR model solves the Yule-Walker equations. With
    `zeros`, Steiglitz and McBride's iteration refines it against the minimum-phase pulse of that spectrum.

    >>> model_spectrum(0.5 ** np.arange(30), poles=1, points=64)[[0, -1]].round(2)
    array([4.  , 0.44])
    """
    h = finite_array("the pulse", pulse)
    if h.ndim != 1 or np.iscomplexobj(h) or not h.any() or len(h) > points:
        raise ValueError(f"the pulse must be real, not zero, and one line of at most {points} samples")
    if not (0 < poles < points // 4 and 0 <= zeros < points // 4):
        raise ValueError(f"need at least one pole, and fewer than {points // 4} poles and zeros")
    power = np.abs(fft.rfft(h, points)) ** 2
    power += 1e-10 * power.max()
    correlation = fft.irfft(power, points)
    a = np.r_[1, -linalg.solve_toeplitz(correlation[:poles], correlation[1 : poles + 1])]
    b = np.sqrt([a @ correlation[: poles + 1]])
    if zeros:
        causal = 1 + np.sign(fft.fftfreq(points))
        target = fft.irfft(np.exp(fft.rfft(causal * fft.irfft(np.log(power) / 2, points))), points)
        for _ in range(20):
            impulse, response = (signal.lfilter([1], a, each) for each in (np.eye(1, points)[0], target))
            past, driven = (
                linalg.toeplitz(each, np.zeros(n + 1)) for each, n in ((response, poles), (impulse, zeros))
            )
            fit = linalg.lstsq(np.hstack([-past[:, 1:], driven]), response)[0]
            a, b = np.r_[1, fit[:poles]], fit[poles:]
    return np.abs(fft.rfft(b, points) / fft.rfft(a, points)) ** 2
