"""Controls above a picture that follows them."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import ipywidgets
from matplotlib.figure import Figure


def slider(label: str, value: float, low: float, high: float, step: float) -> ipywidgets.Widget:
    """A slider that answers on release; whole numbers if `step` is one."""
    kind = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
    return kind(value, min=low, max=high, step=step, description=label, continuous_update=False)


def png(figure: Figure) -> bytes:
    """Render a figure for an image widget."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=90, pil_kwargs={"compress_level": 1})
    return buffer.getvalue()


def explorer(draw: Callable[..., Figure], **controls: ipywidgets.Widget) -> ipywidgets.VBox:
    """Show ``draw(**values)`` and redraw it whenever a control changes. The picture is the last child."""
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%", "object_fit": "contain"})
    status = ipywidgets.Label()

    def redraw(_: Any = None) -> None:
        status.value = "Computing…"
        try:
            picture.value = png(draw(**{name: control.value for name, control in controls.items()}))
            status.value = ""
        except ValueError as error:
            status.value = str(error)

    # Equal widths put the controls in columns, and the longest label still leaves room for its slider.
    label = f"{1 + 0.58 * max(len(control.description) for control in controls.values()):.1f}em"
    for control in controls.values():
        control.style.description_width = label
        control.layout.width = control.layout.width or f"calc({label} + 220px)"
        control.observe(redraw, "value")
    redraw()
    row = ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
    return ipywidgets.VBox([row, status, picture])
