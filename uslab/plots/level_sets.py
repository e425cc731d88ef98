"""Level sets over their images, and the shapes that serve as priors."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from uslab.frame import Frame
from uslab.plots import hearts, style
from uslab.segmentation.annulus import Annulus
from uslab.segmentation.engine import CYCLE, Evolution
from uslab.segmentation.learned import LearnedShape


def show_levels(ax: Axes, frame: Frame, levels: Mapping[str, np.ndarray], *, title: str = "") -> list[Line2D]:
    """Draw the zero level of each named φ over a frame, and return their legend entries."""
    style.show_frame(ax, frame, title=title, colorbar=False)
    origin, step = hearts.axes_units(frame)
    down, across = (origin[axis] + step[axis] * np.arange(frame.shape[axis]) for axis in (0, 1))
    entries = []
    for name, phi in levels.items():
        color = style.COLORS.get(name, style.RED)
        dashes: Literal["-", "--"] = "--" if name == "start" else "-"
        if phi.min() < 0 < phi.max():
            ax.contour(across, down, phi, [0], colors=color, linestyles=dashes, linewidths=1.4)
        entries.append(Line2D([], [], color=color, linestyle=dashes, label=name))
    return entries


def panels(shown: Mapping[str, tuple[Frame, Mapping[str, np.ndarray]]], *, rows: int = 1) -> Figure:
    """A grid of `show_levels`, from each panel's title to its frame and levels."""
    columns = -(-len(shown) // rows)
    figure, axes = style.subplots(rows, columns, height=min(8 / columns, 3.4) + 0.2, squeeze=False)
    entries: dict[str, Line2D] = {}
    for ax, (title, (frame, levels)) in zip(axes.flat, shown.items(), strict=False):
        entries |= {str(line.get_label()): line for line in show_levels(ax, frame, levels, title=title)}
        ax.title.set_fontsize(9)
        ax.label_outer()
    figure.legend(handles=entries.values(), loc="outside lower center", ncols=len(entries), frameon=False)
    return figure


def show_signed(ax: Axes, values: np.ndarray, label: str, *, title: str = "", limit: float = 0) -> None:
    """Draw a signed function of the pixel, blue where negative, with its zero level in black."""
    limit = limit or np.abs(values).max()
    image = style.show_map(
        ax, values, Frame(values, "image"), title=title, cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    ax.contour(values, [0], colors="black", linewidths=1)
    style.add_colorbar(ax, image, label)


def partition(phi: np.ndarray) -> Figure:
    """A level-set function beside the two regions that it stands for."""
    figure, (left, right) = style.subplots(1, 2, height=3.2)
    show_signed(left, phi, "φ (px)", title="(a) the function")
    show_levels(right, Frame(phi >= 0, "image"), {"Γ": phi}, title="(b) inside (black), outside and Γ")
    return figure


def neighbourhoods(image: np.ndarray, phi: np.ndarray, disc: np.ndarray) -> Figure:
    """The inside (orange) and outside (blue) that a global energy uses, and those within one `disc`."""
    figure, axes = style.subplots(1, 2, height=3.4)
    tints = ListedColormap([style.BLUE, style.ORANGE])
    for ax, title, used in zip(
        axes, ("(a) global", "(b) localized"), (np.ones_like(disc), disc), strict=True
    ):
        show_levels(ax, Frame(image, "image"), {"Γ": phi}, title=f"{title}: inside orange, outside blue")
        ax.imshow(np.ma.masked_array(phi < 0, ~used), cmap=tints, alpha=0.45, vmin=0, vmax=1)
    return figure


def heart_and_level_set(
    frame: Frame, walls: Mapping[str, object], points: np.ndarray, phi: np.ndarray
) -> Figure:
    """An echo with its clicks, and the one function whose zero level is both borders."""
    figure, (left, right) = style.subplots(1, 2, height=4.2)
    hearts.show_walls(left, frame, walls, points, title="six clicks and their start", crop=False)
    left.legend(loc="lower center", ncols=2, fontsize=8)
    show_signed(right, phi, "φ (px)", title="the start as a level set", limit=20)
    return figure


def map_and_slice(maps: Mapping[str, np.ndarray], row: int) -> Figure:
    """The first of some signed functions as an image, and a slice through each on an axis of its own."""
    figure, axes = style.subplots(1, len(maps) + 1, height=2.7)
    show_signed(axes[0], next(iter(maps.values())), "", title=next(iter(maps)))
    axes[0].axhline(row, color=style.GREY, lw=1, ls="--")
    for ax, (name, values) in zip(axes[1:], maps.items(), strict=True):
        ax.axhline(0, color=style.GREY, lw=1)
        ax.plot(values[row])
        ax.set(xlabel="column (px)", ylabel=name, title="slice")
    return figure


def annular_fits(cases: Mapping[str, tuple[np.ndarray, Sequence[Annulus], Sequence[Annulus]]]) -> Figure:
    """For each case, from its title to (points, starts, fits): a panel of the starts and one of the fits."""
    figure, axes = style.subplots(1, 2 * len(cases), height=2.6, sharex=True, sharey=True)
    for pair, (title, (points, *stages)) in zip(axes.reshape(-1, 2), cases.items(), strict=True):
        for ax, annuli, stage, color in zip(
            pair, stages, ("start", "fit"), (style.BLUE, style.RED), strict=True
        ):
            ax.plot(*points.T[::-1], ".", ms=2, color=style.BLACK)
            for annulus in annuli:
                _outline(ax, [annulus.inner.contour(), annulus.outer.contour()], color, 1)
            ax.set(title=f"{title}: {stage}", aspect="equal", xlabel="column (px)", ylabel="row (px)")
            ax.label_outer()
    axes[0].invert_yaxis()
    return figure


def learned_shape(ax: Axes, shape: LearnedShape) -> None:
    """The registered training walls, thin, and their mean, bold."""
    for wall in shape.aligned:
        _outline(ax, wall, style.GREY, 0.5)
    _outline(ax, shape.contours, style.RED, 2)
    ax.set(aspect="equal", xlabel="column (px)", ylabel="row (px)")
    ax.invert_yaxis()


def shape_and_registration(shape: LearnedShape, histories: Mapping[str, np.ndarray]) -> Figure:
    """Chen's shape, and how fast each method registers it."""
    figure, (left, right) = style.subplots(1, 2, height=3.4)
    learned_shape(left, shape)
    for name, history in histories.items():
        right.semilogx(np.arange(len(history)) + 1, history, label=name)
    right.set(xlabel="step of the registration", ylabel="root mean square of Ψ (px)")
    right.legend(frameon=False)
    return figure


def curves(*tables: tuple[pd.DataFrame, str]) -> Figure:
    """A panel for each (table, y label): a line for each column, against the index."""
    figure, axes = style.subplots(1, len(tables), height=3.2, squeeze=False)
    for ax, (table, label) in zip(axes.flat, tables, strict=True):
        for name, values in table.items():
            ax.plot(values, "o-", color=style.COLORS.get(name), label=name)
        ax.set(xlabel=table.index.name, ylabel=label)
        ax.legend(frameon=False, fontsize=8)
    return figure


def evolution(frame: Frame, found: Evolution, share: float, reference: np.ndarray) -> Figure:
    """The contour after a `share` of its run, beside its speed. `reference` is the true mask."""
    cycle = round(share * len(found.history))
    phi = found.snapshots[cycle]
    dice = 2 * (reference & (phi < 0)).sum() / (reference.sum() + (phi < 0).sum())
    figure, (left, right) = style.subplots(1, 2, height=3.8)
    levels = {"reference": 0.5 - reference, "start": found.snapshots[0], "level-set": phi}
    entries = show_levels(left, frame, levels, title=f"step {cycle * CYCLE}: Dice {dice:.3f}")
    origin, step = hearts.axes_units(frame)
    used = np.argwhere(reference | (found.phi < 0) | (found.snapshots[0] < 0))
    corners = np.clip([used.min(axis=0) - 12, used.max(axis=0) + 12], -0.5, np.subtract(frame.shape, 0.5))
    down, across = (origin + step * corners).T
    left.set(xlim=across, ylim=down[::-1])
    right.plot(CYCLE * np.arange(1, len(found.history) + 1), found.history)
    right.axvline(cycle * CYCLE, color=style.GREY, lw=1)
    right.set(xlabel="step", ylabel="mean speed (px a step)", ylim=(0, None))
    right.set_title("converged" if found.converged else "not converged")
    right.legend(handles=entries, frameon=False)
    return figure


def _outline(ax: Axes, contours: Sequence[np.ndarray] | np.ndarray, color: str, width: float) -> None:
    for contour in contours:
        ax.fill(*contour.T[::-1], fill=False, edgecolor=color, lw=width)
