"""NumPy's `.npy` and `.npz` files. Both directions work on pipes too."""

from __future__ import annotations

import io
import math
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from mapal.errors import UsageError
from mapal.ir.types import Scalar

# Version 3 differs from 2 only in the names of record fields, and records are refused.
_HEADER_READERS = {
    (1, 0): npy_format.read_array_header_1_0,
    (2, 0): npy_format.read_array_header_2_0,
    (3, 0): npy_format.read_array_header_2_0,
}
_MOST_HEADER_BYTES = 65535


def read_npy(path: Path) -> NDArray[Any]:
    """The array in the file, in whichever layout and byte order the file has."""
    try:
        with path.open("rb") as file:
            shape, fortran_order, dtype = _read_header(path, file)
            data = file.read()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if dtype.hasobject:
        raise UsageError(f"{path} holds Python objects, not numbers")
    needed = math.prod(shape) * dtype.itemsize
    if len(data) < needed:
        raise UsageError(f"{path} is truncated: it has {len(data)} of {needed} bytes of data")
    try:
        return as_numbers(np.ndarray(shape, dtype, data, order="F" if fortran_order else "C"))
    except (ValueError, TypeError, OverflowError):
        raise UsageError(f"{path} has the impossible shape {shape}") from None


def as_numbers(stored: NDArray[Any]) -> NDArray[Any]:
    """NumPy saves `bf16` as pairs of plain bytes, and loads it as such."""
    return stored.view(Scalar.BF16.dtype) if stored.dtype == "V2" else stored


def _read_header(path: Path, file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        major, minor = npy_format.read_magic(file)
    except ValueError:
        raise UsageError(f"{path} is not a .npy file; write one with `numpy.save`") from None
    if (major, minor) not in _HEADER_READERS:
        raise UsageError(f"{path} has the unknown .npy version {major}.{minor}")
    length = file.read(2 if major == 1 else 4)
    text = file.read(min(int.from_bytes(length, "little"), _MOST_HEADER_BYTES))
    if text.endswith(b"\r"):  # NumPy would accept it, and read every number from the wrong bytes
        raise UsageError(f"{path} had its line endings converted; copy it again, as binary")
    try:
        with warnings.catch_warnings(action="ignore"):
            header = _HEADER_READERS[major, minor](io.BytesIO(length + text))
    except Exception:  # NumPy parses the header as Python, which can fail in many ways
        raise UsageError(f"{path} has a damaged or truncated header") from None
    if min(header[0], default=0) < 0:
        raise UsageError(f"{path} has the impossible shape {header[0]}")
    return header


def write_npy(file: IO[bytes], array: NDArray[Any]) -> None:
    array = np.asarray(array, order="C")
    npy_format.write_array_header_1_0(file, npy_format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


def write_npz(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                write_npy(member, array)
