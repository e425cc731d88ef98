import numpy as np
import pandas as pd
import pytest
from scipy.signal import fftconvolve

from uslab import Frame
from uslab.classification import FEATURES, Tissue, compare_tissues, read_tissues
from uslab.plots import classification as plots
from uslab.plots import style

PSF = np.outer(np.hanning(7), np.hanning(5)) / np.linalg.norm(np.outer(np.hanning(7), np.hanning(5)))
SHAPE = (120, 48)
QUICK = {"region": (30, 12), "repeats": 1}


def scan(rng, density=1.0, gain=1.0, snr_db=30.0):
    """IQ of unit power before the gain, in which a share `density` of the samples scatter."""
    size = np.add(SHAPE, PSF.shape) - 1
    x = rng.normal(size=(*size, 2)) @ [1, 1j] * (rng.random(size) < density) / np.sqrt(2 * density)
    noise = rng.normal(size=(*SHAPE, 2)) @ [1, 1j] * 10 ** (-snr_db / 20) / np.sqrt(2)
    return Frame(gain * (fftconvolve(x, PSF, "valid") + noise), "iq")


def cohort(**second):
    """Four patients with a plain tissue, and three whose frames differ from theirs by `second`."""
    rng = np.random.default_rng(0)
    plain = [Tissue(scan(rng), "plain", f"P{k}") for k in range(4)]
    return plain + [Tissue(scan(rng, **second), "other", f"Q{k}") for k in range(3)]


def errors(found):
    return found.table()["error"]


def test_a_real_difference_survives_every_control():
    found = errors(compare_tissues(cohort(density=0.02), method="wiener", **QUICK))
    assert found.drop("alone", level="features").max() < 0.1
    assert found["depth", "alone"] > 0.4


def test_a_difference_of_gain_is_named_and_taken_away():
    found = compare_tissues(cohort(gain=3.0), method="wiener", **QUICK)
    assert errors(found)["as recorded"].max() < 0.02 and errors(found)["same gain"].min() > 0.3
    assert "The classes differ in brightness" in " ".join(found.summary())


def test_a_difference_of_noise_passes_for_tissue_after_deconvolution_but_not_at_the_same_snr():
    found = errors(compare_tissues(cohort(snr_db=8.0), max_iterations=10, inner_iterations=3, **QUICK))
    assert found["same gain", "after"] < 0.3 < found["same gain", "before"]
    assert found["same SNR"].min() > 0.3


def test_a_difference_of_depth_is_taken_away():
    rng = np.random.default_rng(1)
    rows = np.indices(SHAPE)[0]
    tissues = []
    for k in range(8):
        frame = scan(rng)
        faded = frame.replace(data=frame.data * 10 ** (-rows / 100))
        tissues.append(
            Tissue(faded, "deep" if k % 2 else "near", f"P{k}", rows >= 60 if k % 2 else rows < 90)
        )
    found = errors(compare_tissues(tissues, method="wiener", **QUICK))
    assert found["as recorded", "before"] < 0.3 < found["same depths", "before"]
    assert found["depth", "alone"] < 0.3


@pytest.fixture
def listed(tmp_path):
    """RF frames with two tissues side by side, whose right half is brighter, and the rows of their list."""
    rng = np.random.default_rng(2)
    labels = np.ones((4 * SHAPE[0], SHAPE[1]), np.uint8)
    labels[:, 24:] = 2
    np.save(tmp_path / "labels.npy", labels)
    rows = ["image,mask,label,class,patient,kind"]
    for k in range(3):
        rf = (scan(rng).data.repeat(4, axis=0) * np.exp(0.24j * np.pi * np.indices(labels.shape)[0])).real
        np.save(tmp_path / f"{k}.npy", 100 * rf * labels**2)
        rows += [f"{k}.npy,labels.npy,1,dark,P{k},rf", f"{k}.npy,labels.npy,2,bright,P{k},rf"]
    return rows


def run(folder, rows, **options):
    (folder / "list.csv").write_text("\n".join(rows))
    tissues = read_tissues(folder / "list.csv")
    return tissues, compare_tissues(tissues, method="wiener", repeats=1, **options)


def test_a_class_that_looks_like_a_formula_stays_text(tmp_path, listed):
    run(tmp_path, [row.replace("dark", "=1+1") for row in listed])[1].save(tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/features.csv")["class"]) == {"'=1+1", "bright"}
    assert pd.read_csv(tmp_path / "out/roc.csv").columns[0] == "false positive rate"


def test_the_rows_of_one_frame_share_its_settings_and_may_not_disagree(tmp_path, listed):
    def read(first, second):
        rows = [
            f"{listed[0]},spacing_mm",
            f"{listed[1]},{first}",
            f"{listed[2].replace('rf', 'RF')},{second}",
        ]
        (tmp_path / "list.csv").write_text("\n".join(rows))
        return read_tissues(tmp_path / "list.csv")

    for cells in [("", 0.2), (0.2, ""), (0.2, "2.0e-1")]:
        dark, bright = read(*cells)
        assert dark.frame is bright.frame and dark.frame.spacing == (2e-4, 2e-4)
    with pytest.raises(ValueError, match=r"line 3: axial_spacing_mm is 0\.3, but an earlier row gives 0\.2"):
        read(0.2, 0.3)
    with pytest.raises(ValueError, match=r"line 3: .*'abc'"):
        read("", "abc")
    with pytest.raises(ValueError, match=r"line 3: 8 cells"):
        read("", "0.2,stray")


def test_a_list_gives_files_that_hold_each_region(tmp_path, listed):
    tissues, found = run(tmp_path, listed)
    found.save(tmp_path / "out")
    features = pd.read_csv(tmp_path / "out/features.csv")
    assert features.groupby("class")["line"].agg(set).to_dict() == {"dark": {0, 12}, "bright": {24, 36}}
    assert {f"same SNR, after: {name}" for name in FEATURES} < set(features)
    brightness = features.groupby("class")["brightness (dB)"].mean()
    assert brightness["bright"] - brightness["dark"] == pytest.approx(20 * np.log10(4), abs=1)
    assert pd.read_csv(tmp_path / "out/errors.csv").iloc[0]["AUC"] == 1
    assert pd.read_csv(tmp_path / "out/roc.csv")["after: dark"].iloc[-1] == 1
    assert "The error is 0.00" in (tmp_path / "out/summary.txt").read_text()

    drawn = plots.regions(tissues, found).axes[0].lines
    assert {line.get_label(): np.nanmax(line.get_xdata()) for line in drawn} == {"dark": 23.5, "bright": 47.5}
    figure = plots.comparison(found.table(), found.roc())
    assert style.render(figure) and "AUC 1.00 before" in figure.axes[1].get_title()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0.npy,labels.npy,1,dark,,rf", "line 8: it names no patient"),
        ("9.npy,labels.npy,1,dark,P9,rf", "line 8: .*9.npy"),
        ("0.npy,labels.npy,7,dark,P0,rf", "line 8: .*labels: 1, 2"),
        ("0.npy,labels.npy,1,Dark,P0,rf", "both 'dark' and 'Dark'"),
        ("0.npy,labels.npy,1,dark,P7,rf", "two patients"),
        ("0.npy,,,third,P0,rf", "the same part"),
    ],
)
def test_a_mistake_in_the_list_is_named(tmp_path, listed, row, cause):
    with pytest.raises(ValueError, match=cause):
        run(tmp_path, [*listed, row])


def test_one_patient_or_too_large_a_region_is_refused(tmp_path, listed):
    with pytest.raises(ValueError, match="two patients or more"):
        run(tmp_path, listed[:3])
    with pytest.raises(ValueError, match="use a smaller one"):
        run(tmp_path, listed, region=(100, 30))
