import h5py
import numpy as np
import pydicom
import pytest
from scipy import ndimage


@pytest.fixture
def rf():
    """Band-pass along its 201 rows, and smooth across its 37 lines."""
    rows = np.arange(-12, 13)
    pulse = np.exp(-(rows**2) / 30) * np.cos(2 * np.pi * 0.17 * rows + 0.4)
    noise = np.random.default_rng(0).normal(size=(201, 37))
    return ndimage.gaussian_filter1d(ndimage.convolve1d(noise, pulse, axis=0), 1.0, axis=1)


@pytest.fixture
def pixels():
    return np.random.default_rng(1).integers(0, 256, (23, 34), dtype=np.uint8)


@pytest.fixture
def write_dicom(tmp_path):
    def write(values, name="image.dcm", photometric="MONOCHROME2", regions=(), **tags):
        data = pydicom.Dataset()
        data.SOPClassUID, data.Modality = pydicom.uid.UltrasoundImageStorage, "US"
        data.PatientName, data.PatientID, data.StudyDate = "SECRETNAME", "SECRETID", "19310204"
        data.set_pixel_data(values, photometric, 8 * values.itemsize)
        data.SequenceOfUltrasoundRegions = [pydicom.Dataset() for _ in regions]
        for item, region in zip(data.SequenceOfUltrasoundRegions, regions, strict=True):
            item.update(region)
        data.update(tags)
        data.save_as(tmp_path / name, enforce_file_format=True)
        return tmp_path / name

    return write


@pytest.fixture
def write_mat73():
    """As MATLAB's -v7.3 does: HDF5 behind a text header, axes reversed, complex numbers as a compound."""

    def add(group, name, value):
        if isinstance(value, dict):
            struct = group.create_group(name)
            struct.attrs["MATLAB_class"] = np.bytes_("struct")
            for field, item in value.items():
                add(struct, field, item)
            return struct
        value, matlab_class = np.atleast_2d(value).T, "double"
        if value.dtype.hasobject:
            store = group.file.require_group("#refs#")
            value = np.array([[add(store, str(len(store)), item).ref] for item in value.flat], h5py.ref_dtype)
            matlab_class = "cell"
        elif value.dtype.kind == "U":
            value, matlab_class = np.array([[ord(letter)] for letter in value.item()], np.uint16), "char"
        elif value.dtype.kind == "c":
            value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
        group[name] = value
        group[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return group[name]

    def write(path, variables):
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                add(file, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    return write
