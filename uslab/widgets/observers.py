"""Explore what each observer can do with a task and a system. Lesions are half size, to answer quickly."""

from dataclasses import replace

import ipywidgets
import numpy as np
from matplotlib.figure import Figure
from scipy import fft

from uslab import acoustics
from uslab.observers import envelope_image, sweep, thesis_system, thesis_task
from uslab.observers.filters import IMAGES
from uslab.observers.tasks import SNR_DB, STRENGTHS, TASK_NAMES
from uslab.plots import observers as plots
from uslab.widgets.explorer import explorer, slider

_SCALE = 0.5


def task_explorer(seed: int = 0) -> ipywidgets.VBox:
    """Task, contrast and SNR, against one pair of B, WFB and IWFB images and the observers' exact scores."""

    def draw(number: int, strength: float, snr_db: int) -> Figure:
        task = thesis_task(number, strength * STRENGTHS[number], scale=_SCALE)
        system, rng = thesis_system(snr_db=snr_db, scale=_SCALE), np.random.default_rng(seed)
        rf = np.concatenate([system.acquire(each, 1, rng=rng) for each in (task.benign, task.malignant)])
        images = {label: envelope_image(rf, system, name) for name, label in IMAGES.items()}
        scores = sweep({0: (task, system)}).loc[0]
        return plots.images_and_scores(images, scores, f"C = {task.contrast * 1e6:.2g} mm²")

    return explorer(
        draw,
        number=_task_menu(),
        strength=slider("contrast, × default", 3.0, 0.0, 6.0, 0.5),
        snr_db=_snr_slider(),
    )


def design_explorer() -> ipywidgets.VBox:
    """Bandwidth, aperture and SNR, against the filter Ω and the observers' exact scores."""

    def draw(number: int, bandwidth: int, elements: int, snr_db: int) -> Figure:
        probe = replace(acoustics.VF10_5, bandwidth=bandwidth / 100, elements=elements)
        task, system = (
            thesis_task(number, scale=_SCALE),
            thesis_system(snr_db=snr_db, scale=_SCALE, probe=probe),
        )
        power = np.abs(fft.fft2(system.psf, task.shape)) ** 2
        scores = sweep({0: (task, system)}, ["ideal", "bmode", "wiener"]).loc[0]
        f_number = probe.focus / (elements * probe.pitch)
        return plots.omega_and_scores(power / (power + system.noise_variance), scores, f"f/{f_number:.1f}")

    return explorer(
        draw,
        number=_task_menu(),
        bandwidth=slider("bandwidth (%)", 51, 21, 81, 5),
        elements=slider("elements", 96, 48, 128, 16),
        snr_db=_snr_slider(),
    )


def _task_menu() -> ipywidgets.Widget:
    options = [(f"{number}: {name}", number) for number, name in TASK_NAMES.items()]
    return ipywidgets.Dropdown(options=options, value=4, description="task")


def _snr_slider() -> ipywidgets.Widget:
    return slider("SNR (dB)", int(SNR_DB), 0, 48, 4)
