from functools import partial
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest
from scipy import fft, stats

from uslab import devices, observers
from uslab.observers.gaussians import gaussian_pair, splitmix


def test_the_words_are_splitmix64s():
    state, expected = 2**64 - 5, []
    for _ in range(6):
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(z ^ z >> 31)
    assert splitmix(np.array([2**64 - 5], np.uint64), 2, 6).tolist() == expected[2:]
    assert splitmix(np.zeros(1, np.uint64), 0, 1).tolist() == [0xE220A8397B1DCDAF]


def test_each_pair_is_the_box_muller_transform_of_its_own_word():
    seed = np.random.default_rng(7).integers(2**64, size=1, dtype=np.uint64)
    words = splitmix(seed, 0, 40_001)  # more than are made at once
    expected = np.sqrt(-2 * np.log((words // 2**40 + 1) / 2**24)) * np.exp(
        2j * np.pi * (words % 2**24) / 2**24
    )
    np.testing.assert_allclose(gaussian_pair((40_001,), 7), [expected.real, expected.imag], atol=1e-12)


@pytest.mark.parametrize("dtype", [int, np.float16, complex])
def test_types_that_cannot_hold_the_numbers_are_refused(dtype):
    with pytest.raises(ValueError, match="dtype must be one of"):
        observers.System([[1.0]], 10).acquire(np.zeros((3, 2)), 1, dtype=dtype)


def test_the_numbers_are_normal_white_and_independent():
    rng = np.random.default_rng(0)
    draws = np.concatenate([gaussian_pair((200_001,), rng, dtype=np.float32) for _ in range(2)], dtype=float)
    assert min(stats.kstest(each, "norm").pvalue for each in draws) > 1e-3
    assert np.mean(np.abs(draws) > 3.5) == pytest.approx(2 * stats.norm.sf(3.5), rel=0.2)
    # Every correlation at every lag, of the numbers and of their squares, is at the level of chance.
    spectra = fft.rfft(stats.zscore(np.vstack([draws, draws**2]), axis=1)[:, :200_000])
    correlations = fft.irfft(spectra[:, None] * spectra.conj()) / 200_000
    correlations[..., 0] -= np.eye(8)
    assert np.abs(correlations).max() < 6.5 / 200_000**0.5


def test_frames_and_their_envelopes_stay_on_the_device(monkeypatch):
    elsewhere = strict.Device("device1")
    monkeypatch.setattr(
        devices, "_cupy", lambda: SimpleNamespace(asarray=partial(strict.asarray, device=elsewhere))
    )
    task = observers.Task(np.zeros((131, 67)), -0.5 * np.eye(131, 67))
    system = observers.System([[1.0, 0.3], [-2.0, 0.1]], 20)
    here, there = (system.acquire(task.malignant, 3, rng=1, device=each) for each in ("cpu", "cuda"))
    scores = observers.smith_wagner(there, task)
    assert there.device == scores.device == elsewhere
    np.testing.assert_allclose(devices.to_host(scores), observers.smith_wagner(here, task))
