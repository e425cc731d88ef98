"""Small dense matrices that stand for the huge ones of an observer, without loss.

Two kinds of operator occur. A map on the grid (S, or a template on the envelope) touches only the lesion,
one scan line at a time, so it is written Σ ± z zᵀ with a few `Rows` z on each line. A filter is
stationary, so between two such rows it is a sum over axial frequency. If maps and filters share a mirror
symmetry, even and odd signals never mix, and the problem splits into two or four `Block`s.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft, linalg

from uslab.frame import bounding_box

_ROUNDING = 1e-13
_FEW = 4  # rows that are not worth compressing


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
    share their rows; it is (0,) where there is no lateral symmetry. Rows weaker than `tolerance` times the
    strongest on their line are left out.
    """

    shape: tuple[int, ...]
    band: np.ndarray
    mirror: tuple[int, int]
    parity: str | None
    folds: tuple[int, ...]
    tolerance: float
    max_rows: int

    def rows(self, values: np.ndarray, *, envelope: bool = False, precision: type = np.float64) -> Rows:
        """Rows for Σ values x², or for Σ values (x² + Hilbert(x)²) if on the `envelope`."""
        length = self.shape[0]
        # One pixel stands for itself and its mirror images; a line on the mirror is its own image.
        if self.parity:
            values = values * (1 + np.sign(self.mirror[0] - 2 * np.arange(length)))[:, None]
        if self.folds != (0,):
            values = values * (1 + np.sign(self.mirror[1] - 2 * np.arange(self.shape[1]))) / 2
        depths = np.flatnonzero(values.any(axis=1))
        # The spectrum of a unit pixel at each depth. An inner frequency stands for its negative too.
        inner = (self.band > 0) & (2 * self.band < length)
        turns = np.outer(2 * depths - self.mirror[0], self.band) % (2 * length)
        pixels = np.sqrt((1 + inner) / length) * np.exp(1j * np.pi / length * np.arange(2 * length))[turns]
        values = values[depths]
        if envelope:  # the Hilbert transform turns each inner frequency by 90°
            pixels, values = np.vstack([pixels, -1j * inner * pixels]), np.tile(values, (2, 1))
        # About the mirror, an even signal has a real spectrum and an odd one an imaginary spectrum.
        pixels = np.ascontiguousarray({None: pixels, "even": pixels.real, "odd": pixels.imag}[self.parity])
        spectra, lines, signs = [pixels[:0]], [], []
        for line in np.flatnonzero(values.any(axis=0)):
            (used,) = values[:, line].nonzero()
            z, sign = pixels[used] * np.sqrt(np.abs(values[used, line, None])), np.sign(values[used, line])
            if len(z) > _FEW and (envelope or len(self.band) <= length // 2):
                z, sign = _compress(z, sign, self.tolerance)
            spectra.append(z)
            lines += [line] * len(z)
            signs += list(sign)
            if len(lines) > self.max_rows:
                raise TooLarge
        dtype = precision if self.parity else np.result_type(precision, np.complex64)
        return Rows(np.vstack(spectra, dtype=dtype), np.array(lines, int), np.array(signs, int))

    def between(self, left: Rows, kernel: np.ndarray, right: Rows, fold: int) -> np.ndarray:
        """The matrix of leftᵀ K right, for the filter K whose impulse response is `kernel`.

        If `left` is `right`, K must be symmetric.
        """
        coupling = fft.rfft(kernel, axis=0)[self.band].T
        if fold:
            # An odd signal vanishes on the mirror. If that is inexact, rounding can pass for a row.
            coupling = (coupling + coupling[-np.arange(len(coupling))]) / 2
        coupling = np.ascontiguousarray(coupling.real if self.parity else coupling.conj(), left.spectra.dtype)
        matrix = np.empty((len(left.lines), len(right.lines)), coupling.real.dtype)
        others, index = np.unique(right.lines, return_inverse=True)
        lines, starts, counts = np.unique(left.lines, return_index=True, return_counts=True)
        for line, start, count in zip(lines, starts, counts, strict=True):
            mirrored = (line + others - self.mirror[1]) % self.shape[1]
            folded = coupling[line - others] + fold * coupling[mirrored]
            # A symmetric matrix needs only its upper triangle computed.
            here, there = slice(start, start + count), slice(start if left is right else 0, None)
            filtered = folded[index[there]]
            filtered *= right.spectra[there]
            # Viewed as pairs of reals, complex spectra multiply to the real part of their inner product.
            matrix[here, there] = left.spectra[here].view(matrix.dtype) @ filtered.view(matrix.dtype).T
            if left is right:
                matrix[here.stop :, here] = matrix[here, here.stop :].T
        return matrix


def split(
    maps: Sequence[np.ndarray],
    kernels: Sequence[np.ndarray],
    band: np.ndarray,
    tolerance: float,
    max_rows: int,
) -> Iterator[Block]:
    """The blocks of a problem, by whichever mirror symmetries all its maps and filters share."""
    box = bounding_box(np.any(maps, axis=0))
    axial, lateral = (
        all(_same(each[box], np.flip(each[box], axis)) for each in maps)
        and all(_same(each, np.roll(np.flip(each, axis), 1, axis)) for each in kernels)
        for axis in (0, 1)
    )
    mirror = (box[0].start + box[0].stop - 1, box[1].start + box[1].stop - 1)
    # Axial parity also needs real couplings between lines, which a kernel even in depth provides.
    for parity in ("even", "odd") if axial else (None,):
        yield Block(maps[0].shape, band, mirror, parity, (1, -1) if lateral else (0,), tolerance, max_rows)


def signed_eigenvalues(matrix: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The eigenvalues of diag(signs) times a positive semidefinite `matrix`."""
    if np.all(signs == signs[:1]):
        return signs * linalg.eigvalsh(matrix.T, check_finite=False, driver="ev").astype(float)
    # Scaled to a unit diagonal, weak rows are not mistaken for rounding errors.
    scale = np.sqrt(np.maximum(matrix.diagonal(), np.finfo(matrix.dtype).tiny ** 0.5))
    matrix = _root(matrix / scale / scale[:, None], 4 * np.finfo(matrix.dtype).eps)
    matrix *= scale
    matrix = signed_gram(matrix, signs)
    return linalg.eigvalsh(matrix.T, overwrite_a=True, check_finite=False, driver="ev").astype(float)


def signed_gram(matrix: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """matrix diag(signs) matrixᵀ, as symmetric products, which cost half as much."""
    if np.all(signs == signs[:1]):
        gram = matrix @ matrix.T
        return np.negative(gram, out=gram) if np.any(signs < 0) else gram
    plus, minus = matrix[:, signs > 0], matrix[:, signs < 0]
    gram = plus @ plus.T
    gram -= minus @ minus.T
    return gram


def signed_cholesky(matrix: np.ndarray, signs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Factor `matrix` as F diag(signs) Fᵀ, and return the map from B to F⁻¹ B.

    The rows of positive sign must be positive definite, and what they leave of the others negative definite.
    """
    solve = partial(linalg.solve_triangular, lower=True, overwrite_b=True, check_finite=False)
    factor = partial(linalg.cholesky, lower=True, overwrite_a=True, check_finite=False)
    if np.all(signs < 0):  # the usual dark lesion; the copies below would cost a fifth more
        return partial(solve, factor(-matrix.T))
    plus, minus = signs > 0, signs < 0
    bright = factor(matrix[plus][:, plus])
    cross = solve(bright, matrix[plus][:, minus])
    dark = factor(cross.T @ cross - matrix[minus][:, minus])

    def divide(b: np.ndarray) -> np.ndarray:
        b[plus] = solve(bright, b[plus])
        b[minus] = solve(dark, b[minus] - cross.T @ b[plus])
        return b

    return divide


def _compress(z: np.ndarray, signs: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Fewer rows with the same Σ sign z zᵀ. A one-sided or narrow spectrum makes many of them redundant."""
    roots = {}
    for sign in set(signs.tolist()):
        part = z[signs == sign].view(float)
        gram = part.T @ part
        roots[sign] = _root(gram, tolerance * gram.diagonal().max())
    rows = np.vstack(list(roots.values()))
    signs = np.repeat(list(roots), [len(each) for each in roots.values()])
    if len(roots) > 1 and len(rows):
        # Where the two signs lie side by side, their rows overlap.
        basis, coordinates = np.linalg.qr(rows.T)
        sizes, directions = np.linalg.eigh((coordinates * signs) @ coordinates.T)
        keep = np.abs(sizes) > tolerance * np.abs(sizes).max()
        rows, signs = (directions * np.sqrt(np.abs(sizes)))[:, keep].T @ basis.T, np.sign(sizes[keep])
    return rows.view(z.dtype), signs


def _root(matrix: np.ndarray, threshold: float) -> np.ndarray:
    """A factor R with Rᵀ R = `matrix`, which is overwritten. Pivoting lets it stop at the matrix's rank."""
    pivoted_cholesky = linalg.get_lapack_funcs("pstrf", [matrix])
    factor, order, rank, _ = pivoted_cholesky(matrix.T, threshold, lower=True, overwrite_a=True)
    return np.triu(factor.T[:rank]).take(np.argsort(order), axis=1)


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.abs(a - b).max() <= _ROUNDING * np.abs(a).max())
