"""Axes with the book's defaults. Most of a figure's time goes in ticks and in measuring text."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Panel(Axes):
    """Axes with few ticks, plain numbers on log scales, small titles and legends without a frame."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.spines[["top", "right"]].set_visible(False)
        self.locator_params(nbins=6, steps=[1, 2, 5, 10], min_n_ticks=3)
        inches_below = ScaledTranslation(0, -0.28, self.figure.dpi_scale_trans)
        self.xaxis.set_label_coords(0.5, 0, self.transAxes + inches_below)
        self._margins: Any = None  # around the panel, in pixels, until it is next drawn

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Bbox | None:
        """The panel's place with room for its labels. The layout asks twice; measuring once saves 15 %."""
        if not (options.get("for_layout_only") and self.get_visible()):
            return super().get_tightbbox(*arguments, **options)
        if self._margins is None and (box := super().get_tightbbox(*arguments, **options)):
            self._margins = np.subtract(box.extents, self.bbox.extents)
        place = self.get_position(original=True).transformed(self.figure.transSubfigure)
        return Bbox.from_extents(*place.extents + self._margins)

    def draw(self, renderer: RendererBase) -> None:
        self._margins = None
        super().draw(renderer)

    def set_title(self, label: str, *arguments: Any, **options: Any) -> Text:
        # A given height spares the search for one. Titles may hold a user's file name, which is not maths.
        return super().set_title(label, *arguments, **{"size": 10.5, "y": 1, "parse_math": False, **options})

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        return super().legend(*arguments, **{"frameon": False, "fontsize": 9, **options})

    def set_xscale(self, value: Any, **options: Any) -> None:
        super().set_xscale(value, **options)
        _plain_logarithms(self.xaxis)

    def set_yscale(self, value: Any, **options: Any) -> None:
        super().set_yscale(value, **options)
        _plain_logarithms(self.yaxis)


class _Decades(ticker.LogLocator):
    """Powers of ten, and twice and five times each if the axis spans two of them at most."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        self.set_params(subs=(1,) if vmax > 100 * vmin else (1, 2, 5), numticks=7)
        return super().tick_values(vmin, vmax)


def _plain_logarithms(axis: Axis) -> None:
    if axis.get_scale() == "log":
        axis.set_major_locator(_Decades())
        axis.set_major_formatter(partial(_label, axis))
        axis.set_minor_locator(ticker.NullLocator())


def _label(axis: Axis, value: float, _: int) -> str:
    low, high = axis.get_view_interval()
    digit, exponent = f"{value:.0e}".split("e")
    if digit != "1" or (low > 1e-4 and high < 1e5):
        return f"{value:g}"
    return "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
