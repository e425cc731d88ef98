"""Level sets over their images, and the shapes that serve as priors."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from skimage.measure import find_contours

from uslab.frame import Frame
from uslab.plots import hearts, style
from uslab.segmentation.engine import CYCLE, Evolution
from uslab.segmentation.learned import LearnedShape
from uslab.segmentation.priors import Annulus


def show_levels(ax: Axes, frame: Frame, levels: Mapping[str, np.ndarray]) -> None:
    """Draw the zero level of each named φ over the picture of a frame."""
    for name, phi in levels.items():
        style.show_contours(ax, frame, find_contours(phi, 0), **hearts.wall_look(name))


def panels(shown: Mapping[str, tuple[Frame, Mapping[str, np.ndarray]]], *, rows: int = 1) -> Figure:
    """A grid of `show_levels`, from each panel's title to its frame and its named levels.

    >>> phi = np.hypot(*np.mgrid[-8:9, -8:9]) - 5
    >>> figure = panels({"a circle": (Frame(phi, "image"), {"start": phi})})
    """
    first = next(iter(shown.values()))[0]
    figure, axes = style.image_grid(first, len(shown), -(-len(shown) // rows), tallest=2.9)
    lines = max(title.count("\n") for title in shown)
    figure.set_figheight(figure.get_figheight() + 0.3 + 0.17 * rows * lines)  # for the legend and long titles
    for ax, (title, (frame, levels)) in zip(axes, shown.items(), strict=True):
        style.show_frame(ax, frame, title=title, colorbar=False)
        show_levels(ax, frame, levels)
        if all(other.shape == first.shape for other, _ in shown.values()):
            ax.label_outer()
    style.legend(figure)
    return figure


def show_signed(ax: Axes, values: np.ndarray, label: str, *, title: str = "", limit: float = 0) -> None:
    """Draw a signed function of the pixel, blue where negative, with its zero level in black."""
    limit = limit or np.abs(values).max()
    image = style.show_map(
        ax, values, Frame(values, "image"), title=title, cmap="RdBu_r", clim=(-limit, limit)
    )
    ax.contour(values, [0], colors="black", linewidths=1)
    style.add_colorbar(ax, image, label)


def partition(phi: np.ndarray) -> Figure:
    """A level-set function, in pixels, beside the two regions that it stands for.

    >>> figure = partition(np.hypot(*np.mgrid[-8:9, -8:9]) - 5)
    """
    figure, (left, right) = style.subplots(1, 2, height=3.2)
    show_signed(left, phi, "φ (px)", title="(a) the function")
    regions = Frame(phi >= 0, "image")
    style.show_frame(right, regions, title="(b) inside (black), outside and Γ", colorbar=False)
    show_levels(right, regions, {"Γ": phi})
    return figure


def neighbourhoods(image: np.ndarray, phi: np.ndarray, disc: np.ndarray) -> Figure:
    """The inside (orange) and outside (blue) that a global energy uses, and those within one `disc`."""
    figure, axes = style.subplots(1, 2, height=3.4)
    frame, tints = Frame(image, "image"), ListedColormap([style.BLUE, style.ORANGE])
    for ax, title, used in zip(
        axes, ("(a) global", "(b) localized"), (np.ones_like(disc), disc), strict=True
    ):
        style.show_frame(ax, frame, title=f"{title}: inside orange, outside blue", colorbar=False)
        show_levels(ax, frame, {"Γ": phi})
        ax.imshow(np.ma.masked_array(phi < 0, ~used), cmap=tints, alpha=0.45, vmin=0, vmax=1)
    return figure


def heart_and_level_set(
    frame: Frame, walls: Mapping[str, object], points: np.ndarray, phi: np.ndarray
) -> Figure:
    """An echo with its clicks, and the one function whose zero level is both borders."""
    figure, (left, right) = style.subplots(1, 2, height=4.4, width=7.5)
    hearts.show_heart(left, frame)
    hearts.show_walls(left, frame, walls, points)
    hearts.show_key(left)
    left.set_title("six clicks and their start")
    show_signed(right, phi, "φ (px), clipped", title="the start as a level set", limit=20)
    return figure


def map_and_slice(maps: Mapping[str, np.ndarray], row: int) -> Figure:
    """The first of some signed functions as an image, and a slice through each on an axis of its own."""
    figure, axes = style.subplots(1, len(maps) + 1, height=2.7)
    first = next(iter(maps))
    show_signed(axes[0], maps[first], "", title=first)
    axes[0].axhline(row, color=style.GREY, lw=1, ls="--")
    for ax, (name, values) in zip(axes[1:], maps.items(), strict=True):
        ax.axhline(0, color=style.GREY, lw=1)
        ax.plot(values[row])
        ax.set(xlabel="column (px)", title=f"{name}, row {row}")
    return figure


def annular_fits(cases: Mapping[str, tuple[np.ndarray, Sequence[Annulus], Sequence[Annulus]]]) -> Figure:
    """For each case, from its title to (points, starts, fits): a panel of the starts and one of the fits."""
    figure, axes = style.subplots(1, 2 * len(cases), height=2.4, sharex=True, sharey=True)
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
    steps = pd.DataFrame(
        {name: pd.Series(each, np.arange(len(each)) + 1) for name, each in histories.items()}
    )
    style.show_curves(
        right, steps, xlabel="step of the registration", ylabel="root mean square of Ψ (px)", xscale="log"
    )
    right.legend()
    return figure


def curves(*tables: tuple[pd.DataFrame, str]) -> Figure:
    """A panel for each (table, y label): a line for each column, against the index."""
    return style.curves(*((table, {"ylabel": label}) for table, label in tables))


def show_evolution(
    axes: np.ndarray, frame: Frame, found: Evolution, share: float, reference: np.ndarray
) -> None:
    """The contour after a `share` of its run, over the picture of `frame`, and its speed beside that.

    `found` has kept its snapshots, and `reference` is the true mask.
    """
    left, right = axes
    cycle = round(share * len(found.history))
    phi = found.snapshots[cycle]
    dice = 2 * (reference & (phi < 0)).sum() / (reference.sum() + (phi < 0).sum())
    show_levels(left, frame, {"reference": 0.5 - reference, "start": found.snapshots[0], "level-set": phi})
    left.set_title(f"step {cycle * CYCLE}: Dice {dice:.3f}")
    right.plot(CYCLE * np.arange(1, len(found.history) + 1), found.history, color=style.BLACK)
    right.axvline(cycle * CYCLE, color=style.GREY, lw=1)
    # Round limits change seldom, so that runs can be compared by eye.
    steps = 100 * (CYCLE * len(found.history) // 100 + 1)
    speed = 0.2 * (max(found.history, default=0) // 0.2 + 1)
    right.set(xlabel="step", ylabel="mean speed (px a step)", xlim=(0, steps), ylim=(0, speed))
    right.set_title("converged" if found.converged else "not converged")
    right.legend(*left.get_legend_handles_labels(), loc="upper right")


def _outline(ax: Axes, contours: Sequence[np.ndarray] | np.ndarray, color: str, width: float) -> None:
    for contour in contours:
        ax.fill(*contour.T[::-1], fill=False, edgecolor=color, lw=width)
