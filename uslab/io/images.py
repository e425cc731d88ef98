"""Files that hold one image, volume or loop: DICOM, NIfTI, MetaImage and pictures.

Each comes as (..., row, column), with rows running down the screen.
"""

import gzip
import math
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from uslab.io.stored import Selection, Stored, check_size, grey

FLIP_PATIENT = np.diag([-1.0, -1.0, 1.0, 1.0])  # DICOM's and ITK's axes (LPS) to NIfTI's (RAS), and back
MILLIMETRES = {"meter": 1e3, "mm": 1.0, "micron": 1e-3, "unknown": 1.0}
_SPATIAL_2D, _CENTIMETRES = 1, 3  # DICOM PS3.3 C.8.5.5
_PLUS_KINDS = {"RF_REAL": "rf", "BRIGHTNESS": "bmode"}


def dicom(path: Path, files: ExitStack) -> Stored:
    """Only the tags of pixels and geometry are looked at, and only the frames asked for are decoded."""
    import pydicom
    from pydicom import pixels, uid

    header = pydicom.dcmread(path, force=True, defer_size="1 MB")
    if "Rows" not in header or not {"PixelData", "FloatPixelData", "DoubleFloatPixelData"} & set(
        header.dir()
    ):
        raise ValueError("it holds no DICOM pixel data: it is truncated, or a report, index or vendor's file")
    if "TransferSyntaxUID" not in header.file_meta:
        implicit = header.original_encoding[0]
        explicit = uid.ExplicitVRLittleEndian if header.original_encoding[1] else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    frames = int(header.get("NumberOfFrames") or 1)
    shape = (frames, header.Rows, header.Columns)
    check_size(shape, header.SamplesPerPixel * math.ceil(header.BitsAllocated / 8))
    assumed: list[str] = []

    def decode(index: int) -> np.ndarray:
        values = pixels.pixel_array(header, index=index)  # YBR comes back as RGB
        if header.PhotometricInterpretation == "PALETTE COLOR":
            values = pixels.apply_color_lut(values, header)
        if values.ndim == 3:
            return grey(values[..., :3], assumed)
        values = pixels.apply_modality_lut(values, _functional(header, "PixelValueTransformationSequence"))
        if header.PhotometricInterpretation == "MONOCHROME1":
            assumed.append("The file shows high values as black, so they were inverted.")
            limits = pixels.apply_modality_lut(np.array([0, 2**header.BitsStored - 1]), header)
            return limits.sum() - values if header.PixelRepresentation == 0 else -1.0 - values
        return values

    def read(where: Selection) -> np.ndarray:
        if frames == 1:
            return decode(0)[where]
        if isinstance(where[0], int):
            return decode(where[0])[where[1:]]
        return np.stack([decode(index)[where[1:]] for index in range(frames)[where[0]]])

    ultrasound = header.get("Modality") in ("US", "IVUS") or "Ultrasound" in _storage_class(header)
    spacing = _dicom_spacing(header, assumed)
    stored = Stored(shape[frames == 1 :], read, "bmode" if ultrasound else "image", picture=True)
    stored.spacing, stored.assumed = spacing, assumed
    cosines, position = header.get("ImageOrientationPatient"), header.get("ImagePositionPatient")
    if spacing and cosines and position:
        across, down = np.reshape(cosines, (2, 3)).astype(float)
        normal = np.cross(across, down) * float(header.get("SliceThickness") or 1)
        columns = np.c_[across * spacing[1] * 1e3, down * spacing[0] * 1e3, normal, np.array(position, float)]
        stored.affine = FLIP_PATIENT @ np.r_[columns, [[0, 0, 0, 1]]]
    return stored


def _storage_class(header: Any) -> str:
    return getattr(header.get("SOPClassUID"), "name", "")


def _functional(header: Any, name: str) -> Any:
    """Where an enhanced multi-frame file keeps a group of tags; other files keep them at the top."""
    shared = header.get("SharedFunctionalGroupsSequence")
    return shared[0].get(name)[0] if shared and shared[0].get(name) else header


def _dicom_spacing(header: Any, assumed: list[str]) -> tuple[float, float] | None:
    listed = header.get("SequenceOfUltrasoundRegions") or []
    regions = [
        region
        for region in listed
        if region.get("RegionSpatialFormat") == _SPATIAL_2D
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    ]
    if any(region.get("RegionSpatialFormat") != _SPATIAL_2D for region in listed):
        assumed.append(
            "The file also lists Doppler, M-mode or ECG regions; the spacing does not apply there."
        )
    if not regions:
        millimetres = _functional(header, "PixelMeasuresSequence").get("PixelSpacing")
        if millimetres and min(millimetres) > 0:
            return float(millimetres[0]) / 1e3, float(millimetres[1]) / 1e3
        return None
    # Scanners often end a region one pixel late, and cropping rows keeps the scale. Resizing does not.
    if max(region.get("RegionLocationMaxX1", 0) for region in regions) > header.Columns + 1:
        assumed.append("The calibration is stale: its region is wider than the image, which was resized.")
        return None
    steps = np.abs([(region.PhysicalDeltaY, region.PhysicalDeltaX) for region in regions]) / 100
    if not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        assumed.append("The image shows several views at different scales.")
        return None
    return float(steps[0, 0]), float(steps[0, 1])


def open_nifti(path: Path, files: ExitStack) -> Any:
    """A nibabel image over an open file, whatever the case of its suffix."""
    import nibabel

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file = files.enter_context(opener(path, "rb"))
    second = nibabel.Nifti2Header.may_contain_header(file.read(540))
    file.seek(0)
    with nibabel.imageglobals.LoggingOutputSuppressor():
        return (nibabel.Nifti2Image if second else nibabel.Nifti1Image).from_stream(file)


def nifti(path: Path, files: ExitStack) -> Stored:
    """NIfTI lists its axes as (column, row, slice, time), which is reversed here."""
    image = open_nifti(path, files)
    header = image.header
    check_size(image.shape, header.get_data_dtype().itemsize)
    # Reading it all finds a truncated file whichever slice is asked for.
    whole = cache(lambda: np.asarray(image.dataobj).T)
    stored = Stored(image.shape[::-1], lambda where: whole()[where], picture=True)
    unit = header.get_xyzt_units()[0]
    stored.spacing = _real_spacing(header.get_zooms()[:3], MILLIMETRES[unit], len(image.shape))
    if stored.spacing and unit == "unknown":
        stored.assumed.append("The header names no unit of length; millimetres were assumed.")
    if header["qform_code"] or header["sform_code"]:
        stored.affine = np.diag([MILLIMETRES[unit]] * 3 + [1]) @ image.affine
    return stored


def metaimage(path: Path, files: ExitStack) -> Stored:
    """Includes the sequence files of the Plus toolkit, which name their signal and their depth axis."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    shape, components = reader.GetSize()[::-1], reader.GetNumberOfComponents()
    check_size(shape, components * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent())
    tags = {name: reader.GetMetaData(name).strip() for name in reader.GetMetaDataKeys()}
    signal, orientation = tags.get("UltrasoundImageType", ""), tags.get("UltrasoundImageOrientation", "")[:2]
    if components not in (1, 3) or signal in ("RF_IQ_LINE", "RF_I_LINE_Q_LINE"):
        raise ValueError("its samples are interleaved; combine I and Q into one complex array and save that")
    assumed: list[str] = []

    @cache
    def whole() -> np.ndarray:
        values = sitk.GetArrayFromImage(reader.Execute())
        return grey(values, assumed) if components == 3 else values

    stored = Stored(
        shape, lambda where: whole()[where], _PLUS_KINDS.get(signal), picture=True, assumed=assumed
    )
    stored.spacing = _real_spacing(reader.GetSpacing()[:3], 1.0, len(shape))
    if "N" in orientation:
        raise ValueError("its depth runs towards the probe; convert it to the orientation MF or FM first")
    if "F" in orientation:
        stored.depth_axis = -1 - orientation.index("F")
    size = min(len(shape), 3)
    axes = np.reshape(reader.GetDirection(), (len(shape), -1)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:size, :size], affine[:size, 3] = axes[:size, :size], reader.GetOrigin()[:size]
    stored.affine = FLIP_PATIENT @ affine
    return stored


def _real_spacing(steps: Any, millimetres: float, axes: int) -> tuple[float, ...] | None:
    """Metres along the reversed axes. Writers put 1 on every axis when they do not know."""
    if all(step == 1 for step in steps) or min(steps[:2]) <= 0:
        return None
    # Going through text drops the spurious digits of a single-precision header.
    return tuple(float(str(step)) * millimetres / 1e3 for step in steps[::-1])


def picture(path: Path, files: ExitStack, mask: bool = False) -> Stored:
    """PNG, JPEG, BMP and TIFF. Their dots per inch describe paper, so the spacing stays unknown."""
    from PIL import Image, ImageOps

    assumed: list[str] = []
    if path.suffix.lower() in (".tif", ".tiff"):
        import tifffile

        series = files.enter_context(tifffile.TiffFile(path)).series
        pages = series[0]
        check_size((len(series), *pages.shape), pages.dtype.itemsize)
        if any(other.shape != pages.shape for other in series):
            series = series[:1]
            assumed.append("The pages differ in size; only those like the first were read.")
        shape = (len(series),) * (len(series) > 1) + tuple(
            n for n, axis in zip(pages.shape, pages.axes, strict=True) if axis != "S"
        )

        def decode() -> np.ndarray:
            values = np.stack([other.asarray() for other in series])
            page = pages.keyframe
            if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not mask:
                return np.moveaxis(page.colormap[:, values], 0, -1).reshape(*shape, 3)
            if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
                values = ~values
            channels = pages.axes.index("S") + 1 if "S" in pages.axes else None
            return (values[..., None] if channels is None else np.moveaxis(values, channels, -1)).reshape(
                *shape, -1
            )

    else:
        image: Any = files.enter_context(Image.open(path, formats=("PNG", "JPEG", "BMP")))
        # A camera's note of rotation applies, so that clicks taken in any viewer fit.
        turned = image.format != "PNG" and image.getexif().get(0x0112, 1) > 4
        shape = image.size if turned else image.size[::-1]

        def decode() -> np.ndarray:
            upright = ImageOps.exif_transpose(image) if image.format != "PNG" else image
            if upright.mode == "CMYK" or (upright.mode == "P" and not mask):
                upright = upright.convert("RGB")
            return np.atleast_3d(np.asarray(upright))

    @cache
    def whole() -> np.ndarray:
        values = decode()
        channels = values.shape[-1]
        level = grey(values[..., :3], assumed) if channels >= 3 else values[..., 0]
        if mask and channels in (2, 4) and np.ptp(alpha := values[..., -1]):
            return np.where(alpha > 0, level, 0) if level[alpha > 0].any() else alpha
        return level

    return Stored(shape, lambda where: whole()[where], picture=True, assumed=assumed)
