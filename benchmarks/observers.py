"""Exact observer performance against the thesis's power series and Monte Carlo."""

from itertools import islice

import numpy as np
from case import Case

from uslab import observers


def printed_trial(task, system, rng):
    """One pair of frames scored by four observers as in Nguyen 3.17, 3.28 and 4.1, in plain numpy."""
    transfer, noise = system.blur(task.shape).transfer, system.noise_variance
    background = np.abs(transfer) ** 2 + noise
    wiener, adjoint = transfer.conj() / background, transfer.conj()
    whitened = transfer / background

    def image(spectrum):
        return np.fft.irfft2(spectrum, task.shape)

    def inverse(spectrum, variance_map, terms):
        total = term = spectrum / background
        for _ in range(terms):
            term = -whitened * np.fft.rfft2(variance_map * image(adjoint * term))
            total = total + term
        return total

    scores = []
    for variance_map in (task.benign, task.malignant):
        g = system.acquire(variance_map, 1, rng=rng)[0]
        spectrum = np.fft.rfft2(g)
        ideal = np.sum(g * image(inverse(spectrum, task.benign, 50) - inverse(spectrum, task.malignant, 50)))
        filtered = np.array(
            [g, image(wiener * spectrum), image(adjoint * inverse(spectrum, task.average, 20))]
        )
        scores.append([ideal, *observers.smith_wagner(filtered, task)])
    return np.greater(scores[1], scores[0])


def cases():
    system, rng = observers.thesis_system(), np.random.default_rng(0)
    tasks = {number: observers.thesis_task(number) for number in range(1, 6)}
    yield Case(
        "Figure 4.3: five tasks and four observers, one contrast of six",
        lambda: observers.sweep({number: (task, system) for number, task in tasks.items()}),
        "printed series in numpy, 2000 pairs",
        lambda: [printed_trial(task, system, rng) for task in tasks.values() for _ in range(2)],
        peer_scale=1000,
        remark="Error in d_A: ours under 0.2 %, the peer's 2 % or more. Two of its pairs are timed.",
    )

    task = tasks[4]
    frames = system.acquire(task.malignant, 4, rng=rng)
    solved = observers.oracle_filter(frames, task.average, system, tolerance=1e-10).x

    def ours():
        return observers.oracle_filter(frames, task.average, system, tolerance=1e-3).x

    error = np.linalg.norm(ours() - solved)
    series = enumerate(observers.power_series(frames, task.average, system))
    steps = next(k for k, p in series if np.linalg.norm(p - solved) <= error)
    yield Case(
        "Oracle IWF, four frames of Task 4",
        ours,
        "recursion of Nguyen 3.28",
        lambda: next(islice(observers.power_series(frames, task.average, system), steps, None)),
        remark=f"Both to an error of {error / np.linalg.norm(solved):.2%}; the peer takes {steps} steps.",
    )
