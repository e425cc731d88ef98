"""The examples of docs/own-data.md, run on simulated files."""

import re
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from uslab import imaging
from uslab.phantoms.heart import simulate_hearts
from uslab.segmentation.start import simulate_clicks

PAGE = (Path(__file__).parents[2] / "docs/own-data.md").read_text(encoding="utf-8")


def test_the_examples_lead_from_each_file_to_a_result(tmp_path, monkeypatch, write_dicom, rf):
    monkeypatch.chdir(tmp_path)
    savemat("scan.mat", {"acquisition": {"data": np.dstack([rf, -rf]), "fs": 40e6}, "weights": np.eye(3)})
    np.save("iq.npy", imaging.analytic(rf))
    with h5py.File("sector.h5", "w") as file:
        file["lines"] = abs(rf)
    rng = np.random.default_rng(0)
    heart = simulate_hearts(rng, hearts=1, frames=1)[0]
    grey = np.uint8(255 + 5 * imaging.bmode(heart.frame, dynamic_range=51).data)
    write_dicom(np.stack([0 * grey, grey]), "loop.dcm", PixelSpacing=[0.7, 0.7])
    nibabel.Nifti1Image(np.dstack([grey.T] * 2), np.diag([0.7, 0.7, 8, 1])).to_filename("heart.nii.gz")
    Image.fromarray(grey).save("heart.png")
    Image.fromarray(np.uint8(np.where(heart.mask, 2, grey > 200))).save("labels.png")
    clicks = simulate_clicks(heart.endocardium, heart.epicardium, grey.shape, rng=rng)
    np.savetxt("clicks.csv", clicks[:, ::-1], delimiter=",", header="x,y")
    Path("cases.csv").write_text(re.findall(r"```csv\n(.*?)```", PAGE, re.DOTALL)[0])

    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)

    assert names["fit"].shape == pytest.approx(1, abs=0.15)
    assert np.array_equal(names["restored"].data, names["result"].reflectivity.data)
    assert names["iq"].origin[0] == pytest.approx(64 * 1540 / 40e6)
    assert names["sector"].geometry == "cartesian"
    assert names["score"].dice > 0.75
    assert np.array_equal(names["volume"].data, names["picture"].data)
    assert np.array_equal(names["walls"]["first visit"].mask, names["wall"].mask)
    assert np.array_equal(nibabel.load("wall.nii.gz").dataobj[..., 1].T, names["wall"].mask)
