"""From RF to IQ, envelope and B-mode, and back to RF."""

import numpy as np
from scipy import fft

from uslab.frame import Frame, check_frame


def analytic(rf: np.ndarray) -> np.ndarray:
    """The analytic signal x + j H(x) along depth (Alessandrini 2.24, whose printed sign is reversed)."""
    rows = rf.shape[-2]
    spectrum = fft.rfft(rf, axis=-2)
    spectrum[..., 1 : (rows + 1) // 2, :] *= 2
    return fft.ifft(spectrum, rows, axis=-2, overwrite_x=True)


def estimate_carrier(frame: Frame) -> float:
    """The centre of an RF frame's echo band, in cycles a row."""
    check_frame(frame, "rf", stack=True)
    rf = frame.data - frame.data.mean(axis=-2, keepdims=True)
    power = (np.abs(fft.rfft(rf, axis=-2)) ** 2).swapaxes(-2, 0).reshape(rf.shape[-2] // 2 + 1, -1).mean(1)
    if not power.any():
        raise ValueError("the frame is constant along depth, so it has no centre frequency")
    return float(np.average(fft.rfftfreq(rf.shape[-2]), weights=power**2))


def demodulate(frame: Frame, *, decimation: int = 1) -> Frame:
    """RF to IQ (Alessandrini 2.24), keeping every `decimation`-th row after an ideal low-pass."""
    check_frame(frame, "rf", stack=True)
    rate, center = frame.row_rate, frame.center_frequency
    carrier = center / rate if center and rate else estimate_carrier(frame)
    signal = analytic(frame.data)
    signal *= np.exp(-2j * np.pi * carrier * np.arange(frame.shape[-2]))[:, None]
    if decimation > 1:
        keep = np.abs(fft.fftfreq(frame.shape[-2])) < 0.5 / decimation
        signal = fft.ifft(fft.fft(signal, axis=-2) * keep[:, None], axis=-2)[..., ::decimation, :]
    return frame.replace(
        data=signal,
        kind="iq",
        carrier=carrier * decimation,
        center_frequency=carrier * rate if rate else center,
        sampling_frequency=rate and rate / decimation,
        spacing=frame.spacing and (frame.spacing[0] * decimation, frame.spacing[1]),
    )


def envelope(frame: Frame) -> Frame:
    """The magnitude of the analytic signal of an RF or IQ frame."""
    check_frame(frame, "rf", "iq", "envelope", stack=True)
    signal = analytic(frame.data) if frame.kind == "rf" else frame.data
    return frame.replace(data=np.abs(signal), kind="envelope", carrier=None)


def bmode(frame: Frame, *, dynamic_range: float | None = None, reference: float | None = None) -> Frame:
    """The envelope in dB below `reference`, by default its peak; clipped only if given a `dynamic_range`."""
    magnitude = envelope(frame)
    if not magnitude.data.any():
        raise ValueError("the frame is zero everywhere, so it has no level in dB")
    weakest = magnitude.data[magnitude.data > 0].min()
    level = 20 * np.log10(np.maximum(magnitude.data, weakest) / (reference or magnitude.data.max()))
    if dynamic_range is not None:
        level = np.maximum(level, -dynamic_range)
    return magnitude.replace(data=level, kind="bmode")
