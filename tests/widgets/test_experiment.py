from uslab.observers.answers import read_answers
from uslab.widgets.experiment import Experiment


def started(folder):
    widget = Experiment(folder=folder)
    widget.observer.value = "script"
    widget.start.click()
    return widget


def test_only_an_answer_writes_and_it_survives_a_restart(tmp_path):
    widget = started(tmp_path)
    first = bytes(widget.pictures["left"].value)
    assert not list(tmp_path.iterdir())
    widget.buttons["left"].click()
    widget.keyboard.value = "x"
    widget.keyboard.value = "J"
    assert read_answers(tmp_path).chosen_side.tolist() == ["left", "right"]
    assert bytes(started(tmp_path).pictures["left"].value) == bytes(widget.pictures["left"].value) != first


def test_trouble_is_shown_and_loses_no_trial(tmp_path):
    widget = Experiment(folder=tmp_path)
    widget.start.click()
    widget.buttons["left"].click()
    assert "give a name" in widget.message.value
    widget = started(tmp_path / "absent")
    trial = widget.session.trial
    widget.buttons["left"].click()
    assert "not saved" in widget.message.value
    assert widget.session.trial == trial


def test_the_end_says_how_to_see_the_results(tmp_path):
    widget = Experiment(folder=tmp_path, strength=0.1)
    widget.observer.value, widget.task.value, widget.pairs.options = "script", 2, [1]
    widget.pairs.value = 1
    widget.start.click()
    for _ in range(14):
        widget.buttons["right"].click()
    assert len(read_answers(tmp_path)) == 12
    assert 'answers = "' in widget.message.value
