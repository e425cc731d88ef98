import numpy as np
import pytest

from uslab.observers import thesis_task
from uslab.observers.outlines import outline_task


def disc(shape, centre, radius):
    rows, columns = np.indices(shape)
    return 255 * (np.hypot(rows - centre[0], columns - centre[1]) < radius)


def test_discs_of_any_size_and_place_become_the_thesiss_disc():
    task = outline_task(disc((301, 420), (190, 111), 80), disc((150, 131), (60, 70), 55))
    expected = thesis_task(2, shape=task.shape).benign
    for each in (task.benign, task.malignant):
        assert np.abs(each - expected).sum() < 0.02 * np.abs(expected).sum()


def test_a_known_pixel_keeps_the_true_sizes_and_the_axes():
    task = outline_task(np.ones((20, 10)), np.ones((10, 40)), pixel=1e-4, darkness=1)
    np.testing.assert_allclose(-task.malignant.sum() * np.prod(task.spacing), 4e-6, rtol=0.01)
    assert np.ptp(np.argwhere(task.malignant < -0.4), axis=0) * task.spacing == pytest.approx(
        [1e-3, 4e-3], abs=3e-4
    )


@pytest.mark.parametrize(
    ("mask", "pixel", "message"),
    [
        (np.zeros((4, 4)), None, "with a lesion"),
        (np.ones((4, 4)), 0.08, "pixel size"),
        (np.ones((4, 4)), -1, "positive"),
    ],
)
def test_bad_input_is_refused(mask, pixel, message):
    with pytest.raises(ValueError, match=message):
        outline_task(np.ones((3, 3)), mask, pixel=pixel)
