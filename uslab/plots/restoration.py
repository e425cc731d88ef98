"""Figures for deconvolution and PSF estimation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from uslab import imaging
from uslab.frame import Frame
from uslab.plots import style
from uslab.restoration.model import rms

TITLES = {
    "original": "Frame",
    "truth": "Reflectivity",
    "predictive": "Predictive",
    "wiener": "Wiener",
    "laplace": "Laplace",
    "ggd-em": "GGD, Table 5.1",
    "ggd": "GGD, posterior mean",
}


def frames(panels: Mapping[str, Frame], *, columns: int | None = None) -> Figure:
    """B-mode images of one size, each in dB above its own mean power. Keys are methods or titles."""
    columns = columns or len(panels)
    first = next(iter(panels.values()))
    tall, wide = np.multiply(first.shape, first.spacing) if first.spacing else (1, 1)
    height = float(np.clip(7.6 / columns * tall / wide + 0.8, 1.8, 3.8))
    figure, axes = style.subplots(-(-len(panels) // columns), columns, height=height, squeeze=False)
    for number, (ax, (name, frame)) in enumerate(zip(axes.flat, panels.items(), strict=False)):
        envelope = imaging.envelope(frame)
        level = imaging.bmode(envelope, reference=rms(envelope.data)).data
        image = style.show_map(ax, level, frame, title=TITLES.get(name, name), cmap="gray", vmin=-25, vmax=15)
        if (number + 1) % columns == 0:
            style.add_colorbar(ax, image, "dB re mean power")
        ax.label_outer()
    for ax in axes.flat[len(panels) :]:
        ax.set_visible(False)
    return figure


def psfs(panels: Mapping[str, np.ndarray], spacing: tuple[float, float]) -> Figure:
    """The middle 0.4 by 0.7 mm of real PSFs, each scaled to its own peak."""
    figure, axes = style.subplots(1, len(panels), height=2.2 if len(panels) > 2 else 2.9, squeeze=False)
    for ax, (title, psf) in zip(axes.flat, panels.items(), strict=True):
        top, left = -np.floor_divide(psf.shape, 2) * spacing
        grid = Frame(psf / np.abs(psf).max(), "rf", spacing, origin=(top, left))
        image = style.show_map(ax, grid.data, grid, title=title, cmap="RdBu_r", vmin=-1, vmax=1)
        ax.set(xlim=(-0.35, 0.35), ylim=(0.2, -0.2), facecolor=image.to_rgba(np.array(0.0)))
        ax.label_outer()
    style.add_colorbar(ax, image, "amplitude")
    return figure


def curves(*panels: tuple[pd.DataFrame, dict]) -> Figure:
    """For each (table, axis settings), its columns against its index, whose name labels the axis."""
    figure, axes = style.subplots(1, len(panels), squeeze=False)
    for ax, (table, settings) in zip(axes.flat, panels, strict=True):
        for name, values in table.items():
            marker = "o" if len(table) < 12 else None
            ax.plot(values, marker=marker, color=style.COLORS.get(name), label=TITLES.get(name, name))
        ax.set(xlabel=table.index.name, **settings)
        if len(table.columns) > 1:
            ax.legend(frameon=False)
    return figure


def phases(panels: Mapping[str, np.ndarray]) -> Figure:
    """Phases over the centred frequency plane: wrapped ones on a cyclic colour scale."""
    figure, axes = style.subplots(1, len(panels), height=2.3, squeeze=False)
    for ax, (title, phase) in zip(axes.flat, panels.items(), strict=True):
        colors = "twilight" if np.nanmax(np.abs(phase)) <= np.pi else "viridis"
        image = ax.imshow(phase, cmap=colors, extent=(-0.5, 0.5, 0.5, -0.5), interpolation="nearest")
        ax.set(title=title, xlabel="lateral (cycles/px)", ylabel="axial (cycles/px)")
        ax.label_outer()
        style.add_colorbar(ax, image, "radians" if ax is axes.flat[-1] else "")
    return figure
