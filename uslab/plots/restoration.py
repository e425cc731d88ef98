"""Figures for deconvolution and PSF estimation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from uslab import imaging
from uslab.frame import Frame
from uslab.plots import acoustics, style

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
    """B-mode images of one size, each in dB above its own mean power. Keys are methods or titles.

    >>> frames({"ggd-em": Frame(np.eye(4), "rf")}).axes[0].get_title()
    'GGD, Table 5.1'
    """
    figure, axes = style.image_grid(next(iter(panels.values())), len(panels), columns)
    show_frames(axes, panels)
    return figure


def show_frames(axes: np.ndarray, panels: Mapping[str, Frame]) -> None:
    """The panels of `frames`."""
    levels = []
    for name, frame in panels.items():
        envelope = imaging.envelope(frame)
        level = imaging.bmode(envelope, reference=np.sqrt(np.mean(np.square(envelope.data, dtype=float))))
        levels.append((TITLES.get(name, name), level))
    style.show_maps(axes, levels, "dB re mean power", clim=(-25, 15))


def psfs(panels: Mapping[str, np.ndarray], spacing: tuple[float, float]) -> Figure:
    """The middle 0.4 by 0.7 mm of titled real PSFs, each scaled to its own peak. `spacing` is in metres."""
    return acoustics.rf_psfs({title: middle(psf, spacing) for title, psf in panels.items()})


def middle(psf: np.ndarray, spacing: tuple[float, float]) -> Frame:
    """A PSF cut or padded to about 0.4 by 0.7 mm, as a frame with its centre at the origin.

    >>> middle(np.ones((3, 3)), (0.1e-3, 0.07e-3)).shape
    (5, 11)
    """
    half = np.rint(np.divide((0.2e-3, 0.35e-3), spacing)).astype(int)
    top, left = np.floor_divide(psf.shape, 2)
    padded = np.pad(psf, np.c_[half, half])
    return acoustics.centred(padded[top : top + 2 * half[0] + 1, left : left + 2 * half[1] + 1], spacing, 0)


def curves(*panels: tuple[pd.DataFrame, dict]) -> Figure:
    """For each (table, axis settings), its columns against its index, whose name labels the axis."""
    return style.curves(*panels, names=TITLES)


def phases(panels: Mapping[str, np.ndarray]) -> Figure:
    """Titled phases, in radians, over the centred frequency plane: wrapped ones on a cyclic colour scale."""
    figure, axes = style.subplots(1, len(panels), height=2.3, squeeze=False)
    for ax, (title, phase) in zip(axes.flat, panels.items(), strict=True):
        wrapped = np.nanmax(np.abs(phase)) <= np.pi
        colors: dict[str, Any] = {"cmap": "twilight", "clim": (-np.pi, np.pi)} if wrapped else {}
        image = ax.imshow(phase, extent=(-0.5, 0.5, 0.5, -0.5), interpolation="nearest", **colors)
        ax.set(title=title, xlabel="lateral (cycles/px)", ylabel="axial (cycles/px)", xticks=(-0.5, 0, 0.5))
        ax.label_outer()
        style.add_colorbar(ax, image, "radians" if ax is axes.flat[-1] else "")
    return figure
