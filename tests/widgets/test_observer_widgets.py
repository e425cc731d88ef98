import pytest

from uslab.widgets import observers


@pytest.mark.parametrize(
    ("build", "control", "value"), [(observers.task_explorer, 1, 0), (observers.design_explorer, 2, 48)]
)
def test_the_picture_follows_a_control(build, control, value):
    controls, status, picture = build().children
    before = bytes(picture.value)
    controls.children[control].value = value
    assert status.value == ""
    assert before.startswith(b"\x89PNG")
    assert bytes(picture.value) != before
