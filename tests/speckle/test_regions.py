import numpy as np
import pytest
from scipy import ndimage

from uslab import speckle


@pytest.mark.parametrize(
    ("law", "shape", "rtol"),
    [("nakagami", 0.7, 1e-9), ("rayleigh", None, 1e-9), ("ggd", 0.9, 5e-3), ("complex-ggd", 1.2, 5e-3)],
)
def test_a_map_is_the_fit_in_each_window(law, shape, rtol):
    image = speckle.sample(law, shape, (61, 38), np.random.default_rng(0))
    image[:5] *= 1e7  # A ring-down must not spoil the weak echoes below it.
    result = speckle.parametric_map(image, law, (21, 12))
    for row, column in [(30, 17), (60, 0), (45, 37)]:
        expected = speckle.fit(image[row - 10 : row + 11, max(column - 6, 0) : column + 6], law)
        assert result.scale[row, column] == pytest.approx(expected.scale, rel=2 * rtol)
        assert result.shape[row, column] == pytest.approx(expected.shape or np.nan, rel=rtol, nan_ok=True)


@pytest.mark.parametrize("law", ["nakagami", "ggd"])
def test_a_map_is_nan_where_there_is_nothing_to_fit(law):
    image = np.round(8 * speckle.sample(law, 1.0, (120, 90), np.random.default_rng(1)))
    image[:, :30] = 0
    mask = np.arange(120)[:, None] + np.zeros(90) < 100
    shapes = speckle.parametric_map(image, law, (31, 21), mask=mask).shape
    assert np.isnan(shapes[:, :18]).all() and np.isnan(shapes[100:]).all()
    assert np.median(shapes[:100, 30:]) == pytest.approx(1, rel=0.08)


@pytest.mark.parametrize("window", [(12, 5), (1, 11), (301, 400)])
def test_a_map_of_a_tall_stack_has_no_seams(window):
    stack = np.random.default_rng(3).rayleigh(size=(2, 290, 301))
    sums = [ndimage.uniform_filter(each, (1, *window), mode="constant") for each in (stack**2, 0 * stack + 1)]
    np.testing.assert_allclose(speckle.parametric_map(stack, "nakagami", window).scale ** 2, np.divide(*sums))


def test_regions_are_fitted_as_they_would_be_alone():
    image = speckle.sample("ggd", 1.0, (2, 45, 31), np.random.default_rng(2))
    result = speckle.fit_regions(speckle.tiles(image, (20, 10)), "ggd")
    assert result.shape.shape == (2, 2, 3)
    assert result.shape[1, 1, 2] == speckle.fit(image[1, 20:40, 20:30], "ggd").shape


def test_a_bad_region_is_named():
    with pytest.raises(ValueError, match=r"region 1.*constant"):
        speckle.fit_regions([np.arange(20), np.ones(20)], "nakagami")
