from uslab.widgets.robustness import psf_error_explorer


def test_every_control_changes_the_picture():
    controls, status, picture = psf_error_explorer().children
    for control in controls.children:
        before = bytes(picture.value)
        control.value = control.min
        assert status.value == ""
        assert bytes(picture.value) != before
