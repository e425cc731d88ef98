"""Gaussian noise that is made on the device that needs it, and is the same on every device."""

import math

import numpy as np
from numpy.typing import DTypeLike

from uslab.devices import Array, namespace, to_device
from uslab.frame import check_choice

# What ``np.random.default_rng`` takes.
Seed = np.random.Generator | int | None
# A processor is fastest on what fits its cache, and a GPU on as much as it can get.
_AT_ONCE = {"cpu": 2**14, "cuda": 2**24}


def gaussian_pair(
    shape: tuple[int, ...], rng: Seed, *, dtype: DTypeLike = np.float64, device: str = "cpu"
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
    check_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
    seed = to_device(np.random.default_rng(rng).integers(2**64, size=1, dtype=np.uint64), device)
    xp, size = namespace(seed), math.prod(shape)
    pair = xp.empty((2, size), dtype=getattr(xp, np.dtype(dtype).name), device=seed.device)
    for start in range(0, size, _AT_ONCE[device]):
        stop = min(start + _AT_ONCE[device], size)
        words = splitmix(seed, start, stop)
        # Single precision holds 24 bits exactly. Adding 1 keeps the logarithm's argument above zero.
        high, low = xp.astype(words >> 40, pair.dtype), xp.astype(words & 0xFFFFFF, pair.dtype)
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
