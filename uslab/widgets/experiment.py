"""The 2AFC experiment on screen. It touches no file until someone presses Start."""

import html
import time
from pathlib import Path

import ipywidgets
import numpy as np
from PIL import Image

from uslab.observers.answers import SIDES
from uslab.observers.experiment import DYNAMIC_RANGE, MOST_PAIRS, PIXELS, Session
from uslab.observers.filters import IMAGES
from uslab.observers.tasks import TASK_NAMES
from uslab.widgets.explorer import png, row

QUESTIONS = {
    1: "Which image has a faint dark disc at its centre?",
    2: "Which lesion is taller than it is wide?",
    3: "Which lesion has the softer edge?",
    4: "Which lesion has the wavy outline?",
    5: "Which lesion has faint echoes inside?",
}
_KEYS = {"f": "left", "j": "right"}


class Experiment(ipywidgets.VBox):
    """Settings, a pair of images, and a button under each. Arguments are those of `Session`."""

    def __init__(self, *, folder: str | Path = ".", strength: float | None = None) -> None:
        self.folder, self.strength = folder, strength
        self.session: Session | None = None
        self.observer = ipywidgets.Text(description="Name or code", style={"description_width": "initial"})
        tasks = [(f"{number}: {name}", number) for number, name in TASK_NAMES.items()]
        self.task = ipywidgets.Dropdown(options=tasks, value=4, description="Task")
        pulses = [("VF10-5", "vf10-5"), ("Gabor", "gabor")]
        self.pulse = ipywidgets.Dropdown(options=pulses, description="Pulse")
        self.pairs = ipywidgets.Dropdown(
            options=[25, 50, 100, 200, MOST_PAIRS], value=100, description="Pairs"
        )
        self.start = ipywidgets.Button(description="Start or resume", button_style="primary")
        self.prompt, self.message = ipywidgets.HTML(), ipywidgets.HTML()
        size = {"width": f"{PIXELS}px", "height": f"{PIXELS}px"}
        self.pictures = {side: ipywidgets.Image(format="png", layout=size) for side in SIDES}
        self.buttons = {
            side: ipywidgets.Button(description=side.title(), layout={"width": size["width"]})
            for side in SIDES
        }
        self.keyboard = ipywidgets.Text(placeholder="Or click here and type F for left, J for right")
        pair = ipywidgets.HBox([ipywidgets.VBox([self.pictures[s], self.buttons[s]]) for s in SIDES])
        self.stage = ipywidgets.VBox([self.prompt, pair, self.keyboard], layout={"display": "none"})
        settings = [self.observer, self.task, self.pulse, self.pairs, self.start]
        super().__init__([row(settings), self.stage, self.message])
        self.start.on_click(lambda _: self._begin())
        for button in self.buttons.values():
            button.on_click(lambda pressed: self._answer(pressed.description.lower()))
        self.keyboard.observe(lambda change: self._type(change.new), "value")

    def _begin(self) -> None:
        self.session, self.stage.layout.display = None, "none"
        options = {"pulse": self.pulse.value, "pairs": self.pairs.value, "strength": self.strength}
        try:
            self.session = Session(self.observer.value, self.task.value, folder=self.folder, **options)
        except (ValueError, OSError) as error:
            self._say(str(error))
        else:
            self._say(f"Answers go to {self.session.path}.")
            self.session.warm_up()
            self._show(self.session)

    def _type(self, text: str) -> None:
        self.keyboard.value = ""
        if side := _KEYS.get(text[-1:].lower()):
            self._answer(side)

    def _answer(self, side: str) -> None:
        if self.session is None or self.session.trial is None:
            return
        try:
            right = self.session.answer(side, seconds=time.monotonic() - self._shown_at)
        except (ValueError, OSError) as error:
            self._say(f"That answer was not saved: {error}")
        else:
            self._say("Your last answer was correct." if right else "Your last answer was wrong.")
            self._show(self.session)

    def _show(self, session: Session) -> None:
        if (trial := session.trial) is None:
            self.stage.layout.display = "none"
            self._say(
                f'Finished. Set answers = "{session.path.as_posix()}" at the top and run the notebook again.'
            )
            return
        for side, level in zip(SIDES, session.images(trial).data, strict=True):
            grey = np.rint(255 * (1 + level / DYNAMIC_RANGE)).astype(np.uint8)
            self.pictures[side].value = png(Image.fromarray(grey))
        where = f"{trial.phase.title()}, {IMAGES[trial.image]}-mode; {session.remaining} to go."
        self.prompt.value = f"<b>{QUESTIONS[session.task]}</b> {where}"
        self.stage.layout.display = None
        self._shown_at = time.monotonic()

    def _say(self, text: str) -> None:
        self.message.value = html.escape(text, quote=False)
