"""Pictures of tasks, and curves of observer performance (notebooks 09 and 10)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import fft

from uslab import imaging
from uslab.frame import Frame
from uslab.observers import Task, Trials
from uslab.observers.tasks import SPACING, TASK_NAMES
from uslab.plots import style

LABELS = {
    "ideal": "ideal, on RF",
    "bmode": "B",
    "wiener": "WFB",
    "iwf": "IWFB, oracle",
    "iwf-segmented": "IWFB, segmented",
}
_LINES: dict[str, dict[str, Any]] = {
    "ideal": {"linewidth": 2.5},
    "bmode": {"marker": "o"},
    "wiener": {"marker": "s"},
    "iwf": {"marker": "^", "linestyle": "--"},
    "B": {"marker": "o", "linestyle": ":", "color": style.COLORS["bmode"]},
    "WFB, right assumptions": {"marker": "s", "linestyle": "--", "color": style.COLORS["wiener"]},
    "WFB, wrong assumptions": {"marker": "v", "color": style.PINK},
}
_D_A = "detectability $d_A$"


def variance_maps(tasks: Mapping[int, Task]) -> Figure:
    """Nguyen Figure 2.8: the malignant map, the benign map and their difference, for each numbered task.

    >>> from uslab.observers import thesis_task
    >>> figure = variance_maps({number: thesis_task(number, scale=0.3) for number in (2, 4)})
    """
    figure, axes = style.subplots(3, len(tasks), height=1.85)
    malignant = [(_title(number, "\n"), _grid(1 + task.malignant)) for number, task in tasks.items()]
    benign = [("", _grid(1 + task.benign)) for task in tasks.values()]
    changes = [("", _grid(task.difference / np.abs(task.difference).max())) for task in tasks.values()]
    style.show_maps(axes[0], malignant, "malignant, 1 + S₂", clim=(0, 1))
    style.show_maps(axes[1], benign, "benign, 1 + S₁", clim=(0, 1))
    style.show_maps(axes[2], changes, "S₂ − S₁, scaled", cmap="RdBu_r", clim=(-1, 1))
    return figure


def envelopes(images: Mapping[str, np.ndarray]) -> Figure:
    """A column for each titled (benign, malignant) pair of envelopes, in dB about the pair's median.

    >>> figure = envelopes({"B": np.random.default_rng(0).rayleigh(size=(2, 160, 16))})
    """
    figure, axes = style.image_grid(_grid(next(iter(images.values()))), 2 * len(images), len(images))
    figure.set_figheight(figure.get_figheight() + 0.15)  # for titles of two lines
    show_envelopes(axes, images)
    return figure


def show_envelopes(axes: Iterable[Axes], images: Mapping[str, np.ndarray]) -> None:
    """The panels of `envelopes`, row by row."""
    benign, malignant = [], []
    for name, pair in images.items():
        median = np.median(pair)
        benign.append((f"{name}\nbenign", _grid(pair[0], "envelope"), median))
        malignant.append(("malignant", _grid(pair[1], "envelope"), median))
    show_levels(axes, benign + malignant)


def show_levels(axes: Iterable[Axes], panels: Iterable[tuple[str, Frame, float]]) -> None:
    """Each (title, envelope, median) in dB about that median, on the one scale of the observers' images."""
    levels = [(title, imaging.bmode(frame, reference=median or None)) for title, frame, median in panels]
    style.show_maps(axes, levels, "dB re median", clim=(-30, 20))


def segmentation(envelope: np.ndarray, found: np.ndarray, truth: np.ndarray) -> Figure:
    """Nguyen Figure 3.1: a WFB envelope, the mask of the lesion `found` in it, and where that is wrong."""
    figure, axes = style.subplots(1, 3, height=2.9)
    grid = _grid(envelope, "envelope")
    show_levels(axes[:1], [("WFB image", grid, np.median(envelope))])
    style.show_map(axes[1], ~found, grid, title="(a) segmented lesion", cmap="gray")
    errors, title = found.astype(int) - truth, "(b) added (red), missed (blue)"
    style.show_map(axes[2], errors, grid, title=title, cmap="RdBu_r", clim=(-1.3, 1.3))
    for ax in axes:
        ax.label_outer()
    return figure


def performance_curves(curves: pd.DataFrame, segmented: pd.DataFrame) -> Figure:
    """Nguyen Figure 4.3, from d_A by (task, contrast in mm²), and the segmented IWF's point in each task."""
    figure, axes = style.subplots(2, 3, height=3.0)
    for ax, (number, table) in zip(axes.flat, curves.groupby(level=0), strict=False):
        _show_observers(ax, table.droplevel(0))
        point = segmented.loc[number]
        contrast, color = point["contrast"], style.COLORS["iwf-segmented"]
        ax.plot([contrast, contrast], [point["low"], point["high"]], "_-", color=color)
        ax.plot(contrast, point["d_A"], "D", color=color, label=LABELS["iwf-segmented"])
        ax.set(title=_title(number), xlabel="object contrast C (mm²)", ylabel=_D_A, xlim=(0, None))
        if (table.max(axis=1) > 12 * table.min(axis=1)).all():
            ax.set(yscale="log", ylabel=f"{_D_A}, log scale")
        else:
            ax.set_ylim(0)
    axes[1, 2].axis("off")
    axes[1, 2].legend(*axes[0, 0].get_legend_handles_labels(), loc="center")
    return figure


def efficiencies(percent: pd.DataFrame, published: Mapping[tuple[int, str], float]) -> Figure:
    """Nguyen Figure 4.6(b): per cent efficiency by task and image, with the values that the text quotes."""
    figure, ax = style.subplots(height=3.4, width=7.5)
    offsets = dict(zip(percent, np.linspace(-0.3, 0.3, percent.shape[1]), strict=True))
    for name, offset in offsets.items():
        ax.bar(percent.index + offset, percent[name], 0.19, color=style.COLORS[name], label=LABELS[name])
    positions = [number + offsets[name] for number, name in published]
    ax.plot(positions, list(published.values()), "k*", markersize=12, markeredgecolor="w", label="published")
    ax.set(xlabel="task", ylabel="efficiency (%)", yscale="log", xticks=percent.index)
    style.legend(figure)
    return figure


def darkness(percent: pd.DataFrame, published: Mapping[tuple[int, str], float]) -> Figure:
    """Efficiency by (task, variance in the benign lesion), with the published values as dotted lines."""
    figure, axes = style.subplots(1, percent.index.levshape[0], sharey=True)
    for ax, (number, table) in zip(axes, percent.groupby(level=0), strict=True):
        _show_observers(ax, table.droplevel(0).dropna(axis=1).rename(index="{:g}".format))
        for (task, name), value in published.items():
            if task == number:
                image = LABELS[name].removesuffix(", oracle")  # The published IWF had a segmented map.
                ax.axhline(value, color=style.COLORS[name], linestyle=":", label=f"{image}, published")
        ax.set(title=_title(number), xlabel="variance in the benign lesion, 1 + S₁", yscale="log")
        ax.legend()
    axes[0].set_ylabel("efficiency (%)")
    return figure


def scores_and_roc(trials: Mapping[str, Trials]) -> Figure:
    """Each observer's statistic under both hypotheses, and the ROC curves."""
    figure, axes = style.subplots(1, len(trials) + 1)
    for ax, (name, each) in zip(axes, trials.items(), strict=False):
        bins = np.histogram_bin_edges(np.r_[each.benign, each.malignant], 30)
        for truth, color in (("benign", style.GREY), ("malignant", style.PINK)):
            ax.hist(getattr(each, truth), bins, histtype="stepfilled", color=color, alpha=0.6, label=truth)
        ax.set(title=LABELS[name], xlabel="statistic λ", ylabel="frames")
        ax.locator_params(axis="x", nbins=4, min_n_ticks=2)
        ax.margins(y=0.25)  # room for the legend
        axes[-1].plot(*each.roc(), color=style.COLORS[name], label=LABELS[name])
    axes[-1].plot([0, 1], [0, 1], ":", color=style.GREY)
    axes[-1].set(title="ROC", xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    for ax in axes[[0, -1]]:
        ax.legend()
    return figure


def series_convergence(series: pd.DataFrame) -> Figure:
    """A panel for each column of a table of percentages by (task, terms)."""
    figure, axes = style.subplots(1, series.shape[1], sharey=True)
    for ax, name in zip(axes, series, strict=True):
        for number, values in series[name].groupby(level=0):
            # Tasks 2 and 4 converge alike, so one would hide the other.
            ax.semilogy(values.droplevel(0), "--" if number == 4 else "-", label=_title(number))
        ax.set(title=name, xlabel="terms", ylim=(1e-3, 200))
    axes[0].set_ylabel("per cent")
    style.legend(figure)
    return figure


def omega_response(omega: np.ndarray) -> Figure:
    """Nguyen Figure 4.4: Ω on the full frequency grid, and its slices through the peak."""
    figure, axes = style.subplots(1, 3)
    show_omega(axes[0], omega, "(a) in two dimensions")
    axial, lateral = _frequencies(omega.shape)
    peak = omega[: len(omega) // 2, 0].argmax()
    axes[1].plot(axial, fft.fftshift(omega[:, 0]))
    axes[1].set(title="(b) axial slice", xlabel="axial (cycles/mm)", ylim=(-0.02, 1.05))
    axes[2].plot(lateral, fft.fftshift(omega[peak]), label="in the pulse's band")
    axes[2].plot(lateral, fft.fftshift(omega[0]), label="at zero axial frequency")
    axes[2].set(title="(c) lateral slices", xlabel="lateral (cycles/mm)", ylim=(-0.02, 1.05))
    axes[2].legend(fontsize=8, loc="center", bbox_to_anchor=(0.5, 0.18))
    return figure


def task_spectra(tasks: Mapping[int, Task]) -> Figure:
    """Nguyen Figure 4.5: the spectra of S1, S2 and their difference along the axial frequency axis."""
    figure, axes = style.subplots(1, len(tasks), sharey=True)
    for ax, (number, task) in zip(axes, tasks.items(), strict=True):
        frequency = fft.rfftfreq(task.shape[0], SPACING[0] * 1e3)
        spectra = fft.rfft([task.benign, task.malignant, task.difference], axis=1)
        powers = np.sum(np.abs(spectra) ** 2, axis=2)
        # The first is wide, because the second often lies on top of it.
        for label, power, width in zip(("S₁", "S₂", "S₂ − S₁"), powers, (3, 1, 1), strict=True):
            ax.plot(frequency, 10 * np.log10(power / powers[0].max() + 1e-12), linewidth=width, label=label)
        ax.set(title=_title(number, "\n"), xlabel="axial (cycles/mm)", xlim=(0, 12), ylim=(-100, 3))
    axes[0].set_ylabel("power (dB)")
    axes[0].legend(loc="lower left")
    return figure


def design_curves(curves: pd.DataFrame) -> Figure:
    """d_A by (setting, value), a panel for each setting."""
    figure, axes = style.subplots(1, curves.index.levshape[0], sharey=True)
    for ax, (setting, table) in zip(axes, curves.groupby(level=0, sort=False), strict=True):
        _show_observers(ax, table.droplevel(0))
        ax.set_xlabel(setting)
    axes[0].set(ylabel=_D_A, ylim=(0, None))
    style.legend(figure)
    return figure


def show_scores(ax: Axes, scores: Mapping[str, float], title: str) -> None:
    """A bar for each observer's d_A, on a scale that holds every task: linear to 2, then logarithmic."""
    places = np.arange(len(scores))
    ax.vlines(places, 0, list(scores.values()), colors=[style.COLORS[name] for name in scores], linewidth=26)
    for place, score in enumerate(scores.values()):
        ax.text(place, min(score, 70), f"{score:.2f}", ha="center", va="bottom", fontsize=9)
    ax.set_title(title)
    if ax.get_yscale() == "linear":  # a widget's first drawing
        ax.set_yscale("symlog", linthresh=2)
        ax.set_xticks(places, [LABELS[name].replace(", ", ",\n") for name in scores], fontsize=8)
        ax.set_yticks([0, 1, 2, 5, 10, 20, 50], ["0", "1", "2", "5", "10", "20", "50"])
        ax.set(ylabel=_D_A, xlim=(-0.6, len(scores) - 0.4), ylim=(0, 100))


def show_omega(ax: Axes, omega: np.ndarray, title: str) -> None:
    """The filter Ω, given on the unshifted frequencies of the thesis's grid."""
    axial, lateral = _frequencies(omega.shape)
    extent = (lateral[0], lateral[-1], axial[0], axial[-1])
    image = ax.imshow(fft.fftshift(omega), extent=extent, origin="lower", aspect="auto", vmin=0, vmax=1)
    ax.set(title=title, xlabel="lateral (cycles/mm)", ylabel="axial (cycles/mm)")
    style.add_colorbar(ax, image, "Ω")


def _show_observers(ax: Axes, table: pd.DataFrame) -> None:
    for name in table:
        look = {"color": style.COLORS.get(name), **_LINES.get(name, {})}
        ax.plot(table[name], label=LABELS.get(name, name), markersize=4, **look)


def _frequencies(shape: tuple[int, ...]) -> list[np.ndarray]:
    return [fft.fftshift(fft.fftfreq(n, step * 1e3)) for n, step in zip(shape, SPACING, strict=True)]


def _grid(values: np.ndarray, kind: str = "image") -> Frame:
    return Frame(values, kind, SPACING)


def _title(number: int, separator: str = ": ") -> str:
    return f"Task {number}{separator}{TASK_NAMES[number]}"
