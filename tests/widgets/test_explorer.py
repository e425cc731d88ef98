from io import BytesIO

import numpy as np
from PIL import Image

from uslab import Frame
from uslab.plots import style
from uslab.widgets.explorer import explorer, slider


def build(size):
    figure, (left, right) = style.subplots(1, 2, height=2)
    right.plot([0, 1], color="red")

    def draw(size):
        if size == 0:
            raise ValueError("too small")
        style.show_frame(left, Frame(np.eye(3) + size, "envelope"), title=f"size {size}")
        right.plot([0, size], color="blue", label=str(size))
        right.set(xlim=(0, 1), ylim=(0, 5 if size < 5 else 9))
        right.legend()

    row, status, picture = explorer(figure, draw, size=slider("size", size, 0, 9, 1)).children
    return figure, row.children[0], status, picture


def pixels(png):
    return np.asarray(Image.open(BytesIO(png)).convert("RGB"), int)


def test_the_picture_is_that_of_a_whole_new_drawing():
    figure, control, _, picture = build(1)
    places = [ax.get_position().bounds for ax in figure.axes]
    for control.value in (2, 7, 3):  # with the same limits, with others, and back
        figure.savefig(whole := BytesIO(), format="png")
        # Only the spines differ, being drawn a second time over the image.
        assert np.mean(np.abs(pixels(picture.value) - pixels(whole.getvalue())) > 40) < 2e-4
    assert [len(ax.lines) + len(ax.images) + len(ax.child_axes) for ax in figure.axes] == [2, 2]
    assert [ax.get_position().bounds for ax in figure.axes] == places


def test_a_refused_value_is_explained_even_at_the_start():
    _, control, status, picture = build(0)
    assert status.value == "too small"
    control.value = 1
    first = bytes(picture.value)
    assert status.value == "" and first == bytes(build(1)[3].value)
    control.value = 0
    assert status.value == "too small" and bytes(picture.value) == first


def test_progress_is_shown():
    _, control, status, _ = build(1)
    said = []
    status.observe(lambda change: said.append(change.new), "value")
    control.value = 2
    assert said == ["Computing…", ""]
