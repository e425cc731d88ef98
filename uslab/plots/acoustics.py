"""Figures of beams, pulses and PSFs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import fft

from uslab import imaging
from uslab.frame import Frame
from uslab.plots import style


def centred(psf: np.ndarray, spacing: tuple[float, float], depth: float) -> Frame:
    """A PSF as a frame whose central sample lies on the axis at `depth`. Lengths are in metres.

    >>> centred(np.ones((3, 5)), (0.5, 0.25), 2).origin
    (1.5, -0.5)
    """
    top, left = -(np.array(psf.shape) // 2) * spacing
    return Frame(psf, "iq" if np.iscomplexobj(psf) else "rf", spacing, origin=(depth + top, left))


def frames(panels: Mapping[str, Frame], *, height: float) -> Figure:
    """Titled frames of any geometry as B-mode images, `height` inches tall, each in dB below its own peak.

    >>> frames({"a": Frame(np.eye(4), "envelope"), "b": Frame(np.eye(4), "rf")}, height=2).axes[1].get_title()
    'b'
    """
    widths = [1 / (style.proportion(frame) or 1.1) for frame in panels.values()]
    figure, axes = style.subplots(1, len(panels), height=height, width_ratios=widths)
    style.show_frames(axes, panels)
    return figure


def demodulation(rf: Frame, signals: Mapping[str, np.ndarray], rows: slice) -> Figure:
    """Some `rows` of the central line with its envelope, and the spectra of `signals` on the same grid."""
    assert rf.spacing and rf.row_rate
    figure, (left, right) = style.subplots(1, 2)
    depth, line = 1e3 * (rf.origin[0] + rf.spacing[0] * np.arange(rf.shape[0])[rows]), rf.shape[1] // 2
    left.plot(depth, rf.data[rows, line], linewidth=0.8, label="RF")
    left.plot(depth, imaging.envelope(rf).data[rows, line], color=style.BLACK, label="envelope")
    left.set(xlabel="depth (mm)", ylabel="amplitude")
    megahertz = fft.fftshift(fft.fftfreq(rf.shape[0], 1e6 / rf.row_rate))
    powers = np.mean(np.abs(fft.fft(list(signals.values()), axis=1)) ** 2, axis=2)
    for name, power in zip(signals, powers / powers.max(), strict=True):
        right.plot(megahertz, 10 * np.log10(fft.fftshift(power) + 1e-9), linewidth=1, label=name)
    right.set(xlabel="frequency (MHz)", ylabel="power (dB)", ylim=(-45, 2))
    style.legend_above(left, right)
    return figure


def beam_slices(widths: pd.DataFrame, slices: Mapping[float, np.ndarray], offsets: np.ndarray) -> Figure:
    """Beam `widths` against depth, both in mm, and the -6 dB contour of each (elevation, lateral) slice.

    The keys of `slices` are depths, and `offsets` are the positions of their samples, in metres.
    """
    figure, (left, right) = style.subplots(1, 2, width_ratios=(5, 3))
    style.show_curves(left, widths, xlabel="depth (mm)", ylabel="−6 dB width (mm)", ylim=(0, None))
    for (depth, level), color in zip(slices.items(), style.PALETTE[2:], strict=False):
        right.contour(1e3 * offsets, 1e3 * offsets, level / level.max(), [0.5], colors=color)
        right.plot([], color=color, label=f"{1e3 * depth:.0f} mm deep")
    right.set(xlabel="lateral (mm)", ylabel="elevation (mm)", aspect="equal")
    left.legend()
    right.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def wavefronts(delays: Mapping[str, np.ndarray], pictures: Mapping[str, Frame]) -> Figure:
    """Each scheme's element delays, in seconds, above the wavefronts that they launch."""
    figure, axes = style.subplots(2, len(delays), height=2.1, height_ratios=(1, 3.3), sharey="row")
    for (top, bottom), (name, delay) in zip(axes.T, delays.items(), strict=True):
        top.stairs(1e6 * (delay - delay.min()), fill=True)
        top.set(title=name, xlabel="element", ylabel="delay (µs)" if top is axes[0, 0] else "")
        style.show_frame(bottom, pictures[name], dynamic_range=30, colorbar=bottom is axes[1, -1])
        bottom.label_outer()
    return figure


def rf_psfs(psfs: Mapping[str, Frame]) -> Figure:
    """Titled RF PSFs, as `centred` gives them, on a signed colour scale.

    >>> rf_psfs({"flat": centred(np.ones((3, 5)), (1e-3, 1e-3), 0)}).axes[0].get_ylabel()
    'axial (mm)'
    """
    figure, axes = style.image_grid(next(iter(psfs.values())), len(psfs))
    show_rf_psfs(axes, psfs)
    return figure


def show_rf_psfs(axes: np.ndarray, psfs: Mapping[str, Frame]) -> None:
    """The panels of `rf_psfs`. Each PSF is scaled to its own peak."""
    scaled = [(title, psf.replace(data=psf.data / np.abs(psf.data).max())) for title, psf in psfs.items()]
    style.show_maps(axes, scaled, "amplitude", cmap="RdBu_r", clim=(-1, 1))
    axes[0].set_ylabel("axial (mm)")


def psf_columns(
    schemes: Mapping[str, Sequence[np.ndarray]], depths: np.ndarray, spacing: tuple[float, float]
) -> Figure:
    """One column for each scheme, with its PSF at each depth in metres, each scaled to its own peak."""
    panels = {}
    for name, psfs in schemes.items():
        rows, columns = psfs[0].shape
        starts = np.rint((depths - depths[0]) / spacing[0]).astype(int)
        column = np.zeros((starts[-1] + rows, columns))
        for start, psf in zip(starts, psfs, strict=True):
            column[start : start + rows] += np.abs(psf) / np.abs(psf).max()
        panels[name] = Frame(column, "envelope", spacing, origin=centred(psfs[0], spacing, depths[0]).origin)
    return frames(panels, height=5.2)


def pulses(
    times: np.ndarray, signals: Mapping[str, np.ndarray], frequencies: np.ndarray, spectra: np.ndarray
) -> Figure:
    """Pulses at `times` (s), each scaled to its peak, beside their spectra at `frequencies` (Hz)."""
    figure, (left, right) = style.subplots(1, 2)
    for row, ((name, signal), spectrum) in enumerate(zip(signals.items(), spectra, strict=True)):
        left.plot(1e6 * times, signal.real / np.abs(signal).max() - 2 * row)
        right.plot(frequencies / 1e6, 20 * np.log10(np.abs(spectrum)), label=name)
    left.set_yticks(-2 * np.arange(len(signals)), list(signals))
    left.set(xlabel="time after the nominal arrival (µs)")
    right.set(xlabel="frequency (MHz)", ylabel="level (dB)", ylim=(-70, 3))
    style.legend_above(right)
    return figure


def blur_models(images: Mapping[str, Frame], errors: pd.DataFrame) -> Figure:
    """B-mode images, and the error of each model of the blur against the length of a segment in mm."""
    figure, axes = style.subplots(1, len(images) + 1, height=3.4, width_ratios=[1] * len(images) + [1.7])
    style.show_frames(axes[:-1], images, 40)
    for ax in axes[:-1]:
        ax.label_outer()
    for (name, error), line in zip(errors.items(), ("o-", "s-", "o--", "s--"), strict=True):
        axes[-1].loglog(errors.index, error, line, markersize=4, label=name)
    axes[-1].set_xticks(errors.index, [f"{length:g}" for length in errors.index])
    axes[-1].set(xlabel="segment length (mm)", ylabel="relative error")
    style.legend(figure)
    return figure


def show_psf_profiles(axes: np.ndarray, psf: Frame, title: str) -> None:
    """A PSF in dB on the first axes, and the peak of its envelope along each direction on the second."""
    left, right = axes
    level, step = imaging.bmode(psf, dynamic_range=60), style.axes_units(psf)[1]
    style.show_frame(left, level, title=title)
    for axis, (name, color) in enumerate({"axial": style.BLUE, "lateral": style.RED}.items()):
        offsets = step[axis] * (np.arange(level.shape[axis]) - level.shape[axis] // 2)
        right.plot(offsets, level.data.max(1 - axis), color=color, label=name)
    right.axhline(-6, color=style.GREY, linestyle=":", label="−6 dB")
    left.set_ylabel("axial (mm)")
    right.set(xlabel="offset (mm)", ylabel="level (dB)", xlim=left.get_xlim(), ylim=(-60, 2))
    style.legend_above(right)
