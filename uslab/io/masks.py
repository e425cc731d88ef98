"""Masks, read onto the grid of their image and written in its geometry."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from uslab.files import atomic
from uslab.frame import Frame, check_choice
from uslab.io.layout import PICTURES, Layout, locate, open_stored, suffix
from uslab.io.stored import FLIP_PATIENT, Stored, reading
from uslab.io.volumes import write_metaimage, write_nifti

Like = Frame | str | os.PathLike[str]

_SUFFIXES = {".mha": ".mha", ".mhd": ".mha", ".mat": ".mat"} | dict.fromkeys(PICTURES, ".png")
_SUFFIXES |= dict.fromkeys((".npy", ".npz", ".h5", ".hdf5", ".hdf"), ".npy")


def load_mask(
    path: str | os.PathLike[str],
    like: Like,
    *,
    label: float | None = None,
    mask_key: str | None = None,
    **options: Any,
) -> np.ndarray:
    """Read a mask as a boolean array of its frame's shape.

    `like` is the image's path, with the `options` that `load` got (kind, key, index, depth_axis and
    frame_axis). The mask is then cut and turned as the image was, and flipped if both headers say so.
    If `like` is a Frame, only the size can be checked, and the options apply to the mask's file.

    Any value but 0 is inside, in grey, RGB or RGBA. A file with several such values needs `label`.
    `mask_key` names its variable.

    >>> import tempfile
    >>> from uslab import save
    >>> frame, labels = Frame(np.ones((2, 3)), "image"), np.array([[0, 1, 2], [2, 2, 0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     load_mask(save(f"{folder}/labels.mat", {"labels": labels}), frame, label=2).astype(int)
    array([[0, 0, 1],
           [1, 1, 0]])
    """
    path = Path(path).expanduser()
    image, layout = _image(like, options)
    with reading(path) as files:
        stored = open_stored(path, files, mask_key, mask=True)
        values, wanted = _aligned(stored, image), layout.shape(image)
        own = Stored(values.shape, values.__getitem__, picture=stored.picture, frames_last=stored.frames_last)
        index = options.get("index") if values.squeeze().ndim > 2 else None
        if isinstance(like, Frame):
            mask = locate(own, None, index, options.get("depth_axis"), options.get("frame_axis")).take(own)
        elif values.squeeze().shape == tuple(n for n in image.shape if n > 1):
            mask = layout.take(Stored(image.shape, values.reshape(image.shape).__getitem__))
        else:
            mask = locate(own, index=index).take(own)
            # A mask drawn on one stored frame is turned with it.
            if layout.depth > layout.lateral and mask.shape[-2:] == wanted[:-3:-1]:
                mask = mask.swapaxes(-1, -2)
        if mask.shape != wanted:
            turned = "; it seems to be transposed" if mask.shape[-2:] == wanted[:-3:-1] else ""
            raise ValueError(f"the mask's shape is {mask.shape} and its image's is {wanted}{turned}")
        return _labelled(mask, values, label)


def _labelled(mask: np.ndarray, values: np.ndarray, label: float | None) -> np.ndarray:
    """Labels are counted in the whole file, because one slice may happen to hold only the wrong one."""
    if values.dtype.kind not in "buif" or not np.isfinite(values).all():
        raise ValueError("a mask must hold real, finite numbers")
    labels = np.unique(np.unique(values[values != 0]).astype(float).round(3))
    if (label is None and len(labels) > 1) or (label is not None and label not in labels):
        listed = ", ".join(f"{value:g}" for value in labels[:12]) or "none"
        blurred = f" ... ({len(labels)}: was it saved as JPEG, or resized?)" if len(labels) > 12 else ""
        raise ValueError(f"give label= one of the mask's labels: {listed}{blurred}")
    return mask != 0 if label is None else mask.astype(float).round(3) == label


def _image(like: Like, options: dict[str, Any]) -> tuple[Stored, Layout]:
    """The header of a mask's image, and where the frame lies in it."""
    if unknown := options.keys() - {"kind", "key", "index", "depth_axis", "frame_axis"}:
        raise TypeError(f"unexpected option {min(unknown)!r}")
    if isinstance(like, Frame):
        spacing = like.spacing if like.geometry == "cartesian" else None
        stored = Stored(like.shape, like.data.__getitem__, picture=True, spacing=spacing)
        return stored, locate(stored, index="all")
    path = Path(like).expanduser()
    with reading(path) as files:
        stored = open_stored(path, files, options.get("key"))
        return stored, locate(stored, **{name: v for name, v in options.items() if name != "key"})


def _aligned(mask: Stored, image: Stored) -> np.ndarray:
    """The mask's values with their axes flipped and ordered like the image's, if both headers place them."""
    values = mask.whole()
    if mask.affine is None or image.affine is None:
        return values
    from nibabel import orientations

    to_image = np.linalg.solve(image.affine, mask.affine)
    volume = np.atleast_3d(values.T) if values.ndim > 1 else values
    turn = orientations.io_orientation(to_image)
    long = np.flatnonzero(np.array(volume.shape[:3]) > 1)
    if (turn[long] == np.c_[long, np.ones(len(long))]).all():
        return values
    left = to_image @ orientations.inv_ornt_aff(turn, volume.shape)
    volume = orientations.apply_orientation(volume, turn)
    far = np.array([*volume.shape[:3], 2]) - 1
    if not (np.allclose(left[:3, 3], 0, atol=0.25) and np.allclose(left @ far, far, atol=0.25)):
        raise ValueError(
            "the mask and its image differ in orientation, and their headers do not place them on one grid;"
            " resample the mask onto the image, or give it the image's header"
        )
    return volume.T


def mask_suffix(image: str | os.PathLike[str]) -> str:
    """The format in which a mask keeps the geometry of this image.

    >>> mask_suffix("loop.dcm"), mask_suffix("photo.JPG")
    ('.nii.gz', '.png')
    """
    return _SUFFIXES.get(suffix(Path(image)), ".nii.gz")


def save_mask(path: str | os.PathLike[str], mask: np.ndarray, like: Like, **options: Any) -> Path:
    """Write a frame's mask as .nii, .nii.gz, .mha, .npy, .mat (0 and 1) or .png (0 and 255).

    `like` and `options` are as in `load_mask`. The file has the size, axes, spacing, origin and direction of
    the image, so that a viewer lays one over the other; other frames are empty, and a PNG holds only this
    one. Nothing else is copied from the image's header.

    >>> import tempfile
    >>> frame = Frame(np.eye(4, 3), "image")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     int(load_mask(save_mask(f"{folder}/wall.png", frame.data > 0, frame), frame).sum())
    3
    """
    path = Path(path).expanduser()
    ending = suffix(path)
    check_choice("the suffix", ending, (".nii", ".nii.gz", ".mha", ".npy", ".mat", ".png"))
    image, layout = _image(like, options)
    mask = np.asarray(mask)
    if mask.shape != layout.shape(image) or ((mask != 0) & (mask != 1)).any():
        raise ValueError(
            f"the mask must be boolean, of its frame's shape {layout.shape(image)}, not {mask.shape}"
        )
    if ending == ".png" and mask.ndim == 3:
        raise ValueError("a PNG holds one frame; save the mask of a stack as .nii.gz, .mha, .npy or .mat")
    values = np.zeros(image.shape, np.uint8)
    layout.put(values, mask)
    affine = image.affine
    if affine is None:
        steps = np.ones(4)  # 1 is every format's placeholder
        if image.spacing:
            steps[: len(image.spacing)] = np.array(image.spacing[::-1]) * 1e3
        affine = FLIP_PATIENT @ np.diag(steps)
    # A slice that lies somewhere in a patient needs its third dimension.
    volume = values[None] if values.ndim == 2 and affine[2, [0, 1, 3]].any() else values
    with atomic(path) as temporary:
        if ending == ".png":
            from PIL import Image

            Image.fromarray(values[layout.where] * 255).save(temporary, "PNG")
        elif ending == ".mha":
            write_metaimage(temporary, volume, affine)
        elif ending.startswith(".nii"):
            write_nifti(
                temporary, volume, affine, None if isinstance(like, Frame) else Path(like).expanduser()
            )
        elif ending == ".mat":
            from scipy.io import savemat

            savemat(temporary, {"mask": values}, do_compression=True)
        else:
            with temporary.open("wb") as file:
                np.save(file, values)
    return path
