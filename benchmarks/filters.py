"""Wiener filters for display"""

from functools import partial
from itertools import islice

import numpy as np
from case import Case
from observers import thesis_scene
from pylops import FunctionOperator
from pylops.optimization.basic import lsqr
from skimage.segmentation import chan_vese

from uslab import observers
from uslab.observers import experiment, filters, pappas, robustness
from uslab.observers.shift_variant import ShiftVariantSystem


def error(image, exact):
    return np.linalg.norm(image - exact) / np.linalg.norm(exact)


def iterative_cases(scale, system, rng):
    task = thesis_scene(5, scale)
    rf = system.acquire(task.malignant, 1, rng=rng, dtype=np.float32)[0]
    ours = partial(observers.iterative_wiener, rf, system)
    yield Case(
        "Segmented IWF, Task 5, 640 x 64",
        ours,
        "the printed 20 iterations (printed_iterative_wiener)",
        partial(observers.printed_iterative_wiener, rf, system),
        remark="Target 20 ms; the thesis reports 20 s. Both use our segmentation. Only ours converges.",
        solver=True,
    )

    def recursion():
        maps, _ = filters.estimate_deviation(observers.wiener_filter(rf, system), system)
        return maps, observers.power_series(rf, maps, system)

    if scale == 1:
        maps, series = recursion()
        exact = observers.iterative_wiener(rf.astype(float), system, maps, tolerance=1e-6).image
        reached = error(ours().image, exact)
        steps = next(k for k, p in enumerate(series) if error((1 + maps) * p, exact) <= reached)
        yield Case(
            "Segmented IWF, at equal accuracy",
            ours,
            "recursion of Nguyen 3.28",
            lambda: next(islice(recursion()[1], steps, None)),
            remark=f"Both in single precision, to an error of {reached:.2%}; the peer takes {steps} steps.",
        )

    image, lesion = np.log(observers.envelope_image(rf, system, "wiener")), task.malignant < -0.5
    ours = partial(pappas.segment, image, cell=(4, 1))
    blocks = image.reshape(-1, 4, image.shape[1]).mean(axis=1)
    peer = partial(chan_vese, blocks, mu=0.05, init_level_set=(blocks.mean() - blocks) / blocks.std())
    if scale == 1:
        found = ours().mask, peer().repeat(4, axis=0)
        dice = [2 * np.sum(each & lesion) / (each.sum() + lesion.sum()) for each in found]
    yield Case(
        "Pappas's segmentation, 640 x 64",
        ours,
        "scikit-image chan_vese",
        peer if scale == 1 else None,
        remark="Dice {:.3f} against {:.3f}, on the same blocks.".format(*dice) if scale == 1 else "",
    )
    yield Case("Speckle size, 640 x 64", partial(observers.speckle_size, rf), remark="A closed form.")


def shift_variant_cases(scale, system, rng):
    task = thesis_scene(4, scale)
    psfs = robustness.depth_psfs(640, 12).repeat(round(scale**0.5), axis=0)
    varying = ShiftVariantSystem(psfs, task.shape, system.snr_db)
    frame, blur = varying.acquire(task.malignant, 1, rng=rng)[0], varying.blur
    converged, direct = partial(varying.wiener, frame), partial(varying.wiener, frame, max_iterations=0)
    operator = FunctionOperator(
        lambda f: blur.forward(f.reshape(blur.domain)).ravel(),
        lambda g: blur.adjoint(g.reshape(blur.shape)).ravel(),
        frame.size,
        int(np.prod(blur.domain)),
    )

    def peer():
        solved = lsqr(operator, frame.ravel(), damp=system.noise_variance**0.5, niter=400, calc_var=False)[0]
        return blur.crop(solved.reshape(blur.domain))

    remarks = "", ""
    if scale == 1:
        exact, inside = varying.wiener(frame, tolerance=1e-7).x, np.s_[:, 12:-12]
        ours, rough = (
            f"Error {error(x, exact):.2%}, or {error(x[inside], exact[inside]):.2%} 2.4 mm from the sides"
            for x in (converged().x, direct().x)
        )
        remarks = f"Target 25 ms after set-up. {ours}; the peer's is {error(peer(), exact):.2%}.", f"{rough}."
    name = "Shift-variant Wiener filter, 640 x 64"
    yield Case(name, converged, "PyLops LSQR, 400 steps", peer if scale == 1 else None, remark=remarks[0])
    yield Case("The same as one direct pass", direct, remark=remarks[1])
    yield Case(
        "The same with its set-up",
        lambda: ShiftVariantSystem(psfs, task.shape, system.snr_db).wiener(frame),
    )
    yield Case("The IWF on top of it", partial(varying.iterative_wiener, direct().x))


def cases(scale):
    system, rng = observers.thesis_system(), np.random.default_rng(22)
    yield from iterative_cases(scale, system, rng)
    yield from shift_variant_cases(scale, system, rng)
    if scale == 1:
        yield Case(
            "2AFC: a new task and its pair of IWFB images",
            lambda: experiment.render_pair(observers.thesis_task(4, 0.1e-3), system, "iwf", rng=0),
            remark="Target 100 ms from an answer to the next pair; this is the slowest kind of trial.",
        )
