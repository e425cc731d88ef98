"""The segmented IWF, the shift-variant Wiener filter and the 2AFC stimuli, on Nguyen's 640 x 64 grid."""

import numpy as np
from case import Case
from pylops import FunctionOperator
from pylops.optimization.basic import lsqr

from uslab.observers import experiment, filters, robustness, thesis_system, thesis_task
from uslab.observers.shift_variant import ShiftVariantSystem


def cases():
    task, system = thesis_task(5), thesis_system()
    rf = system.acquire(task.malignant, 1, rng=0, dtype=np.float32)[0]
    filters.iterative_wiener(rf, system)
    yield Case(
        "Segmented IWF, one image of Task 5",
        lambda: filters.iterative_wiener(rf, system),
        "the printed 20 iterations, on our segmentation",
        lambda: filters.printed_iterative_wiener(rf, system),
        remark="Target 20 ms; the thesis reports 20 s. Ours converges and the printed series does not.",
    )

    varying = ShiftVariantSystem(robustness.depth_psfs(640, 12), task.shape, system.snr_db)
    frame = varying.acquire(thesis_task(4).malignant, 1, rng=0)[0]
    exact, blur = varying.wiener(frame, tolerance=1e-6).x, varying.blur
    operator = FunctionOperator(
        lambda f: blur.forward(f.reshape(blur.domain)).ravel(),
        lambda g: blur.adjoint(g.reshape(blur.shape)).ravel(),
        frame.size,
        int(np.prod(blur.domain)),
    )

    def peer():
        damping = system.noise_variance**0.5
        solved = lsqr(operator, frame.ravel(), damp=damping, niter=400, calc_var=False)[0]
        return blur.crop(solved.reshape(blur.domain))

    def error(image, lines=slice(None)):
        return f"{np.linalg.norm((image - exact)[:, lines]) / np.linalg.norm(exact[:, lines]):.2%}"

    yield Case(
        "Shift-variant Wiener filter, converged",
        lambda: varying.wiener(frame),
        "PyLops LSQR, 400 steps",
        peer,
        remark=f"After set-up. Error {error(varying.wiener(frame).x)}; the peer's is {error(peer())}.",
    )
    direct = varying.wiener(frame, max_iterations=0).x
    yield Case(
        "Shift-variant Wiener filter, direct pass",
        lambda: varying.wiener(frame, max_iterations=0),
        remark=f"Target 25 ms after set-up. Error {error(direct, slice(12, -12))} beyond 2.4 mm from the"
        f" sides, {error(direct)} over the whole frame.",
    )
    yield Case(
        "2AFC: a new task and its pair of IWFB images",
        lambda: experiment.render_pair(thesis_task(4, 0.1e-3), system, "iwf", rng=0),
        remark="Target 100 ms from an answer to the next pair; this is the slowest kind of trial.",
    )
