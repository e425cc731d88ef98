"""Scatterers in a cell against the random walk, its histogram and the fitted laws."""

import ipywidgets
import numpy as np
from matplotlib.figure import Figure

from uslab import speckle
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
