"""What a reader waits for: the command to start, and a widget to redraw after its last slider moves."""

import itertools
import subprocess
import sys
from functools import partial

import ipywidgets
import numpy as np
from case import Case

from uslab import acoustics, speckle
from uslab.phantoms.heart import simulate_hearts
from uslab.widgets import level_sets, observers, restoration, robustness
from uslab.widgets.acoustics import psf_explorer
from uslab.widgets.speckle import walk_explorer


def mover(widget):
    """Step a slider through its range, so that no cache knows the answer."""
    controls = widget.children[0].children
    slider = [each for each in controls if isinstance(each, ipywidgets.IntSlider | ipywidgets.FloatSlider)][
        -1
    ]
    others = [value for value in np.arange(slider.min, slider.max, slider.step) if value != slider.value]
    values = itertools.cycle(others)

    def move():
        slider.value = next(values).item()
        if problem := widget.children[1].value:
            raise ValueError(problem)

    return move


def cases():
    for name, arguments in {
        "import uslab": ["-c", "import uslab"],
        "uslab --help": ["-m", "uslab", "-h"],
    }.items():
        yield Case(f"`{name}`", partial(subprocess.check_output, [sys.executable, *arguments]))

    rng, spacing = np.random.default_rng(0), (11.84e-6, 30e-6)
    (heart,) = simulate_hearts(rng, hearts=1, frames=1)
    widgets = {
        "01, PSF": psf_explorer(acoustics.VF10_5),
        "02, random walk": walk_explorer(),
        "03, deconvolution": restoration.deconvolution_explorer(
            speckle.sample("complex-ggd", 0.4, (176, 90), rng), spacing
        ),
        "04, PSF estimate": restoration.psf_explorer((6e-6, 40e-6)),
        "08, level set": level_sets.wall_explorer(
            heart, np.array([*heart.epicardium[::52], heart.endocardium[0]])
        ),
        "09, design": observers.design_explorer(),
        "10, task": observers.task_explorer(),
        "11, PSF error": robustness.psf_error_explorer(),
    }
    for name, widget in widgets.items():
        yield Case(f"Widget of notebook {name}", mover(widget))
