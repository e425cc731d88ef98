"""What the grey levels along each ray say about where the two borders are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from uslab.frame import check_choice


@dataclass(frozen=True)
class Settings:
    """What the radial method expects of a kind of image. Pairs are (endocardium, epicardium).

    Grey levels are on a scale where the muscle is 0 and the blood is 1, whichever is brighter.
    """

    thickness: float  # the usual wall, over the epicardium's radius
    gamma: float  # the power to which the image is raised
    locality: float  # 1 follows the muscle's level around the wall, and 0 takes one level for all of it
    threshold: float  # the level above which a sample counts as blood
    papillary: float  # the most that a sample of muscle counts against being in the cavity
    tolerance: float  # how far from 0 a sample still counts as muscle
    regions: tuple[float, float]  # the weight of the samples inside each border
    edges: tuple[float, float, float]  # the weight of the endocardium's step, and of a rise or fall outside
    slopes: tuple[float, float, float]  # the slope, for each sample, at which each of those saturates
    rays: tuple[float, float]  # what one ray counts for, since neighbours are not independent
    shift: tuple[float, float]  # px from the image's edge out to where the border is traced
    apex_shift: tuple[float, float]  # the same for a very small ring, whose borders the slice blurs
    clarity: tuple[float, float]  # the image is ignored at the first `clarity`, and believed from the second


SETTINGS = {
    "echo": Settings(
        thickness=0.42,
        gamma=0.35,
        locality=1.0,
        threshold=0.45,
        papillary=0.2,
        tolerance=0.23,
        regions=(0.19, 0.23),
        edges=(1.1, 1.1, 1.8),
        slopes=(0.15, 0.15, 0.2),
        rays=(0.9, 0.9),
        shift=(0.4, 0.1),
        apex_shift=(0.0, 0.0),
        clarity=(1.1, 2.0),
    ),
    "mri": Settings(
        thickness=0.33,
        gamma=1.0,
        locality=0.3,
        threshold=0.15,
        papillary=0.045,
        tolerance=0.07,
        regions=(0.9, 0.45),
        edges=(0.9, 2.4, 1.6),
        slopes=(0.14, 0.04, 0.04),
        rays=(0.85, 0.35),
        shift=(0.25, -0.45),
        apex_shift=(-0.7, 0.0),
        clarity=(0.5, 1.4),
    ),
    "photo": Settings(
        thickness=0.35,
        gamma=1.0,
        locality=0.7,
        threshold=0.5,
        papillary=0.3,
        tolerance=0.15,
        regions=(0.3, 0.3),
        edges=(2.0, 2.0, 2.0),
        slopes=(0.2, 0.15, 0.15),
        rays=(0.8, 0.8),
        shift=(0.0, 0.0),
        apex_shift=(0.0, 0.0),
        clarity=(0.5, 1.4),
    ),
}


def choose_settings(modality: str, settings: str | Settings) -> Settings:
    """A modality's ``"default"`` settings, its ``"clean"`` ones, which believe any border, or those given."""
    if isinstance(settings, Settings):
        return settings
    check_choice("settings", settings, ("default", "clean"))
    return replace(SETTINGS[modality], clarity=(0, 1e-3)) if settings == "clean" else SETTINGS[modality]


def border_scores(
    profiles: np.ndarray, grid: np.ndarray, radii: np.ndarray, settings: Settings
) -> np.ndarray:
    """The log-likelihood, (2, rays, samples), that each border crosses each ray at each sample.

    `profiles` are grey levels at the distances in `grid`, NaN off the image. The (2, rays) `radii` so far
    show what blood and muscle look like, so neither gain nor polarity need be known.
    """
    seen = np.isfinite(profiles)
    profiles = np.where(seen, profiles, profiles[seen].mean())
    profiles = 0.6 * profiles + 0.2 * (np.roll(profiles, 1, axis=0) + np.roll(profiles, -1, axis=0))
    depth = (grid - radii[0, :, None]) / (radii[1] - radii[0])[:, None]
    middle = np.exp(-np.minimum(16 * (depth - 0.5) ** 2, 30))
    muscle = (profiles * middle).sum(axis=1) / middle.sum(axis=1)
    typical = np.sort(muscle)[len(muscle) // 2]
    pool = np.sort(profiles[grid <= np.maximum(0.85 * radii[0], grid[:, 0])[:, None]])
    # Papillary muscles and clutter fill much of a cavity, so the blood is the extreme of it.
    blood = pool[int(len(pool) * (0.97 if pool[len(pool) // 2] > muscle.mean() else 0.03))]
    if abs(blood - typical) <= 1e-9 * abs(blood):
        return np.zeros((2, *grid.shape))
    nearby = ndimage.gaussian_filter1d(ndimage.median_filter(muscle, 7, mode="wrap"), 4, mode="wrap")
    muscle = (typical + settings.locality * (nearby - typical))[:, None]
    contrast = (blood - typical) * np.maximum((blood - muscle) / (blood - typical), 0.3)
    level = (profiles - muscle) / contrast

    past_cavity = depth > 0.3
    like_blood = np.clip(level - settings.threshold, -settings.papillary, 1 - settings.threshold)
    like_muscle = settings.tolerance - np.minimum(np.abs(level), 0.5) * past_cavity
    votes = np.stack([settings.regions[0] * like_blood, settings.regions[1] * like_muscle]) * seen
    scores = np.cumsum(votes, axis=-1) - votes / 2

    slope = (level[:, 2:] - level[:, :-2]) / 2 * (seen[:, 2:] & seen[:, :-2])
    rise, fall = np.maximum(slope, 0), np.maximum(-slope, 0)
    leaves_muscle = (past_cavity & (level < settings.tolerance))[:, 1:-1]
    for border, step, weight, scale in zip(
        (0, 1, 1), (fall, rise, fall * leaves_muscle), settings.edges, settings.slopes, strict=True
    ):
        scores[border, :, 1:-1] += weight * np.tanh(step / scale)
    return scores


def clarity(inside: np.ndarray, outside: np.ndarray, wall: np.ndarray) -> float:
    """The median step across the endocardium over the texture along the wall's rays."""
    whole = np.isfinite(np.hstack([inside, outside, wall])).all(axis=1)
    if not whole.any():
        return 0.0
    step = abs(np.median((outside - inside)[whole].mean(axis=1)))
    return float(step / (wall[whole].std(axis=1).mean() + 1e-9))
