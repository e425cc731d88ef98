"""The book in one figure."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from uslab.frame import Frame
from uslab.plots import hearts, speckle, style
from uslab.speckle import Fit


def overview(
    fits: Sequence[Fit],
    restored: Mapping[str, Frame],
    heart: Frame,
    walls: Mapping[str, Any],
    lesion: Mapping[str, Frame],
) -> Figure:
    """Speckle and segmentation on the left; on the right, two pairs of images before and after filtering."""
    figure, (upper, lower) = style.subplots(2, 3, height=2.8)
    speckle.show_fits(upper[0], fits, "Speckle of sparse tissue")
    hearts.show_close_up(lower[0], heart, walls)
    lower[0].set_title("The wall from six clicks")
    style.show_frames(upper[1:], restored, 40)
    style.show_frames(lower[1:], lesion, 40)
    return figure
