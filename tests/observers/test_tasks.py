import numpy as np
import pytest

from uslab.observers import task_from_masks, thesis_system, thesis_task
from uslab.observers.tasks import SPACING

RADIUS = 2.5e-3


@pytest.mark.parametrize(
    ("number", "k", "contrast"),
    [
        (1, 0.2, 0.2 * np.pi * 1.5e-3**2),
        (2, 0.2, 0.9 * 8 * RADIUS**2 * (np.arctan(np.sqrt(1.2)) - np.pi / 4)),
        (3, 1e-3, 0.9 * 2 * np.pi * RADIUS * 1e-3 * (1 - 2 / np.pi)),
        (4, 0.3e-3, 0.9 * 4 * RADIUS * 0.3e-3),
        (5, 0.2, 0.2 * np.pi * RADIUS**2),
    ],
)
def test_contrast_follows_from_geometry(number, k, contrast):
    # A grid with fine lines, because a pixel in which the two outlines cross averages some contrast away.
    task = thesis_task(number, k, shape=(401, 151), spacing=(SPACING[0], 0.05e-3))
    assert task.contrast == pytest.approx(contrast, rel=0.03)


@pytest.mark.parametrize("number", [2, 4])
def test_a_change_of_outline_keeps_the_area(number):
    task = thesis_task(number)
    assert abs(task.difference.sum()) < 0.005 * np.abs(task.difference).sum()


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_a_task_can_be_asked_for_by_contrast(number):
    assert thesis_task(number, contrast=0.1e-6, scale=0.4).contrast == pytest.approx(0.1e-6, rel=1e-6)
    assert not thesis_task(number, 0, scale=0.4).difference.any()


@pytest.mark.parametrize("pulse", ["vf10-5", "gabor"])
def test_the_system_fits_a_shrunken_grid_and_has_the_probes_frequency(pulse):
    power = np.abs(thesis_system(pulse, scale=0.3).blur(thesis_task(1, scale=0.3).shape).transfer[:96]) ** 2
    assert np.average(np.fft.fftfreq(192, 1 / 40e6)[:96], weights=power.sum(axis=1)) == pytest.approx(
        7.2e6, rel=0.05
    )


def test_masks_take_a_darkness_each():
    task = task_from_masks([[True, False]], [[0.5, 1]], darkness=(1, -2), spacing=(2, 3))
    assert (task.benign.tolist(), task.malignant.tolist(), task.contrast) == ([[-1, 0]], [[1, 2]], 24)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: thesis_task(6), "1 to 5"),
        (lambda: thesis_task(1, 0.1, contrast=1e-6), "not both"),
        (lambda: thesis_task(1, contrast=0.5), "m²"),
        (lambda: thesis_task(3, 0.18), "strengths from"),
        (lambda: thesis_task(2, shape=(100, 64)), "does not fit"),
        (lambda: thesis_system("sinc"), "pulse"),
        (lambda: task_from_masks([[255]], [[0]]), "between 0 and 1"),
        (lambda: task_from_masks([[1]], [[0]], darkness=2), "below -1"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()
