"""The PSF of a linear array, against its settings."""

from dataclasses import replace

import ipywidgets

from uslab import acoustics
from uslab.plots import acoustics as plots
from uslab.plots import style
from uslab.widgets.explorer import explorer, slider

_SPACING, _SHAPE = (3e-5, 6e-5), (133, 133)


def psf_explorer(probe: acoustics.Array) -> ipywidgets.VBox:
    """Aperture, focus, frequency and attenuation against the PSF of a point at a chosen depth.

    >>> controls, status, picture = psf_explorer(acoustics.VF10_5).children
    """
    figure, axes = style.subplots(1, 2, height=2.9, width_ratios=(4, 3))

    def draw(
        aperture: float, focus: float, depth: float, frequency: float, attenuation: float, dynamic: bool
    ) -> None:
        chosen = replace(
            probe,
            elements=max(1, round(aperture * 1e-3 / probe.pitch)),
            focus=focus * 1e-3,
            center_frequency=frequency * 1e6,
            dynamic_focus=dynamic,
        )
        psf = acoustics.psf(
            chosen, _SPACING, depth=depth * 1e-3, shape=_SHAPE, kind="iq", attenuation=attenuation
        )
        plots.show_psf_profiles(
            axes, plots.centred(psf, _SPACING, 0), f"f/{focus / aperture:.1f}, {depth:g} mm deep"
        )

    return explorer(
        figure,
        draw,
        aperture=slider("aperture (mm)", 1e3 * probe.apertures[0][0], 3.0, 20.0, 0.2),
        focus=slider("focus (mm)", 1e3 * probe.focus, 10.0, 60.0, 1.0),
        depth=slider("depth of the point (mm)", 1e3 * probe.focus, 10.0, 60.0, 1.0),
        frequency=slider("frequency (MHz)", probe.center_frequency / 1e6, 2.0, 12.0, 0.1),
        attenuation=slider("attenuation (dB/cm/MHz)", 0.0, 0.0, 1.0, 0.1),
        dynamic=ipywidgets.Checkbox(probe.dynamic_focus, description="dynamic receive focus"),
    )
