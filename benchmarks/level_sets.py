"""The level-set engine and its priors. `segmentation.py` sets the whole method beside other segmenters."""

from functools import partial

import numpy as np
from case import Case
from scipy import signal
from skimage import segmentation

from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation import engine, score
from uslab.segmentation.annular import evolve_wall
from uslab.segmentation.annulus import Annulus, fit_annulus
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.energies import RegionForce, evolve_region
from uslab.segmentation.learned import learn_shape, register
from uslab.segmentation.start import simulate_clicks, six_point_start


def dense_force(envelope, phi, radius=10):
    """Eq. 8.7 at every pixel, by FFT convolution with the disc."""
    disc = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) < radius
    power, inside = envelope**2 / 2, engine.heaviside(-phi)
    images = np.array([inside, 1 - inside, inside * power, (1 - inside) * power])
    a_in, a_out, sum_in, sum_out = np.maximum(signal.fftconvolve(images, disc[None], "same", (1, 2)), 1e-9)
    s_in, s_out = sum_in / a_in, sum_out / a_out
    bracket = (power / s_out - 1) / a_out + (power / s_in - 1) / a_in
    return np.sqrt(s_in * s_out) * (s_out - s_in) / (s_in + s_out) ** 2 * bracket


def chan_vese(rng):
    position = (np.indices((200, 200)) - 100).T @ (1, 1j)
    truth = np.abs(position) < 55 + 8 * np.cos(3 * np.angle(position))
    image, phi = truth + rng.normal(0, 0.3, truth.shape), np.abs(position) - 55
    ours = partial(evolve_region, image, phi)
    peer = partial(segmentation.chan_vese, image, mu=0.05, init_level_set=-phi / 20, dt=2)
    remark = f"Dice {score(ours().phi < 0, truth).dice:.3f} against {score(peer(), truth).dice:.3f}"
    return Case("global Chan-Vese, 200 x 200", ours, "skimage chan_vese", peer, remark=remark)


def cases():
    rng = np.random.default_rng(0)
    yield chan_vese(rng)

    heart, *training = simulate_hearts(rng, frames=11)
    image = heart.frame.data
    start = six_point_start(
        simulate_clicks(heart.endocardium, heart.epicardium, image.shape, rng=rng), image.shape
    )
    phi = engine.signed_distance([start.endocardium, start.epicardium], start.mask)
    force, band = RegionForce(image, "bhattacharyya", radius=10), engine.Band(phi)
    gap = np.abs(force(band) - dense_force(image, phi)[band.pixels]).max() / np.abs(force(band)).max()
    yield Case(
        "localized Bhattacharyya force, 249 x 168",
        lambda: force(engine.Band(phi)),
        "eq. 8.7 by FFT convolution",
        partial(dense_force, image, phi),
        remark=f"they differ by {gap:.0e} of the largest",
    )

    shape = learn_shape((case.endocardium, case.epicardium) for case in training)
    for name, prior, remark in [
        ("annular", "annular", "target 60 ms; published 13.5 s"),
        ("Chen's", shape, "published 36.7 s"),
        ("no", "none", ""),
    ]:
        yield Case(
            f"evolve_wall, {name} prior", partial(evolve_wall, image, start, prior=prior), remark=remark
        )

    found = evolve_wall(image, start)
    contour = engine.reinitialise(found.phi)[1]
    annulus = Annulus(Ellipse.fit(start.endocardium), Ellipse.fit(start.epicardium))
    yield Case(
        "the ellipse fits within evolve_wall (Table 8.4)",
        lambda: [annulus.refit(contour) for _ in found.history],
        remark="published: 1 to 3 % of the whole",
    )
    yield Case(f"annular fit, {len(contour)} points", partial(fit_annulus, contour), remark="published 13 ms")
    pose = partial(
        register, shape.placed_on(heart.epicardium + 2), np.vstack([heart.endocardium, heart.epicardium])[::4]
    )
    descent = partial(pose, method="descent")
    remark = f"residual {pose().history[-1]:.2f} px against {descent().history[-1]:.2f}"
    yield Case("Chen's registration", pose, "eq. D.3 to D.5 by descent", descent, remark=remark)
