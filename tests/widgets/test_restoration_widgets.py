import numpy as np
import pytest

from uslab import speckle
from uslab.widgets import restoration

SCENE = speckle.sample("complex-ggd", 0.5, (56, 64), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("build", "values"),
    [
        (lambda: restoration.deconvolution_explorer(SCENE, (12e-6, 40e-6)), ("laplace", 10, 0.8)),
        (lambda: restoration.psf_explorer((6e-6, 40e-6)), ("bispectrum", 2.0, -1.0)),
    ],
)
def test_the_picture_follows_every_control(build, values):
    controls, status, picture = build().children
    for control, value in zip(controls.children, values, strict=True):
        before = picture.value
        control.value = value
        assert picture.value != before
        assert status.value == ""
