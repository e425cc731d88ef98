"""The rows of Alessandrini Tables 8.2, 8.3, 8.5 and 8.6, as variants for `study.run_study`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uslab.datasets import Heart
from uslab.segmentation.annular import evolve_wall
from uslab.segmentation.learned import LearnedShape, learn_shape
from uslab.segmentation.myocardium import prepare
from uslab.segmentation.start import six_point_start
from uslab.segmentation.study import Variant, start_only


def level_set(modality: str, **options: Any) -> Variant:
    """The raw wall φ < 0 of `evolve_wall`, as the thesis scores it, for cases with square pixels.

    `segment_myocardium` goes on to smooth it into one ring, which would hide much of what a prior does.

    Examples
    --------
    >>> from uslab.phantoms.heart import simulate_hearts
    >>> (heart,) = simulate_hearts(np.random.default_rng(0), hearts=1, frames=1)
    >>> wall = level_set("echo")(heart, np.array([*heart.epicardium[::52], heart.endocardium[0]]))
    >>> bool(wall[heart.mask].mean() > 0.8)
    True
    """

    def variant(case: Heart, points: np.ndarray) -> np.ndarray:
        start = six_point_start(points, case.frame.shape)
        return evolve_wall(prepare(case.frame, modality), start, modality, **options).phi < 0

    return variant


def thesis_variants(modality: str) -> dict[str, Variant]:
    """The start, the control without the image, and three readings of eq. 8.21 with and without the prior.

    Examples
    --------
    >>> list(thesis_variants("echo"))[:5]
    ['start', 'image off', 'as printed', 'as printed, no prior', 'normalised']
    """
    variants = {"start": start_only, "image off": level_set(modality, use_image=False)}
    readings: dict[str, dict[str, Any]] = {
        "as printed": {"printed": True},
        "normalised": {"printed": True, "scaling": "maximum"},
        "repaired": {},
    }
    for name, options in readings.items():
        variants[name] = level_set(modality, **options)
        variants[f"{name}, no prior"] = level_set(modality, prior="none", **options)
    return variants


def train_chen(
    cases: Sequence[Heart], *, rng: np.random.Generator, count: int = 10
) -> tuple[LearnedShape, list[Heart]]:
    """Chen's shape from `count` random cases (8.5.2), and the other cases, to test on.

    As in the thesis the split is by image, so the same patients are on both sides, which favours Chen.

    Examples
    --------
    >>> from uslab.phantoms.heart import simulate_hearts
    >>> rng = np.random.default_rng(0)
    >>> shape, unseen = train_chen(simulate_hearts(rng, hearts=1, frames=3), rng=rng, count=2)
    >>> len(shape.aligned), len(unseen)
    (2, 1)
    """
    if not 0 < count < len(cases):
        raise ValueError(f"cannot train on {count} of {len(cases)} cases and test on the rest")
    chosen = rng.permutation(len(cases)) < count
    training = [case for case, train in zip(cases, chosen, strict=True) if train]
    shape = learn_shape((case.endocardium, case.epicardium) for case in training)
    return shape, [case for case, train in zip(cases, chosen, strict=True) if not train]
