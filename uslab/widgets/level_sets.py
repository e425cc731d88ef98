"""Step through a contour's evolution, with its weights on sliders."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import ipywidgets
import numpy as np

from uslab.datasets import Heart
from uslab.frame import Frame
from uslab.plots import hearts, style
from uslab.plots import level_sets as plots
from uslab.segmentation.annular import REPAIRED, evolve_wall
from uslab.segmentation.energies import MODELS, evolve_region
from uslab.segmentation.engine import Evolution
from uslab.segmentation.myocardium import prepare
from uslab.segmentation.start import six_point_start
from uslab.widgets.explorer import explorer, slider


def region_explorer(frame: Frame, phi: np.ndarray, reference: np.ndarray) -> ipywidgets.VBox:
    """A region energy on `frame` from the start `phi`, beside the true mask `reference`."""

    def run(localized: bool, radius: int, **options: Any) -> Evolution:
        return evolve_region(
            frame.data, phi, radius=radius if localized else None, max_steps=300, keep=True, **options
        )

    return _stepper(
        run,
        frame,
        reference,
        model=ipywidgets.Dropdown(
            options=[name for name in MODELS if MODELS[name].energy], description="energy"
        ),
        localized=ipywidgets.Checkbox(True, description="localized"),
        radius=slider("radius ρ (px)", 10, 3, 30, 1),
        smoothing=slider("smoothing μ", 0.6, 0.0, 3.0, 0.1),
    )


def wall_explorer(case: Heart, points: np.ndarray) -> ipywidgets.VBox:
    """The myocardium method on an echo with square pixels, from six (row, column) `points`."""
    image, start = prepare(case.frame, "echo"), six_point_start(points, case.frame.shape)
    settings = REPAIRED["echo"]
    return _stepper(
        lambda **options: evolve_wall(image, start, "echo", keep=True, **options),
        case.frame,
        case.mask,
        prior_weight=slider("prior α", settings.prior_weight, 0.0, 1.2, 0.05),
        collision_weight=slider("collision β", settings.collision_weight, 0.0, 3.0, 0.1),
        smoothing=slider("smoothing λ", settings.smoothing, 0.0, 2.0, 0.1),
        tether=slider("tether", settings.tether, 0.0, 0.3, 0.005),
        radius=slider("radius ρ (px)", settings.radius or 10, 3, 20, 1),
    )


def _stepper(
    run: Callable[..., Evolution], frame: Frame, reference: np.ndarray, **controls: ipywidgets.Widget
) -> ipywidgets.VBox:
    """Replay ``run(**values)``, for the values of the `controls`, up to the place of one more slider."""
    figure, axes = style.subplots(1, 2, height=3.8)
    hearts.show_heart(axes[0], frame, np.argwhere(reference), reach=0.8)
    cached = lru_cache(1)(run)  # Moving only through the run replays the same evolution.

    def draw(progress: int, **options: Any) -> None:
        plots.show_evolution(axes, frame, cached(**options), progress / 100, reference)

    return explorer(figure, draw, progress=slider("% of the run", 100, 0, 100, 5), **controls)
