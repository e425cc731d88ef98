"""Many banded systems of one size, factored once and then solved together again and again."""

import numba
import numpy as np
from scipy import linalg


def factor(bands: np.ndarray, precision: type) -> np.ndarray:
    """Cholesky factors for `solve`, of Hermitian matrices with A[i + lag, i] = bands[system, i, lag]."""
    factors = [linalg.cholesky_banded(each.T, lower=True).T for each in bands]
    columns, (_, rows, lags) = np.stack(factors, axis=1), bands.shape
    # LAPACK leaves the entries below the matrix's last row as they were.
    columns *= np.arange(rows)[:, None, None] + np.arange(lags) < rows
    # What single precision can hold only as a subnormal number would slow every product with it.
    columns[np.abs(columns) < 1e-20] = 0
    return in_precision(columns, precision)


def in_precision(values: np.ndarray, precision: type) -> np.ndarray:
    """Real or complex `values` with the digits of the real type `precision`."""
    return values.astype(np.result_type(precision, np.complex64) if np.iscomplexobj(values) else precision)


def real_if_possible(values: np.ndarray) -> np.ndarray:
    """Drop an imaginary part that is only rounding, as it is for a PSF whose left and right are alike."""
    return values.real if np.abs(values.imag).max() <= 1e-14 * np.abs(values.real).max() else values


def solve(factors: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A⁻¹ b for complex right-hand sides b, (..., row, system).

    >>> solve(factor(np.array([[[2.0, 1.0], [2.0, 0.0]]]), float), np.array([[4j], [5j]])).round(9)
    array([[0.+1.j],
           [0.+2.j]])
    """
    rows, systems, lags = factors.shape
    b = b.astype(np.result_type(factors, np.complex64), copy=False)
    # Real factors take the real and imaginary parts as two sides, at half the cost of complex ones.
    sides = b[..., None].view(factors.dtype).swapaxes(-1, -3)
    x = np.zeros((*sides.shape[:-2], systems, rows + lags), factors.dtype)
    x[..., :rows] = sides
    for each in x.reshape(-1, *x.shape[-3:]):
        _substitute(factors, each)
    return x[..., :rows].swapaxes(-1, -3).copy().view(b.dtype)[..., 0]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _substitute(factors: np.ndarray, x: np.ndarray) -> None:
    """Solve L y = x and then Lᴴ x = y in place. The systems take turns, so none waits for its last row."""
    rows, systems, lags = factors.shape
    for i in range(rows):
        for k in range(systems):
            for side in range(len(x)):
                column, below = factors[i, k, 1:], x[side, k, i + 1 :]
                x[side, k, i] = known = x[side, k, i] / factors[i, k, 0]
                for lag in range(lags - 1):
                    below[lag] -= column[lag] * known
    for i in range(rows - 1, -1, -1):
        for k in range(systems):
            for side in range(len(x)):
                column, below, rest = factors[i, k, 1:], x[side, k, i + 1 :], x[side, k, i]
                for lag in range(lags - 1):
                    rest -= column[lag].conjugate() * below[lag]
                x[side, k, i] = rest / factors[i, k, 0]
