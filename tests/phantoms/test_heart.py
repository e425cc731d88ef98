import numpy as np
import pytest
from scipy import ndimage

from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation import indices, ring, score
from uslab.segmentation.ellipse import Ellipse


@pytest.fixture(scope="module")
def beat():
    return simulate_hearts(np.random.default_rng(1), hearts=1, frames=4)


def test_contours_mask_and_image_agree(beat):
    for heart in beat:
        assert heart.frame.shape == (249, 168)
        blood, whole = (ring.fill(c, heart.frame.shape) for c in (heart.endocardium, heart.epicardium))
        assert score(whole & ~blood, heart.mask).dice > 0.995
        lining = ndimage.binary_dilation(blood, iterations=3) & heart.mask
        rim = blood & ~ndimage.binary_erosion(blood, iterations=3)
        assert np.median(heart.frame.data[lining]) > 2 * np.median(heart.frame.data[rim])
        assert np.abs(Ellipse.fit(heart.endocardium).distance(heart.endocardium)).max() > 0.5


def test_the_cavity_shrinks_and_the_muscle_keeps_its_area(beat):
    inner, outer = np.transpose(
        [[indices.cavity_area(c) for c in (h.endocardium, h.epicardium)] for h in beat]
    )
    assert inner[2] / inner[0] == pytest.approx(0.73**2)
    assert outer - inner == pytest.approx(outer[0] - inner[0], rel=1e-3)


def test_the_seed_fixes_the_frames(beat):
    again = simulate_hearts(np.random.default_rng(1), hearts=1, frames=1)[0]
    assert np.array_equal(again.frame.data, beat[0].frame.data)
