"""Stimuli and results of the 2AFC experiment (notebook 12)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from uslab.frame import Frame
from uslab.observers.experiment import DYNAMIC_RANGE
from uslab.observers.filters import IMAGES
from uslab.observers.tasks import TASK_NAMES
from uslab.plots import style

_AXES: dict[str, dict[str, Any]] = {
    "correct": {"ylabel": "proportion correct", "ylim": (0.3, 1.02)},
    "efficiency": {"ylabel": "efficiency against the ideal observer", "yscale": "log", "ylim": (1e-5, 3)},
    "relative": {"ylabel": "efficiency against Smith-Wagner", "yscale": "log", "ylim": (1e-4, 1e2)},
}


def stimuli(pairs: Mapping[str, Frame]) -> Figure:
    """A column for each kind of image, with the benign lesion above the malignant one."""
    figure, axes = style.subplots(2, len(pairs), height=2.7, sharex=True, sharey=True)
    for column, (image, pair) in zip(axes.T, pairs.items(), strict=True):
        for ax, data, truth in zip(column, pair.data, ("benign", "malignant"), strict=True):
            frame, title = pair.replace(data=data), f"{IMAGES[image]}, {truth}"
            style.show_frame(ax, frame, title=title, dynamic_range=DYNAMIC_RANGE, colorbar=ax in axes[:, -1])
            ax.label_outer()
    return figure


def results(table: pd.DataFrame, *measures: str) -> Figure:
    """A panel for each measure, by task and image: `measured` with its interval, and `published`."""
    figure, axes = style.subplots(1, len(measures), height=3.4, squeeze=False)
    for ax, measure in zip(axes[0], measures, strict=True):
        rows = table[table["measure"] == measure]
        for offset, (image, label) in zip((-0.22, 0, 0.22), IMAGES.items(), strict=True):
            own, color = rows[rows["image"] == image], style.COLORS[image]
            # A score of chance or of 100 % has no finite logarithm, so it is drawn at the frame's edge.
            low, middle, high = np.clip(
                own[["low", "measured", "high"]].to_numpy(float).T, *_AXES[measure]["ylim"]
            )
            ax.vlines(own["task"] + offset, low, high, color=color)
            ax.plot(own["task"] + offset, middle, "o", color=color, label=label)
            ax.plot(
                own["task"] + offset, own["published"], "*", color=color, markersize=12, markeredgecolor="k"
            )
        ax.set(xlabel="task", xticks=list(TASK_NAMES), xlim=(0.5, 5.5), **_AXES[measure])
        if rows["measured"].isna().all():
            ax.text(0.04, 0.04, "no answers given", transform=ax.transAxes, color=style.GREY)
    axes[0, 0].plot([], [], "*", color="w", markersize=12, markeredgecolor="k", label="quoted in the thesis")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
