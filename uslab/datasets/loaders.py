"""The public sets as frames, masks and contours."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uslab.datasets.download import available, folder, registered
from uslab.frame import Frame

# Millimetres a pixel and whether malignant, from the set's clinical table.
_LESIONS = {
    "case005": (0.07812, True),
    "case007": (0.07812, True),
    "case008": (0.05902, True),
    "case015": (0.08681, False),
    "case016": (0.06076, False),
    "case031": (0.07812, False),
}


@dataclass(frozen=True, eq=False)
class Heart:
    """A short-axis slice with its traced contours, each (n, 2) as (row, column) in pixels."""

    name: str
    patient: str
    frame: Frame
    endocardium: np.ndarray
    epicardium: np.ndarray


@dataclass(frozen=True, eq=False)
class Lesion:
    """A breast B-mode image with the boolean mask of its lesion."""

    name: str
    frame: Frame
    mask: np.ndarray
    malignant: bool


def mouse_liver() -> tuple[Frame, np.ndarray]:
    """Four RF frames as one (4, 1536, 128) stack, and a boolean mask of tissue of the same shape."""
    import SimpleITK as sitk

    root = _present("rf_tissue")
    rf, mask = (
        sitk.GetArrayFromImage(sitk.ReadImage(root / f"MouseLiverRF{end}.mha")).swapaxes(1, 2)
        for end in ("", "-label")
    )
    return Frame(rf, "rf", (0.0128417e-3, 0.1e-3), 60e6), mask == 1


def beef() -> Frame:
    """One (2048, 241) RF frame of beef. Its spacing and sampling frequency are unknown."""
    import SimpleITK as sitk

    path = _present("rf_tissue") / "EyeRoundOverChuck_5.0MHz_20V.mha"
    return Frame(sitk.GetArrayFromImage(sitk.ReadImage(path))[0].T, "rf")


def sunnybrook() -> list[Heart]:
    """37 MRI slices of four patients, with their spacing."""
    import warnings

    import pydicom

    hearts = []
    for path in _files("mri_sunnybrook", ".dcm"):
        with warnings.catch_warnings(action="ignore"):
            d = pydicom.dcmread(path)
            frame = Frame(d.pixel_array, "image", tuple(float(s) / 1e3 for s in d.PixelSpacing))
        # The files hold x y, counted from the corner of the first pixel.
        inner, outer = (
            np.loadtxt(path.with_name(f"{path.stem}-{wall}.txt"))[:, ::-1] - 0.5 for wall in ("endo", "epi")
        )
        hearts.append(Heart(f"{path.parent.name}_{path.stem}", path.parent.name, frame, inner, outer))
    return hearts


def echo_short_axis() -> list[Heart]:
    """14 B-mode frames of seven subjects, 256 by 256 pixels of unknown size."""
    import imageio.v3 as iio

    coco = json.loads((_present("echo_short_axis") / "Val_annotations.json").read_bytes())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    traces = {(names[t["image_id"]], t["category_id"]): t["segmentation"] for t in coco["annotations"]}
    hearts = []
    for path in _files("echo_short_axis", ".png"):
        outer, inner = (
            np.array(traces[path.name, wall][0], float).reshape(-1, 2)[:, ::-1] for wall in (1, 2)
        )
        # A file's name ends with that of the person who traced it.
        name = path.stem.rpartition("_")[0]
        hearts.append(Heart(name, name[:6], Frame(iio.imread(path, mode="L"), "bmode"), inner, outer))
    return hearts


def breast_lesions() -> list[Lesion]:
    """Three malignant and three benign lesions, with their spacing."""
    import imageio.v3 as iio

    root = _present("breast_lesions")
    lesions = []
    for name, (millimetres, malignant) in _LESIONS.items():
        frame = Frame(iio.imread(root / f"{name}.png", mode="L"), "bmode", millimetres / 1e3)
        lesions.append(Lesion(name, frame, iio.imread(root / f"{name}_tumor.png", mode="L") > 0, malignant))
    return lesions


def _present(name: str) -> Path:
    if not available(name):
        raise FileNotFoundError(f"the data set {name} is not in {folder()}; run: uslab fetch {name}")
    return folder() / name


def _files(name: str, suffix: str) -> list[Path]:
    root = _present(name).parent
    return [root / file for file, _, _ in registered(name) if file.endswith(suffix)]
