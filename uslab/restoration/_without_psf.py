"""What surrounds a method when there is no PSF: mending the frame, and putting the result on its grid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from uslab.frame import Frame, check_count
from uslab.linear import depth_weights
from uslab.restoration._bands import TINY, Bands
from uslab.restoration._levels import standardised
from uslab.restoration._maps import Maps
from uslab.restoration._spectra import BandSpectra
from uslab.restoration._stacks import combine
from uslab.restoration.blind import restore_blind
from uslab.restoration.conditioning import SMALLEST_SIDE, check_estimable, condition
from uslab.restoration.faults import Mended, mend
from uslab.restoration.psf import segment_psfs
from uslab.restoration.result import Restoration
from uslab.restoration.shape import whiten_levelled

# The shape is measured in the middle of the frame, over this many speckles of depth.
_SHAPE_DEPTH = 60
# If the middle varies by less than this share of the peak, 100 dB under it, the brightest depth is taken.
_SILENCE = 1e-5
# Over four speckles, a filter changes the power of plain tissue by less than this factor.
_WINDOW, _FLUCTUATION = 4, 1.5


def with_map(frame: Frame, segments: int | None) -> Restoration:
    """The default: `blind.restore_blind` on the mended frame."""
    mended = mend(frame)
    check_estimable(mended.frame)
    if segments is not None:
        check_count("segments", segments, mended.frame.shape[0] // SMALLEST_SIDE)
    y, level = standardised(mended.frame.data)
    bands = Bands(y, mended.frame.valid, joins=mended.joins, count=segments)
    y = bands.pad(y)
    spectra = BandSpectra(bands, y)
    x, variance = restore_blind(y, bands, spectra)

    psfs = spectra.kernels().astype(frame.data.dtype)
    result = Restoration(
        reflectivity=mended.frame,
        converged=True,
        frame_shapes=np.array([_middle_shape(mended.frame, bands, psfs[len(psfs) // 2])]),
        frame_weights=np.array([spectra.weight]),
        psf=psfs,
        variance=_placed(bands.crop(variance) * np.float64(level) ** 2, mended, frame),
    )
    return _on_grid(result, bands.crop(x) * np.float64(level), mended, frame)


def with_method(frame: Frame, restore: Callable[[Frame], Restoration]) -> Restoration:
    """Any other method on the mended frame. No region may come out brighter, beside the rest, than it was."""
    mended = mend(frame)
    result = restore(mended.frame)
    x = result.reflectivity.data
    if x.any() and min(x.shape) >= SMALLEST_SIDE:
        x = x * _dimming(x, mended)
    return _on_grid(result, x, mended, frame)


def by_segments(frame: Frame, solve: Callable[..., Restoration], segments: int | None) -> Restoration:
    """Restore overlapping depth segments, each with its own PSF, noise and shape, and blend them (4.3.3)."""
    levelled, gain = condition(frame)
    psfs = segment_psfs(levelled.data, segments)
    rows, count = frame.shape[0], len(psfs)
    overlap = max(psfs.shape[1], rows // (4 * count))
    blend = ndimage.uniform_filter1d(depth_weights(rows, count, interpolate=False), overlap, axis=1)
    x, parts = np.zeros_like(frame.data), []
    for psf, shares in zip(psfs, blend, strict=True):
        (inside,) = np.nonzero(shares > 1e-9)
        # Each part keeps its mean brightness, so that a given weight or noise level keeps its meaning.
        brightness = float(gain[inside].mean())
        part = frame.replace(data=levelled.data[inside] * brightness, valid=frame.valid[inside], clean=True)
        parts.append(solve(part, psf))
        x[inside] += parts[-1].reflectivity.data * (gain[inside] / brightness * shares[inside, None])
    whole = combine(parts, frame.replace(data=x, valid=frame.valid))
    return replace(whole, psf=psfs, frame_shapes=np.r_[whole.shape], frame_weights=np.r_[whole.weight])


def _middle_shape(frame: Frame, bands: Bands, psf: np.ndarray) -> float:
    half = max(int(_SHAPE_DEPTH * bands.speckle[0] / 2), len(psf))
    (rows,) = np.nonzero(np.any(frame.data, axis=1))
    middle = rows[len(rows) // 2]

    def around(row: int) -> np.ndarray:
        return frame.data[max(row - half, 0) : row + half]

    peaks = np.abs(frame.data).max(axis=1)
    if np.abs(np.diff(around(middle), axis=0)).max() < _SILENCE * peaks.max():
        middle = peaks.argmax()
    part, _ = condition(frame.replace(data=around(middle), clean=True))
    return whiten_levelled(part, psf).shape().item()


def _dimming(x: np.ndarray, mended: Mended) -> np.ndarray:
    y = standardised(mended.frame.data)[0]
    bands = Bands(y, mended.frame.valid)
    maps = Maps(bands, bands.pad(y))
    before = bands.smooth(maps.power / maps.level, _WINDOW)
    after = bands.smooth(bands.power(bands.pad(standardised(x)[0])) / maps.level, _WINDOW)
    gain = np.sqrt(np.clip(_FLUCTUATION * maps.kept_share * before / (after + TINY), 0, 1))
    return bands.crop(gain)


def _placed(image: np.ndarray, mended: Mended, frame: Frame) -> np.ndarray:
    whole = np.zeros(frame.shape, image.dtype)
    whole[mended.box] = image
    return whole * frame.valid


def _on_grid(result: Restoration, x: np.ndarray, mended: Mended, frame: Frame) -> Restoration:
    data = _placed(x.astype(frame.data.dtype), mended, frame)
    reflectivity = frame.replace(data=data, valid=frame.valid, clean=True)
    return replace(result, reflectivity=reflectivity, faults=mended.faults)
