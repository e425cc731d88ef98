"""Choose concentrations, and see how well they part in the LDA plane."""

import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import ipywidgets
import numpy as np

from uslab.classification import TASKS, frame_split, random_split
from uslab.plots import classification as plots
from uslab.plots import style
from uslab.widgets.explorer import explorer


def class_explorer(features: Mapping[str, np.ndarray], *, rng: np.random.Generator) -> ipywidgets.VBox:
    """The first set of (class, frame, region, feature) `features` beside another, for the ticked classes.

    The children are those of an `explorer`, and then a line that gives both errors.
    """
    first, *others = features
    shape = features[first].shape
    splits = {"random half": random_split(shape, rng), "one frame left out": frame_split(shape, 0)}
    figure, axes = style.subplots(1, 2, height=3.4)
    summary = ipywidgets.Label()

    def draw(method: str, split: str, **ticked: bool) -> None:
        classes = [place for place, name in enumerate(plots.PERCENT) if ticked[name]]
        if len(classes) < 2:
            summary.value = "Tick at least two concentrations."
            for ax in axes:
                ax.set_title("")
                ax.text(0.5, 0.5, summary.value, ha="center", transform=ax.transAxes)
            return
        names = first, method
        # The two SVMs take most of the time, and can run at once. Threads may leave scikit-learn's warning
        # filters behind, so the reader's are put back.
        with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
            planes = list(pool.map(lambda name: plots.Plane(features[name], classes, splits[split]), names))
        errors = []
        for ax, name, plane in zip(axes, names, planes, strict=True):
            plane.show(ax, plots.NAMES[name])
            errors.append(f"{plots.NAMES[name]} {plane.error:.2f}")
        plots.show_key(axes[1])
        summary.value = f"Error: {', '.join(errors)}. Guessing gives {1 - 1 / len(classes):.2f}."

    boxes = {
        name: ipywidgets.Checkbox(place in TASKS[4], description=name, indent=False, layout={"width": "6em"})
        for place, name in enumerate(plots.PERCENT)
    }
    methods = [(plots.NAMES[name], name) for name in others]
    widget = explorer(
        figure,
        draw,
        **boxes,
        method=ipywidgets.Dropdown(options=methods, value=others[-1], description="Compare with"),
        split=ipywidgets.Dropdown(options=list(splits), description="Test on"),
    )
    widget.children += (summary,)
    return widget
