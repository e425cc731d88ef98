"""One look for the whole book: figure sizes, a colour for each method, and how a frame is drawn."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from uslab import imaging
from uslab.frame import Frame

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, GREY = PALETTE

COLORS = {
    "truth": BLACK,
    "published": GREY,
    "rayleigh": SKY,
    "nakagami": PINK,
    "gaussian": BLUE,
    "ggd": GREEN,
    "complex-ggd": GREEN,
    "original": SKY,
    "predictive": PINK,
    "wiener": BLUE,
    "laplace": ORANGE,
    "ggd-em": RED,
    "ideal": BLACK,
    "bmode": SKY,
    "iwf": RED,
    "iwf-segmented": ORANGE,
    "reference": GREEN,
    "start": SKY,
    "level-set": RED,
    "no-prior": PINK,
    "radial": ORANGE,
}


def subplots(rows: int = 1, columns: int = 1, *, height: float = 3.0, **options: Any) -> tuple[Figure, Any]:
    """A page-wide figure, `height` inches a row. It bypasses pyplot, so it shows only when asked."""
    figure = Figure(figsize=(9.0 if columns > 1 else 6.5, height * rows), layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.set_prop_cycle(color=PALETTE)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def show_map(ax: Axes, values: np.ndarray, grid: Frame, *, title: str = "", **options: Any) -> AxesImage:
    """Draw `values` over the extent of `grid`: in mm and to scale if its spacing is known, else in pixels."""
    rows, columns = grid.shape[-2:]
    polar = grid.geometry == "polar"
    if grid.spacing is None:
        step, origin = np.ones(2), np.zeros(2)
        labels = ("column (px)", "row (px)")
        to_scale = (
            grid.kind in ("bmode", "image") and not polar and max(rows, columns) < 3 * min(rows, columns)
        )
    else:
        units = np.array([1e3, 180 / np.pi if polar else 1e3])
        step, origin = units * grid.spacing, units * grid.origin
        labels = ("angle (degrees)" if polar else "lateral (mm)", "depth (mm)")
        to_scale = not polar
    top, left = origin - step / 2
    extent = (left, left + columns * step[1], top + rows * step[0], top)
    ax.set(title=title, xlabel=labels[0], ylabel=labels[1])
    return ax.imshow(values, extent=extent, aspect="equal" if to_scale else "auto", **options)


def show_frame(
    ax: Axes, frame: Frame, *, title: str = "", dynamic_range: float = 50.0, colorbar: bool = True
) -> AxesImage:
    """Draw a frame in grey: echoes as a B-mode image in dB, other images as they are."""
    shown = frame if frame.kind in ("bmode", "image") else imaging.bmode(frame)
    decibels = shown.kind == "bmode" and shown.data.max() <= 0
    limits = {"vmin": -dynamic_range, "vmax": 0} if decibels else {}
    image = show_map(ax, shown.data, frame, title=title, cmap="gray", **limits)
    if colorbar:
        add_colorbar(ax, image, "dB" if decibels else "grey level")
    return image


def add_colorbar(ax: Axes, image: Any, label: str) -> None:
    """Put a colour bar beside `ax`, exactly as tall as the picture."""
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
