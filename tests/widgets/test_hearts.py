import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent

from uslab.phantoms.heart import simulate_hearts
from uslab.plots.style import axes_units
from uslab.segmentation.start import simulate_clicks
from uslab.widgets.hearts import click_explorer


@pytest.fixture(scope="module")
def heart():
    return simulate_hearts(np.random.default_rng(0), hearts=1, frames=1)[0]


def click(canvas, frame, point):
    origin, step = axes_units(frame)
    x, y = canvas.figure.axes[0].transData.transform((origin + step * point)[::-1])
    canvas.callbacks.process("button_press_event", MouseEvent("button_press_event", canvas, x, y, button=1))


def test_six_clicks_draw_contours_and_scores(heart):
    _, status, canvas = click_explorer([heart], "echo").children
    rng = np.random.default_rng(0)
    for number, point in enumerate(
        simulate_clicks(heart.endocardium, heart.epicardium, (249, 168), rng=rng), 1
    ):
        assert f"Click {number} of 6" in status.value
        click(canvas, heart.frame, point)
    assert float(status.value.split()[1]) > 0.93
    assert canvas.figure.axes[0].get_legend_handles_labels()[1] == ["reference", "start", "radial", "clicks"]


def test_one_click_the_buttons_and_a_bare_frame(heart):
    controls, status, canvas = click_explorer([heart, heart.frame], "echo").children
    image, count, _, simulate, clear = controls.children
    said = []
    status.observe(lambda change: said.append(change.new.split()[0]), "value")
    simulate.click()
    assert said == ["Computing…", "Dice"]
    clear.click()
    assert status.value.startswith("Click 1")
    image.value, count.value = 1, 1
    click(canvas, heart.frame, heart.endocardium.mean(axis=0))
    assert status.value.startswith("Wall") and simulate.disabled


def test_bad_clicks_get_a_message(heart):
    _, status, canvas = click_explorer([heart], "echo").children
    for step in range(6):
        click(canvas, heart.frame, np.array([50 + 20 * step, 80]))
    assert "collinear" in status.value
