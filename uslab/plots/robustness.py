"""Images and curves of filters under wrong assumptions (notebooks 11 and 13)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from uslab import imaging
from uslab.frame import Frame
from uslab.observers.model import Task
from uslab.observers.tasks import SPACING
from uslab.plots import style

_LINES = {
    "B": (style.COLORS["bmode"], ":"),
    "WFB, right assumptions": (style.GREEN, "--"),
    "WFB, wrong assumptions": (style.COLORS["wiener"], "-"),
}


def images(
    echoes: Mapping[str, np.ndarray], *, grid: Frame | None = None, columns: int = 3, height: float = 2.9
) -> Figure:
    """The envelope of each named array of echoes, in dB about its median, on `grid` or else the thesis's."""
    rows = -(-len(echoes) // columns)
    figure, axes = style.subplots(rows, columns, height=height, squeeze=False)
    for index, (ax, (title, data)) in enumerate(zip(axes.flat, echoes.items(), strict=False)):
        frame = Frame(data, "rf", SPACING) if grid is None else grid.replace(data=data)
        level = imaging.bmode(frame).data
        shown = style.show_map(ax, level - np.median(level), frame, cmap="gray", vmin=-30, vmax=20)
        ax.set_title(title, fontsize="medium")
        if index % columns:
            ax.set_ylabel("")
        if index % columns == columns - 1:
            style.add_colorbar(ax, shown, "dB")
    for ax in axes.flat[len(echoes) :]:
        ax.remove()
    return figure


def depth_profiles(profiles: pd.DataFrame) -> Figure:
    """A panel for each column of a table indexed by (image, depth from the focus in mm)."""
    figure, axes = style.subplots(1, profiles.shape[1])
    for ax, name in zip(axes, profiles, strict=True):
        ax.set_prop_cycle(color=[style.COLORS["bmode"], style.PINK, style.COLORS["wiener"], style.GREEN])
        for image, values in profiles[name].groupby(level=0, sort=False):
            ax.plot(values.droplevel(0), marker="o", markersize=3, label=image)
        ax.set(xlabel="depth from the focus (mm)", ylabel=name)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def error_curves(curves: pd.DataFrame) -> Figure:
    """d_A by (what is wrong, by how much), a panel for each."""
    figure, axes = style.subplots(1, curves.index.levshape[0], sharey=True)
    for ax, (error, table) in zip(axes, curves.groupby(level=0, sort=False), strict=True):
        for name, (color, line) in _LINES.items():
            ax.plot(table[name].droplevel(0), line, color=color, marker="o", markersize=3, label=name)
        ax.set_xlabel(error)
    axes[0].set(ylabel="detectability $d_A$", ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def outlines(tasks: Mapping[str, Task]) -> Figure:
    """The difference between the two variance maps of each named task."""
    figure, axes = style.subplots(1, len(tasks), squeeze=False)
    for ax, (name, task) in zip(axes[0], tasks.items(), strict=True):
        grid = Frame(task.difference, "image", task.spacing)
        shown = style.show_map(ax, task.difference, grid, title=name, cmap="RdBu_r", vmin=-1, vmax=1)
    style.add_colorbar(axes[0, -1], shown, "$S_2 - S_1$")
    return figure
