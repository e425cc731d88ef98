"""The heart's wall"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import SimpleITK as sitk
from case import Case
from scipy import ndimage
from skimage import metrics, segmentation

from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation import indices, ring, score, study
from uslab.segmentation.start import simulate_clicks, six_point_start


@cache
def fresh_hearts():
    """Ten frames of ten hearts, and six clicks on each. Our settings and the peers' were chosen on others."""
    rng = np.random.default_rng(31)
    hearts = simulate_hearts(rng, hearts=10, frames=10)
    return hearts, [simulate_clicks(h.endocardium, h.epicardium, h.frame.shape, rng=rng) for h in hearts]


def enlarge(heart, points, scale):
    """The same heart and clicks on `scale` times the pixels."""
    zoom = scale**0.5
    image, mask = (ndimage.zoom(each, zoom, order=0) for each in (heart.frame.data, heart.mask))
    contours = {"endocardium": zoom * heart.endocardium, "epicardium": zoom * heart.epicardium}
    return replace(heart, frame=heart.frame.replace(data=image), mask=mask, **contours), zoom * points


@cache
def mean_dice(variant):
    return np.mean(
        [
            score(variant(heart, points), heart.mask).dice
            for heart, points in zip(*fresh_hearts(), strict=True)
        ]
    )


def dice_remark(ours, theirs):
    dice = map(mean_dice, (ours, theirs, study.start_only))
    return "Dice {:.3f} against {:.3f}; start {:.3f}.".format(*dice)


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


skimage_peers = {
    "scikit-image active_contour": active_contour,
    "scikit-image random_walker": random_walker,
    "scikit-image chan_vese": chan_vese,
}


def itk_score(*masks):
    images = [sitk.GetImageFromArray(mask.view(np.uint8)) for mask in masks]
    overlap, distance = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(*images)
    distance.Execute(*map(sitk.BinaryContour, images))
    return overlap.GetDiceCoefficient(), distance.GetHausdorffDistance()


def skimage_score(first, second):
    borders = (mask & ~ndimage.binary_erosion(mask) for mask in (first, second))
    return 2 * (first & second).sum() / (first.sum() + second.sum()), metrics.hausdorff_distance(*borders)


def cases(scale):
    hearts, clicks = fresh_hearts()
    heart, points = enlarge(hearts[0], clicks[0], scale)
    radial = study.method("echo")
    for number, (name, theirs) in enumerate(skimage_peers.items() if scale == 1 else [("", None)]):
        job = "The same" if number else "segment_myocardium, radial, 249 x 168"
        remark = dice_remark(radial, theirs) if theirs else ""
        yield Case(
            job,
            partial(radial, heart, points),
            name,
            theirs and partial(theirs, heart, points),
            remark=remark,
        )
    yield Case("segment_myocardium from one click", partial(radial, heart, heart.endocardium.mean(axis=0)))

    pair = radial(heart, points), heart.mask
    remark = "The peer gives no RMSD, and measures between pixel centres."
    ours = partial(score, *pair)
    yield Case(
        "Dice, Hausdorff distance and RMSD", ours, "SimpleITK", partial(itk_score, *pair), remark=remark
    )
    yield Case(
        "The same three scores",
        ours,
        "scikit-image hausdorff_distance",
        partial(skimage_score, *pair),
        remark=remark,
    )

    inner, outer = (
        ndimage.zoom(contour, (scale, 1), order=1) for contour in (heart.endocardium, heart.epicardium)
    )
    yield Case("Wall thickness from contours of 256 points", partial(indices.wall_thickness, inner, outer))
    yield Case(
        "Ten simulated echoes, 249 x 168",
        lambda: simulate_hearts(np.random.default_rng(32), frames=10 * scale),
        remark="The larger size has ten times the frames.",
    )
