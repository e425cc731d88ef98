"""Figures for the phantom study and its controls."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uslab.classification import Errors, run_trial
from uslab.frame import Frame
from uslab.phantoms.particles import CONCENTRATIONS
from uslab.plots import style

NAMES = {"original": "Original", "wiener": "Wiener", "laplace": "Laplace", "ggd-em": "GGD", "sound": "Sound"}
PERCENT = [f"{100 * share:g} %" for share in CONCENTRATIONS]
_COLORS = style.COLORS | {"sound": style.GREEN}
_MARKERS = "o^sDvPX"


def frames(titled: Mapping[str, Frame], *, lines: int = 29) -> Figure:
    """The first `lines` of a few frames side by side, each in dB below its own peak."""
    figure, axes = style.subplots(1, len(titled), height=6.2 / len(titled) + 0.9, sharey=True)
    for ax, (title, frame) in zip(axes, titled.items(), strict=True):
        part = frame.replace(data=frame.data[:, :lines])
        style.show_frame(ax, part, title=title, dynamic_range=40, colorbar=ax is axes[-1])
        ax.label_outer()
    return figure


def errors_by_task(measured: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Error against the number of classes; both tables have a row a task and a column a method."""
    figure, axes = style.subplots(1, 2, sharey=True)
    for ax, table, title in zip(
        axes, (published, measured), ("Published", "Simulated phantoms"), strict=True
    ):
        for marker, column in zip(_MARKERS, table, strict=False):
            ax.plot(table[column], marker=marker, color=_COLORS[column], label=NAMES[column])
        ax.set(title=title, xlabel="number of classes")
    axes[0].set(ylabel="classification error", ylim=(0, None))
    axes[0].legend(frameon=False)
    return figure


def plane(ax: Axes, features: np.ndarray, classes: Sequence[int], folds: np.ndarray, title: str) -> float:
    """Draw one trial's test regions in the LDA plane, with the SVM's borders, and return its error."""
    chosen, tested = features[list(classes)], folds[list(classes)] < 0
    classifier, wrong = run_trial(chosen, folds[list(classes)])
    clouds = [classifier.lda.transform(rows[mask]) for rows, mask in zip(chosen, tested, strict=True)]
    flat = clouds[0].shape[1] == 1
    for place, cloud in zip(classes, clouds, strict=True):
        height = np.arange(1, len(cloud) + 1) if flat else cloud[:, 1]
        ax.plot(
            cloud[:, 0], height, _MARKERS[place], color=style.PALETTE[place], ms=3.5, label=PERCENT[place]
        )
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), 160), np.linspace(*ax.get_ylim(), 2 if flat else 80))
    grid = np.column_stack([x.ravel(), y.ravel()])[:, : clouds[0].shape[1]]
    predicted = classifier.svm.predict(grid).reshape(x.shape)
    for label in np.unique(predicted)[1:]:
        ax.contour(x, y, predicted == label, [0.5], colors="black", linewidths=0.7)
    error = float(wrong[tested].mean())
    ax.set(title=f"{title}: error {error:.2f}", xlabel="first discriminant")
    ax.set_ylabel("test region" if flat else "second discriminant")
    return error


def planes(
    features: Mapping[str, np.ndarray], tasks: Sequence[Sequence[int]], folds: np.ndarray
) -> tuple[Figure, pd.DataFrame]:
    """Alessandrini Figure 5.6: a row for each task and a column for each set of `features`; and errors."""
    height = 3.4 if len(tasks) == 1 else 2.4
    figure, axes = style.subplots(len(tasks), len(features), height=height, squeeze=False)
    errors = {}
    for row, classes in zip(axes, tasks, strict=True):
        errors[len(classes)] = {
            name: plane(ax, values, classes, folds, NAMES[name])
            for ax, (name, values) in zip(row, features.items(), strict=True)
        }
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=1.5)
    return figure, pd.DataFrame(errors).T.rename_axis("classes")


def shape_histograms(shapes: Mapping[str, np.ndarray], classes: Sequence[int]) -> Figure:
    """Alessandrini Figure 5.7: for each method, histograms of the (class, region) GGD shapes."""
    figure, axes = style.subplots(2, 2, height=2.3)
    for ax, (name, values) in zip(axes.flat, shapes.items(), strict=True):
        edges = np.histogram_bin_edges(values[list(classes)], min(30, values.shape[1]))
        for place in classes:
            counts, color = np.histogram(values[place], edges)[0], style.PALETTE[place]
            ax.stairs(counts, edges, color=color, linewidth=1.5, label=PERCENT[place])
        ax.set(title=NAMES[name], xlabel="GGD shape ξ of the RF", ylabel="regions")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def shape_boxes(shapes: np.ndarray) -> Figure:
    """Alessandrini Figure 5.8: quartiles and the 5th and 95th percentiles of the (class, region) shapes."""
    figure, ax = style.subplots()
    ax.boxplot(
        shapes.T, whis=(5, 95), tick_labels=PERCENT, showfliers=False, medianprops={"color": style.RED}
    )
    ax.set(xlabel="concentration", ylabel="GGD shape ξ of the RF")
    return figure


def controls(errors: Mapping[str, Mapping[str, Errors]], chance: float) -> Figure:
    """A group of errors with their intervals for each condition, against the `chance` level."""
    figure, ax = style.subplots(height=0.55 * len(errors) + 1)
    for marker, (offset, name) in zip(_MARKERS, enumerate(NAMES), strict=False):
        found = [(row, each[name]) for row, each in enumerate(errors.values()) if name in each]
        if found:
            rows, means, lows, highs = np.array([(row, e.mean, *e.interval) for row, e in found]).T
            bars, height = (means - lows, highs - means), rows + 0.14 * (offset - 2)
            ax.errorbar(means, height, xerr=bars, fmt=marker, ms=4, color=_COLORS[name], label=NAMES[name])
    ax.axvline(chance, color=style.GREY, linestyle="--", label="chance")
    ax.set_yticks(range(len(errors)), list(errors))
    ax.set(xlim=(0, 1), ylim=(len(errors) - 0.5, -0.5), xlabel="seven-class error, with 95 % interval")
    figure.legend(loc="outside upper center", ncols=6, frameon=False, columnspacing=0.8, handletextpad=0.2)
    return figure


def shape_histories(histories: Mapping[str, Mapping[float, np.ndarray]]) -> Figure:
    """A panel for each reading of Table 5.1: its shape at every iteration, for each true shape."""
    figure, axes = style.subplots(1, len(histories), sharey=True)
    for ax, (reading, curves) in zip(axes, histories.items(), strict=True):
        for color, (truth, shapes) in zip(style.PALETTE, curves.items(), strict=False):
            ax.semilogy(np.arange(1, len(shapes) + 1), shapes, color=color, label=f"true ξ = {truth:g}")
            ax.axhline(truth, color=color, linestyle=":")
        ax.set(title=f"scale {reading}", xlabel="iteration")
        ax.set_yticks([0.1, 0.2, 0.5, 1, 2, 4], ["0.1", "0.2", "0.5", "1", "2", "4"])
    axes[0].set_ylabel("estimated shape ξ")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def shape_by_class(shapes: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """A panel for each method: median and quartiles of the (class, region) shapes, in each condition."""
    figure, axes = style.subplots(1, len(shapes))
    for ax, (name, conditions) in zip(axes, shapes.items(), strict=True):
        for marker, (condition, values) in zip(_MARKERS, conditions.items(), strict=False):
            low, median, high = np.percentile(values, [25, 50, 75], axis=1)
            ax.plot(median, marker=marker, ms=4, label=condition)
            ax.fill_between(range(len(median)), low, high, alpha=0.15)
        ax.set_xticks(range(len(PERCENT)), [label[:-2] for label in PERCENT], rotation=90)
        ax.set(title=NAMES[name], xlabel="class (%)")
    axes[0].set_ylabel("GGD shape ξ of the RF")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def error_table(errors: Mapping[tuple[str, str], Mapping[str, Errors]], *index: str) -> pd.DataFrame:
    """A row for each condition, with each method's error and the larger side of its 95 % interval."""
    rows: dict[tuple[str, str], dict[str, float]] = {key: {} for key in errors}
    for key, methods in errors.items():
        for name, found in methods.items():
            margin = np.abs(np.subtract(found.interval, found.mean)).max()
            rows[key] |= {NAMES[name]: found.mean, f"{NAMES[name]} ±": margin}
    return pd.DataFrame(rows).T.rename_axis(list(index)).round(3)


def shape_map(frame: Frame, shapes: np.ndarray, title: str) -> Figure:
    """A frame beside the map of its GGD shape."""
    figure, (left, right) = style.subplots(1, 2, height=2.4)
    style.show_frame(left, frame, title=title, dynamic_range=40)
    image = style.show_map(right, np.log2(shapes), frame, title="Shape map", vmin=-2, vmax=2)
    style.add_colorbar(right, image, "shape ξ")
    assert image.colorbar is not None
    image.colorbar.set_ticks(range(-2, 3), labels=["0.25", "0.5", "1", "2", "4"])
    return figure
