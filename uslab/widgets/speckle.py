"""Scatterers in a cell against the random walk, its histogram and the fitted laws."""

import ipywidgets
import numpy as np
from matplotlib.figure import Figure

from uslab import speckle
from uslab.frame import Frame
from uslab.phantoms.speckle import random_walk
from uslab.plots import speckle as plots
from uslab.widgets.explorer import explorer, slider


def draw(scatterers: int, seed: int) -> Figure:
    """One walk with this many scatterers, and the laws fitted to many with that number on average."""
    rng = np.random.default_rng(seed)
    phasors = rng.normal(scale=(2 * scatterers) ** -0.5, size=(scatterers, 2)) @ [1, 1j]
    lengths = np.abs(random_walk(scatterers, 10_000, rng))
    return plots.walk(phasors, [speckle.fit(lengths, law) for law in ("rayleigh", "nakagami")])


def walk_explorer() -> ipywidgets.VBox:
    """Sliders for `draw`."""
    return explorer(
        draw, scatterers=slider("scatterers a cell", 3, 1, 50, 1), seed=slider("draw", 0, 0, 20, 1)
    )


def map_explorer(envelope: Frame, window: tuple[int, int]) -> ipywidgets.VBox:
    """The size of the window, as a multiple of `window`, against the map of m."""

    def draw_map(factor: float) -> Figure:
        rows, columns = (round(factor * side) for side in window)
        shapes = speckle.parametric_map(envelope, "nakagami", (rows, columns)).shape
        return plots.maps(envelope, {f"Nakagami m, {rows} × {columns} px": (shapes, 1)})

    return explorer(draw_map, factor=slider("window size", 1.0, 0.5, 3.0, 0.25))
