"""Explore what each observer can do with a task and a system. Lesions are small, to answer quickly."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import ipywidgets
import numpy as np
from matplotlib.figure import Figure
from scipy import fft

from uslab import acoustics
from uslab.observers import OBSERVERS, System, Task, envelope_image, performance, thesis_system, thesis_task
from uslab.observers.filters import IMAGES
from uslab.observers.tasks import SNR_DB, STRENGTHS, TASK_NAMES
from uslab.plots import observers as plots
from uslab.plots import style
from uslab.plots.panel import Panel
from uslab.widgets.explorer import explorer, slider

_SCALE = 0.3  # of the thesis's lengths
_NEGLECT = 0.003  # see `performance`
# Task 3 gains contrast by widening its edge, and the exact observers slow down as the cube of that.
_LARGEST = {number: strength * (1 if number == 3 else 3) for number, strength in STRENGTHS.items()}


def task_explorer(seed: int = 0) -> ipywidgets.VBox:
    """Task, contrast and SNR, against one pair of B, WFB and IWFB images and the observers' exact scores."""
    figure, axes = style.subplots(2, 4, height=2.1, width_ratios=(1, 1, 1, 1.5))
    for ax in axes[:, -1]:
        ax.remove()
    bars = figure.add_subplot(axes[0, 0].get_gridspec()[:, -1], axes_class=Panel)

    def draw(number: int, percent: int, snr_db: int) -> None:
        task = thesis_task(number, percent / 100 * _LARGEST[number], scale=_SCALE)
        system, rng = thesis_system(snr_db=snr_db, scale=_SCALE), np.random.default_rng(seed)
        rf = np.concatenate([system.acquire(each, 1, rng=rng) for each in (task.benign, task.malignant)])
        images = {label: envelope_image(rf, system, name) for name, label in IMAGES.items()}
        plots.show_envelopes(axes[:, :-1].flat, images)
        plots.show_scores(bars, _scores(task, system, OBSERVERS), f"C = {task.contrast * 1e6:.2g} mm²")

    return _explorer(figure, draw, percent=slider("contrast (% of its range)", 50, 0, 100, 5))


def design_explorer() -> ipywidgets.VBox:
    """Bandwidth, aperture and SNR, against the filter Ω and the observers' exact scores."""
    figure, (left, right) = style.subplots(1, 2, height=3.4, width_ratios=(3, 2))

    def draw(number: int, bandwidth: int, elements: int, snr_db: int) -> None:
        probe = replace(acoustics.VF10_5, bandwidth=bandwidth / 100, elements=elements)
        task = thesis_task(number, scale=_SCALE)
        system = thesis_system(snr_db=snr_db, scale=_SCALE, probe=probe)
        power = np.abs(fft.fft2(system.psf, task.shape)) ** 2
        f_number = probe.focus / (elements * probe.pitch)
        plots.show_omega(left, power / (power + system.noise_variance), "frequencies above the noise")
        plots.show_scores(right, _scores(task, system, ("ideal", "bmode", "wiener")), f"f/{f_number:.1f}")

    bandwidth, elements = slider("bandwidth (%)", 51, 21, 81, 5), slider("elements", 96, 48, 128, 16)
    return _explorer(figure, draw, bandwidth=bandwidth, elements=elements)


def _scores(task: Task, system: System, observers: Sequence[str]) -> dict[str, float]:
    return {name: performance(task, system, name, neglect=_NEGLECT).detectability for name in observers}


def _explorer(figure: Figure, draw: Callable[..., None], **controls: ipywidgets.Widget) -> ipywidgets.VBox:
    """An `explorer` with a menu of tasks before its `controls`, and the SNR after them."""
    tasks = [(f"{number}: {name}", number) for number, name in TASK_NAMES.items()]
    menu = ipywidgets.Dropdown(options=tasks, value=4, description="task")
    return explorer(figure, draw, number=menu, **controls, snr_db=slider("SNR (dB)", int(SNR_DB), 0, 48, 4))
