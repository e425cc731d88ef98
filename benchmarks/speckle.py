"""Speckle fits beside scipy.stats."""

from functools import partial

import numpy as np
from case import Case
from scipy import stats

from uslab import speckle


def cases():
    rng = np.random.default_rng(11)
    for law, peer in [("nakagami", stats.nakagami), ("ggd", stats.gennorm)]:
        for size in (405 * 29, 4050 * 29):
            samples = speckle.sample(law, 0.8, size, rng)
            ours, theirs = partial(speckle.fit, samples, law), partial(peer.fit, samples, floc=0)
            yield Case(f"Fit {law}, {size} samples", ours, "scipy.stats", theirs)
    envelope = rng.rayleigh(size=(2048, 256))
    yield Case("Nakagami map, 2048 x 256", partial(speckle.parametric_map, envelope, "nakagami", (65, 9)))
