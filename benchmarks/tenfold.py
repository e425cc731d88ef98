"""Each method beside itself on ten times the pixels. Here the ratio is the growth in time."""

from functools import partial

import numpy as np
from case import Case, megabytes

from uslab import acoustics, imaging, observers, restoration, speckle
from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation import segment_myocardium


def jobs(tall, wide):
    """The jobs on frames so many times taller and wider than the theses'."""
    rng = np.random.default_rng(5)
    psf = acoustics.psf(acoustics.RMV_707B, (11.84e-6, 30e-6), kind="iq")
    iq, _ = restoration.ggd_scene(psf, 0.5, (210 * tall, 382 * wide), snr_db=30, rng=rng)
    iq = iq.replace(data=iq.data.astype(np.complex64))
    for method in ("wiener", "laplace", "ggd"):
        yield f"deconvolve, {method}, 210 x 382 IQ", partial(restoration.deconvolve, iq, psf, method)
    yield "estimate_shape, 210 x 382 IQ", partial(restoration.estimate_shape, iq, psf)
    yield "estimate_psf, 210 x 382 IQ", partial(restoration.estimate_psf, iq)
    yield (
        "Nakagami map, 210 x 382",
        partial(speckle.parametric_map, imaging.envelope(iq), "nakagami", (31, 31)),
    )

    system, task = observers.thesis_system(), observers.thesis_task(4, shape=(640 * tall, 64 * wide))
    rf = system.acquire(task.malignant, 1, rng=rng, dtype=np.float32)[0]
    yield "Segmented IWF, 640 x 64", partial(observers.iterative_wiener, rf, system)

    (heart,) = simulate_hearts(rng, hearts=1, frames=1)
    zoom = round((tall * wide) ** 0.5)
    frame = heart.frame.replace(data=np.kron(heart.frame.data, np.ones((zoom, zoom))))
    points = zoom * np.array([*heart.epicardium[::52], heart.endocardium[0]])
    for method in ("radial", "level-set"):
        name = f"segment_myocardium, {method}, 249 x 168 (nine times)"
        yield name, partial(segment_myocardium, frame, points, method=method)


def cases():
    for (name, small), (_, large) in zip(jobs(1, 1), jobs(5, 2), strict=True):
        small()
        growth = megabytes(large) / megabytes(small)
        yield Case(name, small, "ten times the pixels", large, remark=f"Memory grows {growth:.1f} times.")
