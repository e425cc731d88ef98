"""Explore what a wrong PSF does to the Wiener filter."""

import ipywidgets
import numpy as np

from uslab.frame import Frame
from uslab.observers import System, robustness, thesis_system, thesis_task, wiener_filter
from uslab.observers.tasks import SNR_DB, SPACING
from uslab.plots import robustness as plots
from uslab.plots import style
from uslab.widgets.explorer import explorer, slider


def psf_error_explorer(snr_db: float = SNR_DB, seed: int = 0) -> ipywidgets.VBox:
    """Errors in the assumed PSF and SNR, against the WFB image of one spiculated lesion."""
    system = thesis_system(snr_db=snr_db)
    rf = system.acquire(thesis_task(4, 0.3e-3).malignant, 1, rng=seed)[0]
    frame = Frame(rf, "rf", SPACING)
    figure, axes = style.image_grid(frame, 3)
    right = frame.replace(data=wiener_filter(rf, system))
    plots.show_images(axes, {"B": frame, "WFB, right PSF": right, "": right})  # `draw` covers the last

    def draw(focus: float, frequency: int, steering: float, snr: int) -> None:
        psf = robustness.mistaken_psf(
            focus=focus / 1e3, frequency=frequency / 100, steering=np.radians(steering)
        )
        wrong = wiener_filter(rf, System(psf, snr_db + snr))
        plots.show_images(axes[2:], {"WFB, assumed PSF": frame.replace(data=wrong)})

    return explorer(
        figure,
        draw,
        focus=slider("focus error (mm)", 2.0, -5.0, 5.0, 0.5),
        frequency=slider("frequency error (%)", 0, -30, 30, 5),
        steering=slider("steering error (°)", 0.0, -10.0, 10.0, 0.5),
        snr=slider("SNR error (dB)", 0, -30, 20, 5),
    )
