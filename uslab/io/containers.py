"""Files of named arrays: NumPy, MATLAB and HDF5. Each reader lists them, and `choose` picks one."""

import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from posixpath import basename, dirname
from typing import Any

import numpy as np

from uslab.frame import KINDS
from uslab.io.stored import MAX_FILE_BYTES, Selection, Stored, check_size

Variables = Iterator[tuple[str, Stored]]

# Variables beside the array, by their names in lower case without underscores.
_SETTINGS = {
    "sampling_frequency": "fs|fsampling|samplingfrequency|samplingfreq|sampl(ing|e)rate",
    "center_frequency": "fc|f0|fcentral|cent(er|re)frequency|cent(er|re)freq",
    "demodulation_frequency": "fdemod|demodfreq|(de)?modulationfrequency",
    "sound_speed": "c|c0|soundspeed|speedofsound",
    "start_time": "t0|starttime|initialtime",
    "elements": "n?(x|num|numberof|xnumof)?elements",
    "transmit": "txdelays?|transmitdelays?|correctiontimeshift",
    "angles": "thetas?|azimuth(axis)?|(beam|line|scan)?angles",
}
# Short names are used for other things too, so these count only at a physical value.
_PLAUSIBLE = {"sound_speed": (300, 7000), "start_time": (-1e-3, 1e-3)}
_KIND_NAMES = {"rf": "rf", "rfdata": "rf", "envelope": "envelope", "bmode": "bmode", "image": "image"}
_CHANNEL_NAMES = re.compile(r"channel_?(data|rf)|rcvdata", re.IGNORECASE)
# From MathWorks' "MAT-File Format". Cells, structs and objects (1 to 3) cost far more than a pointer each.
_MATRIX, _COMPRESSED, _MAT_TYPES = 14, 15, {*range(1, 8), 9, *range(12, 19)}
_MAT_CLASS_BYTES = {
    1: 64,
    2: 64,
    3: 64,
    4: 4,
    6: 8,
    7: 4,
    8: 1,
    9: 1,
    10: 2,
    11: 2,
    12: 4,
    13: 4,
    14: 8,
    15: 8,
}
CHANNEL_DATA = (
    "this looks like channel data, one signal for each element. uslab does not beamform: do that first, for"
    " example with MUST, PyMUST or USTB, and save the RF or IQ image. If it is one, give beamformed=True"
)


def npy(path: Path, files: ExitStack) -> Variables:
    """The one array of a .npy file, mapped and not read."""
    with path.open("rb") as file:
        shape, dtype = _npy_header(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, and uslab unpickles nothing; save a numeric array")
    yield "", _variable(shape, dtype, lambda: np.load(path, mmap_mode="r", allow_pickle=False))


def npz(path: Path, files: ExitStack) -> Variables:
    """The arrays of a .npz file. Pickled members are never opened."""
    archive = files.enter_context(zipfile.ZipFile(path))

    def read(member: str) -> np.ndarray:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    for member in archive.namelist():
        if member.endswith(".npy"):
            with archive.open(member) as file:
                shape, dtype = _npy_header(file)
            if not dtype.hasobject:
                yield member.removesuffix(".npy"), _variable(shape, dtype, partial(read, member))


def mat(path: Path, files: ExitStack) -> Variables:
    """The variables of a MATLAB file, with the fields of structs and cells, alike in every version."""
    from scipy.io import loadmat, matlab

    file = files.enter_context(path.open("rb"))
    if file.read(4) == b"\x89HDF" or (version := matlab.matfile_version(file)[0]) == 2:
        yield from hdf5(path, files, matlab=True)
        return
    if version == 1:
        content = memoryview(path.read_bytes())
        _check_mat(content[128:], "<" if content[126:128] == b"IM" else ">")
    for name, value in loadmat(file).items():
        yield from _walk_mat(name, value)


def hdf5(path: Path, files: ExitStack, matlab: bool = False) -> Variables:
    """The datasets and attributes of an HDF5 file. MATLAB stores its axes reversed, which is undone."""
    import h5py

    file = files.enter_context(h5py.File(path, "r"))
    names: list[str] = []
    file.visit(names.append)

    def walk(name: str, node: Any) -> Variables:
        for label in node.attrs:
            if not label.startswith("MATLAB_") and (attribute := node.attrs.get_id(label)).shape is not None:
                scope = name if isinstance(node, h5py.Group) else dirname(name)
                value = partial(node.attrs.get, label)
                if len(attribute.shape) < 2 or math.prod(attribute.shape) == 1:
                    yield f"{scope}/{label}".lstrip("/"), _variable(attribute.shape, attribute.dtype, value)
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return
        reverse = matlab or "MATLAB_class" in node.attrs
        check_size(node.shape, node.dtype.itemsize)
        if reverse and h5py.check_ref_dtype(node.dtype):
            # A cell has a class; a field of a struct array has none, and its number goes before its name.
            before, after = (name, "") if "MATLAB_class" in node.attrs else (dirname(name), basename(name))
            for number, reference in enumerate(node[()].ravel()):
                item, place = file[reference], f"{before}/{number}/{after}".rstrip("/")
                inner: list[str] = []
                if isinstance(item, h5py.Group):
                    item.visit(inner.append)
                yield from walk(place, item)
                for label in inner:
                    yield from walk(f"{place}/{label}", item[label])
        elif node.attrs.get("MATLAB_class") in (b"char", "char"):
            yield name, _variable((), np.dtype(str), lambda: "".join(map(chr, node[()].ravel())))
        elif _is_data(node.dtype):
            shape = node.shape[::-1] if reverse else node.shape
            yield name, Stored(shape, partial(_read_hdf5, node, reverse), frames_last=reverse)

    for name in ["", *names]:
        if not name.startswith("#"):
            yield from walk(name, file[name or "/"])


def choose(variables: dict[str, Stored], key: str | None, beamformed: bool) -> Stored:
    """The array that `key` names, or the only one, with the settings that lie beside it."""
    images = {name: item for name, item in variables.items() if sum(n > 1 for n in item.shape) >= 2}
    if not images:
        raise ValueError("it holds no numeric array of two or more dimensions (pickled objects are not read)")
    wanted = f"/{(key or '').strip('/')}/"
    names = (
        [name for name in images if f"/{name}/" == wanted or not key]
        or [name for name in images if f"/{name}/".endswith(wanted.replace(".", "/"))]
        or [name for name in images if wanted.replace(".", "/") in f"/{name}/"]
    )
    for name in names[:20]:
        _describe(name, variables, {dirname(image) for image in images})
    if not beamformed:
        channels = [n for n in names if images[n].elements in images[n].shape or _CHANNEL_NAMES.search(n)]
        if channels and len(names) == 1:
            raise ValueError(CHANNEL_DATA)
    if len(names) != 1:
        listed = [f"{name} {images[name].shape}" for name in names or images]
        problem = "it holds several arrays" if names else f"it holds no array called {key!r}"
        more = f" and {len(listed) - 20} more" if len(listed) > 20 else ""
        advice = f". Of {channels[0]}: {CHANNEL_DATA}" if not beamformed and channels else ""
        raise ValueError(f"{problem}; give key= one of: {', '.join(listed[:20])}{more}{advice}")
    return images[names[0]]


def _describe(name: str, variables: dict[str, Stored], occupied: set[str]) -> None:
    """Fill in what the other variables say about one; those in its own struct come first."""
    stored, scope = variables[name], dirname(name)
    own = {basename(other): item for other, item in variables.items() if dirname(other) == scope}
    if (kind := _scalar(own.get("kind"))) in KINDS:
        stored.kind = kind
    elif kind := _KIND_NAMES.get(basename(name).lower().replace("_", "")):
        stored.options["kind"] = kind
    if "uslab_frame" in own:  # as `save` wrote it, so that units and axes are certain
        stored.frames_last, stored.picture, stored.depth_axis = False, True, -2
        stored.options |= {name: _scalar(own.get(name)) for name in ("geometry", "carrier")}
        stored.options |= {name: own[name].whole().ravel() for name in ("spacing", "origin") if name in own}
    for option, pattern in _SETTINGS.items():
        # A struct that holds another image describes that one, unless ours is inside it.
        found = {
            other: item
            for other, item in variables.items()
            if re.fullmatch(pattern, basename(other).lower().replace("_", ""))
            and (
                dirname(other) not in occupied
                or f"/{name}".startswith(f"/{dirname(other)}/".replace("//", "/"))
            )
        }
        nearest = max((_shared(name, other) for other in found), default=0)
        found = {other: item for other, item in found.items() if _shared(name, other) == nearest}
        values = {other: v for other, item in found.items() if isinstance(v := _scalar(item), int | float)}
        if option == "angles":
            stored.angles = max((math.prod(item.shape) for item in found.values()), default=None)
        elif option == "transmit":
            stored.elements = stored.elements if found else None
        elif option == "elements":
            stored.elements = next(iter(values.values()), None)
        else:
            low, high = _PLAUSIBLE.get(option, (-np.inf, np.inf))
            for other in [other for other, value in values.items() if not low <= value <= high]:
                stored.assumed.append(f"{basename(other)} was ignored: it is no {option} in SI units.")
                del values[other]
            if len(set(values.values())) > 1:
                stored.conflicts[option] = ", ".join(f"{other} = {v:g}" for other, v in values.items())
            elif values:
                stored.options[option] = float(next(iter(values.values())))


def _shared(name: str, other: str) -> tuple[int, int]:
    """How close two variables lie: the groups that they share, then whether they are siblings."""
    groups = name.split("/")[:-1]
    depth = sum(other.startswith("/".join(groups[: n + 1]) + "/") for n in range(len(groups)))
    return depth, dirname(name) == dirname(other)


def _scalar(variable: Stored | None) -> Any:
    if variable is None or math.prod(variable.shape) != 1:
        return None
    value = np.asarray(variable.whole()).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype]:
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
        file
    )
    return shape, dtype


def _variable(shape: tuple[int, ...], dtype: np.dtype, read: Any, frames_last: bool = False) -> Stored:
    check_size(shape, dtype.itemsize)
    whole = cache(read)
    return Stored(shape, lambda where: _complex(np.asarray(whole())[where]), frames_last=frames_last)


def _check_mat(data: memoryview, order: str) -> None:
    """Go through the tags of a v5 file first: scipy trusts their sizes and types, and crashes on bad ones."""
    while len(data) >= 8:
        code, length = struct.unpack_from(f"{order}2I", data)
        if code >> 16:  # up to four bytes of data lie inside the tag
            code, length = code & 0xFFFF, 0
        if code not in _MAT_TYPES or length > len(data) - 8:
            raise EOFError("a variable's tag does not fit its data")
        body, data = data[8 : 8 + length], data[8 + length + (code != _COMPRESSED) * (-length % 8) :]
        if code == _COMPRESSED:
            _check_mat(memoryview(zlib.decompressobj().decompress(body, MAX_FILE_BYTES)), order)
        elif code == _MATRIX and length:
            flags, _, _, size = struct.unpack_from(f"{order}4I", body, 8)
            if item_bytes := _MAT_CLASS_BYTES.get(flags & 0xFF):
                check_size(struct.unpack_from(f"{order}{size // 4}i", body, 24), item_bytes)
            _check_mat(body, order)


def _walk_mat(name: str, value: Any) -> Variables:
    if not isinstance(value, np.ndarray) or name.startswith("__"):
        return
    if value.dtype.names:
        for number, item in enumerate(value.ravel("F")):
            for label in value.dtype.names:
                yield from _walk_mat(
                    f"{name}/{number}/{label}" if value.size > 1 else f"{name}/{label}", item[label]
                )
    elif value.dtype.hasobject:
        for number, item in enumerate(value.ravel("F")):
            yield from _walk_mat(f"{name}/{number}", item)
    else:
        yield name, _variable(value.shape, value.dtype, lambda: value, frames_last=True)


def _is_data(dtype: np.dtype) -> bool:
    return dtype.kind in "buifcSO" or _parts(dtype) is not None


def _parts(dtype: np.dtype) -> tuple[str, str] | None:
    """The names of the real and imaginary fields of a compound type."""
    names = {name.lower(): name for name in dtype.names or ()}
    for real, imaginary in (("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")):
        if names.keys() == {real, imaginary}:
            return names[real], names[imaginary]
    return None


def _complex(values: Any) -> np.ndarray:
    values = np.asarray(values)
    parts = _parts(values.dtype)
    return values if parts is None else values[parts[0]] + 1j * values[parts[1]]


def _read_hdf5(dataset: Any, reverse: bool, where: Selection) -> np.ndarray:
    return _complex(dataset[where[::-1]]).T if reverse else _complex(dataset[where])
