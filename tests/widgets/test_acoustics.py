from dataclasses import replace

from uslab.acoustics import VF10_5
from uslab.widgets.acoustics import psf_explorer


def test_every_control_changes_the_picture():
    controls, status, picture = psf_explorer(replace(VF10_5, height=4e-3)).children
    for control, value in zip(controls.children, (8.0, 25.0, 15.0, 4.0, 1.0, True), strict=True):
        before = bytes(picture.value)
        control.value = value
        assert bytes(picture.value) != before
        assert status.value == ""
