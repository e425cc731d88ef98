from functools import partial

import imageio.v3 as iio
import numpy as np
import pytest

from uslab import imaging, io
from uslab.phantoms.heart import simulate_hearts
from uslab.plots.hearts import save_outcome
from uslab.segmentation import indices, score
from uslab.segmentation.cohort import CENTRE_CLICK, segment_cohort
from uslab.segmentation.start import simulate_clicks


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    heart = simulate_hearts(rng, hearts=1, frames=1)[0]
    grey = (255 + 5 * imaging.bmode(heart.frame, dynamic_range=50).data).astype(np.uint8)
    iio.imwrite(folder / "écho 1.png", grey)
    iio.imwrite(folder / "wall.png", 255 * heart.mask.astype(np.uint8))
    (folder / "torn.png").write_bytes((folder / "wall.png").read_bytes()[:60])
    points = simulate_clicks(heart.endocardium, heart.epicardium, grey.shape, rng=rng)
    for name, chosen in (("six", points), ("four", points[:4])):
        np.savetxt(folder / f"{name}.csv", chosen[:, ::-1], delimiter=",", header="x,y", comments="")
    lines = [
        "name,image,points,mask,spacing_mm,modality",
        "clicked,écho 1.png,six.csv,wall.png,0.7,echo",
        "torn,torn.png,,,,",
        "few,écho 1.png,four.csv,wall.png,,",
        "simulated,écho 1.png,,wall.png,,",
        "../$bare$,écho 1.png,,,,",
    ]
    (folder / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
    return io.read_cases(folder / "cases.csv"), heart


def test_bad_cases_are_reported_and_the_rest_finish(cohort, tmp_path):
    cases, heart = cohort
    rows = segment_cohort(cases, rng=np.random.default_rng(0), keep=partial(save_outcome, tmp_path))
    clicked, torn, few, simulated, bare = rows
    assert "torn.png" in torn["error"]
    assert "six" in few["error"] and few["dice"] == 0
    assert clicked["dice"] > 0.93 > clicked["start dice"]
    assert (clicked["unit"], simulated["unit"]) == ("mm", "px")
    assert clicked["cavity area"] == pytest.approx(indices.cavity_area(heart.endocardium, 0.7), rel=0.05)
    assert "simulated" in simulated["start"] and simulated["modality"] == "echo (guessed)"
    assert (bare["start"], bare["error"]) == (CENTRE_CLICK, "")
    masks = sorted((tmp_path / "masks").iterdir())
    assert len(masks) == len(list((tmp_path / "overlays").iterdir())) == 3
    assert masks[0].stem == clicked["files"]
    assert score(iio.imread(masks[0]), heart.mask).dice == clicked["dice"]


def test_each_row_arrives_before_the_next_case_starts(cohort):
    kept = []
    rows = segment_cohort([cohort[0][0]] * 3, rng=np.random.default_rng(0), keep=kept.append)
    assert [len(kept) for _ in rows] == [1, 2, 3]
