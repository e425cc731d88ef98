import numpy as np
import pytest
from scipy.spatial.distance import directed_hausdorff
from skimage.draw import polygon2mask

from uslab.segmentation import indices, metrics, ring, score
from uslab.segmentation.ellipse import Ellipse


def annulus(inner, outer, center=(50, 61), step=(1, 1)):
    rows, columns = np.ogrid[:101, :131]
    distance = np.hypot((rows - center[0]) * step[0], (columns - center[1]) * step[1])
    return (distance > inner) & (distance < outer)


@pytest.mark.parametrize("step", [(1, 1), (1.5, 0.6)])
def test_concentric_rings_have_the_scores_of_geometry(step):
    result = score(annulus(20, 30, step=step), annulus(22, 34, step=step), step)
    assert result.dice == pytest.approx(2 * (30**2 - 22**2) / (30**2 - 20**2 + 34**2 - 22**2), abs=0.01)
    assert result.endocardium.dice == pytest.approx(2 * 20**2 / (20**2 + 22**2), abs=0.01)
    assert result.epicardium.dice == pytest.approx(2 * 30**2 / (30**2 + 34**2), abs=0.01)
    assert (result.endocardium.rmsd, result.epicardium.rmsd) == pytest.approx((2, 4), abs=0.15)
    assert result.rmsd == pytest.approx(np.sqrt((21 * 2**2 + 32 * 4**2) / 53), abs=0.15)
    assert 4 <= result.hausdorff <= 4 + max(step)


def test_hausdorff_agrees_with_scipy_and_is_symmetric():
    first, second, step = annulus(15, 30), annulus(20, 26, (44, 70)), np.array([2.0, 0.5])
    a, b = (np.concatenate(metrics.outlines(mask)) * step for mask in (first, second))
    result, reverse = score(first, second, step), score(second, first, step)
    assert result.hausdorff == pytest.approx(
        max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]), abs=0.1
    )
    assert result == reverse


def test_distances_run_between_scikit_images_contours_on_any_mask():
    for first, second in np.random.default_rng(0).random((10, 2, 9, 13)) < 0.5:
        a, b = metrics.outlines(first), metrics.outlines(second)
        gaps = [
            metrics.distance_to(target, np.concatenate(source)).max() for source, target in ((a, b), (b, a))
        ]
        assert score(first, second).hausdorff == pytest.approx(max(gaps))


def test_identical_empty_and_broken_masks():
    wall = annulus(20, 30, center=(29, 61))
    same = score(255 * wall.astype(np.uint8), wall)
    assert (same.dice, same.hausdorff, same.rmsd) == (1, 0, 0)
    assert score(np.zeros_like(wall), wall) == metrics.Score(0, np.inf, np.inf)
    assert score(wall & (np.arange(131) != 61), wall).endocardium is None


@pytest.mark.parametrize(
    ("mask", "reference", "spacing", "cause"),
    [
        (np.ones((3, 4)), np.ones((4, 3)), None, "shape"),
        (np.ones((3, 4)), np.zeros((3, 4)), None, "empty"),
        (np.arange(12).reshape(3, 4), np.ones((3, 4)), None, "labels"),
        (np.full((3, 4), np.nan), np.ones((3, 4)), None, "NaN"),
        (np.ones((3, 4)), np.ones((3, 4)), (1, 0), "spacing"),
    ],
)
def test_score_refuses(mask, reference, spacing, cause):
    with pytest.raises(ValueError, match=cause):
        score(mask, reference, spacing)


def test_fill_agrees_with_scikit_image():
    rng = np.random.default_rng(0)
    for _ in range(10):
        contour = rng.uniform(5, 30, 2) + rng.uniform(5, 20, (ring.RAYS, 1)) * ring.directions(ring.ANGLES)
        assert np.array_equal(ring.fill(contour, (37, 45)), polygon2mask((37, 45), contour))


def test_indices_of_known_shapes():
    step = np.array([0.5, 2.0])
    oval = Ellipse((40, 50), (30, 18), 0.7).contour(256)
    assert indices.cavity_area(oval / step, step) == pytest.approx(np.pi * 30 * 18, rel=1e-3)
    tangent = np.roll(oval, -1, axis=0) - np.roll(oval, 1, axis=0)
    normal = tangent[:, ::-1] * (1, -1) / np.hypot(*tangent.T)[:, None]
    thin, thick = (indices.wall_thickness(oval / step, (oval + t * normal) / step, step) for t in (6, 9))
    assert thin == pytest.approx(6, abs=0.05)
    assert indices.thickening(thin, thick) == pytest.approx(0.5, abs=0.01)


def test_ejection_fraction_of_half_ellipsoids():
    def volume(radius, length):
        heights = np.arange(0.5, length) / length
        slices = [Ellipse((0, 0), (radius * np.sqrt(1 - h**2),) * 2).contour() for h in heights]
        return indices.cavity_volume(slices, slice_spacing=1.0)

    assert volume(25, 80) == pytest.approx(2 / 3 * np.pi * 25**2 * 80, rel=2e-3)
    fraction = indices.ejection_fraction(volume(25, 80), volume(17, 70))
    assert fraction == pytest.approx(1 - 17**2 * 70 / (25**2 * 80), abs=1e-3)
    with pytest.raises(ValueError, match="swapped"):
        indices.ejection_fraction(50, 120)
