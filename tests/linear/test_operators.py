import numpy as np
import pytest
from scipy import fft, signal

from uslab.linear import BOUNDARIES, Convolution, DepthVaryingBlur, depth_weights

SHAPE = (15, 13)


def random(shape, dtype, seed=0):
    values = np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("size", [(5, 3), (4, 6), (1, 1), SHAPE])
def test_zero_boundary_is_scipys_same(size, dtype):
    psf, x = random(size, dtype), random(SHAPE, dtype, 1)
    assert np.allclose(Convolution(psf, SHAPE, boundary="zero").forward(x), signal.convolve(x, psf, "same"))


@pytest.mark.parametrize("dtype", [float, complex])
def test_periodic_boundary_wraps(dtype):
    psf, x = random((5, 3), dtype), random(SHAPE, dtype, 1)
    expected = signal.convolve2d(x, psf, "same", boundary="wrap")
    assert np.allclose(Convolution(psf, SHAPE, boundary="periodic").forward(x), expected)


@pytest.mark.parametrize("size", [(5, 3), (4, 6)])
def test_open_boundary_is_a_crop_of_a_larger_scene(size):
    blur = Convolution(random(size, complex), SHAPE)
    x = random(blur.domain, complex, 1)
    scene = np.roll(x, np.floor_divide(size, 2), (0, 1))
    assert np.allclose(blur.forward(x), blur.crop(signal.convolve(scene, blur.psf, "valid")))


@pytest.mark.parametrize("shape", [(15, 13), (16, 26), (13, 16)])
def test_real_spectra_have_one_layout_whichever_axis_is_awkward(shape):
    blur, x = Convolution([[1.0]], shape, boundary="periodic"), random((2, *shape), float)
    assert np.allclose(blur.spectrum(x), fft.rfft2(x))
    assert np.allclose(blur.image(fft.rfft2(x)), x)


def test_agrees_with_pylops():
    pylops = pytest.importorskip("pylops")
    psf, x = random((5, 3), complex), random(SHAPE, complex, 1)
    peer = pylops.signalprocessing.Convolve2D(SHAPE, psf, offset=(2, 1), dtype="complex128")
    blur = Convolution(psf, SHAPE, boundary="zero")
    assert np.allclose(blur.forward(x), peer @ x)
    assert np.allclose(blur.adjoint(x), peer.H @ x)


@pytest.mark.parametrize("dtype", [float, complex, np.float32, np.complex64])
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("varies_with", [None, "echo", "scatterer"])
def test_adjoint_precision_and_stacks(varies_with, boundary, dtype):
    psfs = random((3, 5, 4), dtype)
    if varies_with:
        blur = DepthVaryingBlur(psfs, SHAPE, boundary=boundary, varies_with=varies_with)
    else:
        blur = Convolution(psfs[0], SHAPE, boundary=boundary)
    x, y = random((2, *blur.domain), dtype, 1), random((2, *SHAPE), dtype, 2)
    assert blur.forward(x).dtype == blur.adjoint(y).dtype == dtype
    assert np.vdot(y, blur.forward(x)) == pytest.approx(np.vdot(blur.adjoint(y), x), rel=1e-4)
    assert np.allclose(blur.normal(x), blur.adjoint(blur.forward(x)), atol=1e-3)
    assert np.allclose(blur.forward(x)[1], blur.forward(x[1]), atol=1e-4)


@pytest.mark.parametrize("interpolate", [True, False])
def test_depth_varying_blur_is_equation_4_13(interpolate):
    psfs, x = random((3, 5, 3), complex), random(SHAPE, complex, 1)
    weights = depth_weights(SHAPE[0], 3, interpolate=interpolate)[..., None]
    options = {"boundary": "zero", "interpolate": interpolate}
    after = sum(d * signal.convolve(x, h, "same") for d, h in zip(weights, psfs, strict=True))
    before = sum(signal.convolve(d * x, h, "same") for d, h in zip(weights, psfs, strict=True))
    assert np.allclose(weights.sum(axis=0), 1)
    assert np.allclose(DepthVaryingBlur(psfs, SHAPE, **options).forward(x), after)
    assert np.allclose(DepthVaryingBlur(psfs, SHAPE, varies_with="scatterer", **options).forward(x), before)


def test_scatterers_outside_the_frame_take_the_nearest_psf():
    psfs = random((2, 4, 1), float)
    blur = DepthVaryingBlur(psfs, SHAPE, varies_with="scatterer")
    for row, psf in ((-2, psfs[0]), (SHAPE[0], psfs[1])):
        x = np.zeros(blur.domain)
        x[row, 3] = 1
        assert np.allclose(blur.forward(x), Convolution(psf, SHAPE).forward(x))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Convolution(np.zeros((3, 3)), SHAPE), "zero everywhere"),
        (lambda: Convolution(np.ones((17, 3)), SHAPE), "larger than the frame"),
        (lambda: Convolution([[np.nan]], SHAPE), "NaN"),
        (lambda: Convolution([[1j]], SHAPE, dtype=float), "real PSF"),
        (lambda: Convolution([[1]], SHAPE, boundary="mirror"), "boundary"),
        (lambda: Convolution([[1]], SHAPE).forward(np.ones(SHAPE, complex)), "operator is real"),
        (lambda: DepthVaryingBlur(np.ones((3, 3)), SHAPE), "segment"),
        (lambda: DepthVaryingBlur(np.ones((16, 1, 1)), SHAPE), "depth segments"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()
