import numpy as np

from uslab import Frame
from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.start import simulate_clicks
from uslab.widgets.level_sets import region_explorer, wall_explorer


def assert_redraws(widget, changes):
    row, status, picture = widget.children
    controls = {control.description: control for control in row.children}
    for label, value in changes.items():
        before = bytes(picture.value)
        controls[label].value = value
        assert status.value == "" and bytes(picture.value) != before, label


def test_region_explorer():
    truth = Ellipse((20, 25), (11, 14)).distance_map((41, 50)) < 0
    frame = Frame(np.random.default_rng(0).rayleigh(1 - 0.7 * truth), "envelope")
    widget = region_explorer(frame, Ellipse((20, 25), (9, 9)).distance_map(truth.shape), truth)
    assert_redraws(widget, {"energy": "rayleigh", "localized": False, "% of the run": 0})


def test_wall_explorer():
    rng = np.random.default_rng(0)
    heart = simulate_hearts(rng, hearts=1, frames=1)[0]
    points = simulate_clicks(heart.endocardium, heart.epicardium, heart.frame.shape, rng=rng)
    assert_redraws(wall_explorer(heart, points), {"prior α": 0.0, "% of the run": 50})
