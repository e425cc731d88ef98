import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.io import loadmat, savemat

from uslab import Frame, io

OBLIQUE = (0.6, 0, 0.8, 0.8, 0, -0.6, 0, 1, 0)


@pytest.fixture
def wall(pixels):
    return pixels > 150


@pytest.fixture
def volume(pixels):
    image = sitk.GetImageFromArray(np.stack([pixels, pixels // 2, pixels // 3]))
    image.SetSpacing((0.3, 0.7, 8))
    image.SetOrigin((11, -23, 5))
    image.SetDirection(OBLIQUE)
    return image


@pytest.mark.parametrize(
    ("outside", "inside"),
    [
        (False, True),
        (0, 1),
        (0, 255),
        ([0, 0, 0], [0, 0, 1]),
        ([0, 0, 0, 255], [255, 0, 0, 255]),
        ([255, 255, 255, 0], [0, 255, 0, 128]),
        ([0, 0, 0, 0], [0, 0, 0, 255]),
    ],
)
def test_any_colouring_gives_the_same_mask(tmp_path, pixels, wall, outside, inside):
    colours = np.array([outside, inside], bool if inside is True else np.uint8)
    Image.fromarray(colours[wall.astype(int)]).save(tmp_path / "mask.png")
    assert np.array_equal(io.load_mask(tmp_path / "mask.png", Frame(pixels, "image")), wall)


def test_several_labels_need_a_choice_even_where_a_slice_has_one(tmp_path, pixels, wall):
    frame, path = Frame(pixels, "image"), tmp_path / "labels.npy"
    np.save(path, np.stack([wall, pixels % 4]))
    for label in (None, 7):
        with pytest.raises(ValueError, match=r"labels\.npy: give label= .*1, 2, 3"):
            io.load_mask(path, frame, label=label, index=0)
    assert np.array_equal(io.load_mask(path, frame, label=2, index=1), pixels % 4 == 2)
    indexed = Image.fromarray(pixels % 4)
    indexed.putpalette([255, 255, 255, 9, 9, 9, 200, 0, 0, 0, 0, 200])
    indexed.save(tmp_path / "labels.png")
    assert np.array_equal(io.load_mask(tmp_path / "labels.png", frame, label=2), pixels % 4 == 2)


def test_a_mask_beside_its_image(tmp_path, pixels, wall):
    savemat(path := tmp_path / "case.mat", {"image": pixels, "wall": wall})
    with pytest.raises(ValueError, match="mask_key= one of: image"):
        io.load_mask(path, path, key="image")
    assert np.array_equal(io.load_mask(path, path, key="image", mask_key="wall"), wall)


def test_another_size_is_refused(tmp_path, pixels, wall):
    np.save(tmp_path / "image.npy", pixels)
    for like in (Frame(pixels, "image"), tmp_path / "image.npy"):
        for values, cause in (
            (wall[1:], r"\(22, 34\) and its image's is \(23, 34\)"),
            (wall.T, "transposed"),
        ):
            np.save(tmp_path / "mask.npy", values)
            with pytest.raises(ValueError, match=cause):
                io.load_mask(tmp_path / "mask.npy", like)
        with pytest.raises(ValueError, match="frame's shape"):
            io.save_mask(tmp_path / "out.png", wall.T, like)


@pytest.mark.parametrize("orientation", ["RAS", "LPI", "ASL", "SPR"])
@pytest.mark.parametrize("ending", [".nii.gz", ".mha"])
def test_a_mask_stored_in_another_orientation_is_turned_back(tmp_path, volume, pixels, orientation, ending):
    sitk.WriteImage(volume, tmp_path / "image.nii")
    sitk.WriteImage(sitk.DICOMOrient(volume > 60, orientation), tmp_path / f"mask{ending}")
    assert np.array_equal(
        io.load_mask(tmp_path / f"mask{ending}", tmp_path / "image.nii", index=1), pixels // 2 > 60
    )


def test_another_orientation_on_another_grid_is_refused(tmp_path, volume):
    sitk.WriteImage(volume, tmp_path / "image.nii")
    mask = sitk.Flip(volume > 60, (False, True, False))
    mask.SetOrigin(volume.GetOrigin())
    sitk.WriteImage(mask, tmp_path / "mask.nii")
    with pytest.raises(ValueError, match="differ in orientation"):
        io.load_mask(tmp_path / "mask.nii", tmp_path / "image.nii", index=0)


@pytest.mark.parametrize("source", [".nii.gz", ".mha"])
@pytest.mark.parametrize("ending", [".nii", ".NII.GZ", ".mha", ".MHA"])
def test_a_mask_is_saved_in_its_images_geometry(tmp_path, volume, wall, source, ending):
    sitk.WriteImage(volume, image := tmp_path / f"image{source}")
    path = io.save_mask(tmp_path / f"mask{ending}", wall, image, index=1)
    assert np.array_equal(io.load_mask(path, image, index=1), wall)
    saved = sitk.ReadImage(path.rename(tmp_path / f"lower{ending.lower()}"))
    assert np.array_equal(sitk.GetArrayFromImage(saved), [0 * wall, wall, 0 * wall])
    for name in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(saved, name)() == pytest.approx(getattr(volume, name)(), abs=1e-5)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("ending", [".nii.gz", ".mha"])
def test_a_dicom_slices_mask_lies_where_the_slice_does(tmp_path, write_dicom, pixels, wall, ending):
    place = {"ImagePositionPatient": [11, -23, 5], "ImageOrientationPatient": [0.6, 0.8, 0, 0, 0, 1]}
    image = write_dicom(pixels, PixelSpacing=[0.7, 0.3], **place)
    path = io.save_mask(tmp_path / f"mask{ending}", wall, image)
    saved = sitk.ReadImage(path)
    assert saved.TransformIndexToPhysicalPoint((10, 20, 0)) == pytest.approx((12.8, -20.6, 19))
    assert np.array_equal(io.load_mask(path, image), wall)
    # Converters from DICOM commonly reverse the rows, and say so in the header.
    sitk.WriteImage(sitk.Flip(saved, (False, True, False)), path)
    assert np.array_equal(io.load_mask(path, image), wall)


def test_spacing_is_kept_and_never_invented(tmp_path, pixels, wall):
    for ending in (".nii", ".mha"):
        for spacing in ((7e-4, 3e-4), None):
            path = io.save_mask(tmp_path / f"mask{ending}", wall, Frame(pixels, "image", spacing))
            assert io.load(path).spacing == (spacing and pytest.approx(spacing))


def test_a_nifti_without_a_place_gets_a_mask_without_one(tmp_path, pixels, wall):
    image = nibabel.Nifti1Image(pixels.T, None)
    image.header.set_zooms((0.3, 0.7))
    image.to_filename(tmp_path / "image.nii")
    saved = nibabel.load(io.save_mask(tmp_path / "mask.nii.gz", wall, tmp_path / "image.nii"))
    assert np.array_equal(saved.affine, nibabel.load(tmp_path / "image.nii").affine)
    assert saved.header["sform_code"] == 0


@pytest.mark.parametrize("ending", [".mat", ".npy", ".png", ".nii.gz"])
def test_a_mask_is_cut_and_turned_as_its_image_was(tmp_path, rf, ending):
    savemat(image := tmp_path / "scan.mat", {"rf": np.dstack([rf.T] * 3)})
    path = io.save_mask(tmp_path / f"mask{ending}", rf > 0, image, index=2)
    assert np.array_equal(io.load_mask(path, image, index=2), rf > 0)
    if ending == io.mask_suffix(image):
        assert np.array_equal(loadmat(path)["mask"][..., 2], rf.T > 0)
