"""From echoes to a picture: gain, envelope, decibels and square pixels."""

import numpy as np
from scipy import ndimage

from uslab.frame import Frame, check_frame, check_positive, sealed
from uslab.imaging.signals import analytic, blocks


def compensate_gain(frame: Frame, *, attenuation: float | None = None) -> Frame:
    """Time gain compensation (Alessandrini 1.2): scale each row so that brightness does not fall with depth.

    With an `attenuation` in dB/(cm MHz), it undoes that loss at the centre frequency, there and back.
    Without, it levels the rows' amplitude, smoothed over a tenth of the depth, about its geometric mean.
    That also levels true layers, and lifts the noise where the echo has died. Exact zeros are taken for
    blanking, and left out.

    >>> flat = Frame(np.ones((3, 1)), "envelope", 0.01, center_frequency=10e6)
    >>> compensate_gain(flat, attenuation=1.0).data.ravel().round()
    array([  1.,  10., 100.])
    """
    check_frame(frame, "rf", "iq", "envelope", stack=True)
    rows = frame.shape[-2]
    if attenuation is None:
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
        smooth = trend(live) + ndimage.gaussian_filter1d(level - trend(live), 0.1 * rows / 2)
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
    data = sealed(_magnitude(frame))
    return frame.replace(data=data, kind="envelope", carrier=None)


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
    return frame.replace(data=sealed(level), kind="bmode", carrier=None)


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


def _magnitude(frame: Frame) -> np.ndarray:
    check_frame(frame, "rf", "iq", "envelope", stack=True)
    if frame.kind != "rf":
        return np.abs(frame.data)
    magnitude = np.empty_like(frame.data)
    for lines, rf in blocks(frame.data):
        np.abs(analytic(rf), out=magnitude[lines])
    return magnitude
