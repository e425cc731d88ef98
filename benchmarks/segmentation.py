"""Both myocardium methods beside scikit-image's three, from the same six-point start, on simulated echo.

Times are for one image. Dice is the mean over ten frames of five hearts. The library methods work on a crop
round the start, with settings chosen on the same tuning hearts as ours.
"""

from functools import partial

import numpy as np
from case import Case
from scipy import ndimage
from skimage import segmentation

from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation import ring, study
from uslab.segmentation.start import simulate_clicks, six_point_start


def peer(segment):
    """Make a variant of ``segment(smoothed crop, starting wall, its two contours)``."""

    def variant(heart, points):
        start = six_point_start(points, heart.frame.shape)
        corner = np.maximum(start.epicardium.min(axis=0) - 12, 0).astype(int)
        window = tuple(map(slice, corner, start.epicardium.max(axis=0).astype(int) + 13))
        image = ndimage.gaussian_filter(heart.frame.data[window] ** 0.35, 1.5)
        contours = [start.endocardium - corner, start.epicardium - corner]
        mask = np.zeros(heart.frame.shape, bool)
        mask[window] = segment(image / image.max(), start.mask[window], contours)
        return mask

    return variant


@peer
def chan_vese(image, wall, contours):
    distance = ndimage.distance_transform_edt(wall) - ndimage.distance_transform_edt(~wall)
    # Two global levels cannot tell the wall from its surroundings, so more steps only lose Dice.
    return segmentation.chan_vese(image, mu=0.25, init_level_set=distance / 10, max_num_iter=20, tol=0)


@peer
def active_contour(image, wall, contours):
    options = {"alpha": 0, "beta": 0.1, "w_edge": 0.5, "gamma": 0.02, "max_num_iter": 100}
    inner, outer = (segmentation.active_contour(image, contour[::2], **options) for contour in contours)
    return ring.wall_mask(inner, outer, image.shape)


@peer
def random_walker(image, wall, contours):
    seeds = ndimage.binary_erosion(wall, iterations=4) + 2 * ~ndimage.binary_dilation(wall, iterations=4)
    middle = (contours[0] + contours[1]) / 2
    seeds[tuple(np.clip(middle.round(), 0, np.subtract(image.shape, 1)).astype(int).T)] = 1
    return segmentation.random_walker(image, seeds, beta=3000, mode="bf") == 1


def cases():
    rng = np.random.default_rng(0)
    hearts = simulate_hearts(rng, frames=10)
    ours = {"radial": study.method("echo"), "level-set": study.method("echo", "level-set")}
    peers = {"chan_vese": chan_vese, "active_contour": active_contour, "random_walker": random_walker}
    dice = study.summarise(study.run_study(hearts, {"start": study.start_only} | ours | peers, rng=rng))[
        "dice"
    ]
    heart = hearts[0]
    points = simulate_clicks(heart.endocardium, heart.epicardium, heart.frame.shape, rng=rng)
    for name, variant in ours.items():
        for peer_name, rival in peers.items():
            yield Case(
                f"segment_myocardium, {name}, 249 x 168",
                partial(variant, heart, points),
                f"skimage {peer_name}",
                partial(rival, heart, points),
                remark=f"Dice {dice[name]:.3f} against {dice[peer_name]:.3f}; start {dice['start']:.3f}",
            )
    click = heart.endocardium.mean(axis=0)
    yield Case("segment_myocardium, radial from one click", partial(ours["radial"], heart, click))
