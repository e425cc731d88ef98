"""The GPU path, with array-api-strict standing in for CuPy.

Its second device refuses to mix with host arrays or to turn into one, as a GPU does.
"""

import sys
from collections import Counter
from functools import partial
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest

from uslab import Frame, devices, observers
from uslab.devices import to_host
from uslab.linear import BOUNDARIES, Convolution, DepthVaryingBlur, WienerSolver, solve_l1
from uslab.restoration import METHODS, _stacks, deconvolve, ggd_scene

ELSEWHERE = strict.Device("device1")
send = partial(strict.asarray, device=ELSEWHERE)
DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
TASK = observers.Task(np.pad(np.full((6, 5), -0.7), 14), np.pad(np.full((8, 7), -0.7), 13))
SYSTEM = observers.System([[1.0, 0.3], [-2.0, 0.1], [0.7, -0.4]], snr_db=20)


@pytest.fixture
def cuda(monkeypatch):
    """Sends what is meant for "cuda" to the stand-in, and lists the arrays that were transformed there."""
    monkeypatch.setattr(devices, "_cupy", lambda: SimpleNamespace(asarray=send))
    transformed, spectrum = [], Convolution.spectrum

    def watched(blur, image, **options):
        if image.device == ELSEWHERE:
            transformed.append(image.shape)
        return spectrum(blur, image, **options)

    monkeypatch.setattr(Convolution, "spectrum", watched)
    return transformed


def noise(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def scene(dtype, segments=1, frames=()):
    """Sparse scatterers behind a PSF that has phase, and changes a little with depth."""
    psfs = noise((5, 3), dtype, 1) + 0.2 * noise((segments, 5, 3), dtype, 3)
    y = DepthVaryingBlur(psfs, (41, 23), boundary="zero").forward(noise((*frames, 41, 23), dtype) ** 3)
    return Frame(y + 2 * noise(y.shape, dtype, 2), "iq" if np.iscomplexobj(y) else "rf"), psfs


def assert_close(found, expected, tolerance):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected) != 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_operators_work_where_the_stack_is(boundary, dtype):
    psfs, options = noise((2, 4, 3), dtype), {"shape": (16, 13), "boundary": boundary}
    varying = (DepthVaryingBlur(psfs, varies_with=each, **options) for each in ("echo", "scatterer"))
    for blur in (Convolution(psfs[0], **options), *varying):
        for apply, shape in ((blur.forward, blur.domain), (blur.adjoint, blur.shape)):
            stack = noise((3, *shape), dtype)
            result = apply(send(stack))
            assert result.device == ELSEWHERE
            assert_close(to_host(result), np.array([apply(each) for each in stack]), 1e-5)


@pytest.mark.parametrize("segments", [1, 2])
@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(
    "solve",
    [lambda blur, y: WienerSolver(blur).solve(y, 0.1), partial(solve_l1, weight=2.0)],
    ids=["wiener", "l1"],
)
def test_linear_solvers_take_a_stack_whole(solve, boundary, segments):
    stack, psfs = scene(np.complex128, segments, frames=[2])
    operator, psf = (Convolution, psfs[0]) if segments == 1 else (DepthVaryingBlur, psfs)
    blur = operator(psf, stack.shape, boundary=boundary)
    solution = solve(blur, send(stack.data))
    assert solution.converged and solution.x.device == ELSEWHERE
    one_by_one = np.array([solve(blur, y).x for y in stack.data])
    assert_close(blur.crop(to_host(solution.x)), blur.crop(one_by_one), 1e-3)


@pytest.mark.parametrize(
    ("dtype", "boundary", "segments"),
    [
        (np.float32, "open", 1),
        (np.complex64, "open", 1),
        (np.complex64, "open", 2),
        (np.float64, "zero", 1),
        (np.float32, "periodic", 1),
    ],
)
@pytest.mark.parametrize("method", METHODS[1:])
def test_deconvolution_agrees_with_numpy(method, dtype, boundary, segments, cuda):
    frame, psfs = scene(dtype, segments)
    options = {"noise": 2.0} | {"ggd-em": {"max_iterations": 3}, "ggd": {"max_iterations": 10}}.get(
        method, {}
    )
    here = deconvolve(frame, psfs, method, boundary=boundary, **options)
    assert not cuda
    there = deconvolve(frame, psfs, method, boundary=boundary, device="cuda", **options)
    assert len(cuda) > len(there.history)
    assert_close(there.reflectivity.data, here.reflectivity.data, 1e-3)
    assert (there.converged, there.shape) == (here.converged, pytest.approx(here.shape, rel=1e-3))


def test_blind_deconvolution_and_a_prior_agree_with_numpy(cuda):
    frame, psfs = scene(np.float32)
    for options in ({"method": "wiener"}, {"psf": psfs, "method": "wiener", "prior": 1 + frame.data**2}):
        here, there = (deconvolve(frame, device=device, **options) for device in devices.DEVICES)
        assert_close(there.reflectivity.data, here.reflectivity.data, 1e-3)
    assert cuda


@pytest.mark.parametrize("method", METHODS)
def test_a_stack_on_the_cpu_equals_its_frames_one_by_one(method):
    stack, psfs = scene(np.complex64, frames=[3])
    stack = stack.replace(data=stack.data * np.float32([1, 100, 0.01])[:, None, None], spacing=(1e-4, 3e-4))
    restore = partial(deconvolve, psf=psfs, method=method, boundary="zero")
    whole, parts = restore(stack), [restore(stack.replace(data=data)) for data in stack.data]
    for found, part in zip(whole.reflectivity.data, parts, strict=True):
        assert_close(found, part.reflectivity.data, 1e-5)
    assert whole.reflectivity.spacing == stack.spacing
    assert whole.shape == pytest.approx(np.median([part.shape for part in parts]), rel=1e-5)


def unlike_frames(dtype):
    """Frames that differ in shape, noise, gain and PSF, and so stop at different steps."""
    rng, window = np.random.default_rng(0), np.outer(np.hanning(7)[1:-1], np.hanning(5)[1:-1])
    psfs = (window * (1 + 0.3 * noise((3, 1, 5, 3), dtype))).astype(dtype)
    frames = [
        ggd_scene(psf[0], shape, (37, 26), snr_db=snr_db, rng=rng)[0]
        for psf, shape, snr_db in zip(psfs, (0.3, 4, 0.6), (25, 10, 15), strict=True)
    ]
    data = np.array([gain * each.data for gain, each in zip((1, 1e4, 1e-3), frames, strict=True)], dtype)
    return frames[0].replace(data=data), psfs


@pytest.mark.parametrize(
    ("dtype", "boundary", "layout"),
    [(np.complex64, "open", "shared"), (np.float32, "open", "own"), (np.complex128, "zero", "own, by depth")],
)
@pytest.mark.parametrize("method", METHODS[1:])
def test_a_stack_on_a_device_equals_its_frames_alone(method, dtype, boundary, layout, cuda):
    stack, psfs = unlike_frames(dtype)
    psf = {"shared": psfs[0], "own": psfs}.get(layout, np.concatenate([psfs, 0.8 * psfs], axis=1))
    options = {"ggd-em": {"tolerance": 0.03, "inner_iterations": 4}, "ggd": {"tolerance": 0.1}}.get(
        method, {}
    )
    restore = partial(deconvolve, method=method, boundary=boundary, noise="spectrum", **options)
    whole = restore(stack, psf, device="cuda")
    assert {shape[0] for shape in cuda} == {3}
    parts = [
        restore(stack.replace(data=data), psf if layout == "shared" else psf[k])
        for k, data in enumerate(stack.data)
    ]
    assert len({len(part.history) for part in parts}) > 1
    for found, part in zip(whole.reflectivity.data, parts, strict=True):
        assert_close(found, part.reflectivity.data, 1e-3)
    assert whole.frame_shapes == pytest.approx([part.shape for part in parts], rel=1e-3)
    assert whole.frame_weights == pytest.approx([part.weight for part in parts], rel=1e-3)
    assert whole.converged == all(part.converged for part in parts)
    if method != "wiener":
        assert whole.history == pytest.approx(max((part.history for part in parts), key=len), rel=1e-2)


def test_a_long_stack_goes_to_the_device_in_parts(cuda, monkeypatch):
    stack, psfs = unlike_frames(np.float32)
    monkeypatch.setitem(_stacks.SAMPLES_AT_ONCE, "cuda", 2 * 37 * 26)
    here, there = (deconvolve(stack, psfs, "wiener", device=each) for each in devices.DEVICES)
    assert {shape[0] for shape in cuda} == {2, 1}
    assert_close(there.reflectivity.data, here.reflectivity.data, 1e-3)
    assert there.frame_weights == pytest.approx(here.frame_weights, rel=1e-3)


@pytest.mark.parametrize("method", METHODS[1:])
def test_more_frames_need_no_more_calls_and_iterations_fetch_no_images(method, cuda, monkeypatch):
    calls, array = Counter(), type(send(0.0))
    make, export = array._new.__func__, array.__dlpack__

    def counted(cls, values, device):
        calls["arrays made"] += 1
        return make(cls, values, device=device)

    def fetched(values, **options):
        calls["images fetched" if values.size > 3 * calls["frames"] else "numbers fetched"] += 1
        return export(values, **options)

    monkeypatch.setattr(array, "_new", classmethod(counted))
    monkeypatch.setattr(array, "__dlpack__", fetched)
    stack, psfs = unlike_frames(np.complex128)

    def count(copies, iterations):
        calls.clear()
        calls["frames"] = 3 * copies
        frames = stack.replace(data=np.tile(stack.data, (copies, 1, 1)))
        options = {"inner_iterations": 2} if method == "ggd-em" else {}
        deconvolve(frames, psfs[0], method, device="cuda", max_iterations=iterations, **options)
        del calls["frames"]
        return calls.copy()

    few, many, longer = count(1, 2), count(4, 2), count(1, 10)
    assert few == many
    assert longer["arrays made"] > few["arrays made"]
    assert 0 < longer["images fetched"] == few["images fetched"] <= 4


def test_the_monte_carlo_agrees_with_numpy(cuda):
    statistics = {
        "ideal": lambda rf: observers.ideal_statistic(rf, TASK, SYSTEM, tolerance=1e-5),
        "series": lambda rf: observers.ideal_statistic(rf, TASK, SYSTEM, terms=3),
        "bmode": lambda rf: observers.smith_wagner(rf, TASK),
        "wiener": lambda rf: observers.smith_wagner(observers.wiener_filter(rf, SYSTEM), TASK),
    }
    here, there = (
        observers.two_afc(TASK, SYSTEM, statistics, pairs=250, rng=0, device=each) for each in devices.DEVICES
    )
    assert set(cuda) == {(222, 34, 33), (28, 34, 33), (250, 34, 33)}, "two batches, filtered as one"
    for name in statistics:
        assert_close(there[name].benign, here[name].benign, 1e-4)
        assert_close(there[name].malignant, here[name].malignant, 1e-4)


def test_the_observers_steps_send_nothing_to_the_device(monkeypatch):
    rf, sent, asarray = send(SYSTEM.acquire(TASK.benign, 2, rng=0)), [], strict.asarray

    def watched(values, **options):
        if isinstance(values, np.ndarray) and values.ndim >= 2:
            sent.append(values.shape)
        return asarray(values, **options)

    def uploads(steps):
        sent.clear()
        observers.ideal_statistic(rf, TASK, SYSTEM, terms=steps)
        observers.oracle_filter(rf, TASK.benign, SYSTEM, tolerance=1e-12, max_iterations=steps)
        return len(sent)

    monkeypatch.setattr(strict, "asarray", watched)
    uploads(1)  # The filters are sent once, and kept.
    assert uploads(2) == uploads(8) > 0


def test_the_segmented_filter_takes_frames_from_a_device(cuda):
    rf = SYSTEM.acquire(np.pad(-np.ones((32, 32)), 16), 2, rng=0)
    assert_close(observers.envelope_image(send(rf), SYSTEM), observers.envelope_image(rf, SYSTEM), 1e-6)
    assert cuda


@pytest.mark.parametrize(("value", "message"), [(np.nan, "4 NaN"), (1, "float32")])
def test_bad_frames_on_a_device_are_refused(value, message):
    with pytest.raises(ValueError, match=message):
        observers.wiener_filter(send(np.full((2, 2), value)), observers.System([[1.0]], 0))


@pytest.mark.parametrize(("device", "message"), [("cuda", "needs an NVIDIA GPU and CuPy"), ("gpu", "'cuda'")])
def test_a_device_that_is_not_there_is_refused(device, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match=message):
        deconvolve(*scene(np.float32), device=device)
    with pytest.raises(ValueError, match=message):
        observers.two_afc(TASK, SYSTEM, {}, device=device)
