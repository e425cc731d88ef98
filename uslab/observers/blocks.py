"""Small dense matrices that stand for the huge ones of an observer, without loss.

Two kinds of operator occur. A map on the grid (S, or a template on the envelope) touches only the lesion,
one scan line at a time, so it is written Σ ± z zᵀ with a few `Rows` z on each line. A filter is
stationary, so between two such rows it is a sum over axial frequency. If maps and filters share a mirror
symmetry, even and odd signals never mix, and the problem splits into two or four `Block`s.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg

_ROUNDING = 1e-13


class TooLarge(Exception):
    """A block would have more rows than allowed."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The operator Σ sign z zᵀ. Each z lies on one scan line, and is stored as its axial spectrum."""

    spectra: np.ndarray
    lines: np.ndarray
    signs: np.ndarray


@dataclass(frozen=True, eq=False)
class Block:
    """The signals of one axial parity, or of both if `parity` is None, within a `band` of axial frequencies.

    Pixel (i, j) mirrors to (`mirror[0]` - i, `mirror[1]` - j). `folds` lists the lateral parities, which
    share their rows; it is (0,) where there is no lateral symmetry.
    """

    shape: tuple[int, ...]
    band: np.ndarray
    mirror: tuple[int, int]
    parity: str | None
    folds: tuple[int, ...]
    max_rows: int

    def rows(self, values: np.ndarray, *, envelope: bool = False) -> Rows:
        """Rows for Σ values x², or for Σ values (x² + Hilbert(x)²) if on the `envelope`."""
        length, whole_band = self.shape[0], len(self.band) > self.shape[0] // 2
        inner = (self.band > 0) & (2 * self.band < length)
        phases = np.exp(1j * np.pi / length * np.arange(2 * length))
        # One pixel stands for itself and its mirror images; a line on the mirror is its own image.
        if self.parity:
            values = values * (1 + np.sign(self.mirror[0] - 2 * np.arange(length)))[:, None]
        if self.folds != (0,):
            values = values * (1 + np.sign(self.mirror[1] - 2 * np.arange(self.shape[1]))) / 2
        spectra, lines, sizes = [self._part(np.empty((0, len(self.band)), complex))], [], []
        for line in np.flatnonzero(values.any(axis=0)):
            depths = np.flatnonzero(values[:, line])
            turns = np.outer(2 * depths - self.mirror[0], self.band) % (2 * length)
            z, weights = np.sqrt((1 + inner) / length) * phases[turns], values[depths, line]
            if envelope:
                z, weights = np.vstack([z, -1j * inner * z]), np.tile(weights, 2)
            z = self._part(z)
            if envelope or not whole_band:
                z, weights = _compress(z, weights, 1e-14 if whole_band else 1e-9)
            spectra.append(z * np.sqrt(np.abs(weights))[:, None])
            lines += [line] * len(z)
            sizes += list(weights)
            if len(lines) > self.max_rows:
                raise TooLarge
        return Rows(np.vstack(spectra), np.array(lines, int), np.sign(sizes))

    def between(self, left: Rows, kernel: np.ndarray, right: Rows, fold: int) -> np.ndarray:
        """The matrix of leftᵀ K right, for the filter K whose impulse response is `kernel`."""
        coupling = fft.rfft(kernel, axis=0)[self.band].T
        coupling = np.ascontiguousarray(coupling.real if self.parity else coupling.conj())
        matrix = np.empty((len(left.lines), len(right.lines)))
        for line in np.unique(left.lines):
            lags = np.arange(self.shape[1])
            folded = coupling[line - lags] + fold * coupling[(line + lags - self.mirror[1]) % self.shape[1]]
            here = left.lines == line
            matrix[here] = (
                left.spectra[here].view(float) @ (folded[right.lines] * right.spectra).view(float).T
            )
        return matrix

    def _part(self, spectra: np.ndarray) -> np.ndarray:
        # About the mirror, an even signal has a real spectrum and an odd one an imaginary spectrum.
        return np.ascontiguousarray({None: spectra, "even": spectra.real, "odd": spectra.imag}[self.parity])


def split(
    maps: Sequence[np.ndarray], kernels: Sequence[np.ndarray], band: np.ndarray, max_rows: int
) -> Iterator[Block]:
    """The blocks of a problem, by whichever mirror symmetries all its maps and filters share."""
    support = np.nonzero(np.any(maps, axis=0))
    box = tuple(slice(indices.min(), indices.max() + 1) for indices in support)
    axial, lateral = (
        all(_same(each[box], np.flip(each[box], axis)) for each in maps)
        and all(_same(each, np.roll(np.flip(each, axis), 1, axis)) for each in kernels)
        for axis in (0, 1)
    )
    mirror = (box[0].start + box[0].stop - 1, box[1].start + box[1].stop - 1)
    # Axial parity also needs real couplings between lines, which a kernel even in depth provides.
    for parity in ("even", "odd") if axial else (None,):
        yield Block(maps[0].shape, band, mirror, parity, (1, -1) if lateral else (0,), max_rows)


def signed_eigenvalues(matrix: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The eigenvalues of diag(signs) times a positive semidefinite `matrix`, which is overwritten."""
    if np.all(signs == signs[:1]):
        return signs * linalg.eigvalsh(matrix.T, overwrite_a=True, check_finite=False, driver="ev")
    # Pivoting lets Cholesky's method factor a singular matrix.
    factor, order, rank, _ = linalg.lapack.dpstrf(matrix.T, lower=True, overwrite_a=True)
    factor = np.tril(factor[:, :rank])
    return linalg.eigvalsh(signed_gram(factor.T, signs[order - 1]), check_finite=False, driver="ev")


def signed_gram(matrix: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """matrix diag(signs) matrixᵀ, as symmetric products, which cost half as much."""
    if np.all(signs < 0):
        return -(matrix @ matrix.T)
    plus, minus = matrix[:, signs > 0], matrix[:, signs < 0]
    gram = plus @ plus.T
    gram -= minus @ minus.T
    return gram


def _compress(z: np.ndarray, weights: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Diagonalise Σ weight z zᵀ. A one-sided or narrow spectrum makes many of its eigenvalues vanish."""
    basis, coordinates = linalg.qr(z.view(float).T, mode="economic", check_finite=False)
    sizes, directions = np.linalg.eigh((coordinates * weights) @ coordinates.T)
    keep = np.abs(sizes) > tolerance * np.abs(weights).max()
    return (directions[:, keep].T @ basis.T).view(z.dtype), sizes[keep]


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.abs(a - b).max() <= _ROUNDING * np.abs(a).max())
