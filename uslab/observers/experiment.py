"""A two-alternative forced-choice experiment for people (Nguyen 2.6, 4.1.2): stimuli and protocol.

The next trial follows from the answers on file and nothing else, so a session can stop and resume anywhere.
"""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from uslab import imaging
from uslab.frame import Frame, check_choice
from uslab.observers import answers
from uslab.observers.answers import PHASES, SIDES
from uslab.observers.filters import IMAGES, envelope_image
from uslab.observers.gaussians import Seed
from uslab.observers.model import System, Task
from uslab.observers.tasks import thesis_system, thesis_task

PIXELS, PIXEL = 300, 0.04e-3
DYNAMIC_RANGE, HEADROOM = 50.0, 10.0
PRACTICE, STAIRCASE, BLOCK, MOST_PAIRS = 9, 60, 25, 400
STEP = 2**0.2
# The strengths for practice, from which the staircase descends.
EASIEST = {1: 0.9, 2: 0.4, 3: 1.5e-3, 4: 0.6e-3, 5: 0.2}


@dataclass(frozen=True)
class Trial:
    """One pair to show. Trials with the same `phase` and `case` share their tissue and noise."""

    phase: str
    image: str
    strength: float
    case: int
    malignant_side: str


def render_pair(task: Task, system: System, image: str, *, rng: Seed) -> Frame:
    """A benign and a malignant image as they are shown: a stack of two, 300 pixels of 0.04 mm square, in dB.

    White is 10 dB above the background of both, and black 50 dB below white, so that brightness is no cue.

    >>> render_pair(thesis_task(4), thesis_system(), "wiener", rng=0).shape
    (2, 300, 300)
    """
    if task.spacing is None:
        raise ValueError("the task needs a spacing to be shown to scale")
    rng = np.random.default_rng(rng)
    # NumPy's own stream, because the seed in an answer file must keep standing for the same frames.
    white = rng.standard_normal((2, 2, *task.shape), np.float32)
    rf = system.echoes(np.stack([task.benign, task.malignant]), white[:, 0], white[:, 1])
    envelopes = envelope_image(rf, system, image)
    background = np.sqrt(np.mean(envelopes[:, (task.benign == 0) & (task.malignant == 0)] ** 2))
    zoom = PIXEL / np.array(task.spacing)
    offset = (np.array(task.shape) - 1 - zoom * (PIXELS - 1)) / 2
    square = [ndimage.affine_transform(each, zoom, offset, (PIXELS, PIXELS), order=1) for each in envelopes]
    shown = imaging.bmode(
        Frame(np.stack(square), "envelope", (PIXEL, PIXEL)), reference=background * 10 ** (HEADROOM / 20)
    )
    return shown.replace(data=np.clip(shown.data, -DYNAMIC_RANGE, 0))


def next_strength(strength: float, correct: bool) -> float:
    """A weighted staircase: one step down after a right answer and three up after a wrong one.

    It comes to rest where three answers in four are right.

    >>> round(next_strength(next_strength(next_strength(next_strength(1.0, False), True), True), True), 9)
    1.0
    """
    return strength / STEP if correct else strength * STEP**3


class Session:
    """One person's run through one task: practice, a staircase on B-mode, then blocks of each image.

    Parameters
    ----------
    observer : str
        A name or a code, which is written in the file.
    task, pulse
        As for `thesis_task` and `thesis_system`.
    pairs : int
        For each kind of image, up to 400. A finished session can be reopened with more.
    strength : float, optional
        Skips the staircase, so that a class can share one contrast.
    folder : path
        Where the file, `path`, is kept. It is made at the first answer, and resumed if it exists.
    seed : int, optional
        Fixes the stimuli of a new session; the default is a random one.
    """

    def __init__(
        self,
        observer: str,
        task: int,
        *,
        pulse: str = "vf10-5",
        pairs: int = MOST_PAIRS,
        strength: float | None = None,
        folder: str | Path = ".",
        seed: int | None = None,
    ) -> None:
        self.observer = observer.strip()
        if not re.fullmatch(r"\w[\w .'-]{0,39}", self.observer):
            raise ValueError(f"give a name or a code of up to 40 letters and digits, not {observer!r}")
        if not 1 <= pairs <= MOST_PAIRS:
            raise ValueError(f"pairs must be 1 to {MOST_PAIRS}, not {pairs}")
        check_choice("pulse", pulse, answers.PULSES)
        if not thesis_task(task, strength).difference.any():
            raise ValueError("at this strength the two lesions are the same")
        self.task, self.pulse, self.pairs, self.strength = task, pulse, pairs, strength
        name = re.sub(r"\W", "-", self.observer)
        self.path = Path(folder) / f"2afc_{name}_task{task}_{pulse}.csv"
        self._file = answers.AnswerFile(self.path)
        self.rows = self._file.rows
        self.seed = secrets.randbelow(10**9) if seed is None else seed
        if self.rows:
            self.seed = self.rows[0]["session"]
        ours = self.observer.casefold(), task, pulse, self.seed
        if any((r["observer"].casefold(), r["task"], r["pulse"], r["session"]) != ours for r in self.rows):
            raise ValueError(f"{self.path} holds answers of another session; choose another name")

    @property
    def trial(self) -> Trial | None:
        """The first trial without an answer, or None at the end."""
        if not (unanswered := self._unanswered()):
            return None
        phase, image, case = unanswered[0]
        rng = np.random.default_rng([self.seed, PHASES.index(phase), case, 1 + [*IMAGES].index(image)])
        strength = float(f"{self._strength(phase):.3g}")  # three digits survive a spreadsheet
        return Trial(phase, image, strength, case, SIDES[rng.integers(2)])

    @property
    def remaining(self) -> int:
        """How many answers are still to give."""
        return len(self._unanswered())

    def images(self, trial: Trial) -> Frame:
        """The left and the right image of a trial."""
        rng = np.random.default_rng([self.seed, PHASES.index(trial.phase), trial.case])
        task, system = thesis_task(self.task, trial.strength), thesis_system(self.pulse)
        pair = render_pair(task, system, trial.image, rng=rng)
        return pair.replace(data=pair.data[::-1]) if trial.malignant_side == "left" else pair

    def warm_up(self) -> None:
        """Compile and cache what the trials need, so that the first comes as fast as the rest."""
        render_pair(thesis_task(self.task), thesis_system(self.pulse), "iwf", rng=0)

    def answer(self, side: str, *, seconds: float = 0.0) -> bool:
        """Record at once that the lesion on this `side` was judged malignant; say whether it was."""
        check_choice("side", side, SIDES)
        if (trial := self.trial) is None:
            raise ValueError("this session is complete")
        who = {"observer": self.observer, "session": self.seed, "task": self.task, "pulse": self.pulse}
        self._file.append(who | vars(trial) | {"chosen_side": side, "milliseconds": round(1e3 * seconds)})
        return side == trial.malignant_side

    def _schedule(self) -> Iterator[tuple[str, str, int]]:
        kinds = list(IMAGES)
        yield from (("practice", kinds[case % len(kinds)], case) for case in range(PRACTICE))
        if self.strength is None and not self._answered("test"):
            yield from (("staircase", "bmode", case) for case in range(STAIRCASE))
        # Short blocks in a shuffled order spread learning and fatigue evenly over the kinds of image.
        for first in range(0, self.pairs, BLOCK):
            rng = np.random.default_rng([self.seed, len(PHASES), first])
            for kind in rng.permutation(len(kinds)):
                cases = (first + rng.permutation(BLOCK)).tolist()
                yield from (("test", kinds[kind], case) for case in cases if case < self.pairs)

    def _unanswered(self) -> list[tuple[str, str, int]]:
        done = {(row["phase"], row["image"], row["case"]) for row in self.rows}
        return [each for each in self._schedule() if each not in done]

    def _answered(self, phase: str) -> list[dict]:
        return [row for row in self.rows if row["phase"] == phase]

    def _strength(self, phase: str) -> float:
        easiest, before = EASIEST[self.task], self._answered(phase)
        if phase == "staircase" and before:
            correct = before[-1]["chosen_side"] == before[-1]["malignant_side"]
            return min(next_strength(before[-1]["strength"], correct), easiest)
        if phase != "test":
            return easiest
        if before:
            return before[0]["strength"]
        if self.strength is not None:
            return self.strength
        # The first third is the descent. Quarter octaves keep a class to a few distinct contrasts.
        settled = [row["strength"] / easiest for row in self._answered("staircase")[STAIRCASE // 3 :]]
        return easiest * 2 ** (round(4 * np.log2(settled).mean()) / 4)
