from functools import partial

import numpy as np
import pytest

from uslab import Frame
from uslab.widgets import speckle

ENVELOPE = Frame(np.random.default_rng(0).rayleigh(size=(41, 30)), "envelope")


@pytest.mark.parametrize("build", [speckle.walk_explorer, partial(speckle.map_explorer, ENVELOPE, (9, 5))])
def test_the_picture_follows_the_slider(build):
    controls, status, picture = build().children
    before = picture.value
    controls.children[0].value = 2
    assert picture.value != before
    assert status.value == ""
