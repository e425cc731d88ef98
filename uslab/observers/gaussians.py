"""Gaussian noise that is made on the device that needs it, and is the same on every device."""

import math

import numpy as np
from numpy.typing import DTypeLike

from uslab.devices import Array, namespace, to_device

# A processor is fastest on what fits its cache, and a GPU on as much as it can get.
_AT_ONCE = {"cpu": 2**14, "cuda": 2**24}


def gaussian_pair(
    shape: tuple[int, ...],
    rng: np.random.Generator | int | None,
    *,
    dtype: DTypeLike = np.float64,
    device: str = "cpu",
) -> tuple[Array, Array]:
    """Two independent arrays of standard normal numbers. `dtype` and `device` change only their rounding.

    NumPy's generators run on the host, one number after another. Here `rng` gives only the seed of
    SplitMix64, whose n-th word is a function of n, so a GPU can compute all at once. The Box-Muller
    transform turns 2 x 24 bits of each word into a pair, which can reach 5.8 standard deviations.

    >>> first, second = gaussian_pair((300, 300), 0)
    >>> np.cov(first.ravel(), second.ravel()).round(1) + 0
    array([[1., 0.],
           [0., 1.]])
    """
    seed = to_device(np.random.default_rng(rng).integers(2**64, size=1, dtype=np.uint64), device)
    xp = namespace(seed)
    pair = xp.empty((2, math.prod(shape)), dtype=getattr(xp, np.dtype(dtype).name), device=seed.device)
    step = _AT_ONCE[device]
    for start in range(0, pair.shape[1], step):
        stop = min(start + step, pair.shape[1])
        words = splitmix(seed, start, stop)
        high, low = (
            xp.astype(xp.astype(bits, xp.int32), pair.dtype) for bits in (words >> 40, words & 0xFFFFFF)
        )
        radius, angle = xp.sqrt(-2 * xp.log((high + 1) * 2.0**-24)), low * (2 * np.pi * 2.0**-24)
        pair[0, start:stop], pair[1, start:stop] = radius * xp.cos(angle), radius * xp.sin(angle)
    return xp.reshape(pair[0, :], shape), xp.reshape(pair[1, :], shape)


def splitmix(seed: Array, start: int, stop: int) -> Array:
    """Words `start` to `stop` of the SplitMix64 generator, from a 64-bit `seed` in an array of one."""
    words = namespace(seed).arange(start + 1, stop + 1, dtype=seed.dtype, device=seed.device)
    words *= 0x9E3779B97F4A7C15
    words += seed
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> shift
        words *= multiplier
    words ^= words >> 31
    return words
