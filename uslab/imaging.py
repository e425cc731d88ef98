"""From RF to IQ, envelope and B-mode, and back to RF. Every function also takes a stack of frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import fft, ndimage

from uslab.devices import Array, transforms
from uslab.frame import Frame, check_count, check_frame, check_positive

__all__ = [
    "analytic",
    "bmode",
    "compensate_gain",
    "demodulate",
    "envelope",
    "estimate_carrier",
    "hilbert",
    "modulate",
    "remove_clutter",
    "scan_convert",
]


def hilbert(rf: Array) -> Array:
    """The Hilbert transform H(x) along depth, of real (..., axial, lateral) RF on the CPU or a GPU.

    >>> hilbert(np.array([[1.0], [0], [-1], [0]])).ravel().round() + 0  # a cosine becomes a sine
    array([ 0.,  1.,  0., -1.])
    """
    spectrum = transforms(rf).rfft(rf, axis=-2)
    spectrum *= -1j
    # The real inverse drops what is now imaginary at zero and Nyquist frequency, as H does.
    return transforms(rf).irfft(spectrum, n=rf.shape[-2], axis=-2)


def analytic(rf: np.ndarray) -> np.ndarray:
    """The analytic signal x + j H(x) along depth (Alessandrini 2.24, whose printed sign is reversed).

    `rf` is real and (..., axial, lateral). The result has its shape and its precision.

    >>> np.abs(analytic(np.array([[1.0], [0], [-1], [0]]))).ravel().round(6)
    array([1., 1., 1., 1.])
    """
    signal = rf.astype(np.result_type(rf, np.complex64))
    signal.imag = hilbert(rf)
    return signal


def estimate_carrier(frame: Frame) -> float:
    """The centre of an RF frame's echo band, in cycles a row, whatever the frame says of itself.

    A taper hides the ring-down at the top of the frame. Offsets and clutter can outweigh the echo, so the
    band is found by its energy times frequency squared, and then centred on the unweighted spectrum.

    >>> tone = np.cos(2 * np.pi * 0.2 * np.arange(200))[:, None]
    >>> round(estimate_carrier(Frame(tone + 50, "rf")), 3)
    0.2
    """
    check_frame(frame, "rf", stack=True)
    rows = frame.shape[-2]
    if rows < 8 or (frame.data == frame.data[..., :1, :]).all():
        raise ValueError("the frame is too short, or constant along depth, so it has no centre frequency")
    taper = np.hanning(rows + 2)[1:-1, None] / max(frame.data.max(), -frame.data.min())
    power = np.zeros(rows // 2 + 1)
    for _, rf in _blocks(frame.data):
        spectrum = fft.rfft((rf - rf.mean(axis=-2, keepdims=True)) * taper, axis=-2)
        power += np.vecdot(spectrum, spectrum).real.reshape(-1, len(power)).sum(axis=0)
    frequencies = fft.rfftfreq(rows)
    floor = np.quantile(ndimage.uniform_filter1d(power, rows // 32 + 1), 0.25)
    # Few lines make a ragged spectrum, whose noise must not pass for echo.
    excess = np.maximum(power - floor * (1.5 + 8 / np.sqrt(frame.data.size / rows)), 0)
    if not excess[1:].any():
        return float(np.average(frequencies, weights=power))
    energy = np.r_[0, np.cumsum(excess)]
    low, high = np.searchsorted(frequencies, np.outer([0.7, 1.3], frequencies))
    carrier = frequencies[np.argmax(frequencies**2 * (energy[high] - energy[low]))]
    for _ in range(8):
        band = np.abs(frequencies - carrier) <= 0.4 * carrier
        carrier = np.average(frequencies[band], weights=power[band] ** 2)
    return float(carrier)


def remove_clutter(frame: Frame, *, cutoff: float = 0.35) -> Frame:
    """Take the offset and slow clutter out of RF: a zero-phase high-pass, -6 dB at `cutoff` × carrier.

    >>> tone = np.cos(2 * np.pi * 0.2 * np.arange(200))[:, None]
    >>> bool(np.allclose(remove_clutter(Frame(tone + 50, "rf")).data[50:150], tone[50:150], atol=0.01))
    True
    """
    check_frame(frame, "rf", stack=True)
    if not 0 < cutoff < 1:
        raise ValueError(f"cutoff is a fraction of the centre frequency, between 0 and 1, not {cutoff}")
    # The cosine transform mirrors the ends, so the ring-down does not wrap round to the deepest rows.
    ratio = (np.arange(frame.shape[-2]) / (2 * frame.shape[-2]) / (cutoff * _carrier(frame))) ** 8
    response, cleaned = (ratio / (1 + ratio))[:, None], np.empty_like(frame.data)
    for lines, rf in _blocks(frame.data):
        spectrum = fft.dct(rf, axis=-2, overwrite_x=True)
        spectrum *= response
        cleaned[lines] = fft.idct(spectrum, axis=-2, overwrite_x=True)
    return frame.replace(data=cleaned)


def demodulate(frame: Frame, *, decimation: int = 1) -> Frame:
    """RF to IQ (Alessandrini 2.24), with zero carrier phase in the first row.

    The carrier is the frame's centre frequency, estimated if that or the row rate is unknown. `decimation`
    keeps one row in so many, after an ideal low-pass that drops what the new rate cannot hold.

    >>> tone = 3 * np.cos(2 * np.pi * 5e6 * np.arange(64) / 40e6)[:, None]
    >>> iq = demodulate(Frame(tone, "rf", sampling_frequency=40e6, center_frequency=5e6), decimation=4)
    >>> iq.shape, iq.sampling_frequency, bool(np.allclose(iq.data, 3))
    ((16, 1), 10000000.0, True)
    """
    check_frame(frame, "rf", stack=True)
    check_count("decimation", decimation, frame.shape[-2])
    carrier, rows = _carrier(frame), -(-frame.shape[-2] // decimation)
    bins = _band(carrier * decimation, rows)
    bins = bins[(bins >= 0) & (bins <= rows * decimation // 2)]
    # The analytic signal doubles all but the zero and Nyquist frequencies.
    weights = np.where(2 * bins % (rows * decimation), 2, 1)[:, None] / decimation
    folded = np.zeros((*frame.shape[:-2], rows, frame.shape[-1]), np.result_type(frame.data, np.complex64))
    for lines, rf in _blocks(frame.data):
        folded[lines][..., bins % rows, :] = fft.rfft(rf, rows * decimation, axis=-2)[..., bins, :] * weights
    iq = fft.ifft(folded, axis=-2, overwrite_x=True)
    iq *= _wave(-carrier * decimation, rows)
    center = frame.center_frequency or (frame.row_rate and carrier * frame.row_rate)
    return _resampled(
        frame, decimation, data=iq, kind="iq", carrier=carrier * decimation, center_frequency=center
    )


def modulate(frame: Frame, *, upsampling: int = 1, rows: int | None = None) -> Frame:
    """IQ back to RF, undoing `demodulate`: `upsampling` rows for each one, cut to `rows` if given.

    >>> iq = Frame(np.ones((4, 1), complex), "iq", carrier=0.5)
    >>> modulate(iq, upsampling=2, rows=5).data.ravel().round(6) + 0
    array([ 1.,  0., -1.,  0.,  1.])
    """
    check_frame(frame, "iq", stack=True)
    check_count("upsampling", upsampling, 1024)
    short, long = frame.shape[-2], frame.shape[-2] * upsampling
    check_count("rows", long if rows is None else rows, long)
    carrier = frame.carrier
    if carrier is None:
        if not (frame.center_frequency and frame.row_rate):
            raise ValueError("the frame needs its carrier, or its centre and sampling frequencies")
        carrier = frame.center_frequency / frame.row_rate
    bins = _band(carrier, short)
    mixed = frame.data * (_wave(carrier, short) * upsampling / 2).astype(frame.data.dtype)
    spectrum = fft.fft(mixed, axis=-2, overwrite_x=True)
    if np.linalg.norm(spectrum[..., bins[bins > long // 2] % short, :]) > 0.1 * np.linalg.norm(spectrum):
        raise ValueError(f"RF at this rate would alias; upsampling={np.ceil(2 * carrier + 1):.0f} is enough")
    # The real part has each bin and its mirror image, and a real transform needs only the positive ones.
    own, mirror = (bins[side % long <= long // 2] for side in (bins, -bins))
    rf = np.empty((*frame.shape[:-2], rows or long, frame.shape[-1]), mixed.real.dtype)
    for lines, band in _blocks(spectrum):
        half = np.zeros((*band.shape[:-2], long // 2 + 1, band.shape[-1]), band.dtype)
        half[..., own % long, :] = band[..., own % short, :]
        half[..., -mirror % long, :] += band[..., mirror % short, :].conj()
        rf[lines] = fft.irfft(half, long, axis=-2, overwrite_x=True)[..., :rows, :]
    return _resampled(frame, 1 / upsampling, data=rf, kind="rf", carrier=None)


def compensate_gain(frame: Frame, *, attenuation: float | None = None, smoothing: float = 0.1) -> Frame:
    """Time gain compensation (Alessandrini 1.2): scale each row so that brightness does not fall with depth.

    With an `attenuation` in dB/(cm MHz), it undoes that loss at the centre frequency, there and back.
    Without, it levels the rows' amplitude, smoothed over the share `smoothing` of the depth, about its
    geometric mean. That also levels true layers, and lifts the noise where the echo has died. Exact zeros
    are taken for blanking, and left out.

    >>> flat = Frame(np.ones((3, 1)), "envelope", 0.01, center_frequency=10e6)
    >>> compensate_gain(flat, attenuation=1.0).data.ravel().round()
    array([  1.,  10., 100.])
    """
    check_frame(frame, "rf", "iq", "envelope", stack=True)
    rows = frame.shape[-2]
    if attenuation is None:
        if not 0 < smoothing <= 1:
            raise ValueError(f"smoothing is a share of the depth, above 0 and up to 1, not {smoothing}")
        recorded = frame.data != 0
        total, count = (
            each.reshape(-1, rows).sum(axis=0)
            for each in (_magnitude(frame).sum(axis=-1, where=recorded), recorded.sum(axis=-1))
        )
        (live,) = np.nonzero(total)
        if live.size < 2:
            raise ValueError("the frame needs echoes in at least two rows to show how they fade")
        level = np.log(total[live] / count[live])
        # Smoothing about the trend follows an exponential decay right to the ends.
        trend = np.polynomial.Polynomial.fit(live, level, 1)
        smooth = trend(live) + ndimage.gaussian_filter1d(level - trend(live), smoothing * rows / 2)
        gain = np.exp(np.interp(np.arange(rows), live, smooth.mean() - smooth))
    else:
        if frame.spacing is None or frame.center_frequency is None:
            raise ValueError("undoing a given attenuation needs the frame's spacing and centre frequency")
        if not 0 <= attenuation <= 50:
            raise ValueError(f"attenuation is in dB/(cm MHz), from 0 to 50, not {attenuation}")
        centimetres = 200 * (frame.origin[0] + frame.spacing[0] * np.arange(rows))
        gain = 10 ** (attenuation * frame.center_frequency / 1e6 * centimetres / 20)
    return frame.replace(data=frame.data * gain[:, None].astype(frame.data.real.dtype))


def envelope(frame: Frame) -> Frame:
    """The magnitude of the analytic signal of an RF or IQ frame. Measured RF may need `remove_clutter` first.

    >>> envelope(Frame(np.array([[2.0], [0], [-2], [0]]), "rf")).data.ravel()
    array([2., 2., 2., 2.])
    """
    magnitude = _magnitude(frame)
    return frame.replace(data=magnitude, kind="envelope", carrier=None)


def bmode(frame: Frame, *, dynamic_range: float | None = None, reference: float | None = None) -> Frame:
    """The envelope in dB below `reference`, by default its peak; clipped only if given a `dynamic_range`.

    Exact zeros take the level of the weakest other sample, or -120 dB if that is lower.

    >>> bmode(Frame(np.array([[100.0, 10, 0]]), "envelope"), dynamic_range=50).data
    array([[  0., -20., -50.]])
    """
    check_positive("dynamic_range", dynamic_range)
    check_positive("reference", reference)
    level = _magnitude(frame)
    if not (peak := level.max()):
        raise ValueError("the frame is zero everywhere, so it has no level in dB")
    level /= reference or peak
    if level.min() == 0:
        level[level == 0] = level.min(where=level > 0, initial=1e-6)
    np.log(level, out=level)
    level *= 20 / np.log(10)
    if dynamic_range is not None:
        np.maximum(level, -dynamic_range, out=level)
    return frame.replace(data=level, kind="bmode", carrier=None)


def scan_convert(frame: Frame, *, pixel: float | None = None, fill: float | None = None) -> Frame:
    """A polar frame on square Cartesian pixels, by bilinear interpolation; the apex is at (0, 0).

    `pixel` is in metres; the default is the range spacing, or 1/1000 of the range if that is coarser.
    Pixels outside the sector get `fill`, by default the frame's minimum.

    >>> lines = Frame(np.ones((101, 41)), "envelope", (1e-3, np.pi / 120), origin=(0, -np.pi / 6))
    >>> scan_convert(lines.replace(geometry="polar")).shape
    (101, 101)
    """
    check_frame(frame, "envelope", "bmode", "image", stack=True)
    if frame.geometry != "polar" or frame.spacing is None:
        raise ValueError("scan conversion needs a polar frame with its spacing, in metres and radians")
    ranges, angles = (
        o + s * np.arange(n) for o, s, n in zip(frame.origin, frame.spacing, frame.shape[-2:], strict=True)
    )
    if ranges[0] < 0 or np.ptp(angles) > 2 * np.pi:
        raise ValueError("ranges cannot be negative, nor angles span more than a turn; are they in radians?")
    pixel = max(frame.spacing[0], ranges[-1] / 1000) if pixel is None else pixel
    if not ranges[-1] / 1e4 <= pixel <= ranges[-1]:
        raise ValueError(f"pixel = {pixel} m does not suit a sector {ranges[-1]:g} m deep")
    outline = np.outer(ranges[[0, -1]], np.exp(1j * angles))
    depth, lateral = (
        np.arange(side.min(), side.max() + pixel / 2, pixel) for side in (outline.real, outline.imag)
    )
    middle = angles.mean()
    place = (depth[:, None] + 1j * lateral) * np.exp(-1j * middle)
    index = [
        (np.abs(place) - ranges[0]) / frame.spacing[0],
        (np.angle(place) + middle - angles[0]) / frame.spacing[1],
    ]
    fill = frame.data.min() if fill is None else fill
    images = [
        ndimage.map_coordinates(image, np.round(index, 9), order=1, cval=fill)
        for image in frame.data.reshape(-1, *frame.shape[-2:])
    ]
    return frame.replace(
        data=np.reshape(images, frame.shape[:-2] + place.shape),
        spacing=(pixel, pixel),
        origin=(depth[0], lateral[0]),
        geometry="cartesian",
        sampling_frequency=None,
    )


def _blocks(data: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Where each few lines lie, and a copy of them that stays in the cache from one transform to the next."""
    for start in range(0, data.shape[-1], 32):
        lines = np.s_[..., start : start + 32]
        yield lines, data[lines].copy()


def _magnitude(frame: Frame) -> np.ndarray:
    check_frame(frame, "rf", "iq", "envelope", stack=True)
    if frame.kind != "rf":
        return np.abs(frame.data)
    magnitude = np.empty_like(frame.data)
    for lines, rf in _blocks(frame.data):
        np.abs(analytic(rf), out=magnitude[lines])
    return magnitude


def _carrier(frame: Frame) -> float:
    center, rate = frame.center_frequency, frame.row_rate
    if not (center and rate):
        return estimate_carrier(frame)
    if center >= rate / 2:
        raise ValueError(
            f"the centre frequency, {center:g} Hz, is not below the Nyquist frequency, {rate / 2:g} Hz"
        )
    return center / rate


def _band(carrier: float, rows: int) -> np.ndarray:
    """The RF's Fourier bins that `rows` IQ samples stand for: those nearest the carrier."""
    return round(carrier * rows) + np.arange(rows) - (rows - 1) // 2


def _wave(carrier: float, rows: int) -> np.ndarray:
    return np.exp(2j * np.pi * carrier * np.arange(rows))[:, None]


def _resampled(frame: Frame, factor: float, **changes: Any) -> Frame:
    return frame.replace(
        **changes,
        sampling_frequency=frame.sampling_frequency and frame.sampling_frequency / factor,
        spacing=frame.spacing and (frame.spacing[0] * factor, frame.spacing[1]),
    )
