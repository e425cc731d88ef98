"""Speckle"""

from functools import partial

import numpy as np
from case import Case, enlarged
from scipy import stats

from uslab import speckle


def cases(scale):
    rng = np.random.default_rng(11)
    for law, peer in [("nakagami", stats.nakagami), ("ggd", stats.gennorm)]:
        samples = speckle.sample(law, 0.8, 405 * 29 * scale, rng)
        ours, theirs = partial(speckle.fit, samples, law), partial(peer.fit, samples, floc=0)
        yield Case(f"Fit {law}, 405 x 29 samples", ours, "scipy.stats", theirs)
    envelope = rng.rayleigh(size=enlarged((2048, 256), scale))
    yield Case("Nakagami map, 2048 x 256", partial(speckle.parametric_map, envelope, "nakagami", (65, 9)))
