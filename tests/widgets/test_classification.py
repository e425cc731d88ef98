import numpy as np

from uslab.widgets.classification import class_explorer


def test_the_plane_follows_the_choice_of_classes():
    rng = np.random.default_rng(0)
    features = {
        name: rng.normal(np.arange(7.0)[:, None, None, None], 1, (7, 2, 8, 3))
        for name in ("original", "wiener", "ggd-em")
    }
    controls, status, picture = class_explorer(features, rng=rng).children
    *boxes, method, split = controls.children
    seen = [picture.value]
    for control, value in (
        (boxes[2], False),
        (boxes[3], False),
        (method, "wiener"),
        (split, "one frame left out"),
    ):
        control.value = value
        seen.append(picture.value)
    assert len(set(map(bytes, seen))) == 5
    boxes[4].value = False
    assert "at least two" in status.value
