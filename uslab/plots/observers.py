"""Pictures of tasks, and curves of observer performance (notebooks 09 and 10)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import fft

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
_MARKS: dict[str, dict[str, Any]] = {
    "ideal": {"linewidth": 2.5},
    "bmode": {"marker": "o"},
    "wiener": {"marker": "s"},
    "iwf": {"marker": "^", "linestyle": "--"},
}
_D_A = "detectability $d_A$"


def variance_maps(tasks: Mapping[int, Task]) -> Figure:
    """Nguyen Figure 2.8: the malignant map, the benign map and their difference, for each task."""
    figure, axes = style.subplots(3, len(tasks), height=1.9, sharex=True, sharey=True)
    for column, (number, task) in zip(axes.T, tasks.items(), strict=True):
        _show(column[0], 1 + task.malignant, _title(number, "\n"), cmap="gray", vmin=0, vmax=1)
        variance = _show(column[1], 1 + task.benign, cmap="gray", vmin=0, vmax=1)
        change = _show(
            column[2], task.difference / np.abs(task.difference).max(), cmap="RdBu_r", clim=(-1, 1)
        )
    rows = [(variance, "malignant $1+S_2$"), (variance, "benign $1+S_1$"), (change, "$S_2-S_1$, scaled")]
    for ax, (image, label) in zip(axes[:, -1], rows, strict=True):
        style.add_colorbar(ax, image, label)
    return _outer_labels(figure)


def envelopes(images: Mapping[str, np.ndarray], *, height: float = 2.2) -> Figure:
    """A column for each named (benign, malignant) pair of envelopes, in dB about the pair's median."""
    figure, axes = style.subplots(2, len(images), height=height, sharex=True, sharey=True)
    _draw_envelopes(axes, images)
    return figure


def segmentation(envelope: np.ndarray, found: np.ndarray, truth: np.ndarray) -> Figure:
    """Nguyen Figure 3.1: a WFB image, the lesion `found` in it, and where that is wrong."""
    figure, axes = style.subplots(1, 3, height=3.1, sharey=True)
    style.add_colorbar(axes[0], _show_decibels(axes[0], envelope, np.median(envelope), "WFB image"), "dB")
    _show(axes[1], ~found, "(a) segmented lesion", cmap="gray")
    _show(axes[2], found.astype(int) - truth, "(b) added (red), missed (blue)", cmap="RdBu_r", clim=(-1, 1))
    return _outer_labels(figure)


def performance_curves(curves: pd.DataFrame, segmented: pd.DataFrame) -> Figure:
    """Nguyen Figure 4.3, from d_A by (task, contrast in mm²), and the segmented IWF's point in each task."""
    figure, axes = style.subplots(2, 3, height=3.0)
    for ax, (number, table) in zip(axes.flat, curves.groupby(level=0), strict=False):
        _draw_observers(ax, table.droplevel(0))
        point = segmented.loc[number]
        ax.errorbar(
            point["contrast"],
            point["d_A"],
            [[max(point["d_A"] - point["low"], 0)], [point["high"] - point["d_A"]]],
            fmt="D",
            capsize=3,
            color=style.COLORS["iwf-segmented"],
            label=LABELS["iwf-segmented"],
            zorder=3,
        )
        ax.set(title=_title(number), xlabel="object contrast $C$ (mm²)", ylabel=_D_A, xlim=(0, None))
        ax.locator_params(axis="x", nbins=4)
        if (table.max(axis=1) > 12 * table.min(axis=1)).all():
            ax.set(yscale="log", ylabel=f"{_D_A}, log scale")
        else:
            ax.set_ylim(0)
    axes[1, 2].axis("off")
    axes[1, 2].legend(*axes[0, 0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure


def efficiencies(percent: pd.DataFrame, published: Mapping[tuple[int, str], float]) -> Figure:
    """Nguyen Figure 4.6(b): efficiency by task and image, with the values that the text quotes."""
    figure, ax = style.subplots(height=3.4)
    offsets = dict(zip(percent, np.linspace(-0.3, 0.3, percent.shape[1]), strict=True))
    for name, offset in offsets.items():
        ax.bar(percent.index + offset, percent[name], 0.19, color=style.COLORS[name], label=LABELS[name])
    positions = [number + offsets[name] for number, name in published]
    ax.plot(positions, list(published.values()), "k*", markersize=10, label="published")
    ax.set(xlabel="task", ylabel="efficiency (%)", yscale="log", xticks=percent.index)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def darkness(percent: pd.DataFrame, published: Mapping[tuple[int, str], float]) -> Figure:
    """Efficiency by (task, variance in the benign lesion), with the published values as dotted lines."""
    figure, axes = style.subplots(1, percent.index.levshape[0], sharey=True)
    for ax, (number, table) in zip(axes, percent.groupby(level=0), strict=True):
        _draw_observers(ax, table.droplevel(0).dropna(axis=1).rename(index="{:g}".format))
        for (task, name), value in published.items():
            if task == number:
                image = LABELS[name].removesuffix(", oracle")  # The published IWF had a segmented map.
                ax.axhline(value, color=style.COLORS[name], linestyle=":", label=f"{image}, published")
        ax.set(title=_title(number), xlabel="variance in the benign lesion, $1+S_1$", yscale="log")
        ax.legend(frameon=False, fontsize="small")
    axes[0].set_ylabel("efficiency (%)")
    return figure


def scores_and_roc(trials: Mapping[str, Trials]) -> Figure:
    """Each observer's statistic under both hypotheses, and the ROC curves."""
    figure, axes = style.subplots(1, len(trials) + 1)
    for ax, (name, each) in zip(axes, trials.items(), strict=False):
        bins = np.histogram_bin_edges(np.r_[each.benign, each.malignant], 30)
        ax.hist(each.benign, bins, color=style.GREY, alpha=0.6, label="benign")
        ax.hist(each.malignant, bins, color=style.PINK, alpha=0.6, label="malignant")
        ax.set(title=LABELS[name], xlabel="statistic $λ$", ylabel="frames")
        ax.locator_params(axis="x", nbins=4)
        ax.margins(y=0.25)  # room for the legend
        axes[-1].plot(*each.roc(), color=style.COLORS[name], label=LABELS[name])
    axes[-1].plot([0, 1], [0, 1], ":", color=style.GREY)
    axes[-1].set(title="ROC", xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    for ax in axes[[0, -1]]:
        ax.legend(frameon=False, fontsize="small")
    return figure


def series_convergence(series: pd.DataFrame) -> Figure:
    """A panel for each column of a table of percentages by (task, terms)."""
    figure, axes = style.subplots(1, series.shape[1], sharey=True)
    for ax, name in zip(axes, series, strict=True):
        for number, values in series[name].groupby(level=0):
            ax.semilogy(values.droplevel(0), label=_title(number))
        ax.set(title=name, xlabel="terms", ylim=(1e-3, 200))
    axes[0].set_ylabel("per cent")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def omega_response(omega: np.ndarray) -> Figure:
    """Nguyen Figure 4.4: Ω on the full frequency grid, and its slices through the peak."""
    figure, axes = style.subplots(1, 3)
    _draw_omega(axes[0], omega, "(a) in two dimensions")
    axial, lateral = _frequencies(omega.shape)
    centred, peak = fft.fftshift(omega), omega[: len(omega) // 2, 0].argmax()
    axes[1].plot(axial, fft.fftshift(omega[:, 0]))
    axes[1].set(title="(b) axial slice", xlabel="axial (cycles/mm)", ylim=(0, 1.05))
    axes[2].plot(lateral, fft.fftshift(omega[peak]), label="in the pulse's band")
    axes[2].plot(lateral, centred[len(omega) // 2], label="at zero axial frequency")
    axes[2].set(title="(c) lateral slices", xlabel="lateral (cycles/mm)", ylim=(-0.02, 1.05))
    axes[2].legend(frameon=False, fontsize="small", loc="center")
    return figure


def task_spectra(tasks: Mapping[int, Task]) -> Figure:
    """Nguyen Figure 4.5: the spectra of S1, S2 and their difference along the axial frequency axis."""
    figure, axes = style.subplots(1, len(tasks), sharey=True)
    for ax, (number, task) in zip(axes, tasks.items(), strict=True):
        frequency = fft.rfftfreq(task.shape[0], SPACING[0] * 1e3)
        for label, values in {
            "$S_1$": task.benign,
            "$S_2$": task.malignant,
            "$S_2-S_1$": task.difference,
        }.items():
            power = np.sum(np.abs(fft.rfft(values, axis=0)) ** 2, axis=1)
            if label == "$S_1$":
                reference = power.max()
            ax.plot(frequency, 10 * np.log10(power / reference + 1e-12), linewidth=1, label=label)
        ax.set(title=_title(number, "\n"), xlabel="axial (cycles/mm)", xlim=(0, 12), ylim=(-100, 3))
    axes[0].set_ylabel("power (dB)")
    axes[0].legend(frameon=False, fontsize="small", loc="lower left")
    return figure


def design_curves(curves: pd.DataFrame) -> Figure:
    """d_A by (setting, value), a panel for each setting."""
    figure, axes = style.subplots(1, curves.index.levshape[0], sharey=True)
    for ax, (setting, table) in zip(axes, curves.groupby(level=0, sort=False), strict=True):
        _draw_observers(ax, table.droplevel(0))
        ax.set_xlabel(setting)
    axes[0].set(ylabel=_D_A, ylim=(0, None))
    axes[-1].legend(frameon=False)
    return figure


def images_and_scores(images: Mapping[str, np.ndarray], scores: pd.Series, title: str) -> Figure:
    """Pairs of envelopes, as in `envelopes`, beside the observers' d_A."""
    figure = Figure(figsize=(9.0, 4.2), layout="constrained")
    layout = figure.add_gridspec(1, 2, width_ratios=(3, 1))
    left, right = map(figure.add_subfigure, (layout[0], layout[1]))
    _draw_envelopes(left.subplots(2, len(images), sharex=True, sharey=True), images)
    _draw_scores(right.subplots(), scores, title)
    return figure


def omega_and_scores(omega: np.ndarray, scores: pd.Series, title: str) -> Figure:
    """What a system passes, beside the observers' d_A."""
    figure, axes = style.subplots(1, 2, height=3.4)
    _draw_omega(axes[0], omega, "frequencies above the noise")
    _draw_scores(axes[1], scores, title)
    return figure


def _draw_envelopes(axes: np.ndarray, images: Mapping[str, np.ndarray]) -> None:
    for column, (name, pair) in zip(axes.T, images.items(), strict=True):
        for ax, envelope, truth in zip(column, pair, ("benign", "malignant"), strict=True):
            image = _show_decibels(
                ax, envelope, np.median(pair), f"{name}\n{truth}" if ax is column[0] else truth
            )
            ax.label_outer()
    for ax in axes[:, -1]:
        style.add_colorbar(ax, image, "dB")


def _draw_observers(ax: Axes, table: pd.DataFrame) -> None:
    for name in table:
        ax.plot(table[name], color=style.COLORS[name], label=LABELS[name], markersize=4, **_MARKS[name])


def _draw_scores(ax: Axes, scores: pd.Series, title: str) -> None:
    bars = ax.bar(
        [LABELS[n].replace(", ", ",\n") for n in scores.index],
        scores,
        color=[style.COLORS[n] for n in scores.index],
    )
    ax.bar_label(bars, fmt="%.2f", fontsize="small")
    ax.set(title=title, ylabel=_D_A)
    ax.tick_params(axis="x", labelsize="small")
    ax.margins(y=0.1)


def _draw_omega(ax: Axes, omega: np.ndarray, title: str) -> None:
    axial, lateral = _frequencies(omega.shape)
    image = ax.pcolormesh(lateral, axial, fft.fftshift(omega), vmin=0, vmax=1, rasterized=True)
    ax.set(title=title, xlabel="lateral (cycles/mm)", ylabel="axial (cycles/mm)")
    style.add_colorbar(ax, image, "Ω")


def _frequencies(shape: tuple[int, ...]) -> list[np.ndarray]:
    return [fft.fftshift(fft.fftfreq(n, step * 1e3)) for n, step in zip(shape, SPACING, strict=True)]


def _show(ax: Axes, values: np.ndarray, title: str = "", **options: Any) -> Any:
    image = style.show_map(ax, values, Frame(values, "image", SPACING), title=title, **options)
    ax.title.set_fontsize("medium")
    return image


def _show_decibels(ax: Axes, envelope: np.ndarray, reference: Any, title: str) -> Any:
    return _show(ax, 20 * np.log10(envelope / reference + 1e-6), title, cmap="gray", vmin=-40, vmax=15)


def _outer_labels(figure: Figure) -> Figure:
    for ax in figure.axes:
        ax.label_outer()
    return figure


def _title(number: int, separator: str = ": ") -> str:
    return f"Task {number}{separator}{TASK_NAMES[number]}"
