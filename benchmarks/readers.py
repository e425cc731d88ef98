"""Reading and saving files"""

import atexit
import tempfile
from functools import partial
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pandas as pd
import pydicom
import SimpleITK as sitk
import tifffile
from case import Case, enlarged
from PIL import Image
from scipy import ndimage
from scipy.io import loadmat, savemat

from uslab import Frame, io

WRAPS = "Wraps its peer."


def hdf5(path):
    with h5py.File(path) as file:
        return file["rf"][()]


def arrays(folder, scale, rng):
    """One RF frame in each format. Ours also checks the values, and finds depth from the spectrum."""
    noise = rng.normal(size=enlarged((2048, 256), scale))
    rf = ndimage.convolve1d(noise, np.hanning(21) * np.cos(np.arange(21)), axis=0).astype(np.float32)
    np.save(folder / "rf.npy", rf)
    np.savez(folder / "rf.npz", rf=rf, fs=40e6)
    savemat(folder / "rf.mat", {"rf": rf, "fs": 40e6}, do_compression=True)
    with h5py.File(folder / "rf.h5", "w") as file:
        file.update(rf=rf, fs=40e6)
    sitk.WriteImage(sitk.GetImageFromArray(rf), folder / "rf.mha")
    tifffile.imwrite(folder / "rf.tif", rf)
    for ending, name, peer in [
        (".npy", "numpy", np.load),
        (".npz", "numpy", lambda path: np.load(path)["rf"]),
        (".mat", "scipy.io", loadmat),
        (".h5", "h5py", hdf5),
        (".mha", "SimpleITK", lambda path: sitk.GetArrayFromImage(sitk.ReadImage(path))),
        (".tif", "tifffile", tifffile.imread),
    ]:
        path, remark = (
            folder / f"rf{ending}",
            f"{WRAPS} Ours also checks the values and finds the depth axis.",
        )
        remark = remark if ending == ".npy" else WRAPS
        yield Case(
            f"Load RF, 2048 x 256, {ending}",
            partial(io.load, path, "rf"),
            name,
            partial(peer, path),
            remark=remark,
        )
    frame = Frame(rf, "rf", (2e-5, 3e-4))
    for ending, name, peer in [
        (".mat", "scipy.io", lambda path: savemat(path, {"data": rf})),
        (".npz", "numpy", lambda path: np.savez(path, data=rf)),
    ]:
        path = folder / f"saved{ending}"
        yield Case(
            f"Save RF, {ending}", partial(io.save, path, frame), name, partial(peer, path), remark=WRAPS
        )


def images(folder, scale, rng):
    grey = rng.rayleigh(40, enlarged((600, 800), scale)).clip(0, 255).astype(np.uint8)
    wall = ndimage.uniform_filter(grey, 31) > 50
    loop = pydicom.Dataset()
    loop.SOPClassUID, loop.Modality = pydicom.uid.UltrasoundMultiFrameImageStorage, "US"
    loop.set_pixel_data(np.stack([grey] * 30), "MONOCHROME2", 8)
    loop.save_as(dicom := folder / "loop.dcm", enforce_file_format=True)
    ours, theirs = partial(io.load, dicom, index=7), partial(pydicom.pixels.pixel_array, dicom, index=7)
    yield Case("Load one 600 x 800 frame of 30, DICOM", ours, "pydicom", theirs, remark=WRAPS)
    nibabel.Nifti1Image(grey.T, np.eye(4)).to_filename(nifti := folder / "heart.nii.gz")
    ours, theirs = partial(io.load, nifti), lambda: nibabel.load(nifti).get_fdata()
    yield Case("Load 600 x 800, .nii.gz", ours, "nibabel", theirs, remark=WRAPS)
    Image.fromarray(grey).save(png := folder / "heart.png")
    ours, theirs = partial(io.load, png), lambda: np.asarray(Image.open(png))
    yield Case("Load 600 x 800, .png", ours, "Pillow", theirs, remark=WRAPS)
    mask = folder / "wall.nii.gz"
    ours = partial(io.save_mask, mask, wall, nifti)
    theirs = partial(nibabel.Nifti1Image(np.uint8(wall).T, np.eye(4)).to_filename, folder / "bare.nii.gz")
    yield Case("Save a mask, .nii.gz", ours, "nibabel", theirs, remark=WRAPS)
    ours()
    ours, theirs = partial(io.load_mask, mask, nifti), lambda: np.asarray(nibabel.load(mask).dataobj) > 0
    yield Case("Load a mask, .nii.gz", ours, "nibabel", theirs, remark=f"{WRAPS} Ours also aligns it.")


def tables(folder, scale, rng):
    points, cases = folder / "contour.csv", folder / "cases.csv"
    pd.DataFrame(200 * rng.random((300 * scale, 2)), columns=["x", "y"]).to_csv(points, index=False)
    pd.DataFrame({"image": [f"{n}.dcm" for n in range(60 * scale)], "index": 1}).to_csv(cases, index=False)
    remark = "Python's csv module, with checks of each cell."
    for name, path, ours in [("300 points", points, io.read_points), ("60 cases", cases, io.read_cases)]:
        yield Case(f"Read {name}", partial(ours, path), "pandas", partial(pd.read_csv, path), remark=remark)


def cases(scale):
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    for group in (arrays, images, tables):
        yield from group(Path(folder.name), scale, np.random.default_rng(12))
