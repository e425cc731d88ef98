import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from uslab import Frame, files
from uslab.frame import check_frame


def test_a_frame_is_frozen_and_independent_of_its_source():
    source = np.ones((3, 2))
    frame = Frame(source, "rf")
    source[0, 0] = 5
    assert frame.data[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        frame.data[0, 0] = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        frame.kind = "iq"


@pytest.mark.parametrize(("stored", "kept"), [(">i2", "f8"), ("u1", "f8"), (">f4", "f4"), ("f2", "f4")])
def test_samples_become_native_floats_without_rescaling(stored, kept):
    frame = Frame(np.full((3, 2), 250, stored), "rf")
    assert frame.data.dtype == kept
    assert (frame.data**2 == 62500).all()


def test_unknowns_stay_unknown():
    frame = Frame(np.ones((3, 2)), "rf")
    assert (frame.spacing, frame.row_rate, frame.demodulation_frequency) == (None, None, None)
    assert frame.replace(spacing=(1.925e-5, 2e-4)).row_rate == pytest.approx(40e6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "RF data"}, "one of"),
        ({"kind": "iq"}, "complex"),
        ({"data": np.ones((2, 2), complex)}, "complex"),
        ({"data": np.ones(4)}, "axial, lateral"),
        ({"data": [[np.nan]]}, "NaN"),
        ({"data": [["a"]]}, "numbers"),
        ({"data": [[-1.0]], "kind": "envelope"}, "negative"),
        ({"spacing": (1e-4, 0)}, "positive"),
        ({"spacing": (1, 2, 3)}, "axial, lateral"),
        ({"sampling_frequency": 40}, "MHz"),
        ({"center_frequency": 7.2}, "MHz"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        Frame(**{"data": np.ones((3, 2)), "kind": "rf", **change})


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(np.ones((2, 2)), "Frame"), (Frame([[1]], "bmode"), "kind"), (Frame(np.ones((2, 2, 2)), "rf"), "stack")],
)
def test_the_wrong_frame_is_refused(frame, cause):
    with pytest.raises(ValueError, match=cause):
        check_frame(frame, "rf")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    files.write(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic(tmp_path / "a.txt") as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_importing_the_package_and_its_command_loads_no_numerics():
    code = "import sys, uslab.workbook.cli; assert 'numpy' not in sys.modules; uslab.speckle.fit"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_frame_shares_only_data_that_cannot_change():
    values = np.ones((4, 3))
    view = values[:]
    view.flags.writeable = False
    frames = [Frame(values, "rf"), Frame(view, "rf")]
    values[0, 0] = 2
    assert all(frame.data[0, 0] == 1 for frame in frames)
    assert frames[0].replace(kind="image").data is frames[0].data
