"""Walls drawn over their images, and the scores of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread

from uslab import files
from uslab.frame import Frame
from uslab.plots import style
from uslab.segmentation import Segmentation, ring
from uslab.segmentation.metrics import outlines

if TYPE_CHECKING:
    from uslab.io import Case
    from uslab.segmentation.cohort import Outcome

_SPARE_COLORS = (style.RED, style.PINK, style.ORANGE, style.BLUE)


def axes_units(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Where pixel (0, 0) is, and how large a pixel is, on the axes that `style.show_frame` draws."""
    if frame.spacing is None:
        return np.zeros(2), np.ones(2)
    return 1e3 * np.array(frame.origin), 1e3 * np.array(frame.spacing)


def show_walls(
    ax: Axes,
    frame: Frame,
    walls: Mapping[str, Any],
    points: np.ndarray | None = None,
    *,
    title: str = "",
    crop: bool = True,
    around: np.ndarray | None = None,
    legend: bool = True,
) -> None:
    """Draw named walls on a frame: boolean masks, contours, objects with both contours, or lists of those.

    A radial segmentation is shaded to two standard deviations. `crop` closes in on the walls. Given a
    contour `around`, the view is instead a loose one about that, which stays put as walls come and go.
    """
    image = style.show_frame(ax, frame, title=title, colorbar=False)
    origin, step = axes_units(frame)
    if frame.kind == "image" and frame.spacing is not None:  # no probe, so no depth
        ax.set(xlabel="across (mm)", ylabel="down (mm)")

    def placed(pixels: np.ndarray, closed: bool = True) -> np.ndarray:
        return (origin + step * np.concatenate([pixels, pixels[: int(closed)]])).T[::-1]

    drawn = []
    for number, (name, wall) in enumerate(walls.items()):
        color = style.COLORS.get(name, _SPARE_COLORS[number % len(_SPARE_COLORS)])
        contours = _contours(wall)
        for index, contour in enumerate(contours):
            dashes = "--" if name == "start" else "-"
            ax.plot(*placed(contour), dashes, color=color, lw=1.3, label=None if index else name)
        if isinstance(wall, Segmentation) and wall.band is not None:
            outward = ring.directions(ring.ANGLES) / step
            outward /= np.hypot(*outward.T)[:, None]
            for contour, band in zip(contours, 2 * wall.band[..., None] * outward, strict=True):
                edge = np.hstack([placed(contour + band), placed(contour - band)[:, ::-1]])
                ax.fill(*edge, color=color, alpha=0.25, lw=0)
        drawn += contours
    if points is not None and len(points):
        ax.plot(*placed(np.array(points), False), "o", ms=4.5, mfc="white", mec="black", label="clicks")
    corners = np.array([(-0.5, -0.5), np.subtract(frame.shape, 0.5)])
    if around is not None or (crop and drawn):
        subject, reach = (np.concatenate(drawn), 0.7) if around is None else (around, 1.1)
        low, high = subject.min(axis=0), subject.max(axis=0)
        half = reach * ((high - low) * step).max() / step
        corners = np.clip((low + high) / 2 + np.array([-half, half]), *corners)
        if frame.kind == "image":  # bright fat elsewhere would leave the heart dark
            (top, left), (bottom, right) = np.ceil(corners).astype(int)
            image.set_clim(*np.percentile(frame.data[top : bottom + 1, left : right + 1], [0, 99.5]))
    across, down = placed(corners, False)
    ax.set(xlim=across, ylim=down[::-1])
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(
            loc="upper center", ncols=4, fontsize=7, columnspacing=0.8, handlelength=1.2, framealpha=0.85
        )


def gallery(panels: Sequence[tuple[str, Frame, Mapping[str, Any], Any]], *, columns: int = 3) -> Figure:
    """A grid of `show_walls`; each panel is (title, frame, walls, points)."""
    figure, axes = style.subplots(
        -(-len(panels) // columns), columns, height=min(9 / columns, 4.5), squeeze=False
    )
    for ax, (title, frame, walls, points) in zip(axes.flat, panels, strict=False):
        show_walls(ax, frame, walls, points, legend=False)
        ax.set_title(title, fontsize=9, parse_math=False)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    lines = {str(line.get_label()): line for ax in figure.axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    return figure


def overlay(outcome: "Outcome") -> Figure:
    """One of a user's cases, whole and close up."""
    walls: dict[str, Any] = {} if outcome.reference is None else {"reference": outcome.reference}
    method = "level-set" if outcome.found.band is None else "radial"
    walls |= {"start": outcome.found.start, method: outcome.found}
    figure, axes = style.subplots(1, 2, height=4.2)
    for ax, close in zip(axes, (False, True), strict=True):
        show_walls(ax, outcome.frame, walls, outcome.points, crop=close, legend=close)
    figure.suptitle(outcome.case.stem)
    return figure


def save_outcome(folder: Path, outcome: "Outcome") -> None:
    """Write a case's mask into ``masks`` and its `overlay` into ``overlays``, under `folder`."""
    for name in ("masks", "overlays"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    outcome.case.save_mask(folder / "masks", outcome.found.mask)
    figure = overlay(outcome)
    with files.atomic(folder / "overlays" / f"{outcome.case.stem}.png") as path:
        figure.savefig(path, dpi=90)
    figure.clear()  # a figure's cycles would hold its images until the collector came by


def saved_overlay(folder: Path, case: "Case") -> Figure:
    """The picture that `save_outcome` wrote for a case."""
    figure = Figure(figsize=(9, 4.2))
    ax = figure.add_axes((0, 0, 1, 1))
    ax.imshow(imread(folder / "overlays" / f"{case.stem}.png"))
    ax.set_axis_off()
    return figure


def unrolled(frame: Frame, walls: Mapping[str, Any], points: np.ndarray, radii: pd.DataFrame) -> Figure:
    """Walls on their frame, beside estimates of one border's radius at `ring.ANGLES`, one to a column."""
    figure, (left, right) = style.subplots(1, 2, height=4.2)
    show_walls(left, frame, walls, points)
    looks = {"steepest rise": (".", style.GREY), "smoothed": ("--", style.BLUE)}
    for name, values in radii.items():
        marks, color = looks.get(name, ("-", style.COLORS.get(name)))
        right.plot(np.degrees(ring.ANGLES), values, marks, color=color, label=name)
    right.set(xlabel="angle from straight down (degrees)", ylabel="radius (px)")
    right.legend(ncols=2, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def against_start(studies: Mapping[str, pd.DataFrame], variants: Sequence[str]) -> Figure:
    """For each study, every image's Dice against that of its start, averaged over the draws of clicks."""
    figure, axes = style.subplots(1, len(studies), height=4.0, squeeze=False)
    for ax, (title, rows) in zip(axes.flat, studies.items(), strict=True):
        dice = rows.pivot_table(index="case", columns="variant", values="dice")
        ax.axline((1, 1), slope=1, color=style.GREY, lw=1, label="no change")
        for name, marker in zip(variants, "os^v", strict=False):
            ax.plot(dice["start"], dice[name], marker, ms=5, color=style.COLORS.get(name), label=name)
        limits = (dice[["start", *variants]].min().min() - 0.05, 1)
        ax.set(title=title, xlabel="Dice of the start", ylabel="Dice of the result", xlim=limits, ylim=limits)
        ax.set_aspect("equal")
    axes.flat[0].legend(frameon=False, loc="lower right")
    return figure


def sweep(dice: pd.DataFrame, xlabel: str) -> Figure:
    """Mean Dice, a column for each variant, against the second level of the index; a panel for the first."""
    figure, axes = style.subplots(1, dice.index.levshape[0], height=3.2, squeeze=False)
    for ax, (title, panel) in zip(axes.flat, dice.groupby(level=0, sort=False), strict=True):
        for name, values in panel.droplevel(0).items():
            ax.plot(values, "o-", color=style.COLORS.get(name, style.GREY), label=name)
        ax.set(title=title, xlabel=xlabel, ylabel="Dice of the wall")
    axes.flat[0].legend(frameon=False)
    return figure


def _contours(wall: Any) -> list[np.ndarray]:
    if hasattr(wall, "endocardium"):
        return [wall.endocardium, wall.epicardium]
    if isinstance(wall, np.ndarray) and wall.ndim == 2:
        return outlines(wall) if wall.dtype == bool else [wall]
    return [contour for part in wall for contour in _contours(part)]
