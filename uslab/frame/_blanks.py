"""Finding the samples that nothing was recorded in.

Blanking is constant and ends abruptly beside live samples. Echoes that are merely weak die away instead, and
the zeros of sparse data lie among more zeros. Where it could be either, a sample counts as data.
"""

import numpy as np

# Fewer equal samples than this in a row are chance.
_RUN = 8
# A line is flat if this share of it has one value: scanners write a few bytes of header into dead lines.
_FLAT = 0.97
# The line beside a blank one differs from it in this share. Noise of half a step does so in a third of its
# samples; the line that grazes a round body on a black background does so in less than half.
_LIVE_ECHOES, _LIVE_PICTURE = 0.25, 0.5
# The share of a sector's edge that tissue must reach.
_CRISP = 0.7
# A dead line may still record noise. A beam overlaps its neighbours, so no shadow is 30 dB deep in one line.
_NOISE_ONLY = 0.03
# Echoes one or two rows apart correlate by more than this; the samples of a reflectivity do not.
_BLURRED = 0.3


def find_blanks(data: np.ndarray, kind: str) -> np.ndarray:
    """True in the constant margins, the dead lines and the corners of a sector, of a frame or a stack."""
    blank = np.zeros(data.shape, bool)
    if min(data.shape[-2:]) < _RUN:
        return blank
    images, masks = (each.reshape(-1, *data.shape[-2:]) for each in (data, blank))
    for image, mask in zip(images, masks, strict=True):
        mask |= _blank_lines(image, _LIVE_PICTURE if kind == "image" else _LIVE_ECHOES)
        if kind not in ("bmode", "image"):
            box = bounding_box(~mask)
            mask[box] |= _blank_starts(image[box]) | _blank_starts(image[box][::-1])[::-1]
            mask[box] |= _noise_only_lines(image[box])
        if kind in ("rf", "iq"):
            (lines,) = np.nonzero(_may_drop_out(image, mask))
            if lines.size:
                mask[:, lines] |= _dropouts(image[:, lines], mask[:, lines])
    if kind == "bmode":
        box = bounding_box(np.asarray(~masks.all(axis=0)))
        masks[:, *box] |= _outside_sector(images[:, *box].max(axis=0))
    return blank


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """The rows and the lines that hold all of `mask`; the whole grid if it is empty."""
    rows, lines = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return np.s_[rows[0] : rows[-1] + 1, lines[0] : lines[-1] + 1] if rows.size else np.s_[:, :]


def _blank_lines(image: np.ndarray, live: float) -> np.ndarray | bool:
    """The flat rows and columns beside one that differs from them in a share of `live` or more."""
    row_levels, column_levels = _flat_levels(image.T), _flat_levels(image)
    rows, columns = np.flatnonzero(np.isnan(row_levels)), np.flatnonzero(np.isnan(column_levels))
    if (len(rows), len(columns)) == image.shape or min(len(rows), len(columns)) < _RUN / 2:
        return False
    core = image[np.ix_(rows, columns)]
    # Isolated points, and drawn shapes, leave no stretch of samples that keep changing.
    if not (rows[_RUN:] - rows[:-_RUN] == _RUN).any() or np.mean(core[1:] != core[:-1]) < live / 2:
        return False
    blank_rows = _beside_live(row_levels, rows, core.T, live)
    blank_columns = _beside_live(column_levels, columns, core, live)
    # A strong flat reflector can hold a whole row at the digitiser's limit.
    inner = slice(rows[0], rows[-1])
    limits = core.real.max(), core.real.min() or np.nan
    blank_rows[inner] &= ~np.isin(row_levels[inner].real, limits)
    blank = blank_rows[:, None] | blank_columns
    # A point target without noise is mostly empty too, but dies away on all sides.
    rim = np.abs(np.r_[core[0], core[-1], core[:, 0], core[:, -1]] - image[0, 0])
    if blank.mean() > 0.5 and rim.mean() < 0.1 * np.abs(core - image[0, 0]).mean():
        return False
    return blank


def _flat_levels(image: np.ndarray) -> np.ndarray:
    """The value of each flat column, and NaN for the others."""
    levels = np.full(image.shape[1], np.nan, image.dtype)
    probes = image[:: max(len(image) // 32, 1)]
    (likely,) = np.nonzero(np.count_nonzero(probes[1:] == probes[:-1], axis=0) > 0.7 * len(probes))
    if likely.size:
        middle = np.sort(probes[:, likely], axis=0)[len(probes) // 2]
        flat = np.mean(image[:, likely] == middle, axis=0) >= _FLAT
        levels[likely[flat]] = middle[flat]
    return levels


def _beside_live(levels: np.ndarray, others: np.ndarray, core: np.ndarray, live: float) -> np.ndarray:
    """Which columns are flat, at `levels`, with live neighbours; `core` holds the `others`, which vary."""
    (flat,) = np.nonzero(~np.isnan(levels))
    after = np.searchsorted(others, flat)
    neighbours = core[:, np.clip([after - 1, after], 0, len(others) - 1)]
    blank = np.zeros(len(levels), bool)
    blank[flat] = np.mean(neighbours != levels[flat], axis=(0, 1)) >= live
    return blank


def _blank_starts(image: np.ndarray) -> np.ndarray:
    """The constant run at the top of each line, if echoes start abruptly below such runs."""
    blank = np.zeros(image.shape, bool)
    for level in np.unique(image[0, (image[:_RUN] == image[0]).all(axis=0)]):
        run = np.logical_and.accumulate(image == level)
        length = run.sum(axis=0)
        (lines,) = np.nonzero((length >= _RUN) & (length <= len(image) - 2 * _RUN))
        if not lines.size:
            continue
        if _abrupt(np.abs(image[length[lines] + np.arange(2 * _RUN)[:, None], lines] - level)):
            blank |= run
    return blank


def _noise_only_lines(image: np.ndarray) -> np.ndarray | bool:
    """The few lines that vary far less than the ordinary lines on both sides of them."""
    step = max(len(image) // 32, 1)
    rough = np.abs(image[1::step] - image[:-1:step]).sum(axis=0)
    if rough.min() >= 2 * _NOISE_ONLY * rough.mean():
        return False
    level = np.median(np.abs(np.diff(image, axis=0)), axis=0)
    typical = np.median(level)
    weak = level < _NOISE_ONLY * typical
    (others,) = np.nonzero(~weak)
    after = np.searchsorted(others, np.arange(len(level)))
    neighbours = level[others[np.clip([after - 1, after], 0, len(others) - 1)]]
    return weak & (neighbours.min(axis=0) > typical / 2) & (weak.mean() < 0.25)


def _may_drop_out(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The lines worth searching: those with one value at three probes in a row, and just below two."""
    probes, below = image[:-1:_RUN], image[1::_RUN]
    still = (probes == below) & ~known[:-1:_RUN]
    return (still[2:] & still[1:-1] & (probes[2:] == probes[1:-1]) & (probes[2:] == probes[:-2])).any(axis=0)


def _dropouts(image: np.ndarray, known: np.ndarray) -> np.ndarray | bool:
    """Constant runs within a line, beyond those `known`, if its echoes stop and start again abruptly."""
    lines = image.T.ravel()
    starts = np.flatnonzero(np.r_[True, lines[1:] != lines[:-1]])
    lengths = np.diff(starts, append=lines.size)
    rows = starts % len(image)
    runs = (lengths >= 3 * _RUN) & (rows >= _RUN) & (rows + lengths <= len(image) - 2 * _RUN)
    runs &= ~known.T.ravel()[starts] & (lines[starts].real < lines.real.max())  # that would be clipping
    runs &= (lines[starts].real > lines.real.min()) | (lines[starts] == 0)
    if not runs.any():
        return False
    below = lines[(starts + lengths)[runs] + np.arange(2 * _RUN)[:, None]] - lines[starts[runs]]
    if not _abrupt(np.abs(below)):
        return False
    echoes = below - below.mean()
    alike = max(abs(np.vdot(echoes[lag:], echoes[:-lag])) for lag in (1, 2)) / np.vdot(echoes, echoes).real
    return np.repeat(runs, lengths).reshape(image.shape[::-1]).T & (alike > _BLURRED)


def _abrupt(below: np.ndarray) -> bool:
    """Whether the magnitudes `below` some runs start at full strength, well above one step of rounding."""
    first, later = np.median(below[:2]), np.median(below[_RUN:])
    step = np.diff(np.union1d(below, 0)).min(initial=np.inf)
    return bool(min(first, later) > 1.5 * step and first > later / 3)


def _outside_sector(image: np.ndarray) -> np.ndarray | bool:
    """The background round a B-mode's field of view, which is convex but for a curved array's notch."""
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]]
    level = np.sort(corners)[1]
    background = image == level
    if np.count_nonzero(corners == level) < 2 or background.mean() < 0.02:
        return False
    from scipy import ndimage  # Slow to import, and only a sector needs them.
    from skimage.morphology import convex_hull_image

    # Lettering and traces are thin or small.
    pieces = ndimage.label(ndimage.minimum_filter(~background, 3))[0]
    areas = np.bincount(pieces.ravel(), minlength=2)[1:]
    tissue = np.r_[False, areas >= max(areas.max() / 20, 1)][pieces]
    if not tissue.any() or np.mean((image[1:] != image[:-1])[tissue[1:]]) < _LIVE_ECHOES:
        return False
    view = convex_hull_image(ndimage.maximum_filter(tissue, 3), offset_coordinates=False)
    # Tissue reaches most of a sector's edge. Round a shadow, or where the echoes die, the hull spans black.
    edge = view & ~ndimage.minimum_filter(view, 5)
    if view.mean() < 0.25 or not edge.any() or background[edge].mean() > 1 - _CRISP:
        return False
    top = bounding_box(tissue)[0].start
    (horns,) = np.nonzero(tissue[top : top + 3].any(axis=0))
    if len(horns) < np.ptp(horns) / 4:
        between = slice(horns[0], horns[-1])
        view[:, between] &= ~np.logical_and.accumulate(background[:, between])
    return background & ~view
