"""Figures of speckle statistics."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uslab import speckle
from uslab.frame import Frame
from uslab.plots import style

NAMES = {
    "rayleigh": "Rayleigh",
    "nakagami": "Nakagami",
    "gaussian": "Gaussian",
    "ggd": "GGD",
    "complex-ggd": "complex GGD",
}
_AXES = {"rf": "amplitude", "iq": "IQ magnitude", "envelope": "envelope"}


def draw_walk(ax: Axes, phasors: np.ndarray) -> None:
    """Phasors laid head to tail, and their sum."""
    path = np.r_[0, np.cumsum(phasors)]
    ax.plot(path.real, path.imag, ".-", color=style.BLUE, linewidth=1, label="phasors")
    ax.plot([0, path[-1].real], [0, path[-1].imag], color=style.RED, linewidth=2.5, label="their sum")
    ax.set(xlabel="real part", ylabel="imaginary part", title=f"{len(phasors)} scatterers")
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(frameon=False)


def draw_fits(ax: Axes, fits: Sequence[speckle.Fit], title: str = "") -> None:
    """The histogram of one set of samples, under the laws that were fitted to it."""
    for index, fit in enumerate(fits):
        edges, measured, modelled = speckle.histogram(fit)
        if index == 0:
            ax.stairs(measured, edges, fill=True, color="0.85")
        label = f"{NAMES[fit.law]}, RMSE {speckle.goodness(fit).rmse:.3f}"
        centres = (edges[1:] + edges[:-1]) / 2
        line = {"linestyle": "-"} if fit.shape else {"linestyle": "--", "zorder": 3}
        ax.plot(centres, modelled, color=style.COLORS[fit.law], label=label, **line)
    ax.set(
        title=title,
        xlabel=_AXES[speckle.LAWS[fits[0].law]],
        ylabel="density",
        ylim=(0, 1.3 * ax.get_ylim()[1]),
    )
    ax.legend(frameon=False, fontsize="small", loc="upper right")


def walk(phasors: np.ndarray, fits: Sequence[speckle.Fit]) -> Figure:
    """One random walk, beside the histogram of many."""
    figure, (left, right) = style.subplots(1, 2, height=3.4)
    draw_walk(left, phasors)
    draw_fits(right, fits, "The length of the sum, over many walks")
    return figure


def fit_panels(panels: Mapping[str, Sequence[speckle.Fit]]) -> Figure:
    """Histograms under their fits, two a row."""
    figure, _ = style.subplots(-(-len(panels) // 2), min(len(panels), 2))
    for ax, (title, fits) in zip(figure.axes, panels.items(), strict=True):
        draw_fits(ax, fits, title)
    return figure


def quantile_panels(panels: Mapping[str, Sequence[speckle.Fit]]) -> Figure:
    """Q-Q plots, side by side."""
    figure, _ = style.subplots(1, len(panels), height=3.4)
    for ax, (title, fits) in zip(figure.axes, panels.items(), strict=True):
        for fit in fits:
            ax.plot(*speckle.quantile_pairs(fit), ".", color=style.COLORS[fit.law], label=NAMES[fit.law])
        ax.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
        ax.set(title=title, xlabel="quantile of the law", ylabel="quantile of the samples")
        ax.legend(frameon=False)
    return figure


def curves(table: pd.DataFrame, ylabel: str, *, logx: bool = False) -> Figure:
    """One curve for each column, against the index."""
    figure, ax = style.subplots()
    for name in table:
        ax.plot(table.index, table[name], label=name)
    ax.set(xlabel=table.index.name, ylabel=ylabel, xscale="log" if logx else "linear")
    ax.legend(frameon=False)
    return figure


def sequences(traces: Mapping[str, np.ndarray]) -> Figure:
    """Random sequences, side by side on one scale."""
    figure, axes = style.subplots(1, len(traces), height=2.4, sharey=True)
    for ax, (title, trace) in zip(axes, traces.items(), strict=True):
        ax.plot(trace, linewidth=0.6)
        ax.set(title=title, xlabel="sample")
    axes[0].set_ylabel("amplitude")
    return figure


def plane_densities(axis: np.ndarray, densities: Mapping[str, np.ndarray]) -> Figure:
    """Densities over the complex plane, in dB below their peak."""
    figure, axes = style.subplots(1, len(densities), height=3.6)
    for ax, (title, density) in zip(axes, densities.items(), strict=True):
        filled = ax.contourf(
            axis, axis, 10 * np.log10(density / density.max()), np.arange(-36, 1, 3), extend="min"
        )
        ax.set(title=title, xlabel="real part", ylabel="imaginary part", aspect="equal")
        style.add_colorbar(ax, filled, "dB")
    return figure


def regions(frame: Frame, masks: Mapping[str, np.ndarray]) -> Figure:
    """A B-mode image with named regions outlined."""
    figure, ax = style.subplots(height=4.2)
    extent = style.show_frame(ax, frame).get_extent()
    for (name, mask), color in zip(masks.items(), (style.SKY, style.ORANGE), strict=False):
        ax.contour(mask, [0.5], colors=color, linewidths=1.2, extent=extent, origin="upper")
        ax.plot([], color=color, label=name)
    ax.legend(loc="lower right", fontsize="small")
    return figure


def maps(frame: Frame, shapes: Mapping[str, tuple[np.ndarray, float]]) -> Figure:
    """A frame beside maps of shape. Each comes with the value for fully developed speckle, drawn in white."""
    figure, axes = style.subplots(1, 1 + len(shapes), height=3.6, sharey=True)
    style.show_frame(axes[0], frame, title="B-mode")
    for ax, (name, (values, developed)) in zip(axes[1:], shapes.items(), strict=True):
        image = style.show_map(
            ax, values, frame, title=name, cmap="PuOr", vmin=0.25 * developed, vmax=1.75 * developed
        )
        style.add_colorbar(ax, image, "")
        ax.set_ylabel("")
    return figure
