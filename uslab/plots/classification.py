"""The LDA plane of notebooks 05 and 06 and their widget, and the pictures of a comparison of tissues."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from scipy import ndimage

from uslab.classification import Comparison, Tissue, run_trial
from uslab.phantoms.particles import CONCENTRATIONS
from uslab.plots import style

NAMES = {"original": "Original", "wiener": "Wiener", "laplace": "Laplace", "ggd-em": "GGD", "sound": "Sound"}
PERCENT = [f"{100 * share:g} %" for share in CONCENTRATIONS]
CONTROLS = (
    "A gain from deconvolution is the tissues' own only if it survives the same gain, depths and SNR. "
    "The last three rows classify by one such clue alone."
)
_STAGES = {
    "before": ("before deconvolution", style.SKY, "o", -0.15),
    "after": ("after deconvolution", style.RED, "D", 0.15),
    "alone": ("one clue", style.GREY, "s", 0.0),
}


class Plane:
    """One trial's test regions in the LDA plane, and the SVM's answers round them.

    `features` are (class, frame, region, feature), and `split` is a split of them, as for `run_trial`.
    """

    def __init__(self, features: np.ndarray, classes: Sequence[int], split: np.ndarray) -> None:
        chosen = features[list(classes)]
        tested = split[list(classes)] < 0
        classifier, wrong = run_trial(chosen, split[list(classes)])
        self.classes = classes
        self.error = float(wrong[tested].mean())
        self.points = classifier[:-1].transform(chosen[tested])
        self.owners = np.nonzero(tested)[0]
        margin = 0.06 * np.ptp(self.points, axis=0)
        self.corners = self.points.min(axis=0) - margin, self.points.max(axis=0) + margin
        self.answers = _answers(classifier[-1].predict, *self.corners)

    def show(self, ax: Axes, title: str) -> None:
        """Draw the regions, on a tint of the answers."""
        colors = [style.PALETTE[place] for place in self.classes]
        for number, place in enumerate(self.classes):
            cloud = self.points[self.owners == number].T
            ax.plot(*cloud, style.MARKERS[place], color=colors[number], ms=3.5, label=PERCENT[place])
        _show_answers(ax, self.answers, self.corners, colors)
        ax.set(
            title=f"{title}: error {self.error:.2f}", xlabel="first LDA feature", ylabel="second LDA feature"
        )


def show_plane(ax: Axes, features: np.ndarray, classes: Sequence[int], split: np.ndarray, title: str) -> None:
    """Draw the `Plane` of one trial."""
    Plane(features, classes, split).show(ax, title)


def show_key(ax: Axes) -> None:
    """The concentrations of a `Plane`, to the right of `ax`."""
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=1.5, handletextpad=0)


def comparison(errors: pd.DataFrame, roc: pd.DataFrame) -> Figure:
    """The error under each control beside the ROC curves, from a `Comparison`'s ``table()`` and ``roc()``."""
    figure, (left, right) = style.subplots(1, 2, height=4.0, width_ratios=[5, 4])
    controls = list(errors.index.unique("control"))
    for (control, stage), found in errors.iterrows():
        row = controls.index(control)
        label, color, marker, offset = _STAGES[stage]
        left.plot([found["error low"], found["error high"]], [row + offset] * 2, color=color)
        left.plot(found["error"], row + offset, marker, color=color, ms=5, label=label)
        left.plot([found["chance"]] * 2, [row - 0.5, row + 0.5], "k:", label="guessing")
    alone = errors.xs("alone", level="features").index
    left.set_yticks(range(len(controls)), [f"{each} alone" if each in alone else each for each in controls])
    left.set(xlim=(-0.02, 1), ylim=(len(controls) - 0.5, -0.5), xlabel="error, with its 95 % interval")

    for stage in ("before", "after"):
        curves = roc.filter(regex=f"^{stage}: ")
        if len(curves.columns) == 2:  # Either curve is the other's mirror image.
            right.plot(curves.iloc[:, 0], color=_STAGES[stage][1], lw=2)
            subject = curves.columns[0].removeprefix(f"{stage}: ")
        else:
            right.plot(curves, color=_STAGES[stage][1], alpha=0.3, lw=1)
            right.plot(curves.mean(axis=1), color=_STAGES[stage][1], lw=2.5)
            subject = "each class, and their mean"
    right.plot([0, 1], [0, 1], "k:")
    areas = errors["AUC"].xs("as recorded")
    title = f"As recorded\nAUC {areas['before']:.2f} before, {areas['after']:.2f} after"
    right.set(title=title, xlabel="false positive rate", aspect=1)
    right.set_ylabel(f"sensitivity to {subject}", parse_math=False)
    style.legend(figure)
    return figure


def regions(tissues: Sequence[Tissue], found: Comparison) -> Figure:
    """Where the regions lie, in the first frame of each class: a check of the masks."""
    used = [tissue for tissue in tissues if tissue.name in set(found.regions["name"])]
    first = {tissue.label: tissue for tissue in reversed(used)}
    frames = list(dict.fromkeys(tissue.frame for tissue in used if first[tissue.label] is tissue))
    figure, axes = style.image_grid(frames[0], len(frames), min(len(frames), 4), tallest=4.0)
    box = np.array([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)]) * found.region - 0.5
    colors = dict(zip(sorted(first), cycle(style.PALETTE[:6])))
    for ax, frame in zip(axes, frames, strict=True):
        own = [tissue for tissue in used if tissue.frame is frame]
        style.show_frame(ax, frame, colorbar=ax is axes[-1])
        ax.set_title(str(own[0].patient), parse_math=False)
        for tissue in own:
            corners = found.regions.loc[found.regions["name"] == tissue.name, ["row", "line"]].to_numpy()
            label = str(tissue.label).replace("$", r"\$")
            style.show_contours(ax, frame, corners[:, None] + box, color=colors[tissue.label], label=label)
    style.legend(figure)
    return figure


def _show_answers(
    ax: Axes, answers: np.ndarray, corners: Sequence[np.ndarray], colors: Sequence[str]
) -> None:
    """Tint the box between two (x, y) `corners` by the class in `answers`, with grey between classes."""
    (left, bottom), (right, top) = corners
    # A median rounds the borders' steps off, which costs less than asking the SVM on a finer grid.
    answers = ndimage.median_filter(answers.T.repeat(2, axis=0).repeat(2, axis=1), 3)
    tints = (0.8 + 0.2 * to_rgba_array(colors))[answers]
    borders = (answers[1:, 1:] != answers[:-1, 1:]) | (answers[1:, 1:] != answers[1:, :-1])
    tints[1:, 1:][borders, :3] = 0.6
    picture, extent = (255 * tints).astype(np.uint8), (left, right, bottom, top)
    ax.imshow(picture, extent=extent, origin="lower", aspect="auto", interpolation="nearest")
    ax.set(xlim=(left, right), ylim=(bottom, top))


def _answers(predict: Callable, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The class at each point of a box. A coarse grid is refined, and asked again only near its borders."""
    answers = np.full((20, 12), -1)
    for _ in range(3):
        answers = answers.repeat(2, axis=0).repeat(2, axis=1)
        unsure = (answers < 0) | (ndimage.morphological_gradient(answers, 3) > 0)
        if unsure.any():
            answers[unsure] = predict(low + (np.argwhere(unsure) + 0.5) / answers.shape * (high - low))
    return answers
