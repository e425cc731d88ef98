"""Click on a heart and see its wall."""

import warnings
from collections.abc import Sequence
from typing import Any

import ipywidgets
import numpy as np
from matplotlib.figure import Figure

from uslab.datasets import Heart
from uslab.frame import Frame
from uslab.plots import hearts, style
from uslab.segmentation import Segmentation, indices, score, segment_myocardium
from uslab.segmentation.myocardium import METHODS
from uslab.segmentation.start import simulate_clicks
from uslab.widgets.explorer import BUSY, Sheet, row, settle


def click_explorer(cases: Sequence[Heart | Frame], modality: str) -> ipywidgets.VBox:
    """Segment from six clicks, or one, on the picture. A bare frame has no reference, and so no scores.

    The children are the controls, a line of text and the canvas. The reference appears with the result.
    """
    names = [(getattr(case, "name", f"image {index + 1}"), index) for index, case in enumerate(cases)]
    image = ipywidgets.Dropdown(options=names, description="Image")
    count = ipywidgets.Dropdown(options=[("six", 6), ("one", 1)], description="Clicks")
    method = ipywidgets.Dropdown(options=METHODS, description="Method")
    simulate = ipywidgets.Button(description="Simulate clicks")
    clear = ipywidgets.Button(description="Clear")
    status = ipywidgets.Label()
    figure, ax = style.subplots(height=5.0)
    sheet, canvas = Sheet(figure), _clickable(figure)
    points: list[np.ndarray] = []
    rng = np.random.default_rng(0)

    def current() -> tuple[Frame, Heart | None]:
        case = cases[image.value]
        return (case, None) if isinstance(case, Frame) else (case.frame, case)

    def redraw(_: Any = None) -> None:
        frame, case = current()
        simulate.disabled = case is None
        walls: dict[str, Any] = {}
        if len(points) < count.value:
            status.value = _prompt(len(points), count.value)
        else:
            status.value = BUSY
            if case is not None:
                walls["reference"] = case
            try:
                found = segment_myocardium(frame, points, modality, method.value)
                walls |= {"start": found.start, method.value: found}
                status.value = _report(found, frame, case)
            except ValueError as error:
                status.value = f"{error}. Click to start again."
        sheet.wipe()
        hearts.show_heart(ax, frame, None if case is None else case.epicardium, reach=1.1)
        hearts.show_walls(ax, frame, walls, points)
        hearts.show_key(ax)
        canvas.draw_idle()

    def on_click(event: Any) -> None:
        if event.inaxes is ax:
            if len(points) == count.value:
                points.clear()
            origin, step = style.axes_units(current()[0])
            points.append(((event.ydata, event.xdata) - origin) / step)
            redraw()

    def restart(source: Any) -> None:
        points.clear()
        frame, case = current()
        if source is simulate and case is not None:
            points.extend(
                simulate_clicks(case.endocardium, case.epicardium, frame.shape, rng=rng, count=count.value)
            )
        redraw()

    canvas.mpl_connect("button_press_event", on_click)
    method.observe(redraw, "value")
    for menu, button in ((image, simulate), (count, clear)):
        menu.observe(restart, "value")
        button.on_click(restart)
    redraw()
    settle(figure)
    return ipywidgets.VBox([row([image, count, method, simulate, clear]), status, canvas])


def _clickable(figure: Figure) -> Any:
    from ipympl.backend_nbagg import Canvas, FigureManager  # slow to import, and of no use in a batch run

    canvas = Canvas(figure)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # from ipympl's own toolbar
        FigureManager(canvas, 0)
    canvas.header_visible = canvas.toolbar_visible = canvas.resizable = False
    return canvas


def _prompt(done: int, count: int) -> str:
    if count == 1:
        return "Click in the cavity."
    if done < 5:
        return (
            f"Click {done + 1} of 6: on the epicardium (the outer border), spreading five clicks around it."
        )
    return "Click 6 of 6: on the endocardium (the inner border)."


def _report(found: Segmentation, frame: Frame, case: Heart | None) -> str:
    step, unit = style.axes_units(frame)[1], "px" if frame.spacing is None else "mm"
    thickness = indices.wall_thickness(found.endocardium, found.epicardium, step).mean()
    text = f"Wall {thickness:.1f} {unit}, cavity {indices.cavity_area(found.endocardium, step):.0f} {unit}²."
    if case is None:
        return text
    result, start = (score(mask, case.mask, tuple(step)) for mask in (found.mask, found.start))
    return (
        f"Dice {result.dice:.3f} (start {start.dice:.3f}), Hausdorff {result.hausdorff:.1f} {unit}, "
        f"RMSD {result.rmsd:.1f} {unit}. {text}"
    )
