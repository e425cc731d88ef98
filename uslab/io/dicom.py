"""DICOM images and loops. Only the tags of pixels and geometry are looked at."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from uslab.io.stored import FLIP_PATIENT, Selection, Stored, check_size, grey

_SPATIAL_2D, _TISSUE, _CENTIMETRES = 1, 1, 3  # DICOM PS3.3 C.8.5.5
_PIXEL_TAGS = {"PixelData", "FloatPixelData", "DoubleFloatPixelData"}


@contextmanager
def _discreet() -> Iterator[None]:
    """Cut an error's message where it starts to quote a value: a damaged tag can swallow a patient's name."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        message = re.sub(r"\) '([^']*)'", r") \1", str(error))  # a tag's own name, after its number, stays
        message = re.sub(r"""b?['"].*""", "...", message, flags=re.DOTALL)
        raise (ValueError if type(error) is ValueError else RuntimeError)(message) from None


@_discreet()
def read(path: Path, files: ExitStack) -> Stored:
    """The file as (frame, row, column) or (row, column). Only the frames asked for are decoded."""
    import pydicom
    from pydicom import pixels, uid

    header = pydicom.dcmread(path, force=True, defer_size="1 MB")
    if "Rows" not in header or not (tags := _PIXEL_TAGS & set(header.dir())):
        raise ValueError("it holds no DICOM pixel data: it is truncated, or a report, an index or a raw file")
    frames = int(header.get("NumberOfFrames") or 1)
    shape = frames, header.Rows, header.Columns
    pixel_bytes = header.SamplesPerPixel * math.ceil(header.BitsAllocated / 8)
    check_size(shape, pixel_bytes)
    source: Any = header
    plain = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian
    if "TransferSyntaxUID" not in header.file_meta:
        implicit, little_endian = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    elif frames > 1 and header.file_meta.TransferSyntaxUID in plain:
        # From a path pydicom reads just one frame, without seeing whether the rest of the loop is there.
        data: Any = header.get_item(min(tags), keep_deferred=True)
        if math.prod(shape) * pixel_bytes <= data.length <= path.stat().st_size - data.value_tell:
            source = path
    assumed: list[str] = []

    @_discreet()
    def decode(index: int) -> np.ndarray:
        values = pixels.pixel_array(source, index=index)  # YBR comes back as RGB
        if header.PhotometricInterpretation == "PALETTE COLOR":
            values = pixels.apply_color_lut(values, header)
        if values.ndim == 3:
            return grey(values[..., :3], assumed)
        values = pixels.apply_modality_lut(
            values, _functional(header, "PixelValueTransformationSequence", index)
        )
        if header.PhotometricInterpretation == "MONOCHROME1":
            assumed.append("The file shows high values as black, so they were inverted.")
            limits = pixels.apply_modality_lut(np.array([0, 2**header.BitsStored - 1]), header)
            return limits.sum() - values if header.PixelRepresentation == 0 else -1.0 - values
        return values

    def frames_at(where: Selection) -> np.ndarray:
        if frames == 1:
            return decode(0)[where]
        if isinstance(where[0], int):
            return decode(where[0])[where[1:]]
        return np.stack([decode(index)[where[1:]] for index in range(frames)[where[0]]])

    storage = getattr(header.get("SOPClassUID"), "name", "")
    ultrasound = header.get("Modality") in ("US", "IVUS") or "Ultrasound" in storage
    kind, spacing = "bmode" if ultrasound else "image", _spacing(header, assumed)
    stored = Stored(shape if frames > 1 else shape[1:], frames_at, kind, picture=True, assumed=assumed)
    stored.spacing, stored.affine = spacing, _affine(header, spacing)
    return stored


def _affine(header: Any, spacing: tuple[float, float] | None) -> np.ndarray | None:
    """Where the image lies in the patient, if the file says."""
    cosines, position = header.get("ImageOrientationPatient"), header.get("ImagePositionPatient")
    if not (spacing and cosines and position):
        return None
    across, down = np.reshape(cosines, (2, 3)).astype(float)
    normal = np.cross(across, down) * float(header.get("SliceThickness") or 1)
    columns = np.c_[across * spacing[1] * 1e3, down * spacing[0] * 1e3, normal, np.array(position, float)]
    return FLIP_PATIENT @ np.r_[columns, [[0, 0, 0, 1]]]


def _functional(header: Any, name: str, index: int = 0) -> Any:
    """Where an enhanced multi-frame file keeps a group of tags; other files keep them at the top."""
    shared = header.get("SharedFunctionalGroupsSequence") or []
    own = header.get("PerFrameFunctionalGroupsSequence") or []
    return next(
        (group.get(name)[0] for group in [*shared, *own[index : index + 1]] if group.get(name)), header
    )


def _spacing(header: Any, assumed: list[str]) -> tuple[float, float] | None:
    listed = header.get("SequenceOfUltrasoundRegions") or []
    regions = [
        region
        for region in listed
        if region.get("RegionSpatialFormat") == _SPATIAL_2D
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    ]
    regions = [region for region in regions if region.get("RegionDataType") == _TISSUE] or regions
    if any(region.get("RegionSpatialFormat") != _SPATIAL_2D for region in listed):
        assumed.append(
            "The file also lists Doppler, M-mode or ECG regions; the spacing does not apply there."
        )
    if not regions:
        millimetres = _functional(header, "PixelMeasuresSequence").get("PixelSpacing")
        if millimetres and min(millimetres) > 0:
            return float(millimetres[0]) / 1e3, float(millimetres[1]) / 1e3
        if len(set(header.get("PixelAspectRatio") or ())) > 1:
            assumed.append("The pixels are not square, and shapes are distorted until spacing= is given.")
        return None
    # Scanners often end a region one pixel late, and cropping rows keeps the scale. Resizing does not.
    if max(region.get("RegionLocationMaxX1", 0) for region in regions) > header.Columns + 1:
        assumed.append("The calibration is stale: its region is wider than the image, which was resized.")
        return None
    if max(region.get("RegionLocationMaxY1", 0) for region in regions) > header.Rows + 1:
        assumed.append("The calibrated region is taller than the image, taken to be cropped and not resized.")
    steps = np.abs([(region.PhysicalDeltaY, region.PhysicalDeltaX) for region in regions]) / 100
    if not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        assumed.append("The image shows several views at different scales.")
        return None
    return float(steps[0, 0]), float(steps[0, 1])
