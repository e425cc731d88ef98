from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

from uslab import Frame
from uslab.widgets import speckle
from uslab.widgets.explorer import explorer, slider

ENVELOPE = Frame(np.random.default_rng(0).rayleigh(size=(41, 30)), "envelope")


@pytest.mark.parametrize("build", [speckle.walk_explorer, partial(speckle.map_explorer, ENVELOPE, (9, 5))])
def test_the_picture_follows_the_slider(build):
    controls, status, picture = build().children
    before = picture.value
    controls.children[0].value = 2
    assert picture.value != before
    assert status.value == ""


def test_a_refused_value_is_explained():
    def draw(size):
        if size > 1:
            raise ValueError("too large")
        return Figure(figsize=(1, 1))

    controls, status, _ = explorer(draw, size=slider("size", 1, 0, 2, 1)).children
    controls.children[0].value = 2
    assert status.value == "too large"
