"""PNG, JPEG, BMP and TIFF. Their dots per inch describe paper, so the spacing stays unknown."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from uslab.io.stored import Stored, check_size, decoded_once, grey, simple_itk

Decoder = tuple[tuple[int, ...], Callable[[], np.ndarray]]  # the shape, and the values with channels last

_ROTATION = 0x0112  # the Exif tag; from 5 up, rows and columns change places


def read(path: Path, files: ExitStack, mask: bool) -> Stored:
    """A picture in grey. In a `mask`, a palette's indices are the labels, and what is transparent is 0."""
    tiff = path.suffix.lower() in (".tif", ".tiff")
    shape, decode = (tiff and _tifffile(path, files, mask)) or _pillow(path, files, mask)
    assumed: list[str] = []

    def whole() -> np.ndarray:
        values = decode().reshape(*shape, -1)
        colour = values[..., :3] if values.shape[-1] >= 3 else values[..., :1]
        level = grey(colour, assumed)
        if mask and values.shape[-1] in (2, 4) and np.ptp(alpha := values[..., -1]):
            return np.where(alpha > 0, level, 0) if level[alpha > 0].any() else alpha
        return level

    return Stored(shape, decoded_once(whole), picture=True, assumed=assumed)


def _tifffile(path: Path, files: ExitStack, mask: bool) -> Decoder | None:
    """Any type of number and any stack, but not every compression: LZW and JPEG are left to Pillow."""
    import tifffile

    everything = files.enter_context(tifffile.TiffFile(path)).series
    first, page = everything[0], everything[0].keyframe
    series = [other for other in everything if other.shape == first.shape]  # without thumbnails
    check_size((len(series), *first.shape), first.dtype.itemsize)
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        return None
    sizes = [n for n, axis in zip(first.shape, first.axes, strict=True) if axis != "S"]

    def decode() -> np.ndarray:
        values = np.stack([other.asarray() for other in series])
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not mask:
            colours = np.asarray(page.colormap).T
            return (colours >> 8 if colours.max() > 255 else colours)[values]
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
            values = ~values
        return np.moveaxis(values, first.axes.index("S") + 1, -1) if "S" in first.axes else values

    return (len(series), *sizes)[len(series) == 1 :], decode


def _pillow(path: Path, files: ExitStack, mask: bool) -> Decoder:
    from PIL import Image, ImageOps, ImageSequence

    try:
        image: Any = files.enter_context(Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF")))
    except Image.DecompressionBombError:
        raise ValueError("its header declares more pixels than 8192 by 8192, above the size limit") from None
    # A camera's note of rotation applies, so that clicks taken in any viewer fit.
    camera = image.format in ("JPEG", "MPO")
    size = image.size if camera and image.getexif().get(_ROTATION, 1) > 4 else image.size[::-1]
    count = 1 if camera else getattr(image, "n_frames", 1)
    check_size((count, *size), len(image.getbands()))
    deep_colour = any(";16" in str(tile[3]) for tile in image.tile) and image.mode in ("RGB", "RGBA")

    def decode() -> np.ndarray:
        if deep_colour:  # Pillow would keep only the upper 8 bits
            sitk = files.enter_context(simple_itk())
            return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO=f"{image.format}ImageIO"))
        pages = [ImageOps.exif_transpose(image)] if camera else ImageSequence.Iterator(image)
        coded = ("CMYK", "YCbCr") if mask else ("CMYK", "YCbCr", "P")
        return np.stack([np.asarray(page.convert("RGB") if page.mode in coded else page) for page in pages])

    return (count, *size)[count == 1 :], decode
